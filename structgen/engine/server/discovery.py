"""Finds out which model a server has, how large its context is, and which constraints it obeys."""

from dataclasses import replace
from typing import Literal, NamedTuple

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import (
    Request,
    Sampling,
)
from structgen.engine.server.client import GREETING, CompletionClient
from structgen.engine.server.connection import Connection, RequestError
from structgen.engine.server.kinds import KINDS, PROMPT_ONLY
from structgen.errors import UsageError, option
from structgen.text.exact_json import Json

_NAMES_SHOWN = 8

# No model answers a greeting with this word unless it is made to.
_CANARY = "quillwort"
_CANARY_SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "enum": [_CANARY]}},
    "required": ["word"],
}
_CANARY_ANSWER = f'{{"word":"{_CANARY}"}}'
_CANARY_SAMPLING = Sampling(max_tokens=1024)  # A model that cannot stop thinking needs the room.


class ServedModel(NamedTuple):
    """A model's name and context size on a server. Each is None if the server does not say.

    `program` is set for a server that was recognised by an endpoint of its own.
    """

    model: str | None
    context: int | None
    program: Literal["Ollama", "LM Studio"] | None = None


async def find_model(connection: Connection, name: str | None) -> ServedModel:
    """Look the model up in the server's list. With no name, take its only model."""
    listed = (await connection.optional("models")).get("data")
    entries = {
        str(entry["id"]): entry
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, dict) and "id" in entry
        if not connection.address.leaks_key(str(entry["id"]))
    }
    if name is None and len(entries) > 1:
        names = ", ".join(list(entries)[:_NAMES_SHOWN])
        raise UsageError(
            f"The server has {len(entries)} models.",
            hint=f"Name one with {option('name', '--model')}, such as {names}.",
        )
    only = next(iter(entries)) if len(entries) == 1 else None
    if context := _context(entries.get(only or name or "", {})):
        return ServedModel(name or only, context)
    return await find_loaded(connection, name or only)


async def find_loaded(connection: Connection, model: str | None) -> ServedModel:
    """Ask Ollama or LM Studio for the context of a model, which it knows once that is loaded."""
    if isinstance(loaded := (await connection.glance("/api/ps")).get("models"), list):
        names = {f"{model}".lower(), f"{model}:latest".lower()}
        return ServedModel(model, _size_in(loaded, "name", names, "context_length"), "Ollama")
    if isinstance(listed := (await connection.glance("/api/v0/models")).get("data"), list):
        names = {f"{model}".lower()}
        return ServedModel(
            model, _size_in(listed, "id", names, "loaded_context_length"), "LM Studio"
        )
    return ServedModel(model, None)


async def find_kind(connection: Connection, served: ServedModel) -> CompletionClient:
    """Return a client for the strongest kind of constraint that the server obeys.

    Servers ignore a field that they do not know, so only an answer shows what is obeyed.
    """
    canary = Constraint.from_schema(_CANARY_SCHEMA)
    request = Request(GREETING, canary, _CANARY_SAMPLING, observer=_has_strayed)
    for kind in KINDS[: KINDS.index(PROMPT_ONLY)]:
        if served.program and kind.takes_grammars:
            continue
        client, sent_as = (
            CompletionClient(connection, served.model, kind),
            next(kind.formats(canary)),
        )
        # The server may be of another kind, which would think at length before it strays.
        sent_as = replace(sent_as, fields={**sent_as.fields, "reasoning_effort": "none"})
        try:
            answer = await client.complete_in_format(request, sent_as)
        except RequestError as failure:
            if not failure.is_bad_request:  # A server in trouble must not pass for a weaker kind.
                await client.require_service(request, failure)
            continue
        if "".join(answer.text.split()) == _CANARY_ANSWER:
            return client
    return CompletionClient(connection, served.model, PROMPT_ONLY)


def _size_in(entries: list[Json], name_key: str, names: set[str], size_key: str) -> int | None:
    for entry in entries:
        if isinstance(entry, dict) and str(entry.get(name_key)).lower() in names:
            return size if isinstance(size := entry.get(size_key), int) and size > 0 else None
    return None


def _has_strayed(text: str) -> bool:
    return not _CANARY_ANSWER.startswith("".join(text.split()))


def _context(entry: Json) -> int | None:
    """Read a listed model's context size, under the names of vLLM, llama-server and OpenRouter."""
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    sizes = (entry.get("max_model_len"), meta.get("n_ctx"), entry.get("context_length"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)
