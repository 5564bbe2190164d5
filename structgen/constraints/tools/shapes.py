"""The form that the model writes, to and from OpenAI's message and MCP's calls.

The model writes `{"calls": [{"name": …, "arguments": {…}}]}` or `{"reply": "…"}`. It chooses
between the two at a word, and spends no tokens on ids or on escaping JSON inside JSON.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from structgen.text.exact_json import Json, dumps, loads

_ID_LENGTH = 24


class Call(NamedTuple):
    name: str
    arguments: dict[str, Json]


class Turn(NamedTuple):
    """What the assistant does. With calls, the model writes no reply."""

    calls: Sequence[Call] = ()
    reply: str = ""

    def written(self) -> Json:
        return {"calls": self.for_mcp()} if self.calls else {"reply": self.reply}

    def for_mcp(self) -> Json:
        return [call._asdict() for call in self.calls]

    def for_openai(self, position: int) -> Json:
        """The ids are repeatable, yet differ with the turn's `position` in its conversation."""
        calls = [
            {
                "id": _call_id([position, number, *call]),
                "type": "function",
                "function": {"name": call.name, "arguments": dumps(call.arguments)},
            }
            for number, call in enumerate(self.calls)
        ]
        return {"role": "assistant", "content": None if calls else self.reply, "tool_calls": calls}


def turn_of(value: Json) -> Turn:
    """Reads any of the three forms. Raises ValueError, whose text is a clause that says why not."""
    match value:
        case [*calls] | {"calls": [*calls]} if isinstance(value, list) or len(value) == 1:
            return Turn(calls_of(calls))
        case {"reply": str(reply)} if len(value) == 1:
            return Turn(reply=reply)
        case {"role": "assistant"} if isinstance(value.get("content"), str | None):
            return Turn(calls_of(value.get("tool_calls") or []), value.get("content") or "")
    raise ValueError('it is neither {"calls": […]}, {"reply": "…"}, a message nor a list of calls')


def calls_of(entries: Json) -> list[Call]:
    if not isinstance(entries, list):
        raise ValueError("its calls are not a list")
    return [_call(number, entry) for number, entry in enumerate(entries, 1)]


def _call(number: int, entry: Json) -> Call:
    fields = entry.get("function", entry) if isinstance(entry, dict) else None
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str):
        raise ValueError(f"call {number} has no name")
    arguments = fields.get("arguments", {})
    if isinstance(arguments, str) and (fields is not entry or "type" in entry):
        try:
            arguments = loads(arguments or "{}")
        except ValueError as error:
            raise ValueError(f"the arguments of call {number} are not JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of call {number} are not an object")
    return Call(fields["name"], arguments)


def _call_id(seed: Json) -> str:
    digest = hashlib.sha256(dumps(seed).encode(errors="surrogatepass")).hexdigest()
    return f"call_{digest[:_ID_LENGTH]}"
