"""An answer being written, its state in the grammar, and which tokens may come next."""

from __future__ import annotations

import codecs
import copy
import ctypes
import time
import weakref
from contextlib import nullcontext
from typing import Self

import numpy as np
from numpy.typing import NDArray

from structgen.engine.llama.runtime.native import lib, stderr_closed
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.protocol import DecodeStep, FinishReason, Request, TokenCandidate
from structgen.errors import ConstraintError

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
# A sound grammar accepts a token in microseconds. An ambiguous one multiplies its parse stacks with
# each token, in a call that nothing can interrupt, so it is given up while that is still possible.
_STACK_LIMIT_SECONDS = 0.25


_LONGEST_FORCED_TEXT = 256


class TokenArray:
    """A reusable `llama_token_data_array`, the form in which the grammar sampler takes tokens."""

    def __init__(self, tokens: NDArray[np.intp]) -> None:
        rows = np.zeros(len(tokens), _CANDIDATE)
        rows["id"] = self.tokens = tokens
        self.logits = rows["logit"]
        pointer = ctypes.cast(rows.ctypes.data, lib.llama_token_data_p)
        self.array = ctypes.pointer(_array(pointer, len(tokens)))


class GrammarState:
    """A position in a grammar, held by llama.cpp's grammar sampler.

    No illegal token can reach the sampler's `accept`, which would abort the process. Freeing a
    state does not touch the vocabulary, so it may outlive the model.
    """

    def __init__(self, handle: lib.llama_sampler_p) -> None:
        self.is_over_stack_limit = False
        self._handle = handle
        self._one = lib.llama_token_data()
        self._one_array = ctypes.pointer(_array(ctypes.pointer(self._one), 1))
        weakref.finalize(self, lib.llama_sampler_free, handle)

    @classmethod
    def start(cls, vocabulary: Vocabulary, gbnf: str, *, spaced: bool = False) -> Self:
        """Parse a grammar. With `spaced`, a space must come before what it describes."""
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
        return self.verdicts(TokenArray(tokens))

    def verdicts(self, candidates: TokenArray) -> NDArray[np.bool_]:
        candidates.logits.fill(0)
        lib.llama_sampler_apply(self._handle, candidates.array)
        verdicts: NDArray[np.bool_] = candidates.logits == 0
        return verdicts

    def accept(self, token: int) -> bool:
        """Move past the token if the grammar allows it, and return whether it does."""
        if not self.allows(token):
            return False
        started = time.thread_time()
        lib.llama_sampler_accept(self._handle, token)
        self.is_over_stack_limit = time.thread_time() - started > _STACK_LIMIT_SECONDS
        return True


def _array(rows: object, size: int) -> lib.llama_token_data_array:
    return lib.llama_token_data_array(data=rows, size=size, selected=-1, sorted=False)


