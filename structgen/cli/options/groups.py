"""Options that commands share are declared once, as the fields of a dataclass."""

import dataclasses
import functools
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from structgen.cli.display import console
from structgen.cli.options.task_file import settings_from

_CONTEXT = "_context"
_VALUE_NAMES = {int: "N", float: "NUMBER", str: "TEXT", Path: "FILE"}


class Panel:
    """Declares options under one heading of --help."""

    def __init__(self, heading: str) -> None:
        self._heading = heading

    def __call__(self, names: str, text: str, **details: Any) -> Any:
        return typer.Option(*names.split(), help=text, rich_help_panel=self._heading, **details)


output_option = Panel("Output")


@dataclass(frozen=True)
class LogOptions:
    quiet: Annotated[bool, output_option("--quiet -q", "Say nothing but errors.")] = False
    verbose: Annotated[
        bool, output_option("--verbose -v", "Show llama.cpp's log, and tracebacks.")
    ] = False

    def __post_init__(self) -> None:
        console.verbosity.quiet, console.verbosity.verbose = self.quiet, self.verbose
        if self.verbose:
            logging.getLogger("structgen").setLevel(logging.DEBUG)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of the command's dataclass parameters as an option of its own."""
    parameters = _parameters(command)

    @functools.wraps(command)
    def invoke(**values: Any) -> None:
        if task_file := values.get("task"):
            values |= settings_from(task_file, values[_CONTEXT])
        _call(command, values)

    parameters.append(
        inspect.Parameter(_CONTEXT, inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    )
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if _is_group(parameter):
            flat += _parameters(parameter.annotation)
        else:
            _name_its_value(parameter)
            flat.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    return flat


def _name_its_value(parameter: inspect.Parameter) -> None:
    """Set the metavar, for which typer would show a Python type such as `<list[str]>`."""
    kind, declared = get_args(parameter.annotation)
    while inner := get_args(kind):
        kind = inner[0]
    if isinstance(declared, typer.models.OptionInfo) and declared.metavar is None:
        declared.metavar = _VALUE_NAMES.get(kind)


def _call(function: Callable[..., object], values: dict[str, Any]) -> object:
    arguments = {
        name: _call(parameter.annotation, values) if _is_group(parameter) else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)
