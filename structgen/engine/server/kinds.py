"""The kinds of server, and the formats in which each can be sent a constraint."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from structgen.constraints.constraint import Constraint
from structgen.constraints.schema import JsonConstraint
from structgen.constraints.text import ChoicesConstraint, RegexConstraint
from structgen.engine.server.dialects import (
    as_object,
    closed,
    portable_gbnf,
    schema_for,
    strict_subset,
)
from structgen.errors import UsageError, option
from structgen.text.exact_json import Json


@dataclass(frozen=True)
class ConstraintFormat:
    """The request fields for a constraint, and what must be undone in the answer.

    With `is_wrapped`, the answer comes inside an object. `nullable_for` is the schema whose
    optional keys were made required and nullable.
    """

    name: str
    fields: Mapping[str, Json] = field(default_factory=dict)
    is_grammar: bool = False
    is_wrapped: bool = False
    nullable_for: Json = None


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
    yield ConstraintFormat(
        "a grammar", spell("grammar", portable_gbnf(constraint.gbnf)), is_grammar=True
    )


def _openai_formats(constraint: Constraint) -> Iterator[ConstraintFormat]:
    """Offer the schema as it is first: most servers take all of it, though OpenAI does not."""
    if (schema := schema_for(constraint)) is not None:
        root = as_object(schema)
        offer = partial(ConstraintFormat, is_wrapped=root is not schema)
        yield offer("a strict schema", _response_format(root, strict=True))
        if (subset := strict_subset(root)) not in (None, root):
            fields = _response_format(subset, strict=True)
            yield offer("the part of it that strict mode takes", fields, nullable_for=root)
        yield offer("a schema that is not strict", _response_format(root, strict=False))
    yield UNCONSTRAINED


def _response_format(schema: Json, *, strict: bool) -> dict[str, Json]:
    described = {"name": "answer", "schema": schema, "strict": strict}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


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
