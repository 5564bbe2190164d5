"""The `Engine` that runs a GGUF file through llama.cpp."""

import atexit
import sys
import threading
import time
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

from structgen.engine.llama.decoding.decoder import Decoder, PromptLookup, TokenDecoder
from structgen.engine.llama.decoding.hypothesis import GrammarState, Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler
from structgen.engine.llama.decoding.search import BeamSearch, BranchDecoder, ChoiceRanker
from structgen.engine.llama.prompt import PromptEncoder
from structgen.engine.llama.runtime.loader import FindProjector, Runtime
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.llama.scheduling.batching import SequenceGroup
from structgen.engine.llama.scheduling.scheduler import Scheduler
from structgen.engine.protocol import (
    Completion,
    EngineSettings,
    FinishReason,
    Prompt,
    Request,
    TurnTokens,
)
from structgen.engine.template import ChatTemplate
from structgen.errors import UsageError

_MIN_ANSWER_TOKENS = 8


class LlamaEngine:
    """Encodes each prompt, picks a decoder for it, and hands both to the scheduler."""

    controls_decoding = True

    def __init__(
        self,
        path: Path,
        name: str,
        settings: EngineSettings,
        find_projector: FindProjector = lambda: None,
    ) -> None:
        self.name = name
        self._runtime = runtime = Runtime(path, settings, find_projector)
        self._vocabulary = vocabulary = runtime.vocabulary
        template = ChatTemplate(runtime.template, vocabulary.template_names())
        self._prompts = PromptEncoder(
            vocabulary, template, lambda image: runtime.projector().lay_out(image)
        )
        self._grammars = lru_cache(4)(partial(GrammarState.start, vocabulary))
        self._scheduler = Scheduler(runtime, settings)
        self._drafter = PromptLookup()
        self._tickets = count()
        self._is_open = True
        self._groups: dict[int, tuple[SequenceGroup, Request]] = {}
        self._finished: dict[int, Completion] = {}
        self._lock = threading.Lock()
        self._template = template
        self._end_alias = _end_alias(template, vocabulary)
        self.capacity = self._scheduler.planner.parallel
        self.context_limit = settings.ctx_size or runtime.info.trained_context
        atexit.register(self.close)  # Metal aborts a process that exits with buffers allocated.

    @property
    def can_think(self) -> bool:
        return self._template.can_think

    @property
    def thought_end(self) -> str:
        return self._template.thought_end

    def accepts_images(self, *, asked: bool) -> bool:
        return self._runtime.projector_path() is not None

    def render(self, prompt: Prompt) -> str:
        return self._prompts.render(prompt)

    def count_tokens(self, prompt: Prompt) -> int:
        return len(self._prompts.encode(prompt).tokens)

    def tokenize_turn(self, request: Request) -> TurnTokens | None:
        """Tokenize a request whose `prefill` is the whole answer. None if it cannot be written."""
        answer, end = self._hypothesis(request, sys.maxsize), self._vocabulary.end
        if end is None or answer.finish_reason or not answer.allows(end):
            return None
        ends = [*(step.end for step in answer.steps), len(answer.text)]
        return TurnTokens(self._prompts.encode(request.prompt).tokens, [*answer.tokens, end], ends)

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        self._require_open()
        ticket, prompt = next(self._tickets), self._prompts.encode(request.prompt)
        if not prompt.tokens:
            raise UsageError("The prompt is empty.", hint="Give the model some text to go on from.")
        token_limit = min(request.sampling.max_tokens, self.context_limit - len(prompt.tokens))
        if token_limit < min(request.sampling.max_tokens, _MIN_ANSWER_TOKENS):
            self._finished[ticket] = Completion("", FinishReason.TOO_LONG, len(prompt.tokens))
            return ticket
        decoder = self._decoder(request, prompt.tokens, token_limit)
        group = SequenceGroup(ticket, prompt, decoder, follow_up)
        if finish_reason := decoder.best.finish_reason:
            self._finished[ticket] = _completion(group, finish_reason)
        else:
            self._groups[ticket] = group, request
            self._scheduler.add(group)
        return ticket

    def poll(self) -> list[tuple[int, Completion]]:
        self._require_open()
        if not self._finished:
            self._drafter.price = self._draft_price()
            with self._lock:
                self._require_open()
                moved = self._scheduler.step()
            for group in list(self._scheduler.running):
                if finish_reason := self._finish_reason(group, has_moved=group in moved):
                    self.cancel(group.ticket)
                    self._scheduler.planner.record_output(len(group.decoder.best.tokens))
                    self._drafter.remember(group.decoder.best.tokens)
                    self._finished[group.ticket] = _completion(group, finish_reason)
        finished, self._finished = self._finished, {}
        return list(finished.items())

    def cancel(self, ticket: int) -> None:
        self._finished.pop(ticket, None)
        if ticket in self._groups:
            self._scheduler.remove(self._groups.pop(ticket)[0])

    def close(self) -> None:
        atexit.unregister(self.close)
        self._is_open = False
        with self._lock:  # At exit, a daemon thread may be in the middle of a pass.
            self._scheduler.close()
            self._runtime.close()

    def _require_open(self) -> None:
        """Refuse a call after `close`. An iterator of records can outlive the model's memory."""
        if not self._is_open:
            raise UsageError("The model is closed.", hint="Use it inside its `with` block.")

    def _hypothesis(self, request: Request, token_limit: int) -> Hypothesis:
        constraint, spaced = request.constraint, self._is_spaced(request)
        grammar = self._grammars(constraint.gbnf, spaced=spaced).clone() if constraint else None
        start = Hypothesis(request, self._vocabulary, grammar, token_limit, " " if spaced else "")
        start.append_text(request.prefill)
        return start

    def _decoder(self, request: Request, prompt: list[int], token_limit: int) -> Decoder:
        constraint, start = request.constraint, self._hypothesis(request, token_limit)
        sampler = TokenSampler(
            request.sampling,
            self._vocabulary,
            request.logit_penalty,
            trace=request.trace,
            end_alias=self._end_alias if _is_plain_answer(request) else None,
        )
        if request.ranking:
            choices = request.ranking.prefixes or (constraint.choices if constraint else ())
            return ChoiceRanker(prompt, start, sampler, choices, request.ranking)
        if request.branches:
            forks = [start.fork() for _ in request.branches]
            for fork, prefill in zip(forks, request.branches, strict=True):
                fork.append_text(prefill)
            branches = [TokenDecoder(prompt, fork, sampler, self._drafter) for fork in forks]
            return BranchDecoder(prompt, start, branches, request.observer)
        if request.sampling.beams > 1:
            return BeamSearch(prompt, start, sampler, request.sampling.beams, request.avoid)
        decoder = TokenDecoder(prompt, start, sampler, self._drafter)
        return BranchDecoder(prompt, start, [decoder], None) if request.keeps_prompt else decoder

    def _is_spaced(self, request: Request) -> bool:
        """Whether the answer needs a leading space. A model that means ` Yes` scores `Yes` low."""
        prompt, constraint = request.prompt, request.constraint
        is_turn = not (prompt.raw or prompt.opening) and prompt.thought is None
        is_words = not (constraint and (constraint.is_json or constraint.names_tokens))
        is_words = is_words and not (request.ranking and request.ranking.prefixes)
        return self._template.starts_with_space and is_turn and is_words

    def _finish_reason(self, group: SequenceGroup, *, has_moved: bool) -> FinishReason | None:
        request, best = self._groups[group.ticket][1], group.decoder.best
        if best.finish_reason:
            return best.finish_reason
        if has_moved and request.observer and request.observer(best.text):
            return FinishReason.HALTED
        timeout = request.sampling.timeout
        return FinishReason.TIMEOUT if timeout is not None and _seconds(group) > timeout else None

    def _draft_price(self) -> float:
        """Estimate what one draft token adds to a forward pass, as a share of a pass of its own.

        A pass reads the weights once however many tokens it has, so a draft is cheapest in a small
        one.
        """
        if not self._runtime.info.cuttable:
            return 1.0  # A wrong draft could not be taken back.
        if self._scheduler.is_lockstep:
            return 0.15  # The scheduler weighs each draft against the shape of the pass.
        tokens_that_cost_a_pass = 48 if self._runtime.on_gpu else 2
        answers = max(1, len(self._scheduler.running))
        return max(0.1, answers / (answers + tokens_that_cost_a_pass))


