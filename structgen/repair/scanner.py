"""A position in a reply with the fixes made so far, and the result or refusal of a repair."""

import re
from dataclasses import dataclass

from structgen.errors import StructgenError
from structgen.text.exact_json import Json

_SPACE = re.compile(r"[\s\u200b\ufeff]*")
_COMMENT = re.compile(r"(?://|#(?=\s)).*|/\*[\s\S]*?(?:\*/|\Z)")


@dataclass(frozen=True)
class Repaired:
    """A repaired value.

    `changes` lists the fixes that keep the meaning of the text, and `warnings` tells where some of
    it may be lost.
    """

    value: Json
    changes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class RepairError(StructgenError):
    """No valid value can be had from the text without a guess."""

    exit_code = 1


class JsonScanner:
    """A position in a text, and the fixes that were made on the way there."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.position = start
        self.end = end
        self.changes: dict[str, None] = {}
        self.warnings: list[str] = []

    @property
    def next(self) -> str:
        """The next character, or "" at the end."""
        return self.text[self.position] if self.position < self.end else ""

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position, self.end)

    def take(self, pattern: re.Pattern[str]) -> str:
        found = self.sees(pattern)
        if found:
            self.position = found.end()
        return found[0] if found else ""

    def skip_blanks(self) -> None:
        if self.take(_SPACE).strip(" \t\r\n"):
            self.record("Removed spaces that JSON does not allow.")
        while self.take(_COMMENT):
            self.record("Removed comments.")
            self.take(_SPACE)

    def record(self, sentence: str) -> None:
        self.changes[sentence] = None

    def warn(self, doubt: str, at: int) -> None:
        self.warnings.append(f"{self._place(at)}: {doubt}.")

    def refusal(self, reason: str, at: int | None = None) -> RepairError:
        return RepairError(
            f"{self._place(self.position if at is None else at)}: {reason}.",
            hint="Mend that by hand, or ask the model again.",
        )

    def _place(self, at: int) -> str:
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
        return f"Line {line}, column {column}"
