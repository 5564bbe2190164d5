import gzip
import os
import random
import signal
import struct
import zlib

import pytest

from structgen.documents import limits
from structgen.documents.file_types import FileType
from structgen.documents.formats.dispatch import parse_isolated
from structgen.errors import InputError
from structgen.isolation import IsolatedProcess
from tests.support.documents import (
    mail,
    pdf,
    picture,
    placed,
    saved,
    word_document,
    workbook,
    zipped,
)

NOISE = random.Random(0).randbytes(2000)
ENCRYPTION = (
    f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> "
    "/ID [<01> <01>]"
)


def old_office(stream):
    return b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504) + f"{stream}\0".encode("utf-16-le")


UNREADABLE = {
    "locked.pdf": (pdf(placed("secret"), trailer_entries=ENCRYPTION), "password"),
    "locked.docx": (old_office("EncryptedPackage"), "password"),
    "cut.pdf": (pdf(placed("text"))[:100], "damaged"),
    "cut.docx": (word_document("")[:100], "damaged"),
    "cut.png": (saved(picture("text"), "PNG")[:300], "damaged"),
    "broken.docx": (word_document("<w:p>"), "Word document is damaged"),
    "broken.xlsx": (zipped({"xl/workbook.xml": "<"}), "workbook is damaged"),
    "noise.pdf": (NOISE, "not that of a .pdf"),
    "noise.bin": (NOISE, "unknown kind"),
    "old.doc": (old_office("WordDocument"), "Word's old format"),
    "outlook.msg": (old_office("__substg1.0_0037001F"), "Outlook message is damaged"),
    "slides.pptx": (zipped({"ppt/presentation.xml": ""}), "presentation is damaged"),
    "locked.odt": (zipped({"META-INF/manifest.xml": "<m:encryption-data/>"}), "password"),
    "plan.vsdx": (zipped({"[Content_Types].xml": ""}), "kind that is not read"),
    "log.gz": (gzip.compress(b"text"), "Unpack"),
    "sealed.eml": (b"From: a@example.com\nContent-Type: application/pkcs7-mime\n\nAA", "encrypted"),
}
EMPTY = {
    "zero.pdf": b"",
    "space.txt": b"\xef\xbb\xbf \r\n",
    "blank.pdf": pdf(""),
    "blank.docx": word_document("<w:p/>"),
    "blank.xlsx": workbook(Sheet=[]),
    "blank.html": b"<html><script>go()</script>",
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_a_failure_that_names_the_cause(read, name):
    content, cause = UNREADABLE[name]
    document = read(name, content)
    assert (document.source, document.failure.kind) == (name, "unreadable")
    assert cause in document.failure.message


@pytest.mark.parametrize("name", EMPTY)
def test_a_file_with_no_text_is_empty(read, name):
    assert read(name, EMPTY[name]).failure.kind == "empty"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "named pipe"),
        (os.mkdir, "folder"),
        (lambda path: path.symlink_to(os.devnull), "device"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: path.symlink_to("gone"), "link to nothing"),
        (lambda path: None, "does not exist"),
    ],
)
def test_what_is_no_ordinary_file_fails_without_waiting(reader, tmp_path, make, cause):
    make(path := tmp_path / "a.csv")
    documents = [*reader.read(path, "a"), *reader.rows(path, "a", ["x"]), *reader.lines(path, "a")]
    assert [cause in document.failure.message for document in documents] == [True] * 3


def test_a_huge_file_is_refused_with_the_figures(reader, save):
    os.truncate(path := save("film.pdf", b"%PDF-1.4"), 600 << 20)
    failure = reader.read(path, "film")[0].failure
    assert failure.kind == "too-long"
    assert "600.0 MB, over the limit of 500 MB" in failure.message


@pytest.mark.parametrize("part", ["word/document.xml", "xl/workbook.xml"])
def test_a_file_that_would_unpack_too_far_is_refused(read, part):
    data = bytearray(zipped({part: "<a/>"}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 3 << 30)
    assert read("a", bytes(data)).failure.message.startswith("Unpacked,")


def test_a_picture_of_too_many_pixels_is_refused_by_its_header(read):
    data = bytearray(saved(picture(), "PNG"))
    struct.pack_into(">II", data, 16, 50_000, 50_000)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    assert "50,000 by 50,000 pixels" in read("a.png", bytes(data)).failure.message


def test_mails_inside_mails_end_at_a_depth(reader):
    message = mail("core")
    for _ in range(limits.NESTING + 2):
        message = mail("wrapper", attachments=[message])
    *outer, deepest = reader.read_bytes(bytes(message), "m")
    assert not any(document.failure for document in outer)
    assert "inside more than" in deepest.failure.message


@pytest.mark.parametrize(
    ("fault", "cause"), [(signal.SIGKILL, "PDF crashed"), (signal.SIGSTOP, "PDF hung")]
)
def test_a_parser_that_dies_or_hangs_is_an_error_and_the_next_file_is_read(
    monkeypatch, fault, cause
):
    with IsolatedProcess() as worker:
        worker.call(os.getpid, timeout=60)
        with monkeypatch.context() as patch, pytest.raises(InputError, match=cause):
            patch.setattr(limits, "STEP_SECONDS", 1 if fault == signal.SIGSTOP else 60)
            list(parse_isolated(worker, FileType.PDF, map, signal.raise_signal, [fault]))
        assert list(parse_isolated(worker, FileType.PDF, iter, ["page"])) == ["page"]


@pytest.mark.parametrize("seed", range(4))
def test_no_corruption_makes_the_reader_raise(reader, seed):
    rng = random.Random(seed)
    page = b"<html><table><tr><td>a<td>b</table>"
    letter = bytes(mail("text", attachments=[("a.html", page)]))
    for whole in (pdf(placed("text")), workbook(Sheet=[["a", 1]]), word_document(""), letter, page):
        data = bytearray(whole)
        for _ in range(5):
            data[rng.randrange(len(data))] = rng.randrange(256)
        document = reader.read_bytes(bytes(data), "a")[0]
        assert bool(document.text) != bool(document.failure)
