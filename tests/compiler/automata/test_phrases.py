import random
import unicodedata

import pytest

from structgen.compiler.automata.phrases import phrase_language
from structgen.errors import ConstraintError
from tests.support.languages import all_texts, native


@pytest.mark.parametrize(
    ("phrase", "saying_it", "not_saying_it"),
    [
        (
            "cat",
            ["cat", "A CAT.", "the cat's", "_cat_", "猫cat猫"],
            ["cats", "bobcat", "cat5", "caté"],
        ),
        ("as an AI", ["As  an\nai,", "as\u00a0an AI"], ["as an aid", "asan AI", "as, an AI"]),
        ("ёж", ["Это ЁЖ!"], ["ёжик", "еж"]),
        ("猫", ["子猫が", "a猫b"], ["犬"]),
        ("แมว", ["มีแมวสอง"], ["หมา"]),
        ("C++", ["c++17", "(C++)"], ["ObjC++", "C+"]),
        ("don't", ["Don’t"], ["dont"]),
        ("café", ["CAFÉ", unicodedata.normalize("NFD", "café")], ["cafe"]),
        ("a a b", ["a a a b"], ["a a a"]),
    ],
)
def test_a_phrase_is_said_as_whole_words_in_any_case(phrase, saying_it, not_saying_it):
    must, never = (
        native(phrase_language([phrase], [], None)),
        native(phrase_language([], [phrase], None)),
    )
    texts = saying_it + not_saying_it
    assert [text for text in texts if must.accepts(text)] == saying_it
    assert [text for text in texts if never.accepts(text)] == not_saying_it


def test_all_the_conditions_hold_together():
    language = phrase_language(["a", "bb"], ["ab", "b a"], 3)
    for text in all_texts("ab ", 7):
        words = text.split()
        banned = "ab" in words or " b a " in f" {' '.join(words)} "
        assert (text in language) == ({"a", "bb"} <= set(words) and not banned and len(words) <= 3)


def test_whatever_is_written_can_still_be_finished():
    language, rng = phrase_language(["ok"], ["no"], 3), random.Random(0)
    grammar = native(language)
    texts = [text for _ in range(5) if (text := grammar.walk(rng, limit=400))]
    assert texts
    assert all(text in language for text in texts)


@pytest.mark.parametrize("limit", [0, 1, 5000])
def test_words_are_counted_between_spaces(limit):
    language = phrase_language([], [], limit)
    assert " " + "it's\n" * limit in language
    assert "a " * limit + "b" not in language


def test_hundreds_of_words_can_be_banned():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(500)]
    language = phrase_language([], words, None)
    assert all(f"so {word}!" not in language and f"{word}s" in language for word in words)


def test_a_phrase_both_required_and_banned_leaves_nothing():
    assert phrase_language(["big cat"], ["cat"], None).is_empty()
    assert phrase_language(["big cat"], [], 1).is_empty()


def test_an_empty_phrase_is_refused():
    with pytest.raises(ConstraintError, match="empty"):
        phrase_language([], [" "], None)
