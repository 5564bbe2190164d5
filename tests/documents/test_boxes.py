import io

import pytest
from PIL import Image, ImageOps

from structgen.documents.sources import SourceResolver
from structgen.errors import InputError
from structgen.records import FieldReport, Record
from structgen.text.exact_json import dumps, loads
from tests.support.documents import mail, needs_tesseract, pdf, picture, placed, saved


def span_of(document, text):
    start = document.text.index(text)
    return start, start + len(text)


def assert_encloses_the_ink(reader, data, text):
    """The page holds `text` alone, so its box must be that of all the ink, near enough."""
    [document] = reader.read_bytes(data, "a")
    [(number, box)] = document.boxes.locate(span_of(document, text))
    page = Image.open(io.BytesIO(reader.render(data, number).jpeg)).convert("L")
    ink = ImageOps.invert(page).point(lambda level: level > 100).getbbox()
    sizes = page.size * 2
    assert box == pytest.approx(
        [edge / size for edge, size in zip(ink, sizes, strict=True)], abs=0.02
    )
    width, height = reader.page_sizes(data)[number - 1]
    assert width / height == pytest.approx(page.width / page.height, rel=0.01)


@pytest.mark.parametrize(
    "entries", ["", "/Rotate 90", "/Rotate 180", "/Rotate 270 /CropBox [40 400 500 780]"]
)
@pytest.mark.parametrize("matrix", ["1 0 0 1", "0 1 -1 0"])
def test_a_box_is_where_the_page_shows_its_text(reader, entries, matrix):
    data = pdf("", placed("Total 18.40", 100, 600, matrix), page_entries=entries)
    assert_encloses_the_ink(reader, data, "Total 18.40")


@needs_tesseract
@pytest.mark.parametrize("form", ["photo", "photo on its side", "scan", "turned scan"])
def test_a_box_from_ocr_is_where_the_page_shows_its_text(reader, form):
    photo = picture("", "Total to pay 18.40")
    data = {
        "photo": saved(photo, "PNG"),
        "photo on its side": saved(photo.rotate(90, expand=True), "PNG"),
        "scan": pdf(photo),
        "turned scan": pdf(photo.rotate(90, expand=True), page_entries="/Rotate 90"),
    }[form]
    assert_encloses_the_ink(reader, data, "Total to pay 18.40")


def test_a_record_gains_the_page_and_box_of_each_value_with_a_span(read):
    document = read("a.pdf", pdf(placed("9.50"), placed("Ana Reyes") + placed("Leeds 9.50", y=706)))
    last = (len(document.text) - 4, len(document.text))
    fields = {
        "/total": FieldReport(0.9, last),
        "/to": FieldReport(0.9, span_of(document, "Reyes\nLeeds")),
        "/paid": FieldReport(0.5),
    }
    record = document.locate(Record(fields=fields))
    total, to, paid = record.fields.values()
    assert (total.page, to.page, paid.page, paid.box) == (2, 2, None, None)
    assert total.box == pytest.approx((105 / 612, 77 / 792, 126.5 / 612, 89 / 792), abs=0.002)
    assert len(document.boxes.locate(to.span)) == 2 and to.box[1] < total.box[1]
    assert Record.from_json(loads(dumps(record.to_json()))) == record


def test_an_attachment_can_be_drawn_and_a_text_cannot(reader, save, tmp_path):
    bill = pdf(placed("Total"))
    save("m.eml", bytes(mail("See", attachments=[mail("Inner", attachments=[("b.pdf", bill)])])))
    assert SourceResolver(reader, tmp_path).original("m.eml!message.eml!b.pdf") == bill
    assert reader.page_sizes(b"Some text") == []
    with pytest.raises(InputError, match="has no page 2"):
        reader.render(bill, 2)
