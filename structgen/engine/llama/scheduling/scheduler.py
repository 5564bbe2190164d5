"""Continuous batching: many requests share each forward pass, and a new one joins as one ends."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from structgen.engine.llama.decoding.decoder import LogitsQuery
from structgen.engine.llama.prompt import common_length
from structgen.engine.llama.runtime.context import (
    BatchEntry,
    CacheFullError,
    ContextSize,
    LlamaContext,
)
from structgen.engine.llama.runtime.loader import Runtime
from structgen.engine.llama.scheduling.planning import (
    ContextPlanner,
    SequenceGroup,
    SlotCursor,
    chunks_ahead,
    next_batch,
    prefill_size,
    unread,
)
from structgen.engine.llama.scheduling.prefix_cache import PrefixCache
from structgen.engine.protocol import EngineSettings

_PREFIX_SLOT = 0


class Slots:
    """Assigns queries to slots, reusing their cached tokens: in part only if `cuttable`."""

    def __init__(self, context: LlamaContext, *, cuttable: bool) -> None:
        self.context = context
        self._cuttable = cuttable

    def best_source(self, query: LogitsQuery, among: Iterable[int]) -> tuple[int, int]:
        """Return how many of the query's tokens the best of these slots holds, and that slot."""
        return max(((self._usable(slot, query), slot) for slot in among), default=(0, -1))

    def place(
        self, queries: Sequence[LogitsQuery], own: Sequence[int], sources: Sequence[int]
    ) -> list[SlotCursor]:
        """Give each query one of the `own` slots, filled with the longest prefix in `sources`."""
        found = [self.best_source(query, sources) for query in queries]
        keepers = {source: index for index, (_, source) in enumerate(found) if source in own}
        spare = (slot for slot in own if slot not in keepers)
        cursors = []
        for index, (length, source) in enumerate(found):
            slot = source if keepers.get(source) == index else next(spare)
            if slot != source:
                self.context.copy(source, slot, length)
            cursors.append(SlotCursor(queries[index], slot))
        # The sources are truncated last, when nothing more is to be copied from them.
        for source, index in keepers.items():
            self.context.truncate(source, found[index][0])
        return cursors

    def _usable(self, slot: int, query: LogitsQuery) -> int:
        cached = self.context.cached[slot]
        length = min(common_length(cached, query.tokens), len(query.tokens) - query.outputs)
        return length if self._cuttable or length == len(cached) else 0


