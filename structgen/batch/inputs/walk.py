"""The files that a batch's paths stand for, in order of name."""

import errno
import heapq
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from structgen.errors import InputError, option

STDIN = "-"
_STDIN_NAME = "stdin"
# What Windows and macOS hide by other means than a leading dot.
_HIDDEN_PREFIXES = (".", "~$")
_HIDDEN_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx"})


@dataclass(frozen=True)
class InputFile:
    """A file of a batch, with a `name` that no other has. Standard input has no `path`.

    One with a `problem` must not be opened. One that `is_stream` can be read only once.
    """

    name: str
    path: Path | None
    problem: str | None = None
    is_stream: bool = False


def walk(
    arguments: Sequence[str], globs: Sequence[str], is_ours: Callable[[Path], bool]
) -> Iterator[InputFile]:
    """Yield the files. `globs` and `is_ours` filter folders; a named file is always taken."""
    paths = _distinct([Path(argument) for argument in arguments if argument != STDIN])
    names = _names(paths, taken={_STDIN_NAME} if STDIN in arguments else set())
    named = {_identity(path) for path in paths if not path.is_dir()}
    walker = _FolderWalker(globs, lambda path: is_ours(path) or _identity(path) in named, paths)
    listings = [
        walker.folder(path, name)
        if path.is_dir()
        else [InputFile(name, path, is_stream=not path.is_file())]
        for path, name in zip(paths, names, strict=True)
    ]
    yield from heapq.merge(*listings, key=lambda file: file.name)
    if STDIN in arguments:
        yield InputFile(_STDIN_NAME, None, is_stream=True)


def check_exist(arguments: Sequence[str]) -> None:
    for argument in arguments:
        try:
            if argument != STDIN:
                os.stat(argument)  # noqa: PTH116  (a Path would read "" as the current folder)
        except OSError as error:
            sifts = any(sign in argument for sign in "*?")
            raise InputError(
                f"Cannot read {_readable(argument) or 'an empty path'}: {error.strerror}.",
                hint=f"Give the folder, and the pattern with {option('glob')}."
                if sifts
                else "Give folders, files, or - for standard input.",
            ) from None


def _identity(path: Path) -> tuple[int, int] | Path:
    try:
        status = path.stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino


def _distinct(paths: Sequence[Path]) -> list[Path]:
    return list({_identity(path): path for path in reversed(paths)}.values())


def _names(paths: Sequence[Path], taken: set[str]) -> list[str]:
    """Return each file's name and each folder's prefix, as short as keeps all names apart."""
    for path in paths:
        tops = _visible_names(path) if path.is_dir() else {path.name}
        if not taken.isdisjoint(tops):
            break
        taken |= tops
    else:
        return ["" if path.is_dir() else _readable(path.name) for path in paths]
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100  (links keep their names)
    parent = os.path.commonpath([path.parent for path in whole])
    return [_readable(str(path.relative_to(parent))) + "/" * path.is_dir() for path in whole]


def _visible_names(folder: Path) -> set[str]:
    try:
        return {entry.name for entry in folder.iterdir() if not _is_hidden(entry.name)}
    except OSError:
        return {folder.name}


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_PREFIXES) or name.lower() in _HIDDEN_NAMES


def _readable(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "backslashreplace")


class _FolderWalker:
    """Follows links, and enters each folder once however many lead to it."""

    def __init__(
        self, globs: Sequence[str], skips: Callable[[Path], bool], roots: Sequence[Path]
    ) -> None:
        self._globs = [_glob_steps(glob) for glob in globs]
        self._skips = skips
        self._entered = {_identity(root) for root in roots}

    def folder(self, path: Path, prefix: str, steps: tuple[str, ...] = ()) -> Iterator[InputFile]:
        try:
            with os.scandir(path) as entries:
                names = [entry.name for entry in entries if not _is_hidden(entry.name)]
        except OSError as error:
            problem = f"The folder cannot be listed: {error.strerror}."
            yield InputFile(prefix.rstrip("/") or _readable(path.name), path, problem)
            return
        spelled = ((_readable(name) + "/" * _is_folder(path / name), name) for name in names)
        for shown, name in sorted(spelled):
            if shown.endswith("/"):
                yield from self._subfolder(path / name, prefix + shown, (*steps, name))
            elif self._wanted((*steps, name)) and not self._skips(path / name):
                yield InputFile(prefix + shown, path / name, _problem_of(path / name))

    def _subfolder(self, path: Path, prefix: str, steps: tuple[str, ...]) -> Iterator[InputFile]:
        if path.is_symlink():
            target = path.resolve()
            if any(
                folder.resolve().is_relative_to(target) for folder in path.parents[: len(steps)]
            ):
                problem = "This link leads to a folder that holds it, which makes a loop."
                yield InputFile(prefix.rstrip("/"), path, problem)
                return
        if (identity := _identity(path)) not in self._entered:
            self._entered.add(identity)
            yield from self.folder(path, prefix, steps)

    def _wanted(self, steps: Sequence[str]) -> bool:
        return not self._globs or any(_matches(glob, steps) for glob in self._globs)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112  (Path.is_dir raises where permission is denied)


def _problem_of(path: Path) -> str | None:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        if error.errno == errno.ELOOP:
            return "This link leads back to itself, which makes a loop."
        if error.errno == errno.ENOENT:
            return "This link leads to a file that does not exist."
        return f"The file cannot be read: {error.strerror}."
    return None if stat.S_ISREG(mode) else "This is a pipe, socket or device, and not a file."


def _glob_steps(glob: str) -> list[str]:
    steps = glob.lower().split("/")
    return ["**", *steps] if len(steps) == 1 else [step for step in steps if step not in ("", ".")]


def _matches(glob: Sequence[str], steps: Sequence[str]) -> bool:
    if not glob or not steps:
        return not glob and not steps
    if glob[0] == "**":
        return _matches(glob[1:] or ["*"], steps) or _matches(glob, steps[1:])
    return fnmatchcase(steps[0].lower(), glob[0]) and _matches(glob[1:], steps[1:])
