"""Who is shown a document's images, from the library and the command line."""

import base64
import json
import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from structgen import Constraint, Model, Task
from structgen.documents.document import Document
from structgen.errors import UsageError
from tests.support.documents import pdf, picture, placed
from tests.support.mock_server import MockServer
from tests.support.seeing import noise, projector_of, write_qwen35

CODE = "[a-z]{12}"
WORD = {"type": "string", "pattern": "^[a-z]{5}$"}
SHOWN = "[image, 96 by 64 pixels]"
PHOTO = Document("plums", pages=(noise(1),))
UNREAD = Document("", pages=(replace(noise(1), unread="OCR is off."),))


def word(**keywords):
    properties = {"word": WORD | keywords}
    return Constraint.from_schema(
        {"type": "object", "properties": properties, "required": ["word"]}
    )


def kinds(record):
    return [note.kind for note in record.notes]


@pytest.fixture(scope="module")
def sighted(tmp_path_factory):
    return write_qwen35(tmp_path_factory.mktemp("sighted") / "owl.gguf")


@pytest.fixture(scope="module")
def seer(sighted):
    with Model.load(sighted, threads=1, ctx_size=1200) as model:
        yield model


@pytest.fixture(scope="module")
def blind(hybrid):
    with Model.load(hybrid, threads=1) as model:
        yield model


def test_pages_stand_in_order_before_the_instruction_and_in_place_of_their_text(seer):
    document = Document("Cover by OCR", pages=(noise(1), "Cover", noise(2)))
    prompt = seer.render(Task(prompt="Read it."), document)
    assert f"user\n{SHOWN}\n\nCover\n\n{SHOWN}Read it." in prompt
    assert "OCR" not in prompt
    assert seer.render(Task(prompt="Read it.", raw=True), PHOTO) == f"Read it.\n\n{SHOWN}"
    assert seer.render(Task(think=8), PHOTO).count(SHOWN) == 1


def test_a_model_that_cannot_see_gets_the_text_and_word_of_what_is_missing(blind):
    mixed = Document("Cover", pages=("Cover", *UNREAD.pages))
    assert "plums" in blind.render(Task(), PHOTO)
    assert [note.message for note in blind.run(Task(word()), mixed).notes] == [
        "Page 2 was not read. OCR is off.",
        "Not found in the text: /word.",
    ]
    error = blind.run(Task(word()), UNREAD).error
    assert (error.kind, error.message[:11]) == ("unreadable", "OCR is off.")
    with pytest.raises(UsageError, match="tiny-vision"):
        blind.run(Task(vision=True), "A text.")


def test_verbatim_holds_to_the_ocr_text_where_there_is_some(seer):
    held, free = seer.run_many(Task(word(), verbatim=True), [PHOTO, UNREAD])
    assert (held.value, held.fields["/word"].span, kinds(held)) == ({"word": "plums"}, (0, 5), [])
    assert (free.error, kinds(free)) == (None, ["verbatim"])
    assert seer.run(Task(word(**{"x-verbatim": True})), UNREAD).error.kind == "unreadable"


def test_images_that_do_not_fit_give_way_to_their_text_under_split(seer):
    long = Document("plums", pages=(noise(1, (640, 640)),))
    assert seer.run(Task(word()), long).error.kind == "too-long"
    record = seer.run(Task(word(), split=True), long)
    assert (record.error, kinds(record)) == (None, ["split", "ungrounded"])


def test_calibration_scores_each_image_for_itself(seer):
    task = Task(Constraint.from_choices(["a", "b"]), calibrate=True)
    records = seer.run_many(task, [Document("same", pages=(noise(n),)) for n in range(8)])
    assert len({record.confidence for record in records}) == 8


def test_the_library_takes_a_file(seer, tmp_path):
    (photo := tmp_path / "a.jpg").write_bytes(noise(1).jpeg)
    assert SHOWN in seer.render(Task(), photo)
    found, missing = seer.run_many(Task(word()), [photo, tmp_path / "b.jpg"])
    assert (found.error, found.source, missing.error.kind) == (None, str(photo), "unreadable")


def test_the_options_choose_the_pages_and_the_projector(cli, sighted, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf(placed("Cover"), picture("Scan")))
    alone = shutil.copy(sighted, tmp_path)

    def run(*options):
        given = ("--model", alone, "--input", "a.pdf", "--ocr", "off", "--show-prompt")
        return cli("run", *given, *options, cwd=tmp_path)

    named = ("--mmproj", projector_of(sighted))
    shown = [run(*named, *flag).stdout for flag in (["--no-vision"], [], ["--vision"])]
    assert [(text.count("[image"), "Cover" in text) for text in shown] == [
        (0, True),
        (1, True),
        (2, False),
    ]
    assert (run("--vision").returncode, run("--mmproj", "a.pdf").returncode) == (2, 3)


def test_a_batch_of_scans_resumes_and_notices_a_new_picture(cli, sighted, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    output = tmp_path / "out.jsonl"

    def run(*options):
        given = ("--model", sighted, "--regex", CODE, "--vision", "--ocr", "off", "-o", output)
        result = cli("batch", scans, *given, "--parallel", "1", *options)
        assert result.returncode == 0, result.stderr
        return [json.loads(line)["fields"] for line in output.read_text().splitlines()]

    for name, seed in {"a": 1, "b": 2, "c": 3}.items():
        (scans / f"{name}.jpg").write_bytes(noise(seed).jpeg)
    first = run()
    assert first[0] != first[1] != first[2]
    (scans / "b.jpg").write_bytes(noise(4).jpeg)
    assert [old == new for old, new in zip(first, run(), strict=True)] == [True, False, True]
    # The files are unchanged, so the store has their text and they must give their pictures again.
    assert run("--max-tokens", "99")[::2] == first[::2]


def test_a_server_is_sent_images_only_under_vision():
    document = Document("plums", pages=(noise(1), "<__media__>"))
    with closing(MockServer("prompt", "ok")) as server:
        with Model.connect(server.url, kind="prompt") as model:
            assert model.run(Task(), document).value == "ok"
            assert model.run(Task(vision=True), document).value == "ok"
            assert SHOWN in model.render(Task(vision=True), document)
        plain, (image, text) = (body["messages"][-1]["content"] for body in server.asked)
    kind, _, data = image["image_url"]["url"].partition(",")
    assert (plain, kind) == ("plums", "data:image/jpeg;base64")
    assert base64.b64decode(data) == noise(1).jpeg
    assert text == {"type": "text", "text": "\n\n<\u2060__media__>\n\n"}
