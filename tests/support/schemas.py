"""Saying which values a schema's grammar admits, as llama.cpp itself judges."""

import json

from structgen import Constraint
from tests.support.native_grammar import NativeGrammar


class Raw(str):
    """JSON text as it stands, where a value would not show the spelling."""


def assert_admits(constraint, accepted, rejected):
    native = NativeGrammar(constraint.gbnf)

    def admitted(value):
        is_text = isinstance(value, Raw) or constraint.kind != "schema"
        return native.accepts(value if is_text else json.dumps(value, ensure_ascii=False))

    assert [value for value in accepted if not admitted(value)] == []
    assert [value for value in rejected if admitted(value)] == []


def assert_exact(schema, accepted, rejected, *, faithful=True):
    constraint = Constraint.from_schema(schema, faithful=faithful)
    assert constraint.unenforced == {}
    assert_admits(constraint, accepted, rejected)
    return constraint


def record(required=None, **properties):
    """An object that requires all its properties, unless told which."""
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


STRING, INTEGER, NUMBER, BOOLEAN = (
    {"type": name} for name in ("string", "integer", "number", "boolean")
)
