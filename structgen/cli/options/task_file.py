"""`--task FILE`: a constraint and options in YAML, under their long names."""

import difflib
import re
from pathlib import Path
from typing import Any

import typer

from structgen.errors import UsageError
from structgen.text import exact_json
from structgen.text.exact_json import Json

TASK_FILE_VERSION = 1

# People share task files, so one may not choose what is read, written or sent elsewhere.
_FORBIDDEN = {"output", "force", "server", "server-kind", "ray", "input", "task", "corrections"}
_CONSTRAINTS = {"schema", "regex", "choice", "choices", "grammar", "tools"}
_FILES = {
    "schema",
    "choices",
    "grammar",
    "tools",
    "examples",
    "messages",
    "model",
    "lora",
    "mmproj",
}


def settings_from(path: Path, context: typer.Context) -> dict[str, Any]:
    """Read a task file's values by parameter name, less those that the command line sets."""
    parameters = _by_long_name(context.command)
    typed = {name for name, parameter in parameters.items() if _was_typed(parameter, context)}
    if typed & _CONSTRAINTS:
        typed |= _CONSTRAINTS
    settings: dict[str, Any] = {}
    entries = _read(path, context)
    if isinstance(entries.get("choices"), list | dict):
        from structgen.constraints.sources.choices import described_choices

        described = described_choices(entries.pop("choices"))
        entries["choice"] = list(described)
        if "choice" in parameters.keys() - typed:
            settings["choice_descriptions"] = [text or "" for text in described.values()]
    for name, value in entries.items():
        if name in parameters and name not in typed and value is not None:
            parameter = parameters[name]
            try:
                settings[parameter.name] = _convert(name, value, parameter, context, path.parent)
            except (typer.TyperException, ValueError) as error:
                raise UsageError(f"In {path}, `{name}` cannot be used: {error}") from error
    if "schema" in settings:
        settings["schema_is_shared"] = True
    return settings


def _read(path: Path, context: typer.Context) -> dict[str, Json]:
    from structgen.text.decoding import read_text
    from structgen.text.yaml_data import load_yaml

    try:
        content = load_yaml(read_text(path, what="task file"))
    except ValueError as error:
        raise UsageError(f"The task file {path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise UsageError(
            f"The task file {path} holds no options.",
            hint="Write one `name: value` a line, such as `schema: invoice`.",
        )
    entries = {str(key).lstrip("-").replace("_", "-"): value for key, value in content.items()}
    _check_version(entries.pop("version", TASK_FILE_VERSION), path)
    commands = getattr(context.find_root().command, "commands", {}).values()
    known = {name for command in commands for name in _by_long_name(command)} - _FORBIDDEN
    for name in entries:
        _check_name(name, known, path)
    return entries


def _check_version(version: Json, path: Path) -> None:
    """Accept our version as a number or as text, such as 1, 1.0, "1" or v1."""
    number = re.fullmatch(r"v?(\d{1,9})(?:\.0+)*", str(version).strip())
    if number and int(number[1]) > TASK_FILE_VERSION:
        raise UsageError(f"{path} is a task file of version {version}.", hint="Upgrade structgen.")
    if not number or int(number[1]) != TASK_FILE_VERSION:
        raise UsageError(
            f"In {path}, `version` is that of the task file's format, and {version} is not one.",
            hint=f"Write `version: {TASK_FILE_VERSION}`, or leave it out.",
        )


def _check_name(name: str, known: set[str], path: Path) -> None:
    if name in _FORBIDDEN:
        raise UsageError(
            f"A task file cannot set `{name}`, as {path} does.",
            hint=f"Give --{name} on the command line.",
        )
    if name not in known:
        near = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean `{near[0]}`?" if near else "Use the options' long names."
        raise UsageError(f"{path} sets `{name}`, which is not an option.", hint=hint)


def _by_long_name(command: Any) -> dict[str, Any]:
    return {
        spelling.removeprefix("--"): parameter
        for parameter in command.params
        for spelling in parameter.opts
        if (spelling.startswith("--") or spelling == "prompt") and not parameter.hidden
    }


def _was_typed(parameter: Any, context: typer.Context) -> bool:
    source = context.get_parameter_source(parameter.name)
    return source is not None and source.name == "COMMANDLINE"


def _convert(name: str, value: Json, parameter: Any, context: typer.Context, folder: Path) -> Any:
    """Convert a value as if it had been typed, so that it passes the same checks."""
    if name == "require":
        return [_requirement(item) for item in (value if isinstance(value, list) else [value])]
    if name == "schema" and isinstance(value, dict):
        return exact_json.dumps(value)
    if name == "logit-bias" and isinstance(value, dict):
        value = [f"{text}={bias}" for text, bias in value.items()]
    if name in _FILES and isinstance(value, str) and _exists(folder / value):
        value = str(folder / value)
    elif name == "schema" and isinstance(value, str):
        from structgen.constraints.sources.argument import split_pointer

        file, fragment = split_pointer(value)
        if file and fragment is not None and _exists(folder / file):
            value = f"{folder / file}#{fragment}"
    if parameter.multiple:
        items = value if isinstance(value, list) else [value]
        return parameter.process_value(context, [_as_typed(item) for item in items])
    return parameter.process_value(context, _as_typed(value))


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # An inline schema may be too long for a file's name.
        return False


def _as_typed(value: Json) -> str:
    if isinstance(value, dict | list):
        raise ValueError("it takes a single value; put quotes around text that has a colon.")
    return value if isinstance(value, str) else exact_json.dumps(value)


def _requirement(item: Json) -> object:
    from structgen.extraction.requirements import Requirement

    if not isinstance(item, dict):
        return Requirement(_as_typed(item))
    if "check" not in item or item.keys() - {"check", "message"}:
        raise ValueError("each is a jq expression, or has `check` and `message`.")
    message = item.get("message")
    return Requirement(_as_typed(item["check"]), message and _as_typed(message))
