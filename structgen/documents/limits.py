"""Limits on the size of a file and on the time to parse it, far above what people bring."""

from structgen.errors import FailureKind, InputError

FILE_MB = 500
TEXT_MB = 50
"""The limit for a text read whole, and for one row or line. A file of rows has no limit."""
UNPACKED_MB = 2000
UNPACKED_WORD_TEXT_MB = 200
MEGAPIXELS = 250
SHOWN_PIXELS = 1_500_000
"""The size that a page is scaled down to for a vision model: A4 at 125 dots an inch."""
NESTING = 20
"""How deep mails and archives may lie inside one another."""
ARCHIVE_FILES = 20_000
STEP_SECONDS = 300
"""The time allowed for one page, one picture, one batch of rows, or a file of any other kind."""


def check_size(size: int, limit_mb: int, subject: str) -> None:
    if size > limit_mb << 20:
        raise InputError(
            f"{subject} is {size / (1 << 20):,.1f} MB, over the limit of {limit_mb:,} MB.",
            hint="Divide it into smaller files.",
            kind=FailureKind.TOO_LONG,
        )
