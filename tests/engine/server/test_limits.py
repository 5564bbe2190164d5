"""Servers that cut a prompt silently, or that have less room than they say."""

import asyncio
from functools import partial

import pytest

from structgen import Constraint, Example, Sampling, Task
from structgen.engine.server.connection import RequestError
from structgen.engine.server.limits import ConcurrencyLimit
from tests.engine.server.test_kinds import MIRA, TEXT, person
from tests.support.mock_server import GREETING, error, last_words

CACHE_FULL = error(500, "Context size has been exceeded.")
TOO_LARGE = "Request too large for gpt-4o on tokens per min (TPM): Limit 3000, Requested 4057."


def words(count):
    return TEXT + " and" * count


@pytest.mark.parametrize("program", [None, "Ollama"])
@pytest.mark.parametrize("length", [1030, 1300, 9000])
def test_a_prompt_that_the_server_cut_is_too_long(serve, connect, program, length):
    server = serve("openai", MIRA, window=1024, program=program)
    record = connect(server).run(person(), words(length))
    assert (record.value, record.error.kind) == (None, "too-long")
    assert "read only 1,024 tokens" in record.error.message
    assert "`split`" in record.error.message


@pytest.mark.parametrize("program", [None, "Ollama"])
@pytest.mark.parametrize("length", [10, 480, 900])
def test_a_prompt_that_fits_is_answered(serve, connect, program, length):
    server = serve("openai", MIRA, window=1024, program=program)
    assert connect(server).run(person(), words(length)).error is None


def test_a_count_that_only_looks_like_a_cut_costs_one_more_request(serve, connect):
    server = serve("prompt", "Yes.")
    model = connect(server, kind="prompt")
    for length in (900, 1023):
        assert model.run(Task(), "and " * length).value == "Yes."
    assert [server.tokens_read(body) for body in server.asked] == [901, 1024, 1056]


def test_examples_that_the_server_dropped_are_noticed(serve, connect):
    server = serve("openai", MIRA, window=1024, program="Ollama")
    task = person(examples=[Example(words(150), {"name": "Mira", "age": 31})])
    assert connect(server).run(task, words(900)).error.kind == "too-long"


@pytest.mark.parametrize("program", [None, "Ollama"])
def test_a_cut_is_noticed_though_a_stop_text_hung_up_before_the_count(serve, connect, program):
    server = serve("prompt", "Yes. And more.", window=1024, program=program)
    record = connect(server).run(Task(sampling=Sampling(stop=".")), words(3000))
    assert record.error.kind == "too-long"


def test_an_answer_that_pushed_the_prompt_out_of_the_context_is_cut_off(serve, connect):
    server = serve("prompt", " ".join(map(str, range(99))), window=1024, program="Ollama")
    assert connect(server).run(Task(), "and " * 970).error.kind == "cut-off"


@pytest.mark.parametrize("program", [None, "Ollama", "LM Studio"])
@pytest.mark.parametrize("settings", [{}, {"kind": "openai"}, {"ctx_size": 32768}])
def test_split_fits_what_the_server_really_has(serve, connect, program, settings):
    server = serve("openai", MIRA, window=1024, program=program)
    record = connect(server, **settings).run(person(split=True), words(3000))
    assert record.value == {"name": "Mira", "age": 31}
    cut = [body for body in server.asked if server.tokens_read(body) == 1024]
    assert bool(cut) == (program is None)  # Only a server that does not tell has to be found out.


def test_split_recovers_where_the_stated_context_or_our_estimate_is_wrong(serve, connect):
    server = serve("openai", MIRA, window=1024, context=131_072)
    assert connect(server).run(person(split=True), words(3000)).error is None
    dense = serve("openai", MIRA, window=1024, program="Ollama")  # Two bytes are a token here.
    task = person(split=True, sampling=Sampling(max_tokens=20))
    assert connect(dense).run(task, TEXT + " a" * 1100).error is None


def test_a_request_too_large_for_the_account_fails_alone_and_at_once(serve, connect):
    def limited(body):
        return error(429, TOO_LARGE, Retry_After="60") if len(last_words(body)) > 4000 else None

    model = connect(serve("openai", MIRA, gate=limited))
    long, short = model.run_many(person(), [words(2000), TEXT])
    assert (long.error.kind, short.error) == ("too-long", None)
    assert "Limit 3000" in long.error.message
    assert model.run(person(split=True), words(2000)).error is None


def test_a_full_shared_cache_is_met_with_half_as_many_requests_at_once():
    active, company = set(), []

    async def room_for_two(number):
        active.add(number)
        await asyncio.sleep(0)
        company.append(count := len(active))
        await asyncio.sleep(0)
        active.remove(number)
        if count > 2:
            raise RequestError(500, "Context size has been exceeded.")
        return number

    async def send_all():
        limit = ConcurrencyLimit()
        return await asyncio.gather(*(limit.run(partial(room_for_two, n)) for n in range(8)))

    assert asyncio.run(send_all()) == list(range(8))
    assert company[:8] == [8] * 8
    assert max(company[8:]) <= 4
    assert company[-3:].count(2) >= 2


def test_a_document_that_fills_the_cache_alone_is_too_long(serve, connect):
    server = serve("prompt", gate=lambda body: last_words(body) != GREETING and CACHE_FULL)
    task = Task(Constraint.from_choices("ab"))
    assert connect(server, kind="llama-server").run(task, TEXT).error.kind == "too-long"
