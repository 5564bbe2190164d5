"""Resolves the references of a schema, within it and to the files beside it.

`referencing` finds identifiers and anchors and follows pointers. Its resources here are
`Location`s, not bare JSON, so that each target comes with its own pointer and draft.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from referencing import Anchor, Registry, Specification
from referencing.exceptions import Unresolvable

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
    """A value in a schema document.

    `at` is its pointer, after the file's name if that is not the root's. `address` is the base URI
    of its references, and `document` is the address of the top of its file.
    """

    value: Json
    at: str
    address: str
    draft: int
    document: str
    starts_resource: bool

    @staticmethod
    def top(value: Json, at: str, uri: str, draft: int) -> Location:
        address, draft = _address_and_draft(value, uri, draft)
        return Location(value, at, address, draft, address, True)

    def inside(self, *steps: str | int) -> Location:
        value = self.value
        for step in steps:
            value = value[step]
        address, draft = _address_and_draft(value, self.address, self.draft)
        # Schema generators repeat an outer identifier on parts that are no resources.
        is_new = address not in (self.address, self.document)
        return Location(value, self.at + pointer(steps), address, draft, self.document, is_new)

    def __getitem__(self, step: str) -> Location:
        """Take one step of a JSON Pointer, for `referencing`."""
        if isinstance(self.value, list) and step in map(str, range(len(self.value))):
            return self.inside(int(step))
        if isinstance(self.value, dict):
            return self.inside(step)
        raise KeyError(step)


class SchemaDocuments:
    """A schema, the files beside `base` and the standard's metaschemas. Nothing is fetched."""

    def __init__(self, schema: Json, base: Path | None) -> None:
        self._base = base and base.absolute()
        self._uri = self._base.as_uri() if self._base else _NO_ADDRESS
        self._registry: Registry[Location] = Registry()
        self._dynamic_anchors: dict[str, dict[str, Location]] = {}
        self._subschemas: set[str] = set()
        self.files: dict[str, Json] = {}
        self.paths: set[Path] = set()
        self.root = Location.top(schema, "", self._uri, LATEST)

    def dynamic_anchors(self, address: str) -> dict[str, Location]:
        """Return a resource's dynamic anchors by name. `$recursiveAnchor` has the name ""."""
        self._register_root()
        return self._dynamic_anchors.get(address, {})

    def is_under_standard_keywords(self, location: Location) -> bool:
        """Whether standard keywords lead to a location from the root, so that it was linted."""
        return location.at in self._subschemas and not location.at.partition("/")[0]

    def resolve(self, reference: str, origin: Location, at: str) -> Location:
        """Return the target of the reference at `at`. Raises ConstraintError if it has none."""
        self._register_root()
        address, fragment = _join(origin.address, reference)
        if address not in self._registry:
            self._load(address, reference, at)
        found = self._lookup(address, fragment)
        if found is None and reference.startswith("#/"):
            # Generators give every part an id, and still point from the top of the document.
            found = self._lookup(origin.document, fragment)
        if found is None or not isinstance(found.value, dict | bool):
            raise ConstraintError(
                f"The reference {reference!r} at {at} leads to no schema.",
                hint=self._nearest(unquote(fragment)),
            )
        return found

    def _lookup(self, address: str, fragment: str) -> Location | None:
        try:
            return self._registry.resolver(address).lookup(f"#{fragment}").contents
        except Unresolvable:
            return None

    def _nearest(self, fragment: str) -> str:
        from difflib import get_close_matches

        near = get_close_matches(fragment, sorted(self._subschemas), 1)
        return f"Did you mean '#{near[0]}'?" if near else "Define it, or mend the reference."

    def _load(self, address: str, reference: str, at: str) -> None:
        if path := self._file_for(address):
            document = read_referenced(path, limits.MOST_VALUES)
            limits.check_size(document)
            label = address.removeprefix(urljoin(self.root.address, "."))
            self.files[label] = document
            self.paths.add(path)
        elif (document := _metaschema(address)) is not None:
            label = address
        else:
            raise ConstraintError(
                f"The reference {reference!r} at {at} leads outside the schema.",
                hint="structgen never fetches one. Put its target under $defs, or in a file "
                "beside the schema's own file.",
            )
        self._register(address, Location.top(document, f"{label}#", address, self.root.draft))

    def _file_for(self, address: str) -> Path | None:
        """Return an address's file. One beside the schema's `$id` is looked for beside its file."""
        wanted, own = urlsplit(address), urlsplit(self.root.address)
        if self._base is None:
            return None
        if wanted.scheme == "file":
            return Path(unquote(wanted.path))
        if (wanted.scheme, wanted.netloc) != (own.scheme, own.netloc):
            return None
        relative = posixpath.relpath(wanted.path or "/", posixpath.dirname(own.path) or "/")
        return self._base.parent / unquote(relative)

    def _register_root(self) -> None:
        """Index the schema on first use, since most schemas have no reference."""
        if not self._registry:
            self._register(self._uri, self.root)

    def _register(self, uri: str, top: Location) -> None:
        specification: Specification[Location] = Specification(  # type: ignore[call-arg]
            name="locations",
            id_of=lambda location: location.address if location.starts_resource else None,
            subresources_of=_subschemas,
            anchors_in=self._visit,
            maybe_in_subresource=lambda segments, resolver, subresource: resolver,
        )
        added = Registry[Location]().with_resource(uri, specification.create_resource(top))
        self._registry = added.crawl().combine(self._registry)

    def _visit(
        self, specification: Specification[Location], location: Location
    ) -> Iterator[Anchor[Location]]:
        """Record a subschema that the registry's crawl has reached, and yield its anchors."""
        self._subschemas.add(location.at)
        if not isinstance(schema := location.value, dict):
            return
        if isinstance(name := schema.get("$dynamicAnchor"), str):
            self._dynamic_anchors.setdefault(location.address, {})[name] = location
        if schema.get("$recursiveAnchor") is True and location.starts_resource:
            self._dynamic_anchors.setdefault(location.address, {})[""] = location
        old_style = _identifier(schema, location.draft).partition("#")[2]
        for name in (old_style, schema.get("$anchor"), schema.get("$dynamicAnchor")):
            if name and isinstance(name, str):
                yield Anchor(name, specification.create_resource(location))  # type: ignore[call-arg]


