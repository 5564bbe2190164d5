"""Batches, shared prefixes, drafts and requeues change how long an answer takes, and no more."""

import stat
from dataclasses import replace

import numpy as np
import pytest

from structgen import Constraint
from structgen.engine.llama.decoding.decoder import PromptLookup
from structgen.engine.llama.runtime.context import CacheLayout, LlamaContext
from structgen.engine.llama.runtime.loader import Runtime
from structgen.engine.llama.scheduling.planning import ContextPlanner
from structgen.engine.llama.scheduling.prefix_cache import PrefixCache
from structgen.engine.llama.scheduling.scheduler import Scheduler
from structgen.engine.protocol import FinishReason, Message, Request, Sampling
from tests.support.engines import answers, asking, open_engine

SHARED = "Copy-the-code.\n" * 12
CODE = Constraint.from_regex("code:[a-h]{6}-[0-9]{2}")


def requests(count=9, constraint=CODE, **sampling):
    texts = (f"{number}." * (1 + number * 7 % 20) for number in range(count))
    return [Request(asking(text, SHARED), constraint, Sampling(**sampling)) for text in texts]


def plainly(path, asked):
    with open_engine(path, parallel=1, cache=False) as engine:
        return answers(engine, asked)


def assert_same(found, expected):
    """A batch's shape changes the last bits of a logit; a wrong cache changes far more."""
    assert [answer.text for answer in found] == [answer.text for answer in expected]
    for one, other in zip(found, expected, strict=True):
        logprobs = [[step.logprob or 0 for step in answer.steps] for answer in (one, other)]
        assert logprobs[0] == pytest.approx(logprobs[1], abs=0.05)


@pytest.fixture
def tokens_read(monkeypatch):
    """How many tokens each slot was given, pass by pass."""
    passes, decode = [], LlamaContext.decode

    def counting(context, entries):
        passes.append([len(entry.tokens) for entry in entries])
        return decode(context, entries)

    monkeypatch.setattr(LlamaContext, "decode", counting)
    return passes


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_PROMPT_CACHE", str(tmp_path / "prompts"))
    return tmp_path / "prompts"


def test_a_batch_gives_the_answers_of_the_plain_loop(any_cache, tokens_read):
    with open_engine(any_cache, parallel=4) as engine:
        found = answers(engine, requests())
    assert max(map(len, tokens_read)) == 4
    assert sum(map(sum, tokens_read)) < sum(answer.prompt_tokens for answer in found) / 2
    assert len({answer.text for answer in found}) > 1
    assert_same(found, plainly(any_cache, requests()))


def test_without_the_cache_order_makes_no_difference(hybrid):
    forwards, backwards = plainly(hybrid, requests()), plainly(hybrid, requests()[::-1])
    assert [answer.steps for answer in forwards] == [answer.steps for answer in backwards[::-1]]


def test_a_full_cache_requeues_and_loses_nothing(any_cache, overflows):
    asked = requests(6, Constraint.from_regex("[ab]{330}"), max_tokens=340)
    with open_engine(any_cache) as engine:
        found = answers(engine, asked)
    assert overflows
    assert {(answer.finish_reason, len(answer.text)) for answer in found} == {
        (FinishReason.COMPLETE, 330)
    }
    assert_same(found[-2:], plainly(any_cache, asked[-2:]))


@pytest.fixture
def overflows(monkeypatch):
    """Counts the passes that found the cache full, and fails the test if they never end."""
    found, make_room = [], Scheduler._make_room

    def counting(scheduler):
        found.append(len(scheduler.running))
        assert len(found) < 100
        make_room(scheduler)

    monkeypatch.setattr(Scheduler, "_make_room", counting)
    return found


def wide_requests():
    """Beams make the cache a unified one, and the prefix is most of each prompt."""
    sampling = Sampling(beams=2, max_tokens=16)
    return [Request(asking(f"{number}.", SHARED * 2), CODE, sampling) for number in range(5)]


def test_without_the_cache_each_copy_of_the_prefix_is_planned_for(cuttable, overflows):
    with open_engine(cuttable, cache=False) as engine:
        found = answers(engine, wide_requests())
    assert {answer.finish_reason for answer in found} == {FinishReason.COMPLETE}
    assert not overflows


def test_an_estimate_that_stays_too_low_still_ends_in_answers(cuttable, overflows, monkeypatch):
    monkeypatch.setattr(ContextPlanner, "own_cells", lambda planner, group: 1)
    with open_engine(cuttable, cache=False) as engine:
        found = answers(engine, wide_requests())
    assert {answer.finish_reason for answer in found} == {FinishReason.COMPLETE}
    assert overflows


def test_a_larger_document_gets_a_larger_context(hybrid):
    asked = [Request(asking("x" * size), CODE, Sampling(max_tokens=20)) for size in (5, 3000, 5)]
    with open_engine(hybrid) as engine:
        found = [answers(engine, [request])[0] for request in asked]
    assert [answer.finish_reason for answer in found] == [FinishReason.COMPLETE] * 3
    assert found[1].prompt_tokens > 3000


