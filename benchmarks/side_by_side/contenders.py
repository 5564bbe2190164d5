"""Runs one contender on one job, as a process of its own, and measures it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from benchmarks.peers.order import Order
from benchmarks.side_by_side.jobs import Job
from structgen.errors import ModelError
from structgen.text import exact_json
from structgen.text.exact_json import Json

OURS = {"structgen": (), "plain-loop": ("--parallel", "1")}
PEERS = {
    "stock": "stock",
    "outlines": "outlines_on_binding",
    "llama-server": "llama_server",
    "llama-server-tuned": "llama_server",
    "floor": "floor",
    "floor-tuned": "floor",
}
BASELINE = "stock-chat"
CHECKOUT = Path(__file__).parents[2]

_MODULES = {**PEERS, BASELINE: "stock_chat", "bare": "bare"}
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_SOME_FAILED, _NONE_VALID = 1, 5


@dataclass(frozen=True)
class Trial:
    """One timed process. `values` has None for a document with no valid answer."""

    seconds: float
    megabytes: float
    values: Sequence[Json] = ()
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class Track:
    """What is the same for every contender.

    `peers` holds Outlines' environment, llama-server, and an earlier release of structgen.
    """

    peers: Path
    threads: int
    max_tokens: int

    @property
    def release(self) -> Path:
        return self.peers / "release"

    def batch(self, contender: str, job: Job, answers: Sequence[Json] = ()) -> Trial:
        """Answer all the job's rows, with no prompt cache. The floor only reads `answers`."""
        if contender in OURS:
            return self.our_batch(CHECKOUT, job, [*self._same_file(job), *OURS[contender]])
        with tempfile.TemporaryDirectory() as scratch:
            trial, output = self._peer(contender, job, answers, Path(scratch))
        return replace(trial, values=[_value(text, job) for text in exact_json.loads(output)])

    def our_batch(self, checkout: Path, job: Job, options: Sequence[str]) -> Trial:
        """Run `structgen batch` on a folder of the job's rows, from one checkout's code."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "documents")
            folder.mkdir()
            for index, row in enumerate(job.rows):
                (folder / f"{index:07}.txt").write_text(row.text, encoding="utf-8")
            return self._ours(checkout, ["batch", str(folder), *options], job, Path(scratch))

    def single(self, job: Job, scratch: Path) -> Trial:
        """Run `structgen run` on the first row, with the prompt cache that `scratch` has."""
        document = scratch / "document.txt"
        document.write_text(job.rows[0].text, encoding="utf-8")
        arguments = ["run", "--input", str(document), "--details", *self._same_file(job)]
        return self._ours(CHECKOUT, arguments, job, scratch)

    def one_word(self, checkout: Path, job: Job) -> Trial:
        """Ask the question of a job from `word_job`, as a user would."""
        choices = [word for choice in job.choices for word in ("--choice", choice)]
        arguments = ["--model", job.model_name, *choices, job.rows[0].text]
        with tempfile.TemporaryDirectory() as scratch:
            return self._structgen(checkout, arguments, Path(scratch))[0]

    def bare(self, job: Job) -> Trial:
        """Time llama.cpp's own calls for the first row's first token."""
        with tempfile.TemporaryDirectory() as scratch:
            trial, output = self._peer("bare", job, (), Path(scratch))
        return Trial(float(output), trial.megabytes)

    def _same_file(self, job: Job) -> list[str]:
        return ["--model", str(job.model), "--max-tokens", str(self.max_tokens)]

    def _structgen(self, checkout: Path, arguments: list[str], scratch: Path) -> tuple[Trial, str]:
        command = [sys.executable, "-m", "structgen", *arguments, "--threads", str(self.threads)]
        return measure(command, scratch, checkout, fine=(0, _SOME_FAILED, _NONE_VALID))

    def _ours(self, checkout: Path, arguments: list[str], job: Job, scratch: Path) -> Trial:
        arguments = [
            *arguments,
            "--schema" if job.is_json else "--choices",
            str(job.constraint_file),
        ]
        arguments += ["--examples", str(job.write_shots(scratch))] if job.shots else []
        trial, output = self._structgen(checkout, arguments, scratch)
        records = [exact_json.loads(line) for line in output.split("\n") if line]
        if len(records) != len(job.rows):
            raise ModelError(f"structgen gave {len(records)} records for {len(job.rows)} rows.")
        records.sort(key=lambda record: record["source"])
        return replace(trial, values=[record["value"] for record in records])

    def _peer(
        self, contender: str, job: Job, answers: Sequence[Json], scratch: Path
    ) -> tuple[Trial, str]:
        shots = map(exact_json.loads, job.shots)
        # Where structgen has given no answer, the right one stands in.
        known = zip(job.rows, answers or [None] * len(job.rows), strict=True)
        order = Order(
            model=str(job.model),
            threads=self.threads,
            context=max(row.prompt_tokens for row in job.rows) + self.max_tokens,
            max_tokens=self.max_tokens,
            schema=job.schema,
            choices=job.choices,
            examples=[(shot["text"], job.written(shot["gold"])) for shot in shots],
            documents=[row.text for row in job.rows],
            prompts=[row.prompt for row in job.rows],
            answers=[job.written(row.gold if value is None else value) for row, value in known],
            llama_server=str(self.peers / "server/bin/llama-server"),
            tuned_cache=job.cache_type if contender.endswith("-tuned") else None,
        )
        path = scratch / "order.json"
        path.write_text(exact_json.dumps(asdict(order)), encoding="utf-8")
        python = str(self.peers / "venv/bin/python") if contender == "outlines" else sys.executable
        return measure(
            [python, "-m", f"benchmarks.peers.{_MODULES[contender]}", str(path)], scratch
        )


def _value(text: str, job: Job) -> Json:
    try:
        return exact_json.loads(text) if job.is_json else text
    except ValueError:
        return None


def measure(
    command: list[str],
    scratch: Path,
    checkout: Path = CHECKOUT,
    *,
    fine: Sequence[int] = (0,),
    settings: Mapping[str, str] | None = None,
) -> tuple[Trial, str]:
    """Run a command, and return its stdout with its time and the peak of its largest process."""
    stdout, stderr = scratch / "stdout", scratch / "stderr"
    environment = {
        **os.environ,
        "STRUCTGEN_PROMPT_CACHE": str(scratch / "prompts"),
        "PYTHONPATH": str(checkout),
        **(settings or {}),
    }
    with stdout.open("wb") as out, stderr.open("wb") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=environment, cwd=checkout
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in fine:
        said = stderr.read_text(errors="replace")[-2000:]
        raise ModelError(f"{' '.join(command)} ended with {process.returncode}:\n{said}")
    megabytes, cpu_seconds = usage.ru_maxrss * _RSS_UNIT / 2**20, usage.ru_utime + usage.ru_stime
    return Trial(seconds, megabytes, (), cpu_seconds), stdout.read_text(encoding="utf-8")
