"""One document's dealings with the model: what they have cost, and how they can fail."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeVar

from structgen.engine.protocol import Completion, Engine, FinishReason, Request
from structgen.errors import FailureKind
from structgen.extraction.task import Task
from structgen.records import Failure, Note, NoteKind, Usage
from structgen.text.exact_json import Json

Result = TypeVar("Result")
Work: TypeAlias = Generator[Request, Completion, Result]
"""Yields a request whenever it needs the model, and is sent the answer."""


class NoAnswerError(Exception):
    """Becomes the record's `error`; `rejected` is an answer that failed its checks."""

    def __init__(self, kind: FailureKind, message: str, rejected: Json = None) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)
        self.rejected = rejected


@dataclass(frozen=True)
class Callbacks:
    """`on_text` is shown each answer as it grows. With `on_answer`, the steps are traced."""

    on_text: Callable[[str], None] | None = None
    on_answer: Callable[[Completion], None] | None = None


@dataclass
class Session:
    task: Task
    engine: Engine
    callbacks: Callbacks = field(default_factory=Callbacks)
    notes: list[Note] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    reasoning: str | None = None
    seconds: float = 0.0

    def ask(self, request: Request) -> Work[Completion]:
        """Raises NoAnswerError when the prompt does not fit or the document's time is up."""
        timeout, watcher = self.task.sampling.timeout, request.observer
        left = None if timeout is None else max(timeout - self.seconds, 1e-6)

        def observe(text: str) -> bool:
            if self.callbacks.on_text:
                self.callbacks.on_text(text)
            return watcher is not None and watcher(text)

        answer = yield replace(
            request,
            sampling=replace(request.sampling, timeout=left),
            observer=observe,
            trace=self.callbacks.on_answer is not None,
        )
        if answer.finish_reason is FinishReason.TOO_LONG:
            raise self._too_long(answer)
        if answer.finish_reason is FinishReason.REFUSED:
            raise NoAnswerError(FailureKind.SERVER, answer.message)
        if answer.message:
            self.note(NoteKind.SERVER, answer.message)
        self._account(request, answer)
        if answer.finish_reason is FinishReason.TIMEOUT:
            raise NoAnswerError(
                FailureKind.TIMEOUT,
                f"No answer in {timeout:g} s: stopped after {self.seconds:.1f} s, with "
                f"{self.usage.output_tokens:,} tokens written. Raise --timeout.",
            )
        return answer

    def note(self, kind: NoteKind, message: str) -> None:
        if Note(kind, message) not in self.notes:
            self.notes.append(Note(kind, message))

    def _account(self, request: Request, answer: Completion) -> None:
        written = answer.completion_tokens - sum(
            step.start < len(request.prefill) for step in answer.steps
        )
        self.usage += Usage(answer.prompt_tokens, written)
        self.seconds += answer.seconds
        if self.callbacks.on_answer:
            self.callbacks.on_answer(answer)

    def _too_long(self, answer: Completion) -> NoAnswerError:
        constraint = self.task.constraint
        can_split = constraint is not None and constraint.kind == "schema" and not self.task.split
        can_split = can_split and not (constraint and constraint.tools)
        advice = "Use --split, or" if can_split else "Shorten the prompt, or use"
        return NoAnswerError(
            FailureKind.TOO_LONG,
            f"The prompt has {answer.prompt_tokens:,} tokens, which leaves no room for an answer "
            f"in a context of {self.engine.context_limit:,}. {advice} a larger --ctx-size or a "
            "model with a longer context.",
        )
