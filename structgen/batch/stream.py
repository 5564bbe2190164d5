"""A batch with no output file: records in order, each as soon as those before it are there."""

from collections.abc import Callable
from itertools import chain

from structgen.batch.answering import Memos, OpenModel, Watcher
from structgen.batch.sources import Sources
from structgen.batch.tally import Tally
from structgen.records import Record


def stream_batch(
    sources: Sources, open_model: OpenModel, emit: Callable[[Record], None], watcher: Watcher
) -> Tally:
    tally = Tally()

    def finish(record: Record) -> None:
        emit(record)
        tally.finished += 1
        tally.count_failure(record)

    documents = sources.documents()
    for first in documents:
        if not first.failure:
            break
        finish(Record(first.source, error=first.failure, notes=first.notes, input=first.input))
        watcher.advance(skipped=1)
    else:
        if not tally.finished:
            raise sources.nothing_found()
        return tally

    early: dict[int, Record] = {}
    with open_model(Memos()) as answer:
        watcher.start(sources.count)
        for position, record in answer(chain([first], documents)):
            watcher.advance(answered=1, failed=bool(record.error))
            early[position] = record
            while tally.answered in early:
                finish(early.pop(tally.answered))
                tally.answered += 1
    return tally
