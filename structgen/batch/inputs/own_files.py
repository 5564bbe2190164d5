"""What structgen itself writes, which must never come back to it as a document."""

import contextlib
import os
from collections.abc import Sequence
from os.path import realpath
from pathlib import Path

from structgen.batch.store.database import STORE_SUFFIX, OutputManifest, store_path
from structgen.errors import UsageError

_STORE_ENDINGS = tuple(STORE_SUFFIX + part for part in ("", "-wal", "-shm", "-journal"))
_STDOUT, _STDERR = 1, 2


class OwnFiles:
    """Tells whether structgen wrote a file.

    Such are any store, the output beside it, this output's exports, and a redirected stdout or
    stderr. Temporary files need no test here: they lie in a hidden folder.
    """

    def __init__(self, output: Path | None) -> None:
        self._output = output
        self._manifest = output and OutputManifest(store_path(output))
        self._being_written: list[os.stat_result] = []
        places: list[int | Path] = [output] if output else []
        for place in (*places, _STDOUT, _STDERR):
            with contextlib.suppress(OSError):
                self._being_written.append(os.stat(place))  # noqa: PTH116

    def __call__(self, path: Path) -> bool:
        if path.name.endswith(_STORE_ENDINGS) or os.path.lexists(store_path(path)):
            return True
        return self._is_being_written(path) or self._is_export(path)

    def refuse(self, arguments: Sequence[str]) -> None:
        """Raise if a named input is a store or this batch's output. Another's output is fine."""
        for path in map(Path, arguments):
            if path.name.endswith(_STORE_ENDINGS):
                raise UsageError(
                    f"{path} is a store of results, not a document.",
                    hint="`structgen export` makes a table of it.",
                )
            if self._is_being_written(path):
                raise UsageError(
                    f"{path} is both an input and the output.", hint="Write to another file."
                )

    def _is_being_written(self, path: Path) -> bool:
        try:
            status = path.stat()
        except OSError:  # Such as a link to an output that is still to be written.
            return self._output is not None and realpath(path) == realpath(self._output)
        return path.is_file() and any(os.path.samestat(status, own) for own in self._being_written)

    def _is_export(self, path: Path) -> bool:
        return bool(self._manifest and self._manifest.writers_of(path) and path.stat().st_size)
