import random
from dataclasses import replace

from structgen.engine.protocol import TurnTokens
from structgen.learning.batches import TokenRow, epochs, packs_of, token_row
from tests.learning.rows import labels


def test_a_pack_has_the_shared_prefix_once_and_each_row_at_its_own_positions():
    (pack,) = packs_of((TokenRow((1, 2, 3, 4, 5), (3, 4)), TokenRow((1, 2, 6, 7, 8, 9), (5,))))
    assert pack.tokens == [1, 2, 3, 4, 6, 7, 8]
    assert pack.positions == [0, 1, 2, 3, 2, 3, 4]
    assert pack.rows == [0, 0, 1, 1, 2, 2, 2]
    assert pack.targets == {2: 4, 3: 5, 6: 9}


def test_long_rows_are_never_cut_to_fit_a_pack():
    rows = [TokenRow(tuple(range(start, start + 900)), (899,)) for start in (0, 1000)]
    assert [pack.tokens for pack in packs_of(rows)] == [list(row.tokens[:-1]) for row in rows]


def test_a_field_that_nobody_checked_is_not_taught():
    answer = '{"a": null, "b": "Ana"}'
    turn = TurnTokens([0], [0] * (len(answer) + 1), [*range(1, len(answer) + 1), len(answer)])
    (label,) = labels([("Ana stayed in.", {"b": "Ana"})])

    def scored(label):
        indexes = token_row(label, answer, turn, random.Random(0)).scored
        return "".join(answer[index - 1 : index] for index in indexes)

    assert "null," in scored(label)
    assert '"Ana"}' in scored(replace(label, unchecked=("/a",)))
    assert not set("ul") & set(scored(replace(label, unchecked=("/a",))))


def test_few_rows_get_more_epochs_and_much_text_gets_fewer():
    assert epochs(30, 50) > epochs(200, 50) > epochs(100_000, 50) == 1
