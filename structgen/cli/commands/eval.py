"""`structgen eval`: how often a task and a model are right."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.display.scores import accuracy_table, coverage_lines
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.cli.options.model import ModelOptions
from structgen.cli.options.output import check_output, write_output
from structgen.cli.options.task import TaskOptions
from structgen.text import exact_json

if TYPE_CHECKING:
    from structgen.evaluation.scoring import Evaluation

_rows, _prompt = Panel("Rows"), Panel("Prompt")

_LONGEST_VALUE = 50


def eval(
    options: TaskOptions,
    models: ModelOptions,
    log: LogOptions,
    labelled: Annotated[
        Path,
        typer.Argument(
            help="Labelled rows (CSV, XLSX or JSONL), or a batch's checked results.",
            metavar="LABELLED",
        ),
    ],
    prompt: Annotated[str | None, _prompt("--prompt -p", "The instruction.")] = None,
    limit: Annotated[int | None, _rows("--limit", "Score only the first N rows.", min=1)] = None,
    parallel: Annotated[
        int | None, _rows("--parallel", "Documents answered at once.", min=1, max=256)
    ] = None,
    as_json: Annotated[bool, output_option("--json", "Print the figures as JSON.")] = False,
    output: Annotated[
        Path | None,
        output_option("--output -o", "Keep each record here, as JSONL.", metavar="FILE"),
    ] = None,
) -> None:
    """Score a task against labelled documents, to choose a model and a prompt.

    \b
      structgen eval labelled.jsonl --schema invoice --model small
      structgen eval tickets.csv --choices teams.txt --examples shots.csv --calibrate
    """
    from structgen.api.evaluate import evaluate
    from structgen.cli.display.interaction import TerminalInteraction
    from structgen.cli.display.progress import ProgressDisplay

    task = options.build(prompt, models)
    if output:
        check_output(output, labelled, *options.files)
    with ProgressDisplay(prints_records=False) as display:
        evaluation = evaluate(
            task,
            labelled,
            models.spec(parallel=parallel),
            limit=limit,
            ocr=options.documents.ocr,
            encoding=options.documents.encoding,
            vision=options.documents.vision is not False,
            progress=display.callback,
            ui=TerminalInteraction(),
        )
    for warning in evaluation.warnings:
        console.notice(warning)
    if as_json:
        console.emit_json(evaluation.to_json())
    else:
        console.emit(console.printable("\n".join(_report(evaluation))))
    if output:
        lines = (f"{exact_json.dumps(record.to_json())}\n" for record in evaluation.records)
        write_output(output, "".join(lines))


def _report(evaluation: "Evaluation") -> list[str]:
    rows = [*evaluation.fields.items(), ("all fields", evaluation.overall)]
    lines = accuracy_table("field", rows)
    if evaluation.mistakes:
        lines += ["", "Commonest mistakes:"]
    for (field, gold, answer), count in evaluation.mistakes:
        lines.append(f"{count:>4}  {field}: {_clipped(answer)} for {_clipped(gold)}")
    errors = ", ".join(f"{count} {kind}" for kind, count in evaluation.errors.items()) or "none"
    documents, seconds = evaluation.documents, evaluation.seconds
    lines += [
        "",
        f"Wholly right: {evaluation.all_right} of {documents} documents. Errors: {errors}.",
        f"Invented: {evaluation.invented:.0%} of the values are for a field that the label "
        "leaves empty.",
    ]
    if evaluation.auroc is not None:
        lines.append(f"Confidence tells right from wrong with AUROC {evaluation.auroc:.2f}.")
    lines += coverage_lines(evaluation)
    rate = evaluation.usage.output_tokens / seconds
    lines.append(
        f"{evaluation.model}: {seconds / documents:.2f} s a document, {rate:.0f} tokens a second."
    )
    return lines


def _clipped(value: str) -> str:
    if value == "null":
        return "nothing"
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}…"
