"""Where each value stands in a JSON text, which may be unfinished."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from structgen.text import exact_json
from structgen.text.exact_json import Json

_TOKEN = re.compile(r'"(?:[^"\\]|\\.?)*+(?P<closed>")?|[{}\[\],:]|[^\s{}\[\],:"]+', re.DOTALL)


@dataclass(frozen=True)
class ValueSpan:
    """Where a scalar or empty container stands. `lead` is where its key starts, or `start`."""

    path: tuple[str | int, ...]
    lead: int
    start: int
    end: int
    is_open_string: bool = False

    @property
    def pointer(self) -> str:
        return exact_json.pointer(self.path)

    def value(self, text: str) -> Json:
        return exact_json.loads(text[self.start : self.end])


def value_spans(text: str) -> Iterator[ValueSpan]:
    """Yield the span of each value in a prefix of valid JSON. Other text yields few or none."""
    path: list[str | int] = []
    previous, opened, key_start = "", 0, 0
    for token in _TOKEN.finditer(text):
        mark, in_object = token[0], bool(path) and isinstance(path[-1], str)
        if mark in ("{", "["):
            opened, lead = token.start(), key_start if in_object else token.start()
            path.append("" if mark == "{" else 0)
        elif not path and mark in ("}", "]", ","):
            return
        elif mark in ("}", "]"):
            path.pop()
            if previous in ("{", "["):
                yield ValueSpan(tuple(path), lead, opened, token.end())
        elif mark == "," and isinstance(path[-1], int):
            path[-1] += 1
        elif in_object and previous in ("{", ","):
            key_start = token.start()
            path[-1] = _key(mark)
        elif mark not in (",", ":"):
            is_open = mark.startswith('"') and not token["closed"]
            start = token.start()
            yield ValueSpan(
                tuple(path), key_start if in_object else start, start, token.end(), is_open
            )
        previous = mark


def _key(spelling: str) -> str:
    try:
        return str(json.loads(spelling))
    except ValueError:
        return ""
