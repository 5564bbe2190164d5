"""Parses a server's reply, streamed or whole, into a `Completion`."""

import codecs
import json
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from http import HTTPStatus
from itertools import accumulate
from typing import NamedTuple

import httpx

from structgen.constraints.text import GrammarConstraint, RegexConstraint
from structgen.engine.protocol import (
    THINK_CLOSE,
    THINK_OPEN,
    Completion,
    DecodeStep,
    FinishReason,
    Request,
)
from structgen.engine.server.connection import MalformedReplyError, RequestError, described
from structgen.engine.server.dialects import WRAPPER_KEY, without_added_nulls
from structgen.engine.server.kinds import ConstraintFormat
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import value_spans

_THOUGHT = re.compile(rf"\s*{THINK_OPEN}.*?{THINK_CLOSE}\s*", re.DOTALL)
_LONGEST_TOKEN = 256


class _Token(NamedTuple):
    data: bytes
    logprob: float
    preferred: str | None


async def events_in(response: httpx.Response) -> AsyncIterator[Json]:
    """Yield the JSON values of an event stream or a plain body, and None at a proper end."""
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield _parsed(await response.aread())
        yield None
        return
    async for line in _lines(response):
        name, _, data = line.partition(b":")
        if name == b"error":
            raise RequestError(None, data.decode(errors="replace"))
        if name == b"data" and (data := data.strip()):
            yield None if data == b"[DONE]" else _parsed(data)


class ReplyParser:
    """Gathers a reply's events. The server, a stop text or the observer sets `finish_reason`."""

    def __init__(self, request: Request) -> None:
        self.finish_reason: FinishReason | None = None
        self._request = request
        self._text = self._reasoning = ""
        self._steps: list[DecodeStep] = []
        self._pieces = 0
        self._read = self._written = 0

    def take(self, event: Json) -> bool:
        """Add an event, and return whether the rest is unwanted. May raise RequestError."""
        start = len(self._text)
        try:
            self._take_event(event)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise MalformedReplyError from None
        if finish_reason := self._early_finish(start):
            self.finish_reason = finish_reason
        return finish_reason is not None

    @property
    def is_empty(self) -> bool:
        return not self._pieces

    def answer(self, sent_as: ConstraintFormat) -> Completion:
        finish_reason = self.finish_reason or FinishReason.COMPLETE
        if (
            finish_reason is FinishReason.MAX_TOKENS
            and 0 < self._written < self._request.sampling.max_tokens
        ):
            finish_reason = FinishReason.CONTEXT_FULL
        written = self._written or len(self._steps) or self._pieces
        answer = Completion(
            self._text, finish_reason, self._read, tuple(self._steps), reported_tokens=written
        )
        thought = _THOUGHT.match(answer.text) if self._strips_thought else None
        if thought:
            answer = _narrowed(answer, answer.text[thought.end() :])
        # LM Studio holds a thinking model to the schema from its first token, inside its reasoning.
        if sent_as.fields and not answer.text.strip() and _is_json(self._reasoning):
            answer = replace(answer, text=self._reasoning.strip(), steps=())
        if sent_as.is_wrapped or sent_as.nullable_for is not None:
            return _restored(answer, self._request, sent_as)
        return answer

    @property
    def _strips_thought(self) -> bool:
        """Whether to cut a leading thinking block, which some servers leave in the text."""
        prompt, constraint = self._request.prompt, self._request.constraint
        may_ask_for_it = isinstance(constraint, GrammarConstraint | RegexConstraint)
        return prompt.thought is None and not prompt.raw and not may_ask_for_it

    def _take_event(self, event: Json) -> None:
        if error := event.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            is_status = isinstance(code, int) and code >= HTTPStatus.BAD_REQUEST
            raise RequestError(code if is_status else None, described(error))
        if usage := event.get("usage"):
            self._read = int(usage.get("prompt_tokens") or 0)
            self._written = int(usage.get("completion_tokens") or 0)
        for choice in (event.get("choices") or ())[:1]:
            self._take_choice(choice)

    def _take_choice(self, choice: Json) -> None:
        said = choice.get("delta") or choice.get("message") or {}
        text = said.get("content") or choice.get("text") or ""
        reasoning = said.get("reasoning_content") or said.get("reasoning") or ""
        reason = choice.get("finish_reason")
        if said.get("refusal") or reason == "content_filter":
            raise RequestError(HTTPStatus.OK, "The model or its content filter declined to answer")
        if reason in ("error", "abort"):
            raise RequestError(None, "The server broke off its answer")
        self._pieces += bool(text or reasoning)
        self._reasoning += reasoning
        if self._request.prompt.thought is not None:
            self._add(reasoning + text, [])
        elif text or not reasoning:
            self._add(text, list(_tokens(choice.get("logprobs") or {})))
        if reason:
            self.finish_reason = (
                FinishReason.MAX_TOKENS if reason.endswith("length") else FinishReason.COMPLETE
            )

    def _add(self, text: str, tokens: list[_Token]) -> None:
        start, sampling = len(self._text), self._request.sampling
        self._text += text.encode(errors="replace").decode()
        # Only on the greedy path does passing over the favourite mean that the grammar refused it.
        is_greedy = not sampling.temperature and not sampling.logit_bias
        self._steps += _steps(start, text, tokens, is_greedy)

    def _early_finish(self, start: int) -> FinishReason | None:
        """Check the observer and the stop texts, which a server would cut from the answer."""
        sampling, observer = self._request.sampling, self._request.observer
        if (end := sampling.end_of_stop_text(self._text, start)) is not None:
            self._text = self._text[:end]
            return FinishReason.STOP_TEXT
        if len(self._text) > _LONGEST_TOKEN * sampling.max_tokens:
            return FinishReason.MAX_TOKENS
        has_grown = len(self._text) > start
        return FinishReason.HALTED if has_grown and observer and observer(self._text) else None


