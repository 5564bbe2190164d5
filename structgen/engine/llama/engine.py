"""The `Engine` that runs a GGUF file through llama.cpp."""

import time
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

from structgen.engine.llama.beams import Beams
from structgen.engine.llama.drafts import Drafter
from structgen.engine.llama.grammar_state import GrammarState
from structgen.engine.llama.jobs import Job
from structgen.engine.llama.picker import Picker
from structgen.engine.llama.prompts import PromptEncoder
from structgen.engine.llama.ranking import Ranker
from structgen.engine.llama.runtime import FindProjector, Runtime
from structgen.engine.llama.scheduler import Scheduler
from structgen.engine.llama.search import Search
from structgen.engine.llama.stepping import Stepping
from structgen.engine.llama.writing import Writing
from structgen.engine.protocol import Completion, FinishReason, Prompt, Request
from structgen.engine.settings import Settings
from structgen.engine.template import ChatTemplate
from structgen.errors import UsageError

_LEAST_ROOM = 8


class LlamaEngine:
    controls_decoding = True

    def __init__(
        self,
        path: Path,
        name: str,
        settings: Settings,
        find_projector: FindProjector = lambda: None,
    ) -> None:
        self.name = name
        self._runtime = runtime = Runtime(path, settings, find_projector)
        self._vocabulary = vocabulary = runtime.vocabulary
        template = ChatTemplate(runtime.template, vocabulary.template_names())
        self._prompts = PromptEncoder(
            vocabulary, template, lambda image: runtime.projector().lay_out(image)
        )
        self._grammars = lru_cache(2)(partial(GrammarState.start, vocabulary))
        self._spaces_answers = template.spaces_answers
        self._scheduler = Scheduler(runtime, settings)
        self._drafter = Drafter()
        self._tickets = count()
        self._is_open = True
        self._jobs: dict[int, tuple[Job, Request]] = {}
        self._finished: dict[int, Completion] = {}
        self.can_think = template.can_think
        self.capacity = self._scheduler.planner.parallel
        self.context_limit = settings.ctx_size or runtime.facts.trained_context

    def accepts_images(self, *, asked: bool) -> bool:
        return self._runtime.projector_path() is not None

    def render(self, prompt: Prompt) -> str:
        return self._prompts.render(prompt)

    def count_tokens(self, prompt: Prompt) -> int:
        return len(self._prompts.encode(prompt).tokens)

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        self._require_open()
        ticket, prompt = next(self._tickets), self._prompts.encode(request.prompt)
        if not prompt.tokens:
            raise UsageError("The prompt is empty.", hint="Give the model some text to go on from.")
        room = min(request.sampling.max_tokens, self.context_limit - len(prompt.tokens))
        if room < min(request.sampling.max_tokens, _LEAST_ROOM):
            self._finished[ticket] = Completion("", FinishReason.TOO_LONG, len(prompt.tokens))
            return ticket
        job = Job(ticket, prompt, self._search(request, prompt.tokens, room))
        if finish_reason := job.search.leader.finish_reason:
            self._finished[ticket] = _answer(job, finish_reason)
        else:
            self._jobs[ticket] = job, request
            self._scheduler.add(job, first=follow_up)
        return ticket

    def poll(self) -> list[tuple[int, Completion]]:
        self._require_open()
        if not self._finished:
            self._drafter.price = self._draft_price()
            moved = self._scheduler.step()
            for job in list(self._scheduler.running):
                if finish_reason := self._ending(job, has_moved=job in moved):
                    self.cancel(job.ticket)
                    self._scheduler.planner.note_output(len(job.search.leader.tokens))
                    self._finished[job.ticket] = _answer(job, finish_reason)
        finished, self._finished = self._finished, {}
        return list(finished.items())

    def cancel(self, ticket: int) -> None:
        self._finished.pop(ticket, None)
        if ticket in self._jobs:
            self._scheduler.remove(self._jobs.pop(ticket)[0])

    def close(self) -> None:
        self._is_open = False
        self._scheduler.close()
        self._runtime.close()

    def _require_open(self) -> None:
        """An unfinished iterator of records may outlive the model, whose memory is then gone."""
        if not self._is_open:
            raise UsageError("The model is closed.", hint="Use it inside its `with` block.")

    def _search(self, request: Request, prompt: list[int], room: int) -> Search:
        constraint, spaced = request.constraint, self._is_spaced(request)
        grammar = self._grammars(constraint.gbnf, spaced=spaced).clone() if constraint else None
        start = Writing(request, self._vocabulary, grammar, room, " " if spaced else "")
        start.take_text(request.prefill)
        picker = Picker(
            request.sampling, self._vocabulary, request.logit_penalty, trace=request.trace
        )
        if request.ranking and constraint:
            return Ranker(prompt, start, picker, constraint.choices, request.ranking)
        if request.sampling.beams > 1:
            return Beams(prompt, start, picker, request.sampling.beams, request.avoid)
        return Stepping(prompt, start, picker, self._drafter)

    def _is_spaced(self, request: Request) -> bool:
        """A model that is about to write ` Yes` gives `Yes` no more chance than `No`."""
        prompt, constraint = request.prompt, request.constraint
        is_turn = not (prompt.raw or prompt.opening) and prompt.thought is None
        is_words = not (constraint and (constraint.is_json or constraint.names_tokens))
        return self._spaces_answers and is_turn and is_words

    def _ending(self, job: Job, *, has_moved: bool) -> FinishReason | None:
        request, leader = self._jobs[job.ticket][1], job.search.leader
        if leader.finish_reason:
            return leader.finish_reason
        if has_moved and request.observer and request.observer(leader.text):
            return FinishReason.HALTED
        timeout = request.sampling.timeout
        return FinishReason.TIMEOUT if timeout is not None and _seconds(job) > timeout else None

    def _draft_price(self) -> float:
        """A pass reads the weights once, so one more token is cheapest where there are few."""
        if not self._runtime.facts.cuttable:
            return 1.0  # A wrong draft could not be taken back.
        tokens_that_cost_a_pass = 48 if self._runtime.on_gpu else 2
        answers = max(1, len(self._scheduler.running))
        return max(0.1, answers / (answers + tokens_that_cost_a_pass))


def _seconds(job: Job) -> float:
    return 0.0 if job.started is None else time.monotonic() - job.started


def _answer(job: Job, finish_reason: FinishReason) -> Completion:
    leader, scores = job.search.leader, job.search.scores
    return Completion(
        leader.text,
        finish_reason,
        len(job.prompt.tokens),
        tuple(leader.steps),
        _seconds(job),
        scores,
    )
