"""A hurried person must never lose work in the page, or confirm what they have not seen."""

from playwright.sync_api import expect

from structgen.records import Failure, Record
from tests.batch.scripted import put
from tests.review.invoices import LINES, SCHEMA, THREE, invoice, line, value


def test_typing_goes_to_the_new_line_or_the_clicked_value_and_never_runs_as_shortcuts(desk):
    desk.review(SCHEMA, THREE)
    desk.field("Vendor").fill("Alder Ltd")
    desk.field("Total").fill("65")
    desk.click("Add a line to Items")
    desk.type("Courier delivery\t\t\t5")
    desk.tab.locator("mark", has_text="Ink").click()
    desk.type("Red ink, used")
    for stray in ("Courier delivery", "rush order", "unused", "eur"):
        desk.click("Remove Items 1")  # The focus is now on a button, which a space would press.
        desk.click("Restore Items 1")
        desk.type(stray)
        desk.shows("#status", "To type, first click a field, or press Enter on it.")
    desk.tab.wait_for_timeout(400)
    items = [LINES[0], line("Red ink, used", 20), LINES[2], line("Courier delivery", 5)]
    stored = desk.stored()
    assert stored["a.txt"] == value("Alder Ltd", total=65, items=items)
    assert stored["b.txt"] == value("Birch")
    assert (desk.text_of("#source"), desk.text_of("#tally")) == ("a.txt", "0 of 3 checked")


def test_a_double_click_removes_or_adds_one_line_and_the_page_stays_where_it_is(desk):
    items = [line(f"Part {number}", number) for number in range(1, 31)]
    desk.review(SCHEMA, {"a.txt": invoice("Alder", items=items)})
    remove = desk.field("Remove Items 20")
    remove.scroll_into_view_if_needed()
    place = remove.bounding_box()
    remove.dblclick()
    restore = desk.field("Restore Items 20")
    expect(restore).to_be_focused()
    assert abs(restore.bounding_box()["y"] - place["y"]) < 20
    assert desk.texts_of(".struck s") == ["Part 20", "empty", "empty", "20"]
    assert desk.stored()["a.txt"]["items"] == items[:19] + items[20:]
    desk.field("Add a line to Items").dblclick()
    assert desk.tab.locator(".line").count() == 31
    desk.reload()
    assert desk.texts_of(".struck s")[0] == "Part 20"


def test_undo_takes_back_one_step_and_escape_cancels_an_edit(either):
    desk = either
    desk.review(SCHEMA, THREE)
    desk.field("Vendor").press_sequentially(" & Co")
    desk.field("Total").fill("65")
    desk.click("Remove Items 2")
    desk.field("Currency").fill("GBP")
    desk.press("Escape")
    assert desk.value_of("Currency") == "EUR"
    desk.mark()
    desk.shows("#source", "b.txt")
    desk.click("Undo")
    desk.shows("#source", "a.txt")
    expect(desk.state_of("a.txt")).to_have_text("in progress")
    desk.press("Control+z")
    expect(desk.field("Items 2 Description")).to_have_value("Ink")
    desk.field("Vendor").press("Control+z")
    expect(desk.field("Total")).to_have_value("60.00")
    assert desk.value_of("Vendor") == "Alder & Co"
    desk.press("u")
    expect(desk.field("Vendor")).to_have_value("Alder")
    expect(desk.state_of("a.txt")).to_have_count(0)
    desk.press("Control+Shift+Z")
    desk.click("Redo")
    desk.mark()
    assert desk.stored()["a.txt"] == value("Alder & Co", total=65)


def test_one_gesture_marks_or_skips_one_document(desk):
    desk.review(SCHEMA, {f"{name}.txt": invoice(name) for name in "abcdef"})

    def hold(key):
        for _ in range(12):
            desk.tab.keyboard.down(key)
            desk.tab.wait_for_timeout(70)
        desk.tab.keyboard.up(key)

    right = desk.tab.locator("#right")
    right.dblclick(delay=220)
    desk.settled().shows("#tally", "1 of 6 checked")
    hold("r")
    desk.settled().shows("#tally", "2 of 6 checked")
    right.focus()
    hold("Enter")
    desk.settled().shows("#tally", "3 of 6 checked")
    desk.tab.locator("#skip").dblclick()
    desk.settled().shows("#tally", "3 of 6 checked, 1 skipped")
    assert desk.text_of("#source") == "e.txt"


