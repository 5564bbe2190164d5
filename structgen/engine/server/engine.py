"""The `Engine` for a server, and the probes that find out its model and its kind."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent import futures
from itertools import count
from typing import NamedTuple, TypeVar

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import (
    THINK_CLOSE,
    Completion,
    EngineSettings,
    FinishReason,
    Prompt,
    Request,
    Sampling,
)
from structgen.engine.server.address import ServerAddress
from structgen.engine.server.client import GREETING, CompletionClient
from structgen.engine.server.connection import Connection, RequestError, RetryPolicy
from structgen.engine.server.kinds import KINDS, PROMPT_ONLY, kind_named
from structgen.engine.server.requests import check_request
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


Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # Between polls, documents that were slow to come get their turn.
_ASSUMED_CONTEXT = 32_768


class ServerEngine:
    """Sends requests from an event loop on a thread of its own, where observers run too.

    Of the settings, only `ctx_size` and `parallel` apply.
    """

    controls_decoding = False
    can_think = False
    thought_end = THINK_CLOSE

    def __init__(
        self,
        address: ServerAddress,
        model: str | None,
        kind: str | None,
        settings: EngineSettings,
        retry_policy: RetryPolicy = RetryPolicy(),  # noqa: B008  (it is frozen)
    ) -> None:
        chosen = kind_named(kind) if kind else None
        self._connection = connection = Connection(address, retry_policy)
        self._tickets = count()
        self._pending: dict[int, futures.Future[Completion]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            model, context = self._wait_for(find_model(connection, model))
            self._client = (
                CompletionClient(connection, model, chosen)
                if chosen
                else self._wait_for(find_kind(connection, model))
            )
        except BaseException:
            self.close()
            raise
        found = self._client.kind
        self.name = address.naming(model, found.name)
        self.capacity = settings.parallel or found.parallel
        self.context_limit = settings.ctx_size or context or _ASSUMED_CONTEXT
        self._is_limit_ours = settings.ctx_size is not None

    def accepts_images(self, *, asked: bool) -> bool:
        return asked

    def render(self, prompt: Prompt) -> str:
        return self._wait_for(self._client.tokenizer.render(prompt))

    def count_tokens(self, prompt: Prompt) -> int:
        return self._wait_for(self._client.tokenizer.count(prompt))

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        check_request(request, self._client.kind)
        ticket = next(self._tickets)
        self._pending[ticket] = asyncio.run_coroutine_threadsafe(self._answer(request), self._loop)
        return ticket

    def poll(self) -> list[tuple[int, Completion]]:
        """Return the finished completions. A request's error is raised only after those."""
        futures.wait(self._pending.values(), _POLL_SECONDS, futures.FIRST_COMPLETED)
        done = [ticket for ticket, future in self._pending.items() if future.done()]
        answered = [ticket for ticket in done if not self._pending[ticket].exception()]
        return [(ticket, self._pending.pop(ticket).result()) for ticket in answered or done]

    def cancel(self, ticket: int) -> None:
        if future := self._pending.pop(ticket, None):
            future.cancel()

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait_for(self._shut_down())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _answer(self, request: Request) -> Completion:
        """Get a completion. A prompt over `ctx_size` is not sent: a server may cut it silently."""
        if self._is_limit_ours:
            tokens = await self._client.tokenizer.count(request.prompt)
            if tokens >= self.context_limit:
                return Completion("", FinishReason.TOO_LONG, tokens)
        return await self._client.answer(request)

    async def _shut_down(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._loop.shutdown_asyncgens()
        await self._connection.close()

    def _wait_for(self, work: Coroutine[None, None, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


class ServedModel(NamedTuple):
    """A model's name and context size on a server. Each is None if the server does not say."""

    model: str | None
    context: int | None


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
    return ServedModel(name or only, _context(entries.get(only or name or "", {})))


async def find_kind(connection: Connection, model: str | None) -> CompletionClient:
    """Return a client for the strongest kind of constraint that the server obeys.

    Servers ignore a field that they do not know, so only an answer shows what is obeyed.
    """
    canary = Constraint.from_schema(_CANARY_SCHEMA)
    request = Request(GREETING, canary, _CANARY_SAMPLING, observer=_has_strayed)
    for kind in KINDS[: KINDS.index(PROMPT_ONLY)]:
        client = CompletionClient(connection, model, kind)
        try:
            answer = await client.complete_in_format(request, next(kind.formats(canary)))
        except RequestError as failure:
            if not failure.is_bad_request:  # A server in trouble must not pass for a weaker kind.
                await client.require_service(request, failure)
            continue
        if "".join(answer.text.split()) == _CANARY_ANSWER:
            return client
    return CompletionClient(connection, model, PROMPT_ONLY)


def _has_strayed(text: str) -> bool:
    return not _CANARY_ANSWER.startswith("".join(text.split()))


def _context(entry: Json) -> int | None:
    """Read a listed model's context size, under the names of vLLM, llama-server and OpenRouter."""
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    sizes = (entry.get("max_model_len"), meta.get("n_ctx"), entry.get("context_length"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)
