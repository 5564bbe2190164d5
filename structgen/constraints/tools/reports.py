"""Tool calls in a record's `fields`, and against labels."""

import re
from collections.abc import Mapping
from dataclasses import replace

from structgen.constraints.tools.shapes import turn_of
from structgen.errors import InputError
from structgen.records import FieldReport, Record
from structgen.text.exact_json import Json, dumps, loads
from structgen.text.json_spans import value_spans

_IN_A_CALL = re.compile(r"/calls(/\d+)(/name|/arguments)(.*)", re.DOTALL)


def delivered_fields(fields: Mapping[str, FieldReport], format: str) -> dict[str, FieldReport]:
    """OpenAI's `arguments` is one string, which is as doubtful as the worst value in it."""
    moved: dict[str, FieldReport] = {}
    for at, report in fields.items():
        if to := _delivered_pointer(at, format):
            moved[to] = _together(moved[to], report) if to in moved else report
    return moved


def labelled_turn(gold: Json, line: str) -> Json:
    """In the form that the model writes. A spreadsheet has its JSON in the column `answer`."""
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
    """What can be right or wrong in an answer, which its ids and a reply's wording cannot."""
    calls = turn_of(value).for_mcp()
    return {"call_count": len(calls), "calls": calls}


def scored_record(record: Record, format: str) -> Record:
    if record.error:
        return record
    value = scored_form(record.value)
    pointers = {
        each.pointer: _delivered_pointer(each.pointer, format) for each in value_spans(dumps(value))
    }
    fields = {at: record.fields[to] for at, to in pointers.items() if to in record.fields}
    return replace(record, value=value, fields=fields)


def _delivered_pointer(at: str, format: str) -> str:
    """Empty for what is not delivered."""
    if found := _IN_A_CALL.fullmatch(at):
        number, part, rest = found.groups()
        return number + part + rest if format == "mcp" else f"/tool_calls{number}/function{part}"
    return "/content" if at == "/reply" and format == "openai" else ""


def _together(one: FieldReport, other: FieldReport) -> FieldReport:
    known = (each.confidence for each in (one, other) if each.confidence is not None)
    return FieldReport(min(known, default=None), None, one.overruled or other.overruled)