def test_a_follow_up_reads_only_what_is_new(cuttable, tokens_read):
    first = Request(asking("document" * 40), CODE)
    with open_engine(cuttable) as engine:
        (answer,) = answers(engine, [first])
        tokens_read.clear()
        turns = (*first.prompt.messages, Message("assistant", answer.text), Message("user", "No."))
        again = replace(first, prompt=replace(first.prompt, messages=turns))
        found = answers(engine, [again])
    assert sum(map(sum, tokens_read)) < 80
    assert_same(found, plainly(cuttable, [again]))


def test_drafts_save_passes_and_change_no_token(tiny, tokens_read, monkeypatch):
    line = "Quillon Harbour Supplies, 14 Tern Lane, Oxmouth"
    request = Request(asking(f"Repeat this exactly: {line}"), sampling=Sampling(max_tokens=24))
    with open_engine(tiny) as engine:
        (drafted,) = answers(engine, [request])
        with_drafts = len(tokens_read)
        monkeypatch.setattr(
            PromptLookup, "price", property(lambda _: 1.0, lambda *_: None), raising=False
        )
        (plain,) = answers(engine, [request])
    assert "Harbour Supplies" in plain.text
    assert drafted.text == plain.text
    assert with_drafts < len(tokens_read) - with_drafts


def test_a_cancelled_request_never_answers(hybrid):
    with open_engine(hybrid, parallel=1) as engine:
        running, waiting = (engine.submit(request) for request in requests(2))
        assert engine.poll() == []
        engine.cancel(running)
        engine.cancel(waiting)
        last = engine.submit(requests(1)[0])
        assert [ticket for _ in range(30) for ticket, _ in engine.poll()] == [last]


def test_a_seed_gives_each_document_the_same_draws_in_any_company(hybrid):
    asked = requests(5, temperature=1.0, seed=0)
    with open_engine(hybrid) as engine:
        together, alone = answers(engine, asked), answers(engine, asked[3:4])
        other = answers(engine, requests(5, temperature=1.0, seed=1))
    assert together[3].text == alone[0].text != other[3].text


def test_a_second_process_finds_the_prefix_on_disk(any_cache, tokens_read, cache_folder):
    runs = []
    for _ in range(2):
        tokens_read.clear()
        with open_engine(any_cache) as engine:
            runs.append((answers(engine, requests(1)), sum(map(sum, tokens_read))))
    (first, read_first), (second, read_second) = runs
    assert read_first - read_second >= len(SHARED) - 1
    assert_same(second, first)
    (stored,) = cache_folder.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (cache_folder, stored)] == [0o700, 0o600]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:900] + data[:-900]]
)
def test_a_damaged_prefix_is_read_again(hybrid, cache_folder, damage):
    with open_engine(hybrid) as engine:
        first = answers(engine, requests(1))
    (stored,) = cache_folder.iterdir()
    whole = stored.read_bytes()
    stored.write_bytes(damage(whole))
    with open_engine(hybrid) as engine:
        assert_same(answers(engine, requests(1)), first)
    assert stored.read_bytes() == whole


def test_no_cache_writes_nothing(hybrid, cache_folder):
    plainly(hybrid, requests(1))
    assert not cache_folder.exists()


def test_the_disk_cache_is_keyed_by_model_and_drops_the_oldest():
    cache, state = PrefixCache("a model", most_bytes=250), np.arange(100, dtype=np.uint8)
    for token in (1, 2, 3):
        cache.save([token], state)
    assert sum(cache.load([token]) is not None for token in (1, 2)) == 1
    assert cache.load([3]).tolist() == state.tolist()
    assert PrefixCache("another").load([3]) is None


def test_branches_read_what_they_share_once(cuttable, tokens_read):
    stem = "s" * 60
    request = Request(asking("document"), Constraint.from_regex(f"{stem}[xyz][ab]{{3}}"))
    with open_engine(cuttable) as engine:
        (found,) = answers(engine, [replace(request, branches=tuple(stem + end for end in "xyz"))])
    assert sum(map(sum, tokens_read)) < found.prompt_tokens + 2 * len(stem)
    alone = plainly(cuttable, [replace(request, prefill=stem + end) for end in "xyz"])
    assert_same(found.branches, alone)


def test_a_follow_up_keeps_its_document_while_a_long_one_is_being_read(cuttable, tokens_read):
    short, long = (
        Request(asking(text), Constraint.from_regex("[ab]"), keeps_prompt=True)
        for text in ("s" * 100, "l" * 800)
    )
    with open_engine(cuttable) as engine:
        first, _ = engine.submit(short), engine.submit(long)
        finished = {}
        while first not in finished:
            finished.update(engine.poll())
        engine.submit(replace(short, constraint=CODE), follow_up=True)
        while len(finished) < 3:
            finished.update(engine.poll())
    prompts = sorted({answer.prompt_tokens for answer in finished.values()})
    assert sum(map(sum, tokens_read)) < sum(prompts) + prompts[0] / 2


def test_one_wide_question_does_not_keep_a_batch_from_separate_caches(cuttable, monkeypatch):
    layouts, open_context = [], Runtime.open_context

    def noting(runtime, size):
        layouts.append(size.layout)
        return open_context(runtime, size)

    monkeypatch.setattr(Runtime, "open_context", noting)
    with open_engine(cuttable) as engine:
        answers(engine, wide_requests()[:1])
        answers(engine, requests(6))
    assert layouts == [CacheLayout.COMPACT, CacheLayout.SEPARATE]
