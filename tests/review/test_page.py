"""The list, the doubts and the text, as a reviewer sees them."""

import re
from dataclasses import replace
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from structgen import Requirement
from structgen.constraints.constraint import Constraint
from structgen.records import Failure, FieldReport, Note, Record
from structgen.review import doubts
from structgen.text.exact_json import dumps
from tests.batch.scripted import put
from tests.review import invoices
from tests.support.review import answered

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "total": {"type": ["number", "null"]},
        "state": {"enum": ["open", "closed"]},
    },
    "required": ["name"],
}
NAMES = "[role=option] .name"


def named(name, confidence=0.9, **more):
    """A document whose answer is its first word."""
    text = f"{name} wrote this."
    return text, answered(text, dumps({"name": name, "state": "open"}), confidence, **more)


def test_failed_and_doubtful_documents_come_first_and_one_filter_holds_them_all(desk):
    text, record = named("Eve", 0.95)
    overruled = replace(record, fields={"/name": FieldReport(0.95, (0, 3), overruled=True)})
    desk.review(
        SCHEMA,
        {
            "a-sure.txt": named("Ann", 0.99),
            "b-less-sure.txt": named("Bo", 0.6),
            "c-noted.txt": named("Cy", 0.8, notes=(Note("loop", "A loop of 'ab' was broken."),)),
            "d-low.txt": named("Di", 0.2),
            "e-overruled.txt": (text, overruled),
            "f-invented.txt": ("Nobody.", answered("Nobody.", '{"name": "Flo"}', 0.99)),
            "g-failed.txt": ("Long.", Record(error=Failure("cut-off", "It ran out of tokens."))),
        },
    )
    assert [name[0] for name in desk.texts_of(NAMES)] == list("gdcefba")
    desk.click("In doubt 5")
    assert [name[0] for name in desk.texts_of(NAMES)] == list("gdcef")
    for source, doubt in (
        ("d-low.txt", doubts.UNSURE),
        ("e-overruled.txt", doubts.FORCED),
        ("f-invented.txt", doubts.NOT_FOUND),
    ):
        desk.go_to(source)
        desk.shows(".row.current .findings", doubt)
    desk.press("?")
    assert {doubts.UNSURE, doubts.FORCED, doubts.NOT_FOUND} <= {*desk.texts_of("#legend[open] dt")}
    desk.press("Escape", "/", *"REPEAT", "Enter")
    desk.shows(NAMES, ["c-noted.txt"])
    desk.shows("#source", "c-noted.txt")
    assert "'ab'" not in desk.tab.locator("#answer").inner_text()
    desk.press("/", "q", "Enter")
    expect(desk.tab.get_by_text("No document matches.")).to_be_visible()
    desk.press(*"jnfetzx")


def test_a_document_opens_on_its_first_doubt_with_the_schema_s_words(desk):
    desk.review(invoices.SCHEMA, {"a.txt": invoices.invoice("Alder", {"/total": 0.36})})
    expect(desk.field("Field Total")).to_be_focused()
    assert desk.text_of("mark.current") == "60.00"
    shown = desk.tab.locator("body").inner_text()
    assert "amount due, with tax" in shown
    assert "Invoice number" in shown
    assert not [word for word in ("0.36", "null", "unit_price") if word in shown]


def test_a_note_on_a_value_that_was_left_out_names_it_until_the_document_is_checked(desk):
    note = Note("guess", "Left empty.", fields=("/items/0/list_price",))
    text, record = invoices.invoice("Alder")
    desk.review(invoices.SCHEMA, {"a.txt": (text, replace(record, notes=(note,)))})
    desk.shows("#remarks", f"Items 1 list price: {doubts.note_in_words(note)}")
    desk.mark()
    expect(desk.tab.locator("#remarks")).to_be_hidden()


def test_every_digit_of_a_long_amount_is_in_view(desk):
    items = [invoices.line("Crane", Decimal("1234567.89"), 1, Decimal("1234567.89"))]
    desk.review(invoices.SCHEMA, {"a.txt": invoices.invoice("Alder", items=items)})
    hidden = "(all) => all.map((each) => each.scrollWidth - each.clientWidth)"
    assert desk.tab.locator(".line input").evaluate_all(hidden) == [0] * 3


