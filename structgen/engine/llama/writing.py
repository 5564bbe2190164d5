"""An answer being written, and which tokens may come next in it."""

import codecs
import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from structgen.engine.llama.grammar_state import Candidates, GrammarState
from structgen.engine.llama.vocabulary import Vocabulary
from structgen.engine.protocol import DecodeStep, FinishReason, Request, TokenCandidate

_LONGEST_FORCED_TEXT = 256


class Writing:
    """`room` is the most tokens that it may have. It is finished once `finish_reason` is set.

    `lead` is what its tokens start with and its text does not.
    """

    def __init__(
        self,
        request: Request,
        vocabulary: Vocabulary,
        grammar: GrammarState | None,
        room: int,
        lead: str = "",
    ) -> None:
        self.vocabulary = vocabulary
        self.grammar = grammar
        self.room = room
        self.lead = lead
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
            self._probes = Candidates(np.append(singles, end))

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.tokens, twin.steps = list(self.tokens), list(self.steps)
        twin.grammar = self.grammar and self.grammar.clone()
        return twin

    def allows(self, token: int) -> bool:
        return self.is_text(token) and (self.grammar is None or self.grammar.allows(token))

    def is_text(self, token: int) -> bool:
        """What llama.cpp's sampler leaves unchecked: chat markers, NUL, and malformed UTF-8."""
        vocabulary = self.vocabulary
        if vocabulary.is_end(token):
            return not self._partial
        if vocabulary.is_marker(token) and not self._asks_for(token):
            return False
        piece = vocabulary.piece(token)
        if not piece or 0 in piece or token in vocabulary.suppressed:
            return False
        try:
            codecs.utf_8_decode(self._partial + piece)
        except UnicodeDecodeError:
            return False
        return True

    def take(
        self,
        token: int,
        logprob: float | None = None,
        preferred: str | None = None,
        leaders: tuple[TokenCandidate, ...] = (),
    ) -> None:
        """A token that is not allowed makes a dead end."""
        start = len(self.text)
        if not self.is_text(token) or (self.grammar and not self.grammar.accept(token)):
            self.finish_reason = FinishReason.DEAD_END
        elif self.grammar and self.grammar.is_tangled:
            self.finish_reason = FinishReason.STACK_LIMIT
        elif self.vocabulary.is_end(token):
            self.steps.append(DecodeStep(start, start, logprob, preferred, leaders))
            self.finish_reason = FinishReason.COMPLETE
        elif len(self.tokens) >= self.room:
            is_budget = self.room >= self._request.sampling.max_tokens
            self.finish_reason = FinishReason.MAX_TOKENS if is_budget else FinishReason.CONTEXT_FULL
        else:
            data = self._partial + self.vocabulary.piece(token)
            characters, used = codecs.utf_8_decode(data)
            if not self.tokens:
                characters = characters.removeprefix(self.lead)
            self.text, self._partial = self.text + characters, data[used:]
            self.tokens.append(token)
            self.steps.append(DecodeStep(start, len(self.text), logprob, preferred, leaders))
            self._end_at_stop_text(start)

    def take_text(self, text: str) -> None:
        for token in self.vocabulary.tokenize_exactly(text and self.lead + text):
            if self.finish_reason is None:
                self.take(token)
        if self.finish_reason is None and not self.text.endswith(text):
            self.finish_reason = FinishReason.DEAD_END

    def take_forced(self) -> None:
        """Takes the text for which the grammar leaves no choice, without asking the model."""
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
                self.take(token)

    def next_tokens(self) -> NDArray[np.intp] | None:
        """A small part of the vocabulary that holds every allowed token, if there is one."""
        following = self._next_bytes(self.grammar) if self.grammar else None
        if following is None:
            return None
        vocabulary = self.vocabulary
        groups = [vocabulary.by_first_byte[vocabulary.piece(token)[0]] for token in following]
        if sum(map(len, groups)) > vocabulary.size // 2:
            return None
        return np.concatenate(groups) if groups else np.empty(0, np.intp)

    def _next_bytes(self, grammar: GrammarState) -> list[int] | None:
        """The allowed tokens among the single bytes and the end; None where that tells nothing."""
        if self._probes is None:
            return None
        following: list[int] = self._probes.tokens[grammar.verdicts(self._probes)].tolist()
        return following

    def _forced_bytes(self) -> tuple[bytes, bool]:
        """The only bytes that can follow, and whether only the end can follow them."""
        grammar, forced = self.grammar, b""
        while grammar and not self._partial and len(forced) < _LONGEST_FORCED_TEXT:
            following = self._next_bytes(grammar)
            if following is None or len(following) != 1 or grammar.is_tangled:
                break
            if self.vocabulary.is_end(following[0]):
                return forced, True
            grammar = grammar if forced else grammar.clone()
            grammar.accept(following[0])
            forced += self.vocabulary.piece(following[0])
        return forced, False

    def _as_the_model_would(self, forced: bytes) -> list[int] | None:
        """The text's usual tokens after the last one taken; None if it has no such tokens."""
        vocabulary, last = self.vocabulary, self.tokens[-1:]
        data = vocabulary.spell(last) + forced
        tokens = vocabulary.tokenize_within(data.decode(errors="ignore"))
        spelled = vocabulary.spell(tokens)
        # Where the forced text stops inside a character, the whole ones before it still count.
        is_whole = spelled == data or (data.startswith(spelled) and data[-1] >= 0x80)
        if not is_whole or tokens[: len(last)] != last or not all(map(self._is_plain, tokens)):
            return None
        return tokens[len(last) :]

    def _is_plain(self, token: int) -> bool:
        return not self.vocabulary.is_marker(token) and not self.vocabulary.is_end(token)

    def _asks_for(self, marker: int) -> bool:
        return self._names_tokens or self.vocabulary.text(marker) in self._request.sampling.stop

    def _end_at_stop_text(self, start: int) -> None:
        if (end := self._request.sampling.end_of_stop_text(self.text, start)) is not None:
            self.text, self.finish_reason = self.text[:end], FinishReason.STOP_TEXT
