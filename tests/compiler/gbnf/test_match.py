import json
import random

from structgen import bundled
from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.gbnf.parse import parse_gbnf
from structgen.compiler.gbnf.printer import to_gbnf
from structgen.text.charset import CharSet
from tests.support.native_grammar import NativeGrammar
from tests.support.random_grammars import TEXTS, random_grammar, short_sentences


def test_it_agrees_with_llama_cpp_and_with_brute_force_on_random_grammars():
    for seed in range(1000, 1150):
        rng = random.Random(seed)
        grammar = random_grammar(rng)
        if not (language := short_sentences(grammar)):
            continue
        native = NativeGrammar(to_gbnf(grammar))
        members = rng.sample(sorted(language), min(len(language), 5))
        for text in members + rng.sample(TEXTS, 10):
            assert (mismatch(grammar, text) is None) == (text in language), (seed, text)
            if len(text) < 4:  # Unprepared, some of these grammars swamp llama.cpp.
                assert native.accepts(text) == (text in language), (seed, text)


def test_it_gives_the_first_bad_character_and_what_could_stand_there():
    found = mismatch(parse_gbnf('root ::= "is " ("high" | "low" "er"?)?'), "is medium")
    assert (found.offset, found.expected, found.may_end) == (3, CharSet.of("hl"), True)
    assert found.continuations == ("high", "low")


def test_a_text_that_stops_too_soon_fails_at_its_end():
    found = mismatch(parse_gbnf('root ::= "(" root? ")"'), "(()")
    assert (found.offset, found.expected, found.may_end) == (3, CharSet.of(")"), False)


def test_exponential_ambiguity_is_no_trouble():
    grammar = parse_gbnf('s ::= s s | "a" s "b" | "a" s "c" | ""')
    assert mismatch(grammar, "a" * 40 + "bc" * 20) is None
    assert mismatch(grammar, "a" * 40 + "b" * 41).offset == 80


def test_a_huge_count_of_something_that_may_be_empty_is_no_trouble():
    assert mismatch(parse_gbnf('root ::= ("a"?){1000000000} "b"'), "aab") is None


def test_long_and_deep_texts_are_read():
    grammar = parse_gbnf(bundled.find("grammars", "json").read_text())
    text = json.dumps([{"id": n, "name": f"item {n}", "tags": [n / 8]} for n in range(2000)])
    assert mismatch(grammar, text) is None
    assert mismatch(grammar, text + "]").offset == len(text)
    assert mismatch(grammar, "[" * 3000 + "]" * 3000) is None
    assert mismatch(parse_gbnf('a ::= "x" b | ""\nb ::= "y" a'), "xy" * 50_000) is None
