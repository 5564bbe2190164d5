"""`structgen learn`: labelled rows to a small specialist model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.documents import OcrOptions
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.cli.options.model import THREADS_HELP
from structgen.engine.machine import MOST_THREADS

if TYPE_CHECKING:
    from structgen.learning.report import LearningReport

_rows, _training = Panel("Rows"), Panel("Training")


def learn(
    constraint: ConstraintOptions,
    documents: OcrOptions,
    log: LogOptions,
    labelled: Annotated[
        list[Path],
        typer.Argument(
            help="Labelled rows, as for `eval`, or a batch's results.", metavar="LABELLED..."
        ),
    ],
    output: Annotated[Path, output_option("--output -o", "The model to write.", metavar="FILE")],
    unchecked: Annotated[
        bool, _rows("--unchecked", "Also learn from a batch's answers that nobody has checked.")
    ] = False,
    locale: Annotated[
        str | None, _rows("--locale", "How to read 1.234 and 03/04/2026, such as de_DE.")
    ] = None,
    base: Annotated[
        str,
        _training(
            "--base --model -m",
            "The model to start from: tiny, small, medium, or Llama safetensors.",
            metavar="NAME",
        ),
    ] = "tiny",
    seed: Annotated[
        int, _training("--seed", "Chooses the held-back rows and the order.", min=0)
    ] = 0,
    ctx_size: Annotated[
        int | None, _training("--ctx-size", "Leave out rows of more tokens.", min=16)
    ] = None,
    threads: Annotated[
        int | None,
        _training("--threads", THREADS_HELP, min=1, max=MOST_THREADS),
    ] = None,
    no_gpu: Annotated[bool, _training("--no-gpu", "Train on the CPU.")] = False,
    offline: Annotated[bool, _training("--offline", "Never fetch a model.")] = False,
    as_json: Annotated[bool, output_option("--json", "Print the figures as JSON.")] = False,
) -> None:
    """Train a small model on your labels. After a stop, the same command goes on.

    \b
      structgen learn books.csv -o invoices.gguf
      structgen learn labelled.jsonl --choices teams.txt -m small -o teams.gguf
      structgen batch next-month/ -m invoices.gguf -o next.csv
    """
    from structgen.api.learn import learn
    from structgen.cli.display.interaction import TerminalInteraction
    from structgen.cli.display.progress import TrainingDisplay

    with TrainingDisplay() as display:
        report = learn(
            labelled,
            output,
            constraint.build(),
            base=base,
            unchecked=unchecked,
            seed=seed,
            locale=locale,
            ocr=documents.ocr,
            encoding=documents.encoding,
            ctx_size=ctx_size,
            threads=threads,
            gpu=not no_gpu,
            offline=offline,
            progress=display.show,
            ui=TerminalInteraction(),
        )
    if as_json:
        console.emit_json(report.to_json())
    else:
        console.emit(console.printable("\n".join(_report(report))))


def _report(report: "LearningReport") -> list[str]:
    from structgen.cli.display.scores import accuracy_table, coverage_lines

    measure = "agreement" if report.is_agreement else "accuracy"
    rows = [(report.base, report.before.overall), (report.output.name, report.after.overall)]
    lines = [f"On the {report.after.documents:,} rows that were held back:"]
    lines += accuracy_table("model", rows, measure)
    if errors := report.after.errors:
        counts = ", ".join(f"{count} {kind}" for kind, count in errors.items())
        lines.append(f"The specialist failed on some: {counts}.")
    if report.is_agreement:
        lines.append("These figures are agreement with the model that gave the answers, not truth.")
    if not report.is_better:
        lines.append(
            f"The specialist is no better than {report.base}. Check the labels, add more rows, "
            "or try a larger base with --model."
        )
    elif not report.is_clearly_better:
        lines.append("The specialist did better, but on so few rows that may be chance.")
    return [*lines, *coverage_lines(report.after), f"Use it with --model {report.output}"]
