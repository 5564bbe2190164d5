"""Asks llama.cpp's own sampler what a grammar allows, with one token for each byte and no model."""

import ctypes
import functools
import tempfile
import weakref
from contextlib import contextmanager
from pathlib import Path

import gguf
import llama_cpp

from structgen.engine.llama.runtime import native

_STOP = 256
_PRINTABLE = range(0x20, 0x7F)
_CLOSERS = (_STOP, *b'"]})')
_UNUSUAL = "\t\n\x1f\x7fßЖ語🙂"


@functools.cache
def _byte_vocabulary():
    # A process has one log callback, and the engine's must stay: it reads GPU failures there.
    with native.call(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "vocabulary.gguf"
        _write_vocabulary(path)
        settings = llama_cpp.llama_model_default_params()
        settings.vocab_only = True
        model = llama_cpp.llama_model_load_from_file(bytes(path), settings)
    return llama_cpp.llama_model_get_vocab(model)


def _write_vocabulary(path):
    kinds = {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(_STOP)}
    kinds["<stop>"] = gguf.TokenType.CONTROL
    file = gguf.GGUFWriter(path, arch="llama")
    file.add_tokenizer_model("llama")
    file.add_token_list(list(kinds))
    file.add_token_types(list(kinds.values()))
    file.add_token_scores([0.0] * len(kinds))
    file.add_bos_token_id(_STOP)
    file.add_eos_token_id(_STOP)
    file.add_unk_token_id(_STOP)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.close()


def _allowed(sampler, tokens):
    rows = (llama_cpp.llama_token_data * len(tokens))(*((token, 0.0, 0.0) for token in tokens))
    candidates = llama_cpp.llama_token_data_array(rows, len(tokens), -1, False)
    llama_cpp.llama_sampler_apply(sampler, ctypes.byref(candidates))
    return [row.id for row in rows if row.logit == 0]


def _feed(sampler, data):
    """Accepting a token that the grammar forbids aborts the process, so each is tried first."""
    for byte in data:
        if not _allowed(sampler, [byte]):
            return False
        llama_cpp.llama_sampler_accept(sampler, byte)
    return True


@contextmanager
def _copy_of(sampler):
    copy = llama_cpp.llama_sampler_clone(sampler)
    try:
        yield copy
    finally:
        llama_cpp.llama_sampler_free(copy)


class NativeGrammar:
    """Raises ValueError if llama.cpp refuses `gbnf`. A token's id is its byte."""

    def __init__(self, gbnf):
        vocabulary = _byte_vocabulary()
        self._sampler = llama_cpp.llama_sampler_init_grammar(vocabulary, gbnf.encode(), b"root")
        if not self._sampler:
            raise ValueError(f"llama.cpp refuses this grammar:\n{gbnf[:2000]}")
        weakref.finalize(self, llama_cpp.llama_sampler_free, self._sampler)

    def accepts(self, text):
        with _copy_of(self._sampler) as sampler:
            data = text.encode(errors="surrogatepass")
            return _feed(sampler, data) and bool(_allowed(sampler, [_STOP]))

    def walk(self, rng, limit=2000):
        """A random sentence, or None if none ended within `limit` bytes. Fails at a dead end."""
        written = bytearray()
        with _copy_of(self._sampler) as sampler:
            while len(written) < limit:
                allowed = _allowed(sampler, range(_STOP + 1))
                assert allowed, f"Nothing can follow {bytes(written)!r}."
                step = _next_step(sampler, allowed, rng, haste=0.15 + len(written) / 300)
                if step == [_STOP]:
                    return written.decode()
                if not step:
                    return None
                _feed(sampler, step)
                written.extend(step)
        return None


def _next_step(sampler, allowed, rng, haste):
    """The stop token, or the bytes of one whole character."""
    closers = [token for token in _CLOSERS if token in allowed]
    if closers and rng.random() < min(haste, 0.9):
        return [rng.choice(closers)]
    if rng.random() < 0.1:
        unusual = rng.choice(_UNUSUAL).encode()
        with _copy_of(sampler) as trial:
            if _feed(trial, unusual):
                return list(unusual)
    first = rng.choice([token for token in allowed if token in _PRINTABLE] or allowed)
    return [first] if first < 0x80 or first == _STOP else _character(sampler, allowed, rng)


def _character(sampler, allowed, rng):
    """llama.cpp also allows overlong forms, and first bytes that only those can finish."""
    leads = [token for token in allowed if 0xC2 <= token <= 0xF4]
    for _ in range(50 if leads else 0):
        data = [rng.choice(leads)]
        length = 2 if data[0] < 0xE0 else 3 if data[0] < 0xF0 else 4
        with _copy_of(sampler) as trial:
            while _feed(trial, data[-1:]) and len(data) < length:
                data.append(rng.choice(_allowed(trial, range(0x80, 0xC0)) or [0]))
        if bytes(data).decode(errors="ignore").encode() == bytes(data):
            return data
    return []
