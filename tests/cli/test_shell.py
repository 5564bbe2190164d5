"""The command as a shell runs it: in a loop, and with a stream closed."""

import shlex
import subprocess
import sys

import pytest

STRUCTGEN = f"{shlex.quote(sys.executable)} -m structgen"
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's /proc.")


def shell(script, folder):
    (folder / "lines.txt").write_text("one\ntwo\n")
    return subprocess.run(
        ["sh", "-c", script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("script", "is_told"),
    [
        ('while read -r line; do RUN "$line"; done < lines.txt', True),
        pytest.param('cat lines.txt | while read -r x; do RUN "$x"; done', True, marks=ON_LINUX),
        ("cat lines.txt | RUN Classify; true", False),
        ("RUN Classify < lines.txt; true", False),
    ],
)
def test_only_a_loop_is_told_that_its_lines_became_the_document(hybrid, tmp_path, script, is_told):
    run = f"{STRUCTGEN} -m {shlex.quote(str(hybrid))} --choice a --show-prompt"
    ran = shell(script.replace("RUN", run), tmp_path)
    assert "two" in ran.stdout
    assert ("--no-stdin" in ran.stderr) == is_told


def test_a_closed_stdout_is_an_error_of_output(tmp_path):
    ran = shell(f"{STRUCTGEN} text lines.txt >&-", tmp_path)
    assert (ran.returncode, ran.stderr.splitlines()) == (
        4,
        ["error: Cannot write to stdout: Bad file descriptor."],
    )


def test_with_stderr_closed_an_error_stays_out_of_stdout(tmp_path):
    ran = shell(f"{STRUCTGEN} text missing.txt 2>&-", tmp_path)
    assert (ran.returncode, ran.stdout) == (4, "")
