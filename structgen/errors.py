"""Every error that structgen raises on purpose, with the exit code that it earns."""

from typing import ClassVar


class StructgenError(Exception):
    """The message says what went wrong and where; `hint` says what to do next."""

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
    """A file or stream cannot be used. `kind` is the error kind in a record."""

    exit_code = 4

    def __init__(self, message: str, *, hint: str | None = None, kind: str = "unreadable") -> None:
        super().__init__(message, hint=hint)
        self.kind = kind


class OutputError(StructgenError):
    """The output cannot be written, or is in use."""

    exit_code = 4


class InvalidAnswerError(StructgenError):
    """A text does not satisfy its constraint."""

    exit_code = 5
