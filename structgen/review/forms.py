"""Values and their schema, in the shape that the page's editor works on.

JavaScript's JSON parser would round numbers and move keys such as "2" to the front. So a value
travels as a node: `{type, text}` for a scalar, with a number's own spelling, or `{type, parts}` for
a list or an object, whose parts each have a `key`. A form says what one place in a value takes.
"""

import hashlib
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from structgen.batch.store.run_config import RunConfig
from structgen.compiler.jsonschema.expectations import Expectation
from structgen.review.doubts import pattern_in_words
from structgen.text.exact_json import Json, dumps

ValuePath = tuple[str | int, ...]
Node = dict[str, Json]

_TYPES = {str: "string", bool: "boolean", type(None): "null"}
_HOLDERS = {"object", "array", "null"}
_ANYTHING, _ROOT = 0, 1
_MOST_FORMS = 2000  # References can make a small schema describe millions of places.
_UNDECLARED_KEY = "\0"
_NESTING = ("additionalProperties", "patternProperties", "prefixItems")
_LIMITS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


def node_of(
    value: Json, report: Callable[[ValuePath, Json], Json] | None = None, path: ValuePath = ()
) -> Node:
    """Turn a value into a node. `report` says what is known of each place, if anything is."""
    node: Node
    if isinstance(value, dict):
        parts = [{"key": k, **node_of(part, report, (*path, k))} for k, part in value.items()]
        node = {"type": "object", "parts": parts}
    elif isinstance(value, list):
        parts = [node_of(part, report, (*path, index)) for index, part in enumerate(value)]
        node = {"type": "array", "parts": parts}
    else:
        text = value if isinstance(value, str) else dumps(value)
        node = {"type": _TYPES.get(type(value), "number"), "text": text}
    if report and (known := report(path, value)):
        node["report"] = known
    return node


def texts_in(node: Node) -> Iterator[str]:
    """Yield the text of each scalar in a node."""
    if "parts" not in node:
        yield node["text"]
    for part in node.get("parts", ()):
        yield from texts_in(part)


def fingerprint(value: Json) -> str:
    return hashlib.sha256(dumps(value).encode(errors="surrogatepass")).hexdigest()[:20]


@dataclass
class Form:
    """What one place in an answer takes. With no `types`, it takes any.

    The forms of its keys and items are given by number, so that a schema may be recursive.
    `required` and `limits` are left empty where they may bind only one of several alternatives.
    """

    types: Sequence[str] = ()
    choices: Sequence[Json] = ()
    only_choices: bool = False
    title: str = ""
    description: str = ""
    required: Sequence[str] = ()
    limits: Mapping[str, str] = field(default_factory=dict)
    takes_other_keys: bool = True
    keys: Mapping[str, int] = field(default_factory=dict)
    other_keys: int = _ANYTHING
    items: Sequence[int] = (_ANYTHING,)
    """The form of each leading item. The last one serves for all later items too."""

    def takes(self, value: Json) -> bool:
        """Whether a value is the same kind of thing as this place holds, right or not."""
        kind = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else None
        return not self.types or (kind in self.types if kind else bool({*self.types} - _HOLDERS))

    def inner(self, step: str | int) -> int:
        if isinstance(step, str):
            return self.keys.get(step, self.other_keys)
        return self.items[min(step, len(self.items) - 1)]

    def to_json(self) -> Json:
        return {
            "types": self.types,
            "choices": [node_of(choice) for choice in self.choices],
            "onlyChoices": self.only_choices,
            "title": self.title,
            "description": self.description,
            "required": self.required,
            "limits": self.limits,
            "takesOtherKeys": self.takes_other_keys,
            "keys": list(self.keys.items()),
            "otherKeys": self.other_keys,
            "items": self.items,
        }


class Forms:
    """The forms of a batch's constraint: one for each distinct place that it describes."""

    def __init__(self, config: RunConfig) -> None:
        self.id = fingerprint(config.constraint)
        self._forms = [Form()]
        self._numbers: dict[Hashable, int] = {}
        self._unopened: deque[tuple[Form, Expectation]] = deque()
        self._number(_root(config))
        while self._unopened:
            self._open(*self._unopened.popleft())
        # Neither free text nor a tool's name is expected to stand in the document.
        self.quote_the_text = bool(config.constraint) and not (
            config.constraint.keys() & {"tools", "words"}
        )
        self.take_numbers = any({"integer", "number"} & {*form.types} for form in self._forms)
        self.take_dates = any(form.limits.get("format") == "date" for form in self._forms)

    def at(self, path: Sequence[str | int]) -> Form:
        form = self._forms[_ROOT]
        for step in path:
            form = self._forms[form.inner(step)]
        return form

    @cached_property
    def as_json(self) -> Json:
        patterns = {form.limits["pattern"] for form in self._forms if "pattern" in form.limits}
        hints = [(pattern, pattern_in_words(pattern)) for pattern in sorted(patterns)]
        return {"root": _ROOT, "all": [form.to_json() for form in self._forms], "hints": hints}

    def _number(self, place: Expectation) -> int:
        form = _own_form(place)
        nested = frozenset(id(each) for keyword in _NESTING for each in place.stated(keyword))
        likeness = place.identity, nested, dumps(form.to_json())
        if likeness not in self._numbers and len(self._forms) < _MOST_FORMS:
            self._numbers[likeness] = len(self._forms)
            self._forms.append(form)
            self._unopened.append((form, place))
        return self._numbers.get(likeness, _ANYTHING)

    def _open(self, form: Form, place: Expectation) -> None:
        form.keys = {key: self._number(place.at(key)) for key in place.keys}
        form.other_keys = self._number(place.at(_UNDECLARED_KEY))
        tuples = place.stated("prefixItems") + place.stated("items")
        leading = max((len(each) for each in tuples if isinstance(each, list)), default=0)
        form.items = [self._number(place.at(index)) for index in range(leading + 1)]


def _root(config: RunConfig) -> Expectation:
    text: Json = {"type": "string"}
    match config.constraint:
        case {"schema": schema, "base": base}:
            return Expectation.of(schema, base and Path(base))
        case {"tools": _} if (constraint := config.compiled) and constraint.tools:
            return Expectation.of(constraint.tools.delivered_schema(), None)
        case {"choices": choices}:
            text["enum"] = list(choices)
        case {"regex": pattern}:
            text["pattern"] = f"^(?:{pattern})$"
    return Expectation.of(text, None)


def _own_form(place: Expectation) -> Form:
    branches = [
        branch
        for branches in place.stated("anyOf") + place.stated("oneOf")
        for branch in branches
        if isinstance(branch, dict) and branch.get("type") != "null"
    ]
    kinds = [kind for kind in place.stated("type") if kind != "null"]
    is_one_case = len(branches) <= 1 and len(kinds) <= 1 and not place.stated("if")
    has_free_branch = any("type" in each and not {"enum", "const"} & {*each} for each in branches)
    limits = {key: str(limit) for key in _LIMITS for limit in place.stated(key)}
    others = place.stated("additionalProperties") + place.stated("patternProperties")
    return Form(
        types=sorted(place.types),
        choices=list({dumps(choice): choice for choice in place.choices}.values()),
        only_choices=bool(place.choices) and not has_free_branch,
        title=next(map(str, place.stated("title")), "") if "object" not in place.types else "",
        description=next(map(str, place.stated("description")), ""),
        required=sorted(place.required) if is_one_case else (),
        limits=limits if is_one_case else {},
        takes_other_keys=any(each is not False for each in others) if others else not place.keys,
    )
