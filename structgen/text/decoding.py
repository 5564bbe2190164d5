"""Bytes to text, in whichever encoding they were saved."""

import codecs
import re
from pathlib import Path

from structgen.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROLS = bytes([*range(0x07), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
_MOST_CONTROLS_IN_TEXT = 0.02  # Compressed or random data has 0.09.
_SAMPLE_BYTES = 1 << 16
_NOT_WRITTEN = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f\ue000-\uf8ff\ufffd-\uffff]")
_SEVEN_BIT_JAPANESE = b"\x1b$B"
_PADDING = b"\0\x1a"  # With the end-of-file mark of DOS.
_STRAY_BYTES = "structgen-stray-bytes"


def decode(data: bytes, declared: str | None = None) -> str:
    """The text, with no byte order mark and "\\n" ending its lines. InputError for binary data.

    `declared` is the encoding that a page or mail claims; the bytes overrule it where they can.
    """
    if not is_text(data):
        raise InputError("The input is binary data, not text.", hint="Save it as UTF-8 text.")
    if wide := wide_encoding(data):
        return tidy(data.decode(wide, "replace"))
    data = data.rstrip(_PADDING).replace(b"\0", b"")
    return tidy(decode_as(data, narrow_encoding(data, declared)))


def is_text(data: bytes) -> bool:
    """Judged by the beginning alone. Valid UTF-8 is text, whatever controls but NUL it holds."""
    sample = data[:_SAMPLE_BYTES]
    if wide_encoding(sample) or (b"\0" not in sample and _is_utf8(sample)):
        return True
    content = sample.rstrip(_PADDING)
    unpadded = content.replace(b"\0", b"")  # Fixed-width exports pad their cells so.
    is_substantial = len(unpadded) > max(len(sample) // 100, len(content) // 2)
    return is_substantial and not _is_binary(unpadded)


def tidy(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def well_formed(text: str) -> str:
    """Without the lone surrogates that escapes in JSON, PDF or mail can make, and UTF-8 cannot."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def decode_as(data: bytes, encoding: str) -> str:
    """Never fails: a stray byte in UTF-8 is read as Windows-1252, and elsewhere as U+FFFD."""
    return data.decode(encoding, _STRAY_BYTES if encoding == "utf-8" else "replace")


def wide_encoding(data: bytes) -> str | None:
    """The form of UTF-16 or UTF-32 that the data begins in, if any, with or without a mark."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    sample = data[:_SAMPLE_BYTES]
    if b"\0" not in sample:
        return None
    shares = {encoding: _ascii_share(sample, encoding) for _, encoding in _MARKS}
    best = max(shares, key=shares.__getitem__)
    # Plain text with a stray NUL also reads as UTF-16: as Chinese, with one Latin letter.
    needed = 0.5 if _looks_narrow(sample.translate(None, _PADDING)) else 0
    return best if shares[best] > needed else None


def narrow_encoding(data: bytes, declared: str | None = None) -> str:
    """The likeliest encoding of text that is neither UTF-16 nor UTF-32."""
    if _SEVEN_BIT_JAPANESE in data and data.isascii():
        return "iso2022_jp_ext"
    if data.startswith(codecs.BOM_UTF8) or _is_utf8(data) or _is_mostly_utf8(data):
        return "utf-8"
    from structgen.text.legacy_encodings import likeliest_encoding

    return likeliest_encoding(data, declared)


def _looks_narrow(sample: bytes) -> bool:
    high_bytes = len(sample) - len(sample.decode("ascii", "ignore"))
    return not _is_binary(sample) and (high_bytes < len(sample) / 8 or _is_mostly_utf8(sample))


def _is_binary(sample: bytes) -> bool:
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return controls > len(sample) * _MOST_CONTROLS_IN_TEXT


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _ascii_share(sample: bytes, encoding: str) -> float:
    text = codecs.getincrementaldecoder(encoding)("replace").decode(sample)
    if not text or _NOT_WRITTEN.search(text):
        return 0
    return len(text.encode("ascii", "ignore")) / len(text)


def _is_mostly_utf8(data: bytes) -> bool:
    """Other encodings seldom form valid sequences by chance, so a few faults do not count."""
    text = data.decode("utf-8", "replace")
    faults = text.count("\ufffd")
    sequences = len(text) - len(text.encode("ascii", "ignore")) - faults
    return sequences >= 2 * faults


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _as_western)


_LARGEST_MB = 64


def read_text(path: Path | str, *, what: str) -> str:
    """The text of a file in any common encoding. An InputError calls it `what`: "schema file".

    A pipe is read too, which is what a shell makes of `<(command)`.
    """
    subject = f"The {what} {path}"
    try:
        with Path(path).open("rb") as file:
            data = file.read((_LARGEST_MB << 20) + 1)
    except OSError as error:
        raise cannot_open(subject, Path(path), error) from None
    if len(data) > _LARGEST_MB << 20:
        raise InputError(
            f"{subject} is over the limit of {_LARGEST_MB} MB.", hint="Check that it is the file."
        )
    try:
        return decode(data)
    except InputError:
        raise InputError(f"{subject} is not text.", hint="Save it as plain UTF-8 text.") from None


def cannot_open(subject: str, path: Path, error: OSError) -> InputError:
    """The system's refusal in plain words. `subject` begins the sentence."""
    if isinstance(error, FileNotFoundError):
        if path.is_symlink():
            return InputError(f"{subject} is a link to nothing.", hint="Mend or remove the link.")
        return InputError(f"{subject} does not exist.", hint=_near_miss(path) or "Check the path.")
    if isinstance(error, IsADirectoryError):
        return InputError(f"{subject} is a folder.", hint="Name a file inside it.")
    if isinstance(error, PermissionError):
        return InputError(f"{subject} may not be read.", hint="Check its permissions.")
    return InputError(f"{subject} cannot be read: {(error.strerror or str(error)).lower()}.")


def _near_miss(path: Path) -> str | None:
    from difflib import get_close_matches

    try:
        names = [neighbour.name for neighbour in path.parent.iterdir()]
    except OSError:
        return None
    close = get_close_matches(path.name, names, n=1, cutoff=0.8)
    return f"Did you mean {path.parent / close[0]}?" if close else None
