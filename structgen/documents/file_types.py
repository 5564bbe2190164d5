"""Opening a file and detecting its type, from its content or, failing that, from its name."""

import os
import re
import stat
import zipfile
from enum import Enum
from pathlib import Path, PurePath
from typing import BinaryIO

from structgen.documents import limits
from structgen.errors import InputError
from structgen.text.decoding import cannot_open, decode


class FileType(Enum):
    """A format that we read. The value is what a message calls it."""

    TEXT = "text"
    HTML = "web page"
    MAIL = "mail"
    PDF = "PDF"
    DOCX = "Word document"
    OUTLOOK = "Outlook message"
    RTF = "RTF document"
    OPENDOCUMENT = "OpenDocument file"
    PPTX = "presentation"
    ARCHIVE = "ZIP archive"
    WORKBOOK = "workbook"
    IMAGE = "image"


WORD_BODY = re.compile(r"word/document\d*\.xml")

_HEAD_BYTES = 1 << 14
_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|RIFF....WEBP|II[*+]\0|MM\0[*+]|GIF8[79]a|BM....\0\0\0\0..\0\0"
    rb"|\0...ftyp(hei[cxms]|hev[cx]|m[is]f1|avif)",
    re.DOTALL,
)
_ARCHIVE = re.compile(
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|.{257}ustar[\0 ]", re.DOTALL
)
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_RTF = re.compile(rb"(\xef\xbb\xbf)?\s*\{\\rtf")
_EXCEL_XML = re.compile(
    r"(?:\s|<\?[^>]*>|<!--.*?-->)*+<(\w+:)?Workbook"
    r"(\s[^>]*office:spreadsheet|>\s*<(\w+:)?Worksheet\b)",
    re.DOTALL,
)
_PAGE_START = re.compile(
    r"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(!doctype\s+html|html|head|body|meta)[\s>]", re.I | re.DOTALL
)
_TAG = re.compile(r"</[a-z]\w*>|<(br|p|li|img)\b[^<>]*>", re.I)
_HEADERS = re.compile(r"\s*(?:From .*\n)?((?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)+)")
_OF_PEOPLE = {"from", "to", "subject"}
_OF_MAIL_PROGRAMS = {"mime-version", "received", "message-id", "content-type", "return-path"}
_OFFICE_SUFFIXES = (".docx", ".xlsx", ".xls", ".pptx", ".odt", ".ods", ".msg")
_KNOWN_SUFFIXES = {".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".zip", *_OFFICE_SUFFIXES}
_SAVE_AS = "Save it as PDF or DOCX."
_UNPACK = "Unpack it, and name the folder."


def suffix_of(name: str) -> str:
    return PurePath(name).suffix.lower()


def detect_file_type(file: BinaryIO, name: str, encoding: str | None = None) -> FileType:
    """Raise InputError for a type that we do not read. The file is left at its start."""
    try:
        return _type(file, suffix_of(name), encoding)
    finally:
        file.seek(0)


def _type(file: BinaryIO, suffix: str, encoding: str | None) -> FileType:
    head = file.read(_HEAD_BYTES)
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _zipped_type(file)
    if head.startswith(OLD_OFFICE):
        return _old_office_type(head + file.read(limits.FILE_MB << 20))
    if _RTF.match(head):
        return FileType.RTF
    if _ARCHIVE.match(head):
        raise InputError("The file is a compressed archive other than ZIP.", hint=_UNPACK)
    if _is_pdf(head):
        return FileType.PDF
    if _IMAGE.match(head):
        return FileType.IMAGE
    try:
        return _text_type(decode(head, encoding).text, suffix)
    except InputError:
        raise _unknown(suffix) from None


def _is_pdf(head: bytes) -> bool:
    # Viewers allow junk before the signature, but a text may also merely mention it.
    start = re.search(rb"%PDF-\d\.\d", head[:1024])
    if not start or _is_mail(head[: start.start()].decode("latin-1").replace("\r", ""), ""):
        return False
    return start.start() == 0 or re.search(rb"\d 0 obj", head) is not None


def _unknown(suffix: str) -> InputError:
    if suffix in _KNOWN_SUFFIXES:
        return InputError(
            f"The file is damaged: its content is not that of a {suffix} file.",
            hint="Save or download it again.",
        )
    return InputError(
        "The file is binary data of an unknown kind.",
        hint="Text, PDF, Office documents, HTML, mail, CSV, JSON, images and ZIP are read.",
    )


def _text_type(text: str, suffix: str) -> FileType:
    if _EXCEL_XML.match(text):
        return FileType.WORKBOOK
    if _PAGE_START.match(text):
        return FileType.HTML
    if _is_mail(text + "\n", suffix):
        return FileType.MAIL
    named_a_page = suffix in (".html", ".htm", ".xhtml") and _TAG.search(text)
    # Many programs export an HTML table under a spreadsheet's name.
    bare_table = suffix == ".xls" and "<table" in text.lower()
    return FileType.HTML if named_a_page or bare_table else FileType.TEXT


def _is_mail(text: str, suffix: str) -> bool:
    """Tell a mail by a mail program's headers, so that one pasted into a file stays text."""
    block = _HEADERS.match(text)
    if not block:
        return False
    names = {line.partition(":")[0].lower() for line in block[1].split("\n")}
    if suffix in (".eml", ".mbox", ".mht", ".mhtml") or re.match(r"From \S+ .*\d:\d\d", text):
        return bool(names & (_OF_PEOPLE | _OF_MAIL_PROGRAMS))
    return bool(names & _OF_MAIL_PROGRAMS and names & (_OF_PEOPLE | {"received"}))


def _zipped_type(file: BinaryIO) -> FileType:
    try:
        with zipfile.ZipFile(file) as archive:
            sizes = {part.filename: part.file_size for part in archive.infolist()}
            media_type = _media_type(archive)
            manifest = "META-INF/manifest.xml"
            is_locked = manifest in sizes and b"encryption-data" in archive.open(manifest).read(
                1 << 20
            )
    except Exception:
        raise InputError(
            "The file is a damaged or incomplete DOCX, XLSX or ZIP.",
            hint="Save or download it again.",
        ) from None
    if is_locked:
        raise locked("OpenDocument file")
    if sizes.keys() & {"xl/workbook.xml", "xl/workbook.bin"} or b"spreadsheet" in media_type:
        limits.check_size(sum(sizes.values()), limits.UNPACKED_MB, "Unpacked, the workbook")
        return FileType.WORKBOOK
    if any(WORD_BODY.fullmatch(name) for name in sizes):
        kind = FileType.DOCX
    elif "ppt/presentation.xml" in sizes:
        kind = FileType.PPTX
    elif b"opendocument" in media_type:
        kind = FileType.OPENDOCUMENT
    elif media_type or "[Content_Types].xml" in sizes or "Index/Document.iwa" in sizes:
        raise InputError("The file is a document of a kind that is not read.", hint=_SAVE_AS)
    else:
        return FileType.ARCHIVE
    text = sum(size for name, size in sizes.items() if name.endswith(".xml"))
    limits.check_size(text, limits.UNPACKED_WORD_TEXT_MB, "Unpacked, the document's text")
    return kind


def _media_type(archive: zipfile.ZipFile) -> bytes:
    """Return the type that an OpenDocument file or an e-book declares, or that its body shows."""
    names = archive.namelist()
    if "mimetype" in names:
        return archive.open("mimetype").read(100)
    head = archive.open("content.xml").read(1 << 20) if "content.xml" in names else b""
    body = re.search(rb"<office:body>\s*<office:(\w+)", head)
    return b"opendocument." + body[1] if body else b""


def _old_office_type(data: bytes) -> FileType:
    def has_stream(name: str) -> bool:
        return name.encode("utf-16-le") in data

    if has_stream("__substg1.0_"):
        return FileType.OUTLOOK
    if has_stream("EncryptedPackage"):
        raise locked("Office file")
    if has_stream("WordDocument\0"):
        raise InputError("The file is in Word's old format, which is not read.", hint=_SAVE_AS)
    if has_stream("Workbook\0") or has_stream("Book\0"):
        return FileType.WORKBOOK
    raise InputError("The file is in an old Office format, or damaged.", hint=_SAVE_AS)


def locked(subject: str) -> InputError:
    return InputError(
        f"The {subject} is locked with a password.", hint="Open it and save a copy without one."
    )


_SPECIAL = {
    stat.S_IFIFO: "a named pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}


def open_file(path: Path) -> BinaryIO:
    """Open a file for reading, but refuse a pipe or a device, on which a read may wait."""
    try:
        if special := _SPECIAL.get(stat.S_IFMT(path.stat().st_mode)):
            raise InputError(
                f"This is {special}, not a file.", hint="Send its content to standard input."
            )
        return path.open("rb")
    except OSError as error:
        raise cannot_open("The file", path, error) from None


def read_file(path: Path) -> bytes:
    """Return a file's bytes. Raise InputError if it cannot be opened or is over the limit."""
    with open_file(path) as file:
        limits.check_size(os.fstat(file.fileno()).st_size, limits.FILE_MB, "The file")
        return file.read()
