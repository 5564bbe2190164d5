import json

from structgen.documents.document import Document
from structgen.evaluation.labels import Label

NAMES = (  # noqa: SIM905
    "Ana Boris Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Milo Nia Omar Pia Raj Sara Uma Vik"
).split()
CITIES = ["Lima", "Oslo", "Cairo", "Kyoto", "Quito", "Perth", "Turin"]
# The keys say nothing, so only the labels can tell a model what they mean.
SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
    "required": ["b"],
    "additionalProperties": False,
}


def trips():
    return [
        (f"{name} flew to {CITIES[n % 7]}.", {"a": CITIES[n % 7], "b": name})
        if n % 3
        else (f"{name} stayed in.", {"b": name})
        for n, name in enumerate(NAMES)
    ]


def write_rows(path, rows):
    path.write_text("".join(json.dumps({"text": text, "gold": gold}) + "\n" for text, gold in rows))
    return path


def labels(rows, **details):
    return [
        Label(Document(text), gold, f"row {n}", **details) for n, (text, gold) in enumerate(rows)
    ]