def _tokens(logprobs: Json) -> Iterator[_Token]:
    """Read log-probabilities in the layout of a chat, or the older one of a plain completion."""
    older = zip(logprobs.get("tokens") or (), logprobs.get("token_logprobs") or (), strict=False)
    entries = logprobs.get("content") or [{"token": text, "logprob": n} for text, n in older]
    for entry in entries:
        if entry.get("logprob") is not None:
            top = max(entry.get("top_logprobs") or [entry], key=lambda each: each["logprob"])
            data = bytes(entry.get("bytes") or entry["token"].encode(errors="replace"))
            is_passed_over = top["logprob"] > entry["logprob"]
            yield _Token(data, float(entry["logprob"]), top["token"] if is_passed_over else None)


def _steps(start: int, text: str, tokens: list[_Token], is_greedy: bool) -> Iterator[DecodeStep]:
    """Place each token in the text. If the tokens do not spell it, each spans all of it."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    pieces = [decoder.decode(token.data) for token in tokens]
    borders = list(accumulate(map(len, pieces), initial=start))
    is_spelled = "".join(pieces) == text
    for index, token in enumerate(tokens):
        first, last = borders[index : index + 2] if is_spelled else (start, start + len(text))
        yield DecodeStep(first, last, token.logprob, token.preferred if is_greedy else None)


def _is_json(text: str) -> bool:
    try:
        exact_json.loads(text)
    except ValueError:
        return False
    return True


def _restored(answer: Completion, request: Request, sent_as: ConstraintFormat) -> Completion:
    """Undo what the format changed in the schema. Any other text is left for validation."""
    try:
        value = exact_json.loads(answer.text)
        if sent_as.nullable_for is not None:
            value = without_added_nulls(value, sent_as.nullable_for, sent_as.nullable_for)
        value = value[WRAPPER_KEY] if sent_as.is_wrapped else value
    except (ValueError, LookupError, TypeError):
        return answer
    if isinstance(value, str) and request.constraint and not request.constraint.is_json:
        return _narrowed(answer, value)
    text, wrapper = exact_json.dumps(value), (WRAPPER_KEY,) * sent_as.is_wrapped
    written = {span.path: span for span in value_spans(answer.text)}
    steps: list[DecodeStep] = []
    for new in value_spans(text):
        if old := written.get(wrapper + new.path):
            steps += (
                replace(step, start=new.start, end=new.end)
                for step in answer.steps
                if step.end > old.start and step.start < old.end
            )
    return replace(answer, text=text, steps=tuple(steps))


def _narrowed(answer: Completion, text: str) -> Completion:
    """Replace a completion's text by a part of it, keeping the steps that wrote that part."""
    start = answer.text.rfind(text)
    steps = (
        replace(step, start=max(0, step.start - start), end=min(len(text), step.end - start))
        for step in answer.steps
        if start >= 0 and step.end > start and step.start < start + len(text)
    )
    return replace(answer, text=text, steps=tuple(steps))


def _parsed(data: bytes) -> Json:
    try:
        return json.loads(data) or {}
    except (ValueError, RecursionError):
        raise MalformedReplyError from None


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Split a stream at newlines only: httpx also splits at U+2028, which JSON text may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
    if rest.endswith(b"[DONE]"):
        yield rest