class Hypothesis:
    """An answer being written, of at most `token_limit` tokens. `finish_reason` marks its end.

    `leading_space` is a space that its tokens start with and its text leaves out.
    """

    def __init__(
        self,
        request: Request,
        vocabulary: Vocabulary,
        grammar: GrammarState | None,
        token_limit: int,
        leading_space: str = "",
    ) -> None:
        self.vocabulary = vocabulary
        self.grammar = grammar
        self.token_limit = token_limit
        self.leading_space = leading_space
        self.tokens: list[int] = []
        self.steps: list[DecodeStep] = []
        self.text = ""
        self.finish_reason: FinishReason | None = None
        self._request = request
        self._partial = b""  # The bytes of a character that its next token will finish.
        constraint = request.constraint
        self._names_tokens = bool(constraint and constraint.names_tokens)
        singles, end = vocabulary.byte_tokens, vocabulary.end
        # Trying single bytes says nothing of the whole tokens that a grammar names.
        if singles is None or end is None or self._names_tokens:
            self._probes = None
        else:
            self._probes = TokenArray(np.append(singles, end))

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tokens, twin.steps = list(self.tokens), list(self.steps)
        twin.grammar = self.grammar and self.grammar.clone()
        return twin

    def allows(self, token: int) -> bool:
        return self.is_text(token) and (self.grammar is None or self.grammar.allows(token))

    def is_text(self, token: int) -> bool:
        """Check what the grammar sampler does not: special tokens, NUL and malformed UTF-8."""
        vocabulary = self.vocabulary
        if vocabulary.is_end(token):
            return not self._partial
        if vocabulary.is_special(token) and not self._asks_for(token):
            return False
        piece = vocabulary.piece(token)
        if not piece or 0 in piece or token in vocabulary.suppressed:
            return False
        try:
            codecs.utf_8_decode(self._partial + piece)
        except UnicodeDecodeError:
            return False
        return True

    def append(
        self,
        token: int,
        logprob: float | None = None,
        preferred: str | None = None,
        candidates: tuple[TokenCandidate, ...] = (),
    ) -> None:
        """Add a token. One that is not allowed ends the hypothesis as a dead end."""
        start = len(self.text)
        if not self.is_text(token) or (self.grammar and not self.grammar.accept(token)):
            self.finish_reason = FinishReason.DEAD_END
        elif self.grammar and self.grammar.is_over_stack_limit:
            self.finish_reason = FinishReason.STACK_LIMIT
        elif self.vocabulary.is_end(token):
            self.steps.append(DecodeStep(start, start, logprob, preferred, candidates))
            self.finish_reason = FinishReason.COMPLETE
        elif len(self.tokens) >= self.token_limit:
            is_budget = self.token_limit >= self._request.sampling.max_tokens
            self.finish_reason = FinishReason.MAX_TOKENS if is_budget else FinishReason.CONTEXT_FULL
        else:
            data = self._partial + self.vocabulary.piece(token)
            characters, used = codecs.utf_8_decode(data)
            if not self.tokens:
                characters = characters.removeprefix(self.leading_space)
            self.text, self._partial = self.text + characters, data[used:]
            self.tokens.append(token)
            self.steps.append(DecodeStep(start, len(self.text), logprob, preferred, candidates))
            self._end_at_stop_text(start)

    def append_text(self, text: str) -> None:
        for token in self.vocabulary.tokenize_exactly(text and self.leading_space + text):
            if self.finish_reason is None:
                self.append(token)
        if self.finish_reason is None and not self.text.endswith(text):
            self.finish_reason = FinishReason.DEAD_END

    def append_forced(self) -> None:
        """Add the text for which the grammar leaves no choice, without asking the model."""
        forced, then_ends = self._forced_bytes()
        tokens = self._as_the_model_would(forced) if forced else []
        if tokens is None:
            return
        if then_ends and self.vocabulary.end is not None:
            tokens = [*tokens, self.vocabulary.end]
        else:
            tokens = tokens[:-1]  # The model may want a longer token, which runs on past the text.
        for token in tokens:
            if self.finish_reason is None:
                self.append(token)

    def next_tokens(self) -> NDArray[np.intp] | None:
        """Return a small superset of the allowed tokens, or None if no small one is known."""
        following = self._next_bytes(self.grammar) if self.grammar else None
        if following is None:
            return None
        vocabulary = self.vocabulary
        groups = [vocabulary.by_first_byte[vocabulary.piece(token)[0]] for token in following]
        if sum(map(len, groups)) > vocabulary.size // 2:
            return None
        return np.concatenate(groups) if groups else np.empty(0, np.intp)

    def _next_bytes(self, grammar: GrammarState) -> list[int] | None:
        """Return the allowed single-byte and end tokens, or None if they would tell nothing."""
        if self._probes is None:
            return None
        following: list[int] = self._probes.tokens[grammar.verdicts(self._probes)].tolist()
        return following

    def _forced_bytes(self) -> tuple[bytes, bool]:
        """Return the only bytes that can follow, and whether only the end can follow them."""
        grammar, forced = self.grammar, b""
        while grammar and not self._partial and len(forced) < _LONGEST_FORCED_TEXT:
            following = self._next_bytes(grammar)
            if following is None or len(following) != 1 or grammar.is_over_stack_limit:
                break
            if self.vocabulary.is_end(following[0]):
                return forced, True
            grammar = grammar if forced else grammar.clone()
            grammar.accept(following[0])
            forced += self.vocabulary.piece(following[0])
        return forced, False

    def _as_the_model_would(self, forced: bytes) -> list[int] | None:
        """Tokenize forced text as it would be after the last token, or return None."""
        vocabulary, last = self.vocabulary, self.tokens[-1:]
        data = vocabulary.detokenize(last) + forced
        tokens = vocabulary.tokenize_within(data.decode(errors="ignore"))
        spelled = vocabulary.detokenize(tokens)
        # Where the forced text stops inside a character, the whole ones before it still count.
        is_whole = spelled == data or (data.startswith(spelled) and data[-1] >= 0x80)
        if not is_whole or tokens[: len(last)] != last or not all(map(self._is_plain, tokens)):
            return None
        return tokens[len(last) :]

    def _is_plain(self, token: int) -> bool:
        return not self.vocabulary.is_special(token) and not self.vocabulary.is_end(token)

    def _asks_for(self, token: int) -> bool:
        return self._names_tokens or self.vocabulary.text(token) in self._request.sampling.stop

    def _end_at_stop_text(self, start: int) -> None:
        if (end := self._request.sampling.end_of_stop_text(self.text, start)) is not None:
            self.text, self.finish_reason = self.text[:end], FinishReason.STOP_TEXT
