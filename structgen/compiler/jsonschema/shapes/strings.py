"""Intersection and difference of string cases, and the language that one comes to."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.limits import Work
from structgen.compiler.jsonschema.shapes.cases import Clause, Doubt, Doubts, Strings, lower_limit

_RARE_FORMS = "it rules out a format whose rarest forms the grammar does not know"
_TOO_LARGE = "together with the other limits on this string, it needs too many rules"


def meet(left: Strings, right: Strings) -> Strings | None:
    least, most = max(left.least, right.least), lower_limit(left.most, right.most)
    if most is not None and most < least:
        return None
    return Strings(
        least,
        most,
        left.least_at if least == left.least else right.least_at,
        left.most_at if most == left.most else right.most_at,
        tuple(dict.fromkeys(left.clauses + right.clauses)),
        left.is_date or right.is_date,
        right.verbatim if left.verbatim is None else left.verbatim,
        left.doubts + right.doubts,
    )


def outside(case: Strings, at: str) -> Iterator[Strings]:
    """Cases that together hold every string that `case` does not."""
    if case.least:
        yield Strings(most=case.least - 1, most_at=at)
    if case.most is not None:
        yield Strings(least=case.most + 1, least_at=at)
    for clause in case.clauses:
        doubts = (Doubt(at, _RARE_FORMS),) if clause.partial else ()
        yield Strings(clauses=(Clause(clause.language, at, not clause.inside),), doubts=doubts)


def without(case: Strings, words: Iterable[str], at: str) -> Strings:
    inside = [word for word in words if admits(case, word)]
    if not inside:
        return case
    return replace(case, clauses=(*case.clauses, Clause(Language.of(inside), at, inside=False)))


def admits(case: Strings, text: str) -> bool:
    if len(text) < case.least or (case.most is not None and len(text) > case.most):
        return False
    return all((text in clause.language) == clause.inside for clause in case.clauses)


class Languages:
    """The language that each case comes to."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._parts: dict[tuple[Language, Language, bool], Language | None] = {}

    def is_empty(self, case: Strings) -> bool:
        return bool(case.clauses) and self.of(case)[0].is_empty()

    def of(self, case: Strings) -> tuple[Language, Doubts]:
        """With doubts for the limits that were too costly to hold. Lengths are the first to go."""
        language, dropped = Language.anything(), []
        for clause in case.clauses:
            if (part := self._part(language, clause.language, clause.inside)) is None:
                dropped.append(clause.at)
            else:
                language = part
        part = self._part(language, Language.of_lengths(case.least, case.most))
        if part is None and case.most is not None:
            dropped.append(case.most_at)
            part = self._part(language, Language.of_lengths(case.least, None))
        if part is None:
            dropped.append(case.least_at)
        return part or language, tuple(Doubt(at, _TOO_LARGE) for at in dropped)

    def _part(self, language: Language, other: Language, inside: bool = True) -> Language | None:
        """The part of `language` inside or outside `other`; None where that costs too much."""
        if inside and Language.anything() in (language, other):
            return other if language is Language.anything() else language
        key = (language, other, inside)
        if key not in self._parts:
            if self._work.is_short or self._work.strings.is_spent:
                return None
            try:
                with self._work.strings.running():
                    self._parts[key] = language & other if inside else language - other
            except OverBudgetError:
                self._parts[key] = None
        return self._parts[key]