class Scheduler:
    """Admits waiting groups as the context has room, and preempts the newest when it fills up.

    Slot 0 holds the shared prefix, which the other slots copy.
    """

    def __init__(self, runtime: Runtime, settings: EngineSettings) -> None:
        self._runtime = runtime
        self._reuses = settings.cache
        self._slots: Slots | None = None
        self._size = ContextSize(0, 0, 0, 0)  # Of the context that was last asked for.
        self._waiting: deque[SequenceGroup] = deque()
        self.running: list[SequenceGroup] = []
        self._parallel = settings.parallel
        self.planner = self._new_planner()

    def add(self, group: SequenceGroup, *, first: bool) -> None:
        (self._waiting.appendleft if first else self._waiting.append)(group)

    def remove(self, group: SequenceGroup) -> None:
        """Drop a group. Its slots keep their tokens for one step, for a follow-up to reuse."""
        (self.running if group in self.running else self._waiting).remove(group)

    def step(self) -> list[SequenceGroup]:
        """Run one forward pass, and return the groups whose decoders have advanced."""
        try:
            self._admit()
            return self._decode_batch(self._slots) if self._slots and self.running else []
        except CacheFullError:
            try:
                self._make_room()
            except MemoryError as error:
                self._runtime.step_down(self._size, error)
        except MemoryError as error:
            self._free_memory(error)
        return []

    def close(self) -> None:
        while self.running:
            self._preempt_newest()
        if self._slots:
            self._slots.context.close()
            self._slots = None

    def _admit(self) -> None:
        if not self._waiting:
            return
        if not self._has_outgrown_context():
            slots = self._slots
        elif self.running:
            return
        else:
            slots = self._reopen(self._wanted_size())
        assert slots
        while self._waiting and self._has_room_for(self._waiting[0], slots.context):
            self._start(self._waiting[0], slots)

    def _wanted_size(self) -> ContextSize:
        return self.planner.size_for(self._upcoming())

    def _upcoming(self) -> list[SequenceGroup]:
        groups = [*self.running, *islice(self._waiting, self.planner.parallel)]
        return groups[: max(self.planner.parallel, len(self.running) + 1)]

    def _has_outgrown_context(self) -> bool:
        if self._slots is None:
            return True
        size, group = self._slots.context.size, self._waiting[0]
        if group.prompt.shared + self.planner.own_cells(group) > size.cells:
            return True
        if group.prompt.min_batch > size.batch:
            return True
        wanted = self._wanted_size()
        is_cramped = wanted.slots >= 2 * size.slots or wanted.cells >= 2 * size.cells
        return is_cramped or group.decoder.width >= size.slots

    def _reopen(self, size: ContextSize) -> Slots:
        if self._slots:
            old = self._slots.context.size
            slots = max(size.slots, old.slots)
            size = ContextSize(
                max(size.cells, old.cells), slots, size.batch, max(size.outputs, slots)
            )
        self.close()
        self._size = size
        context = self._runtime.open_context(size)
        self._slots = Slots(context, cuttable=self._runtime.info.cuttable)
        return self._slots

    def _has_room_for(self, group: SequenceGroup, context: LlamaContext) -> bool:
        groups = [*self.running, group]
        # A group that this pass could not read waits, and may then find more of itself cached.
        backlog = sum(unread(c, context) for other in self.running for c in other.cursors)
        return (
            len(groups) <= self.planner.parallel
            and backlog < context.size.batch
            and not any(self._chunks_ahead(context))
            and sum(other.decoder.width for other in groups) < context.size.slots
            and group.prompt.shared + sum(map(self.planner.own_cells, groups)) <= context.size.cells
        )

    def _start(self, group: SequenceGroup, slots: Slots) -> None:
        context = slots.context
        sources = range(context.size.slots) if self._reuses else range(0)
        whole = LogitsQuery(group.prompt.tokens)
        if self._reuses and slots.best_source(whole, sources)[0] < group.prompt.shared:
            self._read_prefix(group.prompt.tokens[: group.prompt.shared], context)
        free = self._idle_slots(context)
        _, best = slots.best_source(whole, sources)
        free.sort(key=lambda slot: (slot != best, bool(context.cached[slot])))
        group.slots = free[: group.decoder.width]
        group.started = group.started or time.monotonic()
        group.queries = group.queries or group.decoder.queries()
        # After a preemption, several queries would each read the whole prompt; one reads for all.
        first = group.queries if len(group.queries) == 1 else [LogitsQuery(group.prompt.tokens, 0)]
        group.cursors = slots.place(first, group.slots, sources)
        self.running.append(self._waiting.popleft())

    def _read_prefix(self, tokens: list[int], context: LlamaContext) -> None:
        """Fill the prefix slot, from the disk cache if that has the state."""
        cache = PrefixCache(self._runtime.identity)
        context.truncate(_PREFIX_SLOT, 0)
        state = cache.load(tokens) if cache.wants(tokens) else None
        if state is not None and context.restore(_PREFIX_SLOT, tokens, state):
            return
        while rest := tokens[len(context.cached[_PREFIX_SLOT]) :]:
            part = rest[: prefill_size(len(rest), context.size.batch)]
            context.decode([BatchEntry(_PREFIX_SLOT, part)])
        if cache.wants(tokens):
            cache.save(tokens, context.save(_PREFIX_SLOT))

    def _idle_slots(self, context: LlamaContext) -> list[int]:
        busy = {_PREFIX_SLOT, *(slot for group in self.running for slot in group.slots)}
        return [slot for slot in range(context.size.slots) if slot not in busy]

    def _decode_batch(self, slots: Slots) -> list[SequenceGroup]:
        context = slots.context
        for group in self.running:
            if not group.cursors:
                group.queries = group.queries or group.decoder.queries()
                group.cursors = slots.place(group.queries, group.slots, group.slots)
        for slot in self._idle_slots(context):
            context.truncate(slot, 0)
        on_gpu, is_recurrent = self._runtime.on_gpu, self._runtime.info.bytes_per_sequence > 0
        if batch := next_batch(self.running, context, on_gpu=on_gpu, is_recurrent=is_recurrent):
            for cursor, logits in zip(batch, context.decode(list(batch.values())), strict=True):
                cursor.logits += logits
        # On a CPU an image chunk takes seconds, which the answers under way should not wait for.
        if not batch or self._runtime.on_gpu:
            self._decode_next_chunk(context)
        done = [
            group for group in self.running if not any(unread(c, context) for c in group.cursors)
        ]
        for group in done:
            cursors, group.cursors = group.cursors, []
            if len(cursors) == len(group.queries):
                group.queries = []
                group.decoder.advance([cursor.logits for cursor in cursors])
        return done

    def _chunks_ahead(self, context: LlamaContext) -> Iterator[tuple[SequenceGroup, int, int]]:
        """Yield the group, the slot and the start of each image chunk that is still to be read."""
        for group in self.running:
            for cursor in group.cursors if group.prompt.chunks else ():
                for start in chunks_ahead(group, cursor, context):
                    yield group, cursor.slot, start

    def _decode_next_chunk(self, context: LlamaContext) -> None:
        for group, slot, start in self._chunks_ahead(context):
            if start == len(context.cached[slot]):
                context.decode_image(
                    slot, group.prompt.chunks[start], self._runtime.projector().decode
                )
                return

    def _make_room(self) -> None:
        assert self._slots
        if len(self.running) > 1:
            self.planner.record_overflow()
            self._preempt_newest()
        else:
            size = self._slots.context.size
            self._reopen(replace(size, cells=size.cells * 3 // 2))

    def _free_memory(self, error: MemoryError) -> None:
        """Give up sequences first. A layer that leaves the GPU slows down every one of them."""
        self.close()
        if self.planner.shrink(self._size, self._upcoming()):
            return
        if self._runtime.step_down(self._size, error):
            self.planner = self._new_planner()  # The freed memory may hold more sequences.

    def _new_planner(self) -> ContextPlanner:
        runtime = self._runtime
        return ContextPlanner(
            runtime.info, runtime.spare_bytes, on_gpu=runtime.on_gpu, parallel=self._parallel
        )

    def _preempt_newest(self) -> None:
        assert self._slots
        group = self.running.pop()
        for slot in group.slots:
            self._slots.context.truncate(slot, 0)
        group.slots, group.cursors = [], []
        self._waiting.appendleft(group)
