"""Stdout holds answers and nothing else; everything said to a person goes to stderr."""

import logging
import re
import sys
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from structgen.errors import OutputError, StructgenError
from structgen.text import exact_json
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from rich.console import Console

# C0 and C1 controls but tab and newline, bidirectional overrides, and undecodable file names.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass
class Verbosity:
    quiet: bool = False
    verbose: bool = False


verbosity = Verbosity()


def printable(text: str) -> str:
    """Spell each character that could command a terminal as a JSON escape."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


@cache
def stderr() -> "Console":
    """Return the console for tables and progress. It reads no markup in users' text."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def emit(text: str, *, end: str = "\n") -> None:
    """Write to stdout as UTF-8, at once: exactly when piped, harmlessly on a terminal."""
    shown = printable(text) if sys.stdout.isatty() else text
    try:
        sys.stdout.buffer.write((shown + end).encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write to stdout: {error.strerror}.") from error


def emit_json(value: Json, *, pretty: bool = False) -> None:
    """Print JSON: in colour on a terminal, and on one line when piped, unless `pretty`."""
    if not sys.stdout.isatty():
        emit(exact_json.dumps(value, indent=2 if pretty else None))
        return
    from rich.console import Console
    from rich.highlighter import JSONHighlighter

    text = printable(exact_json.dumps(value, indent=2))
    Console(soft_wrap=True).print(JSONHighlighter()(text))


def notice(text: str) -> None:
    """Print one line on stderr, unless --quiet was given."""
    if not verbosity.quiet:
        _say(text, "dim")


class LogHandler(logging.Handler):
    """Prints the library's warnings as notices, and under --verbose the rest of its log."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            notice(self.format(record))
        else:
            print(printable(self.format(record)), file=sys.stderr, flush=True)


def report(error: StructgenError) -> None:
    _say(f"error: {error.message}", "red")
    if error.hint:
        _say(error.hint, "")


def _say(text: str, style: str) -> None:
    if sys.stderr.isatty():
        stderr().print(printable(text), style=style, soft_wrap=True)
    else:
        print(printable(text), file=sys.stderr, flush=True)
