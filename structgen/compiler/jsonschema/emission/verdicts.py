"""Where a grammar differs from its schema."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from structgen.compiler.jsonschema.shapes.cases import Doubt


@dataclass
class Verdicts:
    """Reasons by JSON Pointer: the grammar admits more at `unenforced`, and less at `narrowed`."""

    unenforced: dict[str, str] = field(default_factory=dict)
    narrowed: dict[str, str] = field(default_factory=dict)

    def doubt(self, doubts: Iterable[Doubt]) -> None:
        for at, reason in doubts:
            self.unenforced.setdefault(at, reason)

    def narrow(self, pointers: Iterable[str], how: str) -> None:
        for at in pointers:
            self.narrowed.setdefault(at, how)
