"""A list of values of a schema, for `--many`."""

from structgen.constraints.sources.rewriting import rewrite
from structgen.text.exact_json import Json
from structgen.validation.drafts import Draft, draft_of

_DEFINITIONS = ("$defs", "definitions")


def list_of(schema: Json) -> Json:
    """The schema becomes `items`, and its references still reach what they did."""
    if not isinstance(schema, dict):
        return {"type": "array", "items": schema}
    identifier = "id" if draft_of(schema, Draft.UNSTATED) == Draft.V4 else "$id"

    def is_own_resource(node: dict[str, Json]) -> bool:
        address = node.get(identifier)
        return node is not schema and isinstance(address, str) and address[:1] not in ("", "#")

    def repoint(node: dict[str, Json]) -> Json:
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(node.get(keyword), str):
                node[keyword] = _into_items(node[keyword], str(schema.get(identifier, "")))
        if node.get("$recursiveRef") == "#":
            del node["$recursiveRef"]
            node["allOf"] = [*node.get("allOf", ()), {"$ref": "#/items"}]
        return node

    item = rewrite(schema, repoint, skip=is_own_resource)
    outer = {key: item.pop(key) for key in ("$schema", identifier, *_DEFINITIONS) if key in item}
    return {**outer, "type": "array", "items": item}


def _into_items(reference: str, own_address: str) -> str:
    address, _, fragment = reference.partition("#")
    own_address = own_address.rstrip("#")
    is_own = address in ("", own_address, own_address.rpartition("/")[2])
    is_pointer = fragment[:1] in ("", "/")
    if is_own and is_pointer and fragment[1:].partition("/")[0] not in _DEFINITIONS:
        return f"{address}#/items{fragment}"
    return reference
