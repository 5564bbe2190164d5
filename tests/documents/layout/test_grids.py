import pytest

from tests.support.documents import needs_tesseract, pdf, placed, rendered

STATEMENT = [
    ["Date", "Details", "Paid out", "Paid in"],
    ["02 May", "Hollis Ltd", "120.00", ""],
    ["03 May", "Varga Ltd", "", "450.00"],
    ["", "Bank fee", "2.50", ""],
]
TEXT = """Date | Details | Paid out | Paid in
02 May | Hollis Ltd | 120.00
03 May | Varga Ltd | | 450.00
| Bank fee | 2.50"""


def table(rows, lefts=(72, 160, 300, 400), y=700, pitch=16):
    return "".join(
        placed(cell, x, y - pitch * index)
        for index, row in enumerate(rows)
        for cell, x in zip(row, lefts, strict=False)
        if cell
    )


@pytest.mark.parametrize("pitch", [13, 30])
def test_an_empty_cell_keeps_its_place(read, pitch):
    assert read("a.pdf", pdf(table(STATEMENT, pitch=pitch))).text == TEXT


@needs_tesseract
def test_an_empty_cell_keeps_its_place_in_a_scan(read):
    assert read("a.png", rendered(pdf(table(STATEMENT, pitch=20)))).text == TEXT


def test_values_set_right_are_under_their_headings_set_left(read):
    page = table(STATEMENT[:1]) + table(STATEMENT[1:], lefts=(72, 160, 350, 450), y=684)
    assert read("a.pdf", pdf(page)).text == TEXT


def test_a_value_set_right_may_almost_touch_the_next_heading(read):
    head, row = [["Item", "Qty", "Price"]], [["Bolts", "4", "9.6"]]
    page = table(head, lefts=(72, 136, 200)) + table(row, lefts=(72, 191, 246), y=687)
    assert read("a.pdf", pdf(page)).text == "Item | Qty | Price\nBolts | 4 | 9.6"


def test_a_number_is_parted_from_the_text_that_starts_under_the_next_heading(read):
    head = table([["Qty", "Item", "Price", "Note"]], lefts=(72, 136, 200, 264))
    row = table([["4", "Bolts", "9.6", "late"]], lefts=(127, 136, 246, 264), y=687)
    assert (
        read("a.pdf", pdf(head + row)).text == "Qty | Item | Price | Note\n4 | Bolts | 9.6 | late"
    )


def test_values_set_left_are_under_their_centred_headings(read):
    head = table([["Item", "Debit", "Credit"]], lefts=(130, 280, 430))
    rows = table([["Rent", "120.00"], ["Sale", "", "450.00"]], lefts=(72, 222, 372), y=684)
    text = read("a.pdf", pdf(head + rows)).text
    assert text == "Item | Debit | Credit\nRent | 120.00\nSale | | 450.00"


def test_cells_that_are_a_space_apart_are_parted_where_no_space_was_typed(read):
    rows = [["Details", "Fee", "Tax"], ["Post office", "20.00", "4.00"], ["Bus", "2.00", "0.40"]]
    page = table(rows[:1], (72, 130, 200)) + table(rows[1:], (72, 126.5, 200), y=684)
    assert read("a.pdf", pdf(page)).text == "\n".join(map(" | ".join, rows))


def test_a_table_that_runs_on_without_its_header_keeps_its_columns(read):
    more = [["09 May", "Orme Ltd", "", "18.20"], ["11 May", "Pike Ltd", "", "7.00"]]
    text = read("a.pdf", pdf(table(STATEMENT), table(more))).text
    assert text.endswith("\f\n09 May | Orme Ltd | | 18.20\n11 May | Pike Ltd | | 7.00")


def test_a_narrower_table_on_the_next_page_has_columns_of_its_own(read):
    rows = [["Details", "Fee", "Tax"], ["Post", "2.00", "0.40"]]
    text = read("a.pdf", pdf(table(STATEMENT), table(rows, lefts=(160, 300, 400)))).text
    assert text.endswith("\f\nDetails | Fee | Tax\nPost | 2.00 | 0.40")


def test_a_table_with_no_heading_over_its_labels_keeps_its_columns(read):
    rows = [["", "Debit", "Credit"], ["Rent", "900.00", ""], ["Sales", "", "75.00"]]
    text = read("a.pdf", pdf(table(rows))).text
    assert text == "| Debit | Credit\nRent | 900.00\nSales | | 75.00"


def test_a_table_of_words_alone_keeps_its_columns(read):
    rows = [["Name", "Role", "Town"], ["Ana", "", "Leeds"], ["Tom", "Clerk", ""]]
    assert read("a.pdf", pdf(table(rows))).text == "Name | Role | Town\nAna | | Leeds\nTom | Clerk"


def test_rules_part_cells_that_stand_only_a_space_apart(read):
    rows = [["Item", "Debit", "Credit"], ["Rent", "90.00", ""], ["Sale", "", "75.00"]]
    rules = "".join(f"{x} 660 m {x} 712 l S\n" for x in (70, 97, 128, 165))
    text = read("a.pdf", pdf(table(rows, lefts=(72, 99, 130)) + rules)).text
    assert text == "Item | Debit | Credit\nRent | 90.00\nSale | | 75.00"


def test_a_heading_or_a_centred_cell_of_two_lines_is_one_cell(read):
    page = table([["Item", "Unit", "Line"], ["", "price", "total"]], (72, 300, 400), pitch=12)
    page += placed("Oak plank,", 72, 668) + placed("planed", 72, 656)
    page += table([["", "4.00", "8.00"]], (72, 300, 400), y=662)
    text = read("a.pdf", pdf(page)).text
    assert text == "Item | Unit price | Line total\nOak plank, planed | 4.00 | 8.00"


def test_a_total_is_not_put_under_the_heading_that_its_label_happens_to_have(read):
    rows = [
        ["Item", "Count", "Price", "Sum"],
        ["Cod", "2", "4.50", "9.00"],
        ["", "", "Total", "9.00"],
    ]
    assert read("a.pdf", pdf(table(rows))).text.endswith("Cod | 2 | 4.50 | 9.00\nTotal\t9.00")


def test_columns_under_a_heading_that_spans_them_stay_apart(read):
    page = placed("Depot", 72, 700) + placed("Sent", 190, 700) + placed("Lost", 300, 700)
    rows = [["", "Road", "Rail"], ["Leeds", "4", "", "2"], ["York", "", "6"]]
    text = read("a.pdf", pdf(page + table(rows, (72, 160, 220, 300), y=684))).text
    assert text.split("\n")[1:] == ["Leeds | 4 | | 2", "York | | 6"]
