"""Documents with their right answers, for examples and for scoring."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from structgen.documents.document import Document
from structgen.documents.reader import DocumentReader
from structgen.documents.sources import SourceResolver
from structgen.documents.tables.columns import Columns, MissingColumnError, Row, find_name, nested
from structgen.documents.tables.reading import table_in
from structgen.documents.tables.rows import cell_text
from structgen.documents.tables.streams import LineDecoder
from structgen.errors import FailureKind, InputError
from structgen.text.exact_json import Json

_log = logging.getLogger("structgen")

_SOURCES = ("_source", "source")
_OF_A_BATCH = ("_confidence", "_notes", "_error")
_SHAPE = 'Each row needs "gold", and "text" or "source".'


@dataclass(frozen=True)
class LabelledDocument:
    """A document and its right answer, `gold`.

    With `from_cells`, the leaves of `gold` are a spreadsheet's strings, yet to be given types.
    """

    document: Document
    gold: Json
    from_cells: bool = False
    line: str = ""


def read_labelled(
    path: Path, reader: DocumentReader, *, folder: Path | None = None, columns: Sequence[str] = ()
) -> list[LabelledDocument]:
    """Read a labelled file. An InputError gives the line of the first row that cannot be used.

    Sources are relative to `folder`, or else to the file. `columns` make the text of a source
    that is a row.
    """
    decoder = LineDecoder(reader.encoding)
    try:
        rows = list(table_in(path, Columns(("text", *_SOURCES), needs=any), decoder))
    except (InputError, MissingColumnError) as error:
        raise InputError(f"{path}: {error.message}", hint=error.hint) from None
    if not rows:
        raise InputError(f"{path} has no labelled rows.", hint=_SHAPE, kind=FailureKind.EMPTY)
    for note in decoder.notes_on(cell_text(cell) for row in rows for cell in row.cells.values()):
        _log.warning("%s: %s", path, note.message)
    resolver = SourceResolver(reader, folder or path.parent, columns)
    labelled = []
    for row in rows:
        try:
            labelled.append(_labelled(row, f"{path.name}#{row.place}", resolver))
        except InputError as error:
            where = f"{path}, {'line' if row.is_json or row.error else 'row'} {row.place}"
            raise InputError(f"{where}: {error.message}", hint=error.hint) from None
    return labelled


def _labelled(row: Row, own_source: str, resolver: SourceResolver) -> LabelledDocument:
    if row.error:
        raise row.error
    cells = dict(row.cells)
    text = cell_text(_take(cells, "text"))
    # Beside `_source`, which a batch wrote, `source` is one of the fields.
    source = cell_text(_take(cells, next((n for n in _SOURCES if find_name(n, cells)), "source")))
    if not text and not source:
        raise InputError("The row has no text and no source.", hint=_SHAPE)
    gold = _gold(cells, row.is_json)
    document = Document(text, source or own_source) if text else resolver.find(source)
    if document.failure:
        raise InputError(f"{source}: {document.failure.message}")
    return LabelledDocument(document, gold, not row.is_json, row.place)


def _take(cells: dict[str, Json], column: str) -> Json:
    name = find_name(column, cells)
    return None if name is None else cells.pop(name)


def _gold(cells: dict[str, Json], is_json: bool) -> Json:
    if find_name("gold", cells):
        return _take(cells, "gold")
    fields = {name: cell for name, cell in cells.items() if name not in _OF_A_BATCH}
    if is_json or not fields:
        raise InputError('The row has no "gold".', hint=_SHAPE)
    return nested(fields)
