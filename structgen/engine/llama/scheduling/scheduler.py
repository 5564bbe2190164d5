"""Continuous batching: many requests share each forward pass, and a new one joins as one ends."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter

from structgen.engine.llama.decoding.decoder import Decoder, LogitsQuery
from structgen.engine.llama.prompt import common_length
from structgen.engine.llama.runtime.context import (
    BatchEntry,
    CacheFullError,
    ContextSize,
    LlamaContext,
)
from structgen.engine.llama.runtime.loader import Runtime
from structgen.engine.llama.scheduling.batching import (
    SequenceGroup,
    SlotCursor,
    chunks_ahead,
    is_answered,
    next_batch,
    next_lockstep_batch,
    prefill_size,
    unread,
)
from structgen.engine.llama.scheduling.planning import ContextPlanner
from structgen.engine.llama.scheduling.prefix_cache import PrefixCache
from structgen.engine.protocol import EngineSettings

_PREFIX_SLOT = 0


class Slots:
    """Assigns queries to slots, reusing their cached tokens: in part only if `cuttable`."""

    def __init__(self, context: LlamaContext, *, cuttable: bool) -> None:
        self.context = context
        self._cuttable = cuttable

    def queries_of(self, decoder: Decoder) -> list[LogitsQuery]:
        """Return a decoder's next queries. A cuttable cache needs none that only holds tokens."""
        return [query for query in decoder.queries() if query.outputs or not self._cuttable]

    def best_source(self, query: LogitsQuery, among: Iterable[int]) -> tuple[int, int]:
        """Return how many of the query's tokens the best of these slots holds, and that slot.

        Of equally good slots it is the first.
        """
        found = ((self._usable(slot, query), slot) for slot in among)
        return max(found, key=itemgetter(0), default=(0, -1))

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

    In a unified cache slot 0 holds the shared prefix, whose cells the other slots share. Otherwise
    each slot keeps its own copy of the prefix from one document to the next.
    """

    def __init__(self, runtime: Runtime, settings: EngineSettings) -> None:
        self._runtime = runtime
        self._reuses = settings.cache
        self._slots: Slots | None = None
        self._size = ContextSize(0, 0, 0, 0)  # Of the context that was last asked for.
        self._waiting: deque[SequenceGroup] = deque()
        self.running: list[SequenceGroup] = []
        # After an overflow no group joins until one leaves, or the same pass could fail for ever.
        self._is_full = False
        self._parallel = settings.parallel
        self.planner = self._new_planner()

    @property
    def is_lockstep(self) -> bool:
        return not self._size.unified

    def add(self, group: SequenceGroup) -> None:
        if not self._reuses:  # Each group then needs cells of its own for the prefix.
            group.prompt = replace(group.prompt, shared=0)
        self.planner.record_request(group)
        (self._waiting.appendleft if group.is_follow_up else self._waiting.append)(group)

    def remove(self, group: SequenceGroup) -> None:
        """Drop a group. Its slots keep their tokens for one step, for a follow-up to reuse."""
        (self.running if group in self.running else self._waiting).remove(group)
        self._is_full = False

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
        self._is_full = False
        if self._slots:
            self._slots.context.close()
            self._slots = None

    def _admit(self) -> None:
        if self._is_full or not self._waiting:
            return
        if not self._has_outgrown_context():
            slots = self._slots
        elif self.running and not self._can_move_to(self._wanted_size()):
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
        size, planner = self._slots.context.size, self.planner
        fits = planner.fits(self._waiting[0], size)
        return not fits or planner.is_worth_changing(size, self._wanted_size())

    def _can_move_to(self, size: ContextSize) -> bool:
        """Return whether the running groups can take their cached tokens to a new context."""
        in_use = sum(len(group.slots) for group in self.running)
        return self._reuses and self.is_lockstep and not size.unified and in_use <= size.slots

    def _reopen(self, size: ContextSize) -> Slots:
        states = []
        if self._slots and self._reuses and self.is_lockstep and not size.unified:
            old = self._slots.context
            held = [group.slots[0] for group in self.running[: size.slots]] or [0]
            states = [
                (list(old.cached[slot]), old.save(slot)) for slot in held if old.can_save(slot)
            ]
        elif self._slots and size.unified and size.layout is self._size.layout:
            slots, cells = max(size.slots, self._size.slots), max(size.cells, self._size.cells)
            size = replace(size, cells=cells, slots=slots, outputs=max(size.outputs, slots))
        self.close()
        self._size = size
        context = self._runtime.open_context(size)
        for slot, (tokens, state) in enumerate(states):
            context.restore(slot, tokens, state)
        self._slots = Slots(context, cuttable=self._runtime.info.cuttable)
        return self._slots

    def _has_room_for(self, group: SequenceGroup, context: LlamaContext) -> bool:
        # A group that this pass could not read waits, and may then find more of itself cached.
        # A follow-up would find less, since idle slots are emptied.
        backlog = sum(unread(c, context) for other in self.running for c in other.cursors)
        return (
            (backlog < context.size.batch or group.is_follow_up)
            and not any(self._chunks_ahead(context))
            and group.decoder.width <= len(self._idle_slots(context))
            and self.planner.fits(group, context.size)
            and self.planner.fit_together([*self.running, group], context.size)
        )

    def _start(self, group: SequenceGroup, slots: Slots) -> None:
        context = slots.context
        free = self._idle_slots(context)
        # A slot that is free comes first, since it needs no copying.
        others = (slot for slot in range(context.size.slots) if slot not in free)
        sources = [*free, *others] if self._reuses else []
        group.queries = group.queries or slots.queries_of(group.decoder)
        # Several queries would each read what they have in common, so one first reads it for all.
        first = group.queries[0] if len(group.queries) == 1 else _stem(group.queries)
        if slots.best_source(first, sources)[0] < group.prompt.shared:
            holder = free[0] if self.is_lockstep else _PREFIX_SLOT
            self._read_prefix(group.prompt.tokens[: group.prompt.shared], context, holder)
        _, best = slots.best_source(first, sources)
        free.sort(
            key=lambda slot: (slot != best, not self.is_lockstep and bool(context.cached[slot]))
        )
        group.slots = free[: group.decoder.width]
        group.started = group.started or time.monotonic()
        group.cursors = slots.place([first], group.slots, sources)
        self.running.append(self._waiting.popleft())

    def _read_prefix(self, tokens: list[int], context: LlamaContext, slot: int) -> None:
        """Fill a slot with the shared prefix, from the disk cache if that has the state."""
        cache = PrefixCache(f"{self._runtime.identity} {context.state_format}")
        context.truncate(slot, 0)
        if self.is_lockstep and len(self._waiting) == 1 and not cache.wants(tokens):
            return  # Nothing waits for a copy, so it can share a pass with the rest of its prompt.
        state = cache.load(tokens) if cache.wants(tokens) else None
        if state is not None and context.restore(slot, tokens, state):
            return
        while rest := tokens[len(context.cached[slot]) :]:
            part = rest[: prefill_size(len(rest), context.size.batch)]
            context.decode([BatchEntry(slot, part)])
        if cache.wants(tokens):
            cache.save(tokens, context.save(slot))

    def _idle_slots(self, context: LlamaContext) -> list[int]:
        busy = {slot for group in self.running for slot in group.slots}
        if context.size.unified:
            busy.add(_PREFIX_SLOT)
        return [slot for slot in range(context.size.slots) if slot not in busy]

    def _decode_batch(self, slots: Slots) -> list[SequenceGroup]:
        context = slots.context
        for group in self.running:
            if not group.cursors:
                group.queries = group.queries or slots.queries_of(group.decoder)
                group.cursors = slots.place(group.queries, group.slots, group.slots)
        if batch := self._next_batch(context):
            for cursor, logits in zip(batch, context.decode(list(batch.values())), strict=True):
                cursor.logits += logits
        # On a CPU an image chunk takes seconds, which the answers under way should not wait for.
        if not batch or self._runtime.on_gpu:
            self._decode_next_chunk(context)
        done = [
            group for group in self.running if all(is_answered(c, context) for c in group.cursors)
        ]
        for group in done:
            cursors, group.cursors = group.cursors, []
            if len(cursors) == len(group.queries):
                group.queries = []
                group.decoder.advance([cursor.logits for cursor in cursors])
        return done

    def _next_batch(self, context: LlamaContext) -> dict[SlotCursor, BatchEntry]:
        if self.is_lockstep:
            if not self._waiting:
                self._close_gaps(context)
            return next_lockstep_batch(self.running, context, self.planner.weights_cost)
        for slot in self._idle_slots(context):
            context.truncate(slot, 0)
        on_gpu, is_recurrent = self._runtime.on_gpu, self._runtime.info.bytes_per_sequence > 0
        return next_batch(self.running, context, on_gpu=on_gpu, is_recurrent=is_recurrent)

    def _close_gaps(self, context: LlamaContext) -> None:
        """Move the last sequences into idle slots between the others, so that one pass has all."""
        while True:
            last = max(self.running, key=lambda group: max(group.slots))
            first, source = min(min(group.slots) for group in self.running), max(last.slots)
            gap = next((slot for slot in self._idle_slots(context) if first < slot < source), None)
            if gap is None:
                return
            context.copy(source, gap, len(context.cached[source]))
            last.slots[last.slots.index(source)] = gap
            for cursor in last.cursors:
                cursor.slot = gap if cursor.slot == source else cursor.slot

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
        if self.is_lockstep:  # One slot is full, so all of them grow.
            self._reopen(self._wanted_size())
        elif len(self.running) > 1:
            self.planner.record_overflow()
            self._preempt_newest()
            self._is_full = True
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
            runtime.info,
            runtime.spare_bytes,
            on_gpu=runtime.on_gpu,
            parallel=self._parallel,
            is_cpu_only=runtime.is_cpu_only,
        )

    def _preempt_newest(self) -> None:
        assert self._slots
        group = self.running.pop()
        for slot in group.slots:
            self._slots.context.truncate(slot, 0)
        group.slots, group.cursors = [], []
        self._waiting.appendleft(group)


def _stem(queries: Sequence[LogitsQuery]) -> LogitsQuery:
    """Return a query that reads the tokens which all of these start with and want no logits for."""
    tokens = queries[0].tokens
    length = min(
        min(common_length(tokens, query.tokens), len(query.tokens) - query.outputs)
        for query in queries
    )
    return LogitsQuery(tokens[:length], 0)
