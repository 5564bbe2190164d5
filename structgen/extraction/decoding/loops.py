"""Loop detection: telling a model that repeats itself from a document that does."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from structgen.compiler.gbnf.match import mismatch
from structgen.text.exact_json import pointer
from structgen.text.json_spans import ValueSpan, value_spans

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

_TAIL = 24
_PERIODS_TRIED = 32
_LEAST_LENGTH = 120
_LEAST_TIMES = 4
_LEAST_ITEMS = 20
_CHARACTERS_PER_TOKEN = 3
_LONGEST_TRIAL = 20_000


@dataclass(frozen=True)
class Loop:
    """A repetition: from `start`, the text is `unit` over and over.

    `pointer` names the field in a JSON answer. `mended` is the answer cut after the first unit,
    with its string closed, where the loop is inside one that may end there.
    """

    start: int
    unit: str
    times: int
    pointer: str = ""
    mended: str | None = None

    def __str__(self) -> str:
        shown = self.unit if len(self.unit) <= 60 else f"{self.unit[:60]}…"
        where = f" in {self.pointer}" if self.pointer else ""
        return f"The model repeated {shown!r} {self.times} times{where}"


class LoopDetector:
    """An observer that halts an answer when it finds a `loop`.

    It allows a repetition that the document has too, and one that the grammar will end by itself,
    which it keeps as `bounded`.
    """

    def __init__(self, constraint: "Constraint | None", document: str, max_tokens: int) -> None:
        self.loop: Loop | None = None
        self.bounded: Loop | None = None
        self._constraint = constraint
        self._document = document
        self._longest = min(_LONGEST_TRIAL, max_tokens * _CHARACTERS_PER_TOKEN)
        self._checked = 0

    def __call__(self, text: str) -> bool:
        if len(text) < max(_LEAST_LENGTH, self._checked + _TAIL):
            return False
        self._checked = len(text)
        found = find_repetition(text)
        if found and not (self.bounded and self.bounded.start == found.start):
            self.loop = self._judge(found, text)
        return self.loop is not None

    def _judge(self, found: Loop, text: str) -> Loop | None:
        is_json = self._constraint is not None and self._constraint.is_json
        leaves = list(value_spans(text)) if is_json else []
        inside = [leaf for leaf in leaves if leaf.end > found.start]
        if len(inside) > 1:
            if found.times <= max(_LEAST_ITEMS, self._most_mentions(inside, text) + 1):
                return None
            found = Loop(found.start, found.unit, found.times, _list_around(inside))
        elif (run := _folded(found.unit * (found.times - 1))) and run in _folded(self._document):
            return None
        elif inside:
            mended = self._mended(found, text, inside[0])
            found = Loop(found.start, found.unit, found.times, inside[0].pointer, mended)
        if found.mended is None and not self._could_go_on(found, text):
            self.bounded = found
            return None
        return found

    def _most_mentions(self, leaves: list[ValueSpan], text: str) -> int:
        words = {
            word for leaf in leaves for word in re.findall(r"\w+", text[leaf.start : leaf.end])
        }
        document = self._document.casefold()
        return max((document.count(word.casefold()) for word in words), default=0)

    def _mended(self, found: Loop, text: str, leaf: ValueSpan) -> str | None:
        """Close the looping string at the last word border in its first unit, or at its end."""
        end = max(found.start, leaf.start + 1) + len(found.unit)
        border = text.rfind(" ", found.start + 1, end + 1)
        for cut in ([border] if border > leaf.start + 1 else []) + [end, end + 1]:
            mended = text[:cut].rstrip(" ,") + '"'
            if leaf.is_open_string and self._is_start(mended) and not _is_open(mended):
                return mended
        return None

    def _could_go_on(self, found: Loop, text: str) -> bool:
        return self._is_start(text[: found.start] + found.unit * (self._longest // len(found.unit)))

    def _is_start(self, text: str) -> bool:
        found = mismatch(self._constraint.rules, text) if self._constraint else None
        return found is None or found.offset == len(text)


def find_repetition(text: str) -> Loop | None:
    """Find the shortest unit that the text ends by repeating, if there is one."""
    tail, limit = text[-_TAIL:], len(text) - 1
    for _ in range(_PERIODS_TRIED):
        earlier = text.rfind(tail, 0, limit)
        period = len(text) - _TAIL - earlier
        if earlier < 0 or period * _LEAST_TIMES > len(text):
            break
        start = earlier
        while start and text[start - 1] == text[start - 1 + period]:
            start -= 1
        if len(text) - start >= max(_LEAST_LENGTH, period * _LEAST_TIMES):
            return Loop(start, text[start : start + period], (len(text) - start) // period)
        limit = earlier + _TAIL - 1
    return None


def _list_around(leaves: list[ValueSpan]) -> str:
    first, last = leaves[len(leaves) // 2], leaves[-1]
    shared = next((n for n, step in enumerate(first.path) if last.path[n : n + 1] != (step,)), 0)
    return pointer(first.path[:shared])


def _is_open(text: str) -> bool:
    return list(value_spans(text))[-1].is_open_string


def _folded(text: str) -> str:
    return " ".join(text.replace("\\n", " ").split())