def test_a_failed_document_starts_from_what_the_model_finished_and_not_from_its_debris(either):
    text, _ = invoices.invoice("Alder")
    looped = Record(
        error=Failure("loop", 'The model repeated "}, {}, {".'),
        rejected='{"vendor": "Alder", "items": [{}, {}, {}, {}',
        partial={"vendor": "Alder", "items": invoices.LINES[:1]},
    )
    either.review(invoices.SCHEMA, {"a.txt": (text, looped)})
    assert either.texts_of("mark") == ["Alder", "Paper", "10"]
    assert "{}" not in either.tab.locator("#answer").inner_text()
    expect(either.field("Field Total")).to_be_focused()
    either.shows(".summary", "answer unfinished")
    either.press("Enter", *"60")
    either.reload()
    names = either.texts_of("#fields > .group > .parts > .row > .key")
    assert [name[:3] for name in names] == ["Ven", "Inv", "Dat", "Tax", "Tot", "Cur"]
    either.mark()
    wanted = invoices.value("Alder", items=invoices.LINES[:1], currency=None)
    assert either.stored() == {"a.txt": wanted}


def test_a_failed_requirement_stands_beside_its_fields_until_they_are_mended(either):
    text, _ = invoices.invoice("Alder")
    adds_up = Requirement(".total == ([.items[].amount] | add)", "The lines must add up.")
    failed = Record(error=Failure("invalid", "No."), rejected=invoices.value("Alder", total=30))
    either.review(invoices.SCHEMA, {"a.txt": (text, failed)}, require=[adds_up])
    said = "A check on these values fails: The lines must add up."
    assert [either.said_of(name).text_content() for name in ("Items", "Total", "Vendor")] == [
        said,
        said,
        "",
    ]
    either.field("Currency").fill("eur")
    assert either.settled().said_of("Total").text_content() == said
    either.field("Total").fill("60")
    expect(either.said_of("Items")).to_be_empty()


def test_each_value_is_marked_where_it_stands_past_astral_characters(desk):
    text = "🧾🧾 from 𠮷田 Bakery 👩‍🍳 e\u0301 \x1b total 1.234,50 🎉 and 𝟙 or 77 more"
    desk.review(
        SCHEMA, {"a.txt": (text, answered(text, '{"name": "𠮷田 Bakery", "total": 1234.5}'))}
    )
    assert desk.texts_of("mark") == ["𠮷田 Bakery", "1.234,50"]
    desk.tab.locator("mark").last.click()
    assert desk.text_of(".row.current .key") == "Total"
    desk.select("77")
    desk.click("Use for Total: 77")
    assert desk.value_of("Total") == "77"
    assert desk.text_of("mark.current") == "77"
    desk.field("Total").fill("5")
    assert desk.texts_of("mark") == ["𠮷田 Bakery"]


def test_values_that_overlap_are_reached_in_turn(desk):
    text = "Room 12 East"
    reports = {"/name": FieldReport(0.9, (0, 12)), "/total": FieldReport(0.9, (5, 7))}
    desk.review(
        SCHEMA, {"a.txt": (text, Record(value={"name": text, "total": 12}, fields=reports))}
    )
    for marked in ("Room 12 East", "12", "Room 12 East"):
        desk.tab.locator("mark.shared").click()
        assert "".join(desk.texts_of("mark.current")) == marked


def test_a_batch_is_reviewed_by_the_keyboard_alone(desk):
    text = "Ann paid 5 or 6."
    first = answered(text, '{"name": "Ann", "state": "open", "total": 7}')
    desk.review(SCHEMA, {"a.txt": (text, first), "b.txt": named("Bo"), "c.txt": named("Cy")})
    for keys, source in (("jj", "c.txt"), ("j", "c.txt"), ("k", "b.txt"), ("k", "a.txt")):
        desk.press(*keys)
        desk.shows("#source", source)
    assert desk.text_of(".row.current .key") == "Total"
    desk.press("x")
    expect(desk.field("Total")).to_have_value("")
    desk.press("n", "Enter", "c", "Enter", "p", "p", "Enter", *"Jr jude", "Enter", "r")
    desk.shows("#source", "b.txt")
    assert desk.stored()["a.txt"] == {"name": "Jr jude", "state": "closed", "total": None}


