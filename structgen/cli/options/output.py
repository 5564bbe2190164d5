"""The options about output files, and the checks on a file that `--output` names."""

import os
from pathlib import Path
from typing import Annotated

from structgen.cli.options.groups import output_option
from structgen.errors import OutputError, UsageError

ExplodeOption = Annotated[
    str | None, output_option("--explode", "A row for each item of this list.", metavar="FIELD")
]
ForceOption = Annotated[
    bool, output_option("--force", "Replace a file that structgen did not write.")
]


def write_output(output: Path, text: str, *, hint: str | None = None) -> None:
    try:
        output.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise OutputError(f"Cannot write {output}: {error.strerror}.", hint=hint) from error


def check_output(output: Path, *sources: Path | None) -> None:
    """Raise before any work is done if the file cannot be written, or must not be replaced."""
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise OutputError(
            f"Cannot write {output}.", hint="Name a file in a folder that you can write."
        )
    from structgen.batch.store.database import STORE_SUFFIX, store_path

    for path in (output, output.resolve()):
        if path.suffix == STORE_SUFFIX or store_path(path).exists():
            raise OutputError(f"{output} belongs to a batch.", hint="Name another file.")
    for source in filter(None, sources):
        if source.exists() and output.exists() and output.samefile(source):
            raise UsageError(
                f"--output would replace the input, {source}.", hint="Name another file."
            )
