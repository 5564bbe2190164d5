"""Regular languages, each held in its cheapest form: words, an expression or an automaton."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache

from structgen.compiler.automata import algebra, expressions
from structgen.compiler.automata.algebra import minimise
from structgen.compiler.automata.budget import Budget, OverBudgetError
from structgen.compiler.automata.dfa import Alphabet, Dfa, Lengths, Mask, build_dfa, of_words
from structgen.compiler.automata.expressions import with_lengths
from structgen.compiler.automata.nfa import determinise, is_nearly_deterministic
from structgen.compiler.automata.rules import LanguageWriter, Spell, raw
from structgen.compiler.gbnf.tree import NEVER, Chars, Expr, Literal, RuleBuilder, choice, repeat
from structgen.text.charset import ANY, CharSet

_FEW_WORDS = 8

_Comparison = tuple[str, str]
"""The unread parts of the lower and upper bounds; each is empty once the text differs from it."""


class Language(ABC):
    """An immutable regular language over decoded characters. `==` is identity.

    Any operation may raise OverBudgetError. Each subclass is one way to hold a language, and
    answers what it can without an automaton.
    """

    @staticmethod
    def anything() -> Language:
        return Language.of_lengths(0, None)

    @staticmethod
    def nothing() -> Language:
        return _NOTHING

    @staticmethod
    def of(words: Iterable[str]) -> Language:
        """Return the language of these words, less any that holds a lone surrogate."""
        return _Words(word for word in words if word.isascii() or all(c in ANY for c in word))

    @staticmethod
    @lru_cache(maxsize=1024)
    def of_lengths(least: int, most: int | None) -> Language:
        return _NOTHING if most is not None and most < least else _AnyOfLength(least, most)

    @staticmethod
    def from_expr(expr: Expr, name: str | None = None) -> Language:
        """Return the language of `expr`, which must hold no references.

        With `name`, its rules take that name instead of the name of the field that uses them.
        """
        return _Expression(expressions.without_empty_loops(expr, Budget()), name)

    @staticmethod
    def from_dfa(dfa: Dfa) -> Language:
        return _Automaton(dfa)

    def __and__(self, other: Language) -> Language:
        if self is other:
            return self
        for one, another in ((self, other), (other, self)):
            if (shared := one.shortcut_to_intersection(another)) is not None:
                return shared
        return _remembered(_intersection, self, other)

    def __or__(self, other: Language) -> Language:
        if self is other or other.is_empty() or self is Language.anything():
            return self
        if self.is_empty() or other is Language.anything():
            return other
        if isinstance(self, _Words) and isinstance(other, _Words):
            return _Words([*self.texts, *other.texts])
        if self.expr is not None and other.expr is not None:
            return _Expression(choice(self.expr, other.expr))
        return _remembered(_union, self, other)

    def __sub__(self, other: Language) -> Language:
        if self is other or other is Language.anything():
            return _NOTHING
        if isinstance(self, _Words):
            return _Words(word for word in self.texts if word not in other)
        if isinstance(other, _Words) and not any(word in self for word in other.texts):
            return self
        return self & ~other

    def __invert__(self) -> Language:
        return self._complement

    def __contains__(self, text: str) -> bool:
        return text in self.dfa

    def is_empty(self) -> bool:
        return not self.dfa.rows

    def is_anything(self) -> bool:
        return self.length_range() == (0, None) and self.dfa.is_anything()

    def length_range(self) -> Lengths:
        """Return the lengths of the shortest and the longest text, or (0, 0) if there is none."""
        return self._lengths

    def words(self, limit: int) -> list[str] | None:
        """Return every text of the language, or None if there are more than `limit`."""
        count = None if self.length_range()[1] is None else self.dfa.count()
        return None if count is None or count > limit else sorted(self.dfa.words())

    def to_expr(self, builder: RuleBuilder, name: str, spell: Spell = raw) -> Expr:
        """Write the language as rules of `builder`, once, and return the expression to use.

        The rules are quick for llama.cpp to follow, and have no dead ends.
        """
        if (self, spell) not in builder.written:
            builder.written[self, spell] = self.write(LanguageWriter(builder, name, spell))
        return builder.written[self, spell]

    @property
    def expr(self) -> Expr | None:
        """The language as a regular expression, or None if it is not held as one."""
        return None

    @property
    def dfa(self) -> Dfa:
        """The minimal automaton, built when first asked for."""
        if self._automaton is None:
            raise OverBudgetError
        return self._automaton

    @abstractmethod
    def build(self) -> Dfa: ...

    def write(self, writer: LanguageWriter) -> Expr:
        return writer.automaton(self.dfa)

    def shortcut_to_intersection(self, other: Language) -> Language | None:
        return None

    def is_ambiguous(self) -> bool:
        """Return whether the only way to write the language is an ambiguous expression."""
        return False

    def limits_only_length(self) -> bool:
        return isinstance(self, _AnyOfLength)

    @cached_property
    def _automaton(self) -> Dfa | None:
        try:
            return minimise(self.build())
        except OverBudgetError:
            return None

    @cached_property
    def _lengths(self) -> Lengths:
        return self.dfa.length_range() if self.expr is None else expressions.length_range(self.expr)

    @cached_property
    def _complement(self) -> Language:
        if self.is_empty():
            return Language.anything()
        if self.limits_only_length():
            least, most = self.length_range()
            longer = _NOTHING if most is None else Language.of_lengths(most + 1, None)
            return Language.of_lengths(0, least - 1) | longer
        rest = _Automaton(algebra.complement(self.dfa))
        rest._complement = self
        return rest


class _Automaton(Language):
    def __init__(self, dfa: Dfa, *, is_minimal: bool = False) -> None:
        self._states = dfa
        if is_minimal:
            self._automaton = dfa

    def build(self) -> Dfa:
        return self._states

    def is_empty(self) -> bool:
        return not self._states.rows


class _Words(Language):
    def __init__(self, words: Iterable[str]) -> None:
        self.texts = dict.fromkeys(words)

    def __contains__(self, text: str) -> bool:
        return text in self.texts

    def is_empty(self) -> bool:
        return not self.texts

    def length_range(self) -> Lengths:
        return min(map(len, self.texts), default=0), max(map(len, self.texts), default=0)

    def words(self, limit: int) -> list[str] | None:
        return list(self.texts) if len(self.texts) <= limit else None

    @property
    def expr(self) -> Expr | None:
        return choice(*map(Literal, self.texts)) if len(self.texts) < _FEW_WORDS else None

    def build(self) -> Dfa:
        return of_words(self.texts)

    def write(self, writer: LanguageWriter) -> Expr:
        return super().write(writer) if self.expr is None else writer.expression(self.expr)

    def shortcut_to_intersection(self, other: Language) -> Language:
        return _Words(word for word in self.texts if word in other)


class _Expression(Language):
    def __init__(self, expr: Expr, name: str | None = None) -> None:
        self._expr, self._name = expr, name

    def __contains__(self, text: str) -> bool:
        return _matches(self, text)

    def is_empty(self) -> bool:
        return self._expr == NEVER

    @property
    def expr(self) -> Expr:
        return self._expr

    def build(self) -> Dfa:
        return determinise(self._expr)

    def write(self, writer: LanguageWriter) -> Expr:
        writer.name = self._name or writer.name
        if self._is_light or self.is_ambiguous():
            return writer.expression(self._expr)
        return super().write(writer)

    def is_ambiguous(self) -> bool:
        return not self._is_light and self._automaton is None

    @cached_property
    def _is_light(self) -> bool:
        return is_nearly_deterministic(self._expr)


class _AnyOfLength(_Expression):
    def __init__(self, least: int, most: int | None) -> None:
        super().__init__(repeat(Chars(ANY), least, most))
        self._is_light = True

    def shortcut_to_intersection(self, other: Language) -> Language | None:
        least, most = self.length_range()
        if (least, most) == (0, None):
            return other
        shortest, longest = other.length_range()
        if shortest >= least and (most is None or (longest is not None and longest <= most)):
            return other
        if other.limits_only_length():
            limits = [limit for limit in (most, longest) if limit is not None]
            return Language.of_lengths(max(least, shortest), min(limits, default=None))
        return other.shortcut_to_intersection(self) or _remembered(_limited, other, self)


_NOTHING = _Words(())
_Operation = Callable[[Language, Language], Language]


def _remembered(operation: _Operation, left: Language, right: Language) -> Language:
    """Apply the operation through a cache that also remembers running over budget.

    A schema often repeats a pattern, and should pay only once for one that is too large.
    """
    result = _attempt(operation, left, right)
    if result is None:
        raise OverBudgetError
    return result


@lru_cache(maxsize=4096)
def _matches(language: _Expression, text: str) -> bool:
    """Match through a cache, since a schema tests the same keys and constants again and again."""
    return expressions.matches(language.expr, text)


@lru_cache(maxsize=128)
def _attempt(operation: _Operation, left: Language, right: Language) -> Language | None:
    try:
        return operation(left, right)
    except OverBudgetError:
        return None


def _intersection(left: Language, right: Language) -> Language:
    """Intersect two languages, keeping an operand that is an expression if it equals the result."""
    shared = _Automaton(algebra.product(left.dfa, right.dfa, operator.and_))
    plain = (side for side in (left, right) if side.expr is not None)
    return next((side for side in plain if algebra.equivalent(side.dfa, shared.dfa)), shared)


def _union(left: Language, right: Language) -> Language:
    return _Automaton(algebra.product(left.dfa, right.dfa, operator.or_))


def _limited(language: Language, lengths: Language) -> Language:
    least, most = lengths.length_range()
    if language.expr is not None and (counted := with_lengths(language.expr, least, most)):
        return _Expression(counted)
    return _Automaton(algebra.within_lengths(language.dfa, least, most), is_minimal=True)


def prefixes_between(first: str, last: str) -> Language:
    """Return the texts whose beginning sorts from `first` to `last`; "" means no bound."""
    codes = [ord(character) for character in first + last]
    alphabet = Alphabet(CharSet(((0, end),)) for code in codes for end in (code - 1, code))

    def follow(state: _Comparison) -> Iterator[tuple[Mask, _Comparison]]:
        low, high = state
        for number, members in enumerate(alphabet.classes):
            character = chr(members.ranges[0][0])
            if character >= low[:1] and (not high or character <= high[0]):
                yield 1 << number, (_rest(low, character), _rest(high, character))

    return Language.from_dfa(build_dfa(alphabet, (first, last), follow, lambda state: not state[0]))


def _rest(bound: str, character: str) -> str:
    return bound[1:] if bound.startswith(character) else ""
