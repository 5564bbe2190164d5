"""The lines of a stream in any common encoding, as soon as they arrive."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from structgen.documents import limits
from structgen.errors import InputError
from structgen.text.decoding import decode_as, is_text, narrow_encoding, wide_encoding

_CHUNK_BYTES = 1 << 17
_EVIDENCE_BYTES = 1 << 13
_LONGEST_MARK = 4


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    """Whatever is there, without waiting for more; the first is enough to hold a file's mark."""
    read = getattr(stream, "read1", stream.read)
    first = b""
    while len(first) < _LONGEST_MARK and b"\n" not in first and (more := read(_CHUNK_BYTES)):
        first += more
    yield first
    while first and (chunk := read(_CHUNK_BYTES)):
        yield chunk


def line_blocks(chunks: Iterable[bytes]) -> Iterator[list[str]]:
    """The whole lines of each chunk, without their ends. InputError for binary data."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for text in _decoded(iter(chunks)):
        *lines, rest = (rest + newlines.decode(text.replace("\0", ""))).split("\n")
        limits.check_size(len(rest), limits.TEXT_MB, "One line")
        if lines:
            # Files joined by `cat` have a byte order mark at the start of each.
            yield [line.lstrip("\ufeff") for line in lines]
    if last := rest.strip("\ufeff\x1a"):
        yield [last]


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    first = next(chunks, b"")
    if not is_text(first):
        raise InputError("The input is binary data, not lines of text.")
    if wide := wide_encoding(first):
        yield from codecs.iterdecode(chain([first], chunks), wide, "replace")
        return
    evidence, legacy = b"", "utf-8"
    for block in _whole_lines(chain([first], chunks)):
        try:
            yield block.decode()
        except UnicodeDecodeError:
            if len(evidence) < _EVIDENCE_BYTES:
                evidence += block
                legacy = narrow_encoding(evidence)
            yield decode_as(block, legacy)


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """So that no character is cut in two."""
    rest = bytearray()
    for chunk in chunks:
        if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            yield bytes(rest) + chunk[:end]
            rest.clear()
        rest += chunk[end:]
        limits.check_size(len(rest), limits.TEXT_MB, "One line")
    yield bytes(rest)
