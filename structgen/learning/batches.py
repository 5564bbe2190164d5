"""Training rows as tokens: which are scored, how many make a step, and how they are packed."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from statistics import fmean

from structgen.engine.protocol import TurnTokens
from structgen.evaluation.labels import Label
from structgen.text.json_spans import value_spans

_TOKENS_IN_TRAINING = 80_000
_ROWS_IN_TRAINING = 700
_MOST_EPOCHS = 10
_TOKENS_IN_BATCH = 600
_TOKENS_IN_PACK = 400  # Attention costs the square of a pack's length, whatever its mask hides.
# Keys and punctuation are alike in every row, so a sample of them teaches as much as all.
_SCORED_SHARE_OF_SYNTAX = 0.2


@dataclass(frozen=True)
class TokenRow:
    """A prompt followed by its answer. `scored` holds the indexes of the tokens to be predicted."""

    tokens: tuple[int, ...]
    scored: tuple[int, ...]


Batch = tuple[TokenRow, ...]
"""The rows of one step of the optimizer."""


@dataclass
class Pack:
    """Several rows as one sequence with no padding, in which their common prefix stands once.

    `rows` numbers each token's row from 1, with 0 for the prefix, which every row may attend to.
    `targets` maps an index to the token that should follow it.
    """

    tokens: list[int]
    positions: list[int]
    rows: list[int]
    targets: dict[int, int] = field(default_factory=dict)


def token_row(row: Label, json_answer: str, turn: TurnTokens, rng: random.Random) -> TokenRow:
    """Choose the answer's tokens to score: its checked values, and a sample of its syntax.

    `json_answer` is empty for an answer of plain text, all of whose tokens are scored.
    """
    values = list(value_spans(json_answer))
    scored = []
    for index, (start, end) in enumerate(pairwise([0, *turn.ends]), len(turn.prompt)):
        # The token after a value decides that the value, and perhaps its list, is over.
        touched = [value for value in values if value.start < end and start <= value.end]
        if touched and not any(row.has_checked(value.path) for value in touched):
            continue
        if touched or not values or start == end or rng.random() < _SCORED_SHARE_OF_SYNTAX:
            scored.append(index)
    return TokenRow((*turn.prompt, *turn.answer), tuple(scored))


def schedule(rows: Sequence[Label], encode: Callable[[Label], TokenRow], seed: int) -> list[Batch]:
    """Lay out every step of a run. Few rows get many epochs, and long rows small batches."""
    rng, plain = random.Random(seed), [encode(row) for row in rows]
    length = fmean(len(row.tokens) for row in plain) - _shared_length(plain)
    size = _clamp(_TOKENS_IN_BATCH / length, 2, 4)
    batches: list[Batch] = []
    for _ in range(epochs(len(rows), length)):
        order = [encode(row) for row in rng.sample(rows, len(rows))]
        batches += (tuple(order[at : at + size]) for at in range(0, len(order), size))
    return batches


def epochs(rows: int, length: float) -> int:
    """Choose the passes over the rows: more for few rows, and fewer where they hold much text."""
    by_rows = _clamp(_ROWS_IN_TRAINING / rows, 4, _MOST_EPOCHS)
    return _clamp(_TOKENS_IN_TRAINING / (rows * length), 1, by_rows)


def packs_of(batch: Batch) -> Iterator[Pack]:
    """Pack a batch's rows into as few short sequences as their order allows."""
    shared = _shared_length(batch)
    groups: list[list[TokenRow]] = [[]]
    for row in batch:
        if groups[-1] and sum(len(r.tokens) - shared for r in (*groups[-1], row)) > _TOKENS_IN_PACK:
            groups.append([])
        groups[-1].append(row)
    for group in groups:
        pack = Pack(list(group[0].tokens[:shared]), list(range(shared)), [0] * shared)
        for number, row in enumerate(group, 1):
            own, offset = row.tokens[shared:-1], len(pack.tokens) - shared
            pack.targets |= {offset + index - 1: row.tokens[index] for index in row.scored}
            pack.tokens += own
            pack.positions += range(shared, shared + len(own))
            pack.rows += [number] * len(own)
        yield pack


def _shared_length(rows: Sequence[TokenRow]) -> int:
    """Count the tokens that all rows start with, short of any whose output is scored."""
    columns = zip(*(row.tokens[: row.scored[0] - 1] for row in rows), strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))


def _clamp(number: float, least: int, most: int) -> int:
    return max(least, min(round(number), most))
