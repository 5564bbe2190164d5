"""Loads the schema that `--schema X` names: a file, JSON, a name, a class or the shorthand."""

import difflib
import importlib
import importlib.util
import os
import re
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from structgen import bundled
from structgen.constraints.sources.envelopes import unwrap
from structgen.constraints.sources.shorthand import expand
from structgen.errors import ConstraintError, UsageError
from structgen.text.exact_json import Json
from structgen.validation.files import parse_json, read_data

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(?:[^,:\n]+\.py|{_DOTTED}):{_DOTTED}")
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
    path = (folder or Path()) / os.path.expanduser(argument)  # noqa: PTH111 (Path's can raise)
    text = argument.strip()
    # Path's own methods raise for an argument that is too long to be a file's name.
    if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112
        return _from_file(path)
    if text.startswith(("{", "[", "'{")):
        return LoadedSchema(unwrap(parse_json(text, "The schema")))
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
    _refuse_what_is_no_shorthand(text, path)
    schema, warnings = expand(argument)
    return LoadedSchema(schema, warnings=warnings)


def _from_file(path: Path) -> LoadedSchema:
    return LoadedSchema(unwrap(read_data(path)), path.absolute())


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
    if not re.search(r"[\s,:]", text):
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


def names_class(text: str) -> bool:
    """Whether a text has the form `module:Class` or `file.py:Class`."""
    return _REFERENCE.fullmatch(text) is not None


def import_class(reference: str, folder: Path) -> type:
    """Import a class, from a module that may lie in `folder`. Raises ConstraintError."""
    source, _, name = reference.rpartition(":")
    try:
        with redirect_stdout(sys.stderr):  # Stdout is the answer's alone.
            found: object = _import(source, folder)
    except (Exception, SystemExit) as error:
        unknown = isinstance(error, ModuleNotFoundError) and error.name == source
        raise ConstraintError(
            f"{source} cannot be imported: {type(error).__name__}: {error}.",
            hint=f"For a field and its description, write '{source}: {name}'." if unknown else None,
        ) from error
    for step in name.split("."):
        if not hasattr(found, step):
            models = [key for key, each in vars(found).items() if _is_model(each)]
            known = ", ".join(model for model in models if model != "BaseModel")
            raise ConstraintError(
                f"{source} has no class {name}.", hint=f"It has {known}." if known else None
            )
        found = getattr(found, step)
    if not isinstance(found, type):
        raise ConstraintError(f"{reference} is not a class.")
    return found


def schema_of(model_class: type) -> Json:
    """Return the schema of what a Pydantic class accepts. Raises ConstraintError."""
    name = getattr(model_class, "__name__", repr(model_class))
    if not _is_model(model_class):
        raise ConstraintError(
            f"{name} is not a Pydantic model.", hint="Derive it from Pydantic 2's BaseModel."
        )
    try:
        return model_class.model_json_schema()  # type: ignore[attr-defined]
    except Exception as error:
        raise ConstraintError(f"{name} has no JSON Schema: {error}") from error


def _is_model(candidate: object) -> bool:
    return isinstance(candidate, type) and hasattr(candidate, "model_json_schema")


def _import(source: str, folder: Path) -> ModuleType:
    if not source.endswith(".py"):
        _search_also(folder)
        return importlib.import_module(source)
    path = (folder / Path(source).expanduser()).resolve(strict=True)
    _search_also(path.parent)
    # Under its own name the class can be pickled, unless another module has that name.
    namesake = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    if namesake and namesake.origin == str(path):
        return importlib.import_module(path.stem)
    spec = importlib.util.spec_from_file_location(f"_schema_{path.stem.replace('.', '_')}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search_also(folder: Path) -> None:
    """Add a folder to the end of the path, where a user's file cannot hide a library."""
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)
