"""`make accuracy`: score every labelled task in a folder, with and without help to the model."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from structgen import Constraint, Model, Task
from structgen.api.evaluate import evaluate, read_examples
from structgen.evaluation.scoring import Evaluation
from structgen.text import exact_json

_COLUMNS = ("Task", "Help", "Right (95% interval)", "Invented", "Wholly right", "AUROC", "Errors")


def main() -> None:
    arguments = _parser().parse_args()
    folders = sorted(path.parent for path in arguments.tasks.glob("*/dev.jsonl"))
    folders = [each for each in folders if each.name in (arguments.only or [each.name])]
    if not folders:
        raise SystemExit(
            f"No task was found: a task is a folder in {arguments.tasks} with dev.jsonl."
        )
    helps = {"both": (True, False), "on": (True,), "off": (False,)}[arguments.assist]
    shares: dict[bool, dict[str, float]] = {assist: {} for assist in helps}
    print(f"| {' | '.join(_COLUMNS)} | s a row |\n|---|---|{'--:|' * 6}")
    with Model.load(arguments.model, bulk=True) as model:
        for folder in folders:
            for assist in helps:
                task = _task(folder, arguments, assist=assist)
                found = evaluate(task, folder / "dev.jsonl", model, limit=arguments.rows)
                shares[assist][folder.name] = found.overall.share
                cells = [folder.name, "on" if assist else "off", *_cells(found)]
                print(f"| {' | '.join(cells)} |", flush=True)
                if arguments.records:
                    _keep(found, arguments.records / f"{folder.name}-{cells[1]}.jsonl")
    for assist, by_task in shares.items():
        worst = min(by_task, key=by_task.__getitem__)
        print(
            f"\n{'With' if assist else 'Without'} help: {fmean(by_task.values()):.0%} on average, "
            f"and {by_task[worst]:.0%} at worst ({worst})."
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tasks", type=Path, help="folders of dev.jsonl, and schema.json or labels.txt"
    )
    parser.add_argument("--model", default="small")
    parser.add_argument("--only", nargs="+", metavar="TASK")
    parser.add_argument("--rows", type=int, help="only the first rows of each task")
    parser.add_argument("--assist", choices=("both", "on", "off"), default="both")
    parser.add_argument("--examples", action="store_true", help="show each task's shots.jsonl")
    parser.add_argument("--calibrate", action="store_true")
    parser.add_argument("--records", type=Path, metavar="FOLDER", help="keep the records here")
    return parser


def constraint_of(folder: Path) -> Constraint:
    if (schema := folder / "schema.json").exists():
        return Constraint.from_schema(exact_json.loads(schema.read_text(encoding="utf-8")))
    labels = (folder / "labels.txt").read_text(encoding="utf-8")
    return Constraint.from_choices(filter(None, labels.splitlines()))


def _task(folder: Path, arguments: argparse.Namespace, *, assist: bool) -> Task:
    constraint, shots = constraint_of(folder), folder / "shots.jsonl"
    examples = read_examples(shots, constraint) if arguments.examples and shots.exists() else ()
    return Task(constraint, examples=examples, calibrate=arguments.calibrate, assist=assist)


def _cells(found: Evaluation) -> Iterator[str]:
    low, high = found.overall.interval
    yield f"{100 * found.overall.share:.0f} ({100 * low:.0f} to {100 * high:.0f})"
    yield f"{100 * found.invented:.0f}"
    yield f"{found.all_right} of {found.documents}"
    yield "" if found.auroc is None else f"{found.auroc:.2f}"
    yield str(sum(found.errors.values()))
    yield f"{found.seconds / found.documents:.1f}"


def _keep(found: Evaluation, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (f"{exact_json.dumps(record.to_json())}\n" for record in found.records)
    path.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