def test_a_document_is_in_progress_until_it_is_marked_and_again_after_a_change(either):
    desk = either
    failed = Record(error=Failure("cut-off", "It ran out."))
    desk.review(SCHEMA, {"a.txt": invoice("Alder"), "b.txt": ("Birch. Total 9", failed)})
    desk.field("Total").fill("9")
    expect(desk.state_of("b.txt")).to_have_text("in progress")
    desk.mark()
    expect(desk.field("Vendor")).to_be_focused()
    desk.shows("#tally", "0 of 2 checked")
    desk.type("Birch")
    desk.mark()
    desk.mark()
    desk.shows("#tally", "2 of 2 checked")
    desk.field("Vendor").fill("Alders")
    desk.shows("#tally", "1 of 2 checked")
    assert desk.stored()["b.txt"] == value("Birch", items=[], total=9, currency=None)


def test_a_value_that_cannot_go_into_the_table_is_flagged_and_holds_up_no_other(either):
    desk = either
    desk.review(SCHEMA, THREE)
    desk.field("Currency").fill("eur")
    desk.mark()
    expect(desk.said_of("Currency")).to_contain_text("Write 3 capital letters.")
    expect(desk.state_of("a.txt")).to_have_text("needs fixing")
    desk.go_to("b.txt")
    desk.field("Total").fill("61,5")
    desk.mark()
    desk.shows("#tally", "1 of 3 checked")
    stored = desk.stored()
    assert (stored["a.txt"], stored["b.txt"]) == (value("Alder"), value("Birch", total=61.5))
    desk.reload()
    desk.click("Needs fixing 1")
    expect(desk.field("Currency")).to_have_value("eur")


def test_a_rule_that_only_the_server_knows_also_keeps_a_document_open(desk):
    schema = {"type": "object", "properties": {"mail": {"type": "string", "format": "email"}}}
    desk.review(schema, {"a.txt": ("a@b.example", Record(value={"mail": "a@b.example"}))})
    desk.field("Mail").fill("nobody")
    desk.mark()
    expect(desk.state_of("a.txt")).to_have_text("needs fixing")
    expect(desk.said_of("Mail")).to_contain_text("This must be")
    assert desk.stored() == {"a.txt": {"mail": "a@b.example"}}


def test_a_damaged_file_can_be_skipped_so_that_the_work_ends(desk):
    put(desk.folder, {"broken.pdf": "%PDF-1.4 and no more"})
    desk.review(SCHEMA, {"a.txt": invoice("Alder")})
    desk.shows(
        "#failure", "The file could not be read. Fill in the fields from the document, or skip it."
    )
    desk.press("s")
    desk.shows("#source", "a.txt")
    desk.mark()
    desk.shows("#status", "Every document is done.")
    desk.reload()
    desk.shows("#tally", "1 of 2 checked, 1 skipped")
    desk.go_to("broken.pdf")
    desk.click("Do not skip")
    desk.shows("#tally", "1 of 2 checked")


def test_a_typed_value_is_found_and_the_place_is_kept(either):
    desk = either
    desk.review(SCHEMA, THREE)
    desk.go_to("b.txt")
    desk.field("Vendor").fill("Zoë's Örtchen")
    desk.go_to("c.txt")
    search = desk.settled().tab.get_by_role("searchbox")
    search.fill("ÖRTCHEN")
    desk.shows("[role=option] .name", ["b.txt"])
    for words in ("", "nothing has this", ""):
        search.fill(words)
        expect(desk.tab.get_by_role("option")).to_have_count(0 if words else 3)
    desk.reload()
    assert desk.text_of("#source") == "b.txt"
    desk.click("In progress 1")
    search.fill("zoë")
    desk.tab.wait_for_url("**search=zo*")
    desk.reload()
    assert (search.input_value(), desk.texts_of("[role=option] .name")) == ("zoë", ["b.txt"])


def test_a_message_hides_nothing_and_goes_when_it_is_no_longer_true(desk):
    desk.tab.clock.install()
    desk.review(SCHEMA, THREE)
    desk.field("Total").fill("sixty")
    desk.mark()
    status = desk.tab.locator("#status")
    expect(status).to_contain_text("not done yet")
    main = desk.tab.locator("main").bounding_box()
    assert status.bounding_box()["y"] >= main["y"] + main["height"]
    desk.type("60")
    expect(status).to_be_empty()
    expect(desk.said_of("Total")).not_to_contain_text("Write a number")
    desk.press("Enter", "f")
    desk.shows("#status", "No value here is in doubt.")
    desk.tab.clock.fast_forward(10_000)
    expect(status).to_be_empty()
