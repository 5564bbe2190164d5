"""Finds out which model a server has, and which constraints it obeys."""

from typing import NamedTuple

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Request, Sampling
from structgen.engine.server.completions import GREETING, Completions
from structgen.engine.server.connection import Connection
from structgen.engine.server.kinds import KINDS, PROMPT_ONLY
from structgen.engine.server.refusals import RefusedError
from structgen.errors import UsageError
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


class Served(NamedTuple):
    """Either is None where the server does not say."""

    model: str | None
    context: int | None


async def find_model(connection: Connection, name: str | None) -> Served:
    """With no name, it is the server's only model."""
    listed = (await connection.optional("models")).get("data")
    entries = {
        str(entry["id"]): entry
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, dict) and "id" in entry
        if not connection.address.is_betrayed_by(str(entry["id"]))
    }
    if name is None and len(entries) > 1:
        names = ", ".join(list(entries)[:_NAMES_SHOWN])
        raise UsageError(
            f"The server has {len(entries)} models.",
            hint=f"Name one with --model, such as {names}.",
        )
    only = next(iter(entries)) if len(entries) == 1 else None
    return Served(name or only, _context(entries.get(only or name or "", {})))


async def find_kind(connection: Connection, model: str | None) -> Completions:
    """Servers ignore a field that they do not know, so only an answer shows what is obeyed."""
    canary = Constraint.from_schema(_CANARY_SCHEMA)
    request = Request(GREETING, canary, _CANARY_SAMPLING, observer=_has_strayed)
    for kind in KINDS[: KINDS.index(PROMPT_ONLY)]:
        completions = Completions(connection, model, kind)
        try:
            answer = await completions.in_form(request, next(kind.forms(canary)))
        except RefusedError as refusal:
            if not refusal.is_objection:  # A server in trouble must not pass for a weaker kind.
                await completions.require_service(request, refusal)
            continue
        if "".join(answer.text.split()) == _CANARY_ANSWER:
            return completions
    return Completions(connection, model, PROMPT_ONLY)


def _has_strayed(text: str) -> bool:
    return not _CANARY_ANSWER.startswith("".join(text.split()))


def _context(entry: Json) -> int | None:
    """Under the names of vLLM, llama-server and OpenRouter."""
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    sizes = (entry.get("max_model_len"), meta.get("n_ctx"), entry.get("context_length"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)
