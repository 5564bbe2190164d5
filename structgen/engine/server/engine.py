"""The `Engine` that sends its requests to a server, from an event loop on a thread of its own."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent import futures
from itertools import count
from typing import TypeVar

from structgen.engine.protocol import Completion, FinishReason, Prompt, Request
from structgen.engine.server.address import Address
from structgen.engine.server.bodies import check_request
from structgen.engine.server.completions import Completions
from structgen.engine.server.connection import Connection, Patience
from structgen.engine.server.discovery import find_kind, find_model
from structgen.engine.server.kinds import kind_named
from structgen.engine.settings import Settings

Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # Between polls, documents that were slow to come get their turn.
_ASSUMED_CONTEXT = 32_768


class ServerEngine:
    """Of the settings, only `ctx_size` and `parallel` apply. Observers run on the loop's thread."""

    controls_decoding = False
    can_think = False

    def __init__(
        self,
        address: Address,
        model: str | None,
        kind: str | None,
        settings: Settings,
        patience: Patience = Patience(),  # noqa: B008  (it is frozen)
    ) -> None:
        chosen = kind_named(kind) if kind else None
        self._connection = connection = Connection(address, patience)
        self._tickets = count()
        self._pending: dict[int, futures.Future[Completion]] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            model, context = self._wait_for(find_model(connection, model))
            self._completions = (
                Completions(connection, model, chosen)
                if chosen
                else self._wait_for(find_kind(connection, model))
            )
        except BaseException:
            self.close()
            raise
        found = self._completions.kind
        self.name = address.naming(model, found.name)
        self.capacity = settings.parallel or found.parallel
        self.context_limit = settings.ctx_size or context or _ASSUMED_CONTEXT
        self._is_limit_ours = settings.ctx_size is not None

    def accepts_images(self, *, asked: bool) -> bool:
        return asked

    def render(self, prompt: Prompt) -> str:
        return self._wait_for(self._completions.tokenizer.render(prompt))

    def count_tokens(self, prompt: Prompt) -> int:
        return self._wait_for(self._completions.tokenizer.count(prompt))

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        check_request(request, self._completions.kind)
        ticket = next(self._tickets)
        self._pending[ticket] = asyncio.run_coroutine_threadsafe(self._answer(request), self._loop)
        return ticket

    def poll(self) -> list[tuple[int, Completion]]:
        """Raises a request's error only once the finished answers have been handed over."""
        futures.wait(self._pending.values(), _POLL_SECONDS, futures.FIRST_COMPLETED)
        done = [ticket for ticket, future in self._pending.items() if future.done()]
        answered = [ticket for ticket in done if not self._pending[ticket].exception()]
        return [(ticket, self._pending.pop(ticket).result()) for ticket in answered or done]

    def cancel(self, ticket: int) -> None:
        if future := self._pending.pop(ticket, None):
            future.cancel()

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait_for(self._hang_up())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _answer(self, request: Request) -> Completion:
        """Some servers cut a long prompt without a word, which --ctx-size is the way to prevent."""
        if self._is_limit_ours:
            tokens = await self._completions.tokenizer.count(request.prompt)
            if tokens >= self.context_limit:
                return Completion("", FinishReason.TOO_LONG, tokens)
        return await self._completions.answer(request)

    async def _hang_up(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._loop.shutdown_asyncgens()
        await self._connection.close()

    def _wait_for(self, work: Coroutine[None, None, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
