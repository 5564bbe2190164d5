"""Checks a schema's references as the compiler does, without compiling the schema."""

from pathlib import Path

from structgen.compiler.jsonschema.limits import WorkBudget
from structgen.compiler.jsonschema.reading.reader import SchemaReader
from structgen.compiler.jsonschema.reading.references import SchemaDocuments
from structgen.text.exact_json import Json
from structgen.validation.drafts import subschemas

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ONLY_BY_REFERENCE = ("$defs", "definitions")


def check_references(schema: Json, base: Path | None) -> None:
    """Raise ConstraintError for a reference that leads nowhere, or to an invalid schema."""
    pending, seen = [SchemaReader(SchemaDocuments(schema, base), WorkBudget()).root], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        pending += [node.target(keyword) for keyword in _REFERENCES if keyword in node]
        inner = (steps for steps, _ in subschemas(node.keywords))
        pending += [node.child(*steps) for steps in inner if steps[0] not in _ONLY_BY_REFERENCE]
