from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structgen.errors import InputError
from structgen.extraction.chunking.splitter import Chunk, split

WORDS = st.sampled_from(["word", "end. ", " ", "\n", "\n\n", "\n\f\n", "語", "語。", "x" * 90])


def within(size):
    return lambda text: len(text.encode()) <= size


def test_a_text_that_fits_is_one_piece():
    assert split("short", within(5)) == [Chunk(0, "short")]


@given(st.lists(WORDS, min_size=20, max_size=300).map("".join), st.integers(60, 400))
def test_pieces_fit_and_lose_nothing_but_space(text, size):
    pieces = split(text, within(size))
    assert all(within(size)(p.text) and text[p.start : p.end] == p.text for p in pieces)
    assert all(a.start <= b.start and a.end < b.end for a, b in pairwise(pieces))
    held = {index for piece in pieces for index in range(piece.start, piece.end)}
    assert all(character.isspace() or index in held for index, character in enumerate(text))


@pytest.mark.parametrize(
    ("unit", "ending"),
    [
        ("A line. And more\nof it\n\nNext one\n\f\n", "\f\n"),
        ("A line. And more\nof it\n\n", "\n\n"),
        ("A line. And more\n", "\n"),
        ("One more sentence here. ", ". "),
        ("これは文です。", "。"),
        ("words ", " "),
    ],
)
def test_cuts_fall_at_the_best_border_and_pieces_overlap(unit, ending):
    pieces = split(unit * 200, within(500))
    assert len(pieces) > 2
    assert all(piece.text.endswith(ending) for piece in pieces)
    assert all(0 < a.end - b.start <= len(a.text) / 5 for a, b in pairwise(pieces))


def test_fits_is_asked_a_few_times_for_each_piece():
    asked = []
    pieces = split("Some words in a line.\n" * 20_000, lambda t: asked.append(t) or len(t) < 3000)
    assert len(asked) < 4 * len(pieces)


def test_no_room_at_all_is_an_error():
    with pytest.raises(InputError, match="no room") as raised:
        split("word " * 1000, within(3))
    assert raised.value.kind == "too-long"
