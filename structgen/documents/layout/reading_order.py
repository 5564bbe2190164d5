"""A page's words as text, with the place of each word in that text."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from structgen.documents.boxes import WordBoxes
from structgen.documents.layout.blocks import find_side_by_side
from structgen.documents.layout.grids import (
    Column,
    find_grids,
    grid_tokens,
    with_headings_apart,
    with_numbers_apart,
)
from structgen.documents.layout.words import (
    Line,
    Token,
    Word,
    gap_between,
    line_tokens,
    lines_of,
    phrases_of,
)
from structgen.records import Box

_PARAGRAPH_GAP = 1.0  # In heights of the text.
_GAP_BETWEEN_FIELDS = 2.0
_MOST_DIVISIONS = 40
_BROKEN_WORD = re.compile(r"[^\W\d_]{2}-$")
_REST_OF_WORD = re.compile(r"[^\W\d_]{2,}[.,;:!?)]*")


class PageArranger:
    """Arranges the pages of one document in turn, since a table may run on without its header."""

    def __init__(self) -> None:
        self._carried: Sequence[Column] = ()
        self._columns: Sequence[Column] = ()

    def arrange(
        self, words: Iterable[Word], as_fractions: Callable[[Box], Box]
    ) -> tuple[str, WordBoxes]:
        """Return a page's text and boxes. `words` come in the order they were drawn.

        A tab marks a wide gap. Text at another angle, such as a note up the margin, comes last.
        """
        by_angle: dict[int, list[Word]] = defaultdict(list)
        for order, word in enumerate(words):
            word.order = order
            by_angle[word.angle].append(word)
        self._carried, self._columns = self._columns, ()
        groups = sorted(by_angle.values(), key=len, reverse=True)
        blocks = [block for each in groups for block in self._blocks(lines_of(phrases_of(each)))]
        tokens = [token for block in blocks for token in ("\n\n", *block)][1:]
        text = "".join([token if isinstance(token, str) else token.text for token in tokens])
        return text, WordBoxes.of_page(_spans(tokens, as_fractions))

    def _blocks(
        self, lines: Sequence[Line], *, is_prose: bool = False, depth: int = 0
    ) -> Iterator[list[Token]]:
        pair = find_side_by_side(lines) if depth < _MOST_DIVISIONS else None
        if pair is None:
            yield from self._tables_and_text(lines, is_prose=is_prose)
            return
        yield from self._blocks(lines[: pair.start], is_prose=is_prose, depth=depth + 1)
        for block in pair.blocks:
            yield from self._blocks(block, is_prose=pair.is_prose, depth=depth + 1)
        yield from self._blocks(lines[pair.end :], is_prose=is_prose, depth=depth + 1)

    def _tables_and_text(self, lines: Sequence[Line], *, is_prose: bool) -> Iterator[list[Token]]:
        done, lines = 0, with_numbers_apart(with_headings_apart(lines))
        for grid in find_grids(lines, self._carried):
            table = lines[grid.start : grid.end]
            if is_prose and not any(phrase.is_number for line in table for phrase in line[1:]):
                continue  # The wide gaps in a column of prose come from justifying it.
            if done < grid.start:
                yield _text_tokens(lines[done : grid.start], is_prose=is_prose)
            yield grid_tokens(table, grid.columns)
            done, self._columns, self._carried = grid.end, grid.columns, ()
        if done < len(lines):
            yield _text_tokens(lines[done:], is_prose=is_prose)


def _spans(
    tokens: Iterable[Token], as_fractions: Callable[[Box], Box]
) -> Iterator[tuple[int, int, bool, Box]]:
    start, level = 0, math.inf
    for token in tokens:
        if isinstance(token, str):
            start += len(token)
            continue
        end = start + len(token.text)
        yield start, end, abs(token.middle - level) < token.height / 2, as_fractions(token.box)
        start, level = end, token.middle


def _text_tokens(lines: Sequence[Line], *, is_prose: bool) -> list[Token]:
    wide_gap = " " if is_prose else "\t"
    tokens = line_tokens(lines[0], wide_gap)
    for above, line in pairwise(lines):
        are_fields = len(above) > 1 and len(line) > 1
        is_apart = gap_between(above, line) > (
            _GAP_BETWEEN_FIELDS if are_fields else _PARAGRAPH_GAP
        )
        following = line_tokens(line, wide_gap)
        last, first = tokens[-1], following[0]
        if not is_apart and "\t" not in following and _mend(last, first):
            tokens += [first, *(["\n", *following[2:]] if following[1:] else [])]
        else:
            tokens += ["\n\n" if is_apart else "\n", *following]
    return tokens


def _mend(last: Token, first: Token) -> bool:
    """Drop the hyphen of a word that was broken at the margin, and tell whether there was one."""
    if isinstance(last, str) or isinstance(first, str) or not _BROKEN_WORD.search(last.text):
        return False
    if not (first.text.islower() and _REST_OF_WORD.fullmatch(first.text)):
        return False
    last.text = last.text[:-1]
    return True
