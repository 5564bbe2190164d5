"""Keywords that apply other schemas to the same value."""

from structgen.compiler.jsonschema.reading.node import Node
from structgen.compiler.jsonschema.shapes.cases import Exclusion, Objects
from structgen.compiler.jsonschema.shapes.terms import (
    ANYTHING,
    NOTHING,
    AnyOf,
    Known,
    OneOf,
    Shape,
    both,
    negation,
    of_kind,
)


def reference(node: Node, keyword: str) -> Shape:
    return node.target(keyword).shape


def combination(node: Node, keyword: str) -> Shape:
    parts = tuple(child.shape for child in node.children(keyword))
    if keyword == "allOf" or len(parts) == 1:
        return both(*parts)
    return (AnyOf if keyword == "anyOf" else OneOf)(parts, node.at(keyword))


def complement(node: Node, keyword: str) -> Shape:
    return negation(node.child(keyword).shape, node.at(keyword))


def conditional(node: Node, keyword: str) -> Shape:
    if "then" not in node and "else" not in node:
        return ANYTHING
    at, condition = node.at(keyword), node.child(keyword).shape
    then, otherwise = (node.child(k).shape if k in node else None for k in ("then", "else"))
    return AnyOf((both(then, condition), both(otherwise, negation(condition, at))), at)


def having(key: str, at: str) -> Shape:
    return Known((Objects(required=(key,)),), at)


def dependencies(node: Node, keyword: str) -> Shape:
    parts = []
    for key, needed in node[keyword].items():
        at = node.at(keyword, key)
        if isinstance(needed, list):
            parts.append(_needs_keys(key, needed, at))
        else:
            present = both(having(key, at), node.child(keyword, key).shape)
            parts.append(AnyOf((of_kind(Objects({key: NOTHING}), at), present), at))
    return both(*parts)


def _needs_keys(key: str, needed: list[str], at: str) -> Shape:
    lacking = (Objects({other: NOTHING}, (key,)) for other in needed if other != key)
    excluded = tuple(Exclusion(case, at) for case in lacking)
    return of_kind(Objects(mentioned=(key, *needed), excluded=excluded), at)
