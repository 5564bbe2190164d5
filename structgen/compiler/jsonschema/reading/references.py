"""The documents that a schema is made of, and where in them a reference leads."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from structgen.compiler.jsonschema import limits
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, pointer
from structgen.validation.files import read_referenced

LATEST = 2020
_DIALECT = re.compile(r"json-schema\.org/draft[-/]0?(4|6|7|2019|2020)\b")
_NO_ADDRESS = "https://schema.invalid/root"
_ONE_SCHEMA = {"additionalItems", "additionalProperties", "contains", "else", "if", "items", "not"}
_ONE_SCHEMA |= {"propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"}
_MANY_SCHEMAS = {"allOf", "anyOf", "oneOf", "prefixItems", "properties", "patternProperties"}
_MANY_SCHEMAS |= {"$defs", "definitions", "dependencies", "dependentSchemas"}


@dataclass(frozen=True, slots=True)
class Location:
    """A value in a document. `at` is its pointer, after the file's name if that is not the root."""

    value: Json
    at: str
    address: str
    draft: int

    def inside(self, *steps: str | int) -> Location:
        value = self.value
        for step in steps:
            value = value[step]
        return _place(value, self.at + pointer(steps), self.address, self.draft)


@dataclass
class SchemaResource:
    """A schema with an address of its own, in the document `top`.

    `$recursiveAnchor` is the dynamic anchor "".
    """

    root: Location
    top: Location
    anchors: dict[str, Location] = field(default_factory=dict)
    dynamic_anchors: dict[str, Location] = field(default_factory=dict)


class SchemaDocuments:
    """Reads files beside `base` and the standard's metaschemas. It never uses the network."""

    def __init__(self, schema: Json, base: Path | None) -> None:
        self._base = base and base.absolute()
        self._location = self._base.as_uri() if self._base else _NO_ADDRESS
        self._resources: dict[str, SchemaResource] = {}
        self._indexed: set[str] = set()
        self.files: dict[str, Json] = {}
        self.root = _place(schema, "", self._location, LATEST)

    def resource(self, address: str) -> SchemaResource | None:
        if not self._resources:
            self._index(self.root, self._location)
        return self._resources.get(address)

    def is_in_standard_place(self, place: Location) -> bool:
        """Whether standard keywords lead to it from the root, so that it has been checked."""
        return place.at in self._indexed and not place.at.partition("/")[0]

    def resolve(self, reference: str, origin: Location, at: str) -> Location:
        address, fragment = _join(origin.address, reference)
        resource = self.resource(address) or self._load(address, reference, at)
        fragment = unquote(fragment)
        if not fragment or fragment.startswith("/"):
            found = _follow(resource.root, fragment)
            if found is None and reference.startswith("#"):
                # Generators give every part an id, and still point from the top of the document.
                found = _follow(resource.top, fragment)
        else:
            found = resource.anchors.get(fragment)
        if found is None or not isinstance(found.value, dict | bool):
            raise ConstraintError(
                f"The reference {reference!r} at {at} leads to no schema.",
                hint=self._nearest(fragment),
            )
        return found

    def _nearest(self, fragment: str) -> str:
        from difflib import get_close_matches

        near = get_close_matches(fragment, sorted(self._indexed), 1)
        return f"Did you mean '#{near[0]}'?" if near else "Define it, or mend the reference."

    def _load(self, address: str, reference: str, at: str) -> SchemaResource:
        if path := self._file_for(address):
            document = read_referenced(path)
            limits.check_size(document)
            label = address.removeprefix(urljoin(self.root.address, "."))
            self.files[label] = document
        elif (document := _metaschema(address)) is not None:
            label = address
        else:
            raise ConstraintError(
                f"The reference {reference!r} at {at} leads outside the schema.",
                hint="structgen never fetches one. Put its target under $defs, or in a file "
                "beside the schema's own file.",
            )
        self._index(_place(document, f"{label}#", address, self.root.draft), address)
        return self._resources[address]

    def _file_for(self, address: str) -> Path | None:
        """What lies beside the schema's `$id` is looked for beside its file."""
        wanted, own = urlsplit(address), urlsplit(self.root.address)
        if self._base is None:
            return None
        if wanted.scheme == "file":
            return Path(unquote(wanted.path))
        if (wanted.scheme, wanted.netloc) != (own.scheme, own.netloc):
            return None
        relative = posixpath.relpath(wanted.path or "/", posixpath.dirname(own.path) or "/")
        return self._base.parent / unquote(relative)

    def _index(self, root: Location, location: str) -> None:
        self._resources[location] = self._resources.setdefault(
            root.address, SchemaResource(root, root)
        )
        pending = [root]
        while pending:
            place = pending.pop()
            self._indexed.add(place.at)
            if isinstance(place.value, dict):
                _note_anchors(
                    place, self._resources.setdefault(place.address, SchemaResource(place, root))
                )
                pending += _subschemas(place)


def _place(value: Json, at: str, address: str, draft: int) -> Location:
    if isinstance(value, dict):
        dialect = value.get("$schema")
        if isinstance(dialect, str) and (named := _DIALECT.search(dialect)):
            draft = int(named[1])
        if identifier := _identifier(value, draft):
            address, _ = _join(address, identifier)
    return Location(value, at, address, draft)


def _identifier(schema: dict[str, Json], draft: int) -> str:
    identifier = schema.get("id" if draft == 4 else "$id")
    ignored = draft <= 7 and "$ref" in schema
    return identifier if isinstance(identifier, str) and not ignored else ""


def _join(address: str, reference: str) -> tuple[str, str]:
    # urljoin leaves a fragment alone under a scheme that it does not know, such as urn.
    if reference.startswith("#"):
        return address, reference[1:]
    try:
        return urldefrag(urljoin(address, reference))
    except ValueError:
        return reference, ""


def _note_anchors(place: Location, resource: SchemaResource) -> None:
    schema = place.value
    old_style = _identifier(schema, place.draft).partition("#")[2]
    for name in (old_style, schema.get("$anchor"), schema.get("$dynamicAnchor")):
        if name and isinstance(name, str):
            resource.anchors[name] = place
    if isinstance(name := schema.get("$dynamicAnchor"), str):
        resource.dynamic_anchors[name] = place
    if schema.get("$recursiveAnchor") is True and place.at == resource.root.at:
        resource.dynamic_anchors[""] = place


def _subschemas(place: Location) -> Iterator[Location]:
    for keyword, held in place.value.items():
        if isinstance(held, dict) and keyword in _ONE_SCHEMA:
            yield place.inside(keyword)
        elif isinstance(held, dict) and keyword in _MANY_SCHEMAS:
            yield from (place.inside(keyword, name) for name in held)
        elif isinstance(held, list) and (keyword in _MANY_SCHEMAS or keyword == "items"):
            yield from (place.inside(keyword, index) for index in range(len(held)))


def _follow(place: Location, fragment: str) -> Location | None:
    for escaped in fragment.split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        if isinstance(place.value, dict) and step in place.value:
            place = place.inside(step)
        elif isinstance(place.value, list) and step in map(str, range(len(place.value))):
            place = place.inside(int(step))
        else:
            return None
    return place


def _metaschema(address: str) -> Json:
    if urlsplit(address).netloc != "json-schema.org":
        return None
    from jsonschema_specifications import REGISTRY

    return REGISTRY[address].contents if address in REGISTRY else None
