"""`structgen text`: print the text of a document, as the model would be given it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.documents import OcrOptions
from structgen.cli.options.groups import LogOptions
from structgen.errors import InputError

if TYPE_CHECKING:
    from structgen.documents.document import Document
    from structgen.documents.reader import DocumentReader


def text(
    documents: OcrOptions,
    log: LogOptions,
    file: Annotated[
        str, typer.Argument(help="A file, a record's source, or - for stdin.", metavar="FILE")
    ],
    column: Annotated[
        list[str] | None, typer.Option(help="A column that holds a row's text; repeat it.")
    ] = None,
) -> None:
    """Print the text that the model would be given. A record's spans count its characters.

    \b
      structgen text invoice.pdf
      structgen text 'mail.eml!invoice.pdf'
      structgen text 'tickets.csv#12' --column body
    """
    with documents.reader() as reader:
        document, attachments = _read(reader, file, column or [])
    if failure := document.failure:
        raise InputError(f"{document.source}: {failure.message}", kind=failure.kind)
    console.emit(document.text)
    for note in document.notes:
        console.notice(note.message)
    for source in () if document.is_collection else attachments:
        console.notice(f"An attachment is a document of its own: {source}")


def _read(reader: "DocumentReader", file: str, columns: list[str]) -> tuple["Document", list[str]]:
    from structgen.documents.sources import SourceResolver

    if file == "-":
        document, *attached = reader.read_bytes(sys.stdin.buffer.read(), "stdin")
        return document, [attachment.source for attachment in attached]
    library = SourceResolver(reader, Path(), columns)
    document = library.find(file)
    if columns and document.input is None and not document.failure:
        console.notice(f"--column applies to one row, such as '{file}#2'. This is the whole file.")
    return document, library.attachments(file)
