"""The page as one file, which keeps its reviews in the browser until they are downloaded."""

import json
import stat

import pytest
from playwright.sync_api import expect

from structgen.errors import InputError, OutputError, UsageError
from tests.batch.scripted import csv_rows, put, records_in
from tests.review.invoices import SCHEMA, THREE, invoice, value
from tests.support.review import structgen


@pytest.fixture
def desk(desk):
    desk.portable = True
    return desk


def test_a_real_batch_s_download_serves_export_eval_and_examples(desk, tiny, capfd):
    put(desk.folder, {"a.txt": "Zoë 🧾 paid 12.50.", "b.txt": "Bo paid 3."})
    task = ["--schema", "name, total float", "--verbatim", "--model", tiny]
    structgen("batch", desk.folder, *task, "--output", desk.output)
    desk.open()
    corrected = desk.text_of("#source")
    assert desk.value_of("Name") in "".join(desk.texts_of("mark"))
    desk.field("Name").fill("Somebody 𠮷")
    desk.mark()
    desk.mark()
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


def test_only_checked_documents_download_until_all_is_discarded(desk):
    desk.tab.on("dialog", lambda dialog: dialog.accept())
    desk.review(SCHEMA, THREE)
    desk.mark()
    desk.field("Total").fill("7")
    [row] = records_in(desk.download().read_text())
    assert (row["source"], row["gold"]) == ("a.txt", value("Alder"))
    expect(desk.tab.locator("#status")).to_contain_text("Left out: 1 unfinished document")
    other = desk.second_tab()
    other.shows("#tally", "1 of 3 checked")
    desk.click("Discard all")
    other.shows("#tally", "0 of 3 checked")
    assert other.tab.evaluate("localStorage.length") == 0


def test_what_the_first_release_s_page_kept_in_the_browser_is_still_there(desk):
    schema = {"type": "object", "properties": {"vendor": {"type": "string"}}}
    desk.review(schema, {"a.txt": invoice("Alder")})
    kept = '["0123456789abcdef0123",["object",[["string","Ash","vendor",1,0,5]],null,0]]'
    desk.tab.evaluate(
        """(kept) => {
            const { id, documents } = JSON.parse(document.getElementById("batch").textContent);
            localStorage.setItem(`structgen-review:1:${id}:${documents[0].id}`, kept);
        }""",
        kept,
    )
    desk.reload()
    assert (desk.value_of("Vendor"), desk.text_of("#badges")) == ("Ash", "corrected")


def test_with_storage_full_the_page_says_so_and_still_downloads(desk):
    desk.review(SCHEMA, THREE)
    desk.tab.evaluate("""() => {
        for (let size = 1 << 23; size; size >>= 1) {
            try { localStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }""")
    desk.field("Total").fill("7")
    desk.mark()
    assert "storage is full" in desk.tab.get_by_role("alert").text_content()
    assert desk.stored()["a.txt"]["total"] == 7


def test_the_page_s_policy_lets_nothing_be_loaded(browser, desk):
    desk.review(SCHEMA, {"a.txt": invoice("Ann")})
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
        assert tab.locator("mark").first.text_content() == "Ann"
        assert tab.evaluate(attempt) == ["connect-src", "img-src"]


def test_the_page_is_private_and_replaces_only_itself(desk):
    desk.review(SCHEMA, {"a.txt": invoice("Ann")})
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
