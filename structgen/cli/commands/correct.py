"""`structgen correct`: stores a person's corrections with a batch's results."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, Panel
from structgen.errors import InputError
from structgen.text.exact_json import Json, shown

_table = Panel("Edited table")
_LINES_SHOWN = 20


def correct(
    log: LogOptions,
    results: Annotated[Path, typer.Argument(help="An output of `batch`.", metavar="RESULTS")],
    file: Annotated[
        Path | None,
        typer.Argument(
            help="An edited CSV or XLSX of the table, or the review page's download. "
            "Else RESULTS itself.",
            metavar="[FILE]",
        ),
    ] = None,
    checked: Annotated[
        bool, _table("--checked", "You read every row, so the unchanged values are right too.")
    ] = False,
    locale: Annotated[
        str | None, _table("--locale", "How to read 1.234 and 03/04/2026, such as de_DE.")
    ] = None,
    encoding: Annotated[
        str | None, _table("--encoding", "How to read a CSV that is not Unicode.", metavar="NAME")
    ] = None,
) -> None:
    """Store corrections, so that every export and rerun has them.

    \b
      structgen correct invoices.csv invoices-edited.xlsx
      structgen correct invoices.csv --checked
    """
    from structgen.api.results import correct
    from structgen.batch.summary import counted

    report = correct(results, file, checked=checked, locale=locale, encoding=encoding)
    for source, field, before, after in report.changes[:_LINES_SHOWN]:
        console.notice(f"{source}: {field}: {_spelled(before)} -> {_spelled(after)}")
    if more := len(report.changes[_LINES_SHOWN:]):
        console.notice(f"and {more:,} more")
    documents = counted(len({change.source for change in report.changes}), "document")
    said = f"{counted(len(report.changes), 'value')} corrected in {documents}"
    said = said if report.changes else "No value was changed"
    said += f"; {counted(report.checked, 'document')} checked." if report.checked else "."
    console.notice(f"{said} {report.output} is up to date." if report.output else said)
    for warning in report.warnings:
        console.notice(warning)
    if report.changes and not report.checked:
        console.notice("If you read every row, --checked lets eval and learn use them all.")
    for problem in report.problems[:_LINES_SHOWN]:
        console.report(InputError(problem))
    if more := len(report.problems[_LINES_SHOWN:]):
        console.report(InputError(f"{counted(more, 'more row')} could not be used."))
    if report.problems:
        raise typer.Exit(1)


def _spelled(value: Json) -> str:
    return "nothing" if value is None else shown(value, 50)
