"""Tool calls as the model writes them, as OpenAI and MCP have them, and as they are scored.

The model writes `{"calls": [{"name": …, "arguments": {…}}]}` or `{"reply": "…"}`. It chooses
between the two at a word, and spends no tokens on ids or on escaping JSON inside JSON.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from structgen.errors import InputError
from structgen.records import FieldReport, Record
from structgen.text.exact_json import Json, dumps, loads
from structgen.text.json_spans import value_spans

_ID_LENGTH = 24
_BEFORE_A_CALL = re.compile(r'\s*(\{\s*"calls"\s*:\s*\[|,)\s*')
_DECODER = json.JSONDecoder(parse_float=Decimal)
_IN_A_CALL = re.compile(r"/calls(/\d+)(/name|/arguments)(.*)", re.DOTALL)


class Call(NamedTuple):
    """One call to a tool."""

    name: str
    arguments: dict[str, Json]


class Turn(NamedTuple):
    """One turn of the assistant: calls to tools, or else a reply."""

    calls: Sequence[Call] = ()
    reply: str = ""

    def written(self) -> Json:
        """Return the turn in the form that the model writes."""
        return {"calls": self.for_mcp()} if self.calls else {"reply": self.reply}

    def for_mcp(self) -> Json:
        """Return the turn as a list of MCP calls."""
        return [call._asdict() for call in self.calls]

    def for_openai(self, position: int) -> Json:
        """Return the turn as an OpenAI message, with ids derived from its calls and position."""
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
    """Read a turn in the model's, OpenAI's or MCP's form. Raises ValueError with the reason."""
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


def without_repeats(text: str, max_calls: int) -> str | None:
    """Cut an answer before its first repeated call, if it ran to `max_calls`; else return None.

    Small models repeat calls until they are stopped. An answer that ends by itself may mean its
    repeats, as in throwing a die twice.
    """
    calls = list(_calls(text))
    if len(calls) == max_calls:
        for number, (call, _) in enumerate(calls):
            if any(call == earlier for earlier, _ in calls[:number]):
                return text[: calls[number - 1][1]] + "]}"
    return None


def _calls(text: str) -> Iterator[tuple[object, int]]:
    """Yield each whole call in an answer's text, with the offset at which it ends."""
    end = 0
    while lead := _BEFORE_A_CALL.match(text, end):
        try:
            call, end = _DECODER.raw_decode(text, lead.end())
        except (ValueError, RecursionError):
            return
        yield call, end


def delivered_fields(fields: Mapping[str, FieldReport], format: str) -> dict[str, FieldReport]:
    """Move field reports to their pointers in the delivered form.

    OpenAI's `arguments` is one string, which gets the lowest confidence of the values in it.
    """
    moved: dict[str, FieldReport] = {}
    for at, report in fields.items():
        if to := _delivered_pointer(at, format):
            moved[to] = _together(moved[to], report) if to in moved else report
    return moved


def labelled_turn(gold: Json, line: str) -> Json:
    """Convert a label to the form that the model writes. A table has it in the column `answer`."""
    try:
        if isinstance(gold, dict) and list(gold) == ["answer"]:
            gold = loads(gold["answer"]) if isinstance(gold["answer"], str) else gold["answer"]
        return turn_of(gold).written()
    except ValueError as error:
        raise InputError(
            f"The gold on line {line} is not an answer for tools: {error}.",
            hint='Give a list such as [{"name": …, "arguments": {…}}], which may be empty.',
        ) from None


def scored_form(value: Json) -> Json:
    """Reduce an answer to what is scored: its calls, without ids or a reply's wording."""
    calls = turn_of(value).for_mcp()
    return {"call_count": len(calls), "calls": calls}


def scored_record(record: Record, format: str) -> Record:
    """Convert a record's value and field reports to the scored form."""
    if record.error:
        return record
    value = scored_form(record.value)
    pointers = {
        each.pointer: _delivered_pointer(each.pointer, format) for each in value_spans(dumps(value))
    }
    fields = {at: record.fields[to] for at, to in pointers.items() if to in record.fields}
    return replace(record, value=value, fields=fields)


def _delivered_pointer(at: str, format: str) -> str:
    """Translate a pointer into what the model wrote to the delivered form, or to "" if absent."""
    if found := _IN_A_CALL.fullmatch(at):
        number, part, rest = found.groups()
        return number + part + rest if format == "mcp" else f"/tool_calls{number}/function{part}"
    return "/content" if at == "/reply" and format == "openai" else ""


def _together(one: FieldReport, other: FieldReport) -> FieldReport:
    known = (each.confidence for each in (one, other) if each.confidence is not None)
    return FieldReport(min(known, default=None), None, one.overruled or other.overruled)
