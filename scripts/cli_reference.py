"""Prints docs/cli.md, from the declarations that `--help` shows."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from textwrap import dedent
from typing import Any

import typer

from structgen.cli.app import build_app

_HEAD = """\
# Command reference

`make docs` generates this page from `--help`. Options that several commands share are listed once,
[at the end](#shared-options). `structgen --install-completion` sets up completion for your shell.
"""

_HEADINGS = ("Option", "Meaning", "Commands")

_Row = tuple[str, ...]


def reference() -> str:
    commands = dict(_commands(typer.main.get_command(build_app()), "structgen"))
    users: dict[tuple[str, _Row], list[str]] = defaultdict(list)
    for name, command in commands.items():
        for parameter in sorted(command.params, key=lambda each: each.opts[0].startswith("-")):
            if not parameter.hidden:
                users[parameter.rich_help_panel or "", _row(parameter, command)].append(name)
    shared: dict[str, list[_Row]] = defaultdict(list)
    own: dict[str, list[_Row]] = defaultdict(list)
    for (panel, row), names in users.items():
        if panel and len(names) > 1:
            shared[panel].append((*row, ", ".join(name.split()[-1] for name in names)))
        else:
            for name in names:
                own[name].append(row)
    parts = [_HEAD]
    for name, command in commands.items():
        parts += [f"## {name}\n", *_description(command), *_table(own[name])]
    parts.append("## Shared options\n")
    for panel, rows in shared.items():
        parts += [f"### {panel}\n", *_table(rows)]
    return "\n".join(parts)


def _commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _description(command: Any) -> Iterator[str]:
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        _, is_example, example = paragraph.partition("\b\n")
        yield f"```sh\n{dedent(example)}\n```\n" if is_example else f"{paragraph}\n"


def _row(parameter: Any, command: Any) -> _Row:
    spelling, meaning = parameter.get_help_record(typer.Context(command))
    meaning = re.sub(r"(\d+)<=x<=(\d+)", r"\1 to \2", meaning).replace("x>=", "at least ")
    return f"`{spelling.partition(' <')[0]}`", " ".join(meaning.split()).replace("<", "&lt;")


def _table(rows: list[_Row]) -> Iterator[str]:
    if rows:
        width = len(rows[0])
        table = [_HEADINGS[:width], ("---",) * width, *rows]
        lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in table)
        yield "".join(f"| {line} |\n" for line in lines)


if __name__ == "__main__":
    print(reference(), end="")
