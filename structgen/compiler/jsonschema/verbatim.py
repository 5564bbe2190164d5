"""Restricts verbatim fields to the text, numbers and dates that one document contains."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from structgen.compiler.automata.language import Language
from structgen.compiler.automata.substrings import substrings_of
from structgen.compiler.jsonschema.limits import LONGEST_NUMBER
from structgen.compiler.jsonschema.shapes.scalars import admits_number, admits_string, canonical
from structgen.compiler.jsonschema.shapes.shape import (
    Case,
    Clause,
    Constants,
    Numbers,
    Scalar,
    Strings,
)


@dataclass(frozen=True)
class VerbatimSource:
    """A document's text, its numbers as JSON spells them, and its dates in ISO 8601.

    With `everywhere`, every free string and number must come from the document, unless its
    `x-verbatim` is false. Otherwise only those whose `x-verbatim` is true must.
    """

    text: str
    numbers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    everywhere: bool = False

    def restrict(self, case: Case) -> Case:
        """Return the values of a case that occur in the document, if the case is verbatim."""
        if not isinstance(case, Strings | Numbers):
            return case
        if not (self.everywhere if case.verbatim is None else case.verbatim):
            return case
        if isinstance(case, Numbers):
            return Constants(self._numbers_in(case), case.relaxations)
        if case.is_date:
            dates = (date for date in self.dates if admits_string(case, date))
            return Constants({canonical(date): date for date in dates}, case.relaxations)
        # This clause goes first, because the later ones are dropped if the whole is too large.
        return replace(case, clauses=(Clause(self._runs, ""), *case.clauses))

    @cached_property
    def _runs(self) -> Language:
        return substrings_of(self.text)

    def _numbers_in(self, case: Numbers) -> dict[str, Scalar]:
        written = ((spelling, Decimal(spelling)) for spelling in self.numbers)
        return {
            canonical(value) if case.integer else spelling: value
            for spelling, value in written
            if abs(value.adjusted()) <= LONGEST_NUMBER and admits_number(case, value)
        }


def is_restricted(case: Strings) -> bool:
    """Whether a string is restricted to the document: only that clause has no keyword."""
    return any(not clause.at for clause in case.clauses)
