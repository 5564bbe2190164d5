"""What one document offers to verbatim fields, and the cases that are held to it."""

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
    """A document's text, the numbers in it as JSON spells them, and its dates in ISO 8601.

    With `everywhere`, every free string and number is held to it, but where `x-verbatim` is false.
    Otherwise only those where it is true.
    """

    text: str
    numbers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    everywhere: bool = False

    def held(self, case: Case) -> Case:
        """The values of a case that the document holds."""
        if not isinstance(case, Strings | Numbers):
            return case
        if not (self.everywhere if case.verbatim is None else case.verbatim):
            return case
        if isinstance(case, Numbers):
            return Constants(self._numbers_in(case), case.doubts)
        if case.is_date:
            dates = (date for date in self.dates if admits_string(case, date))
            return Constants({canonical(date): date for date in dates}, case.doubts)
        # First, because the clauses after it are the ones dropped if the whole is too large.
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


def is_held(case: Strings) -> bool:
    """Only the document's runs come from no keyword."""
    return any(not clause.at for clause in case.clauses)
