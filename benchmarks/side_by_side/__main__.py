"""Times whole jobs, structgen's beside its peers', on the same GGUF, prompts and cores."""

import argparse
import json
import platform
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path

from benchmarks.side_by_side.contenders import OURS, PEERS, Track
from benchmarks.side_by_side.jobs import LAYOUT, load_job, task_names, word_job
from benchmarks.side_by_side.races import Races
from benchmarks.side_by_side.results import Race
from structgen.engine.machine import usable_cores
from structgen.errors import StructgenError, UsageError
from structgen.models.names import WeightType

RACES = {
    "batch": Races.batch,
    "release": Races.release,
    "single": Races.single,
    "growth": Races.growth,
    "baseline": Races.baseline,
}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    add, everyone = parser.add_argument, [*OURS, *PEERS]
    add("tasks", type=Path, help=f"a folder of folders, each with {LAYOUT}")
    add("--peers", type=Path, required=True, help="where `make bench` has built them")
    add("--jobs", nargs="+", metavar="NAME:EXAMPLES", help="by default every task, with none")
    add("--models", nargs="+", default=["tiny", "small"], metavar="NAME")
    add(
        "--races",
        nargs="+",
        choices=[*RACES, "word", "build"],
        default=["batch", "release", "single", "word"],
    )
    add("--contenders", nargs="+", choices=everyone, default=everyone, help="in the batch race")
    add("--types", nargs="+", choices=[*WeightType], default=[], help="also in the release race")
    add("--rows", type=_positive, help="take only the first of each task")
    add("--growth-rows", type=_positive, default=20, help="the growth race's smaller batch")
    add("--repeats", type=_positive, default=3)
    add("--threads", type=_positive, default=usable_cores())
    add("--max-tokens", type=_positive, default=256, help="the longest answer, for everyone")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    return parser.parse_args()


def _run(arguments: argparse.Namespace) -> Iterator[Race]:
    if not (names := task_names(arguments.tasks)):
        raise UsageError(
            f"{arguments.tasks} has no tasks.", hint=f"Each is a folder with {LAYOUT}."
        )
    track = Track(arguments.peers.absolute(), arguments.threads, arguments.max_tokens)
    races = Races(
        track, arguments.contenders, arguments.repeats, arguments.growth_rows, arguments.types
    )
    on_jobs = [RACES[name] for name in arguments.races if name in RACES]
    spellings = (arguments.jobs or names) if on_jobs else []
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [
            load_job(arguments.tasks.absolute(), spelling, model, arguments.rows, Path(scratch))
            for model, spelling in product(arguments.models, spellings)
        ]
        for job, race in product(jobs, on_jobs):
            yield race(races, job)
        for model in arguments.models if "word" in arguments.races else ():
            yield races.word(word_job(model, Path(scratch)))
    if "build" in arguments.races:
        yield races.build()


def main() -> None:
    arguments = _arguments()
    machine = f"{platform.system()} {platform.machine()}, {arguments.threads} threads"
    print(f"{machine}\n", flush=True)
    finished = []
    try:
        for race in _run(arguments):
            print(race.table(), flush=True)
            finished.append(asdict(race))
            if arguments.json:
                figures = {"version": 1, "machine": machine, "races": finished}
                arguments.json.write_text(json.dumps(figures, indent=1))
    except StructgenError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
