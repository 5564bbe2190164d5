import json
from decimal import Decimal

from structgen.constraints.constraint import Constraint
from structgen.records import Failure, Record
from structgen.text.exact_json import dumps
from tests.batch.scripted import csv_rows, put
from tests.support.review import answered, structgen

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


def test_a_real_batch_s_corrections_serve_export_eval_and_examples(desk, tiny, capfd):
    put(desk.folder, {"a.txt": "Zoë 🧾 paid 12.50.", "b.txt": "Bo paid 3."})
    task = ["--schema", "name, total float", "--verbatim", "--model", tiny]
    structgen("batch", desk.folder, *task, "--output", desk.output)
    desk.open()
    corrected = desk.text_of("#source")
    assert desk.field("name").input_value() in "".join(desk.texts_of("mark"))
    desk.field("name").fill("Somebody 𠮷")
    desk.press("Enter", "r", "r")
    labelled = desk.download()

    structgen("export", desk.output, "--corrections", labelled, "--output", "final.csv")
    rows = {row["_source"]: row for row in csv_rows(desk.page.with_name("final.csv"))}
    assert rows.pop(corrected)["name"] == "Somebody 𠮷"
    assert "confirmed" in rows.popitem()[1]["_notes"]
    capfd.readouterr()
    structgen("eval", labelled, *task, "--json")
    assert 0 < json.loads(capfd.readouterr().out)["accuracy"] < 1
    structgen("run", "Cy paid 4.", *task, "--examples", labelled, "--show-prompt", "--no-stdin")
    prompt = capfd.readouterr().out
    assert "Somebody 𠮷" in prompt
    assert "Zoë 🧾 paid 12.50." in prompt


def test_selected_text_fills_a_field_as_its_type_wants(desk):
    desk.review(SCHEMA, ONE_DOCUMENT)
    for label, words in (("total", "234"), ("due", "3 March 2026"), ("items #1 what", "green")):
        desk.row(label).focus()
        desk.select(words)
        desk.press("t")
    desk.field("paid").select_option("true")
    desk.field("Add an item to items").click()
    desk.field("items #2 what").fill("cake")
    desk.field("items #2 count").fill("3")
    assert desk.texts_of("mark") == ["green", "1", "1.234,50", "3 March 2026"]
    assert dumps(desk.exported()["a.txt"]["value"]) == (
        '{"total": 1234.50, "due": "2026-03-03", "paid": true, '
        '"items": [{"what": "green", "count": 1}, {"what": "cake", "count": 3}]}'
    )
    desk.field("Remove items #1").click()
    assert desk.golds()["a.txt"]["items"] == [{"what": "cake", "count": 3}]


def test_numbers_keep_their_spelling(desk):
    answer = '{"total": 12345678901234567890.10, "due": null, "paid": true}'
    desk.review(SCHEMA, {"a.txt": (TEXT, answered(TEXT, answer))})
    desk.press("r")
    assert desk.text_of("#badges .right") == "right"
    assert desk.download().read_text().endswith(f'"gold": {answer}}}\n')


def test_slips_are_named_as_they_are_typed(desk):
    desk.review(SCHEMA, ONE_DOCUMENT)
    for label, slip, complaint, right in (
        ("due", "2026-02-30", "YYYY-MM-DD", ""),
        ("items #1 count", "1.5", "a whole number", "1"),
        ("items #1 count", "0", "at least 1", "1"),
        ("total", "1,5", "Write a number", "1.5"),
    ):
        desk.field(label).fill(slip)
        assert complaint in desk.row(label).text_content()
        desk.field(label).fill(right)
        assert desk.tab.locator("[aria-invalid=true]").count() == 0
    assert desk.golds()["a.txt"]["total"] == Decimal("1.5")


