"""The kinds of server, and the ways in which each can be given a constraint."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from structgen.engine.server.schemas import as_object, closed, schema_for
from structgen.errors import UsageError
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


@dataclass(frozen=True)
class Form:
    """One way to send a constraint. With `is_wrapped`, the answer comes inside an object."""

    name: str
    fields: Mapping[str, Json] = field(default_factory=dict)
    is_grammar: bool = False
    is_wrapped: bool = False


UNCONSTRAINED = Form("only the prompt")


@dataclass(frozen=True)
class Kind:
    """`forms` gives the best first. A server that `takes_grammars` also takes a raw prompt,
    `top_k` and `min_p`, and has a tokenizer to ask.
    """

    name: str
    forms: Callable[["Constraint"], Iterator[Form]]
    takes_grammars: bool = False
    parallel: int = 4


def _llama_forms(constraint: "Constraint") -> Iterator[Form]:
    yield Form("a grammar", {"grammar": constraint.gbnf}, is_grammar=True)


def _vllm_forms(spell: Callable[[str, Json], Json], constraint: "Constraint") -> Iterator[Form]:
    """Its own compilers come first, since each of its back ends reads GBNF in its own way."""
    match constraint.kind:
        case "schema":
            yield Form("the schema", spell("json", closed(constraint)))
        case "regex":
            yield Form("the pattern", spell("regex", constraint.pattern))
        case "choices":
            yield Form("the choices", spell("choice", constraint.choices))
    yield Form("a grammar", spell("grammar", constraint.gbnf), is_grammar=True)


def _openai_forms(constraint: "Constraint") -> Iterator[Form]:
    if (schema := schema_for(constraint)) is not None:
        root = as_object(schema)
        for name, strict in (("a strict schema", True), ("a schema that is not strict", False)):
            described = {"name": "answer", "schema": root, "strict": strict}
            fields = {"response_format": {"type": "json_schema", "json_schema": described}}
            yield Form(name, fields, is_wrapped=root is not schema)
    yield UNCONSTRAINED


LLAMA_SERVER = Kind("llama-server", _llama_forms, takes_grammars=True)
PROMPT_ONLY = Kind("prompt", lambda constraint: iter([UNCONSTRAINED]))

KINDS = (
    LLAMA_SERVER,
    Kind(
        "vllm",
        partial(_vllm_forms, lambda name, value: {"structured_outputs": {name: value}}),
        takes_grammars=True,
        parallel=32,
    ),
    Kind(
        "vllm-guided",
        partial(_vllm_forms, lambda name, value: {f"guided_{name}": value}),
        takes_grammars=True,
        parallel=32,
    ),
    Kind("openai", _openai_forms),
    PROMPT_ONLY,
)
"""The strongest first."""


def kind_named(name: str) -> Kind:
    kinds = {kind.name: kind for kind in KINDS}
    if name not in kinds:
        raise UsageError(
            f"--server-kind does not take {name!r}.", hint=f"Give one of {', '.join(kinds)}."
        )
    return kinds[name]
