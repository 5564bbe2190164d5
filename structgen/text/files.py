"""The small files that set up a task: schemas, grammars, choices and the like."""

from pathlib import Path

from structgen.errors import InputError
from structgen.text.decoding import decode

_LARGEST_MB = 64


def read_text(path: Path | str, *, what: str) -> str:
    """The text of a file in any common encoding. An InputError calls it `what`: "schema file".

    A pipe is read too, which is what a shell makes of `<(command)`.
    """
    subject = f"The {what} {path}"
    try:
        with Path(path).open("rb") as file:
            data = file.read((_LARGEST_MB << 20) + 1)
    except OSError as error:
        raise cannot_open(subject, Path(path), error) from None
    if len(data) > _LARGEST_MB << 20:
        raise InputError(
            f"{subject} is over the limit of {_LARGEST_MB} MB.", hint="Check that it is the file."
        )
    try:
        return decode(data)
    except InputError:
        raise InputError(f"{subject} is not text.", hint="Save it as plain UTF-8 text.") from None


def cannot_open(subject: str, path: Path, error: OSError) -> InputError:
    """The system's refusal in plain words. `subject` begins the sentence."""
    if isinstance(error, FileNotFoundError):
        if path.is_symlink():
            return InputError(f"{subject} is a link to nothing.", hint="Mend or remove the link.")
        return InputError(f"{subject} does not exist.", hint=_near_miss(path) or "Check the path.")
    if isinstance(error, IsADirectoryError):
        return InputError(f"{subject} is a folder.", hint="Name a file inside it.")
    if isinstance(error, PermissionError):
        return InputError(f"{subject} may not be read.", hint="Check its permissions.")
    return InputError(f"{subject} cannot be read: {(error.strerror or str(error)).lower()}.")


def _near_miss(path: Path) -> str | None:
    from difflib import get_close_matches

    try:
        names = [neighbour.name for neighbour in path.parent.iterdir()]
    except OSError:
        return None
    close = get_close_matches(path.name, names, n=1, cutoff=0.8)
    return f"Did you mean {path.parent / close[0]}?" if close else None
