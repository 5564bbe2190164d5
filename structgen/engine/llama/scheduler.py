"""Continuous batching: many jobs in each pass of the model, a new one joining as one ends."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from structgen.engine.llama.context import CacheFullError, Context, Extension, Shape
from structgen.engine.llama.jobs import Job, Planner
from structgen.engine.llama.lanes import Lanes
from structgen.engine.llama.passes import next_pass, part_to_read, tiles_ahead, unread
from structgen.engine.llama.prefix_cache import PrefixCache
from structgen.engine.llama.runtime import Runtime
from structgen.engine.llama.search import Read
from structgen.engine.settings import Settings

_PREFIX_LANE = 0


class Scheduler:
    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self._runtime = runtime
        self._reuses = settings.cache
        self._lanes: Lanes | None = None
        self._waiting: deque[Job] = deque()
        self.running: list[Job] = []
        self.planner = Planner(
            runtime.facts, runtime.spare_bytes, on_gpu=runtime.on_gpu, parallel=settings.parallel
        )

    def add(self, job: Job, *, first: bool) -> None:
        (self._waiting.appendleft if first else self._waiting.append)(job)

    def remove(self, job: Job) -> None:
        """Its lanes keep their tokens until the next step, for a follow-up to take over."""
        (self.running if job in self.running else self._waiting).remove(job)

    def step(self) -> list[Job]:
        """One pass of the model. Returns the jobs whose searches have moved on."""
        try:
            self._admit()
            return self._pass(self._lanes) if self._lanes and self.running else []
        except CacheFullError:
            self._make_room()
        except MemoryError as error:
            self._give_up_gpu_layers(error)
        return []

    def close(self) -> None:
        while self.running:
            self._requeue_youngest()
        if self._lanes:
            self._lanes.context.close()
            self._lanes = None

    def _admit(self) -> None:
        if not self._waiting:
            return
        if not self._has_outgrown_context():
            lanes = self._lanes
        elif self.running:
            return
        else:
            lanes = self._reopen(self._wanted_shape())
        assert lanes
        while self._waiting and self._has_room_for(self._waiting[0], lanes.context):
            self._start(self._waiting[0], lanes)

    def _wanted_shape(self) -> Shape:
        jobs = [*self.running, *islice(self._waiting, self.planner.parallel)]
        return self.planner.shape_for(jobs[: max(self.planner.parallel, len(self.running) + 1)])

    def _has_outgrown_context(self) -> bool:
        if self._lanes is None:
            return True
        shape, job = self._lanes.context.shape, self._waiting[0]
        if job.prompt.shared + self.planner.own_cells(job) > shape.cells:
            return True
        if job.prompt.least_batch > shape.batch:
            return True
        wanted = self._wanted_shape()
        is_cramped = wanted.lanes >= 2 * shape.lanes or wanted.cells >= 2 * shape.cells
        return is_cramped or job.search.width >= shape.lanes

    def _reopen(self, shape: Shape) -> Lanes:
        if self._lanes:
            old = self._lanes.context.shape
            lanes = max(shape.lanes, old.lanes)
            shape = Shape(
                max(shape.cells, old.cells), lanes, shape.batch, max(shape.outputs, lanes)
            )
        self.close()
        context = self._runtime.open_context(shape)
        self._lanes = Lanes(context, cuttable=self._runtime.facts.cuttable)
        return self._lanes

    def _has_room_for(self, job: Job, context: Context) -> bool:
        jobs = [*self.running, job]
        # A job that could not be read in this pass waits, and may then find more of itself cached.
        backlog = sum(unread(c, context) for other in self.running for c in other.cursors)
        return (
            len(jobs) <= self.planner.parallel
            and backlog < context.shape.batch
            and not any(self._tiles_ahead(context))
            and sum(other.search.width for other in jobs) < context.shape.lanes
            and job.prompt.shared + sum(map(self.planner.own_cells, jobs)) <= context.shape.cells
        )

    def _start(self, job: Job, lanes: Lanes) -> None:
        context = lanes.context
        sources = range(context.shape.lanes) if self._reuses else range(0)
        whole = Read(job.prompt.tokens)
        if self._reuses and lanes.best_source(whole, sources)[0] < job.prompt.shared:
            self._read_prefix(job.prompt.tokens[: job.prompt.shared], context)
        free = self._idle_lanes(context)
        _, best = lanes.best_source(whole, sources)
        free.sort(key=lambda lane: (lane != best, bool(context.held[lane])))
        job.lanes = free[: job.search.width]
        job.started = job.started or time.monotonic()
        job.reads = job.reads or job.search.reads()
        # After a requeue, many reads would each go through the whole prompt; one does it for all.
        first = job.reads if len(job.reads) == 1 else [Read(job.prompt.tokens, 0)]
        job.cursors = lanes.place(first, job.lanes, sources)
        self.running.append(self._waiting.popleft())

    def _read_prefix(self, tokens: list[int], context: Context) -> None:
        cache = PrefixCache(self._runtime.identity)
        context.cut(_PREFIX_LANE, 0)
        state = cache.load(tokens) if cache.wants(tokens) else None
        if state is not None and context.restore(_PREFIX_LANE, tokens, state):
            return
        while rest := tokens[len(context.held[_PREFIX_LANE]) :]:
            part = rest[: part_to_read(len(rest), context.shape.batch)]
            context.extend([Extension(_PREFIX_LANE, part)])
        if cache.wants(tokens):
            cache.save(tokens, context.save(_PREFIX_LANE))

    def _idle_lanes(self, context: Context) -> list[int]:
        busy = {_PREFIX_LANE, *(lane for job in self.running for lane in job.lanes)}
        return [lane for lane in range(context.shape.lanes) if lane not in busy]

    def _pass(self, lanes: Lanes) -> list[Job]:
        context = lanes.context
        for job in self.running:
            if not job.cursors:
                job.reads = job.reads or job.search.reads()
                job.cursors = lanes.place(job.reads, job.lanes, job.lanes)
        for lane in self._idle_lanes(context):
            context.cut(lane, 0)
        if batch := next_pass(self.running, context, on_gpu=self._runtime.on_gpu):
            for cursor, logits in zip(batch, context.extend(list(batch.values())), strict=True):
                cursor.logits += logits
        # On a CPU a tile takes seconds, which the answers under way should not wait for.
        if not batch or self._runtime.on_gpu:
            self._see_next_tile(context)
        done = [job for job in self.running if not any(unread(c, context) for c in job.cursors)]
        for job in done:
            cursors, job.cursors = job.cursors, []
            if len(cursors) == len(job.reads):
                job.reads = []
                job.search.learn([cursor.logits for cursor in cursors])
        return done

    def _tiles_ahead(self, context: Context) -> Iterator[tuple[Job, int, int]]:
        """Each with its lane and where it starts."""
        for job in self.running:
            for cursor in job.cursors if job.prompt.tiles else ():
                for start in tiles_ahead(job, cursor, context):
                    yield job, cursor.lane, start

    def _see_next_tile(self, context: Context) -> None:
        for job, lane, start in self._tiles_ahead(context):
            if start == len(context.held[lane]):
                context.see(lane, job.prompt.tiles[start], self._runtime.projector())
                return

    def _make_room(self) -> None:
        assert self._lanes
        if len(self.running) > 1:
            self.planner.note_overflow()
            self._requeue_youngest()
        else:
            shape = self._lanes.context.shape
            self._reopen(replace(shape, cells=shape.cells * 3 // 2))

    def _give_up_gpu_layers(self, error: MemoryError) -> None:
        assert self._lanes
        shape = self._lanes.context.shape
        self.close()
        self._runtime.free_gpu_memory(shape, error)

    def _requeue_youngest(self) -> None:
        assert self._lanes
        job = self.running.pop()
        for lane in job.lanes:
            self._lanes.context.cut(lane, 0)
        job.lanes, job.cursors = [], []
        self._waiting.appendleft(job)
