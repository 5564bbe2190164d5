import resource
import signal
from functools import partial

import pytest

from structgen.text.exact_json import loads
from tests.batch.running import PATIENCE_SECONDS, finished, wait_for_results
from tests.batch.scripted import csv_rows, put

LINES = 60


@pytest.fixture
def arguments(hybrid, tmp_path):
    """Answers are drawn at random, so one that was done twice would show. Stdin comes last, and
    while it is held open the batch cannot end before it is stopped."""
    put(tmp_path, {"a.txt": "".join(f"line {number}\n" for number in range(LINES))})
    task = ("--regex", "[a-z]{12}", "--temperature", "5", "--parallel", "2", "--no-cache")
    return ["batch", tmp_path / "a.txt", "-", "--lines", *task, "--model", hybrid]


def limit_files(size):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


def in_table(output):
    return [(row["_source"], row["answer"]) for row in csv_rows(output)]


def assert_finishes_the_rest(cli, arguments, output):
    before = finished(output)
    done = cli(*arguments, "--output", output)
    assert done.returncode == 0, done.stderr
    assert f"answered {LINES - len(before)} " in done.stderr
    rows = in_table(output)
    assert [source for source, _ in rows] == [f"a.txt#{n}" for n in range(1, LINES + 1)]
    assert before and before.items() <= set(rows)
    assert {path.name for path in output.parent.iterdir()} == {"a.txt", "t.csv", "t.csv.structgen"}


def test_a_second_run_is_refused_and_after_kill_9_the_same_command_finishes(
    start, cli, arguments, tmp_path
):
    output = tmp_path / "t.csv"
    process = start(*arguments, "--output", output)
    wait_for_results(process, output, 5)
    process.send_signal(signal.SIGSTOP)
    second = cli(*arguments, "--output", output, "--force")
    assert second.returncode == 4 and "in use" in second.stderr
    process.kill()
    process.wait()
    assert not output.exists()
    assert_finishes_the_rest(cli, arguments, output)


@pytest.mark.parametrize(("stop", "after"), [(signal.SIGINT, 5), (signal.SIGTERM, LINES)])
def test_a_stopped_batch_writes_what_is_finished(start, cli, arguments, tmp_path, stop, after):
    output = tmp_path / "t.csv"
    process = start(*arguments, "--output", output)
    wait_for_results(process, output, after)
    process.send_signal(stop)
    assert process.wait(PATIENCE_SECONDS) == 128 + stop
    said = process.stderr.read()
    assert "same command" in said and "Traceback" not in said
    assert dict(in_table(output)) == finished(output)
    assert_finishes_the_rest(cli, arguments, output)


def test_after_a_full_disk_the_same_command_finishes(start, cli, arguments, tmp_path):
    output = tmp_path / "t.csv"
    process = start(*arguments, "--output", output, preexec_fn=limit_files(300_000))
    assert process.wait(PATIENCE_SECONDS) == 4
    assert "disk has room" in process.stderr.read()
    assert len(finished(output)) < LINES
    assert_finishes_the_rest(cli, arguments, output)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.sqlite"])
def test_a_disk_that_fills_while_writing_leaves_the_old_file_whole(start, scripted, tmp_path, name):
    put(tmp_path, {"in/a.txt": "a line\n" * 99, "out/" + name: "old"})
    scripted.run(tmp_path / "in", lines=True)
    export = ("export", scripted.output, "--force", "--output", tmp_path / "out" / name)
    process = start(*export, preexec_fn=limit_files(1000))
    assert process.wait(PATIENCE_SECONDS) == 4
    said = process.stderr.read()
    assert "Cannot write" in said and "Traceback" not in said
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]


def test_each_line_is_answered_as_it_arrives_and_a_closed_pipe_ends_quietly(start, hybrid):
    process = start("batch", "-", "--lines", "--regex", "[ab]", "--model", hybrid, "--quiet")
    for number in (1, 2):
        print(f"line {number}", file=process.stdin, flush=True)
        record = loads(process.stdout.readline())
        assert (record["source"], record["input"]) == (f"stdin#{number}", f"line {number}")
    process.stdout.close()
    print("line 3", file=process.stdin, flush=True)
    assert (process.wait(PATIENCE_SECONDS), process.stderr.read()) == (141, "")
