"""A mail: its headers and body as one text, and each attachment as a file of its own."""

import codecs
import contextlib
import email
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from email.message import Message

from structgen.documents.document import encoding_notes
from structgen.documents.formats.html import html_page
from structgen.documents.formats.parts import Attachment, Page, distinct
from structgen.errors import InputError
from structgen.text.decoding import decode, well_formed

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(x-)?pkcs7-mime")
_LARGEST_LOGO_BYTES = 50_000
_FIRST_HEADER_BYTES = 8
_AS_RECEIVED = email.policy.default.clone(refold_source="none")


def mail_parts(data: bytes, encoding: str | None) -> Iterator[Page | Attachment]:
    """Yield the mail's own text, then its attachments. `encoding` is the user's."""
    if b"\0" in data[:_FIRST_HEADER_BYTES]:  # Saved as UTF-16, which Python's parser cannot read.
        data = decode(data).text.encode()
    mail = email.message_from_bytes(
        data.removeprefix(codecs.BOM_UTF8).lstrip(), policy=_AS_RECEIVED
    )
    if _ENCRYPTED.fullmatch(mail.get_content_type()):
        raise InputError("The mail is encrypted or sealed.", hint="Save a decrypted copy.")
    files = [part for part in _leaves(mail) if _is_attachment(part)]
    names = distinct(_file_name(part) for part in files)
    headers = [*_headers(mail, encoding), *([f"Attachments: {', '.join(names)}"] if names else [])]
    body = _body(mail, encoding)
    yield Page(("\n".join(headers) + "\n\n" + body.text).strip(), notes=body.notes)
    for name, part in zip(names, files, strict=True):
        yield Attachment(name, _content(part), part.get_content_charset())


def _headers(mail: Message, encoding: str | None) -> Iterator[str]:
    for name in _HEADERS:
        for key, raw in mail.raw_items():
            if key.lower() == name.lower() and (value := _header_text(raw, mail, encoding)):
                yield f"{name}: {value}"


def _header_text(raw: str, mail: Message, encoding: str | None) -> str:
    """Read a header as free text: parsing addresses and dates would rewrite or refuse them."""
    with contextlib.suppress(InputError):
        raw = decode(
            raw.encode("utf-8", "surrogateescape"), encoding, mail.get_content_charset()
        ).text
    return " ".join(_AS_RECEIVED.header_factory("Subject", " ".join(raw.split())).split())


def _children(part: Message) -> list[Message]:
    payload = part.get_payload() if part.is_multipart() else []
    return [child for child in payload if isinstance(child, Message)]


def _is_container(part: Message) -> bool:
    return part.get_content_maintype() == "multipart" and part.is_multipart()


def _leaves(part: Message) -> Iterator[Message]:
    if not _is_container(part):
        yield part
        return
    for child in _children(part):
        yield from _leaves(child)


def _is_body(part: Message) -> bool:
    if part.get_content_disposition() == "attachment" or part.get_filename():
        return False
    # A multipart whose boundary is lost is still worth reading as it stands.
    kind = part.get_content_type()
    return kind in ("text/plain", "text/html") or kind.startswith("multipart/")


def _is_attachment(part: Message) -> bool:
    if _is_body(part) or _SIGNATURE.fullmatch(part.get_content_type()):
        return False
    is_embedded = "Content-ID" in part and part.get_content_disposition() != "attachment"
    is_picture = part.get_content_maintype() == "image"
    return not (is_embedded and is_picture and len(_content(part)) <= _LARGEST_LOGO_BYTES)


def _body(part: Message, encoding: str | None) -> Page:
    if _is_container(part):
        bodies = [body for child in _children(part) if (body := _body(child, encoding)).text]
        if part.get_content_subtype() != "alternative" or not bodies:
            notes = tuple(note for body in bodies for note in body.notes)
            return Page("\n\n".join(body.text for body in bodies), notes=notes)
        # The plainest form comes first, but may only say "see the HTML version".
        longest = max(len(body.text) for body in bodies)
        return next(body for body in bodies if 2 * len(body.text) >= longest)
    if not _is_body(part):
        return Page("")
    if part.get_content_subtype() == "html":
        return html_page(_content(part), encoding, part.get_content_charset())
    decoded = decode(_content(part), encoding, part.get_content_charset())
    text = decoded.text
    if str(part.get_param("format")).lower() == "flowed":
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!\n--) \n(?![>\n])", joint, text)
    return Page(text.strip(), notes=encoding_notes(decoded))


def _content(part: Message) -> bytes:
    if not part.is_multipart():
        content = part.get_payload(decode=True)
        return content if isinstance(content, bytes) else b""
    inner = b"\n".join(child.as_bytes() for child in _children(part))
    # The standard forbids this for an attached mail, and some programs do it.
    if str(part.get("Content-Transfer-Encoding", "")).strip().lower() == "base64":
        return codecs.decode(inner, "base64")
    return inner


def _file_name(part: Message) -> str:
    if name := " ".join(well_formed(part.get_filename() or "").split()):
        return re.split(r"[/\\]", name)[-1] or name
    if part.get_content_type() == "message/rfc822":
        return "message.eml"
    return "attachment" + (mimetypes.guess_extension(part.get_content_type()) or "")
