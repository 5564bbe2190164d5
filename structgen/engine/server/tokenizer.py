"""A prompt's text and tokens as the server sees them, as far as it will tell."""

import re
from collections.abc import Mapping
from dataclasses import replace

from structgen.engine.protocol import Message, Prompt
from structgen.engine.server.bodies import prompt_fields
from structgen.engine.server.connection import Connection
from structgen.engine.server.kinds import LLAMA_SERVER, Kind
from structgen.errors import UsageError
from structgen.text.exact_json import Json

_TOKEN_ID = re.compile(r"<\[([0-9]+)\]>")
_STRONGEST_BIAS = 100.0  # The API's limit, which is as good as a ban or a command.
_BYTES_PER_TOKEN = 3  # English has four, so an estimate errs on the safe side.
_PIXELS_PER_TOKEN = 28 * 28  # Qwen2-VL's, which is among the fewest.


class Tokenizer:
    def __init__(self, connection: Connection, model: str | None, kind: Kind) -> None:
        self._connection = connection
        self._model = {"model": model} if model else {}
        self._kind = kind
        self._ids: dict[str, int] = {}

    async def render(self, prompt: Prompt) -> str:
        """The messages under their roles, where the server does not show its template."""
        fields = prompt_fields(_in_words(prompt), self._kind)
        if self._kind is LLAMA_SERVER and not prompt.raw:
            fields |= await self._ask("/apply-template", fields)
        if "prompt" in fields:
            return str(fields["prompt"])
        return "\n".join(f"[{each['role']}]\n{each['content']}\n" for each in fields["messages"])

    async def count(self, prompt: Prompt) -> int:
        """An estimate, where the server cannot tokenize or there are images."""
        text = await self.render(prompt)
        if self._kind is LLAMA_SERVER:
            reply = await self._ask("/tokenize", {"content": text, "add_special": True})
        else:
            reply = await self._ask("/tokenize", prompt_fields(_in_words(prompt), self._kind))
        estimate = len(text.encode(errors="replace")) // _BYTES_PER_TOKEN + 1
        pixels = sum(image.width * image.height for image in prompt.images)
        return (len(reply.get("tokens") or ()) or estimate) + pixels // _PIXELS_PER_TOKEN

    async def bias_by_id(self, bias: Mapping[str, float]) -> dict[str, float]:
        """As here, a text of several tokens is biased by its first."""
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
            f"--logit-bias names {text!r}, but this server does not turn text into tokens.",
            hint="Give the token's id instead, as in --logit-bias '<[9891]>=-5'.",
        )

    async def _ask(self, endpoint: str, fields: dict[str, Json]) -> dict[str, Json]:
        if not self._kind.takes_grammars:
            return {}
        return await self._connection.optional(endpoint, {**self._model, **fields})


def _in_words(prompt: Prompt) -> Prompt:
    """With each image's description in its place."""
    messages = []
    for message in prompt.messages:
        text = message.content
        for offset, image in reversed(message.images):
            text = f"{text[:offset]}{image}{text[offset:]}"
        messages.append(Message(message.role, text))
    return replace(prompt, messages=tuple(messages))
