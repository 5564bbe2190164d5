"""The benchmark's harness, on a task of two rows. No figure of time is judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.side_by_side.contenders import Trial
from benchmarks.side_by_side.jobs import Job, Row
from benchmarks.side_by_side.results import Race, Result


@pytest.fixture
def bench(tmp_path, tiny):
    """This checkout stands in for the release."""
    task = tmp_path / "tasks/lights"
    task.mkdir(parents=True)
    (tmp_path / "release").symlink_to(Path(__file__).parents[2])
    schema = {"type": "object", "properties": {"colour": {"enum": ["red"]}}, "required": ["colour"]}
    (task / "schema.json").write_text(json.dumps(schema))
    rows = [json.dumps({"text": each, "gold": {"colour": each}}) for each in ("red", "green")]
    (task / "dev.jsonl").write_text("\n".join(rows))
    (task / "shots.jsonl").write_text(rows[0])

    def bench(*arguments):
        command = [sys.executable, "-m", "benchmarks.side_by_side", task.parent, *arguments]
        command += ["--peers", tmp_path, "--models", tiny, "--threads", "1", "--repeats", "1"]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=Path(__file__).parents[2]
        )

    return bench


def test_each_contender_is_run_and_scored_on_the_same_rows(bench, tmp_path):
    figures, contenders = tmp_path / "figures.json", ("structgen", "stock", "floor-tuned")
    result = bench(
        *(
            "--jobs",
            "lights:1",
            "--races",
            "batch",
            "release",
            "--json",
            figures,
            "--contenders",
            *contenders,
        )
    )
    assert result.returncode == 0, result.stderr
    race, release = json.loads(figures.read_text())["races"]
    scores = {each["name"]: each["accuracy"] for each in race["results"]}
    assert scores == {"structgen": 0.5, "stock": 0.5, "floor-tuned": None}
    assert [each["accuracy"] for each in release["results"]] == [0.5, 0.5]


def test_an_unknown_job_is_told_the_known_ones(bench):
    result = bench("--jobs", "light:1")
    assert (result.returncode, "of lights" in result.stderr) == (1, True)


def test_the_table_gives_medians_ranges_and_ratios():
    job = Job("", Path(), Path("labels.txt"), (), (Row("", "a", "", 0), Row("", "b", "", 0)))
    ours = Result.of("ours", job, [Trial(seconds, 100, ["a", "b"]) for seconds in (1, 9, 2)])
    theirs = Result.of("theirs", job, [Trial(5, 300, ["a", None], 7)] * 3)
    rows = [line.split("|")[1:-1] for line in Race("", [ours, theirs]).table().splitlines()[-2:]]
    assert [[cell.strip() for cell in row] for row in rows] == [
        ["ours", "2.00", "1.00 to 9.00", "1.00", "1.00 to 1.00", "", "100", "100.0%", "0"],
        ["theirs", "5.00", "5.00 to 5.00", "2.50", "0.56 to 5.00", "7.00", "300", "50.0%", "1"],
    ]
