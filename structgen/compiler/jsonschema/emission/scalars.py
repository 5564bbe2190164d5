"""Writes the rules for strings, numbers and constants."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.numerals import numerals
from structgen.compiler.gbnf.tree import (
    NEVER,
    Choice,
    Expr,
    Literal,
    chars,
    choice,
    optional,
    repeat,
    sequence,
    trie,
)
from structgen.compiler.jsonschema.emission.builder import Deviations, JsonRuleBuilder
from structgen.compiler.jsonschema.limits import MOST_DIGITS, SPENT
from structgen.compiler.jsonschema.shapes.shape import Constants, Numbers, Relaxation, Scalar
from structgen.errors import ConstraintError
from structgen.text.charset import ANY, CharSet
from structgen.text.exact_json import dumps

QUOTE = Literal('"')

_ESCAPED = CharSet.between("\0", "\x1f") | CharSet.of('"\\')
_HEX = chars(CharSet.of("0123456789abcdefABCDEF"))
_LONGEST_INLINE = 12
_MOST_LISTED = 12
_TOO_LARGE = "it needs too many rules"
_DIGIT = chars(CharSet.between("0", "9"))
_ZEROS = repeat(Literal("0"), 1)


def quoted(text: str) -> str:
    """Return a text as a JSON string. Raises ConstraintError if no model could write it."""
    if not text.isascii() and not all(character in ANY for character in text):
        raise ConstraintError(
            f"The schema names the text {text!a}, which has half of a surrogate pair.",
            hint="Write the whole character, or remove it.",
        )
    return dumps(text)


class StringWriter:
    """Writes the characters of JSON strings.

    Free text may use any escape. A restricted character has only its shortest spelling, so an
    undeclared key cannot be a declared one in disguise.
    """

    def __init__(self, builder: JsonRuleBuilder) -> None:
        self._builder = builder
        self._sets: dict[CharSet, Expr] = {}
        self._other_starts: dict[str, Expr] = {}
        any_escape = choice(chars(CharSet.of('"\\/bfnrt')), sequence(Literal("u"), _code_unit()))
        self._char = builder.add(
            "char", choice(chars(~_ESCAPED), sequence(Literal("\\"), any_escape))
        )
        self._rest = sequence(repeat(self._char), QUOTE)
        self.string = builder.add("string", sequence(QUOTE, self._rest))

    def character(self, members: CharSet) -> Expr:
        if (known := self._sets.get(members)) is None:
            known = self._sets[members] = self._char if members == ANY else self._limited(members)
        return known

    def any_key_but(self, named: Sequence[str], name: str) -> Expr:
        if not named:
            return self.string
        self._builder.work.spend(sum(map(len, named)))
        return sequence(QUOTE, self._none_of(sorted(named), name))

    def _limited(self, members: CharSet) -> Expr:
        plain, escaped = chars(members - _ESCAPED), members & _ESCAPED
        if not escaped:
            return plain
        if len(escaped) == 1 and plain == NEVER:
            return Literal(_escape(next(iter(escaped))))
        if (escapes := self._sets.get(escaped)) is None:
            spellings = trie(map(_escape, escaped), self._builder, "escape")
            escapes = self._sets[escaped] = self._builder.shared("escape", spellings)
        return choice(plain, escapes)

    def _none_of(self, words: list[str], name: str) -> Expr:
        """Write the rest of a string, through its closing quote, that is none of `words`."""
        root = self._builder.reserve(name)
        pending = [(root, words, 0)]

        def after(group: list[str], depth: int, inlined: int) -> Expr:
            if inlined == _LONGEST_INLINE:
                rule = self._builder.reserve(name)
                pending.append((rule, group, depth))
                return rule
            longer = (word for word in group if len(word) > depth)
            branches = {first: list(rest) for first, rest in groupby(longer, lambda w: w[depth])}
            options = [self._other_start("".join(branches))]
            if len(group[0]) > depth:
                options.append(QUOTE)
            for first, rest in branches.items():
                onward = after(rest, depth + 1, inlined + 1)
                options.append(sequence(Literal(quoted(first)[1:-1]), onward))
            return options[0] if len(options) == 1 else Choice(tuple(options))

        while pending:
            rule, group, depth = pending.pop()
            self._builder.define(rule, after(group, depth, 0))
        return root

    def _other_start(self, avoided: str) -> Expr:
        """Write a character that is not among `avoided`, and then the rest of any string."""
        if (rule := self._other_starts.get(avoided)) is None:
            body = sequence(self.character(~CharSet.of(avoided)), self._rest)
            hint = f"not-{avoided[:8]}" if avoided else "longer"
            rule = self._other_starts[avoided] = self._builder.add(hint, body)
        return rule


def _escape(character: str) -> str:
    return dumps(character)[1:-1]


def _code_unit() -> Expr:
    """Write the digits after a `\\u`: a character of the basic plane, or a surrogate pair."""

    def digit(members: str) -> Expr:
        return chars(CharSet.of(members + members.upper()))

    two = repeat(_HEX, 2, 2)
    low = sequence(Literal("\\u"), digit("d"), digit("cdef"), two)
    after_d = choice(sequence(digit("01234567"), two), sequence(digit("89ab"), two, low))
    return choice(
        sequence(digit("0123456789abcef"), repeat(_HEX, 3, 3)), sequence(digit("d"), after_d)
    )


class ScalarWriter:
    """Writes scalars. With `whole_fractions`, an integer may be `1.0`, as after draft 4."""

    def __init__(
        self,
        builder: JsonRuleBuilder,
        deviations: Deviations,
        *,
        faithful: bool,
        whole_fractions: bool,
    ) -> None:
        self._builder, self._deviations = builder, deviations
        self._faithful, self._whole_fractions = faithful, faithful and whole_fractions
        self.strings = StringWriter(builder)
        self._number, self._integer = self._free_numbers()
        self._boolean = builder.add("boolean", choice(Literal("true"), Literal("false")))
        self._tries: dict[tuple[str, ...], Expr] = {}

    def text(self, language: Language, name: str) -> Expr:
        if language is Language.anything():
            return self.strings.string
        return sequence(QUOTE, language.to_expr(self._builder, name, self.strings.character), QUOTE)

    def numbers(self, case: Numbers, name: str) -> Expr:
        if not self._faithful and not (case.integer and case.low and case.high):
            self._deviations.narrow(case.type_at, f"at most {MOST_DIGITS} digits in a row")
        if case.is_free:
            return self._number
        if case.integer and case.step == 1 and replace(case, step=None).is_free:
            return self._integer
        if self._builder.work.numbers.is_spent:
            return self.numbers(self._loosened(case, SPENT), name)
        try:
            with self._builder.work.numbers.running():
                return self._numerals(case).to_expr(self._builder, f"{name}-digits")
        except OverBudgetError:
            return self.numbers(self._loosened(case, _TOO_LARGE), name)

    def constants(self, case: Constants, name: str) -> Expr:
        texts = dict(case.values)
        options: list[Expr] = []
        if "true" in texts and "false" in texts:
            del texts["true"], texts["false"]
            options.append(self._boolean)
        for value in texts.values():
            if isinstance(value, str):
                quoted(value)
        if self._faithful:
            options += self._other_spellings(texts, name)
        return choice(*options, self._listed(tuple(texts), name))

    def _listed(self, texts: tuple[str, ...], name: str) -> Expr:
        if len(texts) <= _MOST_LISTED:
            return choice(*map(Literal, texts))
        if texts not in self._tries:
            self._builder.work.spend(len(texts))
            self._tries[texts] = self._builder.add(
                f"{name}-value", trie(texts, self._builder, name)
            )
        return self._tries[texts]

    def _other_spellings(self, texts: dict[str, Scalar], name: str) -> list[Expr]:
        """Write constant numbers with trailing zeros, and as a float would print them."""
        amounts = {text: value for text, value in texts.items() if isinstance(value, Decimal)}
        if not amounts:
            return []
        padded = [text if "." in text else f"{text}." for text in amounts]
        padded = [text for text in padded if self._whole_fractions or not text.endswith(".")]
        floats = ((repr(float(value)), value) for value in amounts.values())
        short = [text for text, value in floats if "e" in text and Decimal(text) == value]
        return [sequence(self._listed(tuple(padded), name), _ZEROS), *map(Literal, short)]

    def _numerals(self, case: Numbers) -> Language:
        def spelled(digits: int | None) -> Language:
            return numerals(
                case.low,
                case.high,
                multiple_of=case.step,
                not_multiple_of=case.off_steps,
                integer=case.integer and not self._whole_fractions,
                max_digits=digits,
            )

        if self._faithful or (bounded := spelled(MOST_DIGITS)).is_empty():
            return spelled(None)
        return bounded

    def _loosened(self, case: Numbers, reason: str) -> Numbers:
        if case.steps_at:
            self._deviations.relax(Relaxation(at, reason) for at in case.steps_at)
            step = Decimal(1) if case.integer else None
            return replace(case, step=step, off_steps=(), steps_at=())
        self._deviations.relax(Relaxation(at, reason) for at in case.bounds_at)
        return replace(case, low=None, high=None)

    def _free_numbers(self) -> tuple[Expr, Expr]:
        most = None if self._faithful else MOST_DIGITS
        leading = sequence(chars(CharSet.between("1", "9")), repeat(_DIGIT, 0, most and most - 1))
        whole = sequence(optional(Literal("-")), choice(Literal("0"), leading))
        fraction = sequence(Literal("."), repeat(_DIGIT, 1, most))
        sign = optional(chars(CharSet.of("+-")))
        exponent = sequence(chars(CharSet.of("eE")), sign, repeat(_DIGIT, 1, most and 2))
        number = self._builder.add(
            "number", sequence(whole, optional(fraction), optional(exponent))
        )
        if self._whole_fractions:
            whole = numerals(None, None, multiple_of=Decimal(1)).to_expr(self._builder, "whole")
        return number, self._builder.add("integer", whole)
