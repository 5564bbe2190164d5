"""A mail, with its headers and body as one text and each attachment as a file; or an mbox."""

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
from structgen.documents.formats.markup import Skipped
from structgen.documents.formats.parts import Attachment, Page, distinct
from structgen.errors import InputError
from structgen.text.decoding import decode, well_formed

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_BODIES = ("text/plain", "text/html", "text/markdown", "text/enriched")
_TRANSFER_ENCODING = "Content-Transfer-Encoding"
_SIGNATURE = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")
_CLEAR_SIGNED = re.compile(
    r"-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash:.*\n)*\n([\s\S]*?)"
    r"-----BEGIN PGP SIGNATURE-----[\s\S]*?-----END PGP SIGNATURE-----"
)
# The line that begins each mail of an mbox has a time, or no sender, and a header comes next.
_MBOX_LINE = re.compile(rb"^From (?:.*\d:\d\d.*|\S*[ \r]*)\n(?=[!-9;-~]+:)", re.M)
_QUOTED_FROM = re.compile(rb"^>(?=>*From )", re.M)
_LARGEST_LOGO_BYTES = 50_000
_FIRST_HEADER_BYTES = 8
_AS_RECEIVED = email.policy.default.clone(refold_source="none")


def mail_parts(data: bytes, encoding: str | None) -> Iterator[Page | Attachment]:
    """Yield a mail's own text and then its attachments, or each mail of an mbox as a file.

    `encoding` is the user's.
    """
    if b"\0" in data[:_FIRST_HEADER_BYTES]:  # Saved as UTF-16, which Python's parser cannot read.
        data = decode(data).text.encode()
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if b"\n" not in data:  # Old Macs ended lines in a carriage return alone.
        data = data.replace(b"\r", b"\n")
    if _MBOX_LINE.match(data):
        mails = [_QUOTED_FROM.sub(b"", each) for each in _MBOX_LINE.split(data)[1:]]
        if len(mails) > 1:
            yield from (Attachment(f"{at}.eml", each) for at, each in enumerate(mails, 1))
            return
        data = mails[0]
    yield from message_parts(parse_mail(data), encoding, Skipped())


def parse_mail(data: bytes) -> Message:
    return email.message_from_bytes(data, policy=_AS_RECEIVED)


def message_parts(
    mail: Message, encoding: str | None, skipped: Skipped
) -> Iterator[Page | Attachment]:
    """Yield the text of a parsed mail, then its attachments."""
    content = _unwrapped(mail)
    files = []
    for part in _leaves(content):
        if _is_small_picture(part):
            skipped.add("A small picture in the mail")
        elif not _is_body(part) and not _SIGNATURE.fullmatch(part.get_content_type()):
            files.append(part)
    names = distinct(_file_name(part) for part in files)
    headers = [*_headers(mail, encoding), *([f"Attachments: {', '.join(names)}"] if names else [])]
    body = _body(content, encoding)
    yield Page(
        ("\n".join(headers) + "\n\n" + body.text).strip(), notes=body.notes + skipped.notes()
    )
    for name, part in zip(names, files, strict=True):
        yield Attachment(name, _content(part), part.get_content_charset())


def _unwrapped(part: Message) -> Message:
    """Replace each part that S/MIME has signed by what it holds. The signature is not checked."""
    kind, name = part.get_content_type(), (part.get_filename() or "").lower()
    if kind == "multipart/encrypted":
        raise _encrypted()
    if _is_container(part):
        part.set_payload([_unwrapped(child) for child in _children(part)])
    elif name == "smime.p7m" or (kind.endswith("pkcs7-mime") and not _is_signed_file(name)):
        signed = _signed_content(_content(part))
        has_headers = re.search(rb"(?im)^content-", signed)  # A bare text may begin "Note: ".
        return _unwrapped(parse_mail(signed if has_headers else b"\n" + signed))
    return part


def _is_signed_file(name: str) -> bool:
    """Tell an attached file that is signed, `bill.pdf.p7m`, from the mail's own signed content."""
    return name.count(".") > 1


