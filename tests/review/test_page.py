import stat
from dataclasses import replace

import pytest

from structgen.constraints.constraint import Constraint
from structgen.errors import InputError, OutputError, UsageError
from structgen.records import Failure, FieldReport, Note, Record
from structgen.text.exact_json import dumps
from tests.batch.scripted import put
from tests.support.review import answered, structgen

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


def test_failed_ungrounded_and_doubtful_documents_come_first(desk, capfd):
    text, record = named("Eve", 0.95)
    overruled = replace(record, fields={"/name": FieldReport(0.95, (0, 3), overruled=True)})
    desk.review(
        SCHEMA,
        {
            "a-sure.txt": named("Ann", 0.99),
            "b-less-sure.txt": named("Bo", 0.6),
            "c-noted.txt": named("Cy", 0.8, notes=(Note("loop", "A loop was broken."),)),
            "d-low.txt": named("Di", 0.2),
            "e-overruled.txt": (text, overruled),
            "f-invented.txt": ("Nobody.", answered("Nobody.", '{"name": "Flo"}', 0.99)),
            "g-failed.txt": ("Long.", Record(error=Failure("cut-off", "It ran out of tokens."))),
        },
    )
    assert [name[0] for name in desk.texts_of(NAMES)] == list("gfdceba")
    assert "1 failed, 1 ungrounded, 3 doubtful" in capfd.readouterr().err
    assert desk.text_of("#remarks") == "cut-off It ran out of tokens."
    desk.press("j")
    assert "not in the text" in desk.row("name").text_content()
    desk.tab.get_by_role("button", name="Doubtful 3").click()
    assert [name[0] for name in desk.texts_of(NAMES)] == list("dce")
    desk.press("/", *"BROKEN", "Enter")
    assert desk.texts_of(NAMES) == ["c-noted.txt"]
    desk.press("/", "q", "Enter", *"jnfetxruz")
    assert desk.tab.get_by_text("No document matches.").is_visible()


def test_each_value_is_marked_where_it_stands_past_astral_characters(desk):
    text = "🧾🧾 from 𠮷田 Bakery 👩‍🍳 e\u0301 \x1b total 1.234,50 🎉 and 𝟙 or 77 more"
    desk.review(
        SCHEMA, {"a.txt": (text, answered(text, '{"name": "𠮷田 Bakery", "total": 1234.5}'))}
    )
    assert desk.texts_of("mark") == ["𠮷田 Bakery", "1.234,50"]
    desk.tab.locator("mark").last.click()
    assert desk.text_of(".row.current .key") == "total"
    desk.select("77")
    desk.press("t")
    assert desk.field("total").input_value() == "77"
    assert desk.text_of("mark.current") == "77"
    desk.field("total").fill("5")
    assert desk.texts_of("mark") == ["𠮷田 Bakery"]


def test_values_that_overlap_are_reached_in_turn(desk):
    text = "Room 12 East"
    desk.review(SCHEMA, {"a.txt": (text, answered(text, '{"name": "Room 12 East", "total": 12}'))})
    for marked in ("Room 12 East", "12", "Room 12 East"):
        desk.tab.locator("mark.shared").click()
        assert "".join(desk.texts_of("mark.current")) == marked


def test_a_batch_is_reviewed_by_the_keyboard_alone(desk):
    text = "Ann paid 5 or 6."
    first = answered(text, '{"name": "Ann", "state": "open", "total": 7}')
    desk.review(SCHEMA, {"a.txt": (text, first), "b.txt": named("Bo"), "c.txt": named("Cy")})
    for keys, source in (("jj", "c.txt"), ("j", "c.txt"), ("k", "b.txt"), ("k", "a.txt")):
        desk.press(*keys)
        assert desk.text_of("#source") == source
    desk.press("f")
    assert desk.text_of(".row.current .key") == "total"
    desk.press("x", "p", "e", "c", "Escape", "p", "e", *"Jr jude", "Enter", "r")
    assert desk.text_of("#source") == "b.txt"
    desk.press("r", "r", "u")
    assert desk.text_of("#tally") == "2 of 3 checked"
    with desk.tab.expect_download():
        desk.press("d")
    assert desk.golds() == {
        "a.txt": {"name": "Jr jude", "state": "closed", "total": None},
        "b.txt": {"name": "Bo", "state": "open"},
    }


