"""An Outlook message (MSG), rebuilt as the mail that it stands for.

The file is a tree of storages, in which each property of the message is a stream named by its id
and type. python-oxmsg reads neither attached messages nor a body that is only in RTF.
"""

import email
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.message import Message
from email.mime.application import MIMEApplication
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.utils import format_datetime
from enum import IntEnum

import compressed_rtf
import olefile

from structgen.documents import limits
from structgen.documents.formats.mail import message_parts, parse_mail
from structgen.documents.formats.markup import Skipped
from structgen.documents.formats.parts import Attachment, Page
from structgen.documents.formats.rtf import rtf_text
from structgen.text.decoding import code_page, decode

_RECIPIENT_HEADERS = {1: "To", 2: "Cc", 3: "Bcc"}
_WINDOWS_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
# The bytes before the fixed-size properties of the message, an attached message, and all else.
_TOP_HEADER, _ATTACHED_HEADER, _OTHER_HEADER = 32, 24, 8


class _Id(IntEnum):
    """The ids of the properties that we read, from [MS-OXPROPS]."""

    MESSAGE_CLASS = 0x001A
    SUBJECT = 0x0037
    SUBMIT_TIME = 0x0039
    TRANSPORT_HEADERS = 0x007D
    RECIPIENT_TYPE = 0x0C15
    SENDER_NAME = 0x0C1A
    SENDER_ADDRESS = 0x0C1F
    DISPLAY_CC = 0x0E03
    DISPLAY_TO = 0x0E04
    DELIVERY_TIME = 0x0E06
    BODY = 0x1000
    RTF_BODY = 0x1009
    HTML_BODY = 0x1013
    DISPLAY_NAME = 0x3001
    ADDRESS = 0x3003
    ATTACHMENT_DATA = 0x3701
    SHORT_FILE_NAME = 0x3704
    FILE_NAME = 0x3707
    MEDIA_TYPE = 0x370E
    CONTENT_ID = 0x3712
    SMTP_ADDRESS = 0x39FE
    INTERNET_CODE_PAGE = 0x3FDE
    MESSAGE_CODE_PAGE = 0x3FFD
    SENDER_SMTP_ADDRESS = 0x5D01


