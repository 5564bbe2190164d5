"""Keywords on arrays and objects."""

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.reading.node import Node
from structgen.compiler.jsonschema.reading.scalars import count
from structgen.compiler.jsonschema.shapes.cases import (
    Arrays,
    Contains,
    Doubt,
    KeyRule,
    Names,
    Objects,
)
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, Shape, both, of_kind


def tuple_keyword(node: Node) -> str | None:
    """The keyword that lists the leading items one by one."""
    if isinstance(node.keywords.get("items"), list):
        return "items"
    return "prefixItems" if "prefixItems" in node else None


def items(node: Node, keyword: str) -> Shape:
    at, listing = node.at(keyword), tuple_keyword(node)
    if isinstance(node[keyword], list):
        return of_kind(Arrays(tuple(child.shape for child in node.children(keyword))), at)
    if keyword == "additionalItems" and listing != "items":
        return ANYTHING
    leading = (ANYTHING,) * len(node[listing]) if listing else ()
    return of_kind(Arrays(leading, node.child(keyword).shape), at)


def item_count(node: Node, keyword: str) -> Shape:
    limit = count(node, keyword)
    case = Arrays(least=limit) if keyword == "minItems" else Arrays(most=limit)
    return of_kind(case, node.at(keyword))


def contains(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    least = count(node, "minContains") if "minContains" in node else 1
    most = count(node, "maxContains") if "maxContains" in node else None
    if not least and most is None:
        return ANYTHING
    return of_kind(Arrays(contains=(Contains(node.child(keyword).shape, least, most, at),)), at)


def unique(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    return of_kind(Arrays(unique_at=(at,)), at) if node[keyword] else ANYTHING


def properties(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    shapes = {key: node.child(keyword, key).shape for key in node[keyword]}
    return of_kind(Objects(shapes, declared_at=(at,) if shapes else ()), at)


def required(node: Node, keyword: str) -> Shape:
    return of_kind(Objects(required=tuple(dict.fromkeys(node[keyword]))), node.at(keyword))


def key_patterns(node: Node) -> tuple[Language, ...] | None:
    """Those of `patternProperties`; None if a grammar cannot hold one of them exactly."""
    given = node.keywords.get("patternProperties", ())
    searched = node.source.patterns.searched
    compiled = [searched(pattern, node.at("patternProperties", pattern)) for pattern in given]
    if any(each.inexact for each in compiled):
        return None
    return tuple(each.language for each in compiled)


def pattern_properties(node: Node, keyword: str) -> Shape:
    parts = []
    for pattern in node[keyword]:
        at = node.at(keyword, pattern)
        compiled = node.source.patterns.searched(pattern, at)
        # A superset of the keys may be offered, but cannot be held to the value's shape.
        value = ANYTHING if compiled.inexact else node.child(keyword, pattern).shape
        doubts = (Doubt(at, compiled.inexact),) if compiled.inexact else ()
        rule = KeyRule((compiled.language,), True, frozenset(), value, at)
        case = Objects(key_rules=(rule,), declared_at=(node.at(keyword),), doubts=doubts)
        parts.append(of_kind(case, at))
    return both(*parts)


def additional_properties(node: Node, keyword: str) -> Shape:
    at, patterns = node.at(keyword), key_patterns(node)
    if patterns is None:
        doubt = Doubt(at, "it depends on a pattern that a grammar cannot hold")
        return of_kind(Objects(doubts=(doubt,)), at)
    declared = frozenset(node.keywords.get("properties", ()))
    rule = KeyRule(patterns, False, declared, node.child(keyword).shape, at)
    return of_kind(Objects(key_rules=(rule,)), at)


def property_names(node: Node, keyword: str) -> Shape:
    at = node.at(keyword)
    return of_kind(Objects(names=(Names(node.child(keyword).shape, at),)), at)


def property_count(node: Node, keyword: str) -> Shape:
    at, limit = node.at(keyword), count(node, keyword)
    if keyword == "minProperties":
        return of_kind(Objects(least=limit, least_at=at), at)
    return of_kind(Objects(most=limit, most_at=at), at)