def test_five_thousand_documents_are_listed_a_screenful_at_a_time(desk):
    put(desk.folder, {"log.txt": "".join(f"Ticket T{number}x\n" for number in range(1, 5001))})

    def respond(document):
        name = document.text.split()[1]
        return answered(document.text, dumps({"name": name}), 0.1 if name == "T4321x" else 0.9)

    desk.run(SCHEMA, respond, lines=True)
    desk.open()
    assert desk.text_of("#source") == "log.txt#4321"
    desk.tab.get_by_role("listbox").press("End")
    assert desk.texts_of(NAMES)[-1] == desk.text_of("#source") == "log.txt#5000"
    assert desk.tab.locator("*").count() < 500
    desk.press("r", "/", *"t2500x", "Enter", "r")
    assert desk.text_of("#tally") == "2 of 5,000 checked"
    assert desk.golds() == {"log.txt#2500": {"name": "T2500x"}, "log.txt#5000": {"name": "T5000x"}}


def test_text_stays_text(desk):
    words = "</script><!--<script> <img src=a.png onerror=document.title=1> $batch &lt; \u2028 \\"
    name, text = "<b onclick=x>&amp;$style.txt", f"See {words} here"
    schema = {"properties": {words: {"type": "string", "description": words}}}
    value = {words: words, "__proto__": {"constructor": words}, "2": 1, "1": 2}
    record = answered(text, dumps(value), notes=(Note("loop", words),), reasoning=words)
    desk.model = "<i>model"
    desk.review(schema, {name: (text, record)})
    assert desk.tab.locator("img, i, [onclick], [onerror]").count() == 0
    assert desk.tab.title() == "out.csv · structgen review"
    assert (desk.text_of("#source"), desk.text_of("#text")) == (name, text)
    assert desk.text_of("#remarks") == f"loop {words}Reasoning{words}"
    assert desk.tab.locator("textarea").first.input_value() == words
    desk.press("r")
    assert len(desk.download().read_text().splitlines()) == 1
    assert list(desk.exported()[name]["value"].items()) == list(value.items())


def test_characters_that_hide_or_reorder_text_are_shown_by_their_codes(desk):
    text = "Pay \u202e00.01\u202c now"
    desk.review(SCHEMA, {"a\u202etxt.exe": (text, answered(text, '{"name": "now"}'))})
    codes = desk.tab.locator("#document .control").evaluate_all(
        "(all) => all.map((each) => each.dataset.code)"
    )
    assert codes == ["U+202E", "U+202E", "U+202C"]
    assert desk.texts_of("mark") == ["now"]


def test_the_page_s_policy_lets_nothing_be_loaded(browser, desk):
    desk.review(SCHEMA, {"a.txt": named("Ann")})
    attempt = """() => new Promise((resolve) => {
        const refused = [];
        addEventListener("securitypolicyviolation", ({ effectiveDirective }) => {
            if (refused.push(effectiveDirective) === 2) resolve(refused.sort());
        });
        fetch("out.csv").catch(() => {});
        new Image().src = "out.csv";
    })"""
    with browser.new_page(offline=True) as tab:
        tab.goto(desk.page.as_uri())
        assert tab.locator("mark").text_content() == "Ann"
        assert tab.evaluate(attempt) == ["connect-src", "img-src"]


def test_a_ranked_choice_shows_its_rivals(desk):
    report = FieldReport(0.7, probabilities={"bug": 0.7, "billing": 0.3})
    record = Record(value="bug", fields={"": report})
    desk.review(Constraint.from_choices(["billing", "bug"]), {"a.txt": ("It broke.", record)})
    assert desk.texts_of(".findings .badge") == ["bug 0.70", "billing 0.30"]
    desk.field("answer").select_option("billing")
    assert desk.exported()["a.txt"]["value"] == "billing"


def test_nothing_runs_off_a_narrow_screen(desk):
    text = "w" * 300
    desk.review(SCHEMA, {"n" * 200: (text, answered(text, dumps({"name": text, text: [1]})))})
    overflow = "(all) => all.map((each) => each.scrollWidth - each.clientWidth)"
    for width in (360, 700, 1000, 1400):
        desk.tab.set_viewport_size({"width": width, "height": 700})
        assert desk.tab.locator("html, #text, #answer, #list").evaluate_all(overflow) == [0] * 4


def test_the_page_is_private_and_replaces_only_itself(desk):
    desk.review(SCHEMA, {"a.txt": named("Ann")})
    desk.open()
    assert stat.S_IMODE(desk.page.stat().st_mode) == 0o600
    desk.page.unlink()
    desk.page.write_text("mine")
    with pytest.raises(OutputError, match="did not write it"):
        desk.open()
    desk.open("--force")
    assert stat.S_IMODE(desk.page.stat().st_mode) == 0o600
    with pytest.raises(UsageError, match="would not open"):
        structgen("review", desk.output, "--output", "page.csv")
    with pytest.raises(InputError, match="no results of a batch"):
        structgen("review", "other.csv", "--output", desk.page)