def test_a_failed_document_counts_only_once_it_has_a_whole_answer(desk):
    failed = Record(error=Failure("cut-off", "It ran out."))
    desk.review(SCHEMA, {**ONE_DOCUMENT, "b.txt": ("Total 9", failed)})
    desk.press("r")
    assert "no whole answer" in desk.text_of("#status")
    desk.field("total").fill("9")
    desk.press("Escape", "j", "r")
    assert list(desk.golds()) == ["a.txt"]
    assert "Left out: 1 unfinished document" in desk.text_of("#status")
    desk.press("k")
    desk.field("paid").select_option("false")
    record = desk.exported()["b.txt"]
    assert (record["value"], record["error"]) == ({"total": 9, "due": None, "paid": False}, None)


def test_a_document_without_text_is_corrected_and_kept_from_eval(desk):
    put(desk.folder, {"a.txt": "A-1", "empty.txt": ""})
    desk.run(Constraint.from_regex(r"[A-Z]-\d"), lambda document: Record(value=document.text))
    desk.open()
    desk.field("answer").fill("B-22")
    assert "a match of" in desk.row("answer").text_content()
    desk.field("answer").fill("B-2")
    desk.press("Enter", "r", "r")
    assert desk.exported()["empty.txt"]["value"] == "B-2"
    row = json.loads(desk.download("Download for eval").read_text())
    assert row == {"source": "a.txt", "text": "A-1", "gold": "A-1"}


def test_tool_calls_are_corrected_in_the_form_that_was_delivered(desk):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = Constraint.from_tools([{"name": "weather", "parameters": parameters}], format="mcp")
    calls = '[{"name": "weather", "arguments": {"city": "Rome"}}]'
    desk.review(tools, {"a.txt": ("Oslo?", answered("Oslo?", calls))})
    assert desk.texts_of("#badges .badge") == []
    desk.field("#1 arguments city").fill("Oslo")
    assert desk.tab.locator("[aria-invalid=true]").count() == 0
    assert desk.exported()["a.txt"]["value"] == [{"name": "weather", "arguments": {"city": "Oslo"}}]


def test_corrections_outlast_the_tab_and_a_new_run_but_not_a_new_text(desk):
    desk.tab.on("dialog", lambda dialog: dialog.accept())
    desk.review(SCHEMA, ONE_DOCUMENT)
    desk.field("total").fill("7")
    desk.tab.reload()
    assert desk.texts_of(".changed .findings") == ["was 1"]
    desk.model = "another"
    desk.review(
        SCHEMA, {"a.txt": (TEXT, answered(TEXT, '{"paid": true, "due": null, "total": 7}'))}
    )
    assert desk.field("total").input_value() == "7"
    assert desk.texts_of(".changed .key") == ["paid"]
    desk.review(SCHEMA, {"a.txt": ("Other.", answered("Other.", ANSWER))})
    assert desk.text_of("#tally") == "0 of 1 checked"


def test_a_second_tab_is_kept_in_step_until_all_is_discarded(desk):
    desk.tab.on("dialog", lambda dialog: dialog.accept())
    desk.review(SCHEMA, ONE_DOCUMENT)
    other = desk.tab.context.new_page()
    other.goto(desk.page.as_uri())
    desk.field("total").fill("7")
    other.get_by_text("1 of 1 checked").wait_for()
    assert other.get_by_label("total", exact=True).input_value() == "7"
    desk.tab.get_by_role("button", name="Discard all").click()
    other.get_by_text("0 of 1 checked").wait_for()
    assert desk.tab.evaluate("localStorage.length") == 0


def test_with_storage_full_the_page_says_so_and_still_downloads(desk):
    desk.review(SCHEMA, {**ONE_DOCUMENT, "b.txt": ("Other.", answered("Other.", ANSWER))})
    desk.tab.evaluate("""() => {
        for (let size = 1 << 23; size; size >>= 1) {
            try { localStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }""")
    desk.press("r")
    assert "storage is full" in desk.tab.get_by_role("alert").text_content()
    assert len(desk.golds()) == 1
