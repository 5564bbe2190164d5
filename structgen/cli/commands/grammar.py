"""`structgen grammar`: print the GBNF of a constraint, or what enforces each keyword."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.groups import LogOptions
from structgen.cli.options.output import check_output, write_output

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.explanation import Explanation

_WIDEST_ALIGNED = 60


def grammar(
    constraint: ConstraintOptions,
    log: LogOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it here.", metavar="FILE")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say instead what enforces each keyword.")
    ] = False,
) -> None:
    """Print the grammar of a constraint, as GBNF that stock llama.cpp loads."""

    compiled = constraint.require()
    if not explain:
        for at, why in compiled.unenforced.items():
            console.notice(f"The grammar does not hold {at or 'all of the pattern'}: {why}.")
    text = _table(compiled.explain()) if explain else compiled.gbnf
    if output is None:
        console.emit(text, end="")
    else:
        check_output(output, *constraint.files)
        write_output(output, text)


def _table(rows: "list[Explanation]") -> str:
    """Lay out the explanations one a line, unwrapped, so that a pointer can be copied whole."""
    from rich.cells import cell_len

    cells = [("KEYWORD", "HELD", "HOW OR WHY")]
    cells += [(console.printable(at) or "(all)", status, detail) for at, status, detail in rows]
    first = min(max(cell_len(at) for at, _, _ in cells), _WIDEST_ALIGNED)
    second = max(len(status) for _, status, _ in cells)
    return "".join(
        f"{at}{' ' * (first - cell_len(at))}  {status:{second}}  {detail}".rstrip() + "\n"
        for at, status, detail in cells
    )
