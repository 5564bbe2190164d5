"""Text to tokens and back. Nothing here walks the whole vocabulary until it must."""

import ctypes
import re
from collections.abc import Iterable
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from structgen.engine.llama.runtime.native import lib

_NEVER_TEXT = (
    lib.LLAMA_TOKEN_ATTR_CONTROL | lib.LLAMA_TOKEN_ATTR_UNKNOWN | lib.LLAMA_TOKEN_ATTR_UNUSED
)
# User-defined tokens are also runs of spaces and plain words, which are text like any other.
_BRACKETED = re.compile(rb"<.+>|\[.+\]", re.DOTALL)
# Every tokenizer that we know keeps its single bytes below this id.
_LAST_BYTE_TOKEN = 1300
_ORDINARY_BYTES = (*b"\t\n", *range(0x20, 0x7F), *range(0x80, 0xC0), *range(0xC2, 0xF1))


class Vocabulary:
    """Wraps a `llama_vocab`. `piece`, `is_end` and `is_special` cache their answers by token."""

    def __init__(self, handle: lib.llama_vocab_p) -> None:
        self.handle = handle
        self.size = lib.llama_vocab_n_tokens(handle)
        self._buffer = ctypes.create_string_buffer(256)
        self.piece = cache(self._piece)
        self.is_end = cache(self._is_end)
        self.is_special = cache(self._is_special)

    @property
    def bos(self) -> int | None:
        """The token that must start a prompt, where the model has one."""
        token = lib.llama_vocab_bos(self.handle)
        return token if token >= 0 and lib.llama_vocab_get_add_bos(self.handle) else None

    @cached_property
    def end(self) -> int | None:
        """One of the tokens that end an answer."""
        tokens = (lib.llama_vocab_eos(self.handle), lib.llama_vocab_eot(self.handle))
        return next((token for token in tokens if token >= 0 and self.is_end(token)), None)

    @cached_property
    def suppressed(self) -> frozenset[int]:
        """Tokens that the model's makers say it must never write."""
        count = ctypes.c_int32()
        tokens = lib.llama_vocab_get_suppress_tokens(self.handle, ctypes.pointer(count))
        return frozenset(tokens[index] for index in range(count.value)) if tokens else frozenset()

    def template_names(self) -> dict[str, str]:
        """Return the spellings of the start and end tokens, under a chat template's names."""
        tokens = {"bos_token": lib.llama_vocab_bos, "eos_token": lib.llama_vocab_eos}
        ids = {name: find(self.handle) for name, find in tokens.items()}
        return {name: self.text(token) if token >= 0 else "" for name, token in ids.items()}

    def text(self, token: int) -> str:
        return self.piece(token).decode(errors="replace")

    def detokenize(self, tokens: Iterable[int]) -> bytes:
        return b"".join(map(self.piece, tokens))

    def tokenize(self, text: str, *, parse_special: bool = False) -> list[int]:
        """Tokenize a text. With `parse_special`, a control token's spelling becomes that token."""
        data = text.encode(errors="replace")
        room = len(data) * 3 + 4  # SentencePiece turns a space into three bytes.
        tokens = (lib.llama_token * room)()
        count = lib.llama_tokenize(self.handle, data, len(data), tokens, room, False, parse_special)
        return list(tokens[:count])

    def tokenize_within(self, text: str, *, parse_special: bool = False) -> list[int]:
        """Tokenize text from the middle of a line, without SentencePiece's leading space."""
        if not self._adds_space:
            return self.tokenize(text, parse_special=parse_special)
        lead, tokens = (
            self.tokenize("\x01"),
            self.tokenize("\x01" + text, parse_special=parse_special),
        )
        return tokens[len(lead) :]

    def tokenize_exactly(self, text: str) -> list[int]:
        """Tokenize part of an answer, byte by byte if the tokenizer would alter or drop any."""
        tokens, data = self.tokenize_within(text), text.encode()
        is_exact = self.detokenize(tokens) == data and not any(map(self.is_special, tokens))
        if is_exact or self.byte_tokens is None:
            return tokens
        by_byte = {self.piece(token)[0]: token for token in self.byte_tokens.tolist()}
        return [by_byte[byte] for byte in data if byte in by_byte]

    @cached_property
    def byte_tokens(self) -> NDArray[np.intp] | None:
        """A token for each single byte that has one; None if a byte of ordinary text has none."""
        low_ids = range(min(self.size, _LAST_BYTE_TOKEN))
        found = {piece[0]: token for token in low_ids if len(piece := self._piece(token)) == 1}
        if not all(byte in found for byte in _ORDINARY_BYTES):
            return None
        return np.array(list(found.values()), np.intp)

    @property
    def is_indexed(self) -> bool:
        return "by_first_byte" in vars(self)

    @cached_property
    def by_first_byte(self) -> list[NDArray[np.intp]]:
        """The tokens grouped by first byte. Building this walks the whole vocabulary."""
        firsts = np.frombuffer(
            b"".join(self._piece(token)[:1] or b"\0" for token in range(self.size)), np.uint8
        )
        order = np.argsort(firsts, kind="stable")
        return np.split(order, np.searchsorted(firsts[order], np.arange(1, 256)))

    @cached_property
    def _adds_space(self) -> bool:
        return self.detokenize(self.tokenize("a")) != b"a"

    def _piece(self, token: int) -> bytes:
        """Return the bytes that the grammar sees, which for a control token are its spelling."""
        buffer = self._buffer
        size = lib.llama_token_to_piece(self.handle, token, buffer, len(buffer), 0, True)
        if size < 0:
            self._buffer = ctypes.create_string_buffer(-size)
            return self._piece(token)
        return buffer.raw[:size]

    def _is_end(self, token: int) -> bool:
        return bool(lib.llama_vocab_is_eog(self.handle, token))

    def _is_special(self, token: int) -> bool:
        """Whether the token gives a conversation its structure, and so is no part of a text."""
        attributes = lib.llama_vocab_get_attr(self.handle, token)
        if attributes & lib.LLAMA_TOKEN_ATTR_USER_DEFINED:
            return _BRACKETED.fullmatch(self.piece(token)) is not None
        return bool(attributes & _NEVER_TEXT)
