"""The comparisons. Each takes turns among its entrants, so that a slow minute slows them all."""

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.side_by_side.builds import build
from benchmarks.side_by_side.contenders import BASELINE, CHECKOUT, Track, Trial
from benchmarks.side_by_side.jobs import Job
from benchmarks.side_by_side.results import Race, Result
from structgen.models.resolve import resolve
from structgen.text.exact_json import Json

GROWTH = 10
_WORD_ROUNDS = 5

Entrants = Mapping[str, tuple[Job | None, Callable[[], Trial]]]


@dataclass(frozen=True)
class Races:
    track: Track
    contenders: Sequence[str]
    repeats: int
    growth_rows: int
    weight_types: Sequence[str] = ()

    def batch(self, job: Job) -> Race:
        ours: list[Json] = []

        def run(contender: str) -> Trial:
            trial = self.track.batch(contender, job, ours)
            if contender == "structgen":
                ours[:] = trial.values
            return trial

        entrants = {name: (job, partial(run, name)) for name in self.contenders}
        return _race(f"batch of {len(job.rows)}: {job.title}", entrants, self.repeats)

    def release(self, job: Job) -> Race:
        """Race an earlier release, each with its defaults, and our other `weight_types`."""
        for weight_type in ("Q8_0", *self.weight_types):  # So that no trial converts.
            resolve(job.model_name, offline=False, weight_type=weight_type)
        runs = {name: (checkout, job.model_name) for name, checkout in self._checkouts.items()}
        runs |= {each: (CHECKOUT, f"{job.model_name}:{each}") for each in self.weight_types}
        entrants = {
            name: (job, partial(self.track.our_batch, checkout, job, ["--model", model]))
            for name, (checkout, model) in runs.items()
        }
        return _race(f"defaults, batch of {len(job.rows)}: {job.title}", entrants, self.repeats)

    def word(self, job: Job) -> Race:
        """Time a one-word answer, beside the part of it that is llama.cpp's."""
        entrants = {
            name: (job, partial(self.track.one_word, checkout, job))
            for name, checkout in self._checkouts.items()
        }
        entrants["llama.cpp alone"] = job, partial(self.track.bare, job)
        return _race(job.title, entrants, _WORD_ROUNDS * self.repeats)

    def build(self) -> Race:
        entrants = {
            name: (None, partial(build, lean=name == "structgen", threads=self.track.threads))
            for name in ("structgen", "plain pip")
        }
        return _race("a source build from nothing", entrants, self.repeats)

    @property
    def _checkouts(self) -> dict[str, Path]:
        return {"structgen": CHECKOUT, "the release": self.track.release}

    def single(self, job: Job) -> Race:
        """Time one run after another document has been answered, as in a shell loop."""
        first, last = replace(job, rows=job.rows[:1]), replace(job, rows=job.rows[-1:])

        def second_time() -> Trial:
            with tempfile.TemporaryDirectory() as scratch:
                self.track.single(last, Path(scratch))
                return self.track.single(first, Path(scratch))

        entrants: Entrants = {
            "structgen": (first, second_time),
            "stock": (first, partial(self.track.batch, "stock", first)),
        }
        return _race(f"one run, the second time: {job.title}", entrants, self.repeats)

    def growth(self, job: Job) -> Race:
        few = replace(job, rows=job.rows[: self.growth_rows])
        many = replace(few, rows=tuple(islice(cycle(few.rows), GROWTH * len(few.rows))))
        entrants = {
            f"{len(each.rows)} documents": (each, partial(self.track.batch, "structgen", each))
            for each in (few, many)
        }
        return _race(f"ten times the documents: {job.title}", entrants, self.repeats)

    def baseline(self, job: Job) -> Race:
        """Run the stock binding's chat once, for its accuracy."""
        entrants = {BASELINE: (job, partial(self.track.batch, BASELINE, job))}
        return _race(f"the plain schema in the prompt: {job.title}", entrants, 1)


def _race(title: str, entrants: Entrants, rounds: int) -> Race:
    trials: dict[str, list[Trial]] = {name: [] for name in entrants}
    for turn in range(rounds):
        for name in islice(cycle(entrants), turn, turn + len(entrants)):
            trials[name].append(entrants[name][1]())
            print(f"  {name}: {trials[name][-1].seconds:.2f} s", file=sys.stderr)
    return Race(title, [Result.of(name, job, trials[name]) for name, (job, _) in entrants.items()])