class _Storage:
    """The properties of a message, a recipient or an attachment."""

    def __init__(
        self, file: olefile.OleFileIO, path: list[str], header_bytes: int, encoding: str | None
    ) -> None:
        self._file, self._path = file, path
        table = self._stream("__properties_version1.0")[header_bytes:]
        entries = struct.iter_unpack("<2xH4xQ", table[: len(table) // 16 * 16])
        self.numbers: dict[int, int] = dict(entries)
        self.encoding = self.charset(_Id.MESSAGE_CODE_PAGE) or encoding

    def charset(self, property_id: _Id) -> str | None:
        return code_page(self.numbers.get(property_id, 0) & 0xFFFF)

    def binary(self, property_id: _Id) -> bytes:
        return self._stream(f"__substg1.0_{property_id:04X}0102")

    def text(self, *property_ids: _Id) -> str:
        """Return the first of these properties that has any text."""
        for each in property_ids:
            if wide := self._stream(f"__substg1.0_{each:04X}001F").decode("utf-16-le", "replace"):
                return wide.rstrip("\0")
            if narrow := self._stream(f"__substg1.0_{each:04X}001E").rstrip(b"\0"):
                return decode(narrow, declared=self.encoding).text
        return ""

    def children(self, prefix: str, header_bytes: int = _OTHER_HEADER) -> list["_Storage"]:
        paths = self._file.listdir(streams=False, storages=True)
        return [
            _Storage(self._file, path, header_bytes, self.encoding)
            for path in sorted(paths)
            if path[:-1] == self._path and path[-1].startswith(prefix)
        ]

    def _stream(self, name: str) -> bytes:
        path = [*self._path, name]
        return bytes(self._file.openstream(path).read()) if self._file.exists(path) else b""


def outlook_parts(data: bytes, encoding: str | None) -> Iterator[Page | Attachment]:
    """Yield the message's own text, then its attachments. `encoding` is the user's."""
    skipped = Skipped()
    with olefile.OleFileIO(data) as file:
        mail = _mail(_Storage(file, [], _TOP_HEADER, encoding), skipped, 0)
    yield from message_parts(mail, encoding, skipped)


def _mail(message: _Storage, skipped: Skipped, depth: int) -> Message:
    mail = MIMEMultipart()
    for name, value in _headers(message):
        mail[name] = " ".join(value.split())
    attachments = message.children("__attach_version1.0_")
    if ".SMIME" in message.text(_Id.MESSAGE_CLASS).upper() and len(attachments) == 1:
        # Outlook keeps a signed or encrypted mail whole, as its only attachment.
        sealed = attachments[0].binary(_Id.ATTACHMENT_DATA)
        is_der = sealed.startswith(b"\x30")
        mail.attach(MIMEApplication(sealed, "pkcs7-mime") if is_der else parse_mail(sealed))
        return mail
    mail.attach(MIMEMultipart("alternative", _subparts=list(_bodies(message, skipped))))
    for attachment in attachments:
        mail.attach(_attachment(attachment, skipped, depth))
    return mail


def _headers(message: _Storage) -> Iterator[tuple[str, str]]:
    """Yield the headers that the mail arrived with, or else those that its properties give."""
    received = email.message_from_string(message.text(_Id.TRANSPORT_HEADERS))
    stored = {
        "From": _address(message, _Id.SENDER_NAME, _Id.SENDER_SMTP_ADDRESS, _Id.SENDER_ADDRESS),
        **{"To": message.text(_Id.DISPLAY_TO), "Cc": message.text(_Id.DISPLAY_CC), "Bcc": ""},
        **{"Reply-To": "", "Date": ""},
    }
    recipients = message.children("__recip_version1.0_")
    for number, name in _RECIPIENT_HEADERS.items():
        listed = [
            _address(each, _Id.DISPLAY_NAME, _Id.SMTP_ADDRESS, _Id.ADDRESS)
            for each in recipients
            if each.numbers.get(_Id.RECIPIENT_TYPE, 1) & 0xF == number
        ]
        stored[name] = ", ".join(listed) or stored[name]
    if ticks := message.numbers.get(_Id.SUBMIT_TIME) or message.numbers.get(_Id.DELIVERY_TIME):
        stored["Date"] = format_datetime(_WINDOWS_EPOCH + timedelta(microseconds=ticks // 10))
    yield from ((name, str(received[name] or value)) for name, value in stored.items())
    yield "Subject", message.text(_Id.SUBJECT)


def _address(person: _Storage, name_id: _Id, *address_ids: _Id) -> str:
    name, address = person.text(name_id), person.text(*address_ids)
    if "@" not in address or address == name:  # Exchange's own addresses mean nothing to a reader.
        return name
    return f"{name} <{address}>" if name else address


def _bodies(message: _Storage, skipped: Skipped) -> Iterator[Message]:
    plain, html = message.text(_Id.BODY), message.text(_Id.HTML_BODY)
    if raw := message.binary(_Id.HTML_BODY):
        html = decode(raw, message.encoding, message.charset(_Id.INTERNET_CODE_PAGE)).text
    yield MIMEText(plain, "plain", "utf-8")
    if html:
        yield MIMEText(html, "html", "utf-8")
    elif rtf := message.binary(_Id.RTF_BODY):
        yield MIMEText(rtf_text(compressed_rtf.decompress(rtf), skipped), "plain", "utf-8")


def _attachment(attachment: _Storage, skipped: Skipped, depth: int) -> Message:
    name = attachment.text(_Id.FILE_NAME, _Id.SHORT_FILE_NAME, _Id.DISPLAY_NAME)
    inner = attachment.children(f"__substg1.0_{_Id.ATTACHMENT_DATA:04X}000D", _ATTACHED_HEADER)
    part: Message
    if inner and inner[0].text(_Id.MESSAGE_CLASS, _Id.SUBJECT) and depth < limits.NESTING:
        part = MIMEMessage(_mail(inner[0], skipped, depth + 1))
    else:
        part = MIMEApplication(attachment.binary(_Id.ATTACHMENT_DATA))
    content_id = attachment.text(_Id.CONTENT_ID)
    if content_id and attachment.text(_Id.MEDIA_TYPE).startswith("image/"):
        part.set_type("image/unknown")
        part["Content-ID"] = " ".join(content_id.split())
    disposition = "inline" if content_id else "attachment"
    part.add_header("Content-Disposition", disposition, filename=("utf-8", "", name))
    return part
