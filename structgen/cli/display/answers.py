"""What is shown around an answer: the live view, `--stats` and `--trace`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from structgen.cli.display import console
from structgen.engine.protocol import Completion, TokenCandidate
from structgen.records import Record, Usage

_LIVE_LINES = 6


def show_stats(records: Sequence[Record], seconds: float) -> None:
    usage = sum((record.usage for record in records), Usage())
    print(
        f"{usage.prompt_tokens:,} prompt tokens and {usage.output_tokens:,} written in "
        f"{seconds:.2f} s ({usage.output_tokens / seconds:.1f} a second); "
        f"attempts: {usage.attempts}",
        file=sys.stderr,
    )


@contextmanager
def live_view(*, wanted: bool) -> Iterator[Callable[[str], None] | None]:
    """Show the last lines of the answer on a terminal as it grows, and erase them at the end."""
    if (
        not wanted
        or not sys.stderr.isatty()
        or console.verbosity.quiet
        or console.verbosity.verbose
    ):
        yield None
        return
    from rich.live import Live
    from rich.text import Text

    screen = console.stderr()

    def tail(text: str) -> Text:
        lines = console.printable(text[-screen.width * _LIVE_LINES :]).split("\n")
        return Text("\n".join(lines[-_LIVE_LINES:]), style="dim")

    with Live(tail("Reading…"), console=screen, transient=True, redirect_stdout=False) as live:
        yield lambda text: live.update(tail(text))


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
