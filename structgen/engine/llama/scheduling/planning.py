"""Plans the size of a context, and which tokens go into each forward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from structgen.engine.llama.decoding.decoder import MAX_QUERY_OUTPUTS, Decoder, LogitsQuery
from structgen.engine.llama.prompt import EncodedPrompt
from structgen.engine.llama.runtime.context import BatchEntry, ContextSize, LlamaContext, Logits
from structgen.engine.llama.runtime.weights import ModelInfo
from structgen.engine.llama.scheduling.lockstep import Backlog, plan_pass

_MAX_SLOTS = 128
_INITIAL_OUTPUT_ESTIMATE = 64
_MAX_OUTPUT_RESERVED = 4096
_MIN_CACHE_BYTES = 256 << 20

_LOCKSTEP_SLOTS = 16  # More would gain under a tenth.
_FEWEST_LOCKSTEP_SLOTS = 3
_LONGEST_LOCKSTEP_PROMPT = 4096  # Without flash attention, a pass's scores grow with the prompt.
_CELL_STEP = 256  # llama.cpp rounds each slot's own cells up to this.


_BLOCK = 64
_GAIN_OF_BLOCKS = 4.5


@dataclass(eq=False)
class SlotCursor:
    """A query that has been given a slot, with the logits gathered for it so far."""

    query: LogitsQuery
    slot: int
    logits: list[Logits] = field(default_factory=list)


@dataclass(eq=False)
class SequenceGroup:
    """One request as the scheduler sees it: a decoder, and a slot for each of its sequences.

    `queries` is what the decoder waits for. It outlasts a preemption; slots and cursors do not.
    """

    ticket: int
    prompt: EncodedPrompt
    decoder: Decoder
    started: float | None = None
    queries: list[LogitsQuery] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)
    cursors: list[SlotCursor] = field(default_factory=list)


class ContextPlanner:
    """Sizes a context to its requests. A low estimate costs a preemption, never an answer."""

    def __init__(
        self,
        info: ModelInfo,
        spare_bytes: int,
        *,
        on_gpu: bool,
        parallel: int | None,
        is_cpu_only: bool = False,
    ) -> None:
        # Left to itself on a CPU, the cache takes about as much memory as the weights do.
        if not on_gpu and parallel is None:
            spare_bytes = min(spare_bytes, max(_MIN_CACHE_BYTES, info.weight_bytes))
        self._max_cells = spare_bytes // max(1, info.bytes_per_token)
        self._max_slots = min(_MAX_SLOTS - 1, spare_bytes // max(1, info.bytes_per_sequence))
        self._batch = 1024 if on_gpu else 256
        self._usual_output = float(_INITIAL_OUTPUT_ESTIMATE)
        self._lockstep_slots = (parallel or _LOCKSTEP_SLOTS) if is_cpu_only and info.cuttable else 0
        self.parallel = parallel or (64 if on_gpu else 24)
        # What reading the weights costs a CPU, in tokens. A quantized token costs twice as much.
        self.weights_cost = 4.5 if info.weight_bytes > 1.5 * info.parameters else 2.0

    def record_output(self, tokens: int) -> None:
        self._usual_output += (tokens - self._usual_output) / 8

    def record_overflow(self) -> None:
        self._usual_output = min(_MAX_OUTPUT_RESERVED, self._usual_output * 2)

    def shrink(self, failed: ContextSize, groups: Sequence[SequenceGroup]) -> bool:
        """Halve the limits after a context ran out of memory. Return whether that makes it less."""
        self._max_cells, self._max_slots = failed.cells // 2, (failed.slots - 1) // 2
        self._batch = max(256, self._batch // 2)
        size = self.size_for(groups)
        return size != failed and size.cells <= failed.cells and size.slots <= failed.slots

    def own_cells(self, group: SequenceGroup) -> int:
        """Estimate the cells that a group needs beyond the shared prefix."""
        best = group.decoder.best
        output = min(best.token_limit, max(int(self._usual_output), len(best.tokens)) + 8)
        return len(group.prompt.tokens) - group.prompt.shared + output * group.decoder.width

    def fits(self, group: SequenceGroup, size: ContextSize) -> bool:
        """Return whether a context of this size can take the group when it is otherwise empty."""
        if group.prompt.min_batch > size.batch:
            return False
        if size.unified:
            cells = group.prompt.shared + self.own_cells(group)
            return cells <= size.cells and group.decoder.width < size.slots
        has_room = self._slot_cells(group) <= size.slot_cells and group.decoder.width <= size.slots
        return has_room and not group.prompt.chunks

    def size_for(self, groups: Sequence[SequenceGroup]) -> ContextSize:
        """Return a size that fits any one of the groups, and as many at once as memory allows."""
        return self._lockstep_size(groups) or self._unified_size(groups)

    def _slot_cells(self, group: SequenceGroup, spare_output: int = 0) -> int:
        """Estimate the cells that a group needs in a slot of its own, with a pass's padding."""
        best = group.decoder.best
        output = min(
            best.token_limit, max(int(self._usual_output), len(best.tokens)) + spare_output
        )
        asked = (len(query.tokens) for query in group.queries)
        return max([len(group.prompt.tokens) + output, *asked]) + MAX_QUERY_OUTPUTS

    def _lockstep_size(self, groups: Sequence[SequenceGroup]) -> ContextSize | None:
        """Size a cache that gives each slot its own cells, if that suits these groups.

        It is the faster on a CPU, but a slot must hold its own copy of the prefix, and copying one
        slot to another, as beams do at every step, is slow.
        """
        if not self._lockstep_slots or any(
            group.decoder.width > 1
            or group.prompt.chunks
            or len(group.prompt.tokens) > _LONGEST_LOCKSTEP_PROMPT
            for group in groups
        ):
            return None
        longest = max(
            self._slot_cells(group, max(64, len(group.decoder.best.tokens))) for group in groups
        )
        cells = -(-longest // _CELL_STEP) * _CELL_STEP
        slots = min(len(groups), self._lockstep_slots, self._max_slots, self._max_cells // cells)
        if slots < min(len(groups), self._lockstep_slots, _FEWEST_LOCKSTEP_SLOTS):
            return None
        outputs = min(self._batch, max(64, slots * MAX_QUERY_OUTPUTS))
        return ContextSize(cells * slots, slots, self._batch, outputs, unified=False)

    def _unified_size(self, groups: Sequence[SequenceGroup]) -> ContextSize:
        alone = max(
            group.prompt.shared
            + self.own_cells(group)
            + min(group.decoder.best.token_limit, _MAX_OUTPUT_RESERVED)
            for group in groups
        )
        together = max(group.prompt.shared for group in groups) + sum(map(self.own_cells, groups))
        widths = [group.decoder.width for group in groups]
        slots = 1 + max(*widths, min(sum(widths), self._max_slots))
        batch = max(self._batch, *(group.prompt.min_batch for group in groups))
        cells = max(alone, min(together, self._max_cells), batch)
        return ContextSize(cells, slots, batch, outputs=max(64, slots))


def unread(cursor: SlotCursor, context: LlamaContext) -> int:
    """Count the tokens of a cursor's query that are not yet in the cache."""
    return len(cursor.query.tokens) - len(context.cached[cursor.slot])


def is_answered(cursor: SlotCursor, context: LlamaContext) -> bool:
    """Return whether a cursor's query has been read, except perhaps for some of its drafts."""
    return unread(cursor, context) <= len(cursor.query.drafts)


def chunks_ahead(group: SequenceGroup, cursor: SlotCursor, context: LlamaContext) -> list[int]:
    """Return where the image chunks start that the cursor has yet to read."""
    return [start for start in group.prompt.chunks if start >= len(context.cached[cursor.slot])]


def next_batch(
    groups: Sequence[SequenceGroup], context: LlamaContext, *, on_gpu: bool, is_recurrent: bool
) -> dict[SlotCursor, BatchEntry]:
    """Choose the tokens for the next forward pass over a unified cache.

    A GPU takes all that are waiting. On a CPU attention is most of the cost, and llama.cpp computes
    it in two ways. A pass of fewer than 64 tokens goes token by token, each over its own slot. A
    larger one goes in blocks of 64, each over the cells of every slot that has a token in it, at a
    fifth of the cost a cell. So a pass should be whole blocks, from slots that have few cells apart
    from those they share.

    For a model with a recurrent state, llama.cpp splits a pass into parts in which every sequence
    has the same number of tokens, and reads the weights once for each. So answers go in step: one
    that has forced text to catch up on takes several passes, along with the others' next tokens.
    """
    waiting = {
        cursor: count
        for group in groups
        for cursor in group.cursors
        if (count := _text_ahead(group, cursor, context))
    }
    long = {cursor: count for cursor, count in waiting.items() if count >= _BLOCK}
    if is_recurrent and waiting:
        step = min(waiting.values())
        if not on_gpu and len(waiting) > 1:
            step = min(step, max(1, _BLOCK // len(waiting)))
        waiting = dict.fromkeys(waiting, step)
    if on_gpu:
        counts = {cursor: waiting[cursor] for cursor in waiting if cursor not in long} | long
    elif long:
        cursor, count = next(iter(long.items()))
        counts = {cursor: prefill_size(count, context.size.batch)}
    else:
        counts = _first(waiting, _BLOCK)
        if sum(counts.values()) == _BLOCK and _waste(groups, counts) > _GAIN_OF_BLOCKS:
            counts = _first(waiting, _BLOCK - 1)
    return _within_limits(counts, context)


def next_lockstep_batch(
    groups: Sequence[SequenceGroup], context: LlamaContext, weights_cost: float
) -> dict[SlotCursor, BatchEntry]:
    """Choose the tokens for the next forward pass over slots that have their own cells."""
    cursors = {c.slot: c for group in groups for c in group.cursors if not is_answered(c, context)}
    backlogs = [
        Backlog(slot, unread(cursor, context) - len(cursor.query.drafts), cursor.query.drafts)
        for slot, cursor in cursors.items()
    ]
    if not backlogs:
        return {}
    slots, count = plan_pass(backlogs, context.size.batch, weights_cost)
    counts = {cursors[slot]: min(count, unread(cursors[slot], context)) for slot in slots}
    batch = _within_limits(counts, context)
    for cursor, entry in batch.items():
        room = context.size.slot_cells - len(context.cached[entry.slot])
        batch[cursor] = replace(entry, padding=max(0, min(count, room) - len(entry.tokens)))
    return batch


def prefill_size(count: int, batch: int) -> int:
    """Return how much of a long prompt to read now, so that the rest is at least a block."""
    return batch - _BLOCK if 0 < count - batch < _BLOCK < batch else min(count, batch)


def _text_ahead(group: SequenceGroup, cursor: SlotCursor, context: LlamaContext) -> int:
    if group.prompt.chunks and (starts := chunks_ahead(group, cursor, context)):
        return starts[0] - len(context.cached[cursor.slot])
    return unread(cursor, context)


def _first(waiting: Mapping[SlotCursor, int], room: int) -> dict[SlotCursor, int]:
    """Take waiting tokens in order, until there are `room` of them."""
    chosen = {}
    for cursor, count in waiting.items():
        if room:
            chosen[cursor] = min(count, room)
            room -= chosen[cursor]
    return chosen


def _waste(groups: Sequence[SequenceGroup], counts: Mapping[SlotCursor, int]) -> float:
    """Return the cells of all the groups in a pass, divided by those of an average one."""
    own = [
        len(group.prompt.tokens) - group.prompt.shared + len(group.decoder.best.tokens)
        for group in groups
        if any(cursor in counts for cursor in group.cursors)
    ]
    shared = groups[0].prompt.shared
    return (shared + sum(own)) / (shared + sum(own) / len(own))


def _within_limits(
    counts: dict[SlotCursor, int], context: LlamaContext
) -> dict[SlotCursor, BatchEntry]:
    """Turn token counts into batch entries, within the context's limits on tokens and logits."""
    room, outputs_left, batch = context.size.batch, context.size.outputs, {}
    for cursor, count in counts.items():
        tokens, start = cursor.query.tokens, len(context.cached[cursor.slot])
        first_output = max(start, len(tokens) - cursor.query.outputs)
        end = min(start + count, start + room, first_output + outputs_left)
        if end > start:
            batch[cursor] = BatchEntry(cursor.slot, tokens[start:end], max(0, end - first_output))
            room -= end - start
            outputs_left -= batch[cursor].outputs
    return batch
