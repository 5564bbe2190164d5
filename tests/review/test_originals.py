"""The original beside the fields: finding it, drawing it, and the boxes on it."""

import json
import random
import sqlite3
from contextlib import closing

import pytest
from PIL import Image
from playwright.sync_api import expect

from structgen.documents.document import KeepImages
from structgen.documents.labelled import read_labelled
from structgen.documents.reader import DocumentReader
from structgen.errors import InputError
from tests.support.documents import mail, pdf, picture, placed, saved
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


def shapes(desk, source=None):
    """The width over the height of each page, as the browser decodes its picture."""
    if source:
        desk.go_to(source)
    desk.tab.locator("#original:has(img, #text:not([hidden]))").wait_for()
    return desk.tab.locator("img").evaluate_all(
        """(all) => Promise.all(all.map(async (each) => {
            each.loading = "eager";
            await each.decode();
            return +(each.naturalWidth / each.naturalHeight).toFixed(2);
        }))"""
    )


def middle_of(desk, selector):
    """The middle of a box, as shares of its page's width and height."""
    box = desk.tab.locator(selector).bounding_box()
    page = desk.tab.locator(".sheet", has=desk.tab.locator(selector)).bounding_box()
    pairs = (("x", "width"), ("y", "height"))
    return [(box[at] + box[size] / 2 - page[at]) / page[size] for at, size in pairs]


def test_pdfs_photos_and_attachments_stand_beside_their_fields(either):
    desk = either
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "2026/photo.jpg": saved(picture("Ann", size=(900, 600)), "JPEG", exif=turned),
        "mail.eml": bytes(mail("See it.", attachments=[("scan.png", saved(WIDE, "PNG"))])),
        "mixed.pdf": pdf(placed("Ann wrote this."), WIDE),
    }
    run(desk, files)
    desk.open()
    assert shapes(desk, "2026/photo.jpg") == [0.67]
    shown, field = desk.tab.locator("img").bounding_box(), desk.field("Name").bounding_box()
    assert shown["x"] + shown["width"] < field["x"]
    desk.press("z")
    assert desk.tab.locator("img").bounding_box()["width"] > 1.4 * shown["width"]
    assert shapes(desk, "mail.eml!scan.png") == [2]
    assert shapes(desk, "mixed.pdf") == [0.77, 2]
    assert desk.tab.locator(".sheet").first.locator(".box").count() == 1
    desk.click("Text")
    expect(desk.tab.locator("mark")).to_be_visible()
    assert shapes(desk, "mail.eml") == []


def test_each_value_has_a_box_at_its_own_place_and_words_are_taken_from_the_page(desk):
    cells = [("invoice_number_1", 72, 700), ("Tap", 72, 500), ("1", 200, 500)]
    cells += [("129.50", 300, 500), ("129.50", 450, 500), ("Due 1.234,50 net", 300, 300)]
    numbers = {name: {"type": "number"} for name in ("quantity", "unit_price", "amount")}
    schema = {"type": "object", "properties": {"what": {"type": "string"}, **numbers}}
    answer = '{"what": "Tap", "quantity": 1, "unit_price": 129.50, "amount": 129.50}'
    (desk.folder / "a.pdf").write_bytes(pdf("".join(placed(*cell) for cell in cells)))
    desk.run(schema, lambda document: answered(document.text, answer))
    desk.open()
    for label, x in (("Quantity", 203), ("Unit price", 317), ("Amount", 467)):
        assert middle_of(desk, f".box[title='{label}']") == pytest.approx(
            [x / 612, 288 / 792], abs=0.01
        )
    desk.tab.locator(".box[title=Amount]").click()
    expect(desk.field("Amount")).to_be_focused()

    page = desk.tab.locator(".sheet").bounding_box()
    desk.tab.mouse.move(
        page["x"] + page["width"] * 330 / 612, page["y"] + page["height"] * 480 / 792
    )
    desk.tab.mouse.down()
    desk.tab.mouse.move(
        page["x"] + page["width"] * 350 / 612, page["y"] + page["height"] * 495 / 792
    )
    desk.tab.mouse.up()
    desk.click("Use for Amount: 1.234,50")
    assert str(desk.stored()["a.pdf"]["amount"]) == "1234.50"
    desk.reload()
    assert middle_of(desk, ".box[title=Amount]") == pytest.approx([345 / 612, 488 / 792], abs=0.01)


def test_a_portable_page_holds_the_first_pages_of_a_long_document(desk):
    desk.portable = True
    run(
        desk,
        {"long.tif": saved(WIDE.copy(), "TIFF", save_all=True, append_images=[TALL.copy()] * 13)},
    )
    desk.open()
    assert shapes(desk) == [2] + [0.67] * 11
    assert "the first 12 of 14" in desk.text_of("#remark")


def test_a_file_that_has_moved_is_never_replaced_by_its_namesake(desk, tmp_path_factory):
    run(desk, {"a.png": saved(WIDE, "PNG")})
    far = desk.folder.rename(tmp_path_factory.mktemp("far") / "scans")
    desk.folder.mkdir()
    (desk.folder / "a.png").write_bytes(saved(TALL, "PNG"))
    desk.open()
    assert shapes(desk) == []
    assert "a.png has moved or changed" in desk.text_of("#remark")
    desk.open(documents=[far])
    assert (shapes(desk), desk.text_of("#remark")) == ([2], "")
    desk.open(documents=[desk.folder])
    assert shapes(desk) == [0.67]
    assert "may have changed since the batch" in desk.text_of("#remark")
    far.rename(desk.folder / "archive")
    desk.open()
    assert shapes(desk) == [2]
    with pytest.raises(InputError, match="Cannot read nowhere"):
        desk.open(documents=["nowhere"])


def test_a_store_of_the_first_release_gets_its_originals_and_boxes_too(desk):
    """It has neither the files' paths and hashes, nor the values' boxes."""
    run(desk, {"a.png": saved(WIDE, "PNG"), "b.pdf": pdf(placed("Paid by Ann", 72, 400))})
    with closing(sqlite3.connect(f"{desk.output}.structgen")) as store, store:
        store.execute("UPDATE files SET path = NULL, digest = NULL")
        store.execute("""UPDATE answers SET record = json_remove(record, '$.fields."/name".box')""")
    desk.open()
    assert (shapes(desk, "a.png"), shapes(desk, "b.pdf")) == ([2], [0.77])
    assert middle_of(desk, ".box") == pytest.approx([122 / 612, 388 / 792], abs=0.01)


def test_the_room_for_pictures_goes_to_the_most_doubtful(desk, capfd):
    desk.portable = True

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
    assert [len(shapes(desk, f"{name}.bmp")) for name in "cab"] == [1, 0, 0]
    assert "--pictures 1" in desk.text_of("#remark")
    assert "No picture fits for 2 documents" in capfd.readouterr().err


def test_a_scan_s_label_leads_eval_to_the_picture(desk):
    desk.portable = True
    run(desk, {"a.png": saved(WIDE, "PNG")})
    desk.open()
    desk.field("Name").fill("Anne")
    desk.mark()
    assert desk.stored() == {"a.png": {"name": "Anne"}}
    labelled = desk.download("Download for eval")
    assert json.loads(labelled.read_text())["source"] == str(desk.folder / "a.png")
    with DocumentReader("off", KeepImages.OF_SCANS) as reader:
        [row] = read_labelled(labelled, reader)
    assert (row.document.pages[0].width, row.gold) == (400, {"name": "Anne"})
