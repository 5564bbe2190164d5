"""Which tokens go into the next pass of the model.

llama.cpp attends lane by lane only where each lane in a pass has as many tokens as the others.
Otherwise every token is set against the cells of every lane in the pass. A GPU has the width for
that; on a CPU it soon costs more than the batch saves.
"""

from collections.abc import Sequence

from structgen.engine.llama.context import Context, Extension
from structgen.engine.llama.jobs import Cursor, Job

_LONGEST_ANSWER_STEP = 24
# From this many tokens on, llama.cpp's CPU attention works in tiles, which is twice as fast.
_TILE = 64
_MOST_WASTE = 2.0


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
    prompts = {cursor: count for cursor, count in waiting.items() if count > _LONGEST_ANSWER_STEP}
    answers = {cursor: count for cursor, count in waiting.items() if cursor not in prompts}
    if on_gpu or not waiting:
        counts = answers | prompts
    elif prompts:
        counts = _enough_for_a_tile(prompts)
    elif _waste(jobs) <= _MOST_WASTE:
        counts = answers
    elif any(job.search.width > 1 for job in jobs):
        oldest = next(job for job in jobs if any(cursor in answers for cursor in job.cursors))
        counts = {cursor: answers[cursor] for cursor in oldest.cursors if cursor in answers}
    else:
        counts = dict.fromkeys(answers, min(answers.values()))
    return _within_limits(counts, context)


def _text_ahead(job: Job, cursor: Cursor, context: Context) -> int:
    if job.prompt.tiles and (starts := tiles_ahead(job, cursor, context)):
        return starts[0] - len(context.held[cursor.lane])
    return unread(cursor, context)


def _enough_for_a_tile(prompts: dict[Cursor, int]) -> dict[Cursor, int]:
    chosen: dict[Cursor, int] = {}
    for cursor, count in prompts.items():
        if not chosen or count < _TILE:
            chosen[cursor] = count
        if sum(chosen.values()) >= 2 * _TILE:
            break
    return chosen


def _waste(jobs: Sequence[Job]) -> float:
    """The cells of all the jobs together, over those of one."""
    own = [
        len(job.prompt.tokens) - job.prompt.shared + len(job.search.leader.tokens) for job in jobs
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
