"""Says for each keyword of a schema whether the grammar or the validator enforces it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from structgen.compiler.jsonschema.emission.builder import Deviations
from structgen.compiler.jsonschema.formats import format_language
from structgen.compiler.jsonschema.reading.node import SchemaNode
from structgen.compiler.jsonschema.reading.reader import KEYWORDS

Status = Literal["in the grammar", "narrowed", "checked afterwards", "no effect"]


class Explanation(NamedTuple):
    """One row of `structgen grammar --explain`: a keyword, how it is enforced, and why."""

    pointer: str
    status: Status
    detail: str = ""


def explain_keywords(subschemas: Iterable[SchemaNode], deviations: Deviations) -> list[Explanation]:
    rows = {row.pointer: row for node in subschemas for row in _keywords_of(node)}
    for at, how in deviations.narrowed.items():
        rows[at] = Explanation(at, "narrowed", how)
    for at, why in deviations.unenforced.items():
        rows[at] = Explanation(at, "checked afterwards", why)
    for at, row in rows.items():
        holder, _, name = at.rpartition("/")
        if row.status == "in the grammar" and name in KEYWORDS:
            main = f"{holder}/{KEYWORDS[name].read_with}"
            if main in deviations.unenforced:
                rows[at] = rows[main]._replace(pointer=at)
    return list(rows.values())


def _keywords_of(node: SchemaNode) -> Iterator[Explanation]:
    for name in node.location.value if isinstance(node.location.value, dict) else ():
        if name in KEYWORDS:
            idle = _why_idle(node, name)
            yield Explanation(node.at(name), "no effect" if idle else "in the grammar", idle)


def _why_idle(node: SchemaNode, name: str) -> str:
    keyword = KEYWORDS[name]
    if keyword.since > node.location.draft:
        return f"draft {node.location.draft} does not have it"
    if name not in node:
        return f"draft {node.location.draft} ignores what stands beside $ref"
    if keyword.read_with and keyword.read_with not in node:
        return f"there is no {keyword.read_with} beside it"
    if name == "format" and format_language(node[name]) is None:
        return "a format that the standard does not define is an annotation"
    return ""
