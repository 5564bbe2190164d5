"""The errors that structgen raises on purpose, and how their messages name a setting."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import ClassVar

NAME_FLAGS = "STRUCTGEN_NAME_FLAGS"
"""Set while a command runs. It is in the environment so that threads and child processes see it."""


def option(argument: str, flag: str | None = None) -> str:
    """Name a setting as the caller knows it: `ctx_size` in Python, --ctx-size in a command.

    Give `flag` where the two differ by more than their punctuation. Call this when the message is
    made, never at import.
    """
    if NAME_FLAGS in os.environ:
        return flag or "--" + argument.replace("_", "-")
    return f"`{argument}`"


@contextmanager
def naming_flags() -> Iterator[None]:
    """Make `option` name flags within the block. Only the command line enters it."""
    os.environ[NAME_FLAGS] = "1"
    try:
        yield
    finally:
        os.environ.pop(NAME_FLAGS, None)


class FailureKind(StrEnum):
    """Why a document got no answer. The values are stored in records, so they never change."""

    UNREADABLE = "unreadable"
    EMPTY = "empty"
    TOO_LONG = "too-long"
    CUT_OFF = "cut-off"
    LOOP = "loop"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    DOUBTFUL = "doubtful"
    SERVER = "server"
    INTERNAL = "internal"


class StructgenError(Exception):
    """The base of all errors. `message` says what went wrong, and `hint` what to do next."""

    exit_code: ClassVar[int] = 70

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class UsageError(StructgenError):
    """The options or arguments make no sense, alone or together."""

    exit_code = 2


class ConstraintError(StructgenError):
    """The constraint is invalid, too large, or satisfied by nothing."""

    exit_code = 2


class ModelError(StructgenError):
    """The model cannot be found, fetched, loaded or run."""

    exit_code = 3


class InputError(StructgenError):
    """A file or stream cannot be used. `kind` is what a record calls the failure."""

    exit_code = 4

    def __init__(
        self, message: str, *, hint: str | None = None, kind: FailureKind = FailureKind.UNREADABLE
    ) -> None:
        super().__init__(message, hint=hint)
        self.kind = kind


class OutputError(StructgenError):
    """The output cannot be written, or is in use."""

    exit_code = 4


class InvalidAnswerError(StructgenError):
    """A text does not satisfy its constraint."""

    exit_code = 5
