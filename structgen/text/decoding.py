"""Bytes to text, and the small text files that set up a task: schemas, grammars and choices."""

import codecs
import logging
from dataclasses import dataclass
from pathlib import Path

from structgen.errors import InputError, UsageError, option

_log = logging.getLogger("structgen")

_LARGEST_MB = 64
_DOS_END_OF_FILE = b"\x1a"
_CODE_PAGES = {
    **{10000: "mac-roman", 10007: "mac-cyrillic", 20866: "koi8-r", 21866: "koi8-u"},
    **{50220: "iso2022-jp", 51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030"},
}


@dataclass(frozen=True)
class DecodedText:
    """Text and the encoding it was read in. `notice` tells the user why it may be misread."""

    text: str
    encoding: str
    notice: str | None = None


def decode(data: bytes, encoding: str | None = None, declared: str | None = None) -> DecodedText:
    """Return the text with "\\n" ending its lines. Raise InputError for binary data.

    Unicode is recognised as such. Other text is read in the encoding that its page or mail
    `declared`, if it fits the bytes, or else in the user's `encoding`, or else in chardet's guess.
    """
    detected = _detect(data)
    if detected and detected.startswith("utf"):
        return _decode_as(data, detected)
    if declared and _fits(data, declared := _as_browsers_read(declared)):
        return _decode_as(data, declared)
    if detected is None:
        # chardet also calls a short text binary if it holds a few controls, such as colour codes.
        if (encoding or b"\0" not in data) and _fits(data, encoding or "utf-8"):
            return _decode_as(data, encoding or "utf-8")
        raise InputError("The input is binary data, not text.", hint="Save it as UTF-8 text.")
    return _decode_as(data, encoding or detected, is_guess=not encoding)


def _detect(data: bytes) -> str | None:
    """Return chardet's name for the encoding, or None for binary data."""
    import chardet

    return chardet.detect(
        data.removesuffix(_DOS_END_OF_FILE),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        prefer_superset=True,
        compat_names=False,
    )["encoding"]


def code_page(number: int) -> str | None:
    """Return Python's name for a Windows code page, or None if it has none."""
    iso = f"iso8859-{number - 28590}" if 28590 < number < 28607 else f"cp{number}"
    try:
        return codecs.lookup(_CODE_PAGES.get(number, iso)).name
    except LookupError:
        return None


def check_encoding(name: str | None) -> None:
    """Raise UsageError unless `name` is None or a text encoding that Python knows."""
    try:
        if name is not None:
            b" ".decode(name, "replace")
    except (LookupError, ValueError):
        raise UsageError(
            f"There is no encoding {name!r}.",
            hint=f"Give {option('encoding')} a name such as windows-1252, cp850 or shift_jis.",
        ) from None


def tidy(text: str) -> str:
    """Drop the byte order mark, and end every line with "\\n"."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def well_formed(text: str) -> str:
    """Replace the lone surrogates that escapes in JSON, PDF or mail can make and UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_as(data: bytes, encoding: str, *, is_guess: bool = False) -> DecodedText:
    text = tidy(data.decode(encoding, "replace")).replace("\0", "").removesuffix("\x1a")
    if is_guess and not text.isascii():
        doubt = f"The text is not Unicode, and was read as {encoding} by a guess."
    elif "\ufffd" in text and not _fits(data, encoding):
        doubt = f"Some bytes are not valid {encoding}, and were read as \ufffd."
    else:
        return DecodedText(text, encoding)
    advice = f"If letters look wrong, save it as UTF-8 or set {option('encoding')}."
    return DecodedText(text, encoding, f"{doubt} {advice}")


def _fits(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except (LookupError, ValueError):
        return False
    return True


def _as_browsers_read(declared: str) -> str:
    """Return the encoding that a browser would take a declared one to mean.

    Pages and mails that declare Latin-1 mean Windows-1252, and none that is 8-bit is UTF-16.
    """
    try:
        name = codecs.lookup(declared).name
    except (LookupError, ValueError):
        return declared
    return "cp1252" if name == "iso8859-1" else "utf-8" if name.startswith("utf-16") else name


def read_text(path: Path | str, *, what: str, encoding: str | None = None) -> str:
    """Return the text of a small file. Messages call it `what`, as in "schema file".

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
    return decode_and_warn(data, subject, encoding)


def decode_and_warn(data: bytes, subject: str, encoding: str | None = None) -> str:
    """Decode text that has no record to hold a note, and log a warning if it may be misread."""
    check_encoding(encoding)
    try:
        decoded = decode(data, encoding)
    except InputError:
        raise InputError(f"{subject} is not text.", hint="Save it as plain UTF-8 text.") from None
    if decoded.notice:
        _log.warning(
            "%s was read as %s. If letters look wrong, save it as UTF-8.", subject, decoded.encoding
        )
    return decoded.text


def cannot_open(subject: str, path: Path, error: OSError) -> InputError:
    """Put the system's refusal to open a file in plain words. `subject` begins the sentence."""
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
