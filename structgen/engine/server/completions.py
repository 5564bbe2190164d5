"""Sees one request through to an answer, and tells a bad request from a bad server."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from structgen.engine.protocol import Completion, FinishReason, Message, Prompt, Request, Sampling
from structgen.engine.server.bodies import body_for, endpoint_for
from structgen.engine.server.concessions import Concessions
from structgen.engine.server.connection import Connection
from structgen.engine.server.events import events_in
from structgen.engine.server.kinds import UNCONSTRAINED, Form, Kind
from structgen.engine.server.refusals import MalformedError, RefusedError
from structgen.engine.server.replies import Reply
from structgen.engine.server.tokenizer import Tokenizer
from structgen.errors import UsageError
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

GREETING = Prompt((Message("user", "Say hello."),))


class Completions:
    def __init__(self, connection: Connection, model: str | None, kind: Kind) -> None:
        self.kind = kind
        self.tokenizer = Tokenizer(connection, model, kind)
        self._connection = connection
        self._model = {"model": model} if model else {}
        self._concessions = Concessions()
        self._refused_forms: WeakKeyDictionary[Constraint, set[str]] = WeakKeyDictionary()

    async def answer(self, request: Request, *, is_last_try: bool = False) -> Completion:
        """Raises ModelError where no request would get an answer, UsageError where no such one."""
        try:
            answer = await self._in_best_form(request)
        except RefusedError as refusal:
            if refusal.is_overflow:
                return Completion(
                    "", FinishReason.TOO_LONG, await self.tokenizer.count(request.prompt)
                )
            await self.require_service(request, refusal)
            if refusal.may_pass and not is_last_try:  # The server may only just have come back.
                return await self.answer(request, is_last_try=True)
            said = f"The server gave no answer: {refusal}."
            return Completion("", FinishReason.REFUSED, 0, message=said)
        if self._connection.address.is_betrayed_by(answer.text):
            return Completion(
                "", FinishReason.REFUSED, 0, message="The server's answer held the API key."
            )
        return answer

    async def in_form(self, request: Request, form: Form) -> Completion:
        """Gives up what the server will not take and the request can spare. Raises RefusedError."""
        bias = await self.tokenizer.bias_by_id(request.sampling.logit_bias)
        body = {**self._model, **body_for(request, self.kind, bias), **form.fields}
        concessions = self._concessions
        while True:
            attempt = partial(self._attempt, request, form, concessions.applied(body))
            try:
                answer = await self._connection.patiently(attempt)
            except RefusedError as refusal:
                if refusal.is_overflow and body["max_tokens"]:
                    body["max_tokens"] = None  # The prompt may fit, with less room for an answer.
                elif not refusal.is_overflow and (more := concessions.after(refusal)):
                    concessions = more
                else:
                    raise
            else:
                self._concessions = concessions
                return answer

    async def require_service(self, request: Request, refusal: RefusedError) -> None:
        """Blames the document only if a greeting gets an answer under the same options."""
        if refusal.is_throttling:
            raise self._connection.unusable(refusal)
        prompt = replace(GREETING, raw=request.prompt.raw, thought=request.prompt.thought)
        try:
            await self._greet(prompt, request.sampling)
        except RefusedError as again:
            if again.is_objection:
                with suppress(RefusedError):
                    await self._greet(GREETING, Sampling(max_tokens=16))
                    raise UsageError(f"The server refuses these options: {again}.") from None
            raise self._connection.unusable(again) from None

    async def _in_best_form(self, request: Request) -> Completion:
        if request.constraint is None:
            return await self.in_form(request, UNCONSTRAINED)
        forms = [form for form in self.kind.forms(request.constraint) if _suits(form, request)]
        known = self._refused_forms.setdefault(request.constraint, set())
        refused = set(known)
        for form in forms:
            if form.name in refused:
                continue
            try:
                answer = await self.in_form(request, form)
            except RefusedError as refusal:
                if form is forms[-1] or refusal.is_overflow or not refusal.is_objection:
                    raise
                refused.add(form.name)
            else:
                known |= refused  # Only now is it clear that the document was not at fault.
                break
        message = (
            f"The server refused {forms[0].name}, and was sent {form.name}." if refused else ""
        )
        return replace(answer, message=message)

    async def _attempt(self, request: Request, form: Form, body: Json) -> Completion:
        reply, started = Reply(request), time.monotonic()
        try:
            async with asyncio.timeout(request.sampling.timeout):
                await self._receive(reply, endpoint_for(request.prompt), body)
        except TimeoutError:
            reply.finish_reason = FinishReason.TIMEOUT
        seconds = time.monotonic() - started
        if reply.finish_reason is FinishReason.TIMEOUT and reply.is_empty:
            await self._connection.require_life()
        return replace(reply.answer(is_wrapped=form.is_wrapped), seconds=seconds)

    async def _receive(self, reply: Reply, endpoint: str, body: Json) -> None:
        is_whole = False
        async with self._connection.exchange(endpoint, body) as response:
            async for event in events_in(response):
                is_whole = event is None
                if not is_whole and reply.take(event):
                    return
        if is_whole and reply.is_empty and not reply.finish_reason:
            raise MalformedError
        if not (is_whole or reply.finish_reason):
            raise RefusedError(None, "Its reply broke off")

    async def _greet(self, prompt: Prompt, sampling: Sampling) -> None:
        first_word_only = Request(prompt, sampling=sampling, observer=lambda text: True)
        await self.in_form(first_word_only, UNCONSTRAINED)


def _suits(form: Form, request: Request) -> bool:
    """A schema knows nothing of the document, and a stop text would cut a wrapper open."""
    return form.is_grammar if request.verbatim else not (form.is_wrapped and request.sampling.stop)
