"""Which tokens go into the next pass of the model.

A GPU takes all that there are. On a CPU attention is most of the cost, and llama.cpp has two ways
to it. A pass of fewer than 64 tokens goes token by token, each over its own lane. A larger one goes
in blocks of 64, each over the cells of every lane that has a token in it, at a fifth of the cost a
cell. So a pass should be whole blocks, from lanes that have few cells apart from those they share.
"""

from collections.abc import Mapping, Sequence

from structgen.engine.llama.context import Context, Extension
from structgen.engine.llama.jobs import Cursor, Job

_BLOCK = 64
_GAIN_OF_BLOCKS = 4.5


def unread(cursor: Cursor, context: Context) -> int:
    return len(cursor.read.tokens) - len(context.held[cursor.lane])


def tiles_ahead(job: Job, cursor: Cursor, context: Context) -> list[int]:
    """Where those start that the cursor has yet to read."""
    return [start for start in job.prompt.tiles if start >= len(context.held[cursor.lane])]


def next_pass(jobs: Sequence[Job], context: Context, *, on_gpu: bool) -> dict[Cursor, Extension]:
    waiting = {
        cursor: count
        for job in jobs
        for cursor in job.cursors
        if (count := _text_ahead(job, cursor, context))
    }
    long = {cursor: count for cursor, count in waiting.items() if count >= _BLOCK}
    if on_gpu:
        counts = {cursor: waiting[cursor] for cursor in waiting if cursor not in long} | long
    elif long:
        cursor, count = next(iter(long.items()))
        counts = {cursor: part_to_read(count, context.shape.batch)}
    else:
        counts = _first(waiting, _BLOCK)
        if sum(counts.values()) == _BLOCK and _waste(jobs, counts) > _GAIN_OF_BLOCKS:
            counts = _first(waiting, _BLOCK - 1)
    return _within_limits(counts, context)


def part_to_read(count: int, batch: int) -> int:
    """Of a long text, so that what is left is never less than a block."""
    return batch - _BLOCK if 0 < count - batch < _BLOCK < batch else min(count, batch)


def _text_ahead(job: Job, cursor: Cursor, context: Context) -> int:
    if job.prompt.tiles and (starts := tiles_ahead(job, cursor, context)):
        return starts[0] - len(context.held[cursor.lane])
    return unread(cursor, context)


def _first(waiting: Mapping[Cursor, int], room: int) -> dict[Cursor, int]:
    chosen = {}
    for cursor, count in waiting.items():
        if room:
            chosen[cursor] = min(count, room)
            room -= chosen[cursor]
    return chosen


def _waste(jobs: Sequence[Job], counts: Mapping[Cursor, int]) -> float:
    """The cells of all the jobs in the pass together, over those of one."""
    own = [
        len(job.prompt.tokens) - job.prompt.shared + len(job.search.leader.tokens)
        for job in jobs
        if any(cursor in counts for cursor in job.cursors)
    ]
    shared = jobs[0].prompt.shared
    return (shared + sum(own)) / (shared + sum(own) / len(own))


def _within_limits(counts: dict[Cursor, int], context: Context) -> dict[Cursor, Extension]:
    room, outputs_left, batch = context.shape.batch, context.shape.outputs, {}
    for cursor, count in counts.items():
        tokens, start = cursor.read.tokens, len(context.held[cursor.lane])
        first_output = max(start, len(tokens) - cursor.read.outputs)
        end = min(start + count, start + room, first_output + outputs_left)
        if end > start:
            batch[cursor] = Extension(cursor.lane, tokens[start:end], max(0, end - first_output))
            room -= end - start
            outputs_left -= batch[cursor].outputs
    return batch
