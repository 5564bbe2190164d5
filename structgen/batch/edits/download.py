"""Reads the review page's download: JSONL rows of `source`, `text` and `gold`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from structgen.batch.edits.applying import BadRow, Edit, WholeAnswer
from structgen.batch.store.database import storable
from structgen.batch.store.results import Results, StoredResult
from structgen.batch.store.run_config import RunConfig
from structgen.batch.table_schema import Steps, TableSchema
from structgen.errors import InputError
from structgen.text.exact_json import Json, dumps, loads

_SHAPE = 'Each line is {"source": …, "text": …, "gold": …}; the text may be left out.'


def read_download(text: str, results: Results) -> list[Edit]:
    """Match each line to its document: by its text if it has one, so that files may be renamed."""
    edits: list[Edit] = []
    rows: list[tuple[str, StoredResult, Json]] = []
    documents = _DocumentFinder(results)
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                row = _parsed(line)
                rows.append((f"Line {number}", documents.find(row["source"], row.get("text")), row))
            except InputError as error:
                edits.append(BadRow(f"Line {number}", error.message))
    by_task = {config.task: config for config in reversed(results.configs)}
    likeliest = _likeliest_config(results.configs, [row["gold"] for _, _, row in rows])
    for place, result, row in rows:
        config = by_task.get(str(row.get("task")), likeliest)
        edits.append(WholeAnswer(place, result.key, result.record.source, row["gold"], config))
    return sorted(edits, key=lambda edit: (len(edit.place), edit.place))


def _parsed(line: str) -> Json:
    try:
        row = loads(storable(dumps(loads(line))))
    except ValueError as error:
        raise InputError(f"It is not JSON: {error}. {_SHAPE}") from None
    if not (isinstance(row, dict) and isinstance(row.get("source"), str) and "gold" in row):
        raise InputError(f"It needs a source and a gold value. {_SHAPE}")
    return row


class _DocumentFinder:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._keys = {stamp.source: stamp.key for stamp in results.stamps()}

    def find(self, source: str, text: Json) -> StoredResult:
        named = self._results.get(self._keys[source], source) if source in self._keys else None
        if named and (text is None or text == named.text):
            return named
        if isinstance(text, str) and text:
            for key in self._keys_by_text.get(hash(text), ()):
                if (found := self._results.get(key)) and found.text == text:
                    return found
        if named:
            raise InputError(f"It corrects another text than {source} has now. Review it again.")
        raise InputError(f"It corrects {source}, which is not among these results.")

    @cached_property
    def _keys_by_text(self) -> dict[int, list[str]]:
        keys = defaultdict(list)
        for result in self._results:
            keys[hash(result.text)].append(result.key)
        return keys


def _likeliest_config(configs: Sequence[RunConfig], golds: Iterable[Json]) -> RunConfig:
    """Return the task that answers were checked under, for lines which do not name it.

    That is the latest, unless it added fields to an earlier one and no answer has any of them.
    """
    given = {steps for gold in golds for steps in _keys_given(gold, ())}
    chosen = configs[0]
    for earlier in configs[1:]:
        had = set(_keys_declared(earlier.table_schema, ()))
        has = set(_keys_declared(chosen.table_schema, ()))
        if had and has - had and not given & (has - had):
            chosen = earlier
    return chosen


def _keys_given(value: Json, steps: Steps) -> Iterator[Steps]:
    for item in value if isinstance(value, list) else ():
        yield from _keys_given(item, steps)
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield (*steps, name)
        yield from _keys_given(inner, (*steps, name))


def _keys_declared(schema: TableSchema, steps: Steps) -> Iterator[Steps]:
    for name, inner in (schema.items or schema).properties.items():
        yield (*steps, name)
        yield from _keys_declared(inner, (*steps, name))
