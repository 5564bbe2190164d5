"""Runs one contender on one job, as a process of its own, and measures it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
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
    "floor": "floor",
}
BASELINE = "stock-chat"

_MODULES = {**PEERS, BASELINE: "stock_chat"}
_CHECKOUT = Path(__file__).parents[2]
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Trial:
    """`values` has None for a document with no valid answer, and is empty for the floor."""

    seconds: float
    megabytes: float
    values: list[Json]


@dataclass(frozen=True)
class Track:
    """What is the same for every contender. `peers` holds their environment and llama-server."""

    peers: Path
    threads: int
    max_tokens: int

    def batch(self, contender: str, job: Job, answers: Sequence[Json] = ()) -> Trial:
        """The floor reads `answers`. Nobody starts with a prompt cache."""
        with tempfile.TemporaryDirectory() as scratch:
            if contender not in OURS:
                return self._peer(contender, job, answers, Path(scratch))
            folder = Path(scratch, "documents")
            folder.mkdir()
            for index, row in enumerate(job.rows):
                (folder / f"{index:07}.txt").write_text(row.text, encoding="utf-8")
            arguments = ["batch", str(folder), *OURS[contender]]
            return self._ours(arguments, job, Path(scratch))

    def single(self, job: Job, scratch: Path) -> Trial:
        """`structgen run` on the first row, with the prompt cache that `scratch` has."""
        document = scratch / "document.txt"
        document.write_text(job.rows[0].text, encoding="utf-8")
        return self._ours(["run", "--input", str(document), "--details"], job, scratch)

    def _ours(self, arguments: list[str], job: Job, scratch: Path) -> Trial:
        command = [
            *(sys.executable, "-m", "structgen", *arguments, "--model", str(job.model)),
            *("--threads", str(self.threads), "--max-tokens", str(self.max_tokens)),
            *("--schema" if job.is_json else "--choices", str(job.constraint_file)),
            *(("--examples", str(job.write_shots(scratch))) if job.shots else ()),
        ]
        some_failed, none_valid = 1, 5
        seconds, megabytes, output = _measured(command, scratch, (0, some_failed, none_valid))
        records = [exact_json.loads(line) for line in output.split("\n") if line]
        if len(records) != len(job.rows):
            raise ModelError(f"structgen gave {len(records)} records for {len(job.rows)} rows.")
        records.sort(key=lambda record: record["source"])
        return Trial(seconds, megabytes, [record["value"] for record in records])

    def _peer(self, contender: str, job: Job, answers: Sequence[Json], scratch: Path) -> Trial:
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
        )
        path = scratch / "order.json"
        path.write_text(exact_json.dumps(asdict(order)), encoding="utf-8")
        module = f"benchmarks.peers.{_MODULES[contender]}"
        command = [str(self.peers / "venv/bin/python"), "-m", module, str(path)]
        seconds, megabytes, output = _measured(command, scratch, (0,))
        return Trial(seconds, megabytes, [_value(text, job) for text in exact_json.loads(output)])


def _value(text: str, job: Job) -> Json:
    try:
        return exact_json.loads(text) if job.is_json else text
    except ValueError:
        return None


def _measured(command: list[str], scratch: Path, fine: Sequence[int]) -> tuple[float, float, str]:
    """Wall seconds, the peak megabytes of the largest process in its tree, and its stdout."""
    stdout, stderr = scratch / "stdout", scratch / "stderr"
    environment = {
        **os.environ,
        "STRUCTGEN_PROMPT_CACHE": str(scratch / "prompts"),
        "PYTHONPATH": str(_CHECKOUT),
    }
    with stdout.open("wb") as out, stderr.open("wb") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in fine:
        said = stderr.read_text(errors="replace")[-2000:]
        raise ModelError(f"{' '.join(command)} ended with {process.returncode}:\n{said}")
    return seconds, usage.ru_maxrss * _RSS_UNIT / 2**20, stdout.read_text(encoding="utf-8")
