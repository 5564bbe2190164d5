"""The `Engine` that sends its requests to an OpenAI-compatible server."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent import futures
from itertools import count
from typing import TypeVar

from structgen.engine.protocol import (
    THINK_CLOSE,
    Completion,
    EngineSettings,
    FinishReason,
    Prompt,
    Request,
)
from structgen.engine.server.address import ServerAddress
from structgen.engine.server.client import GREETING, CompletionClient
from structgen.engine.server.connection import Connection, RetryPolicy
from structgen.engine.server.discovery import ServedModel, find_kind, find_loaded, find_model
from structgen.engine.server.kinds import ServerKind, kind_named
from structgen.engine.server.limits import ContextGuard
from structgen.engine.server.requests import check_request

Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # Between polls, documents that were slow to come get their turn.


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
            served, self._client = self._wait_for(_discover(connection, model, chosen))
        except BaseException:
            self.close()
            raise
        found = self._client.kind
        self.name = address.naming(served.model, found.name)
        self.capacity = settings.parallel or found.parallel
        self._ctx_size = settings.ctx_size
        # The servers that take grammars refuse a prompt that is too long.
        measure = None if found.takes_grammars else self._client.reported_tokens
        self._guard = ContextGuard(served.context, measure, assumed=settings.ctx_size)

    @property
    def context_limit(self) -> int:
        return min(self._guard.limit, self._ctx_size or self._guard.limit)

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
        """Get a completion of the whole prompt. One that is over `ctx_size` is not even sent."""
        if self._ctx_size:
            tokens = await self._client.tokenizer.count(request.prompt)
            if tokens >= self._ctx_size:
                return Completion("", FinishReason.TOO_LONG, tokens)
        return await self._guard.checked(request.prompt, await self._client.answer(request))

    async def _shut_down(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._loop.shutdown_asyncgens()
        await self._connection.close()

    def _wait_for(self, work: Coroutine[None, None, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


async def _discover(
    connection: Connection, model: str | None, kind: ServerKind | None
) -> tuple[ServedModel, CompletionClient]:
    served = await find_model(connection, model)
    if kind:
        client = CompletionClient(connection, served.model, kind)
    else:
        client = await find_kind(connection, served)
    if served.program and not served.context:
        if kind:  # No probe has made the server load the model.
            await client.reported_tokens(GREETING)
        served = await find_loaded(connection, served.model)
    return served, client
