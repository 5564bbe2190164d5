from pathlib import Path

import pytest
from PIL import Image, ImageChops

from structgen.documents.pictures import load_pictures
from structgen.documents.reader import DocumentReader
from tests.support.documents import needs_tesseract, pdf, picture, placed, saved

TEXT = "Harbour Bakery receipt\nTotal 18.40"
RECEIPT = picture(*TEXT.split("\n"))
ORIENTATION = 0x0112


@needs_tesseract
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_photo_is_read_whatever_its_name(read, kind):
    assert read("photo.dat", saved(RECEIPT, kind)).text == TEXT


@needs_tesseract
def test_a_phones_heic_is_read(reader):
    assert reader.read(Path(__file__).with_name("receipt.heic"), "r")[0].text == TEXT


@needs_tesseract
def test_each_page_of_a_tiff_is_read_and_a_blank_one_is_noted(read):
    pages = [picture(), picture("Second page of the fax")]
    document = read("fax.tif", saved(RECEIPT, "TIFF", save_all=True, append_images=pages))
    assert [page.strip() for page in document.text.split("\f")] == [
        TEXT,
        "",
        "Second page of the fax",
    ]
    assert [note.message[:20] for note in document.notes] == ["Page 2 was not read."]


@needs_tesseract
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_page_scanned_the_wrong_way_round_is_read(read, degrees):
    assert read("a.png", saved(RECEIPT.rotate(degrees, expand=True), "PNG")).text == TEXT


@needs_tesseract
@pytest.mark.parametrize("tilt", [0, 2])
def test_prices_stay_beside_their_items_on_a_tilted_receipt(read, tilt):
    lines = ["Rye bread, large loaf\t4.20", "Butter and plum jam\t6.75", "Total to be paid\t10.95"]
    photo = picture(*lines).rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white")
    assert read("a.png", saved(photo, "PNG")).text.split("\n") == lines


@needs_tesseract
@pytest.mark.parametrize("light", ["even", "shadow", "dark screen"])
def test_no_price_on_a_receipt_is_lost(read, light):
    lines = ["CORNER SHOP", "", "Tea\t2", "Milk\t1.20", "Jam\t7", "", "TOTAL\t10.20", "CASH\t20.00"]
    photo = picture(*lines, size=(700, 520)).convert("L")
    shadow = Image.linear_gradient("L").resize(photo.size).point(lambda v: 255 - v * 2 // 3)
    lit = {"shadow": ImageChops.multiply(photo, shadow), "dark screen": ImageChops.invert(photo)}
    assert read("a.png", saved(lit.get(light, photo), "PNG")).text.split("\n") == lines


@needs_tesseract
def test_scanned_pages_of_a_pdf_are_read_even_under_a_stamp(read):
    document = read("a.pdf", pdf(placed("Cover"), RECEIPT, (RECEIPT, placed("Copy", y=20))))
    cover, scan, stamped = document.text.split("\n\f\n")
    assert (cover, scan, document.notes) == ("Cover", TEXT, ())
    assert stamped.startswith(TEXT)


@needs_tesseract
def test_a_language_that_is_not_installed_is_named():
    with DocumentReader("eng+xyz") as reader:
        [document] = reader.read_bytes(saved(RECEIPT, "PNG"), "a.png")
    assert "no language 'xyz'" in document.failure.message


@pytest.mark.parametrize(
    ("ocr", "advice"), [("off", "which is off"), ("eng", "install tesseract-ocr")]
)
def test_without_ocr_a_scan_is_an_error_and_a_scanned_page_a_note(monkeypatch, ocr, advice):
    monkeypatch.setenv("PATH", "")
    with DocumentReader(ocr) as reader:
        for scan in (saved(RECEIPT, "PNG"), pdf(RECEIPT)):
            assert advice in reader.read_bytes(scan, "scan")[0].failure.message
        [mixed] = reader.read_bytes(pdf(placed("Cover"), RECEIPT), "a.pdf")
    [note] = mixed.notes
    assert (mixed.text, note.kind) == ("Cover", "unread-page")
    assert note.message.startswith("Page 2 ")
    assert advice in note.message


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_a_picture_is_turned_as_its_exif_says(kind):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    data = saved(RECEIPT.rotate(90, expand=True), kind, exif=exif, lossless=True)
    [loaded] = load_pictures(data)
    assert loaded.tobytes() == RECEIPT.tobytes()


def test_transparency_is_paper_and_deep_grey_keeps_its_shade():
    [clear] = load_pictures(saved(Image.new("RGBA", (4, 4)), "PNG"))
    [grey] = load_pictures(saved(Image.new("I;16", (4, 4), 0x4000), "PNG"))
    assert (clear.getpixel((0, 0)), grey.getpixel((0, 0))) == ((255, 255, 255), (64, 64, 64))


def test_a_large_picture_is_scaled_to_the_bound():
    [loaded] = load_pictures(saved(RECEIPT, "JPEG"), most_pixels=80_000)
    assert loaded.size == (500, 160)
