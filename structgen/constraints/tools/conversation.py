"""Reads an OpenAI conversation into plain turns, each a role and a text."""

import re
from collections.abc import Iterator
from pathlib import Path

from structgen.constraints.tools.calls import Turn, calls_of
from structgen.errors import ConstraintError, InputError
from structgen.text.decoding import read_text
from structgen.text.exact_json import Json, dumps, loads
from structgen.validation.files import parse_json

_SHAPE = 'A conversation is a list such as [{"role": "user", "content": "…"}].'
_MEANT_AS_JSON = re.compile(r'\s*(\{|\[\s*([{\["\]]|[\d\s,]*\]?\s*$))')
_ROLES = "system, developer, user, assistant or tool"


def read_messages(path: Path) -> Json:
    """Read a file of messages in JSON, JSON Lines or YAML. Raises InputError."""
    text = read_text(path, what="messages file")
    subject = f"The messages file {path}"
    try:
        if not text.strip():
            return []
        if path.suffix.lower() in (".yaml", ".yml"):
            from structgen.text.yaml_data import load_yaml

            return load_yaml(text)
        if re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text):
            lines = ((number, line) for number, line in enumerate(text.split("\n")) if line.strip())
            # The line breaks in front make an error name the right line.
            return [parse_json("\n" * number + line, subject) for number, line in lines]
        return parse_json(text, subject)
    except ConstraintError as error:
        raise InputError(error.message, hint=error.hint or _SHAPE) from None
    except ValueError as error:
        raise InputError(f"{subject} is not valid YAML: {error}.", hint=_SHAPE) from None


def conversation_in(line: str) -> Json:
    """Parse a line as a conversation, or return None for plain text such as `[WARN] disk full`."""
    try:
        return loads(line) if _MEANT_AS_JSON.match(line) else None
    except ValueError as error:
        raise InputError(f"The line is not JSON: {error}.", hint=_SHAPE) from None


def turns_of(conversation: Json, *, with_tools: bool) -> list[tuple[str, str]]:
    """Convert messages to system, user and assistant turns. Raises InputError, naming the message.

    With `with_tools`, what the assistant said is shown in the form that the model is to write.
    """
    reader = _MessageReader(with_tools)
    turns: list[tuple[str, str]] = []
    for number, message in enumerate(_messages(conversation), 1):
        try:
            turns += reader.turns(message)
        except ValueError as error:
            raise InputError(f"Message {number} cannot be used: {error}.", hint=_SHAPE) from None
    return turns


def _messages(conversation: Json) -> list[Json]:
    match conversation:
        case [_, *_] as messages:
            return list(messages)
        case {"messages": messages}:
            return _messages(messages)
        case {"role": _}:
            return [conversation]
    raise InputError("The conversation has no messages.", hint=_SHAPE)


class _MessageReader:
    def __init__(self, with_tools: bool) -> None:
        self._with_tools = with_tools
        self._called: dict[str, str] = {}

    def turns(self, message: Json) -> Iterator[tuple[str, str]]:
        if not isinstance(message, dict) or "role" not in message:
            raise ValueError("it has no role")
        role, text = message["role"], _text(message.get("content"))
        if role == "assistant":
            yield from self._assistant(message, text or _text(message.get("refusal")))
        elif role in ("tool", "function"):
            yield "user", f"Result of {self._tool_of(message)}: {text}"
        elif role not in ("system", "developer", "user"):
            raise ValueError(f"its role is {dumps(role)}, not {_ROLES}")
        elif message.get("content") is None:
            raise ValueError("it has no content")
        else:
            yield "user" if role == "user" else "system", text

    def _assistant(self, message: Json, text: str) -> Iterator[tuple[str, str]]:
        legacy = message.get("function_call")
        entries = message.get("tool_calls") or ([{"function": legacy}] if legacy else [])
        calls = calls_of(entries)
        for entry, call in zip(entries, calls, strict=True):
            self._called[str(entry.get("id"))] = call.name
        is_json = calls or self._with_tools
        yield "assistant", dumps(Turn(calls, text).written()) if is_json else text
        if calls and text:
            # In its own turn, it would teach the model a form that the grammar does not have.
            yield "user", f"(You also said: {text})"

    def _tool_of(self, message: Json) -> str:
        call_id = message.get("tool_call_id")
        name = self._called.get(str(call_id)) or message.get("name")
        if not isinstance(name, str):
            raise ValueError(f"it is the result of {dumps(call_id)}, the id of no earlier call")
        return name


def _text(content: Json) -> str:
    """Return a message's content as text. A tool's result that is data is shown as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and content and all(map(_is_part, content)):
        return "\n".join(map(_part_text, content))
    return dumps(content)


def _is_part(part: Json) -> bool:
    kinds = ("text", "refusal", "image", "audio", "file", "resource", "input_", "output_")
    return isinstance(part, dict) and str(part.get("type")).startswith(kinds)


def _part_text(part: Json) -> str:
    text = part.get("text", part.get("refusal"))
    if not isinstance(text, str):
        raise ValueError(f"it has a part of type {part['type']}, and only text can be read")
    return text
