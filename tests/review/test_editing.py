"""Entering values of each kind, and getting them out again."""

import json
from decimal import Decimal

from playwright.sync_api import expect

from structgen.constraints.constraint import Constraint
from structgen.records import Record
from structgen.text.exact_json import dumps
from tests.batch.scripted import put
from tests.support.review import answered

ITEM = {
    "type": "object",
    "properties": {"what": {"type": "string"}, "count": {"type": "integer", "minimum": 1}},
    "required": ["what", "count"],
}
SCHEMA = {
    "type": "object",
    "properties": {
        "total": {"type": "number"},
        "due": {"type": ["string", "null"], "format": "date"},
        "paid": {"type": "boolean"},
        "items": {"type": "array", "items": ITEM},
    },
    "required": ["total", "due", "paid"],
}
TEXT = "2 green\n teas, 1 bun. Total 1.234,50, due on 3 March 2026."
ANSWER = '{"total": 1, "due": null, "paid": false, "items": [{"what": "bun", "count": 1}]}'
ONE_DOCUMENT = {"a.txt": (TEXT, answered(TEXT, ANSWER))}


def test_selected_text_fills_a_field_as_its_type_wants(desk):
    desk.review(SCHEMA, ONE_DOCUMENT)
    for label, words in (("Total", "234"), ("Due", "3 March 2026"), ("Items 1 What", "green")):
        desk.field(f"Field {label}").focus()
        desk.select(words)
        desk.press("t")
    desk.field("Paid").select_option("yes")
    desk.click("Add a line to Items")
    desk.type("cake\t3")
    assert desk.texts_of("mark") == ["green", "1", "1.234,50", "3 March 2026"]
    assert dumps(desk.stored()["a.txt"]) == (
        '{"total": 1234.50, "due": "2026-03-03", "paid": true, '
        '"items": [{"what": "green", "count": 1}, {"what": "cake", "count": 3}]}'
    )
    desk.click("Remove Items")
    desk.reload()
    assert "items" not in desk.stored()["a.txt"]
    desk.click("Restore Items")
    assert len(desk.stored()["a.txt"]["items"]) == 2


def test_numbers_keep_their_spelling(either):
    answer = '{"total": 12345678901234567890.10, "due": null, "paid": true}'
    either.review(SCHEMA, {"a.txt": (TEXT, answered(TEXT, answer))})
    either.mark()
    either.shows("#badges", "checked")
    assert dumps(either.stored()["a.txt"]) == answer


def test_slips_are_named_as_they_are_typed(desk):
    desk.review(SCHEMA, ONE_DOCUMENT)
    for label, slip, complaint, right in (
        ("Due", "2026-02-30", "year-month-day", ""),
        ("Items 1 Count", "1.5", "a whole number", "1"),
        ("Items 1 Count", "0", "at least 1", "1"),
        ("Total", "1,500", "Write a number", "1.5"),
    ):
        desk.field(label).fill(slip)
        expect(desk.said_of(label)).to_contain_text(complaint)
        desk.field(label).fill(right)
        expect(desk.tab.locator("[aria-invalid=true]")).to_have_count(0)
    desk.field("Total").fill("1.5x")
    assert desk.stored()["a.txt"]["total"] == Decimal("1.5")


def test_a_text_answer_is_corrected_where_the_document_has_no_text_too(either):
    desk = either
    put(desk.folder, {"a.txt": "A-1", "empty.txt": ""})
    desk.run(Constraint.from_regex(r"[A-Z]-\d"), lambda document: Record(value=document.text))
    desk.open()
    desk.field("Answer").fill("B-22")
    expect(desk.said_of("Answer")).to_have_text("Write 1 capital letter, then “-”, then 1 digit.")
    desk.field("Answer").fill("B-2")
    desk.mark()
    desk.mark()
    assert desk.stored() == {"a.txt": "A-1", "empty.txt": "B-2"}
    if desk.portable:
        row = json.loads(desk.download("Download for eval").read_text())
        assert (row["source"], row["text"], row["gold"]) == ("a.txt", "A-1", "A-1")


def test_tool_calls_are_corrected_in_the_form_that_was_delivered(either):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = Constraint.from_tools([{"name": "weather", "parameters": parameters}], format="mcp")
    calls = '[{"name": "weather", "arguments": {"city": "Rome"}}]'
    either.review(tools, {"a.txt": ("Oslo?", answered("Oslo?", calls))})
    assert either.texts_of(".findings .doubtful") == []
    either.field("Line 1 Arguments City").fill("Oslo")
    either.mark()
    assert either.stored()["a.txt"] == [{"name": "weather", "arguments": {"city": "Oslo"}}]


def test_corrections_outlast_a_new_run_but_not_a_new_text(either):
    desk = either
    desk.review(SCHEMA, ONE_DOCUMENT)
    desk.field("Total").fill("7")
    desk.reload()
    assert desk.texts_of(".changed .findings") == ["The model had: 1"]
    desk.model = "another"
    again = answered(TEXT, '{"paid": false, "due": null, "total": 8}')
    desk.review(SCHEMA, {"a.txt": (TEXT, again)})
    assert desk.value_of("Total") == "7"
    assert desk.said_of("Total").text_content() == "The model had: 8"
    desk.review(SCHEMA, {"a.txt": ("Other.", answered("Other.", ANSWER))})
    assert (desk.value_of("Total"), desk.text_of("#badges")) == ("1", "")


def test_a_correction_that_no_longer_fits_is_shown_to_be_mended(desk):
    desk.review(SCHEMA, ONE_DOCUMENT)
    desk.field("Total").fill("700")
    desk.mark()
    capped = {**SCHEMA["properties"], "total": {"type": "number", "maximum": 100}}
    desk.review({**SCHEMA, "properties": capped}, ONE_DOCUMENT)
    assert (desk.value_of("Total"), desk.text_of("#badges")) == ("700", "in progress")
    expect(desk.said_of("Total")).to_contain_text("at most 100")