def _signed_content(der: bytes) -> bytes:
    from asn1crypto.cms import ContentInfo

    with contextlib.suppress(ValueError, TypeError):
        envelope = ContentInfo.load(der)
        if envelope["content_type"].native == "signed_data":
            return bytes(envelope["content"]["encap_content_info"]["content"].native or b"")
    raise _encrypted()


def _encrypted() -> InputError:
    return InputError("The mail is encrypted.", hint="Save a decrypted copy.")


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
    return kind in _BODIES or kind.startswith("multipart/")


def _is_small_picture(part: Message) -> bool:
    is_embedded = "Content-ID" in part and part.get_content_disposition() != "attachment"
    is_picture = part.get_content_maintype() == "image"
    return is_embedded and is_picture and len(_content(part)) <= _LARGEST_LOGO_BYTES


def _body(part: Message, encoding: str | None) -> Page:
    if _is_container(part):
        bodies = [body for child in _children(part) if (body := _body(child, encoding)).text]
        if part.get_content_subtype() != "alternative" or not bodies:
            notes = tuple(note for body in bodies for note in body.notes)
            return Page("\n\n".join(body.text for body in bodies), notes=notes)
        return _best_alternative(bodies[0], bodies[-1])
    if not _is_body(part):
        return Page("")
    if part.get_content_subtype() == "html":
        return html_page(_content(part), encoding, part.get_content_charset())
    decoded = decode(_content(part), encoding, part.get_content_charset())
    text = decoded.text
    if text.lstrip().startswith("-----BEGIN PGP MESSAGE-----"):
        raise _encrypted()
    text = _CLEAR_SIGNED.sub(lambda signed: re.sub("(?m)^- ", "", signed[1]), text)
    if str(part.get_param("format")).lower() == "flowed":
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!\n--) \n(?![>\n])", joint, text)
    return Page(text.strip(), notes=encoding_notes(decoded))


def _best_alternative(plain: Page, rich: Page) -> Page:
    """Choose the form that mail programs show, the rich one, unless the plain one says the same.

    A plain part may be a placeholder or out of date. A rich part may be little more than a picture.
    """
    plain_words, rich_words = _words(plain.text), _words(rich.text)
    plain_numbers, rich_numbers = (
        {word for word in words if any(map(str.isdigit, word))}
        for words in (plain_words, rich_words)
    )
    if re.search(r"</\w+>", plain.text) and not re.search(r"</\w+>", rich.text):
        return rich  # Some programs put the same HTML in both parts.
    if rich_words <= plain_words and rich_numbers == plain_numbers and not rich.notes:
        return plain
    if not rich_numbers and len(plain_words) > 2 * len(rich_words):
        return Page(f"{rich.text}\n\n{plain.text}", notes=rich.notes + plain.notes)
    return rich


def _words(text: str) -> set[str]:
    """Return the words, less the links that only a plain part spells out. A bar marks a table."""
    return set(re.findall(r"[^\W_]+|\|", re.sub(r"(https?|mailto|cid):\S+", "", text).casefold()))


def _content(part: Message) -> bytes:
    transfer = str(part.get(_TRANSFER_ENCODING, "")).strip(' \t;"').lower()
    if not part.is_multipart():
        if transfer:  # Python decodes nothing if so much as a space follows the name.
            part.replace_header(_TRANSFER_ENCODING, transfer)
        content = part.get_payload(decode=True)
        return content if isinstance(content, bytes) else b""
    inner = b"\n".join(child.as_bytes() for child in _children(part))
    # The standard forbids this for an attached mail, and some programs do it.
    return codecs.decode(inner, "base64") if transfer == "base64" else inner


def _file_name(part: Message) -> str:
    if name := " ".join(well_formed(part.get_filename() or "").split()):
        return re.split(r"[/\\]", name)[-1] or name
    if part.get_content_type() == "message/rfc822":
        return "message.eml"
    return "attachment" + (mimetypes.guess_extension(part.get_content_type()) or "")
