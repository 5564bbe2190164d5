"""Rules for strings, numbers and constants."""

from dataclasses import replace
from decimal import Decimal

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.numerals import numerals
from structgen.compiler.gbnf.tree import Expr, Literal, chars, choice, optional, repeat, sequence
from structgen.compiler.gbnf.trie import trie
from structgen.compiler.jsonschema.emission.book import JsonBook
from structgen.compiler.jsonschema.emission.spelling import QUOTE, Spelling, quoted
from structgen.compiler.jsonschema.emission.verdicts import Verdicts
from structgen.compiler.jsonschema.limits import MOST_DIGITS, SPENT
from structgen.compiler.jsonschema.shapes.cases import Constants, Doubt, Numbers, Scalar
from structgen.text.charset import CharSet

_MOST_LISTED = 12
_TOO_LARGE = "it needs too many rules"
_DIGIT = chars(CharSet.between("0", "9"))
_ZEROS = repeat(Literal("0"), 1)


class Scalars:
    """With `whole_fractions`, an integer may be written `1.0`, as drafts after the fourth allow."""

    def __init__(
        self, book: JsonBook, verdicts: Verdicts, *, faithful: bool, whole_fractions: bool
    ) -> None:
        self._book, self._verdicts = book, verdicts
        self._faithful, self._whole_fractions = faithful, faithful and whole_fractions
        self.spelling = Spelling(book)
        self._number, self._integer = self._free_numbers()
        self._boolean = book.add("boolean", choice(Literal("true"), Literal("false")))
        self._tries: dict[tuple[str, ...], Expr] = {}

    def text(self, language: Language, name: str) -> Expr:
        if language is Language.anything():
            return self.spelling.string
        return sequence(QUOTE, language.to_expr(self._book, name, self.spelling.character), QUOTE)

    def numbers(self, case: Numbers, name: str) -> Expr:
        if not self._faithful and not (case.integer and case.low and case.high):
            self._verdicts.narrow(case.type_at, f"at most {MOST_DIGITS} digits in a row")
        if case.is_free:
            return self._number
        if case.integer and case.step == 1 and replace(case, step=None).is_free:
            return self._integer
        if self._book.work.numbers.is_spent:
            return self.numbers(self._loosened(case, SPENT), name)
        try:
            with self._book.work.numbers.running():
                return self._numerals(case).to_expr(self._book, f"{name}-digits")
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
            self._book.work.spend(len(texts))
            self._tries[texts] = self._book.add(f"{name}-value", trie(texts, self._book, name))
        return self._tries[texts]

    def _other_spellings(self, texts: dict[str, Scalar], name: str) -> list[Expr]:
        """Zeros after the point, and the exponent that a float is printed with."""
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
            self._verdicts.doubt(Doubt(at, reason) for at in case.steps_at)
            step = Decimal(1) if case.integer else None
            return replace(case, step=step, off_steps=(), steps_at=())
        self._verdicts.doubt(Doubt(at, reason) for at in case.bounds_at)
        return replace(case, low=None, high=None)

    def _free_numbers(self) -> tuple[Expr, Expr]:
        most = None if self._faithful else MOST_DIGITS
        leading = sequence(chars(CharSet.between("1", "9")), repeat(_DIGIT, 0, most and most - 1))
        whole = sequence(optional(Literal("-")), choice(Literal("0"), leading))
        fraction = sequence(Literal("."), repeat(_DIGIT, 1, most))
        sign = optional(chars(CharSet.of("+-")))
        exponent = sequence(chars(CharSet.of("eE")), sign, repeat(_DIGIT, 1, most and 2))
        number = self._book.add("number", sequence(whole, optional(fraction), optional(exponent)))
        if self._whole_fractions:
            whole = numerals(None, None, multiple_of=Decimal(1)).to_expr(self._book, "whole")
        return number, self._book.add("integer", whole)
