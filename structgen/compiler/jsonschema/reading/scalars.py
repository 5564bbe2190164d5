"""Keywords on types, single values, numbers and strings."""

from collections.abc import Callable
from decimal import Decimal

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.numerals import Bound
from structgen.compiler.automata.phrases import saying
from structgen.compiler.jsonschema.formats import format_language
from structgen.compiler.jsonschema.moments import moments_between
from structgen.compiler.jsonschema.reading.node import Node
from structgen.compiler.jsonschema.shapes.cases import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ALL_STRINGS,
    Case,
    Clause,
    Doubt,
    Numbers,
    Strings,
)
from structgen.compiler.jsonschema.shapes.constants import constants, exact, one_of_values
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, Known, Shape, of_kind

_PLAIN_TYPES: dict[str, Case] = {
    "object": ALL_OBJECTS,
    "array": ALL_ARRAYS,
    "string": ALL_STRINGS,
    "boolean": constants([True, False]),
    "null": constants([None]),
}
_TOO_LARGE = "it needs too many rules"


def of_type(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    names = [node[keyword]] if isinstance(node[keyword], str) else node[keyword]
    cases = [_PLAIN_TYPES[name] for name in names if name in _PLAIN_TYPES]
    if "number" in names:
        cases.insert(0, Numbers(type_at=(at,)))
    elif "integer" in names:
        cases.insert(0, Numbers(step=Decimal(1), integer=True, type_at=(at,)))
    return Known(tuple(cases), at)


def listed(node: Node, keyword: str) -> Shape:
    values = node[keyword] if keyword == "enum" else [node[keyword]]
    return one_of_values(values, node.at(keyword))


def bound(node: Node, keyword: str) -> Shape:
    """Draft 4 makes a bound exclusive with a flag beside it; later drafts with its own keyword."""
    if isinstance(node[keyword], bool):
        return ANYTHING
    at = node.at(keyword)
    flagged = node.keywords.get(f"exclusive{keyword.capitalize()}") is True
    limit = Bound(exact(node[keyword], at), not (flagged or keyword.startswith("exclusive")))
    if keyword.endswith("inimum"):
        return of_kind(Numbers(low=limit, bounds_at=(at,)), at)
    return of_kind(Numbers(high=limit, bounds_at=(at,)), at)


def multiple(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    return of_kind(Numbers(step=exact(node[keyword], at), steps_at=(at,)), at)


def count(node: Node, keyword: str) -> int:
    return int(exact(node[keyword], node.at(keyword)))


def length(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    if keyword == "minLength":
        return of_kind(Strings(least=count(node, keyword), least_at=at), at)
    return of_kind(Strings(most=count(node, keyword), most_at=at), at)


def pattern(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    compiled = node.source.patterns.searched(node[keyword], at)
    return _text_in(Clause(compiled.language, at), compiled.inexact)


def text_format(node: Node, keyword: str) -> Shape:
    known = format_language(node[keyword])
    if known is None:
        return ANYTHING
    clause = Clause(known.language, node.at(keyword), partial=known.partial)
    return _text_in(clause, known.inexact, is_date=node[keyword] == "date")


def moment_bound(node: Node, keyword: str) -> Shape:
    name, moment = node["format"], node[keyword]
    least, most = (moment, None) if keyword.endswith("Minimum") else (None, moment)

    def moments() -> Language:
        inclusive = moments_between(name, least, most)
        return (
            inclusive - moments_between(name, moment, moment)
            if "Exclusive" in keyword
            else inclusive
        )

    return _text_built(moments, node.at(keyword), partial=name != "date")


def phrases(node: Node, keyword: str) -> Shape:
    given = [node[keyword]] if isinstance(node[keyword], str) else node[keyword]
    must, never = (given, []) if keyword == "x-must-say" else ([], given)
    return _text_built(lambda: saying(must, never, None), node.at(keyword))


def _text_built(build: Callable[[], Language], at: str, *, partial: bool = False) -> Shape:
    try:
        return _text_in(Clause(build(), at, partial=partial), None)
    except OverBudgetError:
        return of_kind(Strings(doubts=(Doubt(at, _TOO_LARGE),)), at)


def _text_in(clause: Clause, inexact: str | None, *, is_date: bool = False) -> Shape:
    doubts = (Doubt(clause.at, inexact),) if inexact else ()
    return of_kind(Strings(clauses=(clause,), is_date=is_date, doubts=doubts), clause.at)
