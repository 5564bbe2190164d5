"""Prepares schema documents of every draft for one validator, in a `referencing` registry."""

import functools
import posixpath
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from referencing import Registry, Resource, Specification
from referencing.exceptions import NoSuchResource, Unresolvable
from referencing.jsonschema import DRAFT202012

from structgen.text.exact_json import Json
from structgen.validation.drafts import HOLDS_DATA, HOLDS_MAP, Draft, draft_of, knows, subschemas
from structgen.validation.files import read_referenced

_NOWHERE = "https://schema.invalid/root"


class DraftSchema(dict[str, Json]):
    """A subschema that knows its draft.

    It has no `$schema`, which would make jsonschema switch to a stock validator.
    """

    draft = Draft.UNSTATED


def in_force(schema: Json) -> dict[str, Json]:
    """Return the keywords that have effect in a subschema's draft."""
    draft = schema.draft if isinstance(schema, DraftSchema) else Draft.UNSTATED
    if draft <= Draft.V7 and "$ref" in schema:
        return {"$ref": schema["$ref"]}
    return {keyword: held for keyword, held in schema.items() if knows(draft, keyword)}


def exact(value: Json) -> Json:
    """Return a value with each float replaced by the decimal that it prints as."""
    if isinstance(value, dict):
        return {key: exact(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [exact(each) for each in value]
    return Decimal(repr(value)) if isinstance(value, float) else value


def register(schema: Json, base: Path | None) -> tuple[str, Registry[Json]]:
    """Return a schema's address, and a registry that has it and reads the files it refers to."""
    root = _prepare(schema, Draft.UNSTATED)
    resource = _SPECIFICATION.create_resource(root)
    location = base.as_uri() if base else _NOWHERE
    address = urljoin(location, resource.id() or "")
    _settle_addresses(root, address)

    @functools.cache
    def retrieve(uri: str) -> Resource[Json]:
        path = base and _file_for(uri, address, base)
        if not path:
            raise NoSuchResource(uri)
        draft = root.draft if isinstance(root, DraftSchema) else Draft.UNSTATED
        document = _SPECIFICATION.create_resource(_prepare(read_referenced(path), draft))
        _settle_addresses(document.contents, urljoin(uri, document.id() or ""))
        return document

    registry: Registry[Json] = Registry(retrieve=retrieve)  # type: ignore[call-arg]
    return address, registry.with_resource(location, resource).crawl()


def _file_for(uri: str, address: str, base: Path) -> Path | None:
    """Return the file for a URI. One beside the schema's `$id` is looked for beside its file."""
    wanted, own = urlsplit(uri), urlsplit(address)
    if wanted.scheme == "file":
        return Path(unquote(wanted.path))
    if (wanted.scheme, wanted.netloc) != (own.scheme, own.netloc):
        return None
    folder = posixpath.dirname(own.path) or "/"
    return base.parent / unquote(posixpath.relpath(wanted.path or "/", folder))


def _prepare(schema: Json, inherited: Draft) -> Json:
    """Copy a schema as DraftSchemas, in the same layout, since references point into it.

    Unknown keywords may contain subschemas too.
    """
    if isinstance(schema, list | tuple):
        return [_prepare(each, inherited) for each in schema]
    if not isinstance(schema, dict):
        return exact(schema)
    node = DraftSchema()
    node.draft = draft = draft_of(schema, inherited)
    for keyword, held in schema.items():
        if keyword in HOLDS_DATA:
            node[keyword] = exact(held)
        elif keyword in HOLDS_MAP and isinstance(held, dict):
            # jsonschema reports a bare `false` without the name of its property.
            node[keyword] = {
                name: _prepare({"not": True} if each is False else each, draft)
                for name, each in held.items()
            }
        elif keyword != "$schema":
            node[keyword] = _prepare(held, draft)
    _modernise_identifier(node)
    return node


def _modernise_identifier(node: DraftSchema) -> None:
    identifier = node.pop("$id", None)
    if node.draft == Draft.V4:
        identifier = node.get("id")
    if isinstance(identifier, str) and (node.draft > Draft.V7 or "$ref" not in node):
        address, anchor = urldefrag(identifier)
        if address:
            node["$id"] = address
        if anchor:
            node.setdefault("$anchor", anchor)


def _settle_addresses(root: Json, root_address: str) -> None:
    """Allow for schema generators that give every subschema an identifier.

    An identifier that repeats the address around it starts no new resource. A pointer that leads
    nowhere from the nearest identifier is meant from the top of the document.
    """
    pending = [(each, root, root_address) for each in _subresources(root)]
    while pending:
        node, resource, address = pending.pop()
        if (own := urljoin(address, node.get("$id", ""))) == address:
            node.pop("$id", None)
        else:
            resource, address = node, own
        if resource is not root and _dangles(node.get("$ref", ""), resource):
            node["$ref"] = root_address + node["$ref"]
        pending += [(each, resource, address) for each in _subresources(node)]


def _dangles(reference: str, resource: Json) -> bool:
    if not reference.startswith("#/"):
        return False
    try:
        Registry().resolver_with_root(Resource.opaque(resource)).lookup(reference)
    except Unresolvable:
        return True
    return False


def _subresources(schema: Json) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield from (each for _, each in subschemas(schema) if isinstance(each, DraftSchema))


_SPECIFICATION: Specification[Json] = Specification(  # type: ignore[call-arg]
    name="any draft",
    id_of=lambda schema: schema.get("$id") if isinstance(schema, DraftSchema) else None,
    subresources_of=_subresources,
    anchors_in=lambda _, schema: DRAFT202012.anchors_in(schema),
    maybe_in_subresource=lambda segments, resolver, subresource: resolver.in_subresource(
        subresource
    ),
)
