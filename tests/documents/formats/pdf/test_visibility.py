import pytest

from tests.support.documents import pdf, picture, placed

SHOWN, SECRET = placed("Due 415.00"), placed("Was 980.00", y=600)
PATCH = "60 590 200 30 re"
CLEAR = "/ExtGState << /Clear << /ca 0 >> /Half << /ca 0.4 >> >>"


def notes_of(document):
    return [note.message for note in document.notes]


@pytest.mark.parametrize(
    "hidden",
    [
        f"{SECRET} 1 g {PATCH} f",
        f"{SECRET} 0 g {PATCH} f",
        f"{SECRET} q 200 0 0 30 60 590 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q",
        f"1 g {SECRET}",
        f"0 0 1 rg {PATCH} f {SECRET}",
        f"3 Tr {SECRET}",
        f"/Clear gs {SECRET}",
        f"0 0 10 10 re W n {SECRET}",
        placed("Was 980.00", x=700),
        placed("Was 980.00", y=600, size=0.5),
    ],
)
def test_text_that_cannot_be_seen_is_left_out_with_a_note(read, hidden):
    document = read("a.pdf", pdf(SHOWN + hidden, resources=CLEAR))
    assert document.text == "Due 415.00"
    assert notes_of(document) == ["Hidden text was left out: page 1."]


@pytest.mark.parametrize(
    "drawn",
    [
        f"0 0 0.4 rg {PATCH} f 1 g {SECRET}",
        f"{SECRET} /Half gs 1 1 0 rg {PATCH} f",
        f"{SECRET} {PATCH} 62 592 196 26 re f*",
        f"{SECRET} 1 g {PATCH} f 0 g {SECRET}",
    ],
)
def test_text_on_a_fill_under_a_highlight_or_in_a_frame_is_read(read, drawn):
    assert read("a.pdf", pdf(SHOWN + drawn, resources=CLEAR)).text == "Due 415.00\n\nWas 980.00"


@pytest.mark.parametrize("turn", [0, 90])
def test_an_amount_typed_over_a_covered_one_is_read_whole(read, turn):
    page = placed("Due 980.00 now") + "1 g 94 716 36 14 re f 0 g\n" + placed("415.00", 95.24)
    assert read("a.pdf", pdf(page, page_entries=f"/Rotate {turn}")).text == "Due 415.00 now"


def test_text_outside_the_crop_box_is_left_out(read):
    data = pdf(SHOWN + SECRET, page_entries="/CropBox [0 650 612 792]")
    assert read("a.pdf", data).text == "Due 415.00"


def test_text_outside_the_frame_of_an_included_page_is_left_out(read):
    form = "/Subtype /Form /BBox [0 650 612 792] /Resources << /Font << /F 3 0 R >> >>"
    page = "0.5 0 0 0.5 0 0 cm /X Do"
    data = pdf(page, resources="/XObject << /X 4 0 R >>", extra=[(form, SHOWN + SECRET)])
    assert read("a.pdf", data).text == "Due 415.00"


def test_a_layer_that_is_switched_off_is_left_out(read):
    data = pdf(
        f"{SHOWN} /OC /Draft BDC {SECRET} EMC",
        catalog_entries="/OCProperties << /OCGs [4 0 R] /D << /OFF [4 0 R] >> >>",
        resources="/Properties << /Draft 4 0 R >>",
        extra=["/Type /OCG /Name (Draft)"],
    )
    assert read("a.pdf", data).text == "Due 415.00"


def test_the_invisible_text_of_a_searchable_scan_is_read_without_ocr(read):
    lines = [f"Line {number} of what an earlier program recognised" for number in range(6)]
    layer = "3 Tr " + "".join(placed(text, y=150 - 14 * at) for at, text in enumerate(lines))
    document = read("a.pdf", pdf((picture("Other words"), layer)))
    assert (document.text.split("\n"), document.notes) == (lines, ())


def test_a_patch_that_hides_nothing_on_one_page_may_on_the_next(read):
    patch = "1 g 130 590 200 30 re f"
    pages = [placed("Was 980.00", 73.5, 600), placed("Due", 72, 600) + placed("980.00", 140, 600)]
    text = read("a.pdf", pdf(*(page + patch for page in pages))).text
    assert text.endswith("\f\nDue")
