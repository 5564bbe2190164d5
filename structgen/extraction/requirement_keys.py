"""Finds a key that a requirement reads and that no answer can have.

jq gives null for a missing key, so a misspelt one would make a requirement always or never hold.
This follows the plain paths in an expression through the schema. Wherever it cannot tell what a
part of the expression is applied to, it checks nothing.
"""

import json
import re
from collections import deque
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.errors import UsageError
from structgen.text.exact_json import dumps

_STRING = r'"(?:[^"\\]|\\.)*"'
_NUMBER = r"\.?\d[\d.]*(?:[eE][-+]?\d+)?"
_ASSIGNMENT = r"(?:[-+*/%|]|//)?="
_TOKEN = re.compile(rf"#.*|\.?{_STRING}|{_NUMBER}|\.\.|[.$@]?[A-Za-z_]\w*|[=!<>]=|{_ASSIGNMENT}|\S")
_PATH_STEP = re.compile(r'\.(?:["A-Za-z_].*)?', re.DOTALL)
# These bind names, change the input or nest strings, which this reader does not follow.
_UNSUPPORTED = re.compile(rf"def|reduce|foreach|catch|{_ASSIGNMENT}|.*\\\(.*", re.DOTALL)
_ON_EACH_ITEM = {"map", "map_values", "sort_by", "group_by", "unique_by", "min_by", "max_by"}
_ON_EACH_ITEM |= {"any", "all"}
_CLOSERS = {")", "]", "}", ";", "then", "elif", "else", "end"}
_OPEN_OBJECT = ("additionalProperties", "unevaluatedProperties", "patternProperties")
_MAY_NEED_KEYS = ("minProperties", "dependencies", "dependentRequired", "dependentSchemas")
_UNFOLLOWED = ("$dynamicRef", "$recursiveRef")
_OPERATOR = re.compile(r"and|or|try|as|[-+*/%<>,:?]|[=!<>]=")
_MOST_NAMED = 12


@dataclass(frozen=True)
class _Input:
    """A part of the answer: its jq path, and what the schema expects there."""

    path: str
    expected: Expectation


def check_keys(expression: str, constraint: Constraint) -> None:
    """Raise UsageError if a valid jq expression reads a key that the answer cannot have.

    Under a faithful constraint, an object may have keys that it does not list. Such a key is
    then an error only if it is a near miss of a listed one.
    """
    tokens = [token for token in _TOKEN.findall(expression) if not token.startswith("#")]
    if not any(map(_UNSUPPORTED.fullmatch, tokens)):
        whole = _Input("", Expectation.of(constraint.value_schema, constraint.base))
        _PathReader(expression, tokens, is_narrowed=not constraint.faithful).pipeline(whole)


