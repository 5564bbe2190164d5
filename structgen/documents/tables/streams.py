"""The lines of a stream, decoded as soon as they arrive."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from structgen.documents import limits
from structgen.documents.document import encoding_notes
from structgen.errors import InputError
from structgen.records import Note
from structgen.text.decoding import decode

_CHUNK_BYTES = 1 << 17
_FIRST_CHUNK_BYTES = 64


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    """Yield the bytes that have arrived. The first chunk is enough to tell UTF-16 from UTF-8."""
    read = getattr(stream, "read1", stream.read)
    first = b""
    while len(first) < _FIRST_CHUNK_BYTES and b"\n" not in first and (more := read(_CHUNK_BYTES)):
        first += more
    yield first
    while first and (chunk := read(_CHUNK_BYTES)):
        yield chunk


class LineDecoder:
    """Turns one stream's chunks into lines. `encoding` is the user's, for what is not Unicode."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = encoding
        self._guess: str | None = None
        self._notes: tuple[Note, ...] = ()

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[list[str]]:
        """Yield the whole lines of each chunk, without their ends. Binary data is an InputError."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        rest = ""
        for text in self._decoded(iter(chunks)):
            *lines, rest = (rest + newlines.decode(text.replace("\0", ""))).split("\n")
            limits.check_size(len(rest), limits.TEXT_MB, "One line")
            if lines:
                # Files joined by `cat` have a byte order mark at the start of each.
                yield [line.lstrip("\ufeff") for line in lines]
        if last := rest.strip("\ufeff\x1a"):
            yield [last]

    def notes_on(self, texts: Iterable[str]) -> tuple[Note, ...]:
        """Return the note about a guessed encoding, if the guess can have changed these texts."""
        return self._notes if self._notes and not all(map(str.isascii, texts)) else ()

    def _decoded(self, chunks: Iterator[bytes]) -> Iterator[str]:
        first = next(chunks, b"")
        chunks = chain([first], chunks)
        for name in (decode(first, self.encoding).encoding, self.encoding):
            if name and codecs.lookup(name).name.startswith(("utf-16", "utf-32")):
                yield from codecs.iterdecode(chunks, name, "replace")
                return
        for block in _whole_lines(chunks):
            yield block.decode(self._encoding_for(block), "replace")

    def _encoding_for(self, block: bytes) -> str:
        """Keep to the first guess, so that one name is spelled alike in every row."""
        try:
            decoded = decode(block, self.encoding, self._guess)
        except InputError:  # Once a stream has begun as text, a few odd bytes must not end it.
            return self.encoding or self._guess or "utf-8"
        if decoded.notice:
            self._guess, self._notes = decoded.encoding, encoding_notes(decoded)
        return decoded.encoding


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Regroup the chunks at the ends of lines, so that no character is cut in two."""
    rest = bytearray()
    for chunk in chunks:
        if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            yield bytes(rest) + chunk[:end]
            rest.clear()
        rest += chunk[end:]
        limits.check_size(len(rest), limits.TEXT_MB, "One line")
    yield bytes(rest)
