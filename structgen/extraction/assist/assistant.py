"""The assistant: which help applies to a task, and the order in which an answer meets it."""

from dataclasses import replace
from functools import cached_property, lru_cache, partial

from structgen.constraints.constraint import Constraint
from structgen.constraints.schema import SchemaConstraint
from structgen.engine.protocol import Prompt, Request
from structgen.errors import UsageError, option
from structgen.extraction.assist import postprocessing
from structgen.extraction.assist.fields import Baseline, FieldByField
from structgen.extraction.assist.list_pruning import (
    without_strays,
    without_summary_rows,
    without_totals,
)
from structgen.extraction.assist.lists import ListHolder
from structgen.extraction.assist.logit_bias import BiasRules, DocumentBias, find_date_keys
from structgen.extraction.assist.nulls import added_nulls, every_key_schema
from structgen.extraction.assist.plan import FieldPlan
from structgen.extraction.checks import as_read
from structgen.extraction.decoding.generation import Generation, ScoredValue, generate
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.grounding.verbatim import held_request
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.session import Session, Shared, Work
from structgen.extraction.task import Task


class Assistant:
    """Gets a task's answers from the model, with the help that the task and the engine allow."""

    def __init__(self, task: Task, *, asks_separately: bool = True) -> None:
        self._task = task
        constraint, sampling = task.constraint, task.sampling
        self._helps = task.assist and isinstance(constraint, SchemaConstraint) and not task.raw
        self._bias_rules = BiasRules(task) if self._helps else None
        self._date_keys = Shared[list[str]]()
        # A draw is meant to take chances, and a search or a stop text is for an answer as a whole.
        self._is_greedy = sampling.temperature == 0 and sampling.beams == 1 and not sampling.stop
        decides = self._helps and self._is_greedy and not (task.think or task.messages)
        self.plan = _plan(constraint, decides=decides and asks_separately, ranks=task.ranks)
        if (
            task.ranks
            and constraint
            and constraint.is_json
            and not (self.plan and self.plan.options)
        ):
            raise UsageError(
                f"{option('rank')} and {option('calibrate')} score choices, and the schema has "
                "none.",
                hint="They apply to the enum and boolean fields at the top of a schema whose "
                "fields do not depend on each other.",
            )

    def request(
        self, session: Session, prompt: Prompt, document: str | None, source: SourceIndex
    ) -> Work[Request]:
        """Make the request for a document's answer, with the logit bias toward that document."""
        task, rules = self._task, self._bias_rules
        request = Request(prompt, task.constraint, task.sampling)
        if not (rules and document and session.engine.controls_decoding):
            return request
        date_keys: list[str] = []
        if rules.undeclared_keys and self._is_greedy and not prompt.images and source.dates:
            ask = partial(find_date_keys, session, rules.undeclared_keys, self._baseline.prompt)
            date_keys = yield from self._date_keys.get(ask)
        return replace(request, logit_penalty=DocumentBias(rules, source, date_keys))

    def first_answer(
        self, session: Session, request: Request, document: str | None, source: SourceIndex
    ) -> Work[Generation]:
        """Get a document's first answer. With no document, the task's prompt is the text."""
        task = self._task
        can_ask = session.engine.controls_decoding and not request.prompt.images
        if self.plan and (can_ask or task.ranks):
            return (yield from self._field_by_field(session, request, document, source))
        if not (self._helps and self._is_greedy and task.constraint):
            return (yield from self.answer(session, request, source))
        request = replace(request, constraint=_with_every_key(task.constraint))
        generation = yield from self.answer(session, request, source)
        if as_read(task, generation.text) == generation.text:  # A server may send prose.
            return generation
        return self._pruned(session, generation, source).generation()

    def answer(self, session: Session, request: Request, source: SourceIndex) -> Work[Generation]:
        """Generate one answer as a whole, and mend what the grammar garbled in it."""
        task, is_local = session.task, session.engine.controls_decoding
        request = held_request(request, request.constraint, source, everywhere=task.verbatim)
        holds_lists = self._helps and is_local and request.sampling.beams == 1
        if holds_lists and request.constraint and task.constraint:
            holder = ListHolder(session, request.constraint, task.constraint.expected, source)
            penalties = [holder.cost, *filter(None, [request.logit_penalty])]
            held = replace(request, logit_penalty=lambda *step: sum(p(*step) for p in penalties))
            generation = yield from generate(session, held, source.text, holder)
        else:
            generation = yield from generate(session, request, source.text)
        if generation.text.endswith(request.sampling.stop) or not task.assist:
            return generation
        if not is_local:
            generation = postprocessing.repaired_for_server(session, generation)
        if as_read(task, generation.text) == generation.text:
            return generation
        return (yield from postprocessing.mended(session, request, generation, source))

    def _field_by_field(
        self, session: Session, request: Request, document: str | None, source: SourceIndex
    ) -> Work[Generation]:
        """Answer under the plan, or as a whole where the plan turns out not to suit."""
        assert self.plan

        def write_object(constraint: Constraint) -> Work[ScoredValue]:
            part = replace(request, constraint=constraint, keeps_prompt=True)
            return self._pruned(session, (yield from self.answer(session, part, source)), source)

        # A prompt alone may be a text to read or a thing to invent. It is first tried as a text.
        is_bare = document is None and bool(self.plan.optional)
        reader = PromptBuilder(replace(self._task, prompt="")) if is_bare else None
        asked = replace(request, prompt=reader.asking(self._task.prompt)) if reader else request
        baseline = Baseline(reader.asking("")) if reader else self._baseline
        known = list(session.notes)
        questions = FieldByField(session, self.plan, baseline, asked, source)
        answer = yield from questions.answer(write_object)
        is_blank = answer is not None and all(value is None for value in answer.value.values())
        if answer and not (is_bare and is_blank):
            if self._helps:  # Only now are the optional fields known.
                answer = without_summary_rows(session, answer, self.plan.constraint.expected)
            return answer.generation()
        session.notes = known
        plain = PromptBuilder(self._task, demonstrates=False).asking(document)
        own = (
            request if request.prompt.images or self._task.think else replace(request, prompt=plain)
        )
        return (yield from self.answer(session, own, source))

    @cached_property
    def _baseline(self) -> Baseline:
        return Baseline(PromptBuilder(self._task).asking(""))

    def _pruned(self, session: Session, generation: Generation, source: SourceIndex) -> ScoredValue:
        """Take out the nulls that stand for keys left out, and what a list should not have."""
        constraint, answer = self._task.constraint, ScoredValue.of(generation)
        assert constraint
        answer = answer.without(added_nulls(answer.value, constraint.expected))
        if not self._helps:
            return answer
        answer = without_summary_rows(session, answer, constraint.expected)
        answer = without_totals(session, answer, constraint.expected, source)
        return without_strays(session, answer, constraint.expected, source)


@lru_cache(maxsize=8)
def _plan(constraint: Constraint | None, *, decides: bool, ranks: bool) -> FieldPlan | None:
    return FieldPlan.of(constraint, decides=decides, ranks=ranks)


@lru_cache(maxsize=8)
def _with_every_key(constraint: Constraint) -> Constraint:
    schema = constraint.schema if constraint.faithful else every_key_schema(constraint.schema)
    if schema == constraint.schema:
        return constraint
    return Constraint.from_schema(schema, base=constraint.base)