class _PathReader:
    """Reads tokens. Each method takes the input of a part, and returns its output if known."""

    def __init__(self, expression: str, tokens: list[str], is_narrowed: bool) -> None:
        self._expression, self._tokens, self._is_narrowed = expression, deque(tokens), is_narrowed

    def pipeline(self, given: _Input | None) -> _Input | None:
        """Read up to a closing token. A stage's output is known only if it is a single term."""
        outputs: list[_Input | None] = []
        is_binding = False
        while self._tokens and self._next not in _CLOSERS:
            if self._take("|"):
                if not is_binding:  # After `... as $name |`, the input is what it was.
                    given = outputs[0] if len(outputs) == 1 else None
                outputs, is_binding = [], False
            elif _OPERATOR.fullmatch(self._next):
                is_binding |= self._tokens.popleft() == "as"
                outputs.append(None)
            else:
                outputs.append(self._suffixes(self._term(given), given))
        return outputs[0] if len(outputs) == 1 else None

    def _term(self, given: _Input | None) -> _Input | None:
        if _PATH_STEP.fullmatch(self._next):
            return given
        token = self._tokens.popleft()
        if token in ("(", "["):
            output = self.pipeline(given)
            self._pop()
            return output if token == "(" else None
        if token == "{":
            depth = 1
            while depth and self._tokens:
                depth += {"{": 1, "}": -1}.get(self._pop(), 0)
        elif token == "if":
            self.pipeline(given)
            while self._pop() in ("then", "elif", "else"):
                self.pipeline(given)
        elif self._take("("):
            return self._call(token, given)
        return None

    def _call(self, name: str, given: _Input | None) -> _Input | None:
        """Read a function's arguments, after its opening bracket."""
        if name in ("any", "all") and self._has_several_arguments():
            argument = self.pipeline(given)
            self._pop()
        elif name in _ON_EACH_ITEM:
            argument = _item(given)
        else:
            argument = given if name == "select" else None
        self.pipeline(argument)
        while self._pop() == ";":
            self.pipeline(None)
        return given if name == "select" else None

    def _suffixes(self, value: _Input | None, given: _Input | None) -> _Input | None:
        """Read the `.key`, `["key"]`, `[0]`, `[]` and `?` that follow a term."""
        while True:
            if self._take("?") or self._take("."):
                continue
            if _PATH_STEP.fullmatch(self._next):
                name = self._pop()[1:]
                value = self._key(value, _unquoted(name))
            elif self._take("["):
                inside = list(islice(self._tokens, 2))
                self.pipeline(given)
                self._pop()
                if inside[1:] == ["]"] and inside[0].startswith('"'):
                    value = self._key(value, _unquoted(inside[0]))
                elif inside[:1] == ["]"] or (inside[1:] == ["]"] and inside[0].isdigit()):
                    value = _item(value)
                else:
                    value = None
            else:
                return value

    def _key(self, holder: _Input | None, key: str) -> _Input | None:
        if holder is None:
            return None
        keys = holder.expected.keys
        if key in keys:
            return _Input(holder.path + _step(key), holder.expected.at(key))
        near = get_close_matches(key.casefold(), [each.casefold() for each in keys], 1)
        is_ruled_out = self._is_narrowed or bool(near)
        if _may_have_other_keys(holder.expected, unlisted_are_ruled_out=is_ruled_out):
            return None
        raise UsageError(
            f"The requirement `{self._expression}` reads {holder.path}{_step(key)}, "
            "which no answer can have.",
            hint=_hint(holder, key, near),
        )

    def _has_several_arguments(self) -> bool:
        depth = 0
        for token in self._tokens:
            depth += {"(": 1, ")": -1}.get(token, 0)
            if depth < 0 or (depth == 0 and token == ";"):
                break
        return depth == 0

    @property
    def _next(self) -> str:
        return self._tokens[0] if self._tokens else ""

    def _pop(self) -> str:
        return self._tokens.popleft() if self._tokens else ""

    def _take(self, token: str) -> bool:
        return self._next == token and bool(self._pop())


def _item(holder: _Input | None) -> _Input | None:
    """Return the items of a value that can only be a list of like items."""
    if holder is None or holder.expected.types - {"null"} != {"array"}:
        return None
    listings = holder.expected.stated("prefixItems") + holder.expected.stated("items")
    if any(isinstance(each, list) for each in listings):
        return None
    return _Input(f"{holder.path or '.'}[]", holder.expected.at(0))


def _may_have_other_keys(expected: Expectation, *, unlisted_are_ruled_out: bool) -> bool:
    if any(map(expected.stated, _UNFOLLOWED + _MAY_NEED_KEYS)):
        return True
    if any(each is not False for keyword in _OPEN_OBJECT for each in expected.stated(keyword)):
        return True
    for each in expected.alternatives():
        is_scalar_or_list = each.types and "object" not in each.types
        if any(isinstance(choice, dict | list) for choice in each.choices):
            return True
        is_closed = any(map(each.stated, _OPEN_OBJECT))
        is_listed = unlisted_are_ruled_out and any(each.stated("properties"))
        if not (is_scalar_or_list or is_closed or is_listed):
            return True
    return False


def _hint(holder: _Input, key: str, near: list[str]) -> str:
    keys = holder.expected.keys
    if near:
        meant = next(each for each in keys if each.casefold() == near[0])
        return f"Did you mean {holder.path}{_step(meant)}?"
    inner = (_Input(holder.path + _step(each), holder.expected.at(each)) for each in keys)
    for candidate in (holder, *inner):
        if key in (found := _item(candidate) or candidate).expected.keys:
            return f"Did you mean {found.path}{_step(key)}?"
    if not keys:
        return f"{holder.path or 'The answer'} is not an object; test it as {holder.path or '.'}"
    more = " and more" * (len(keys) > _MOST_NAMED)
    return f"The keys there are {', '.join(keys[:_MOST_NAMED])}{more}."


def _step(key: str) -> str:
    return f".{key}" if key.isascii() and key.isidentifier() else f".{dumps(key)}"


def _unquoted(name: str) -> str:
    return str(json.loads(name, strict=False)) if name.startswith('"') else name
