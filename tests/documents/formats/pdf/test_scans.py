import codecs
import string

import pytest
from PIL import Image

from structgen.documents.reader import DocumentReader
from tests.support.documents import needs_tesseract, pdf, picture, placed, remapped_pdf

LINES = ["Invoice from Fenwick Timber", "Please pay within thirty days", "Total due 764.20"]
PAGE = "".join(placed(text, y=720 - 20 * at, size=14, font="G") for at, text in enumerate(LINES))
GLYPHS = string.ascii_letters + string.digits + "."
MAPS = {
    "shifted": {glyph: chr(ord(glyph) - 13) for glyph in GLYPHS},
    "rotated letters": {glyph: codecs.encode(glyph, "rot13") for glyph in GLYPHS},
    "digits alone": dict(zip("0123456789", "5902743816", strict=True)),
    "private": {glyph: chr(0xE000 + ord(glyph)) for glyph in GLYPHS},
    "chinese": {glyph: chr(0x4E00 + ord(glyph)) for glyph in GLYPHS},
}


@needs_tesseract
@pytest.mark.parametrize("kind", MAPS)
def test_text_whose_font_misnames_its_letters_is_read_by_ocr(read, kind):
    document = read("a.pdf", remapped_pdf(PAGE, names=MAPS[kind]))
    assert document.text.split("\n") == LINES
    assert [note.kind for note in document.notes] == ["ocr"]


@needs_tesseract
def test_ocr_replaces_only_the_text_of_the_font_that_is_wrong(read):
    page = placed("Code lI1O0 due") + placed("764.20", 154, font="G")
    assert read("a.pdf", remapped_pdf(page, names=MAPS["private"])).text == "Code lI1O0 due 764.20"


def test_without_ocr_such_text_gets_a_note_or_fails():
    mixed = remapped_pdf(placed("Due") + placed("764.20", 100, font="G"), names=MAPS["private"])
    with DocumentReader("off") as reader:
        [partly], [wholly] = (
            reader.read_bytes(data, "a")
            for data in (mixed, remapped_pdf(PAGE, names=MAPS["private"]))
        )
        [honest] = reader.read_bytes(remapped_pdf(PAGE, names={"a": "a"}), "a")
    assert partly.text == "Due" and "may be wrong: page 1" in partly.notes[0].message
    assert "do not name their letters" in wholly.failure.message
    assert (honest.text.split("\n"), honest.notes) == (LINES, ())


STAMP = [f"Line {n} of a long stamp that says who signed this copy, and when." for n in range(5)]
STAMPED = "".join(placed(text, y=80 - 13 * at) for at, text in enumerate(STAMP))


@needs_tesseract
def test_a_scan_under_a_long_stamp_is_read_and_the_stamp_stays_exact(read):
    text = read("a.pdf", pdf((picture("Monthly rent 1340.00"), STAMPED))).text
    assert text.split("\n") == ["Monthly rent 1340.00", "", *STAMP]


def test_a_photograph_beside_text_is_named_in_a_note(read):
    document = read(
        "a.pdf", pdf((Image.linear_gradient("L").resize((600, 300)), "1 0 0 rg " + STAMPED))
    )
    assert [note.message for note in document.notes] == ["A picture was left out: page 1."]
