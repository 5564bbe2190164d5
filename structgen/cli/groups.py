"""Options that commands share are declared once, as the fields of a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer

from structgen.cli.task_file import settings_from

_CONTEXT = "_context"


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of the command's dataclass parameters as an option of its own."""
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
            flat.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    return flat


def _call(function: Callable[..., object], values: dict[str, Any]) -> object:
    arguments = {
        name: _call(parameter.annotation, values) if _is_group(parameter) else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)
