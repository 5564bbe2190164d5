import json
import random

import pytest
from PIL import Image

from structgen.documents.document import KeepImages
from structgen.documents.labelled import read_labelled
from structgen.documents.reader import DocumentReader
from structgen.errors import InputError
from tests.support.documents import mail, needs_tesseract, pdf, picture, placed, saved
from tests.support.review import answered

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
WIDE, TALL = picture("Ann", size=(400, 200)), picture("Bo", size=(200, 300))


def respond(document):
    return answered(document.text, '{"name": "Ann"}')


def run(desk, files, respond=respond, **options):
    for name, content in files.items():
        (desk.folder / name).parent.mkdir(exist_ok=True)
        (desk.folder / name).write_bytes(content)
    desk.run(SCHEMA, respond, **options)


def sizes(desk, source=None):
    """Of the pictures, as the browser decodes them."""
    if source:
        desk.tab.get_by_role("listbox").get_by_text(source, exact=True).click()
    return desk.tab.locator("img").evaluate_all(
        """(all) => Promise.all(all.map(async (each) =>
            (await each.decode(), [each.naturalWidth, each.naturalHeight])))"""
    )


def test_photos_scanned_pages_and_attachments_stand_beside_their_fields(desk):
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "2026/photo.jpg": saved(picture("Ann", size=(3000, 2000)), "JPEG", exif=turned),
        "mail.eml": bytes(mail("See it.", attachments=[("scan.png", saved(TALL, "PNG"))])),
        "mixed.pdf": pdf(placed("Ann wrote this."), WIDE),
        "typed.pdf": pdf(placed("Ann typed this.")),
    }
    run(desk, files)
    desk.open()
    assert sizes(desk, "2026/photo.jpg") == [[1000, 1500]]
    assert desk.texts_of("#badges .badge") == []
    shown, field = desk.tab.locator("img").bounding_box(), desk.field("name").bounding_box()
    assert shown["x"] + shown["width"] < field["x"]
    desk.press("z")
    assert desk.tab.locator("img").bounding_box()["width"] > 2 * shown["width"]
    assert sizes(desk, "mail.eml!scan.png") == [[200, 300]]
    assert len(sizes(desk, "mixed.pdf")) == 1
    assert (desk.text_of("figcaption"), desk.text_of("mark")) == ("Page 2 of 2", "Ann")
    for source in ("mail.eml", "typed.pdf"):
        assert sizes(desk, source) == []
        assert desk.tab.locator("#pictures").is_hidden()


def test_with_vision_every_page_is_shown_up_to_a_limit(desk):
    frames = saved(WIDE.copy(), "TIFF", save_all=True, append_images=[TALL.copy()] * 13)
    run(desk, {"long.tif": frames, "typed.pdf": pdf(placed("Ann"))}, images=KeepImages.OF_ALL)
    desk.open()
    assert len(sizes(desk, "typed.pdf")) == 1
    assert sizes(desk, "long.tif") == [[400, 200]] + [[200, 300]] * 11
    assert "the first 12 of 14" in desk.text_of("#pictures")


@needs_tesseract
def test_what_ocr_read_is_marked_below_the_picture(desk):
    run(desk, {"a.png": saved(picture("Paid by Ann today"), "PNG")}, ocr="eng")
    desk.open()
    assert (sizes(desk), desk.text_of("mark")) == ([[1000, 320]], "Ann")


def test_a_file_that_has_moved_is_never_replaced_by_its_namesake(desk, tmp_path_factory, capfd):
    run(desk, {"a.png": saved(WIDE, "PNG")})
    far = desk.folder.rename(tmp_path_factory.mktemp("far") / "scans")
    desk.folder.mkdir()
    (desk.folder / "a.png").write_bytes(saved(TALL, "PNG"))
    desk.open()
    assert sizes(desk) == []
    assert "a.png has moved or changed" in desk.text_of("#pictures")
    assert "No picture was found for 1 document" in capfd.readouterr().err
    desk.open("--documents", far)
    assert (sizes(desk), desk.text_of("#pictures")) == ([[400, 200]], "")
    desk.open("--documents", desk.folder)
    assert sizes(desk) == [[200, 300]]
    assert "has changed since the batch" in desk.text_of("#pictures")
    far.rename(desk.folder / "archive")
    desk.open()
    assert sizes(desk) == [[400, 200]]
    with pytest.raises(InputError, match="Cannot read nowhere"):
        desk.open("--documents", "nowhere")


def test_a_batch_without_vision_needs_its_folder_named(desk):
    scan = picture("Paid by Ann today")
    files = {"a.png": saved(scan, "PNG"), "b.pdf": pdf(scan), "c.png": saved(WIDE, "PNG")[:60]}
    run(desk, files, images=KeepImages.NONE)
    desk.open()
    assert "kept no record" in desk.text_of("#pictures")
    desk.open("--documents", desk.folder)
    assert [len(sizes(desk, source)) for source in files] == [1, 1, 0]
    assert desk.tab.locator("#pictures").is_hidden()


def test_the_room_for_pictures_goes_to_the_most_doubtful(desk, capfd):
    def noise(seed):
        data = random.Random(seed).randbytes(1000 * 900)
        return saved(Image.frombytes("L", (1000, 900), data), "BMP")

    def doubting(document):
        return answered("", '{"name": "Ann"}', 0.1 if document.source == "c.bmp" else 0.9)

    run(desk, {f"{name}.bmp": noise(name) for name in "abc"}, doubting)
    desk.open("--pictures", 0)
    bare = desk.page.stat().st_size
    desk.open("--pictures", 1)
    assert 300_000 < desk.page.stat().st_size - bare <= 1_000_000
    assert [len(sizes(desk, f"{name}.bmp")) for name in "cab"] == [1, 0, 0]
    assert "--pictures 1" in desk.text_of("#pictures")
    assert "No picture fits for 2 documents" in capfd.readouterr().err


def test_a_scan_s_label_leads_eval_to_the_picture(desk):
    run(desk, {"a.png": saved(WIDE, "PNG")})
    desk.open()
    desk.field("name").fill("Anne")
    assert desk.exported()["a.png"]["value"] == {"name": "Anne"}
    labelled = desk.download("Download for eval")
    assert json.loads(labelled.read_text())["source"] == str(desk.folder / "a.png")
    with DocumentReader("off", KeepImages.OF_SCANS) as reader:
        [row] = read_labelled(labelled, reader)
    assert (row.document.pages[0].width, row.gold) == (400, {"name": "Anne"})
