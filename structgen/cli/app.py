"""Builds the Typer application, and finds the command that a command line means."""

import difflib
import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Annotated, Any

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import with_groups
from structgen.cli.startup import convert_plain_values_directly
from structgen.errors import UsageError, naming_flags

# Each is a module of `commands`, with a function or a Typer of subcommands under the same name.
COMMANDS = (
    "run",
    "check",
    "sample",
    "grammar",
    "text",
    "batch",
    "eval",
    "correct",
    "export",
    "review",
    "learn",
    "repair",
    "models",
)

_HELP = ["-h", "--help"]
_OWN_OPTIONS = (*_HELP, "--version", "--install-completion", "--show-completion")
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


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_structgen,
        context_settings={"help_option_names": _HELP},
        pretty_exceptions_enable=False,
    )
    for name in names:
        command = getattr(import_module(f"structgen.cli.commands.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(with_groups(command))
    return app


@naming_flags()
def dispatch(arguments: list[str]) -> int:
    """Run a command line and return its exit code. Failures are raised."""
    root = typer.main.get_command(build_app(_commands_needed(arguments)))
    for parameter in _parameters_of(root):
        convert_plain_values_directly(parameter)
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""  # typer would show `--many <bool>`, as if it took a value.
    if _COMPLETION_VARIABLE in os.environ:
        root.main(prog_name="structgen")
    # Command.main would hide a closed pipe and SIGTERM behind exit codes of its own.
    try:
        with root.make_context("structgen", _with_command(arguments, root)) as context:
            root.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except (typer.Abort, EOFError):
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        failed = getattr(error, "ctx", None)
        hint = f"See `{failed.command_path if failed else 'structgen'} --help`."
        if "extra argument" in error.format_message():
            hint = f"Put quotes around a text that has spaces. {hint}"
        raise UsageError(error.format_message(), hint=hint) from error
    return 0


def _commands_needed(arguments: list[str]) -> Iterable[str]:
    """Choose the commands to import. Help, completion and a task file's check need them all."""
    first = next(iter(arguments), "help")
    has_task_file = any(word.startswith("--task") for word in arguments)
    if first in ("help", *_OWN_OPTIONS) or has_task_file or _COMPLETION_VARIABLE in os.environ:
        return COMMANDS
    if first in COMMANDS:
        return [first]
    return ["run"] if first.startswith("-") else ["run", "models"]


def _parameters_of(command: Any) -> Iterator[Any]:
    """Yield the parameters of a command and of its subcommands, --help among them."""
    yield from command.get_params(typer.Context(command, help_option_names=_HELP))
    for inner in getattr(command, "commands", {}).values():
        yield from _parameters_of(inner)


def _with_command(arguments: list[str], root: Any) -> list[str]:
    first, *rest = arguments or ["help"]
    if first == "help" and (not rest or rest[0] in COMMANDS):
        return [*rest, "--help"]
    if arguments == ["models"]:
        return [first, "--help"]
    if first in COMMANDS or first in _OWN_OPTIONS:
        return arguments
    if first.startswith("-"):
        _refuse_late_command(arguments, root.commands["run"])
    else:
        _refuse_near_miss(first, root.commands["models"])
    return ["run", *arguments]


def _refuse_late_command(arguments: list[str], run: Any) -> None:
    options = (each for each in run.params if not getattr(each, "is_flag", True))
    take_values = {spelling for option in options for spelling in option.opts}
    words = iter(arguments)
    for word in words:
        if word in take_values:
            next(words, None)
        elif word in COMMANDS:
            raise UsageError(
                f"The command comes before its options: `structgen {word} …`.",
                hint=f"To give that word to the model, use `structgen run … {word}`.",
            )
        elif word == "--" or not word.startswith("-"):
            return


def _refuse_near_miss(word: str, models: Any) -> None:
    elsewhere = {"version": "--version"} | {name: f"models {name}" for name in models.commands}
    near = difflib.get_close_matches(word.lower(), COMMANDS, 1, cutoff=0.75)
    if meant := elsewhere.get(word) or next(iter(near), None):
        raise UsageError(
            f"There is no command {word!r}. Did you mean `structgen {meant}`?",
            hint=f"To give that word to the model, use `structgen run {word}`.",
        )
