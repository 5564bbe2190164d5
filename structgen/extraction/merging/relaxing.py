"""The schema for one piece of a document, which may hold any part of the answer or none of it."""

from urllib.parse import unquote

from structgen.text.exact_json import Json

_OF_THE_WHOLE = {
    *("required", "minProperties", "dependentRequired", "dependencies", "dependentSchemas", "not"),
    *("minItems", "contains", "minContains", "maxContains"),
}
_NAMES_AND_DEFINITIONS = {
    *("$id", "id", "$anchor", "$dynamicAnchor", "$schema", "$defs"),
    *("definitions",),
}
_NULL = {"type": "null"}


def piece_schema(schema: Json) -> Json:
    """Every field may be null or left out, and every list may be empty.

    An item of a list keeps its rules: a piece can leave it out, and the overlap shows it whole.
    """
    if not isinstance(schema, dict):
        return schema
    relaxer = _Relaxer(schema)
    # A document's own object or list need not be null to be empty.
    relaxed = relaxer.relax(schema, nullable="object" not in _types_of(schema))
    if relaxer.definitions:
        relaxed["$defs"] = {**schema.get("$defs", {}), **relaxer.definitions}
    return relaxed


class _Relaxer:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._names: dict[str, str] = {}
        self.definitions: dict[str, Json] = {}

    def relax(self, schema: Json, *, nullable: bool = True) -> Json:
        if not isinstance(schema, dict):
            return schema
        relaxed = {key: value for key, value in schema.items() if key not in _OF_THE_WHOLE}
        if "properties" in schema:
            relaxed["properties"] = {k: self.relax(v) for k, v in schema["properties"].items()}
        for keyword in {"then", "else"} & schema.keys():
            relaxed[keyword] = self.relax(schema[keyword])
        for keyword in {"allOf", "anyOf", "oneOf"} & schema.keys():
            relaxed[keyword] = [self.relax(branch) for branch in schema[keyword]]
        if "oneOf" in relaxed:  # A part of one branch may well be a part of another.
            either = {"anyOf": relaxed.pop("oneOf")}
            relaxed |= (
                {"allOf": [*relaxed.get("allOf", []), either]} if "anyOf" in schema else either
            )
        if "$ref" in relaxed:
            relaxed |= self._reference(relaxed.pop("$ref"), relaxed)
        return _or_null(relaxed) if nullable else relaxed

    def _reference(self, reference: str, siblings: Json) -> Json:
        """To a relaxed copy, since the items of a list may share the definition."""
        target = _local_target(self._root, reference)
        if not isinstance(target, dict):
            return {"allOf": [*siblings.get("allOf", []), {"anyOf": [{"$ref": reference}, _NULL]}]}
        if reference not in self._names:
            name = self._names[reference] = f"part-{len(self._names) + 1}"
            copy = {key: v for key, v in target.items() if key not in _NAMES_AND_DEFINITIONS}
            self.definitions[name] = self.relax(copy)
        return {"$ref": f"#/$defs/{self._names[reference]}"}


def _or_null(schema: Json) -> Json:
    kinds = _types_of(schema)
    if kinds == ["array"] and not {"enum", "const"} & schema.keys():
        return schema
    widened = dict(schema)
    if kinds and "null" not in kinds:
        widened["type"] = [*kinds, "null"]
    if "const" in widened:
        widened["enum"] = [widened.pop("const")]
    if "enum" in widened and None not in widened["enum"]:
        widened["enum"] = [*widened["enum"], None]
    return widened


def _local_target(root: Json, reference: Json) -> Json:
    """What a `$ref` of the form "#/a/b" points to; None for any other."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    target = root
    for escaped in unquote(reference).split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return target


def _types_of(schema: Json) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)
