"""Whether a schema is one at all. The metaschema would take a hundred times as long to say."""

from collections.abc import Callable
from decimal import Decimal

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, pointer
from structgen.validation import slips
from structgen.validation.drafts import HOLDS_MAP, Draft, draft_of, subschemas
from structgen.validation.moments import moment
from structgen.validation.quoting import shown

_Steps = tuple[str | int, ...]
_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_MOMENT_BOUNDS = (
    "formatMinimum",
    "formatMaximum",
    "formatExclusiveMinimum",
    "formatExclusiveMaximum",
)


def check_schema(schema: Json) -> list[str]:
    """Raises ConstraintError for an invalid schema or an evident slip.

    Returns a warning for each thing that is legal but unlikely to be meant.
    """
    slips.refuse_example(schema)
    warnings: list[str] = []
    pending: list[tuple[_Steps, Json, Draft]] = [((), schema, Draft.UNSTATED)]
    seen = set()
    while pending:
        steps, node, inherited = pending.pop()
        if isinstance(node, bool) or id(node) in seen:
            continue
        if not isinstance(node, dict):
            raise _invalid(steps, "a schema", node, slips.schema_hint(node))
        seen.add(id(node))
        draft = draft_of(node, inherited)
        _check_keywords(node, steps)
        warnings += slips.review(node, steps, draft)
        pending += [(steps + more, each, draft) for more, each in subschemas(node)][::-1]
    return warnings


def _check_keywords(node: dict[str, Json], steps: _Steps) -> None:
    for keyword, held in node.items():
        if keyword in _EXPECTED:
            wording, fits = _EXPECTED[keyword]
            if not fits(held):
                raise _invalid((*steps, keyword), wording, held, slips.keyword_hint(keyword, held))
        elif keyword in _MOMENT_BOUNDS:
            kind = node.get("format")
            if kind not in ("date", "time", "date-time"):
                raise ConstraintError(
                    f"The schema is invalid: {pointer((*steps, keyword))} has nothing to bound.",
                    hint='Put "format": "date", "time" or "date-time" beside it.',
                )
            if not (isinstance(held, str) and moment(kind, held)):
                raise _invalid((*steps, keyword), f"a valid {kind}", held, None)


def _invalid(steps: _Steps, wording: str, found: Json, hint: str | None) -> ConstraintError:
    place = pointer(steps) or "it"
    return ConstraintError(
        f"The schema is invalid: {place} must be {wording}, not {shown(found)}.", hint=hint
    )


def _is_number(value: Json) -> bool:
    numeric = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return numeric and Decimal(value).is_finite()


def _is_count(value: Json) -> bool:
    return _is_number(value) and value >= 0 and value == Decimal(value).to_integral_value()


def _is_strings(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_map(value: Json) -> bool:
    return isinstance(value, dict) and all(isinstance(key, str) for key in value)


def _is_types(value: Json) -> bool:
    names = value if isinstance(value, list) else [value]
    return bool(names) and all(name in _TYPES for name in names)


def _is_phrases(value: Json) -> bool:
    phrases = value if isinstance(value, list) else [value]
    return _is_strings(phrases) and all(phrase.strip() for phrase in phrases)


def _is_dependencies(value: Json) -> bool:
    return _is_map(value) and all(
        _is_strings(each) for each in value.values() if isinstance(each, list)
    )


_KINDS: list[tuple[str, Callable[[Json], bool], str]] = [
    ("one of " + ", ".join(_TYPES), _is_types, "type"),
    ("a number", _is_number, "minimum maximum"),
    (
        "a number",
        lambda value: isinstance(value, bool) or _is_number(value),
        "exclusiveMinimum exclusiveMaximum",
    ),
    ("a number above 0", lambda value: _is_number(value) and value > 0, "multipleOf"),
    (
        "a whole number, 0 or more",
        _is_count,
        "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains",
    ),
    (
        "a string",
        lambda value: isinstance(value, str),
        "pattern format $ref $dynamicRef $recursiveRef $anchor $dynamicAnchor",
    ),
    ("true or false", lambda value: isinstance(value, bool), "uniqueItems x-verbatim"),
    ("a list", lambda value: isinstance(value, list), "enum prefixItems"),
    (
        "a list of one or more schemas",
        lambda value: isinstance(value, list) and bool(value),
        "allOf anyOf oneOf",
    ),
    ("a list of property names", _is_strings, "required"),
    ("a phrase or a list of phrases", _is_phrases, "x-must-say x-never-say"),
    ("an object of names and schemas", _is_map, " ".join(HOLDS_MAP)),
    ("an object of schemas or lists of names", _is_dependencies, "dependencies"),
    (
        "an object of lists of names",
        lambda value: _is_map(value) and all(map(_is_strings, value.values())),
        "dependentRequired",
    ),
]
_EXPECTED = {
    keyword: (wording, fits) for wording, fits, keywords in _KINDS for keyword in keywords.split()
}
