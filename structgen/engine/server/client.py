"""Gets a completion or a token count from a server, and tells a bad request from a bad server."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from structgen.engine.protocol import Completion, FinishReason, Message, Prompt, Request, Sampling
from structgen.engine.server.connection import Connection, MalformedReplyError, RequestError
from structgen.engine.server.kinds import LLAMA_SERVER, UNCONSTRAINED, ConstraintFormat, ServerKind
from structgen.engine.server.replies import ReplyParser, events_in
from structgen.engine.server.requests import OptionalFields, body_for, endpoint_for, prompt_fields
from structgen.errors import UsageError, option
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


_TOKEN_ID = re.compile(r"<\[([0-9]+)\]>")
_STRONGEST_BIAS = 100.0  # The API's limit, which is as good as a ban or a command.
_BYTES_PER_TOKEN = 3  # English has four, so an estimate errs on the safe side.
_PIXELS_PER_TOKEN = 28 * 28  # Qwen2-VL's, whose images take the most tokens.

GREETING = Prompt((Message("user", "Say hello."),))


class CompletionClient:
    """Sends requests to one model, and remembers which fields and formats its server refuses."""

    def __init__(self, connection: Connection, model: str | None, kind: ServerKind) -> None:
        self.kind = kind
        self.tokenizer = ServerTokenizer(connection, model, kind)
        self._connection = connection
        self._model = {"model": model} if model else {}
        self._optional_fields = OptionalFields()
        self._refused_formats: WeakKeyDictionary[Constraint, set[str]] = WeakKeyDictionary()

    async def answer(self, request: Request, *, is_last_try: bool = False) -> Completion:
        """Return a completion, or one that says why this document got none.

        Raise ModelError if no request would get an answer, and UsageError if none with these
        options would.
        """
        try:
            answer = await self._in_best_format(request)
        except RequestError as failure:
            if failure.is_overflow:
                return Completion(
                    "", FinishReason.TOO_LONG, await self.tokenizer.count(request.prompt)
                )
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
        bias = await self.tokenizer.bias_by_id(request.sampling.logit_bias)
        body = {**self._model, **body_for(request, self.kind, bias), **sent_as.fields}
        optional = self._optional_fields
        while True:
            attempt = partial(self._attempt, request, sent_as, optional.applied(body))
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
        return replace(reply.answer(is_wrapped=sent_as.is_wrapped), seconds=seconds)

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


class ServerTokenizer:
    """Renders and counts prompts as the server does, as far as it has endpoints for that."""

    def __init__(self, connection: Connection, model: str | None, kind: ServerKind) -> None:
        self._connection = connection
        self._model = {"model": model} if model else {}
        self._kind = kind
        self._ids: dict[str, int] = {}

    async def render(self, prompt: Prompt) -> str:
        """Return the templated prompt, or the messages under their roles if it is not shown."""
        fields = prompt_fields(_without_images(prompt), self._kind)
        if self._kind is LLAMA_SERVER and not prompt.raw:
            fields |= await self._ask("/apply-template", fields)
        if "prompt" in fields:
            return str(fields["prompt"])
        return "\n".join(f"[{each['role']}]\n{each['content']}\n" for each in fields["messages"])

    async def count(self, prompt: Prompt) -> int:
        """Count a prompt's tokens. It is an estimate for images, and without a tokenizer."""
        text = await self.render(prompt)
        if self._kind is LLAMA_SERVER:
            reply = await self._ask("/tokenize", {"content": text, "add_special": True})
        else:
            reply = await self._ask("/tokenize", prompt_fields(_without_images(prompt), self._kind))
        estimate = len(text.encode(errors="replace")) // _BYTES_PER_TOKEN + 1
        pixels = sum(image.width * image.height for image in prompt.images)
        return (len(reply.get("tokens") or ()) or estimate) + pixels // _PIXELS_PER_TOKEN

    async def bias_by_id(self, bias: Mapping[str, float]) -> dict[str, float]:
        """Key a logit bias by token id. A text of several tokens stands for its first."""
        for text in bias.keys() - self._ids.keys():
            self._ids[text] = await self._first_token(text)
        return {
            str(self._ids[text]): max(-_STRONGEST_BIAS, min(amount, _STRONGEST_BIAS))
            for text, amount in bias.items()
        }

    async def _first_token(self, text: str) -> int:
        if by_id := _TOKEN_ID.fullmatch(text):
            return int(by_id[1])
        is_llama = self._kind is LLAMA_SERVER
        fields = {"content": text} if is_llama else {"prompt": text, "add_special_tokens": False}
        match (await self._ask("/tokenize", fields)).get("tokens"):
            case [int(first), *_]:
                return first
        raise UsageError(
            f"{option('logit_bias')} names {text!r}, but this server has no tokenizer.",
            hint="Give the token's id instead, as in <[9891]>.",
        )

    async def _ask(self, endpoint: str, fields: dict[str, Json]) -> dict[str, Json]:
        if not self._kind.takes_grammars:
            return {}
        return await self._connection.optional(endpoint, {**self._model, **fields})


def _without_images(prompt: Prompt) -> Prompt:
    """Return the prompt with each image's description in its place."""
    messages = []
    for message in prompt.messages:
        text = message.content
        for offset, image in reversed(message.images):
            text = f"{text[:offset]}{image}{text[offset:]}"
        messages.append(Message(message.role, text))
    return replace(prompt, messages=tuple(messages))


def _suits(sent_as: ConstraintFormat, request: Request) -> bool:
    """Whether a format can carry the request.

    Only a grammar can hold fields to the document, and a stop text would cut a wrapper open.
    """
    return (
        sent_as.is_grammar
        if request.verbatim
        else not (sent_as.is_wrapped and request.sampling.stop)
    )
