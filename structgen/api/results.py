"""A batch's results from Python, with no model: correct them, and export them in other formats."""

import shutil
import tempfile
from itertools import count
from pathlib import Path

from structgen.batch.edits.applying import CorrectionReport, store_all_or_none, store_edits
from structgen.batch.edits.download import read_download
from structgen.batch.export.formats import check_format, refresh_output, write_results
from structgen.batch.export.output import OutputFile
from structgen.batch.inputs.sources import PathName
from structgen.batch.store.database import OutputManifest, copy_store, existing_store, is_writable
from structgen.batch.store.reviews import Reviews
from structgen.batch.summary import BatchSummary
from structgen.errors import OutputError, UsageError
from structgen.text.decoding import read_text
from structgen.text.locales import find_locale

_DOWNLOADS = (".jsonl", ".ndjson", ".json")


def correct(
    results: PathName,
    file: PathName | None = None,
    *,
    checked: bool = False,
    locale: str | None = None,
    encoding: str | None = None,
) -> CorrectionReport:
    """Store the corrections in a file, and bring the batch's output up to date.

    `file` is the review page's download or an edited CSV or XLSX of the table; without it, the
    output itself was edited. In a table only changed cells count, unless it was all `checked`.
    """
    store = existing_store(Path(results))
    output = store.with_suffix("")
    path = output if file is None else Path(file)
    if _is_same_file(path, output) and path.suffix.lower() not in (".csv", ".xlsx"):
        raise UsageError(
            f"Edits are read from CSV and XLSX, and {output} is neither.",
            hint=f"`structgen export {output} -o NAME.xlsx` writes a copy to edit.",
        )
    if locale:
        find_locale(locale)
    with Reviews(store) as reviews:
        with reviews.results() as stored:
            if path.suffix.lower() in _DOWNLOADS:
                edits, warnings = read_download(_text_of(path), stored), []
            else:
                from structgen.batch.edits.spreadsheet import EditedTable

                table = EditedTable(path, stored, locale=locale, encoding=encoding)
                edits, warnings = list(table.edits(is_checked=checked)), table.warnings
        report = store_edits(reviews, edits)
    report.warnings += warnings
    is_edited = _is_same_file(path, output) and not OutputManifest(store).writers_of(output)
    if is_edited and report.problems:
        report.warnings.append(f"{output} is left as you saved it, so that you can mend it.")
        return report
    try:
        if is_edited:
            report.warnings.append(
                f"The file as you saved it is kept as {_keep_copy(output, store)}."
            )
        report.warnings += refresh_output(store, force=is_edited).warnings
        report.output = output
    except OutputError as error:
        report.warnings.append(f"The corrections are stored, but not yet written. {error}")
    return report


def export_results(
    results: PathName,
    output: PathName,
    *,
    corrections: PathName | None = None,
    explode: str | None = None,
    force: bool = False,
) -> BatchSummary:
    """Write a batch's results to another file, with the corrections that its store has.

    `corrections` is a download of the review page, to be stored first. One bad line refuses it all.
    """
    path = Path(output)
    check_format(path, explode)
    if corrections is not None and Path(corrections).resolve() == path.resolve():
        raise UsageError(f"{path} is both an input and the output.", hint="Write to another file.")
    store = existing_store(Path(results))
    with tempfile.TemporaryDirectory() as scratch:
        if corrections is not None and not is_writable(store):
            store = copy_store(store, Path(scratch))
        with OutputFile(path, store, "export", force=force) as file:
            if corrections is not None:
                with Reviews(store) as reviews, reviews.results() as stored:
                    edits = read_download(_text_of(Path(corrections)), stored)
                    store_all_or_none(reviews, edits, Path(corrections))
            return write_results(file, explode=explode)


def _text_of(download: Path) -> str:
    return read_text(download, what="corrections file")


def _is_same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _keep_copy(output: Path, store: Path) -> Path:
    """Copy an edited output, since it may hold sheets, columns or colours that no store keeps."""
    names = (f"{output.stem}.edited{f'-{n}' if n > 1 else ''}{output.suffix}" for n in count(1))
    copy = next(path for path in map(output.with_name, names) if not path.exists())
    try:
        shutil.copy2(output, copy)
    except OSError as error:
        raise OutputError(f"Cannot write {copy}: {error.strerror}.") from None
    OutputManifest(store).add(copy, "edited")  # So that no batch takes it for a document.
    return copy
