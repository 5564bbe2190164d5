"""Builds the JSON body that a server is sent for a request."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from structgen.engine.protocol import Message, Prompt, Request, Sampling
from structgen.engine.server.connection import RequestError
from structgen.engine.server.kinds import LLAMA_SERVER, ServerKind
from structgen.errors import UsageError, option
from structgen.text.exact_json import Json

# A server reads special tokens wherever they stand, so those in a text get an invisible break.
_SPECIAL_TOKEN = re.compile(
    r"<(?=[|｜]\S{1,40}>|\w{1,30}\|>|/?(?:s|bos|eos|think|\w+_of_\w+|tool_\w+)>)"
    r"|<(?=__media\w*__>)|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]+)\])"
)
_WORD_JOINER = "\u2060"
_LARGEST_SEED = 2**32 - 1


# Some servers refuse a field that others ignore. The least useful come first, each with the fields
# that depend on it.
_OPTIONAL = {
    "stream_options": (),
    "chat_template_kwargs": (),
    "reasoning_effort": (),
    "top_logprobs": (),
    "logprobs": ("top_logprobs",),
    "stream": ("stream_options",),
    "temperature": (),
}


def check_request(request: Request, kind: ServerKind) -> None:
    """Raise UsageError if the request cannot work on a server of this kind."""
    sampling, constraint = request.sampling, request.constraint
    for name, is_used in {
        option("beams"): sampling.beams > 1,
        f"{option('rank')} or {option('calibrate')}": request.ranking,
        option("trace"): request.trace,
    }.items():
        if is_used:
            raise UsageError(
                f"{name} needs the score of every token, which a server does not give.",
                hint="Leave it out, or run the model here.",
            )
    if request.prompt.raw and request.prompt.images:
        raise UsageError(
            f"A server takes no images under {option('raw')}.",
            hint=f"Drop {option('raw')} or {option('vision')}.",
        )
    can_do = kind.takes_grammars
    for name, is_beyond in {
        option("raw"): request.prompt.raw and not can_do,
        option("top_k"): sampling.top_k is not None and not can_do,
        option("min_p"): sampling.min_p > 0 and not can_do,
        "A verbatim field": request.verbatim and not can_do,
        "A grammar of tokens": constraint and constraint.names_tokens and kind is not LLAMA_SERVER,
    }.items():
        if is_beyond:
            raise UsageError(
                f"{name} cannot work on a server of the kind `{kind.name}`.",
                hint="Leave it out, use llama-server, or run the model here.",
            )


def endpoint_for(prompt: Prompt) -> str:
    return "completions" if prompt.raw else "chat/completions"


def body_for(request: Request, kind: ServerKind, bias: Mapping[str, float]) -> dict[str, Json]:
    """Return all the fields but the model and the constraint. `bias` is by token id."""
    logprobs = {"logprobs": 1} if request.prompt.raw else {"logprobs": True, "top_logprobs": 1}
    return {
        **prompt_fields(request.prompt, kind),
        **_sampling_fields(request.sampling, kind),
        **({"logit_bias": dict(bias)} if bias else {}),
        **logprobs,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def prompt_fields(prompt: Prompt, kind: ServerKind) -> dict[str, Json]:
    if prompt.raw:
        # The user writes the template, so the instruction's special tokens are kept.
        text = "\n\n".join(message.content for message in prompt.messages)
        return {"prompt": text[: prompt.shared] + _escaped(text[prompt.shared :] + prompt.opening)}
    *turns, last = prompt.messages
    if opening := prompt.opening.strip():
        # Few servers let us write the start of the model's turn.
        instruction = f"\n\nGo on from this start of the answer:\n{opening}"
        last = replace(last, content=last.content + instruction)
    messages = [
        {"role": each.role, "content": [*_parts(each)] if each.images else _escaped(each.content)}
        for each in (*turns, last)
    ]
    may_think = prompt.thought is not None
    fields = {"messages": messages, "chat_template_kwargs": {"enable_thinking": may_think}}
    return fields if may_think or kind.takes_grammars else {**fields, "reasoning_effort": "none"}


@dataclass(frozen=True)
class OptionalFields:
    """The optional request fields that a server has refused, and that are no longer sent to it."""

    dropped: frozenset[str] = frozenset()
    limit_field: str = "max_tokens"

    def applied(self, body: dict[str, Json], *, keep_temperature: bool) -> dict[str, Json]:
        """Return the body without the refused fields, and with the server's name for the limit."""
        return {
            self.limit_field if name == "max_tokens" else name: value
            for name, value in body.items()
            if name not in self.dropped or (name == "temperature" and keep_temperature)
        }

    def after(self, failure: RequestError) -> "OptionalFields | None":
        """Return these with one more field given up, or None if the failure names no such field."""
        if self.limit_field == "max_tokens" and failure.names("max_completion_tokens"):
            return OptionalFields(self.dropped, "max_completion_tokens")
        for name, companions in _OPTIONAL.items():
            if name not in self.dropped and failure.names(name):
                return OptionalFields(self.dropped | {name, *companions}, self.limit_field)
        return None


def _parts(message: Message) -> Iterator[Json]:
    start = 0
    for end, image in (*message.images, (len(message.content), None)):
        if text := message.content[start:end]:
            yield {"type": "text", "text": _escaped(text)}
        if image:
            url = f"data:image/jpeg;base64,{base64.b64encode(image.jpeg).decode()}"
            yield {"type": "image_url", "image_url": {"url": url}}
        start = end


def _sampling_fields(sampling: Sampling, kind: ServerKind) -> dict[str, Json]:
    fields: dict[str, Json] = {
        "max_tokens": sampling.max_tokens,
        "temperature": sampling.temperature,
    }
    if not sampling.temperature:
        return fields
    if sampling.seed is not None:
        fields["seed"] = sampling.seed % _LARGEST_SEED
    if kind.takes_grammars:
        # Said even where they are off, since these servers cut the tail by default.
        fields |= {"top_p": sampling.top_p, "top_k": sampling.top_k or -1, "min_p": sampling.min_p}
    elif sampling.top_p < 1:
        fields["top_p"] = sampling.top_p
    return fields


def _escaped(text: str) -> str:
    return _SPECIAL_TOKEN.sub(rf"\g<0>{_WORD_JOINER}", text)
