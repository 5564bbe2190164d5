"""Small random grammars over "abc", and their languages worked out by brute force."""

import itertools

from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Choice,
    Literal,
    Ref,
    Sequence,
    chars,
    choice,
    repeat,
    sequence,
)
from structgen.text.charset import CharSet

LONGEST = 4
TEXTS = [
    "".join(letters)
    for length in range(LONGEST + 1)
    for letters in itertools.product("abc", repeat=length)
]
_COUNTS = [(0, 1), (0, 1), (0, None), (1, None), (2, 2), (0, 2), (1, 3), (2, None)]


def random_grammar(rng):
    """Left recursion, empty rules, ambiguity and rules that never end are all common."""
    names = [ROOT, *(f"r{number}" for number in range(rng.randint(0, 3)))]

    def expr(depth):
        kind = rng.random() * (1 if depth else 0.55)
        if kind < 0.23:
            return Literal(rng.choice(["a", "b", "c", "a", "b", "ab", "abc", ""]))
        if kind < 0.3:
            return chars(CharSet.of(rng.sample("abc", 2)))
        if kind < 0.55:
            return Ref(rng.choice(names))
        if kind < 0.68:
            return repeat(expr(depth - 1), *rng.choice(_COUNTS))
        join = sequence if kind < 0.9 else choice
        return join(*(expr(depth - 1) for _ in range(rng.randint(2, 3))))

    return {name: choice(*(expr(2) for _ in range(rng.randint(1, 3)))) for name in names}


def short_sentences(grammar):
    """Every sentence of at most LONGEST characters, from the definition of a language alone."""
    known = {name: set() for name in grammar}
    while (grown := {name: _texts(body, known) for name, body in grammar.items()}) != known:
        known = grown
    return known[ROOT]


def _texts(expr, known):
    if isinstance(expr, Literal):
        return _joined({""}, {expr.text})
    if isinstance(expr, Chars):
        return set(expr.members)
    if isinstance(expr, Ref):
        return known[expr.name]
    if isinstance(expr, Choice):
        return set().union(*(_texts(option, known) for option in expr.options))
    if isinstance(expr, Sequence):
        texts = {""}
        for item in expr.items:
            texts = _joined(texts, _texts(item, known))
        return texts
    item, power, texts = _texts(expr.item, known), {""}, set()
    for count in range((expr.most or expr.least + LONGEST) + 1):
        texts |= power if count >= expr.least else set()
        power = _joined(power, item)
    return texts


def _joined(fronts, backs):
    return {front + back for front in fronts for back in backs if len(front + back) <= LONGEST}
