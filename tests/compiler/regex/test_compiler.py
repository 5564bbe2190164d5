import random

import pytest
import regress

from structgen.compiler.regex.compiler import compile_regex
from structgen.errors import ConstraintError
from tests.support.languages import all_texts, matching

TEXTS = all_texts("ab \n", 4)
ATOMS = ["a", "b", "a", " ", ".", "[ab]", "[^a]", r"\w", r"\s", r"\S", "ab", "(?:)"]
# Each is also written out, for regress miscounts nested repeats: (((.|a))?){1,3} takes four.
COUNTS = {
    **{sign: "X" + sign for sign in ["*", "+", "?", "*?", "+?"]},
    **{"{2}": "XX", "{0,2}": "X?X?", "{1,3}": "XX?X?", "{2,}": "XX+"},
}
ANCHORS = ["^", "$", r"\b", r"\B"]
LOOKS = ["?=", "?!", "?<=", "?<!"]


def random_pattern(rng, depth, assertions):
    """A pattern, and the same with no counts."""
    roll = rng.random()
    if depth == 0 or roll < 0.15:
        return [rng.choice(ANCHORS if assertions and rng.random() < 0.25 else ATOMS)] * 2
    parts = [random_pattern(rng, depth - 1, assertions) for _ in range(rng.randint(2, 3))]
    if roll < 0.8:
        look = f"({rng.choice(LOOKS)}{{}}){{}}" if assertions else "{}{}"
        frame = "{}" * len(parts) if roll < 0.45 else "({}|{})" if roll < 0.6 else look
        return [frame.format(*forms) for forms in zip(*parts, strict=True)]
    count, (counted, plain) = rng.choice(list(COUNTS)), parts[0]
    return f"({counted}){count}", COUNTS[count].replace("X", f"({plain})")


@pytest.mark.parametrize("assertions", [False, True])
@pytest.mark.parametrize("search", [False, True])
def test_random_patterns_match_what_regress_matches(search, assertions):
    rng = random.Random(f"{search} {assertions}")
    for _ in range(120):
        pattern, plain = random_pattern(rng, 3, assertions)
        oracle = regress.Regex(plain if search else f"^(?:{plain})$", "u")
        compiled = compile_regex(pattern, search=search)
        assert compiled.inexact is None, pattern
        expected = [text for text in TEXTS if oracle.find(text)]
        assert [text for text in TEXTS if text in compiled.language.dfa] == expected, pattern
        assert all((text in compiled.language) == (text in expected) for text in TEXTS[::7])


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"\d\w", ["1a", "0_"], ["٣a", "1é"]),
        (r"\s", ["\ufeff", "\u2003"], ["\x85", "\x1c"]),
        (".", ["😀", "\x85"], ["\n", "\r", "\u2028"]),
        ("(?s).", ["\n"], [""]),
        ("[^]|a[]", ["\n", "a"], ["", "ab"]),
        (r"\p{Lu}\P{L}", ["Ж1"], ["ж1", "Жa"]),
        (r"[\p{Script=Greek}\p{Emoji_Presentation}]+", ["λό😀"], ["l"]),
        (r"\u{1F600}\ud83d\ude00\x41\u0042\cJ\0", ["😀😀AB\n\0"], []),
        (r"[\b]", ["\b"], ["b"]),
        ("(?i)straße", ["STRAẞE", "Straße"], ["STRASSE"]),
        ("(?i)[^ж]σ", ["aΣ", "aς"], ["Жσ"]),
        (r"(?i)\W", ["-"], ["s", "K"]),
        ("a(?i)b|c", ["aB", "C"], ["Ab"]),
        ("(?i:a)b", ["Ab"], ["AB"]),
        ("(?i)a(?-i:b)", ["Ab"], ["AB"]),
        ("(?m)a$\n^b", ["a\nb"], []),
        (r"\A(?P<year>\d+)-(?<day>\d)\Z", ["12-3"], ["12-3\n"]),
        (r"(?=.*\d)(?=.*[A-Z])(?!.*\s).{8,64}", ["abcdefG1"], ["abcdefg1", "abc efG1", "aG1"]),
        (r"((a{2}){2,3}b){2}", ["aaaabaaaaaab"], ["aaaabaaaaab"]),
    ],
)
def test_syntax_means_what_the_standard_says(pattern, accepted, rejected):
    language = matching(pattern)
    assert [text for text in accepted + rejected if text in language] == accepted


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\-\_\@\é", "-_@é"),
        ("a{,2}}{x]", "a{,2}}{x]"),
        (r"[\w-.]+", "a-."),
        (r"[+-\d]+", "+-1"),
        (r"\101\8\k", "A8k"),
        (r"\xZ\u12\c1", "xZu12\\c1"),
        ("(?=a)*a", "a"),
    ],
)
def test_the_liberties_of_annex_b_are_taken_as_browsers_take_them(pattern, text):
    assert regress.Regex(f"^(?:{pattern})$").find(text)
    assert text in matching(pattern)


