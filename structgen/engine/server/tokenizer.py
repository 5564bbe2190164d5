"""A prompt's text and tokens as a server sees them, or an estimate where it does not tell."""

import re
from collections.abc import Mapping
from dataclasses import replace

from structgen.engine.protocol import Message, Prompt
from structgen.engine.server.connection import Connection
from structgen.engine.server.kinds import LLAMA_SERVER, ServerKind
from structgen.engine.server.requests import prompt_fields
from structgen.errors import UsageError, option
from structgen.text.exact_json import Json

_TOKEN_ID = re.compile(r"<\[([0-9]+)\]>")
_STRONGEST_BIAS = 100.0  # The API's limit, which is as good as a ban or a command.
_BYTES_PER_TOKEN = 3  # English has four, so an estimate errs on the safe side.
_PIXELS_PER_TOKEN = 28 * 28  # Qwen2-VL's, whose images take the most tokens.
_TOKENS_PER_TURN = 6
_DIGIT = re.compile(r"[0-9]")
_WORD = re.compile(r"[\u3040-\u9fff]{1,3}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese lack spaces.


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
        if self._kind is LLAMA_SERVER:
            text = await self.render(prompt)
            reply = await self._ask("/tokenize", {"content": text, "add_special": True})
        else:
            reply = await self._ask("/tokenize", prompt_fields(_without_images(prompt), self._kind))
        counted = len(reply.get("tokens") or ())
        return counted + _image_tokens(prompt) if counted else estimated_tokens(prompt)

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


def estimated_tokens(prompt: Prompt) -> int:
    """Estimate a prompt's tokens from above. Many tokenizers give each digit one of its own."""
    text = "".join(message.content for message in prompt.messages) + prompt.opening
    digits = len(_DIGIT.findall(text))
    others = (len(text.encode(errors="replace")) - digits) // _BYTES_PER_TOKEN
    return digits + others + _TOKENS_PER_TURN * len(prompt.messages) + _image_tokens(prompt)


def fewest_tokens(prompt: Prompt) -> int:
    """Count a prompt's words, since hardly any tokenizer has tokens that span two."""
    return sum(len(_WORD.findall(message.content)) for message in prompt.messages)


def _image_tokens(prompt: Prompt) -> int:
    return sum(image.width * image.height for image in prompt.images) // _PIXELS_PER_TOKEN


def _without_images(prompt: Prompt) -> Prompt:
    """Return the prompt with each image's description in its place."""
    messages = []
    for message in prompt.messages:
        text = message.content
        for offset, image in reversed(message.images):
            text = f"{text[:offset]}{image}{text[offset:]}"
        messages.append(Message(message.role, text))
    return replace(prompt, messages=tuple(messages))
