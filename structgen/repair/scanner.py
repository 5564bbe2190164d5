"""A place in a text, and the mends made on the way there."""

import re

from structgen.repair.outcome import RepairError

_SPACE = re.compile(r"[\s\u200b\ufeff]*")
_COMMENT = re.compile(r"(?://|#(?=\s)).*|/\*[\s\S]*?(?:\*/|\Z)")


class Scanner:
    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.position = start
        self.end = end
        self.mends: dict[str, None] = {}

    @property
    def next(self) -> str:
        """Empty at the end."""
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
            self.mend("Removed spaces that JSON does not allow.")
        while self.take(_COMMENT):
            self.mend("Removed comments.")
            self.take(_SPACE)

    def mend(self, sentence: str) -> None:
        self.mends[sentence] = None

    def refusal(self, reason: str, at: int | None = None) -> RepairError:
        at = self.position if at is None else at
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
        return RepairError(
            f"Line {line}, column {column}: {reason}.",
            hint="Mend that by hand, or ask the model again.",
        )
