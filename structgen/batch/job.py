"""A batch with an output file: every answer goes to the store, and the store makes the output."""

from dataclasses import dataclass
from itertools import chain

from structgen.batch import formats
from structgen.batch.answering import Bursts, OpenModel, Watcher
from structgen.batch.backlog import Backlog
from structgen.batch.output import Output
from structgen.batch.recipe import Recipe
from structgen.batch.results import Results
from structgen.batch.sources import Sources
from structgen.batch.store import Store
from structgen.batch.tally import Tally
from structgen.errors import OutputError


@dataclass
class Job:
    """One run on an output that has been entered. `tally` is set once the output is written."""

    sources: Sources
    recipe: Recipe
    output: Output
    watcher: Watcher
    retry_failed: bool = False
    tally: Tally | None = None

    def run(self, open_model: OpenModel) -> Tally:
        """Does what is left. If it is interrupted, it writes what is finished and raises."""
        store = Store(self.output.store, self.recipe)
        try:
            # Closed before anything else is: a read that is cut short must not be kept as failed.
            with store:
                self._answer_backlog(store, open_model)
                store.finish()
        except OutputError:
            raise
        except BaseException:
            if store.answers_saved:
                self._write_output(store.answers_saved)
            raise
        return self._write_output(store.answers_saved)

    def _answer_backlog(self, store: Store, open_model: OpenModel) -> None:
        backlog = Backlog(self.sources, store, self.watcher, retry_failed=self.retry_failed)
        documents = iter(backlog)
        if first := next(documents, None):
            with open_model(store) as answer:
                self.watcher.start(self.sources.count)
                answers = answer(chain([first], documents))
                for position, record in answers:
                    is_last = not (isinstance(answers, Bursts) and answers.at_hand)
                    store.save(backlog.keys.pop(position), record, synced=is_last)
                    self.watcher.advance(answered=1, failed=bool(record.error))
        if backlog.error:
            raise backlog.error

    def _write_output(self, answered: int) -> Tally:
        with Results(self.output.store) as results, self.output.explained():
            outline, explode = self.recipe.outline, self.recipe.explode
            formats.write(self.output.draft, results.records, outline, explode, self.watcher.warn)
            tally = Tally(results.count()[0], answered)
            for result in results.failures():
                tally.count_failure(result.record)
        self.output.publish()
        self.tally = tally
        return tally
