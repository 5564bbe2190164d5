"""The keys of an object that nothing names, in classes that every rule treats alike."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.layout.graph import OtherKeys
from structgen.compiler.jsonschema.limits import TooMuchWorkError
from structgen.compiler.jsonschema.shapes.cases import Objects
from structgen.compiler.jsonschema.shapes.terms import Shape, both

_MOST_CLASSES = 48

Test = tuple[Language, ...]
"""A key passes by being in one of the languages."""


class KeyClass(NamedTuple):
    keys: OtherKeys
    passed: frozenset[Test]

    def passes(self, test: Test) -> bool:
        return test in self.passed or any((language,) in self.passed for language in test)

    def value_in(self, case: Objects) -> Shape:
        rules = (rule for rule in case.key_rules if self.passes(rule.patterns) == rule.inside)
        return both(*(rule.value for rule in rules))


def key_classes(allowed: Language, tests: Iterable[Test], named: tuple[str, ...]) -> list[KeyClass]:
    try:
        parts = [(_unnamed(keys, named), passed) for keys, passed in _partition(allowed, tests)]
        return [KeyClass(keys, passed) for keys, passed in parts if not keys.language.is_empty()]
    except OverBudgetError:
        raise TooMuchWorkError from None


def _partition(allowed: Language, tests: Iterable[Test]) -> list[tuple[Language, frozenset[Test]]]:
    parts: list[tuple[Language, frozenset[Test]]] = [(allowed, frozenset())]
    applied: set[Test] = set()
    for test in sorted(tests, key=len):
        if test in applied or all((language,) in applied for language in test):
            continue
        applied.add(test)
        matching = reduce(operator.or_, test)
        parts = [half for part in parts for half in _halves(*part, matching, test)]
        if len(parts) > _MOST_CLASSES:
            raise TooMuchWorkError
    return parts


def _halves(
    keys: Language, passed: frozenset[Test], matching: Language, test: Test
) -> list[tuple[Language, frozenset[Test]]]:
    inside = keys & matching
    if inside.is_empty():
        return [(keys, passed)]
    outside = keys - matching
    return [(inside, passed | {test}), *([] if outside.is_empty() else [(outside, passed)])]


def _unnamed(keys: Language, named: tuple[str, ...]) -> OtherKeys:
    """Any key but the named ones is so common that it is written directly, with no automaton."""
    if keys is Language.anything():
        return OtherKeys(keys, named)
    return OtherKeys(keys - Language.of(named), ())
