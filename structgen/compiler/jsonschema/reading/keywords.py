"""A function for each keyword, which returns the shape of the values that the keyword allows."""

from collections.abc import Callable
from decimal import Decimal

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.numerals import Bound
from structgen.compiler.automata.phrases import phrase_language
from structgen.compiler.jsonschema.formats import datetimes_between, format_language
from structgen.compiler.jsonschema.reading.node import SchemaNode
from structgen.compiler.jsonschema.shapes.scalars import constants, exact, one_of_values
from structgen.compiler.jsonschema.shapes.shape import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ALL_STRINGS,
    ANYTHING,
    NOTHING,
    AnyOf,
    Arrays,
    Atom,
    Case,
    Clause,
    Contains,
    Exclusion,
    KeyRule,
    Numbers,
    Objects,
    OneOf,
    PropertyNames,
    Relaxation,
    Shape,
    Strings,
    intersection,
    negation,
    of_kind,
)

_PLAIN_TYPES: dict[str, Case] = {
    "object": ALL_OBJECTS,
    "array": ALL_ARRAYS,
    "string": ALL_STRINGS,
    "boolean": constants([True, False]),
    "null": constants([None]),
}
_TOO_LARGE = "it needs too many rules"


def of_type(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    names = [node[keyword]] if isinstance(node[keyword], str) else node[keyword]
    cases = [_PLAIN_TYPES[name] for name in names if name in _PLAIN_TYPES]
    if "number" in names:
        cases.insert(0, Numbers(type_at=(at,)))
    elif "integer" in names:
        cases.insert(0, Numbers(step=Decimal(1), integer=True, type_at=(at,)))
    return Atom(tuple(cases), at)


def listed(node: SchemaNode, keyword: str) -> Shape:
    values = node[keyword] if keyword == "enum" else [node[keyword]]
    return one_of_values(values, node.at(keyword))


def bound(node: SchemaNode, keyword: str) -> Shape:
    """Read a bound on numbers. In draft 4, a flag beside it makes it exclusive."""
    if isinstance(node[keyword], bool):
        return ANYTHING
    at = node.at(keyword)
    flagged = node.keywords.get(f"exclusive{keyword.capitalize()}") is True
    limit = Bound(exact(node[keyword], at), not (flagged or keyword.startswith("exclusive")))
    if keyword.endswith("inimum"):
        return of_kind(Numbers(low=limit, bounds_at=(at,)), at)
    return of_kind(Numbers(high=limit, bounds_at=(at,)), at)


def multiple(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    return of_kind(Numbers(step=exact(node[keyword], at), steps_at=(at,)), at)


def count(node: SchemaNode, keyword: str) -> int:
    return int(exact(node[keyword], node.at(keyword)))


def length(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    if keyword == "minLength":
        return of_kind(Strings(least=count(node, keyword), least_at=at), at)
    return of_kind(Strings(most=count(node, keyword), most_at=at), at)


def pattern(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    compiled = node.source.patterns.searched(node[keyword], at)
    return _text_in(Clause(compiled.language, at), compiled.inexact)


def text_format(node: SchemaNode, keyword: str) -> Shape:
    known = format_language(node[keyword])
    if known is None:
        return ANYTHING
    clause = Clause(known.language, node.at(keyword), partial=known.partial)
    return _text_in(clause, known.inexact, is_date=node[keyword] == "date")


def datetime_bound(node: SchemaNode, keyword: str) -> Shape:
    name, limit = node["format"], node[keyword]
    least, most = (limit, None) if keyword.endswith("Minimum") else (None, limit)

    def datetimes() -> Language:
        inclusive = datetimes_between(name, least, most)
        return (
            inclusive - datetimes_between(name, limit, limit)
            if "Exclusive" in keyword
            else inclusive
        )

    return _text_built(datetimes, node.at(keyword), partial=name != "date")


def phrases(node: SchemaNode, keyword: str) -> Shape:
    given = [node[keyword]] if isinstance(node[keyword], str) else node[keyword]
    must, never = (given, []) if keyword == "x-must-say" else ([], given)
    return _text_built(lambda: phrase_language(must, never, None), node.at(keyword))


def _text_built(build: Callable[[], Language], at: str, *, partial: bool = False) -> Shape:
    try:
        return _text_in(Clause(build(), at, partial=partial), None)
    except OverBudgetError:
        return of_kind(Strings(relaxations=(Relaxation(at, _TOO_LARGE),)), at)


def _text_in(clause: Clause, inexact: str | None, *, is_date: bool = False) -> Shape:
    relaxations = (Relaxation(clause.at, inexact),) if inexact else ()
    return of_kind(Strings(clauses=(clause,), is_date=is_date, relaxations=relaxations), clause.at)


def tuple_keyword(node: SchemaNode) -> str | None:
    """Return the keyword that lists the leading items one by one, if there is one."""
    if isinstance(node.keywords.get("items"), list):
        return "items"
    return "prefixItems" if "prefixItems" in node else None


def items(node: SchemaNode, keyword: str) -> Shape:
    at, listing = node.at(keyword), tuple_keyword(node)
    if isinstance(node[keyword], list):
        return of_kind(Arrays(tuple(child.shape for child in node.children(keyword))), at)
    if keyword == "additionalItems" and listing != "items":
        return ANYTHING
    leading = (ANYTHING,) * len(node[listing]) if listing else ()
    return of_kind(Arrays(leading, node.child(keyword).shape), at)


def item_count(node: SchemaNode, keyword: str) -> Shape:
    limit = count(node, keyword)
    case = Arrays(least=limit) if keyword == "minItems" else Arrays(most=limit)
    return of_kind(case, node.at(keyword))


def contains(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    least = count(node, "minContains") if "minContains" in node else 1
    most = count(node, "maxContains") if "maxContains" in node else None
    if not least and most is None:
        return ANYTHING
    return of_kind(Arrays(contains=(Contains(node.child(keyword).shape, least, most, at),)), at)


def unique(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    return of_kind(Arrays(unique_at=(at,)), at) if node[keyword] else ANYTHING


def properties(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    shapes = {key: node.child(keyword, key).shape for key in node[keyword]}
    return of_kind(Objects(shapes, declared_at=(at,) if shapes else ()), at)


def required(node: SchemaNode, keyword: str) -> Shape:
    return of_kind(Objects(required=tuple(dict.fromkeys(node[keyword]))), node.at(keyword))


def key_patterns(node: SchemaNode) -> tuple[Language, ...] | None:
    """Return the languages of `patternProperties`; None if one of them is not exact."""
    given = node.keywords.get("patternProperties", ())
    searched = node.source.patterns.searched
    compiled = [searched(pattern, node.at("patternProperties", pattern)) for pattern in given]
    if any(each.inexact for each in compiled):
        return None
    return tuple(each.language for each in compiled)


def pattern_properties(node: SchemaNode, keyword: str) -> Shape:
    parts = []
    for pattern in node[keyword]:
        at = node.at(keyword, pattern)
        compiled = node.source.patterns.searched(pattern, at)
        # A superset of the keys may be offered, but cannot be held to the value's shape.
        value = ANYTHING if compiled.inexact else node.child(keyword, pattern).shape
        relaxations = (Relaxation(at, compiled.inexact),) if compiled.inexact else ()
        rule = KeyRule((compiled.language,), True, frozenset(), value, at)
        case = Objects(key_rules=(rule,), declared_at=(node.at(keyword),), relaxations=relaxations)
        parts.append(of_kind(case, at))
    return intersection(*parts)


def additional_properties(node: SchemaNode, keyword: str) -> Shape:
    at, patterns = node.at(keyword), key_patterns(node)
    if patterns is None:
        relaxation = Relaxation(at, "it depends on a pattern that a grammar cannot hold")
        return of_kind(Objects(relaxations=(relaxation,)), at)
    declared = frozenset(node.keywords.get("properties", ()))
    rule = KeyRule(patterns, False, declared, node.child(keyword).shape, at)
    return of_kind(Objects(key_rules=(rule,)), at)


def property_names(node: SchemaNode, keyword: str) -> Shape:
    at = node.at(keyword)
    return of_kind(Objects(names=(PropertyNames(node.child(keyword).shape, at),)), at)


def property_count(node: SchemaNode, keyword: str) -> Shape:
    at, limit = node.at(keyword), count(node, keyword)
    if keyword == "minProperties":
        return of_kind(Objects(least=limit, least_at=at), at)
    return of_kind(Objects(most=limit, most_at=at), at)


def reference(node: SchemaNode, keyword: str) -> Shape:
    return node.target(keyword).shape


def combination(node: SchemaNode, keyword: str) -> Shape:
    parts = tuple(child.shape for child in node.children(keyword))
    if keyword == "allOf" or len(parts) == 1:
        return intersection(*parts)
    return (AnyOf if keyword == "anyOf" else OneOf)(parts, node.at(keyword))


def complement(node: SchemaNode, keyword: str) -> Shape:
    return negation(node.child(keyword).shape, node.at(keyword))


def conditional(node: SchemaNode, keyword: str) -> Shape:
    if "then" not in node and "else" not in node:
        return ANYTHING
    at, condition = node.at(keyword), node.child(keyword).shape
    then, otherwise = (node.child(k).shape if k in node else None for k in ("then", "else"))
    return AnyOf(
        (intersection(then, condition), intersection(otherwise, negation(condition, at))), at
    )


def having(key: str, at: str) -> Shape:
    """Return the shape of the objects that have `key`."""
    return Atom((Objects(required=(key,)),), at)


def dependencies(node: SchemaNode, keyword: str) -> Shape:
    parts = []
    for key, needed in node[keyword].items():
        at = node.at(keyword, key)
        if isinstance(needed, list):
            parts.append(_needs_keys(key, needed, at))
        else:
            present = intersection(having(key, at), node.child(keyword, key).shape)
            parts.append(AnyOf((of_kind(Objects({key: NOTHING}), at), present), at))
    return intersection(*parts)


def _needs_keys(key: str, needed: list[str], at: str) -> Shape:
    lacking = (Objects({other: NOTHING}, (key,)) for other in needed if other != key)
    excluded = tuple(Exclusion(case, at) for case in lacking)
    return of_kind(Objects(mentioned=(key, *needed), excluded=excluded), at)
