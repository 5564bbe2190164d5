"""Trains a specialist on each task's pool.jsonl, and scores it on the task's dev.jsonl."""

import argparse
import tempfile
from itertools import chain, islice
from pathlib import Path

from benchmarks.accuracy import constraint_of
from structgen import Task, evaluate, learn
from structgen.evaluation.reliability import calibration_error


def main() -> None:
    arguments = _parser().parse_args()
    pools = sorted(arguments.tasks.glob("*/pool.jsonl"))
    folders = [
        each.parent for each in pools if each.parent.name in (arguments.only or [each.parent.name])
    ]
    if not folders:
        raise SystemExit(f"No folder in {arguments.tasks} has a pool.jsonl.")
    print("| Task | Rows | Right (95% interval) | Invented | Calibration error | Training |")
    print("|---|--:|--:|--:|--:|--:|")
    judged = []
    with tempfile.TemporaryDirectory() as scratch:
        for folder in folders:
            with (folder / "pool.jsonl").open("rb") as file:
                rows = list(islice(file, arguments.rows))
            pool = Path(scratch, "pool.jsonl")
            pool.write_bytes(b"".join(rows))
            model = (arguments.keep or Path(scratch)) / f"{folder.name}-{len(rows)}.gguf"
            report = learn(pool, model, constraint_of(folder), base=arguments.model)
            found = evaluate(Task(), folder / "dev.jsonl", model)
            judged += chain(*found.judged)
            low, high = found.overall.interval
            print(
                f"| {folder.name} | {len(rows)} | {100 * found.overall.share:.0f} "
                f"({100 * low:.0f} to {100 * high:.0f}) | {100 * found.invented:.0f} | "
                f"{found.calibration_error:.2f} | {report.training_seconds / 60:.1f} min |",
                flush=True,
            )
    print(f"\nCalibration error over all the tasks: {calibration_error(judged):.3f}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="folders of pool.jsonl and dev.jsonl")
    parser.add_argument("--model", default="tiny", help="the base")
    parser.add_argument("--only", nargs="+", metavar="TASK")
    parser.add_argument("--rows", type=int, help="only the first rows of each pool")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the specialists here")
    return parser


if __name__ == "__main__":
    main()
