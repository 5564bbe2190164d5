import itertools
import operator
import pickle
import random

import pytest

from structgen.compiler.automata import algebra
from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.gbnf.printer import to_gbnf
from structgen.compiler.gbnf.tree import NEVER, Literal, RuleBuilder, chars, choice, sequence
from structgen.compiler.regex.compiler import compile_regex
from structgen.text.charset import CharSet
from tests.support.languages import all_texts, gbnf_of, matching, native, rules_of
from tests.support.native_grammar import NativeGrammar

TEXTS = all_texts("abc", 5)
PATTERNS = ["a*", "(ab|b)+c?", "[^c]*c", ".*ab.*", "(a|bc)b*", "a?(bb)*c", "(ab?)*", "(?!ab).{1,3}"]
LANGUAGES = [
    Language.anything(),
    Language.nothing(),
    Language.of(["", "a", "abc"]),
    Language.of(all_texts("ab", 3)[2:]),
    *(Language.of_lengths(*limits) for limits in [(0, 0), (1, None), (3, None), (0, 3), (2, 4)]),
    *map(matching, PATTERNS),
]


def members(language):
    return {text for text in TEXTS if text in language}


def test_the_operators_are_those_of_sets():
    known = [(language, members(language)) for language in LANGUAGES]
    for (left, mine), (right, theirs) in itertools.product(known, repeat=2):
        assert members((left & right).dfa) == mine & theirs
        assert members((left | right).dfa) == mine | theirs
        assert members((left - right).dfa) == mine - theirs
    for language, texts in known:
        assert members(~language) == set(TEXTS) - texts
        assert (language | ~language).is_anything()
        assert (language & ~language).is_empty()


def test_llama_cpp_accepts_just_the_language_and_meets_no_dead_end():
    rng = random.Random(0)
    for _ in range(60):
        left, right = rng.sample(LANGUAGES, 2)
        language = rng.choice([left, left & right, left | right, left - right])
        if language.is_empty():
            assert language.to_expr(RuleBuilder(), "text") == NEVER
            continue
        grammar = native(language)
        assert all(
            grammar.accepts(text) == (text in language) for text in TEXTS[:40] + TEXTS[40::17]
        )
        text = grammar.walk(rng, limit=60)
        assert text is None or text in language


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (matching("ab?(cd){2,3}"), (5, 8)),
        (matching("a+") & matching("(..)*"), (2, None)),
        (matching("(?!a$)a{1,3}"), (2, 3)),
        (Language.of(["x", "😀😀"]), (1, 2)),
    ],
)
def test_lengths_are_counted_in_characters(language, expected):
    assert language.length_range() == expected


def test_words_are_listed_up_to_a_limit():
    assert matching("[ab]c?").words(4) == ["a", "ac", "b", "bc"]
    assert matching("[ab]c?").words(3) is None
    assert matching("a+").words(1000) is None
    assert matching(".{30}").words(1000) is None


@pytest.mark.parametrize("pattern", [r"\w+@\w+\.com", r"[a-z.]+\.[a-z]{2,6}", "(up|down)(-[0-9])?"])
def test_a_plain_pattern_stays_one_rule(pattern):
    assert len(rules_of(matching(pattern))) == 1


def test_a_pattern_that_another_does_not_narrow_stays_as_it_was():
    digits = matching(r"\d{3}-\d+")
    assert digits & matching("-", search=True) is digits
    assert digits & Language.of_lengths(2, None) is digits


@pytest.mark.parametrize(
    ("pattern", "start"), [("[a-z]+", ""), ("id:[a-z]*", "id:"), ("(png|jpeg),[a-z]*", "jpeg,")]
)
def test_a_long_limit_on_one_repeat_needs_no_states(pattern, start):
    language = matching(pattern) & Language.of_lengths(9, 32_767)
    assert len(rules_of(language)) == 1
    grammar = native(language)
    verdicts = [grammar.accepts(start.ljust(size, "a")) for size in (8, 9, 32_767, 32_768)]
    assert verdicts == [False, True, True, False]


def test_two_repeats_share_a_length():
    grammar = native(matching(r"\w+\.\w+") & Language.of_lengths(0, 1024))
    for left in (1, 500, 1022):
        assert grammar.accepts(("a" * left + ".").ljust(1024, "b"))
        assert not grammar.accepts(("a" * left + ".").ljust(1025, "b"))


def test_too_much_work_is_refused():
    with pytest.raises(OverBudgetError):
        matching(r"\w+\.\w+") & Language.of_lengths(0, 10**9)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("(a|a|aa)*", '"a"*'), ("(a?)*", '"a"*'), ("(a*)+", '"a"*'), ("a?" * 30, '"a"{0,30}')],
)
def test_what_would_multiply_stacks_is_rewritten(pattern, expected):
    grammar = native(matching(pattern))
    assert grammar.accepts("a" * 30)
    assert not grammar.accepts("ab")
    if "|" not in pattern:
        assert gbnf_of(matching(pattern)).strip() == f"root ::= {expected}"


def test_a_pattern_with_no_small_automaton_is_still_written():
    grammar = native(matching("[ab]*a[ab]{24}"))
    assert grammar.accepts("bba" + "b" * 24)
    assert not grammar.accepts("bab" + "b" * 24)


@pytest.mark.parametrize("pattern", [r"a\0b|c", r"(?!b)(a\0b|c)"])
def test_a_path_through_nul_is_left_out_unless_it_can_be_escaped(pattern):
    assert gbnf_of(matching(pattern)).strip() == 'root ::= "c"'

    def spell(characters):
        escape = sequence(
            Literal("\\"), chars(CharSet.of("0") if "\0" in characters else CharSet())
        )
        return choice(chars(characters - CharSet.of("\0")), escape)

    assert NativeGrammar(to_gbnf(rules_of(matching(pattern), spell=spell))).accepts("a\\0b")


def test_a_large_language_is_written_once_in_a_builder():
    builder, language = RuleBuilder(), matching("needle", search=True)
    first = language.to_expr(builder, "one")
    size = len(builder.rules)
    assert language.to_expr(builder, "two") == first
    assert len(builder.rules) == size


def test_a_language_survives_pickling():
    for language in LANGUAGES:
        assert members(pickle.loads(pickle.dumps(language))) == members(language)


@pytest.mark.parametrize(
    "pattern", [r"(?:\S+\s+){0,3}\S+", "(ab|abc|c)*d?", "a{9}|b", "[ab]*a[ab]{2}"]
)
@pytest.mark.parametrize(("least", "most"), [(0, 0), (0, 7), (3, 3), (2, 8), (4, None)])
def test_limits_on_length_give_the_same_minimal_automaton_as_a_product(pattern, least, most):
    dfa = compile_regex(pattern, search=False).language.dfa
    general = algebra.product(dfa, Language.of_lengths(least, most).dfa, operator.and_)
    assert algebra.equivalent(algebra.within_lengths(dfa, least, most), algebra.minimise(general))
