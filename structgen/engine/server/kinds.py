"""The kinds of server, and the formats in which each can be sent a constraint."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from structgen.constraints.constraint import Constraint
from structgen.constraints.schema import JsonConstraint
from structgen.constraints.text import ChoicesConstraint, RegexConstraint
from structgen.errors import UsageError, option
from structgen.text import exact_json
from structgen.text.exact_json import Json

WRAPPER_KEY = "answer"

_DEFINITIONS = ("$defs", "definitions")
# Under these, one object's keys may be declared in several places.
_COMBINING = ("allOf", "oneOf", "if", "dependencies", "dependentSchemas", "patternProperties")


@dataclass(frozen=True)
class ConstraintFormat:
    """The request fields for a constraint. With `is_wrapped`, the answer comes inside an object."""

    name: str
    fields: Mapping[str, Json] = field(default_factory=dict)
    is_grammar: bool = False
    is_wrapped: bool = False


UNCONSTRAINED = ConstraintFormat("only the prompt")


@dataclass(frozen=True)
class ServerKind:
    """A family of servers. `formats` yields the ways to send it a constraint, the best first.

    A kind that `takes_grammars` also takes a raw prompt, `top_k` and `min_p`, and has a tokenizer.
    """

    name: str
    formats: Callable[[Constraint], Iterator[ConstraintFormat]]
    takes_grammars: bool = False
    parallel: int = 4


def _llama_formats(constraint: Constraint) -> Iterator[ConstraintFormat]:
    yield ConstraintFormat("a grammar", {"grammar": constraint.gbnf}, is_grammar=True)


def _vllm_formats(
    spell: Callable[[str, Json], Json], constraint: Constraint
) -> Iterator[ConstraintFormat]:
    """Prefer vLLM's own compilers, since each of its back ends reads GBNF in its own way."""
    match constraint:
        case JsonConstraint():
            yield ConstraintFormat("the schema", spell("json", closed(constraint)))
        case RegexConstraint():
            yield ConstraintFormat("the pattern", spell("regex", constraint.pattern))
        case ChoicesConstraint():
            yield ConstraintFormat("the choices", spell("choice", constraint.choices))
    yield ConstraintFormat("a grammar", spell("grammar", constraint.gbnf), is_grammar=True)


def _openai_formats(constraint: Constraint) -> Iterator[ConstraintFormat]:
    if (schema := schema_for(constraint)) is not None:
        root = as_object(schema)
        for name, strict in (("a strict schema", True), ("a schema that is not strict", False)):
            described = {"name": "answer", "schema": root, "strict": strict}
            fields = {"response_format": {"type": "json_schema", "json_schema": described}}
            yield ConstraintFormat(name, fields, is_wrapped=root is not schema)
    yield UNCONSTRAINED


LLAMA_SERVER = ServerKind("llama-server", _llama_formats, takes_grammars=True)
PROMPT_ONLY = ServerKind("prompt", lambda constraint: iter([UNCONSTRAINED]))

KINDS = (
    LLAMA_SERVER,
    ServerKind(
        "vllm",
        partial(_vllm_formats, lambda name, value: {"structured_outputs": {name: value}}),
        takes_grammars=True,
        parallel=32,
    ),
    ServerKind(
        "vllm-guided",
        partial(_vllm_formats, lambda name, value: {f"guided_{name}": value}),
        takes_grammars=True,
        parallel=32,
    ),
    ServerKind("openai", _openai_formats),
    PROMPT_ONLY,
)
"""In the order in which they are tried, the strongest first."""


def kind_named(name: str) -> ServerKind:
    kinds = {kind.name: kind for kind in KINDS}
    if name not in kinds:
        raise UsageError(
            f"{option('kind', '--server-kind')} does not take {name!r}.",
            hint=f"Give one of {', '.join(kinds)}.",
        )
    return kinds[name]


def schema_for(constraint: Constraint) -> Json:
    """Return the constraint as a JSON Schema, or None if no schema can express it."""
    if constraint.is_json:
        return closed(constraint)
    if isinstance(constraint, ChoicesConstraint):
        return {"type": "string", "enum": constraint.choices}
    if constraint.pattern is not None:
        return {"type": "string", "pattern": f"^(?:{constraint.pattern})$"}
    return None


def closed(constraint: Constraint) -> Json:
    """Return the schema with undeclared keys forbidden, as in our grammar and in strict mode."""
    text = exact_json.dumps(constraint.schema)
    if constraint.faithful or any(f'"{keyword}":' in text for keyword in _COMBINING):
        return constraint.schema
    return _closed(constraint.schema)


def as_object(schema: Json) -> Json:
    """Wrap a schema for any other value in an object, which is all that `response_format` takes."""
    if isinstance(schema, dict) and schema.get("type") == "object":
        return schema
    inner = dict(schema) if isinstance(schema, dict) else {}
    inner.pop("$schema", None)
    definitions = {name: inner.pop(name) for name in _DEFINITIONS if name in inner}
    wrapper = {"type": "object", "properties": {WRAPPER_KEY: inner}, "required": [WRAPPER_KEY]}
    return {**wrapper, "additionalProperties": False, **definitions}


def _closed(schema: Json) -> Json:
    if not isinstance(schema, dict) or ("properties" in schema and {"anyOf", "$ref"} & set(schema)):
        return schema
    result = dict(schema)
    for name in {"properties", *_DEFINITIONS} & set(schema):
        result[name] = {key: _closed(inner) for key, inner in schema[name].items()}
    if "items" in schema:
        result["items"] = _closed(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [_closed(branch) for branch in schema["anyOf"]]
    declared = set(schema.get("properties", ()))
    if declared and declared >= set(schema.get("required", ())) and "minProperties" not in schema:
        result.setdefault("additionalProperties", False)
    return result
