"""Two tabs, a running batch or a spreadsheet beside the page must lose nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.batch.scripted import csv_rows, put
from tests.review.invoices import LINES, SCHEMA, THREE, invoice, line, value
from tests.support.review import structgen


def test_two_tabs_that_have_not_heard_of_each_other_lose_nothing(desk):
    desk.review(SCHEMA, THREE)
    other = desk.second_tab()
    deaf = []
    desk.tab.context.route("**/changes/*", lambda route: deaf.append(route))
    desk.field("Vendor").fill("Alder Ltd")
    desk.click("Remove Items 1")
    desk.click("Add a line to Items")
    desk.type("Glue\t\t\t4")
    desk.field("Total").fill("61")
    desk.settled()
    other.field("Items 3 Amount").fill("33")
    other.settled().click("Add a line to Items")
    other.type("Pins\t\t\t5")
    other.settled()
    desk.field("Tax").fill("1")
    desk.settled()
    other.field("Tax").fill("2")
    expect(other.said_of("Tax")).to_contain_text("changed elsewhere to: 1")
    other.click("Use that")
    other.settled()
    desk.press("Control+z", "Control+z")
    items = [LINES[1], line("Tape", 33), line("Glue", 4), line("Pins", 5)]
    assert desk.stored()["a.txt"] == value("Alder Ltd", items=items)


def test_a_tab_follows_the_other_and_never_confirms_what_it_has_not_shown(either):
    desk = either
    desk.review(SCHEMA, THREE)
    other = desk.second_tab()
    other.field("Vendor").focus()
    desk.field("Total").fill("7")
    expect(other.field("Total")).to_have_value("7")
    expect(other.field("Vendor")).to_be_focused()
    if desk.portable:
        return
    other.tab.route("**/changes/*", lambda route: None)
    other.tab.wait_for_event("request", lambda request: "/changes/" in request.url)
    desk.field("Total").fill("8")
    desk.settled()
    other.mark()
    assert (other.value_of("Total"), other.text_of("#badges")) == ("8", "in progress")


def test_a_batch_runs_beside_the_page(desk):
    desk.review(SCHEMA, THREE)
    documents = {**THREE, "d.txt": invoice("Dogwood"), "e.txt": invoice("Elm")}
    put(desk.folder, {name: text for name, (text, _) in documents.items()})
    go_on = threading.Event()

    def respond(document):
        assert document.source != "e.txt" or go_on.wait(60)
        return documents[document.source][1]

    with ThreadPoolExecutor() as pool:
        batch = pool.submit(desk.run, SCHEMA, respond)
        try:
            desk.field("Vendor").fill("Alder Ltd")
            desk.go_to("d.txt")
            desk.field("Total").fill("64")
            desk.settled()
        finally:
            go_on.set()
        batch.result()
    rows = {row["_source"]: (row["vendor"], row["total"]) for row in csv_rows(desk.output)}
    assert (rows["a.txt"], rows["d.txt"]) == (("Alder Ltd", "60.00"), ("Dogwood", "64"))
    desk.shows("#tally", "0 of 5 checked")
    assert desk.text_of("#source") == "d.txt"


def test_a_table_that_was_edited_is_not_replaced_and_its_edits_join_the_page_s(desk):
    desk.review(SCHEMA, THREE)
    desk.output.write_bytes(desk.output.read_bytes().replace(b"Birch", b"Beech"))
    desk.field("Total").fill("7")
    expect(desk.tab.get_by_role("alert")).to_contain_text("out.csv lacks the latest")
    assert "Beech" in desk.output.read_text()
    structgen("correct", desk.output, desk.output)
    expect(desk.state_of("b.txt")).to_be_visible()
    expect(desk.tab.get_by_role("alert", include_hidden=True)).to_be_empty()
    rows = csv_rows(desk.output)
    assert (rows[0]["total"], rows[1]["vendor"]) == ("7", "Beech")
