"""What a batch's output holds, and the warnings that its reader should see."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from structgen.batch.store.corrections import ReviewStatus, series
from structgen.batch.store.differences import value_at
from structgen.batch.store.losses import Losses
from structgen.batch.store.results import StoredResult
from structgen.batch.store.run_config import RunConfig
from structgen.batch.table_schema import Steps, TableSchema
from structgen.errors import FailureKind, option
from structgen.records import Record
from structgen.text.exact_json import shown

_EXAMPLES_OF_A_KIND = 3
_FEWEST_ROWS, _NEARLY_ALL = 10, 0.9
_VALUES_COUNTED = 1000


@dataclass
class BatchSummary:
    """What an output holds.

    `finished` counts its documents, failures included, and `answered` those that the model
    answered in this run. `earlier` ones still have the answer of an earlier task, and `waiting`
    ones have been read but not answered. `removed` rows have left the output in this run.
    `corrections` counts the documents that a person has corrected or checked. `examples` has the
    source and message of the first few failures of each kind.
    """

    finished: int = 0
    answered: int = 0
    earlier: int = 0
    waiting: int = 0
    removed: int = 0
    corrections: int = 0
    failures: Counter[FailureKind] = field(default_factory=Counter)
    examples: dict[FailureKind, list[tuple[str, str]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, record: Record) -> None:
        self.finished += 1
        if record.error:
            self.failures[record.error.kind] += 1
            examples = self.examples.setdefault(record.error.kind, [])
            if len(examples) < _EXAMPLES_OF_A_KIND:
                examples.append((record.source, record.error.message))

    def add_losses(self, losses: Losses) -> None:
        self.removed = len(losses.removed)
        if gone := losses.removed:
            self.warnings.append(
                f"{counted(len(gone), 'row')} left the output, being no longer among the inputs: "
                f"{series(gone)}. The store keeps their answers and corrections; "
                "run the batch with those documents to have them back."
            )
        if failed := losses.now_failed:
            self.warnings.append(
                f"{counted(len(failed), 'valid answer')} gave way to a failure: {series(failed)}. "
                "The store keeps the earlier answers; "
                "run the earlier command on the same documents to have them back."
            )
        if lapsed := losses.no_longer_corrected:
            self.warnings.append(
                f"The corrections of {counted(len(lapsed), 'document')} no longer apply, as the "
                f"content has changed: {series(lapsed)}. They come back with the earlier file."
            )


class UniformColumns:
    """Finds the columns in which a model gave one value in nearly every row."""

    def __init__(self, schema: TableSchema) -> None:
        self._rows = 0
        self._counts: dict[Steps, Counter[str]] = {steps: Counter() for steps in _columns(schema)}

    def add(self, record: Record) -> None:
        self._rows += not record.error
        for steps, counts in self._counts.items() if not record.error else ():
            value = value_at(record.value, steps)
            text = shown(value, 60) if isinstance(value, str | int | Decimal) else '""'
            # A value that is in nearly every row will be among the first to be seen.
            if text != '""' and (text in counts or len(counts) < _VALUES_COUNTED):
                counts[text] += 1

    def warnings(self) -> Iterator[str]:
        for steps, counts in self._counts.items() if self._rows >= _FEWEST_ROWS else ():
            for text, count in counts.most_common(1):
                if count >= _NEARLY_ALL * self._rows:
                    yield (
                        f"{'.'.join(steps) or 'The answer'} is {text} in {count:,} of "
                        f"{self._rows:,} rows. A model that cannot find a value often repeats "
                        "one, so check a few."
                    )


def summarize(results: Iterable[StoredResult], config: RunConfig) -> BatchSummary:
    """Count a store's results, and warn of stale corrections, earlier rows and uniform columns."""
    summary, uniform = BatchSummary(), UniformColumns(config.table_schema)
    misfits: dict[str, list[str]] = defaultdict(list)
    obsolete: Counter[str] = Counter()
    for result in results:
        summary.add(result.record)
        summary.earlier += result.is_earlier
        summary.corrections += bool(result.review.corrections)
        obsolete.update(result.obsolete)
        for at in result.misfits:
            misfits[at].append(result.record.source)
        if not (result.is_earlier or result.status is ReviewStatus.CHECKED):
            uniform.add(result.record)
    for at, sources in misfits.items():
        summary.warnings.append(
            f"The correction of {at or 'the answer'} no longer fits the constraint, and is not "
            f"applied, in {series(sources)}. Each row's notes say why."
        )
    if obsolete:
        summary.warnings.append(
            f"The schema no longer has {series(obsolete)}, which a person had checked. "
            "Those values come back with a field of the same name."
        )
    if summary.earlier:
        summary.warnings.append(
            f"{counted(summary.earlier, 'row')} from an earlier task or input "
            f"{'is' if summary.earlier == 1 else 'are'} kept, with the note `earlier`. "
            f"A full run, with no {option('limit')}, brings the output up to date."
        )
    summary.warnings += uniform.warnings()
    return summary


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _columns(schema: TableSchema, steps: Steps = ()) -> Iterator[Steps]:
    for name, inner in schema.properties.items():
        yield from _columns(inner, (*steps, name))
    if not (schema.properties or schema.items or schema.is_constant):
        yield steps
