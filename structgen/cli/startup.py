"""What the command line does to start quickly. A shell loop pays for each import on every call."""

import os
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

_NUMBERS = {int: re.compile(r"-?[0-9]{1,18}"), float: re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")}


class _NotPlainError(Exception):
    """A value needs typer's own conversion, perhaps only to be refused in its words."""


def convert_plain_values_directly(parameter: Any) -> None:
    """Have an option take plain texts, numbers and paths without typer's conversion.

    typer converts through Pydantic, whose import takes a fifth of the time of a short answer.
    """
    parameter.process_value = partial(_processed, parameter, parameter.process_value)


def skip_binding_wrappers() -> None:
    """Leave out the `Llama` class and its chat formats, which importing llama_cpp would load."""
    if "llama_cpp" not in sys.modules and (spec := find_spec("llama_cpp")):
        sys.modules["llama_cpp"] = module_from_spec(spec)


def _processed(parameter: Any, by_typer: Callable[..., Any], context: Any, value: Any) -> Any:
    kind = parameter.type_descriptor.annotation
    try:
        if value is None and not parameter.required:
            value = () if parameter.multiple or parameter.nargs == -1 else None
        elif kind == list[str] and value and isinstance(value, list | tuple):
            value = [_plain(str, each, parameter) for each in value]
        else:
            value = _plain(kind, value, parameter)
    except _NotPlainError:
        return by_typer(context, value)
    return parameter.callback(context, parameter, value) if parameter.callback else value


def _plain(kind: Any, value: Any, parameter: Any) -> Any:
    declared = parameter.type_descriptor.parameter_info
    if declared.parser:
        raise _NotPlainError
    if kind in (str, bool) and type(value) is kind:
        return value
    if kind is Path and isinstance(value, str) and os.access(value, os.R_OK):
        return Path(value)
    if kind in _NUMBERS and _NUMBERS[kind].fullmatch(str(value)):
        number = kind(value)
        is_too_low = declared.min is not None and number < declared.min
        if not is_too_low and (declared.max is None or number <= declared.max):
            return number
    raise _NotPlainError