@pytest.mark.parametrize(
    ("pattern", "position", "problem"),
    [
        ("ab(c", 3, "never closed"),
        ("a[bc", 2, "never closed"),
        ("ab)", 3, "closes nothing"),
        ("(+a)", 2, "nothing here to repeat"),
        ("a**", 3, "nothing here to repeat"),
        ("^*", 2, "nothing here to repeat"),
        ("a[z-a]", 3, "backwards"),
        ("a{3,2}", 2, "backwards"),
        ("a\\", 2, "backslash"),
        (r"x\p{Klingon}", 2, "no such property"),
        ("(?>a)", 1, "not known"),
        (r"(?<a>x)\k<b>", 8, "no group is named b"),
        ("(" * 500 + ")" * 500, 41, "nest"),
    ],
)
def test_an_invalid_pattern_is_refused_with_its_position(pattern, position, problem):
    with pytest.raises(ConstraintError, match=f"character {position}: .*{problem}") as caught:
        compile_regex(pattern, search=True)
    assert caught.value.hint


@pytest.mark.parametrize(
    "pattern",
    [r"([ab])\1", r"(a)?b\1", r"(?:(a)|b)\1", r"\1(a+)", r"(.)(?!\1).", r"(?<x>\ba)\k<x>"],
)
def test_a_backreference_gives_a_declared_superset(pattern):
    compiled, oracle = compile_regex(pattern, search=False), regress.Regex(f"^(?:{pattern})$")
    assert "backreference" in compiled.inexact
    assert all(text in compiled.language for text in TEXTS if oracle.find(text))
    assert not compiled.language.is_anything()


def test_a_pattern_with_too_many_states_gives_a_declared_superset():
    compiled = compile_regex("(?!b)[ab]*a[ab]{30}", search=False)
    assert "states" in compiled.inexact
    assert "a" * 31 in compiled.language
    assert "a" * 30 not in compiled.language


def test_a_count_after_an_ambiguous_start_stays_small():
    assert len(matching("x[a-z]{0,200}y", search=True).dfa.rows) < 210


@pytest.mark.parametrize("pattern", ["", ".*", "a*", "^", "^.*", "(x|y)?$"])
def test_a_search_that_always_succeeds_is_anything(pattern):
    assert matching(pattern, search=True).is_anything()


PIECES = [
    *"()[]{}|\\^$.*+?-,ab019<>=!:kpPuxcdWbBi\0\ud800é😀",
    *["(?", "(?<", "(?P", "(?i)", "(?<n>", r"\k<n>", r"\u{", r"\p{", "{2,", "{99999999999}", r"\1"],
]


def test_any_text_is_compiled_or_refused():
    rng, outcomes = random.Random(0), set()
    for _ in range(1500):
        pattern = "".join(rng.choices(PIECES, k=rng.randint(1, 9)))
        try:
            outcomes.add(compile_regex(pattern, search=rng.random() < 0.5).language.is_empty())
        except ConstraintError:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}
