import random

import pytest

from structgen import bundled
from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.gbnf.parse import MAX_LENGTH, parse_gbnf
from structgen.compiler.gbnf.passes import prepare
from structgen.compiler.gbnf.printer import to_gbnf
from structgen.errors import ConstraintError
from tests.support.native_grammar import NativeGrammar

TEXTS = ["", "a", "b", "-", "^", "]", "é", "😀", "\n", "ab", "aa", "aaa", "abab", "a\nb", '"\\[]-']


def compiled(text):
    return NativeGrammar(to_gbnf(prepare(parse_gbnf(text))))


@pytest.mark.parametrize(
    "body",
    [
        r'"\x61" | "\u00e9" | "\U0001F600" | "\"\\\[\]\-"',
        r"[a-] | [\]] | [b^]",
        r"[^a-z\n]",
        "[] | [^] [b]",
        ". .?",
        '"ab"+',
        '"a" { 2 , 3 } | "b"{1} | "-"{0}',
        '"a"{2,} | "b"+?',
        '| "a" |\n  "b" # a comment',
        '\n  ( "a" # a comment\n  "b"\n  | ) "ab"?',
        '"a\nb"',
        "<[97]> | <[45,93-94]>",
    ],
)
def test_the_language_is_the_one_that_llama_cpp_reads(body):
    theirs, ours = NativeGrammar(f"root ::= {body}\n"), compiled(f"root ::= {body}\n")
    assert any(map(theirs.accepts, TEXTS))
    assert list(filter(ours.accepts, TEXTS)) == list(filter(theirs.accepts, TEXTS))


@pytest.mark.parametrize(
    "text",
    [
        'root ::= one_a | one-a\none_a ::= "a"\none-a ::= "b"',
        'first ::= "a" | second\nsecond ::= "b"',
        '\ufeffroot ::= "a" | x # or\r\n\r\nx ::= "b"\r\n',
        'root ::= "a"\n  | "b"',
        'root ::= ""?\n  [ab]',
        "root ::= " + "(" * 256 + "[ab]" + ")" * 256,
    ],
)
def test_grammars_are_read_as_people_write_them(text):
    assert list(filter(compiled(text).accepts, TEXTS)) == ["a", "b"]


def test_named_tokens_pass_through():
    text = "root ::= <think> !</think>* </think> [ab]\n"
    assert to_gbnf(prepare(parse_gbnf(text))) == text
    assert mismatch(parse_gbnf(text), "<think>hm</think>a") is None
    assert mismatch(parse_gbnf(text), "hm").offset == 0


def test_an_error_has_a_line_a_column_and_a_caret():
    with pytest.raises(ConstraintError) as caught:
        parse_gbnf('digit ::= [0-9]\nroot ::= "語" digits')
    assert str(caught.value) == (
        "The grammar is wrong at line 2, column 14: rule 'digits' is not defined.\n"
        '  root ::= "語" digits\n'
        "                ^ Did you mean 'digit'?"
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# nothing\n", "no rules"),
        ('a ::= "x"\na ::= "y"', "line 2, column 1: rule 'a' is already defined on line 1"),
        ('root ::= "x" | b\nb ::= c\nc ::= "(" c ")"', "line 3, column 1: rule 'c' can never end"),
        ('root ::= "a\nb ::= "c"\n', "line 1, column 10: this literal is not closed"),
        ("root ::= [a-z", "this class is not closed"),
        ('root ::= ("a"\nb ::= "c"', r"column 10: this \( is never closed"),
        ('root ::= "a")', "closes nothing"),
        ('root ::= "a" |\nb ::= "c"', 'breaks off(?s:.*)write ""'),
        ("root ::= [z-a]", "runs backwards"),
        (r"root ::= [\d]", r"Write \[0-9\]"),
        (r'root ::= "\uD83D\uDE00"', "surrogate pair"),
        (r"root ::= [\x00]", "no character that a model can write"),
        ('root ::= "a"{3,2}', "minimum is above"),
        ('root ::= * "a"', "nothing before this"),
        ("root ::= <[9-3]>", "no token has an id"),
        ('<digit> ::= "0" | "1"', "no angle brackets"),
        ("root ::= <digit>+\ndigit ::= [0-9]", "no angle brackets"),
        ('; digits\nroot ::= "0"', "comment begins with #"),
        ("root ::= 'a'", "double quotes"),
        ('root = "a"', "defined with ::="),
        ("root ::= " + "(" * 257, "nest only 256 deep"),
        pytest.param("#" * (MAX_LENGTH + 1), "the limit is", id="too long"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(ConstraintError, match=said):
        parse_gbnf(text)


def mutated(rng):
    text = bundled.find("grammars", rng.choice(["arithmetic", "csv", "json"])).read_text()
    text = text[text.index("\nroot") :]
    pieces = [*'"[]()|*+?{},<>!\\\n\r#-^.0 \x00\ud800é', "::=", "root", '""', "{9999}", "\\u"]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*pieces, ""]) + text[at + rng.choice([0, 0, 1, 5, 999]) :]
    return text


def test_damaged_grammars_load_or_raise_constraint_error():
    rng, refused = random.Random(1), 0
    for _ in range(400):
        try:
            compiled(mutated(rng))
        except ConstraintError:
            refused += 1
    assert 100 < refused < 380
