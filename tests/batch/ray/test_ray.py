"""A real Ray on this machine. Stdin is the input, so the batch lasts until the test has acted."""

import contextlib
import inspect
import ipaddress
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time

import pytest

from structgen.batch.ray.connection import SUPPRESSED_SERVICES
from tests.batch.running import PATIENCE_SECONDS, finished, wait_for_results
from tests.batch.scripted import put, records_in

ray = pytest.importorskip("ray", reason="install the ray extra")
psutil = pytest.importorskip("psutil", reason="Ray brings it")

DEADLY, REFUSED, UNMET = 666, 13, 17
READINGS = {
    "limits.py": f"DEADLY, REFUSED = {DEADLY}, {REFUSED}",
    "readings.py": """import os, limits, pydantic
class Reading(pydantic.BaseModel):
    level: int
    @pydantic.field_validator("level")
    def check(cls, level):
        if level == limits.DEADLY:
            os._exit(1)
        assert level != limits.REFUSED, "unlucky"
        return level
""",
}


def family(process):
    """Each process that the batch has started, with its command line."""
    found = {}
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found[child] = " ".join(child.cmdline())
    return found


def named(process, title, count):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        found = [
            child for child, command in family(process).items() if title in command.split(" ")[0]
        ]
        if len(found) == count:
            return found
        time.sleep(0.1)
    pytest.fail(f"There never were {count} of {title}.")


def send(process, lines):
    print(*lines, sep="\n", file=process.stdin, flush=True)


def assert_ended(children):
    deadline = time.monotonic() + PATIENCE_SECONDS
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, child.cmdline()
                time.sleep(0.1)


def assert_keeps_to_this_machine(children):
    assert not any("dashboard.py" in command for command in children.values())
    hosts = set()
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            ends = (end for each in child.net_connections() for end in (each.laddr, each.raddr))
            hosts |= {end.ip.removeprefix("::ffff:") for end in ends if end}
    assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts


def test_every_document_comes_once_though_workers_die_and_the_files_are_gone(
    start, tiny, folder, tmp_path
):
    put(folder, READINGS)
    model, output = shutil.copy(tiny, folder / "mine.gguf"), tmp_path / "t.jsonl"
    task = ("--schema", "readings.py:Reading", "--verbatim", "--require", f".level != {UNMET}")
    cluster = ("--ray", "local", "--ray-workers", 2, "--threads", 1, "--parallel", 2)
    process = start(
        *("batch", "-", "--lines", *task, "--retries", 0, *cluster, "-m", model, "-o", output),
        cwd=folder,
        env={**os.environ, "STRUCTGEN_CACHE": str(tmp_path / "cache")},
    )
    levels = [*range(10, 22), DEADLY, *range(22, 25)]
    send(process, (f"The level is {level}" for level in levels[:12]))
    wait_for_results(process, output, 2)
    workers = named(process, "ray::RayWorker", 2)
    assert_keeps_to_this_machine(children := family(process))
    shutil.rmtree(folder)
    workers[0].kill()
    send(process, (f"The level is {level}" for level in levels[12:]))
    _, said = process.communicate(timeout=PATIENCE_SECONDS)

    assert process.returncode == 1, said
    assert "2 workers" in said and said.count("Sending the model") == 1
    records = records_in(output.read_text())
    assert [record["source"] for record in records] == [f"stdin#{n}" for n in range(1, 17)]
    assert {record["model"] for record in records} == {str(model)}
    causes = {DEADLY: "3 workers died", REFUSED: "unlucky", UNMET: "is not met"}
    for level, record in zip(levels, records, strict=True):
        if level in causes:
            assert causes[level] in record["error"]["message"]
        else:
            assert record["value"] == {"level": level}
    assert_ended(children)


def test_a_cluster_that_is_gone_stops_the_batch_and_one_machine_can_finish_it(
    start, cli, hybrid, tmp_path
):
    put(tmp_path, {"a.txt": "".join(f"line {number}\n" for number in range(70))})
    output = tmp_path / "t.jsonl"
    command = ("batch", tmp_path / "a.txt", "-", "--lines", "--choice", "a", "--choice", "b")
    command += ("--calibrate", "--model", hybrid, "--output", output)
    watchful = {**os.environ, "RAY_health_check_period_ms": "100"}
    process = start(*command, "--ray", "local", "--ray-workers", 1, "--threads", 1, env=watchful)
    wait_for_results(process, output, 70)
    before, children = finished(output), family(process)
    for child in named(process, "raylet", 1) + named(process, "ray::RayWorker", 1):
        child.kill()
    send(process, ["one more"])
    assert process.wait(PATIENCE_SECONDS) == 3
    said = process.stderr.read()
    assert "Ray cluster" in said and "same command" in said and "Traceback" not in said
    assert len(records_in(output.read_text())) == 70
    assert_ended(children)
    with contextlib.closing(sqlite3.connect(f"{output}.structgen")) as store:
        assert store.execute("SELECT count(*) FROM memos").fetchone() == (1,)
    assert "answered 1 " in cli(*command, stdin="one more").stderr
    assert before.items() < finished(output).items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ray", "head-node"], "HOST:PORT"),
        (["--ray", "local", "--server", "localhost:1"], "together"),
        (["--ray-workers", 2], "needs --ray"),
    ],
)
def test_a_slip_is_refused_before_anything_starts(cli, options, message):
    done = cli("batch", "-", *options, stdin="one")
    assert done.returncode == 2 and message in done.stderr


def test_an_address_where_nothing_listens_is_an_error_with_the_cause(cli, hybrid):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = cli("batch", "-", "--ray", address, "--model", hybrid, stdin="one")
    assert done.returncode == 3 and address in done.stderr and "refused" in done.stderr


def test_the_private_names_of_ray_that_a_local_cluster_replaces_still_exist():
    from ray._private.node import Node

    assert all(callable(getattr(Node, name, None)) for name in SUPPRESSED_SERVICES)
    assert '"_temp_dir"' in inspect.getsource(ray.init)


def test_without_ray_the_error_says_what_to_install():
    hidden = "import sys; sys.modules['ray'] = None; import structgen.__main__"
    command = [sys.executable, "-c", hidden, "batch", "-", "--ray", "local"]
    done = subprocess.run(command, input="one", capture_output=True, text=True)
    assert done.returncode == 2 and "pip install '.[ray]'" in done.stderr
