import random

import pytest

from structgen.compiler.gbnf.parse import parse_gbnf
from structgen.compiler.gbnf.passes import prepare
from structgen.compiler.gbnf.passes.ambiguity import ambiguity
from structgen.compiler.gbnf.passes.factoring import factored
from structgen.compiler.gbnf.passes.left_recursion import separate_operands, without_empty_cycles
from structgen.compiler.gbnf.passes.rewriter import Rewriter
from structgen.compiler.gbnf.printer import to_gbnf
from structgen.errors import ConstraintError
from tests.support.native_grammar import NativeGrammar
from tests.support.random_grammars import random_grammar, short_sentences

DEEP = 40


def compiled(text):
    return NativeGrammar(to_gbnf(prepare(parse_gbnf(text))))


def test_each_pass_keeps_the_language_of_random_grammars():
    for seed in range(100):
        grammar = random_grammar(random.Random(seed))
        if language := short_sentences(grammar):
            rewriter = Rewriter(without_empty_cycles(grammar))
            assert short_sentences(rewriter.rules) == language, seed
            separate_operands(rewriter)
            assert short_sentences(factored(rewriter.finished())) == language, seed


@pytest.mark.parametrize(
    "text",
    [
        'list ::= list "," "a" | "a"',
        'list ::= more | "a"\nmore ::= list ",a"',
        'list ::= gap list ",a" | "a"\ngap ::= none\nnone ::= ""',
        'list ::= (list ",")? "a" | list',
    ],
)
def test_left_recursion_is_rewritten(text):
    texts = ["a", "a,a,a", "", "a,", ",a"]
    assert list(filter(compiled(text).accepts, texts)) == ["a", "a,a,a"]


@pytest.mark.parametrize(
    ("text", "opening", "closing"),
    [
        ('e ::= t "+" e | t\nt ::= f "*" t | f\nf ::= "x" | "(" e ")"', "(", "*x)"),
        ('e ::= e "+" e | e "*" e | "-" e | "(" e ")" | "x"', "-x+(", ")*x"),
        ('e ::= sum | neg | "x"\nsum ::= e "+" e\nneg ::= "-" e', "-x+", "+x"),
        ('v ::= one | two | "x"\none ::= "(" v ")"\ntwo ::= "(" v "," v ")"', "(", ",x)"),
        ('v ::= "[" (v ",")* v "]" | "x"', "[x,", "]"),
        ('v ::= "[" items v? "]" | "x"\nitems ::= (v ",")*', "[", ",]"),
        ('s ::= "if " s | "if " s " else " s | "x"', "if ", " else x"),
    ],
)
def test_deep_nesting_is_no_trouble_once_prefixes_are_shared(text, opening, closing):
    grammar = compiled(text)
    assert grammar.accepts(opening * DEEP + "x" + closing * DEEP)
    assert not grammar.accepts(opening * DEEP + closing * DEEP + "?")


def test_a_grammar_that_needs_nothing_is_left_as_written():
    text = 'root ::= select | sum\nselect ::= "SELECT"\nsum ::= "SUM(" root ")"\n'
    assert to_gbnf(prepare(parse_gbnf(text))) == text


def test_many_rules_that_begin_alike_become_one_trie():
    names = [f"w{number}" for number in range(200)]
    text = f"root ::= {' | '.join(names)}\n" + "".join(f'{w} ::= "shared-{w}"\n' for w in names)
    printed = to_gbnf(prepare(parse_gbnf(text)))
    assert printed.count("shared") == 1
    assert all(NativeGrammar(printed).accepts(f"shared-{name}") for name in names)


@pytest.mark.parametrize(
    "body",
    [
        '[ab] bad_rule "x" | [ac] bad_rule "y" | "z"',
        '"(" [0-9]{3} bad_rule ")" | "(" [5-7]+ bad_rule "]" | "z"',
        "([a-z]{1,1000}){1,1000}",
    ],
)
def test_ambiguity_that_would_hang_llama_cpp_is_refused_by_name(body):
    with pytest.raises(ConstraintError, match="Rule 'bad_rule' is too ambiguous"):
        prepare(parse_gbnf(f'root ::= "fine" | "start " bad_rule\nbad_rule ::= {body}'))


def test_stacks_that_double_without_recursion_are_found():
    rules = [f'r{n} ::= [ab] r{n + 1} "x" | [ac] r{n + 1} "y" | "z"\n' for n in range(30)]
    assert ambiguity(parse_gbnf("".join(rules) + 'r30 ::= "z"')).stacks >= 3000


@pytest.mark.parametrize(
    "text", ['root ::= ([a-z]+ " "?)+', 'root ::= "a" root "a" | "b" root "b" | ""']
)
def test_mild_ambiguity_is_allowed(text):
    assert compiled(text).accepts("abba")
