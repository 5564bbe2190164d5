"""The commands, and which of them a command line means."""

import difflib
import os
from importlib import import_module
from typing import Annotated

import typer

from structgen.cli import console
from structgen.cli.groups import with_groups
from structgen.errors import UsageError

# Each is a module here that holds a function, or a Typer of subcommands, under the same name.
COMMANDS = (
    "run",
    "check",
    "sample",
    "grammar",
    "text",
    "batch",
    "eval",
    "export",
    "review",
    "repair",
    "models",
)

_OWN_OPTIONS = ("-h", "--help", "--version", "--install-completion", "--show-completion")
_COMPLETION_VARIABLE = "_STRUCTGEN_COMPLETE"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        console.emit(f"structgen {version('structgen')}")
        raise typer.Exit


def _structgen(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Structured output from a local language model. Exit 0 means the answer is valid.

    With no command, `run` is meant:

    \b
      structgen --schema incident "Kafka publish failed after 3 retries"
      structgen --choice yes --choice no "Is water wet?"
      structgen batch invoices/ --schema invoice --output invoices.csv
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_structgen,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        command = getattr(import_module(f"structgen.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(with_groups(command))
    return app


def dispatch(arguments: list[str]) -> int:
    """Runs a command line and returns its exit code. Failures are raised."""
    root = typer.main.get_command(build_app())
    if _COMPLETION_VARIABLE in os.environ:
        root.main(prog_name="structgen")
    # Command.main would hide a closed pipe and SIGTERM behind exit codes of its own.
    try:
        with root.make_context("structgen", _with_command(arguments)) as context:
            root.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except (typer.Abort, EOFError):
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        failed = getattr(error, "ctx", None)
        hint = f"See `{failed.command_path if failed else 'structgen'} --help`."
        raise UsageError(error.format_message(), hint=hint) from error
    return 0


def _with_command(arguments: list[str]) -> list[str]:
    if not arguments or arguments == ["help"]:
        return ["--help"]
    first = arguments[0]
    if first in COMMANDS or first in _OWN_OPTIONS:
        return arguments
    if first.startswith("-"):
        return ["run", *arguments]
    if near := difflib.get_close_matches(first.lower(), COMMANDS, 1, cutoff=0.75):
        raise UsageError(
            f"There is no command {first!r}. Did you mean `structgen {near[0]}`?",
            hint=f"To give that word to the model, use `structgen run {first}`.",
        )
    return ["run", *arguments]
