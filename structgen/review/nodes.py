"""JSON in a shape that JavaScript cannot bend.

Its parser would round numbers and move keys such as "2" to the front. So a value is a node:
`{type, text}` for a scalar, with a number's own spelling, or `{type, parts}` for a list or an
object, whose parts each have a `key`.
"""

from collections.abc import Callable

from structgen.text.exact_json import Json, dumps

Path = tuple[str | int, ...]

_TYPES = {str: "string", bool: "boolean", type(None): "null"}


def node_of(
    value: Json, report: Callable[[Path, Json], Json] | None = None, path: Path = ()
) -> dict[str, Json]:
    """`report` says what is known of each scalar and each empty list or object."""
    node: dict[str, Json]
    if isinstance(value, dict):
        parts = [{"key": k, **node_of(part, report, (*path, k))} for k, part in value.items()]
        node = {"type": "object", "parts": parts}
    elif isinstance(value, list):
        parts = [node_of(part, report, (*path, index)) for index, part in enumerate(value)]
        node = {"type": "array", "parts": parts}
    else:
        text = value if isinstance(value, str) else dumps(value)
        node = {"type": _TYPES.get(type(value), "number"), "text": text}
    if report and not node.get("parts"):
        node["report"] = report(path, value)
    return node
