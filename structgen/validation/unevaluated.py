"""`unevaluatedProperties` and `unevaluatedItems`, for which jsonschema would use Python's `re`."""

from collections.abc import Iterator

from referencing.jsonschema import DRAFT202012, lookup_recursive_ref

from structgen.text.exact_json import Json
from structgen.validation.drafts import Draft
from structgen.validation.keywords import Cursor, Errors, check_extra_key, holds, is_declared
from structgen.validation.resources import in_force


def unevaluated_properties(cursor: Cursor, extra: Json, value: Json, schema: Json) -> Errors:
    if not isinstance(value, dict):
        return
    left = list(value)
    for applied in _applied(cursor, value):
        keywords = in_force(applied.schema)
        if "additionalProperties" in keywords or (
            "unevaluatedProperties" in keywords and applied is not cursor
        ):
            return
        left = [key for key in left if not is_declared(key, keywords)]
    for key in left:
        yield from check_extra_key(cursor, extra, value, key)


def unevaluated_items(cursor: Cursor, extra: Json, value: Json, schema: Json) -> Errors:
    if not isinstance(value, list):
        return
    left = list(range(len(value)))
    for applied in _applied(cursor, value):
        keywords = in_force(applied.schema)
        if "unevaluatedItems" in keywords and applied is not cursor:
            return
        covered = _items_covered(keywords, len(value))
        left = [index for index in left if index >= covered]
        if "contains" in keywords and schema.draft >= Draft.V2020:
            left = [i for i in left if not holds(applied, value[i], keywords["contains"])]
    for index in left:
        yield from cursor.descend(value[index], extra, path=index)


def _items_covered(keywords: Json, length: int) -> int:
    if "items" not in keywords:
        return len(keywords.get("prefixItems", ()))
    if isinstance(keywords["items"], list) and "additionalItems" not in keywords:
        return len(keywords["items"])
    return length


def _applied(cursor: Cursor, value: Json) -> Iterator[Cursor]:
    """The cursor, and one at each subschema that it applies to this same value."""
    if not isinstance(cursor.schema, dict):
        return
    yield cursor
    keywords = in_force(cursor.schema)
    resolver = cursor._resolver  # jsonschema gives a keyword no public way to follow a reference.
    targets = [resolver.lookup(keywords[key]) for key in ("$ref", "$dynamicRef") if key in keywords]
    if "$recursiveRef" in keywords:
        targets.append(lookup_recursive_ref(resolver))
    for target in targets:
        yield from _applied(cursor.evolve(schema=target.contents, _resolver=target.resolver), value)
    for branch in _branches_taken(cursor, keywords, value):
        inner = resolver.in_subresource(DRAFT202012.create_resource(branch))
        yield from _applied(cursor.evolve(schema=branch, _resolver=inner), value)


def _branches_taken(cursor: Cursor, keywords: Json, value: Json) -> Iterator[Json]:
    yield from keywords.get("allOf", ())
    for branch in (*keywords.get("anyOf", ()), *keywords.get("oneOf", ())):
        if holds(cursor, value, branch):
            yield branch
    if "if" in keywords:
        taken = ("if", "then") if holds(cursor, value, keywords["if"]) else ("else",)
        yield from (keywords[name] for name in taken if name in keywords)
    if isinstance(value, dict):
        for keyword in ("dependentSchemas", "dependencies"):
            for key, branch in keywords.get(keyword, {}).items():
                if key in value and isinstance(branch, dict):
                    yield branch