def referenced_files(schema: Json, base: Path | None) -> set[Path]:
    """Return every file that a schema's references lead to, even from parts that are unused."""
    documents = SchemaDocuments(schema, base)
    pending, seen = [documents.root], set()
    while pending:
        location = pending.pop()
        if location.at in seen or not isinstance(value := location.value, dict | list):
            continue
        seen.add(location.at)
        for step in value if isinstance(value, dict) else range(len(value)):
            pending.append(inner := location.inside(step))
            if step in ("$ref", "$dynamicRef") and isinstance(inner.value, str):
                with suppress(ConstraintError):  # Compiling refuses any that matters.
                    pending.append(documents.resolve(inner.value, location, location.at))
    return documents.paths


def _address_and_draft(value: Json, address: str, draft: int) -> tuple[str, int]:
    """Apply a subschema's `$id` and `$schema` to the address and draft that it inherits."""
    if isinstance(value, dict):
        dialect = value.get("$schema")
        if isinstance(dialect, str) and (named := _DIALECT.search(dialect)):
            draft = int(named[1])
        if identifier := _identifier(value, draft):
            address, _ = _join(address, identifier)
    return address, draft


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


def _subschemas(location: Location) -> Iterator[Location]:
    for keyword, held in location.value.items() if isinstance(location.value, dict) else ():
        if isinstance(held, dict) and keyword in _ONE_SCHEMA:
            yield location.inside(keyword)
        elif isinstance(held, dict) and keyword in _MANY_SCHEMAS:
            yield from (location.inside(keyword, name) for name in held)
        elif isinstance(held, list) and (keyword in _MANY_SCHEMAS or keyword == "items"):
            yield from (location.inside(keyword, index) for index in range(len(held)))


def _metaschema(address: str) -> Json:
    if urlsplit(address).netloc != "json-schema.org":
        return None
    from jsonschema_specifications import REGISTRY

    return REGISTRY[address].contents if address in REGISTRY else None
