"""Loads the schema that `--schema X` names: a file, JSON, a name, a class or the shorthand."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from structgen import bundled
from structgen.compiler.jsonschema.limits import MOST_VALUES
from structgen.constraints.sources.classes import import_class, names_class, schema_of
from structgen.constraints.sources.definitions import refuse_only_definitions, select
from structgen.constraints.sources.envelopes import unwrap
from structgen.constraints.sources.shorthand import expand
from structgen.errors import ConstraintError, UsageError
from structgen.text.exact_json import Json
from structgen.validation.files import parse_json, read_data

_URL = re.compile(r"[a-z][a-z0-9+.-]*://")
_PATH = re.compile(r"(?:\.{0,2}|~)/.*|[^,:]*\.(?:json|ya?ml|py)|[^\s,:|]*[/\\][^\s,:|]*", re.I)


@dataclass(frozen=True)
class LoadedSchema:
    """A schema, with the file (`base`) or the Pydantic class that it came from."""

    schema: Json
    base: Path | None = None
    model_class: type | None = None
    warnings: tuple[str, ...] = ()


def load_schema(
    argument: str, *, allow_code: bool = True, folder: Path | None = None
) -> LoadedSchema:
    """Load a file, inline JSON, a bundled name, a Pydantic class or the shorthand, in order.

    A relative path starts at `folder`. Without `allow_code`, naming a class is a UsageError.
    """
    path = _path(argument, folder)
    text = argument.strip()
    # Path's own methods raise for an argument that is too long to be a file's name.
    if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112
        return _from_file(path)
    file, fragment = split_pointer(argument)
    if fragment is not None and os.path.isfile(whole := _path(file, folder)):  # noqa: PTH113
        return _from_file(whole, fragment)
    if text.startswith(("{", "[", "'{")):
        schema = unwrap(parse_json(text, "The schema"))
        refuse_only_definitions(schema, None)
        return LoadedSchema(schema)
    if found := bundled.find("schemas", text):
        return _from_file(found)
    if names_class(text):
        if not allow_code:
            raise UsageError(
                f"{text} names Python code, which a shared file may not do.",
                hint=f"If you trust the code, pass --schema {text} on the command line.",
            )
        model_class = import_class(text, folder or Path())
        return LoadedSchema(schema_of(model_class), model_class=model_class)
    if fragment is not None and _PATH.fullmatch(file.strip()):
        text, path = file.strip(), _path(file, folder)
    _refuse_what_is_no_shorthand(text, path)
    schema, warnings = expand(argument)
    return LoadedSchema(schema, warnings=warnings)


def split_pointer(argument: str) -> tuple[str, str | None]:
    """Split `FILE#/POINTER` or `FILE#NAME` in two. The second part is None if there is no `#`."""
    file, mark, fragment = (
        argument.partition("#/") if "#/" in argument else argument.rpartition("#")
    )
    return (file, mark[1:] + fragment) if mark else (argument, None)


def _path(name: str, folder: Path | None) -> Path:
    return (folder or Path()) / os.path.expanduser(name)  # noqa: PTH111 (Path's can raise)


def _from_file(path: Path, fragment: str = "") -> LoadedSchema:
    if fragment in ("", "/"):
        schema = unwrap(read_data(path, most_values=MOST_VALUES))
        refuse_only_definitions(schema, path)
        return LoadedSchema(schema, path.absolute())
    # With a base of its own, the part is not taken for the whole file by a reference to that file.
    base = path.absolute().with_name(f"{path.name}#")
    return LoadedSchema(unwrap(select(read_data(path), fragment, path)), base)


def _refuse_what_is_no_shorthand(text: str, path: Path) -> None:
    names = bundled.names("schemas")
    if _URL.match(text):
        raise ConstraintError(
            f"{text} is an address, and schemas are never fetched.",
            hint="Download it, and give the file.",
        )
    if _PATH.fullmatch(text):
        nearby = [str(each) for each in _schema_files_beside(path)]
        raise ConstraintError(
            f"There is no schema file {text}.",
            hint=_suggestion(str(path), nearby) or _suggestion(path.stem, names),
        )
    if not re.search(r"[\s,:{(]", text):
        nearby = [each.name for each in _schema_files_beside(path)]
        raise ConstraintError(
            f'"{text}" is neither a schema file nor a bundled schema ({", ".join(names)}).',
            hint=_suggestion(text, names + nearby)
            or f"For one field, give its type too: '{text or 'name'} str'.",
        )


def _schema_files_beside(path: Path) -> list[Path]:
    try:
        return [each for each in path.parent.iterdir() if each.suffix in (".json", ".yaml", ".yml")]
    except (OSError, ValueError):
        return []


def _suggestion(text: str, candidates: list[str]) -> str | None:
    close = difflib.get_close_matches(text, candidates, 1, 0.75)
    return f"Did you mean {close[0]}?" if close else None
