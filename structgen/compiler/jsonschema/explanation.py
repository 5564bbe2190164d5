"""What holds each keyword of a schema."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from structgen.compiler.jsonschema.emission.builder import Deviations
from structgen.compiler.jsonschema.formats import format_language
from structgen.compiler.jsonschema.reading.node import SchemaNode
from structgen.compiler.jsonschema.reading.reader import KEYWORDS

Status = Literal["in the grammar", "narrowed", "checked afterwards", "no effect"]


class Explanation(NamedTuple):
    pointer: str
    status: Status
    detail: str = ""


def explain_keywords(subschemas: Iterable[SchemaNode], verdicts: Deviations) -> list[Explanation]:
    rows = {row.pointer: row for node in subschemas for row in _keywords_of(node)}
    for at, how in verdicts.narrowed.items():
        rows[at] = Explanation(at, "narrowed", how)
    for at, why in verdicts.unenforced.items():
        rows[at] = Explanation(at, "checked afterwards", why)
    for at, row in rows.items():
        holder, _, name = at.rpartition("/")
        if row.status == "in the grammar" and name in KEYWORDS:
            leader = f"{holder}/{KEYWORDS[name].leader}"
            if leader in verdicts.unenforced:
                rows[at] = rows[leader]._replace(pointer=at)
    return list(rows.values())


def _keywords_of(node: SchemaNode) -> Iterator[Explanation]:
    for name in node.place.value if isinstance(node.place.value, dict) else ():
        if name in KEYWORDS:
            idle = _why_idle(node, name)
            yield Explanation(node.at(name), "no effect" if idle else "in the grammar", idle)


def _why_idle(node: SchemaNode, name: str) -> str:
    keyword = KEYWORDS[name]
    if keyword.since > node.place.draft:
        return f"draft {node.place.draft} does not have it"
    if name not in node:
        return f"draft {node.place.draft} ignores what stands beside $ref"
    if keyword.leader and keyword.leader not in node:
        return f"there is no {keyword.leader} beside it"
    if name == "format" and format_language(node[name]) is None:
        return "a format that the standard does not define is an annotation"
    return ""
