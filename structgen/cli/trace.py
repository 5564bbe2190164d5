"""`--trace`: why the model said what it did, token by token."""

from structgen.cli import console
from structgen.engine.protocol import Completion, TokenCandidate


def show_trace(answer: Completion) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("step", "token", "logit", "grammar", "before", "after", ""):
        is_figure = heading in ("step", "logit", "before", "after")
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for number, step in enumerate(answer.steps, 1):
        if not step.candidates:
            text = _shown(answer.text[step.start : step.end]) if step.end > step.start else "(end)"
            table.add_row(str(number), text, "", "", "", "", "forced", style="cyan")
        for rank, candidate in enumerate(step.candidates):
            style = "bold green" if candidate.taken else "" if candidate.allowed else "red"
            table.add_row("" if rank else str(number), *_cells(candidate), style=style)
    for choice, score in sorted(answer.scores.items(), key=lambda scored: -scored[1]):
        taken = "taken" if choice == answer.text else ""
        table.add_row("", _shown(choice), f"{score:.2f}", "allowed", "", "", taken)
    console.stderr().print(table)


def _cells(candidate: TokenCandidate) -> tuple[str, ...]:
    return (
        _shown(candidate.text),
        f"{candidate.logit:.2f}",
        "allowed" if candidate.allowed else "masked",
        f"{candidate.before:.3f}",
        f"{candidate.after:.3f}" if candidate.allowed else "",
        "taken" if candidate.taken else "",
    )


def _shown(token: str) -> str:
    return console.printable(repr(token))
