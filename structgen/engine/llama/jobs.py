"""A search as the scheduler sees it, and the room that searches need."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from structgen.engine.llama.context import Logits, Shape
from structgen.engine.llama.prompts import Encoded
from structgen.engine.llama.search import Read, Search
from structgen.engine.llama.weights import Facts

_MOST_LANES = 128
_FIRST_GUESS_AT_OUTPUT = 64
_MOST_OUTPUT_RESERVED = 4096
_LEAST_CACHE_BYTES = 256 << 20


@dataclass(eq=False)
class Cursor:
    """A read on its way through a lane."""

    read: Read
    lane: int
    logits: list[Logits] = field(default_factory=list)


@dataclass(eq=False)
class Job:
    """`reads` is what the search waits for. They outlast a requeue; lanes and cursors do not."""

    ticket: int
    prompt: Encoded
    search: Search
    started: float | None = None
    reads: list[Read] = field(default_factory=list)
    lanes: list[int] = field(default_factory=list)
    cursors: list[Cursor] = field(default_factory=list)


class Planner:
    """Sizes a context to its jobs. A guess that proves short costs a requeue, never an answer."""

    def __init__(
        self, facts: Facts, spare_bytes: int, *, on_gpu: bool, parallel: int | None
    ) -> None:
        # Left to itself on a CPU, the cache takes about as much memory as the weights do.
        if not on_gpu and parallel is None:
            spare_bytes = min(spare_bytes, max(_LEAST_CACHE_BYTES, facts.weight_bytes))
        self._most_cells = spare_bytes // max(1, facts.bytes_per_token)
        self._most_lanes = min(_MOST_LANES - 1, spare_bytes // max(1, facts.bytes_per_sequence))
        self._batch = 1024 if on_gpu else 256
        self._usual_output = float(_FIRST_GUESS_AT_OUTPUT)
        self.parallel = parallel or (64 if on_gpu else 24)

    def note_output(self, tokens: int) -> None:
        self._usual_output += (tokens - self._usual_output) / 8

    def note_overflow(self) -> None:
        self._usual_output = min(_MOST_OUTPUT_RESERVED, self._usual_output * 2)

    def own_cells(self, job: Job) -> int:
        """What the job will probably need beyond the shared prefix."""
        leader = job.search.leader
        output = min(leader.room, max(int(self._usual_output), len(leader.tokens)) + 8)
        return len(job.prompt.tokens) - job.prompt.shared + output * job.search.width

    def shape_for(self, jobs: Sequence[Job]) -> Shape:
        """Room for any one of them with its whole budget, and for as many at once as is wise."""
        alone = max(
            job.prompt.shared
            + self.own_cells(job)
            + min(job.search.leader.room, _MOST_OUTPUT_RESERVED)
            for job in jobs
        )
        together = max(job.prompt.shared for job in jobs) + sum(map(self.own_cells, jobs))
        widths = [job.search.width for job in jobs]
        lanes = 1 + max(*widths, min(sum(widths), self._most_lanes))
        batch = max(self._batch, *(job.prompt.least_batch for job in jobs))
        cells = max(alone, min(together, self._most_cells), batch)
        return Shape(cells, lanes, batch, outputs=max(64, lanes))
