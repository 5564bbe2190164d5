"""What a repair ends in."""

from dataclasses import dataclass

from structgen.errors import StructgenError
from structgen.text.exact_json import Json


@dataclass(frozen=True)
class Repaired:
    """`changes` keep the meaning of the text; `warnings` tell where some of it may be lost."""

    value: Json
    changes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class RepairError(StructgenError):
    """No valid value can be had from the text without a guess."""

    exit_code = 1
