"""Takes one schema out of an OpenAPI file or a file of definitions, for `FILE#/POINTER`."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote, urljoin

from structgen.constraints.sources.envelopes import opened
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, pointer
from structgen.validation.drafts import Draft, draft_of, rewrite
from structgen.validation.lint import constrains_nothing

_SECTIONS = (("$defs",), ("definitions",), ("components", "schemas"), ("schemas",))
_MOST_NAMED = 12
_MISSING = object()


def select(document: Json, fragment: str, path: Path) -> Json:
    """Return the schema that a pointer or a definition's name picks out of a file's contents.

    The parts of the file that it refers to are copied into its `$defs`, so that it stands alone.
    """
    named = dict(_definitions(document))
    at = unquote(fragment)
    if not at.startswith("/"):
        at = next((each for each in named if each.rpartition("/")[2] == at), f"/{at}")
    target = _follow(document, at)
    if not isinstance(target, dict | bool):
        names = {each.rpartition("/")[2].casefold(): each for each in named}
        near = difflib.get_close_matches(at.rpartition("/")[2].casefold(), names, 1)
        raise ConstraintError(
            f"{path} has no schema at #{fragment}.",
            hint=f"Did you mean {path}#{names[near[0]]}?" if near else _listing(list(named), path),
        )
    if inside := [each for each in named if each.startswith(f"{at}/")]:
        raise ConstraintError(
            f"{path}#{fragment} holds several schemas.", hint=_listing(inside, path)
        )
    if constrains_nothing(opened(target)) and (inside := list(_schemas_within(target, at))):
        raise ConstraintError(
            f"{path}#{fragment} is no schema, so it would allow any answer.",
            hint=f"Did you mean {path}#{inside[0]}?",
        )
    return _Bundler(document, path).bundle(target, at)


def refuse_only_definitions(schema: Json, path: Path | None) -> None:
    """Raise ConstraintError for a schema that defines others and itself allows anything."""
    # Some generators put a bare `"type": "object"` beside the definitions.
    if isinstance(schema, dict) and schema.get("type") == "object":
        schema = {key: held for key, held in schema.items() if key != "type"}
    if not constrains_nothing(schema):
        return
    named = [at for at, _ in _definitions(schema)]
    if named or "openapi" in schema or "swagger" in schema:
        raise ConstraintError(
            f"{path or 'The schema'} only holds definitions, so it would allow any answer.",
            hint=_listing(named, path),
        )


def _definitions(document: Json) -> Iterator[tuple[str, Json]]:
    """Yield each named schema with its pointer. A bare map of object schemas counts too."""
    for steps in _SECTIONS:
        if isinstance(section := _follow(document, pointer(steps)), dict):
            yield from ((pointer((*steps, name)), each) for name, each in section.items())
    if constrains_nothing(document) and all(
        isinstance(each, dict) and "properties" in each for each in document.values()
    ):
        yield from ((pointer([name]), each) for name, each in document.items())


def _schemas_within(value: Json, at: str) -> Iterator[str]:
    """Yield the pointers of the outermost schemas in a part such as an API's response."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if constrains_nothing(inner):
            yield from _schemas_within(inner, at + pointer([key]))
        elif isinstance(inner, dict):
            yield at + pointer([key])


def _listing(pointers: list[str], path: Path | None) -> str:
    if not pointers:
        return f"Point to a schema in it, as {path or 'FILE'}#/POINTER."
    example = f"{path}#{pointers[0]}" if path else f'"$ref": "#{pointers[0]}"'
    names = [each.rpartition("/")[2] for each in pointers]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"Name one, as in {example}. It has {', '.join(names[:_MOST_NAMED])}{more}."


def _follow(value: Json, at: str) -> Json:
    for escaped in at.split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(step, _MISSING) if isinstance(value, dict) else _MISSING
    return value


class _Bundler:
    """Copies a schema out of a document, with every part of the document that it refers to."""

    def __init__(self, document: Json, path: Path) -> None:
        self._document, self._path = document, path
        self._top = document if isinstance(document, dict) else {}
        self._identifier = "id" if draft_of(self._top, Draft.UNSTATED) == Draft.V4 else "$id"
        self._address = urljoin(path.absolute().as_uri(), str(self._top.get(self._identifier, "")))
        self._references: dict[str, str] = {}
        self._names: set[str] = set()
        self._pending: list[tuple[str, Json]] = []

    def bundle(self, target: Json, at: str) -> Json:
        schema = opened(target)
        if not isinstance(schema, dict):
            return schema
        if schema is target:
            self._references[at] = "#"
        self._names.update(schema.get("$defs", ()))
        root = self._copy(schema)
        for name, part in self._pending:
            root["$defs"] = {**root.get("$defs", {}), name: self._copy(part)}
        dialect = {"$schema": self._top["$schema"]} if "$schema" in self._top else {}
        return dialect | root

    def _copy(self, part: Json) -> Json:
        def repoint(node: dict[str, Json]) -> Json:
            # Each part now belongs to the new root, from which its references are written.
            if isinstance(node.get(self._identifier), str):
                del node[self._identifier]
            if isinstance(node.get("$ref"), str):
                node["$ref"] = self._repointed(node["$ref"])
            return node

        return rewrite(part, repoint)

    def _repointed(self, reference: str) -> str:
        address, _, fragment = reference.partition("#")
        absolute = urljoin(self._address, address).rstrip("#")
        if address not in ("", self._path.name) and absolute != self._address.rstrip("#"):
            return reference.removeprefix(urljoin(self._address, "."))
        at = unquote(fragment)
        if at and not at.startswith("/"):
            return f"{quote(self._path.name)}#{fragment}"
        if at not in self._references:
            if (part := _follow(self._document, at)) is _MISSING:
                return reference  # It may point into the schema itself; else compiling names it.
            name = at.rpartition("/")[2].replace("~", "") or "document"
            while name in self._names:
                name += "_"
            self._names.add(name)
            self._references[at] = f"#/$defs/{name.replace('%', '%25')}"
            self._pending.append((name, part))
        return self._references[at]
