"""Ways to look at a language from outside: its grammar, and random texts of it."""

import itertools
import random

from structgen.compiler.gbnf.printer import to_gbnf
from structgen.compiler.gbnf.sample import sentence
from structgen.compiler.gbnf.tree import ROOT, RuleBuilder
from structgen.compiler.regex.compiler import compile_regex
from tests.support.native_grammar import NativeGrammar


def matching(pattern, *, search=False):
    return compile_regex(pattern, search=search).language


def rules_of(language, **options):
    book = RuleBuilder()
    book.rules[ROOT] = language.to_expr(book, "text", **options)
    return book.rules


def gbnf_of(language):
    return to_gbnf(rules_of(language))


def native(language):
    return NativeGrammar(gbnf_of(language))


def samples(language, count):
    rules, rng = rules_of(language), random.Random(count)
    return [sentence(rules, rng) for _ in range(count)]


def all_texts(alphabet, longest):
    sizes = range(longest + 1)
    return ["".join(text) for size in sizes for text in itertools.product(alphabet, repeat=size)]
