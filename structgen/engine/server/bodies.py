"""A request as the JSON that a server is sent."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from structgen.engine.protocol import Message, Prompt, Request, Sampling
from structgen.engine.server.kinds import LLAMA_SERVER, Kind
from structgen.errors import UsageError
from structgen.text.exact_json import Json

# A server reads chat markers wherever they stand, so those in a text get an invisible break.
_MARKER = re.compile(
    r"<(?=[|｜]\S{1,40}>|\w{1,30}\|>|/?(?:s|bos|eos|think|\w+_of_\w+|tool_\w+)>)"
    r"|<(?=__media\w*__>)|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]+)\])"
)
_WORD_JOINER = "\u2060"
_LARGEST_SEED = 2**32 - 1


def check_request(request: Request, kind: Kind) -> None:
    """Raises UsageError for what cannot work on a server of this kind."""
    sampling, constraint = request.sampling, request.constraint
    for option, is_used in {
        "--beams": sampling.beams > 1,
        "--rank or --calibrate": request.ranking,
        "--trace": request.trace,
    }.items():
        if is_used:
            raise UsageError(
                f"{option} needs the score of every token, which a server does not give.",
                hint="Leave it out, or run the model here.",
            )
    if request.prompt.raw and request.prompt.images:
        raise UsageError("A server takes no images under --raw.", hint="Drop --raw or --vision.")
    can_do = kind.takes_grammars
    for option, is_beyond in {
        "--raw": request.prompt.raw and not can_do,
        "--top-k": sampling.top_k is not None and not can_do,
        "--min-p": sampling.min_p > 0 and not can_do,
        "A verbatim field": request.verbatim and not can_do,
        "A grammar of tokens": constraint and constraint.names_tokens and kind is not LLAMA_SERVER,
    }.items():
        if is_beyond:
            raise UsageError(
                f"{option} cannot work on a server of the kind `{kind.name}`.",
                hint="Leave it out, use llama-server, or run the model here.",
            )


def endpoint_for(prompt: Prompt) -> str:
    return "completions" if prompt.raw else "chat/completions"


def body_for(request: Request, kind: Kind, bias: Mapping[str, float]) -> dict[str, Json]:
    """All but the model and the constraint. `bias` is by token id."""
    chances = {"logprobs": 1} if request.prompt.raw else {"logprobs": True, "top_logprobs": 1}
    return {
        **prompt_fields(request.prompt, kind),
        **_sampling_fields(request.sampling, kind),
        **({"logit_bias": dict(bias)} if bias else {}),
        **chances,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def prompt_fields(prompt: Prompt, kind: Kind) -> dict[str, Json]:
    if prompt.raw:
        # The user writes the template, so the instruction's markers are kept.
        text = "\n\n".join(message.content for message in prompt.messages)
        return {"prompt": text[: prompt.shared] + _defused(text[prompt.shared :] + prompt.opening)}
    *turns, last = prompt.messages
    if opening := prompt.opening.strip():
        # Few servers let us write the start of the model's turn.
        plea = f"\n\nGo on from this start of the answer:\n{opening}"
        last = replace(last, content=last.content + plea)
    messages = [
        {"role": each.role, "content": [*_parts(each)] if each.images else _defused(each.content)}
        for each in (*turns, last)
    ]
    may_think = prompt.thought is not None
    fields = {"messages": messages, "chat_template_kwargs": {"enable_thinking": may_think}}
    return fields if may_think or kind.takes_grammars else {**fields, "reasoning_effort": "none"}


def _parts(message: Message) -> Iterator[Json]:
    start = 0
    for end, image in (*message.images, (len(message.content), None)):
        if text := message.content[start:end]:
            yield {"type": "text", "text": _defused(text)}
        if image:
            url = f"data:image/jpeg;base64,{base64.b64encode(image.jpeg).decode()}"
            yield {"type": "image_url", "image_url": {"url": url}}
        start = end


def _sampling_fields(sampling: Sampling, kind: Kind) -> dict[str, Json]:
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


def _defused(text: str) -> str:
    return _MARKER.sub(rf"\g<0>{_WORD_JOINER}", text)
