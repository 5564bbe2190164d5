"""Reads schemas and other data from JSON and YAML files."""

import json
import re
from pathlib import Path

from structgen.errors import ConstraintError, InputError
from structgen.text.decoding import read_text
from structgen.text.exact_json import Json, loads
from structgen.validation.drafts import translate_gemini, translate_nullable

_EXCERPT = 30
_FENCED = re.compile(r"\s*```\w*(\n.*\n)```\s*", re.DOTALL)


def read_referenced(path: Path, most_values: int | None = None) -> Json:
    """Read the document that a `$ref` names, in its own layout. Raises ConstraintError."""
    if not path.is_file():
        raise ConstraintError(f"There is no schema file {path}.")
    return translate_nullable(translate_gemini(read_data(path, most_values=most_values)))


def read_data(path: Path, *, what: str = "schema file", most_values: int | None = None) -> Json:
    """Read a JSON or YAML file. Its suffix tells which, or else its first character.

    YAML is slow to read, so it is refused as soon as it proves to have over `most_values`.
    """
    try:
        text = read_text(path, what=what)
    except InputError as error:
        raise ConstraintError(error.message, hint=error.hint) from None
    if pasted := _FENCED.fullmatch(text):
        text = pasted[1]
    if not text.strip():
        raise ConstraintError(f"The {what} {path} is empty.")
    suffix = path.suffix.lower()
    if suffix == ".json" or (suffix not in (".yaml", ".yml") and text.lstrip()[0] in "{["):
        return parse_json(text, f"The {what} {path}")

    from structgen.text.yaml_data import TooManyValuesError, load_yaml

    try:
        return load_yaml(text, most_values)
    except TooManyValuesError:
        raise ConstraintError(
            f"The {what} {path} is too large: it holds more than {most_values:,} values.",
            hint=f"Split it into smaller schemas, or name one part of it, as {path}#/POINTER.",
        ) from None
    except ValueError as error:
        raise ConstraintError(f"The {what} {path} is not valid YAML: {error}.") from None


def parse_json(text: str, subject: str) -> Json:
    """Parse JSON, or raise a ConstraintError about `subject` with the place and a hint."""
    try:
        return loads(text)
    except json.JSONDecodeError as error:
        rest = text[error.pos : error.pos + _EXCERPT].partition("\n")[0]
        raise ConstraintError(
            f"{subject} is not valid JSON: line {error.lineno}, column {error.colno}: "
            f"{error.msg.removesuffix(' at')}{f', at {rest}' if rest else ''}.",
            hint=_json_hint(text[: error.pos].rstrip(), text[error.pos :]),
        ) from None
    except ValueError as error:
        raise ConstraintError(f"{subject} is not valid JSON: {error}.") from None


def _json_hint(before: str, after: str) -> str | None:
    if (before[-1:] + after.lstrip())[:2] in (",}", ",]") or after[:1] == ",":
        return "JSON allows no comma after the last item."
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments; a .yaml file may have them."
    if after.startswith(("True", "False", "None")):
        return "JSON spells these true, false and null."
    if after.startswith(("'", "“", "”")) or after[:1].isalpha():
        return 'JSON needs straight double quotes ("); in a shell, put single ones around it all.'
    return None
