"""A server that is busy, slow, picky or dead."""

import json
import threading
import time
from email.utils import formatdate

import pytest

from structgen import Task
from structgen.engine.protocol import Sampling
from structgen.engine.server.connection import pause_asked
from structgen.errors import ModelError
from tests.support.mock_server import Raw, Text, error, last_words


def test_parallel_requests_are_in_flight_at_once_and_no_more(serve, connect):
    together, inside, counts = threading.Barrier(3, timeout=60), set(), []

    def meet(body):
        inside.add(last_words(body))
        together.wait()
        counts.append(len(inside))
        together.wait()
        inside.remove(last_words(body))
        return last_words(body)

    records = connect(serve("prompt", meet), parallel=3).run_many(Task(), list("abcdef"))
    assert [record.value for record in records] == list("abcdef")
    assert counts == [3] * 6


@pytest.mark.parametrize("trouble", [Raw(502, "<h1>Bad Gateway</h1>"), Text("Ha", finish=None)])
def test_trouble_that_passes_costs_no_answer(serve, connect, trouble):
    assert connect(serve("prompt", trouble, trouble, "ok")).run(Task(), "a").value == "ok"


def test_a_document_is_not_blamed_for_an_outage_that_has_just_ended(serve, connect):
    down = [error(503, "Restarting.")] * 4
    server = serve("prompt", "ok", gate=lambda body: down and down.pop())
    assert connect(server, kind="prompt").run(Task(), "a").value == "ok"


def test_no_request_is_sent_before_retry_after_is_over(serve, connect):
    times = []
    busy = error(429, "Slow down.", Retry_After="0.3")
    server = serve("prompt", busy, "ok", gate=lambda body: times.append(time.monotonic()))
    assert connect(server, kind="prompt").run(Task(), "a").value == "ok"
    assert times[1] - times[0] >= 0.3


def test_retry_after_may_be_a_date_or_nonsense():
    in_an_hour = formatdate(time.time() + 3600, usegmt=True)
    assert pause_asked({"retry-after": in_an_hour}) == pytest.approx(3600, abs=600)
    assert pause_asked({"retry-after": "soon"}) is None


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(429, "Daily limit.", Retry_After="86400"), "pause of 86,400 s"),
        (Raw(429, {"error": {"message": "No credit.", "code": "insufficient_quota"}}), "No credit"),
    ],
)
def test_a_limit_that_will_not_lift_soon_stops_the_work(serve, connect, reply, said):
    with pytest.raises(ModelError, match=said):
        connect(serve("prompt", reply)).run(Task(), "a")


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_refusal_of_one_document_is_that_record_s_error(serve, connect, status):
    server = serve("prompt", lambda body: "ok" if last_words(body) != "b" else error(status, "No."))
    records = list(connect(server).run_many(Task(), ["a", "b", "c"]))
    assert [record.error and record.error.kind for record in records] == [None, "server", None]
    assert f"HTTP {status}: No." in records[1].error.message


@pytest.mark.parametrize("kind", [None, "openai"])
@pytest.mark.parametrize(
    ("status", "hint"),
    [(400, "`name`"), (401, "STRUCTGEN_API_KEY"), (404, "/v1"), (503, "running")],
)
def test_a_refusal_of_everything_is_the_server_s_error(serve, connect, kind, status, hint):
    server = serve("prompt", gate=lambda body: error(status, "No."))
    with pytest.raises(ModelError, match=hint):
        connect(server, kind=kind).run(Task(), "a")


def test_a_slow_answer_times_out_and_a_hung_server_stops_the_work(serve, connect):
    server = serve("prompt", lambda body: server.released.wait() and "late")
    task = Task(sampling=Sampling(timeout=0.05))
    assert connect(server, kind="prompt").run(task, "a").error.kind == "timeout"
    model = connect(server, kind="prompt", connecting=0.5)
    server.is_hung = True
    with pytest.raises(ModelError, match="silent"):
        model.run(task, "a")


def test_a_server_that_dies_keeps_the_answers_that_it_gave(serve, connect):
    server = serve("prompt", "ok")
    records = connect(server, parallel=1).run_many(Task(), ["a", "b"])
    assert next(records).value == "ok"
    server.close()
    with pytest.raises(ModelError, match="cannot be reached"):
        next(records)


def test_a_batch_goes_on_from_where_its_server_failed(serve, cli, tmp_path):
    (tmp_path / "notes.txt").write_text("a\nb\nc\nd\n")
    server = serve("prompt", last_words)
    server.gate = lambda body: len(server.asked) > 2 and error(401, "The key has expired.")
    batch = ("batch", "notes.txt", "--lines", "--parallel", 1, "--output", "out.jsonl")

    def values():
        return [json.loads(line)["value"] for line in (tmp_path / "out.jsonl").open()]

    stopped = cli(*batch, "--server", server.url, cwd=tmp_path)
    assert (stopped.returncode, values()) == (3, ["a", "b"])
    assert "The same command does what is left" in stopped.stderr

    server.gate, server.seen = None, []
    assert cli(*batch, "--server", server.url, cwd=tmp_path).returncode == 0
    assert (values(), list(map(last_words, server.asked))) == (list("abcd"), ["c", "d"])

    forgot = cli(*batch, cwd=tmp_path)
    assert (forgot.returncode, "Give the same --server" in forgot.stderr) == (2, True)

    other = serve("prompt", "other")
    assert cli(*batch, "--server", other.url, cwd=tmp_path).returncode == 0
    assert values() == ["other"] * 4
