"""The requests in progress, and which of their tokens go into each forward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from structgen.engine.llama.decoding.decoder import Decoder, LogitsQuery
from structgen.engine.llama.prompt import EncodedPrompt
from structgen.engine.llama.runtime.context import BatchEntry, CacheLayout, LlamaContext, Logits
from structgen.engine.llama.scheduling.lockstep import UnreadTokens, plan_pass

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
    is_follow_up: bool = False
    started: float | None = None
    queries: list[LogitsQuery] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)
    cursors: list[SlotCursor] = field(default_factory=list)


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

    A GPU takes all that are waiting, and so does plain attention. A CPU computes flash attention,
    which is most of its cost, in two ways. A pass of fewer than 64 tokens goes token by token, each
    over its own slot. A larger one goes in blocks of 64, each over the cells of every slot that has
    a token in it, at a fifth of the cost a cell. So a pass should be whole blocks, from slots that
    have few cells apart from those they share.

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
    if on_gpu or context.size.layout is CacheLayout.COMPACT:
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
    backlogs = [_backlog(cursor, context) for cursor in cursors.values()]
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


def _backlog(cursor: SlotCursor, context: LlamaContext) -> UnreadTokens:
    drafts = cursor.query.drafts
    tokens = UnreadTokens(cursor.slot, unread(cursor, context) - len(drafts), drafts)
    return tokens.cut_at_step(len(context.cached[cursor.slot]))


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
            batch[cursor] = BatchEntry(
                cursor.slot,
                tokens[start:end],
                max(0, end - first_output),
                unwanted=cursor.query.unwanted,
            )
            room -= end - start
            outputs_left -= batch[cursor].outputs
    return batch
