"""A page as a model that can see is shown it."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property


class Images(Enum):
    """Which pages keep their picture beside their text."""

    NONE = auto()
    OF_SCANS = auto()
    OF_ALL = auto()


@dataclass(frozen=True)
class PageImage:
    """Upright and within `limits.SHOWN_PIXELS`. `unread` says why OCR gave no text for it."""

    jpeg: bytes = field(repr=False)
    width: int
    height: int
    unread: str | None = None

    def __str__(self) -> str:
        return f"[image, {self.width} by {self.height} pixels]"

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.jpeg).digest()
