"""The files of a training run. Only their owner may read them: a model can repeat its rows."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from structgen.errors import OutputError, UsageError, option
from structgen.models.gguf_file import own_metadata


@contextmanager
def workspace(output: Path) -> Iterator[Path]:
    """Lock a private folder beside the output. It stays, with its checkpoint, if the run fails."""
    if output.suffix.lower() != ".gguf":
        raise UsageError(
            f"{output} is no name for a model.", hint=f"Let {option('output')} end in .gguf."
        )
    folder = output.with_name(f".{output.name}.structgen-tmp")
    try:
        if output.exists() and not (output.is_file() and own_metadata(output)):
            raise OutputError(
                f"{output} exists, and is not a model that structgen has learned.",
                hint=f"Move it away, or choose another {option('output')}.",
            )
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock", blocking=False):
            is_finished = False
            try:
                yield folder
                is_finished = True
            finally:
                if is_finished or not (folder / "checkpoint").exists():
                    shutil.rmtree(folder, ignore_errors=True)
    except Timeout:
        raise OutputError(
            f"{output} is in use: another structgen is training it.",
            hint=f"Wait for that run to end, or choose another {option('output')}.",
        ) from None
    except OSError as error:
        raise OutputError(
            f"Cannot write {output}: {error.strerror or error}.",
            hint="See that its folder exists, has room and may be written to; "
            "then give the same command again.",
        ) from error


def publish(draft: Path, path: Path) -> None:
    """Put a finished file in its place, whole and private."""
    draft.chmod(0o600)
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(path)
