"""Gets a completion from a server, and tells a bad request from a bad server."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from structgen.engine.protocol import Completion, FinishReason, Message, Prompt, Request, Sampling
from structgen.engine.server.connection import Connection, MalformedReplyError, RequestError
from structgen.engine.server.kinds import UNCONSTRAINED, ConstraintFormat, ServerKind
from structgen.engine.server.limits import ConcurrencyLimit
from structgen.engine.server.replies import ReplyParser, events_in
from structgen.engine.server.requests import OptionalFields, body_for, endpoint_for
from structgen.engine.server.tokenizer import ServerTokenizer
from structgen.errors import UsageError
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


_TEMPERATURE_FOR_ANOTHER = 0.8

GREETING = Prompt((Message("user", "Say hello."),))


class CompletionClient:
    """Sends requests to one model, and remembers which fields and formats its server refuses."""

    def __init__(self, connection: Connection, model: str | None, kind: ServerKind) -> None:
        self.kind = kind
        self.tokenizer = ServerTokenizer(connection, model, kind)
        self._connection = connection
        self._model = {"model": model} if model else {}
        self._optional_fields = OptionalFields()
        self._concurrency = ConcurrencyLimit()
        self._refused_formats: WeakKeyDictionary[Constraint, set[str]] = WeakKeyDictionary()

    async def answer(self, request: Request, *, is_last_try: bool = False) -> Completion:
        """Return a completion, or one that says why this document got none.

        Raise ModelError if no request would get an answer, and UsageError if none with these
        options would.
        """
        try:
            answer = await self._in_best_format(request)
        except RequestError as failure:
            if failure.is_overflow or failure.is_cache_full:  # By now it has been sent alone.
                tokens = await self.tokenizer.count(request.prompt)
                said = f"The server has no room for a prompt of about {tokens:,} tokens: {failure}."
                return Completion("", FinishReason.TOO_LONG, tokens, message=said)
            await self.require_service(request, failure)
            if failure.is_transient and not is_last_try:  # The server may only just have come back.
                return await self.answer(request, is_last_try=True)
            said = f"The server gave no answer: {failure}."
            return Completion("", FinishReason.REFUSED, 0, message=said)
        if self._connection.address.leaks_key(answer.text):
            return Completion(
                "", FinishReason.REFUSED, 0, message="The server's answer held the API key."
            )
        return answer

    async def complete_in_format(self, request: Request, sent_as: ConstraintFormat) -> Completion:
        """Send the request in one format, dropping optional fields that the server refuses."""
        # The user must hear if a temperature is refused, but not if it is only our own.
        is_users = request.sampling.temperature > 0
        if request.avoid:  # A server has no beams, so another answer must come by chance.
            warmer = max(request.sampling.temperature, _TEMPERATURE_FOR_ANOTHER)
            request = replace(request, sampling=replace(request.sampling, temperature=warmer))
        bias = await self.tokenizer.bias_by_id(request.sampling.logit_bias)
        body = {**self._model, **body_for(request, self.kind, bias), **sent_as.fields}
        optional = self._optional_fields
        while True:
            sent = optional.applied(body, keep_temperature=is_users)
            attempt = partial(self._concurrency.run, partial(self._attempt, request, sent_as, sent))
            try:
                answer = await self._connection.with_retries(attempt)
            except RequestError as failure:
                if failure.is_overflow and body["max_tokens"]:
                    body["max_tokens"] = None  # The prompt may fit, with less room for an answer.
                elif not failure.is_overflow and (more := optional.after(failure)):
                    optional = more
                else:
                    raise
            else:
                self._optional_fields = optional
                return answer

    async def reported_tokens(self, prompt: Prompt) -> int | None:
        """Return the server's count for a prompt: 0 if it gives none, None if it is too long."""
        request = Request(prompt, sampling=Sampling(max_tokens=16))
        try:
            return (await self.complete_in_format(request, UNCONSTRAINED)).prompt_tokens
        except RequestError as failure:
            return None if failure.is_overflow else 0

    async def require_service(self, request: Request, failure: RequestError) -> None:
        """Raise unless a greeting is answered under the same options, which blames the document."""
        if failure.is_rate_limit:
            raise self._connection.unusable(failure)
        prompt = replace(GREETING, raw=request.prompt.raw, thought=request.prompt.thought)
        try:
            await self._greet(prompt, request.sampling)
        except RequestError as again:
            if again.is_bad_request:
                with suppress(RequestError):
                    await self._greet(GREETING, Sampling(max_tokens=16))
                    raise UsageError(f"The server refuses these options: {again}.") from None
            raise self._connection.unusable(again) from None

    async def _in_best_format(self, request: Request) -> Completion:
        """Send the request in the best format that the server accepts for its constraint."""
        if request.constraint is None:
            return await self.complete_in_format(request, UNCONSTRAINED)
        formats = [
            sent_as for sent_as in self.kind.formats(request.constraint) if _suits(sent_as, request)
        ]
        known = self._refused_formats.setdefault(request.constraint, set())
        refused = set(known)
        for sent_as in formats:
            if sent_as.name in refused:
                continue
            try:
                answer = await self.complete_in_format(request, sent_as)
            except RequestError as failure:
                if sent_as is formats[-1] or failure.is_overflow or not failure.is_bad_request:
                    raise
                refused.add(sent_as.name)
            else:
                known |= refused  # Only now is it clear that the document was not at fault.
                break
        message = (
            f"The server refused {formats[0].name}, and was sent {sent_as.name}." if refused else ""
        )
        return replace(answer, message=message)

    async def _attempt(self, request: Request, sent_as: ConstraintFormat, body: Json) -> Completion:
        reply, started = ReplyParser(request), time.monotonic()
        try:
            async with asyncio.timeout(request.sampling.timeout):
                await self._receive(reply, endpoint_for(request.prompt), body)
        except TimeoutError:
            reply.finish_reason = FinishReason.TIMEOUT
        seconds = time.monotonic() - started
        if reply.finish_reason is FinishReason.TIMEOUT and reply.is_empty:
            await self._connection.require_alive()
        return replace(reply.answer(sent_as), seconds=seconds)

    async def _receive(self, reply: ReplyParser, endpoint: str, body: Json) -> None:
        is_whole = False
        async with self._connection.exchange(endpoint, body) as response:
            async for event in events_in(response):
                is_whole = event is None
                if not is_whole and reply.take(event):
                    return
        if is_whole and reply.is_empty and not reply.finish_reason:
            raise MalformedReplyError
        if not (is_whole or reply.finish_reason):
            raise RequestError(None, "Its reply broke off")

    async def _greet(self, prompt: Prompt, sampling: Sampling) -> None:
        first_word_only = Request(prompt, sampling=sampling, observer=lambda text: True)
        await self.complete_in_format(first_word_only, UNCONSTRAINED)


def _suits(sent_as: ConstraintFormat, request: Request) -> bool:
    """Whether a format can carry the request.

    Only a grammar can hold fields to the document, and a stop text would cut a wrapper open.
    """
    return (
        sent_as.is_grammar
        if request.verbatim
        else not (sent_as.is_wrapped and request.sampling.stop)
    )