def _end_alias(template: ChatTemplate, vocabulary: Vocabulary) -> int | None:
    """Find the special token that closes an answer, if llama.cpp does not take it for the end.

    Command R, for one, writes `<|END_RESPONSE|>` before it ends its turn.
    """
    tokens = vocabulary.tokenize_within(template.after_answer, parse_special=True)
    is_alias = tokens and vocabulary.is_special(tokens[0]) and not vocabulary.is_end(tokens[0])
    return tokens[0] if is_alias else None


def _is_plain_answer(request: Request) -> bool:
    """Whether the request is for the text of a chat turn, in which no special token belongs."""
    prompt, constraint = request.prompt, request.constraint
    return not (prompt.raw or prompt.thought == "" or (constraint and constraint.names_tokens))


def _seconds(group: SequenceGroup) -> float:
    return 0.0 if group.started is None else time.monotonic() - group.started


def _completion(group: SequenceGroup, finish_reason: FinishReason) -> Completion:
    best, scores = group.decoder.best, group.decoder.scores
    forks = group.decoder.branches if isinstance(group.decoder, BranchDecoder) else ()
    branches = tuple(
        Completion(each.text, each.finish_reason or finish_reason, 0, tuple(each.steps))
        for each in (fork.best for fork in forks if fork.best is not best)
    )
    return Completion(
        best.text,
        finish_reason,
        len(group.prompt.tokens),
        tuple(best.steps),
        _seconds(group),
        scores,
        branches=branches,
    )
