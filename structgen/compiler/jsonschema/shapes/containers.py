"""Intersection of array and object cases. Their entries are combined but not looked into."""

from structgen.compiler.jsonschema.shapes.cases import Arrays, Objects, lower_limit
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, Shape, both


def item_at(case: Arrays, index: int) -> Shape:
    return case.prefix[index] if index < len(case.prefix) else case.rest or ANYTHING


def value_at(case: Objects, key: str) -> Shape:
    own = case.properties.get(key, ANYTHING)
    ruled = [rule.value for rule in case.key_rules if rule.covers(key)]
    return both(own, *ruled) if ruled else own


def named_keys(case: Objects) -> list[str]:
    """In the order in which they are written: as declared, then those that are only named."""
    return list(dict.fromkeys([*case.properties, *case.required, *case.mentioned]))


def meet_arrays(left: Arrays, right: Arrays) -> Arrays | None:
    least, most = max(left.least, right.least), lower_limit(left.most, right.most)
    if most is not None and most < least:
        return None
    places = range(max(len(left.prefix), len(right.prefix)))
    return Arrays(
        tuple(both(item_at(left, index), item_at(right, index)) for index in places),
        both(left.rest, right.rest) if left.rest or right.rest else None,
        least,
        most,
        tuple(dict.fromkeys(left.contains + right.contains)),
        left.unique_at + right.unique_at,
        tuple(dict.fromkeys(left.excluded + right.excluded)),
        left.doubts + right.doubts,
    )


def meet_objects(left: Objects, right: Objects) -> Objects | None:
    least, most = max(left.least, right.least), lower_limit(left.most, right.most)
    required = tuple(dict.fromkeys(left.required + right.required))
    if most is not None and most < max(least, len(required)):
        return None
    properties = {**left.properties, **right.properties}
    for key in left.properties.keys() & right.properties.keys():
        properties[key] = both(left.properties[key], right.properties[key])
    return Objects(
        properties,
        required,
        tuple(dict.fromkeys(left.key_rules + right.key_rules)),
        tuple(dict.fromkeys(left.names + right.names)),
        least,
        most,
        left.least_at if least == left.least else right.least_at,
        left.most_at if most == left.most else right.most_at,
        tuple(dict.fromkeys(left.declared_at + right.declared_at)),
        left.mentioned + right.mentioned,
        tuple(dict.fromkeys(left.excluded + right.excluded)),
        left.doubts + right.doubts,
    )
