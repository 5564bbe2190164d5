"""A session: one document's requests to the model, with their notes, usage and time limit."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeAlias, TypeVar

from structgen.constraints.schema import SchemaConstraint
from structgen.engine.protocol import Completion, Engine, FinishReason, Prompt, Ranking, Request
from structgen.errors import FailureKind, option
from structgen.extraction.task import Task
from structgen.records import Failure, Note, NoteKind, Usage
from structgen.text.exact_json import Json
from structgen.text.json_values import finished_part

Result = TypeVar("Result")
Work: TypeAlias = Generator[Request | None, Completion, Result]
"""A coroutine that yields a request whenever it needs the model, and is sent the completion.

It yields None to wait while the others go on.
"""


class NoAnswerError(Exception):
    """Ends a session with no answer. It becomes the record's `error`, `rejected` and `partial`."""

    def __init__(
        self, kind: FailureKind, message: str, rejected: Json = None, *, partial: Json = None
    ) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)
        self.rejected = rejected
        self.partial = partial


@dataclass(frozen=True)
class Callbacks:
    """Ways to watch a session: `on_text` sees the text grow, and `on_answer` each completion.

    Giving `on_answer` makes the engine trace its steps.
    """

    on_text: Callable[[str], None] | None = None
    on_answer: Callable[[Completion], None] | None = None


class Shared(Generic[Result]):
    """A result that all of a task's documents need. The first asks for it, and the others wait."""

    def __init__(self) -> None:
        self._results: list[Result] = []
        self._is_asked = False

    def get(self, ask: Callable[[], Work[Result]]) -> Work[Result]:
        while self._is_asked and not self._results:
            yield None
        if not self._results:
            self._is_asked = True
            try:
                self._results.append((yield from ask()))
            finally:
                self._is_asked = False
        return self._results[0]


@dataclass
class Session:
    """The state of answering one document."""

    task: Task
    engine: Engine
    callbacks: Callbacks = field(default_factory=Callbacks)
    notes: list[Note] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    reasoning: str | None = None
    seconds: float = 0.0

    def ask(self, request: Request, *, is_aside: bool = False) -> Work[Completion]:
        """Send one request and return its completion.

        An aside is a further question about a prompt, which the engine has cached: its text is not
        shown as the answer, and the prompt's tokens are not counted again.

        Raises NoAnswerError if the prompt does not fit, a server refuses, or the time is up.
        """
        timeout, observer = self.task.sampling.timeout, request.observer
        left = None if timeout is None else max(timeout - self.seconds, 1e-6)

        def observe(text: str) -> bool:
            if self.callbacks.on_text and not is_aside:
                self.callbacks.on_text(text)
            return observer is not None and observer(text)

        completion = yield replace(
            request,
            sampling=replace(request.sampling, timeout=left),
            observer=observe,
            trace=self.callbacks.on_answer is not None,
        )
        if completion.finish_reason is FinishReason.TOO_LONG:
            raise self._too_long(completion)
        if completion.finish_reason is FinishReason.REFUSED:
            raise NoAnswerError(FailureKind.SERVER, completion.message)
        if completion.message:
            self.note(NoteKind.SERVER, completion.message)
        self._add_usage(request, completion, is_aside=is_aside)
        if completion.finish_reason is FinishReason.TIMEOUT:
            raise NoAnswerError(
                FailureKind.TIMEOUT,
                f"No answer in {timeout:g} s: stopped after {self.seconds:.1f} s, with "
                f"{self.usage.output_tokens:,} tokens written. Raise {option('timeout')}.",
                partial=partial_value(request, completion.text),
            )
        return completion

    def note(self, kind: NoteKind, message: str, *fields: str) -> None:
        """Add a note to the record, unless it has the same one already."""
        if (note := Note(kind, message, fields)) not in self.notes:
            self.notes.append(note)

    def score(self, prompt: Prompt, prefixes: Iterable[str]) -> Work[Mapping[str, float]]:
        """Return the log-probability of each text as the start of the answer to a prompt."""
        ranking = Ranking(prefixes=tuple(dict.fromkeys(prefixes)))
        request = Request(prompt, sampling=self.task.sampling, ranking=ranking)
        return (yield from self.ask(request, is_aside=True)).scores

    def _add_usage(self, request: Request, completion: Completion, *, is_aside: bool) -> None:
        parts = zip(completion.branches, request.branches, strict=False)
        written = 0
        for part, prefill in ((completion, request.prefill), *parts):
            written += part.completion_tokens - sum(
                step.start < len(prefill) for step in part.steps
            )
            if self.callbacks.on_answer and (part.steps or not part.branches):
                self.callbacks.on_answer(part)
        self.usage += Usage(0 if is_aside else completion.prompt_tokens, written)
        self.seconds += completion.seconds

    def require_room(self, text: str, prompt_for: Callable[[str], Prompt]) -> None:
        """Raise NoAnswerError at once for a text that cannot fit, before any work is spent on it.

        Only as much of a long text is tokenized as shows that. A server's context may be a guess,
        so a server is left to answer for itself.
        """
        limit, length = self.engine.context_limit, 0
        while self.engine.controls_decoding and len(text) > max(limit, length):
            length = min(len(text), 8 * max(length, limit))
            if (tokens := self.engine.count_tokens(prompt_for(text[:length]))) >= limit:
                whole = Completion("", FinishReason.TOO_LONG, tokens * len(text) // length)
                raise self._too_long(whole, is_estimate=length < len(text))

    def _too_long(self, completion: Completion, *, is_estimate: bool = False) -> NoAnswerError:
        can_split = isinstance(self.task.constraint, SchemaConstraint) and not self.task.split
        advice = f"Use {option('split')}, or" if can_split else "Shorten the prompt, or use"
        if completion.message:  # It is a server's limit, which no option of ours can raise.
            message = f"{completion.message} {advice} a server with more room."
            return NoAnswerError(FailureKind.TOO_LONG, message)
        tokens = completion.prompt_tokens
        count = f"about {int(float(f'{tokens:.2g}')):,}" if is_estimate else f"{tokens:,}"
        return NoAnswerError(
            FailureKind.TOO_LONG,
            f"The prompt has {count} tokens, which leaves no room for an "
            f"answer in a context of {self.engine.context_limit:,}. {advice} a larger "
            f"{option('ctx_size')} or a model with a longer context.",
        )


def partial_value(request: Request, text: str) -> Json:
    """Return the values that an unfinished answer has finished, if it is under a schema."""
    return finished_part(text) if isinstance(request.constraint, SchemaConstraint) else None
