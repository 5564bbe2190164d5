from PIL import ImageDraw, ImageFont

from tests.support.documents import needs_tesseract, pdf, picture, placed, rendered, saved

pytestmark = needs_tesseract


def test_a_tables_rules_do_not_become_letters(read):
    rows = [["Name", "Debit", "Credit"], ["Hollis", "120.00", ""], ["Varga", "", "450.00"]]
    page = "".join(
        placed(cell, 74 + 42 * x, 700 - 15 * y) + f"{72 + 42 * x} {696 - 15 * y} 42 15 re S\n"
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
    )
    text = read("a.png", rendered(pdf(page))).text
    assert text == "Name | Debit | Credit\nHollis | 120.00\nVarga | | 450.00"


def test_struck_out_words_are_left_out_but_underlined_ones_are_not(read):
    page = placed("Notice of thirty sixty days") + "118 723 m 142 723 l S 145 717.5 m 170 717.5 l S"
    document = read("a.png", rendered(pdf(page)))
    assert document.text.split() == ["Notice", "of", "sixty", "days"]
    assert [note.message for note in document.notes] == ["Struck-out text was left out: page 1."]


def test_boxes_are_read_as_ticked_or_not(read):
    page = placed("Insured") + placed("Yes", 140) + placed("Never", 190)
    page += "0.6 w 124 719 10 10 re S 174 719 10 10 re S 176 721 m 182 727 l 176 727 m 182 721 l S"
    text = read("a.png", rendered(pdf(page))).text
    assert " ".join(text.split()) == "Insured [ ] Yes [x] Never"


def test_raised_digits_do_not_fuse_with_their_number(read):
    photo = picture("The price is 24", "Water at 20° and 58 DOORS")
    ImageDraw.Draw(photo).text((278, 40), "95", "black", ImageFont.load_default(24))
    assert read("a.png", saved(photo, "PNG")).text == "The price is 24⁹⁵\nWater at 20° and 58 DOORS"
