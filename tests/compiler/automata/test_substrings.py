import itertools
import random

import pytest

from structgen.compiler.automata.language import Language
from structgen.compiler.automata.substrings import substrings_of
from tests.support.languages import matching, native


def every_run(text):
    """For texts whose only word characters are ASCII."""
    text = " ".join(text.split())
    inside = {at for at in range(1, len(text)) if text[at - 1 : at + 1].encode().isalnum()}
    boundaries = [at for at in range(len(text) + 1) if at not in inside]
    substrings = (text[start:end] for start, end in itertools.combinations(boundaries, 2))
    return {run for run in substrings if run == run.strip()}


def random_texts(count):
    rng = random.Random(count)
    return ["".join(rng.choices("aab1  .\n猫", k=rng.randint(0, 24))) for _ in range(count)]


def test_substrings_start_and_end_at_boundaries():
    for text in random_texts(200):
        assert substrings_of(text).words(1000) == sorted(every_run(text)), text


def test_llama_cpp_accepts_the_substrings_and_nothing_else():
    for text in filter(str.strip, random_texts(25)):
        language, substrings = substrings_of(text), every_run(text)
        grammar = native(language)
        for start, end in itertools.combinations_with_replacement(range(len(text) + 1), 2):
            stretch = text[start:end]
            assert grammar.accepts(stretch) == (stretch in language) == (stretch in substrings)


@pytest.mark.parametrize(
    "other",
    [
        Language.of_lengths(3, 6),
        Language.of_lengths(4, None),
        Language.of(["a", ".", "zebra"]),
        matching(r"\d", search=True),
        matching("[ab ]+"),
    ],
)
def test_substrings_intersect_with_other_languages(other):
    for text in random_texts(30):
        language, substrings = substrings_of(text), every_run(text)
        shared = sorted(run for run in substrings if run in other)
        assert sorted((language & other).words(1000)) == shared
        assert sorted((other & language).words(1000)) == shared
        assert (language - other).words(1000) == sorted(substrings - set(shared))
        assert all(run in language | other for run in substrings)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("Total:\t1,234.50 €", ["1,234.50", "Total: 1", "234", "€"], ["23", "Tot", ": ", ""]),
        ("Квартира 35м²", ["Квартира", "35м²"], ["Кварт", "35"]),
        ("東京都のiPhone15", ["京都", "のiPhone15"], ["iPhone"]),
        ("नमस्ते cafe\u0301", ["नमस्ते", "cafe\u0301"], ["नमस", "cafe"]),
    ],
)
def test_boundaries_follow_the_script(text, inside, outside):
    assert [value for value in inside + outside if value in substrings_of(text)] == inside


def test_a_long_document_is_held_whole():
    rng = random.Random(0)
    words = [f"w{rng.randrange(3000)}" for _ in range(9000)]
    grammar = native(substrings_of(" ".join(words)))
    assert grammar.accepts(" ".join(words[-300:]))
    assert not grammar.accepts(" ".join([*words[-300:], words[0]]))
