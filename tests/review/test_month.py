"""A month's bookkeeping from end to end, with the real command's server and a real browser."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal

from playwright.sync_api import expect

from structgen.records import Failure, Record
from structgen.text.exact_json import dumps
from tests.batch.scripted import csv_rows
from tests.review.invoices import SCHEMA, line, value
from tests.support.documents import needs_tesseract, pdf, picture, placed, saved
from tests.support.review import answered, structgen


def lines_of(vendor, total, *items):
    billed = (f"{what}\t{amount}" for what, amount in items)
    return [vendor, *billed, f"Total\t{total} EUR", f"Order PO-{len(vendor)}"]


def typeset(lines):
    cells = (
        (y, x, text) for y, each in enumerate(lines) for x, text in enumerate(each.split("\t"))
    )
    return pdf("".join(placed(text, 72 + 350 * x, 720 - 24 * y) for y, x, text in cells))


PAPERS = {
    "alder.pdf": lines_of("Alder Print", 80, ("Posters", 36), ("Cards", 44)),
    "birch.pdf": lines_of("Birch Couriers", 25, ("Delivery", 25)),
    "cedar.png": lines_of("Cedar Roasters", 114, ("Beans", 105), ("Filters", 9)),
    "dogwood.pdf": lines_of("Dogwood Glass", 310, ("Window", 310)),
}
# What the model makes of them. It is dictated, so that each kind of mistake is sure to occur.
ANSWERS = {
    "alder.pdf": value("Alder Print", items=[line("Posters", 36), line("Total", 80)], total=44),
    "cedar.png": value("Beans", items=[line("Beans", 105), line("Filters", 9)], total=114),
    "dogwood.pdf": value("Dogwood Glass", items=[line("Window", 310)], total=310),
}
LOOPED = Record(error=Failure("loop", "It looped."), partial={"vendor": "Birch Couriers"})
WITH_ORDER = {
    **SCHEMA,
    "properties": {**SCHEMA["properties"], "order": {"type": "string"}},
    "required": [*SCHEMA["required"], "order"],
}


def receive(desk, *names):
    for name in names:
        is_scan = name.endswith(".png")
        paper = (
            saved(picture(*PAPERS[name], size=(1000, 380)), "PNG")
            if is_scan
            else typeset(PAPERS[name])
        )
        (desk.folder / name).write_bytes(paper)


def first_model(document):
    answer = ANSWERS.get(document.source)
    return answered(document.text, dumps(answer)) if answer else LOOPED


def second_model(document):
    """It answers the new field, once wrongly, and gets wrong what the first had right."""
    order = "PO-99" if document.source == "birch.pdf" else f"PO-{len(PAPERS[document.source][0])}"
    answer = ANSWERS.get(document.source, value("Nobody"))
    worse = {} if document.source == "dogwood.pdf" else {"currency": "USD", "tax": 1}
    return answered(document.text, dumps({**answer, **worse, "order": order}))


@contextmanager
def reviewing(desk):
    command = [sys.executable, "-m", "structgen", "review", desk.output]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            desk.visit(server.stdout.readline().strip())
            yield server
        finally:
            server.kill()


@needs_tesseract
def test_a_month_s_work_ends_in_a_table_of_exactly_the_corrected_values(desk):
    receive(desk, "alder.pdf", "birch.pdf", "cedar.png")
    desk.run(SCHEMA, first_model, ocr="eng")
    with reviewing(desk) as server:
        assert (desk.text_of("#source"), desk.value_of("Vendor")) == ("birch.pdf", "Birch Couriers")
        desk.click("Add a line to Items")
        desk.type("Delivery\t\t\t25")
        desk.field("Total").fill("25")
        desk.field("Currency").fill("EUR")
        desk.mark()

        desk.go_to("alder.pdf")
        desk.tab.locator(".box[title=Total]").click()
        desk.type("80")
        desk.click("Remove Items 2")
        desk.click("Add a line to Items")
        desk.type("Cards")  # The line has no amount yet when the server dies.
        desk.settled()
        server.kill()
        expect(desk.tab.get_by_role("alert")).to_contain_text("has stopped")

    with reviewing(desk) as server:
        desk.shows("#tally", "1 of 3 checked")
        desk.go_to("alder.pdf")
        assert desk.text_of(".row.current .key") == "Amount"
        desk.field("Items 3 Amount").fill("44")
        desk.mark()

        desk.shows("#source", "cedar.png")
        expect(desk.tab.locator(".box[title=Total]")).to_be_visible()
        desk.field("Vendor").focus()
        page = desk.tab.locator(".sheet").bounding_box()
        desk.tab.mouse.move(page["x"] + 5, page["y"] + page["height"] * 0.1)
        desk.tab.mouse.down()
        desk.tab.mouse.move(page["x"] + page["width"] / 2, page["y"] + page["height"] * 0.2)
        desk.tab.mouse.up()
        desk.click("Use for Vendor: Cedar Roasters")
        desk.mark()
        desk.shows("#tally", "3 of 3 checked")

        receive(desk, "dogwood.pdf")
        desk.run(WITH_ORDER, second_model, ocr="eng")
        desk.shows("#tally", "0 of 4 checked")
        desk.go_to("birch.pdf")
        assert desk.text_of(".row.current .key") == "Order"
        expect(desk.said_of("Order")).to_contain_text("Nobody has checked this field yet.")
        desk.field("Order").fill("PO-14")
        for _ in PAPERS:
            desk.mark()
        desk.shows("#tally", "4 of 4 checked")
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0
        assert "4 of 4 checked" in server.stderr.read()

    assert [Decimal(row["total"]) for row in csv_rows(desk.output)] == [80, 25, 114, 310]
    structgen("export", desk.output, "--explode", "items", "--output", "month.csv")
    columns = ("vendor", "items.description", "items.amount", "tax", "total", "currency", "order")
    rows = csv_rows(desk.output.with_name("month.csv"))
    assert [[row[column] for column in columns] for row in rows] == [
        ["Alder Print", "Posters", "36", "", "80", "EUR", "PO-11"],
        ["Alder Print", "Cards", "44", "", "80", "EUR", "PO-11"],
        ["Birch Couriers", "Delivery", "25", "", "25", "EUR", "PO-14"],
        ["Cedar Roasters", "Beans", "105", "", "114", "EUR", "PO-14"],
        ["Cedar Roasters", "Filters", "9", "", "114", "EUR", "PO-14"],
        ["Dogwood Glass", "Window", "310", "", "310", "EUR", "PO-13"],
    ]
    assert not any(row["_error"] for row in rows)
