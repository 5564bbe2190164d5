"""llama.cpp's grammar sampler, wrapped so that nothing illegal can reach `accept`."""

from __future__ import annotations

import ctypes
import time
import weakref
from contextlib import nullcontext
from typing import Self

import numpy as np
from numpy.typing import NDArray

from structgen.engine.llama.native import lib, stderr_closed
from structgen.engine.llama.vocabulary import Vocabulary
from structgen.errors import ConstraintError

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
# A sound grammar takes microseconds over a token. An ambiguous one takes some times longer with
# each, in a call that nothing can interrupt, so it is given up while that is still possible.
_TANGLED_SECONDS = 0.25


class Candidates:
    """Tokens in the form that the sampler takes, for asking about again and again."""

    def __init__(self, tokens: NDArray[np.intp]) -> None:
        rows = np.zeros(len(tokens), _CANDIDATE)
        rows["id"] = self.tokens = tokens
        self.logits = rows["logit"]
        pointer = ctypes.cast(rows.ctypes.data, lib.llama_token_data_p)
        self.array = ctypes.pointer(_array(pointer, len(tokens)))


class GrammarState:
    """A place in a grammar. Freeing one does not touch the vocabulary, so it may outlive it."""

    def __init__(self, handle: lib.llama_sampler_p) -> None:
        self.is_tangled = False
        self._handle = handle
        self._one = lib.llama_token_data()
        self._one_array = ctypes.pointer(_array(ctypes.pointer(self._one), 1))
        weakref.finalize(self, lib.llama_sampler_free, handle)

    @classmethod
    def start(cls, vocabulary: Vocabulary, gbnf: str, *, spaced: bool = False) -> Self:
        """With `spaced`, a space comes before what the grammar describes."""
        root = "root--spaced" if spaced else "root"
        rules = f'{gbnf}\n{root} ::= " " root\n' if spaced else gbnf
        # Only a <token> can fail here: the rest of the grammar is of our own printing.
        with stderr_closed() if "<" in gbnf else nullcontext():
            handle = lib.llama_sampler_init_grammar(
                vocabulary.handle, rules.encode(), root.encode()
            )
        if not handle or not gbnf:  # Either would allow every token.
            raise ConstraintError(
                "llama.cpp refuses the grammar for this model.",
                hint="Each <token> that it names must be one token of the model's vocabulary.",
            )
        return cls(handle)

    def clone(self) -> Self:
        return type(self)(lib.llama_sampler_clone(self._handle))

    def allows(self, token: int) -> bool:
        self._one.id, self._one.logit = token, 0.0  # type: ignore[assignment]  # ctypes converts it.
        lib.llama_sampler_apply(self._handle, self._one_array)
        return bool(self._one.logit == 0.0)

    def allowed(self, tokens: NDArray[np.intp]) -> NDArray[np.bool_]:
        return self.verdicts(Candidates(tokens))

    def verdicts(self, candidates: Candidates) -> NDArray[np.bool_]:
        candidates.logits.fill(0)
        lib.llama_sampler_apply(self._handle, candidates.array)
        verdicts: NDArray[np.bool_] = candidates.logits == 0
        return verdicts

    def accept(self, token: int) -> bool:
        """Moves past the token if it is allowed. Accepting any other would abort the process."""
        if not self.allows(token):
            return False
        started = time.thread_time()
        lib.llama_sampler_accept(self._handle, token)
        self.is_tangled = time.thread_time() - started > _TANGLED_SECONDS
        return True


def _array(rows: object, size: int) -> lib.llama_token_data_array:
    return lib.llama_token_data_array(data=rows, size=size, selected=-1, sorted=False)
