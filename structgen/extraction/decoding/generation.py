"""Generation: getting one whole text from the model, which is not yet checked."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from operator import attrgetter, eq
from typing import Protocol, Self

from structgen.compiler.gbnf.match import mismatch
from structgen.constraints.tools.calls import without_repeats
from structgen.engine.protocol import (
    Completion,
    DecodeStep,
    FinishReason,
    Message,
    Prompt,
    Request,
)
from structgen.errors import FailureKind, option
from structgen.extraction.decoding.loops import Loop, LoopDetector
from structgen.extraction.decoding.steering import Steering
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.session import NoAnswerError, Session, Work, partial_value
from structgen.records import NoteKind
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.text.json_values import JsonPath, pruned

_MOST_LOOPS_BROKEN = 8
_CLOSES = re.compile(r"\s*[]}\n]")
# What a piece of text scores when it is ours and not the model's. It sorts the field first.
_MENDED_LOGPROB = -5.0


@dataclass(frozen=True)
class Generation:
    """An answer's text, with the decoding step of each token in it.

    `probabilities` has, by JSON Pointer, the chance of each option of a field that was ranked.
    """

    text: str
    steps: tuple[DecodeStep, ...] = ()
    probabilities: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def spliced(self, start: int, end: int, text: str) -> "Generation":
        """Return a copy with `text` in place of the characters from `start` to `end`."""
        ours = DecodeStep(start, start + len(text), _MENDED_LOGPROB, preferred=self.text[start:end])
        after = self._steps_from(end, moved_to=ours.end)
        steps = (*self._steps_before(start), ours, *after)
        return Generation(self.text[:start] + text + self.text[end:], steps)

    def without(self, start: int, end: int) -> "Generation":
        """Return a copy without the characters from `start` to `end`."""
        before = (replace(step, end=min(step.end, start)) for step in self._steps_before(start))
        after = self._steps_from(end, moved_to=start)
        return Generation(self.text[:start] + self.text[end:], (*before, *after))

    def steps_over(self, start: int, end: int) -> tuple[DecodeStep, ...]:
        """Return the steps that wrote any of the characters from `start` to `end`."""
        first = bisect_right(self.steps, start, key=attrgetter("end"))
        return self.steps[first : bisect_left(self.steps, end, key=attrgetter("start"))]

    def steps_of(self, span: ValueSpan) -> tuple[DecodeStep, ...]:
        """Return the steps that wrote a value. After a number, one more says that it is over.

        That one is left out if the model only wanted to end the number with another bracket.
        """
        steps = self.steps_over(span.start, span.end + self.text[span.end - 1].isdigit())
        if steps and steps[-1].start >= span.end and _CLOSES.match(steps[-1].preferred or ""):
            return steps[:-1]
        return steps

    def turned_to(self, text: str) -> "Generation":
        """Return a generation of `text` that keeps these steps as far as the two texts agree."""
        same = len(list(takewhile(bool, map(eq, self.text, text))))
        kept = Generation(text[:same], self._steps_before(same))
        return kept.spliced(same, same, text[same:]) if same < len(text) else kept

    def continued(self, answer: Completion) -> "Generation":
        """Extend this generation by a completion that had its text as the prefill."""
        new = (step for step in answer.steps if step.start >= len(self.text))
        return Generation(answer.text, (*self.steps, *new))

    def _steps_before(self, offset: int) -> tuple[DecodeStep, ...]:
        return tuple(step for step in self.steps if step.start < offset)

    def _steps_from(self, offset: int, *, moved_to: int) -> Iterator[DecodeStep]:
        shift = moved_to - offset
        later = (step for step in self.steps if step.start >= offset)
        return (replace(step, start=step.start + shift, end=step.end + shift) for step in later)


@dataclass(frozen=True)
class ScoredValue:
    """A JSON answer taken apart, with one step that sums up the tokens of each of its values."""

    value: Json
    steps: Mapping[JsonPath, DecodeStep]
    probabilities: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, generation: Generation) -> Self:
        summed = {}
        for span in value_spans(generation.text):
            if steps := generation.steps_of(span):
                preferred = next((step.preferred for step in steps if step.preferred), None)
                logprob = sum(step.logprob or 0 for step in steps)
                summed[span.path] = DecodeStep(0, 0, logprob, preferred)
        return cls(exact_json.loads(generation.text), summed)

    def without(self, removed: Collection[JsonPath], nulled: Collection[JsonPath] = ()) -> Self:
        value, moves = pruned(self.value, removed, nulled)
        steps = {moves[path]: step for path, step in self.steps.items() if path in moves}
        return replace(self, value=value, steps=steps)

    def generation(self) -> Generation:
        text = exact_json.dumps(self.value)
        steps = tuple(
            replace(self.steps[span.path], start=span.start, end=span.end)
            for span in value_spans(text)
            if span.path in self.steps
        )
        return Generation(text, steps, self.probabilities)


class Supervisor(Protocol):
    """Watches an answer as it grows, and may take it back to an earlier point."""

    def pauses(self, text: str) -> bool:
        """Tell whether the answer is to be halted for `review`."""

    def review(self, text: str) -> str | None:
        """Return the text from which the answer is to go on, or None if it stands."""


def generate(
    session: Session, request: Request, document: str, supervisor: Supervisor | None = None
) -> Work[Generation]:
    """Generate until the answer is whole, breaking loops in strings and steering word rules.

    Raises NoAnswerError for any other end.
    """
    generation, broken, steering = Generation(""), 0, _steering(session, request)
    while True:
        detector = LoopDetector(request.constraint, document, request.sampling.max_tokens)
        going_on = replace(
            request,
            observer=partial(_halts, detector, (steering, supervisor)),
            prefill=generation.text,
        )
        answer = yield from session.ask(steering.biased(going_on) if steering else going_on)
        generation, loop = generation.continued(answer), detector.loop
        if supervisor and (text := supervisor.review(generation.text)):
            kept = generation.without(len(text) - 1, len(generation.text))
            generation = Generation(text, kept.steps)
            continue
        if redirect := steering and steering.review(
            generation.text, generation.steps, answer.finish_reason, loop
        ):
            generation = generation.turned_to(redirect.text)
            if redirect.is_finished:
                return generation
            continue
        if detector.bounded and request.constraint and request.constraint.is_json:
            session.note(
                NoteKind.REPEATS, f"{detector.bounded}, which may be a loop. All are kept."
            )
        if answer.finish_reason is not FinishReason.HALTED or loop is None:
            return _finished(generation, answer, request, session)
        can_break = session.task.assist and session.engine.controls_decoding
        if loop.mended is None or broken == _MOST_LOOPS_BROKEN or not can_break:
            raise NoAnswerError(
                FailureKind.LOOP,
                f"{loop}, and was stopped after {answer.completion_tokens:,} tokens. "
                f"{_loop_advice(request, generation.text[: loop.start + len(loop.unit)], loop)}",
                partial=partial_value(request, generation.text[: loop.start + len(loop.unit)]),
            )
        session.note(NoteKind.LOOP, f"{loop}. The string was ended after the first.")
        generation, broken = (
            generation.spliced(len(loop.mended) - 1, len(generation.text), '"'),
            broken + 1,
        )


def think(session: Session, builder: PromptBuilder, document: str | None) -> Work[Prompt]:
    """Let the model reason freely, and return the prompt under which its answer follows."""
    task, has_block = session.task, session.engine.can_think and not session.task.raw
    prompt = builder.first(document, has_block=has_block)
    stop = (session.engine.thought_end,) if has_block else ()
    sampling = replace(task.sampling, max_tokens=task.think, stop=stop, logit_bias={}, beams=1)
    detector = LoopDetector(None, builder.text_of(document), task.think)
    # A server keeps its model's template to itself, so it is told that thinking is welcome.
    request_prompt = prompt if session.engine.controls_decoding else replace(prompt, thought="")
    answer = yield from session.ask(Request(request_prompt, sampling=sampling, observer=detector))
    text = answer.text.removesuffix(session.engine.thought_end)
    if answer.finish_reason is FinishReason.HALTED and detector.loop:
        text = text[: detector.loop.start + len(detector.loop.unit)]
    session.reasoning = text.strip()
    if has_block:
        return replace(prompt, thought=session.reasoning or None)
    turns = (Message("assistant", prompt.opening + text), Message("user", builder.after_thinking))
    return replace(prompt, messages=(*prompt.messages, *turns), opening="")


def _loop_advice(request: Request, text: str, loop: Loop) -> str:
    """Say what may cure a loop, naming a bound only if the schema lacks it."""
    others = f"{option('temperature')} 0.3 or a larger model."
    if not (request.constraint and request.constraint.is_json):
        return f"Try {others}"
    inside = (span.path for span in value_spans(text) if span.pointer.startswith(loop.pointer))
    expected = request.constraint.expected.within(next(inside, ())[: loop.pointer.count("/")])
    bound = "maxItems" if "array" in expected.types else "maxLength"
    if expected.stated(bound):
        return f"Lower its {bound}, or try {others}"
    return f"Bound it with {bound}, or try {others}"


def _steering(session: Session, request: Request) -> Steering | None:
    if (
        request.constraint
        and request.constraint.needs_steering
        and session.engine.controls_decoding
    ):
        return Steering(session, request.constraint, request.sampling.max_tokens)
    return None


def _cut_off_advice(text: str, spans: Sequence[ValueSpan]) -> str:
    """Advise more tokens, unless the list in which the answer stopped was repeating its items."""
    path = spans[-1].path if spans else ()
    depth = max((at for at, step in enumerate(path) if isinstance(step, int)), default=None)
    items: defaultdict[str | int, list[str]] = defaultdict(list)
    for span in spans if depth is not None else ():
        if span.path[:depth] == path[:depth] and len(span.path) > (depth or 0):
            items[span.path[depth or 0]].append(text[span.start : span.end])
    if len({tuple(item) for item in items.values()}) < len(items) // 2:
        return "Its list was repeating itself, so more tokens would not help: try a larger model."
    return f"Raise {option('max_tokens')}."


def _halts(
    detector: LoopDetector, others: tuple[Steering | Supervisor | None, ...], text: str
) -> bool:
    return any(each.pauses(text) for each in others if each) or detector(text)


def _finished(
    generation: Generation, answer: Completion, request: Request, session: Session
) -> Generation:
    """Return the finished generation, or raise NoAnswerError saying why it stopped short."""
    tokens, constraint = answer.completion_tokens, request.constraint
    if answer.finish_reason in (FinishReason.MAX_TOKENS, FinishReason.CONTEXT_FULL):
        leaves = list(value_spans(generation.text)) if constraint and constraint.is_json else []
        where = f", in {leaves[-1].pointer}" if leaves and leaves[-1].pointer else ""
        advice = (
            _cut_off_advice(generation.text, leaves)
            if answer.finish_reason is FinishReason.MAX_TOKENS
            else f"The prompt's {answer.prompt_tokens:,} tokens left no more room in a context of "
            f"{session.engine.context_limit:,}: use a larger {option('ctx_size')}, or "
            f"{option('split')}."
        )
        raise NoAnswerError(
            FailureKind.CUT_OFF,
            f"The answer was cut off at {tokens:,} tokens{where}. {advice}",
            partial=partial_value(request, generation.text),
        )
    if answer.finish_reason is FinishReason.STACK_LIMIT:
        raise NoAnswerError(
            FailureKind.TIMEOUT,
            f"After {generation.text[-60:]!r}, the grammar has too many readings for llama.cpp to "
            "follow. Let its alternatives differ at their first character.",
        )
    if answer.finish_reason is FinishReason.DEAD_END:
        raise NoAnswerError(
            FailureKind.INVALID,
            f"After {generation.text[-60:]!r}, the model has no token that the constraint allows. "
            f"Check {option('logit_bias')}, and the constraint for characters that the model "
            "cannot write.",
        )
    if answer.finish_reason is FinishReason.STOP_TEXT and constraint is None:
        stop = max(
            (each for each in request.sampling.stop if generation.text.endswith(each)), key=len
        )
        return replace(generation, text=generation.text.removesuffix(stop))
    is_checked = request.verbatim and not session.engine.controls_decoding
    if constraint and is_checked and mismatch(constraint.rules, generation.text):
        kind = option("kind", "--server-kind")
        message = f"The server did not hold the answer to the document. Check {kind}."
        raise NoAnswerError(FailureKind.INVALID, message, generation.text)
    tools = session.task.assist and constraint and constraint.tools
    if tools and (shorter := without_repeats(generation.text, tools.max_calls)):
        session.note(
            NoteKind.LOOP,
            f"The model repeated calls up to {option('max_calls')}; the repeats are cut.",
        )
        return generation.turned_to(shorter)
    return generation