def test_a_long_batch_is_listed_a_screenful_at_a_time(desk):
    put(desk.folder, {"log.txt": "".join(f"Ticket T{number}x\n" for number in range(1, 1201))})

    def respond(document):
        name = document.text.split()[1]
        return answered(document.text, dumps({"name": name}), 0.1 if name == "T432x" else 0.9)

    desk.run(SCHEMA, respond, lines=True)
    desk.open()
    assert desk.text_of("#source") == "log.txt#432"
    desk.tab.get_by_role("listbox").press("End")
    desk.shows("#source", "log.txt#1200")
    assert desk.texts_of(NAMES)[-1] == "log.txt#1200"
    assert desk.tab.locator("*").count() < 500
    desk.press("/", *"t250x", "Enter")
    desk.shows("#source", "log.txt#250")
    desk.mark()
    desk.shows("#tally", "1 of 1,200 checked")


def test_text_stays_text(either):
    desk = either
    words = "</script><!--<script> <img src=a.png onerror=document.title=1> $batch &lt; \u2028 \\"
    name, text = "<b onclick=x>&amp;$style.txt", f"See {words} here"
    schema = {"properties": {words: {"type": "string", "description": words}}}
    value = {words: words, "__proto__": {"constructor": words}, "2": 1, "1": 2}
    record = answered(
        text, dumps(value), notes=(Note("server", words),), reasoning=words, model="<i>model"
    )
    desk.review(schema, {name: (text, record)})
    assert desk.tab.locator("img, i, [onclick], [onerror]").count() == 0
    assert desk.tab.title() == "out.csv · structgen review"
    assert (desk.text_of("#source"), desk.text_of("#text")) == (name, text)
    assert desk.text_of("#remarks") == words
    assert desk.tab.locator("textarea").first.input_value() == words
    desk.mark()
    assert list(desk.stored()[name].items()) == list(value.items())
    desk.shows("#badges", "checked")


def test_characters_that_hide_or_reorder_text_are_shown_by_their_codes(desk):
    text = "Pay \u202e00.01\u202c now"
    desk.review(SCHEMA, {"a\u202etxt.exe": (text, answered(text, '{"name": "now"}'))})
    codes = desk.tab.locator("#document .control").evaluate_all(
        "(all) => all.map((each) => each.dataset.code)"
    )
    assert codes == ["U+202E", "U+202E", "U+202C"]
    assert desk.texts_of("mark") == ["now"]


def test_an_unsure_choice_names_its_rivals(desk):
    report = FieldReport(0.45, probabilities={"bug": 0.45, "billing": 0.4, "spam": 0.05})
    record = Record(value="bug", fields={"": report})
    desk.review(
        Constraint.from_choices(["billing", "bug", "spam"]), {"a.txt": ("It broke.", record)}
    )
    assert desk.texts_of(".findings span") == [doubts.UNSURE, "It also considered billing."]
    desk.field("Answer").select_option("billing")
    assert desk.stored() == {"a.txt": "billing"}


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("^[A-Z]{3}$", "Write 3 capital letters."),
        (r"^INV-\d{4,6}$", "Write “INV-”, then 4 to 6 digits."),
        ("^(net|gross)$", "like “(net|gross)”"),
        (r"^(a)\1(", "not written in the way"),
    ],
)
def test_a_pattern_is_put_in_words_or_shown_by_an_example(pattern, words):
    assert re.search(words, doubts.pattern_in_words(pattern))


def test_nothing_runs_off_a_narrow_screen(desk):
    text = "w" * 300
    desk.review(SCHEMA, {"n" * 200: (text, answered(text, dumps({"name": text, text: [1]})))})
    overflow = "(all) => all.map((each) => each.scrollWidth - each.clientWidth)"
    for width in (360, 700, 1000, 1400):
        desk.tab.set_viewport_size({"width": width, "height": 700})
        assert desk.tab.locator("html, #text, #answer, #list").evaluate_all(overflow) == [0] * 4
