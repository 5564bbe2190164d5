"""One unit of work: a file, an attachment, a row or a line."""

from dataclasses import dataclass

from structgen.errors import InputError
from structgen.records import Failure, Note
from structgen.text.exact_json import Json


@dataclass(frozen=True)
class Document:
    """One that could not be read has a `failure` and no text, so that it still gets a record.

    `input` is a row's own cells by column name, or a line's own text.
    """

    text: str
    source: str = ""
    input: Json = None
    notes: tuple[Note, ...] = ()
    failure: Failure | None = None


def failed(source: str, error: InputError | OSError, content: Json = None) -> Document:
    if isinstance(error, OSError):
        error = InputError(f"Reading failed: {error.strerror or error}.")
    return Document("", source, content, failure=Failure(error.kind, str(error)))
