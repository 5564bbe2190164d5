"""The pictures that a document keeps for a model that can see."""

import io
import pickle
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageStat

from structgen.documents import limits
from structgen.documents.document import Document, KeepImages, PageImage
from structgen.documents.pictures import page_image
from structgen.documents.reader import DocumentReader
from tests.documents.ocr.test_recognition import ORIENTATION, RECEIPT, TEXT
from tests.support.documents import mail, needs_tesseract, pdf, picture, placed, saved


@pytest.fixture(scope="module")
def seen():
    with DocumentReader("off", KeepImages.OF_SCANS) as reader:
        yield lambda data: reader.read_bytes(data, "scan")[-1]


def opened(page):
    return Image.open(io.BytesIO(page.jpeg))


def is_the_receipt(page):
    difference = ImageChops.difference(opened(page).resize(RECEIPT.size), RECEIPT)
    return ImageStat.Stat(difference).mean[0] < 2


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_photo_is_shown_upright(seen, kind):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    document = seen(saved(RECEIPT.rotate(90, expand=True), kind, exif=exif))
    [page] = document.pages
    assert (document.failure, document.notes, document.text) == (None, (), "")
    assert (page.width, page.height) == RECEIPT.size
    assert is_the_receipt(page)
    assert not opened(page).getexif()


def test_a_phones_heic_and_a_mails_attachment_are_shown(seen):
    heic = (Path(__file__).parent / "ocr" / "receipt.heic").read_bytes()
    assert is_the_receipt(*seen(heic).pages)
    assert is_the_receipt(*seen(mail("See it.", attachments=[("a.heic", heic)]).as_bytes()).pages)


def test_of_a_pdf_the_scans_are_shown_or_on_request_every_page(seen):
    data = pdf(placed("Cover"), RECEIPT)
    cover, scan = seen(data).pages
    assert cover == "Cover"
    assert is_the_receipt(scan)
    assert "which is off" in scan.unread
    assert seen(pdf(placed("Cover"))).pages == ()
    with DocumentReader("off", KeepImages.OF_ALL) as reader:
        [document] = reader.read_bytes(data, "a.pdf")
    assert [type(page) for page in document.pages] == [PageImage, PageImage]
    assert (document.text, document.pages[0].unread) == ("Cover", None)


@needs_tesseract
def test_the_text_is_there_beside_the_picture():
    with DocumentReader("eng", KeepImages.OF_SCANS) as reader:
        [document] = reader.read_bytes(saved(RECEIPT, "PNG"), "a.png")
    assert (document.text, document.pages[0].unread) == (TEXT, None)


@pytest.mark.parametrize("size", [(3000, 2000), (1, 1), (1, 60_000), (9000, 3)])
def test_any_shape_comes_within_the_bound(size):
    page = page_image(Image.new("RGB", size))
    assert opened(page).size == (page.width, page.height)
    assert page.width * page.height <= limits.SHOWN_PIXELS
    assert 1 / 16 <= page.width / page.height <= 16


def test_too_many_pixels_are_refused_by_the_header(seen):
    data = bytearray(saved(RECEIPT, "PNG"))
    data[16:24] = struct.pack(">II", 50_000, 50_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert "over the limit of 250 megapixels" in seen(bytes(data)).failure.message


def test_the_digest_tells_pictures_apart_and_survives_a_pickle(seen):
    one, other = (seen(saved(each, "PNG")) for each in (RECEIPT, picture("Other")))
    assert len({one.digest(), other.digest(), Document("").digest()}) == 3
    assert pickle.loads(pickle.dumps(one)).digest() == seen(saved(RECEIPT, "BMP")).digest()
