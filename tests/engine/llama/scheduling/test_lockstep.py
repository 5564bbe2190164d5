"""Slots with cells of their own: the shape of each pass, and the caches that move between them."""

import pytest

from structgen import Constraint, Sampling
from structgen.engine.llama.runtime.context import (
    CELL_STEP,
    BatchEntry,
    CacheLayout,
    ContextSize,
    LlamaContext,
)
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.llama.scheduling.lockstep import UnreadTokens, plan_pass
from structgen.engine.protocol import Request
from tests.support.engines import answers, asking, open_engine

ANSWERS = [UnreadTokens(slot, 1) for slot in range(8)]


@pytest.mark.parametrize(
    ("backlogs", "slots", "count"),
    [
        (ANSWERS, range(8), 1),
        ([*ANSWERS, UnreadTokens(8, 400)], range(8, 9), 256),
        ([UnreadTokens(0, 20), UnreadTokens(1, 22), UnreadTokens(2, 21)], range(3), 20),
        ([*ANSWERS, UnreadTokens(8, 3)], range(9), 1),
        ([UnreadTokens(0, 1), *(UnreadTokens(slot, 3) for slot in range(1, 5))], range(5), 3),
        ([UnreadTokens(slot, 1, [0.9, 0.2]) for slot in range(8)], range(8), 2),
        ([UnreadTokens(0, 1, [0.9, 0.2])], range(1), 2),
        ([UnreadTokens(0, 1), UnreadTokens(2, 1), UnreadTokens(3, 1)], range(2, 4), 1),
    ],
    ids=["answers", "document", "short", "forced", "most", "drafts", "alone", "gap"],
)
def test_a_pass_is_the_rectangle_that_keeps_most_for_its_cost(backlogs, slots, count):
    assert plan_pass(backlogs, 256, 4.5) == (slots, count)


@pytest.fixture
def passes(monkeypatch):
    seen, decode = [], LlamaContext.decode

    def recorded(context, entries):
        seen.append((context.size, entries))
        return decode(context, entries)

    monkeypatch.setattr(LlamaContext, "decode", recorded)
    return seen


def test_every_pass_is_of_neighbours_with_as_many_tokens_each(cuttable, passes):
    shape = Constraint.from_regex("(a-or-|b-|c){3,9}")
    asked = [Request(asking("x" * n, "shared " * 9), shape) for n in range(30)]
    with open_engine(cuttable) as engine:
        answers(engine, asked)
    assert max(len(entries) for _, entries in passes) > 8
    for size, entries in passes:
        slots = [entry.slot for entry in entries]
        assert not size.unified
        assert slots == list(range(slots[0], slots[0] + len(slots)))
        assert len({len(entry.tokens) + entry.padding for entry in entries}) == 1


@pytest.mark.parametrize(
    ("cached", "required", "kept"),
    [(1122, 400, 158), (1280, 400, 256), (1122, 160, 160), (1250, 400, 400), (1279, 3, 3)],
    ids=["cut", "at a step", "little left", "little ahead", "answer"],
)
def test_a_document_is_cut_at_a_step_of_cells_only_into_parts_worth_a_pass(cached, required, kept):
    found = UnreadTokens(0, required, [0.9]).cut_at_step(cached)
    assert found == (0, kept, [0.9] if kept == required else ())


def test_the_passes_of_a_long_document_end_at_steps_of_cells(cuttable, passes):
    letter = Constraint.from_regex("[ab]")
    with open_engine(cuttable) as engine:
        answers(engine, [Request(asking("x", "s" * 60), letter)] * 2)
        passes.clear()
        (found,) = answers(engine, [Request(asking("y" * 600, "s" * 60), letter)])
    *_, last_but_one, last = (len(entry.tokens) for _, (entry,) in passes)
    assert (last_but_one, last) == (CELL_STEP, found.prompt_tokens % CELL_STEP)


def test_nothing_is_read_twice_when_the_slots_grow_or_multiply(cuttable, passes):
    long = Constraint.from_regex("[ab]{300}")
    asked = [
        Request(asking(str(n), "shared " * 9), long, Sampling(max_tokens=400)) for n in range(4)
    ]
    with open_engine(cuttable, cache=True) as engine:
        engine.submit(asked[0])
        engine.poll()
        tickets, found = [engine.submit(request) for request in asked[1:]], {}
        while len(found) < len(asked):
            found.update(engine.poll())
    assert len({size for size, _ in passes}) > 2
    assert {len(found[ticket].text) for ticket in tickets} == {300}
    unscored = sum(len(entry.tokens) - entry.outputs for _, entries in passes for entry in entries)
    assert unscored < 2 * found[tickets[0]].prompt_tokens


def test_a_state_padding_and_a_copy_all_leave_the_same_logits(cuttable):
    weights, tokens = Weights(cuttable), list(range(40, 60))
    three, five = (
        LlamaContext(weights, ContextSize(256 * slots, slots, 64, 8, CacheLayout.SEPARATE), 1)
        for slots in (3, 5)
    )
    three.decode([BatchEntry(1, tokens, padding=3)])
    assert five.restore(4, tokens, three.save(1))
    five.decode([BatchEntry(0, tokens), BatchEntry(1, [*tokens, 7, 8])])
    five.copy(1, 2, len(tokens))
    assert not five.restore(3, tokens, three.save(1)), "llama.cpp has yet to make the copy"
    plain, copied, restored = (five.decode([BatchEntry(slot, [9], 1)])[0][0] for slot in (0, 2, 4))
    for context in (three, five):
        context.close()
    weights.close()
    assert copied == pytest.approx(plain, abs=0.05)
    assert restored == pytest.approx(plain, abs=0.05)


def test_an_earlier_answer_is_drafted_from(cuttable, passes):
    request = Request(
        asking("x"), Constraint.from_regex("[a-z]{40}"), Sampling(temperature=5, seed=0)
    )
    with open_engine(cuttable) as engine:
        (first,) = answers(engine, [request])
        before = len(passes)
        (second,) = answers(engine, [request])
    assert second.text == first.text
    assert len(passes) - before < 0.7 * before


@pytest.mark.parametrize(
    ("beams", "layout"), [([3] * 9, CacheLayout.COMPACT), ([1] * 8 + [3], CacheLayout.SEPARATE)]
)
def test_beams_get_a_shared_cache_only_where_they_are_the_rule(cuttable, passes, beams, layout):
    shape = Constraint.from_regex("[a-h]{9}")
    asked = [Request(asking("x" * n), shape, Sampling(beams=b)) for n, b in enumerate(beams)]
    with open_engine(cuttable) as engine:
        together = [each.text for each in answers(engine, asked)]
    assert {size.layout for size, _ in passes} == {layout}
    with open_engine(cuttable, parallel=1, cache=False) as engine:
        assert [answers(engine, [each])[0].text for each in asked[-2:]] == together[-2:]
