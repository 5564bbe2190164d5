"""Imports Pydantic classes, and gives the schema of what they accept."""

import importlib
import importlib.util
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json

_STRICTER_THAN_PYDANTIC = re.compile("'format': '(date-time|time|duration)'")
_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(?:[^,:\n]+\.py|{_DOTTED}):{_DOTTED}")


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


def schema_of(model_class: Any) -> Json:
    """Return the schema of what a Pydantic class accepts. Raises ConstraintError."""
    name = getattr(model_class, "__name__", repr(model_class))
    if not _is_model(model_class):
        raise ConstraintError(
            f"{name} is not a Pydantic model.", hint="Derive it from Pydantic 2's BaseModel."
        )
    try:
        schema = model_class.model_json_schema()
        if _STRICTER_THAN_PYDANTIC.search(repr(schema)):
            return model_class.model_json_schema(schema_generator=_generator())
        return schema
    except Exception as error:
        raise ConstraintError(f"{name} has no JSON Schema: {error}") from error


def _generator() -> type:
    """Make a schema generator whose formats for times are those that Pydantic accepts.

    Pydantic's own names RFC 3339's formats, which demand a time zone even where the class forbids
    one, and refuse durations such as PT1.5S that Pydantic itself writes.
    """
    from pydantic.json_schema import GenerateJsonSchema

    def with_zone_rule(generated: Json, core: Any) -> Json:
        name, zone = generated.get("format"), core.get("tz_constraint")
        if name not in ("time", "date-time") or zone not in (None, "naive"):
            return generated
        return generated | {"format": f"{name}-local" if zone else f"iso-{name}"}

    class Generator(GenerateJsonSchema):
        def datetime_schema(self, schema: Any) -> Json:
            return with_zone_rule(super().datetime_schema(schema), schema)

        def time_schema(self, schema: Any) -> Json:
            return with_zone_rule(super().time_schema(schema), schema)

        def timedelta_schema(self, schema: Any) -> Json:
            generated = super().timedelta_schema(schema)
            return generated | {"format": "iso-duration"} if "format" in generated else generated

    return Generator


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
