"""Reads a batch's table as a spreadsheet has saved it, and finds the cells that were changed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from structgen.batch.edits.applying import BadRow, Edit, FieldEdits
from structgen.batch.edits.reformatting import Notation
from structgen.batch.edits.sheets import AnswerAssembler, BadCellError, SavedSheet, lists_within
from structgen.batch.export.tables import column_names, own_cells, shown_value
from structgen.batch.store.corrections import Corrector
from structgen.batch.store.results import Results, StoredResult
from structgen.batch.table_schema import Steps, TableSchema
from structgen.compiler.jsonschema.expectations import Expectation
from structgen.documents.tables.columns import Columns, MissingColumnError, Row, find_name
from structgen.documents.tables.reading import table_in
from structgen.documents.tables.rows import cell_text
from structgen.documents.tables.streams import LineDecoder
from structgen.errors import InputError, InvalidAnswerError
from structgen.records import NoteKind, Record
from structgen.text.exact_json import Json
from structgen.text.json_values import leaves

_SOURCE = "_source"


class EditedTable:
    """A saved copy of a batch's table, in any of the layouts that an export can have."""

    def __init__(
        self, path: Path, results: Results, *, locale: str | None, encoding: str | None
    ) -> None:
        self._results = results
        self._schema = results.config.table_schema
        self._keys = {_folded(stamp.source): stamp for stamp in results.stamps()}
        self._keys |= {stamp.source: stamp for stamp in results.stamps()}
        self._sheets: dict[str, SavedSheet] = {}
        self._bad_rows: list[BadRow] = []
        decoder = LineDecoder(encoding)
        try:
            for row in table_in(path, Columns([_SOURCE]), decoder):
                self._add(row)
        except MissingColumnError as error:
            raise InputError(
                f"{path} has no column {_SOURCE}, which says what document each row is.",
                hint=f"Edit a table that the batch wrote, and keep that column. {error.hint}",
            ) from None
        except InputError as error:
            raise InputError(f"{path}: {error.message}", hint=error.hint) from None
        if not any(sheet.columns for sheet in self._sheets.values()):
            names = ", ".join([*column_names(self._schema).values()][:5])
            raise InputError(
                f"{path} has no rows under this batch's columns, such as {names}.",
                hint="Edit a table that the batch wrote, and keep its header.",
            )
        texts = (str(cell) for cell, _ in self._all_cells())
        self.warnings = [f"{path}: {note.message}" for note in decoder.notes_on(texts)]
        self._notation = Notation(self._cells_with_values, locale)

    def edits(self, *, is_checked: bool) -> Iterator[Edit]:
        """Yield what has changed in each document. If it `is_checked`, the rest is confirmed."""
        yield from self._bad_rows
        sheets = list(self._sheets.values())
        for source in dict.fromkeys(source for sheet in sheets for source in sheet.rows):
            first = next(sheet.rows[source][0] for sheet in sheets if source in sheet.rows)
            place = f"Row {first.place}"
            try:
                result = self._document(source)
                if edit := self._edit(source, result, place, is_checked):
                    yield edit
            except BadCellError as error:
                yield BadRow(f"Row {error.row.place}", str(error))
            except (InputError, InvalidAnswerError) as error:
                yield BadRow(place, str(error))

    def _add(self, row: Row) -> None:
        name = row.place.rpartition("!")[0]
        if not row.error and name not in self._sheets:
            self._sheets[name] = self._new_sheet(name, list(row.cells))
        if row.error or row.doubt:
            self._bad_rows.append(BadRow(f"Row {row.place}", str(row.error or row.doubt)))
        elif source := (sheet := self._sheets[name]).cell(row, _SOURCE):
            sheet.rows[str(source)].append(row)
        else:
            fault = f"It has no {_SOURCE}. Copy that from another row of the same document."
            self._bad_rows.append(BadRow(f"Row {row.place}", fault))

    def _new_sheet(self, name: str, header: list[str]) -> SavedSheet:
        """Work out from its header whether a sheet holds the documents or one of their lists.

        A list's sheet has the column `_item`. Which list it is shows in its other columns.
        """

        def laid_out(path: Steps | None, schema: TableSchema) -> SavedSheet:
            found = {at: find_name(each, header) for at, each in column_names(schema).items()}
            return SavedSheet(name, header, path, {at: each for at, each in found.items() if each})

        lists = [laid_out(path, items) for path, items in lists_within(self._schema, ())]
        if not (lists and find_name("_item", header)):
            return laid_out(None, self._schema)
        return max(lists, key=lambda each: (".".join(each.path or ()) == name, len(each.columns)))

    def _document(self, source: str) -> StoredResult:
        """Find a row's document. A row of an input table is known by its text, as rows may move."""
        stamp = self._keys.get(source) or self._keys.get(_folded(source))
        named = stamp and self._results.get(stamp.key, stamp.source)
        if named and self._has_same_input(source, named.record):
            return named
        for sheet in self._main_sheets:
            for cell in (cell for row in sheet.rows.get(source, ()) for cell in row.cells.values()):
                keys = self._keys_by_input.get(_folded(cell_text(cell)), ())
                found = self._results.get(keys[0]) if len(keys) == 1 else None
                if found and self._has_same_input(source, found.record):
                    return found
        if named:
            raise InputError(f"Its input is not that of {source}. Only answers can be corrected.")
        raise InputError(f"{source} is not among these results. Was it renamed since?")

    def _has_same_input(self, source: str, record: Record) -> bool:
        if not (longest := _longest_input(record)):
            return True
        name, old = longest
        for sheet in self._main_sheets:
            column = find_name(f"input.{name}", sheet.header) or find_name(name, sheet.header)
            if column and column not in sheet.columns.values() and source in sheet.rows:
                return self._notation.is_unchanged(sheet.cell(sheet.rows[source][0], column), old)
        return True

    def _edit(
        self, source: str, result: StoredResult, place: str, is_checked: bool
    ) -> FieldEdits | None:
        corrector = Corrector(self._results.config)
        reader = AnswerAssembler(self._sheets.values(), self._notation, self._expected, source)
        written = result.record
        changed = reader.changes(corrector, shown_value(written))
        if changed and not written.error:
            # The file may be older than the store, and what it was given then is no correction.
            written = min(
                self._results.versions(result),
                key=lambda each: (
                    self._differences_in_remarks(source, each),
                    len(reader.changes(corrector, shown_value(each))),
                ),
            )
            changed = reader.changes(corrector, shown_value(written))
        is_checked = bool(changed) if written.error else is_checked
        if is_checked:
            earlier = [each for each in result.review.corrections if each not in changed]
            seen = reader.fields(corrector, shown_value(written))
            changed = [
                each for each in seen if each in changed or not any(map(each.overlaps, earlier))
            ]
        elif not changed:
            return None
        return FieldEdits(place, result.key, result.record.source, changed, is_checked)

    def _differences_in_remarks(self, source: str, record: Record) -> int:
        """Count the signs, in the batch's own columns, that a row was not written from a record."""
        differences = 0
        for sheet in self._main_sheets:
            rows = sheet.rows.get(source, ())
            if rows and find_name("_notes", sheet.header):
                notes = [note for note in record.notes if note.kind is not NoteKind.EARLIER]
                cell = re.sub(rf"(?m)^{NoteKind.EARLIER}: .*", "", sheet.cell(rows[0], "_notes"))
                text = " ".join(f"{note.kind}: {note.message}" for note in notes)
                differences += not self._notation.is_unchanged(cell.strip(), text)
            if rows and find_name("_confidence", sheet.header):
                least = None if record.confidence is None else round(Decimal(record.confidence), 4)
                cells = (sheet.cell(row, "_confidence") for row in rows)
                differences += not any(self._notation.is_unchanged(cell, least) for cell in cells)
        return differences

    @property
    def _main_sheets(self) -> list[SavedSheet]:
        return [sheet for sheet in self._sheets.values() if sheet.path is None]

    @cached_property
    def _expected(self) -> Expectation:
        config = self._results.config
        if config.constraint and "schema" in config.constraint:
            base = config.constraint["base"]
            return Expectation.of(config.constraint["schema"], base and Path(base))
        constraint = config.compiled
        if constraint and constraint.choices:
            return Expectation.of({"enum": list(constraint.choices)}, None)
        return Expectation.of(constraint.value_schema if constraint else {"type": "string"}, None)

    @cached_property
    def _keys_by_input(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for result in self._results:
            if longest := _longest_input(result.record):
                keys[_folded(longest[1])].append(result.key)
        return keys

    def _all_cells(self) -> Iterator[tuple[str, str]]:
        """Yield each cell that the batch filled in, with its row's source."""
        for sheet in self._sheets.values():
            for source, rows in sheet.rows.items():
                for name in (*sheet.columns.values(), "_confidence"):
                    yield from ((sheet.cell(row, name), source) for row in rows)

    def _cells_with_values(self) -> Iterator[tuple[str, set[Json]]]:
        known = {
            _folded(record.source): {
                leaf for _, leaf in leaves(record.value) if leaf not in ([], {})
            }
            for record in self._results.records()
        }
        return ((cell, known.get(_folded(source), set())) for cell, source in self._all_cells())


def _longest_input(record: Record) -> tuple[str, str] | None:
    texts = ((name, cell) for name, cell in own_cells(record).items() if isinstance(cell, str))
    return max(texts, key=lambda each: len(each[1]), default=None)


def _folded(text: str) -> str:
    return " ".join(text.removeprefix("'").casefold().split())
