"""Finds the limits that a server does not state: its real context, and its room for requests."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from structgen.engine.protocol import Completion, FinishReason, Prompt
from structgen.engine.server.connection import RequestError
from structgen.engine.server.tokenizer import estimated_tokens, fewest_tokens

Result = TypeVar("Result")

Measure = Callable[[Prompt], Awaitable[int | None]]
"""Sends a prompt, and returns the tokens reported for it, or None if it is refused as too long."""

_ASSUMED_CONTEXT = 32_768
_SMALLEST_USUAL_CONTEXT = 2048
_SMALLEST_CONTEXT = 256
_USUAL_MULTIPLE = 512
_PADDING = " x" * 32
_SUCCESSES_TO_GROW = 32


class ContextGuard:
    """Keeps track of how long a prompt a server takes, and notices when it cuts one silently.

    Ollama, for one, drops the earlier messages and then the start of the last, and answers 200.
    The only sign is the `prompt_tokens` that it reports.

    `stated` is the context size that the server gives, and `limit` is the size to plan by.
    `measure` is None for a server that is known to refuse a long prompt.
    """

    def __init__(
        self, stated: int | None, measure: Measure | None, *, assumed: int | None = None
    ) -> None:
        self.limit = stated or assumed or _ASSUMED_CONTEXT
        self._stated = stated
        self._measure = measure

    async def checked(self, prompt: Prompt, completion: Completion) -> Completion:
        """Return the completion, unless the model did not have the whole prompt before it."""
        finish_reason, read = completion.finish_reason, completion.prompt_tokens
        if finish_reason is FinishReason.TOO_LONG:
            self._lower(read, read)
        if finish_reason in (FinishReason.TOO_LONG, FinishReason.REFUSED, FinishReason.TIMEOUT):
            return completion
        ours = estimated_tokens(prompt)
        # The count comes last in a stream, so it is missing where we hung up at a stop text.
        may_be_cut = ours >= (self._stated or _SMALLEST_USUAL_CONTEXT)
        if not read and self._measure and may_be_cut and finish_reason is FinishReason.STOP_TEXT:
            read = await self._measure(prompt) or 0
        if await self._was_cut(prompt, ours, read):
            # Where whole messages were dropped, what is left says little about the context.
            self._lower(ours, read if len(prompt.messages) == 1 else ours)
            part = f"only {read:,} tokens" if read else "only part"
            said = (
                f"The server read {part} of a prompt of about {max(ours, read):,}, since its "
                "context is too small (Ollama's is set by OLLAMA_CONTEXT_LENGTH)."
            )
            return Completion("", FinishReason.TOO_LONG, ours, message=said)
        used = read + completion.completion_tokens
        if self._measure and self._stated and used > self._stated + 1:
            # To go on writing, the server has forgotten the start of the prompt.
            return replace(completion, finish_reason=FinishReason.CONTEXT_FULL)
        return completion

    async def _was_cut(self, prompt: Prompt, ours: int, read: int) -> bool:
        stated, words = self._stated, fewest_tokens(prompt)
        is_over = stated is not None and ours >= stated
        if not read:
            return is_over and self._measure is not None
        if read + 64 < words * 3 // 4:
            return True
        # A server cuts to its context or to half of it, and few contexts are not round numbers.
        is_round = read > _SMALLEST_CONTEXT and (read + 8) % _USUAL_MULTIPLE <= 16
        is_at_limit = stated is not None and min(stated - read, abs(stated // 2 - read)) <= 8
        if not (self._measure and (is_over or is_round or is_at_limit or read < words)):
            return False
        # A prompt that was read whole counts more with padding. One that was cut does not.
        padded = await self._measure(_padded(prompt))
        return padded is not None and padded < read + len(_PADDING.split()) // 2

    def _lower(self, failed: int, most: int) -> None:
        """Lower the limit if it let through a prompt of `failed` tokens. At most `most` fit."""
        if failed <= self.limit:
            self.limit = min(self.limit, max(min(most, failed * 3 // 4), _SMALLEST_CONTEXT))


class ConcurrencyLimit:
    """Sends fewer requests at once to a llama-server whose slots have filled their shared cache.

    It fails every request that is under way when that happens, though each may fit by itself.
    """

    def __init__(self) -> None:
        self._most: int | None = None
        self._active = self._successes = 0
        self._changed = asyncio.Condition()

    async def run(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Make the attempt, and make it again in less company for as long as that may help."""
        while True:
            async with self._changed:
                await self._changed.wait_for(lambda: not self._most or self._active < self._most)
                self._active += 1
            most_before = self._most
            try:
                result = await attempt()
            except RequestError as failure:
                if not failure.is_cache_full or most_before == 1:
                    raise
                if self._most == most_before:  # The others that failed with it change nothing.
                    self._most, self._successes = max(1, self._active // 2), 0
            else:
                self._successes += 1
                if self._most and self._successes % _SUCCESSES_TO_GROW == 0:
                    self._most += 1
                return result
            finally:
                self._active -= 1
                async with self._changed:
                    self._changed.notify_all()


def _padded(prompt: Prompt) -> Prompt:
    """Lengthen the first message after the system's, which is the first that a server drops."""
    messages = list(prompt.messages)
    first = next((at for at, each in enumerate(messages) if each.role != "system"), 0)
    messages[first] = replace(messages[first], content=messages[first].content + _PADDING)
    return replace(prompt, messages=tuple(messages))
