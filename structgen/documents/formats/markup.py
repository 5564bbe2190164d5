"""How formatting that carries meaning is written as plain text, alike for every format."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from structgen.records import Note, NoteKind

STRUCK_OUT = "Struck-out text"
HIDDEN = "Hidden text"

_RAISED = dict(zip("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
# These read the same on the line: "3rd", "1er", "Acme®", "[12]".
_LEVEL_ANYWAY = re.compile(r"st|nd|rd|th|i?[eè](?:re?|me)?s?|[oa]s?|[\W_ºª¹²³⁰-₎]+|\[.*\]", re.I)
_EDGE = "\ufdd0"  # Unicode keeps this code for a program's own use.
_TOUCHING = re.compile(rf"(?<=[\w)]){_EDGE}+(?=[\w(√])")
_ROMAN_DIGITS = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_LARGEST_LETTERED = 3999
_ALPHABETS = {
    **dict.fromkeys(("lowerLetter", "upperLetter"), "abcdefghijklmnopqrstuvwxyz"),
    **dict.fromkeys(("russianLower", "russianUpper"), "абвгдежзиклмнопрстуфхцчшщыэюя"),
}
_MOST_QUOTED, _LONGEST_QUOTE = 5, 40
_LONGEST_REPEATED_CELL = 100
_WIDEST_CELL = 1000


class Script(Enum):
    """Whether text stands on the line, above it or below it."""

    NORMAL = auto()
    SUPER = auto()
    SUB = auto()


class Run(NamedTuple):
    """A stretch of text in one style."""

    text: str
    script: Script = Script.NORMAL
    struck: bool = False


class Skipped:
    """Collects what a reader leaves out, so that the user is told."""

    def __init__(self) -> None:
        self._quotes: dict[str, dict[str, None]] = {}

    def add_page(self, subject: str, number: int) -> None:
        """Record that `subject` was left out of this page, without quoting it."""
        self._quotes.setdefault(subject, {})[f"page {number}"] = None

    def add(self, subject: str, text: str | None = None) -> None:
        """Record that `subject`, such as "A picture", was left out. Blank text is no loss."""
        if text is None:
            self._quotes.setdefault(subject, {})
        elif quote := " ".join(text.split()):
            short = quote if len(quote) <= _LONGEST_QUOTE else quote[: _LONGEST_QUOTE - 1] + "…"
            self._quotes.setdefault(subject, {})[f'"{short}"'] = None

    def notes(self) -> tuple[Note, ...]:
        """Return one note for each subject, quoting the first few texts."""
        return tuple(
            Note(NoteKind.SKIPPED, f"{subject} was left out{listed(list(quotes))}.")
            for subject, quotes in self._quotes.items()
        )


def listed(quotes: Sequence[str]) -> str:
    """Return the first few items after a colon, to end a note with; nothing if there are none."""
    shown = ", ".join(quotes[:_MOST_QUOTED])
    more = len(quotes) - _MOST_QUOTED
    return shown and f": {shown}" + f" and {more} more" * (more > 0)


def runs_text(runs: Iterable[Run], skipped: Skipped) -> str:
    """Join a paragraph's runs. Struck-out text goes to `skipped`, since it no longer holds."""
    line = ""
    is_after_cut = False
    written = (run for run in runs if run.text)
    for (script, struck), group in groupby(written, key=lambda run: (run.script, run.struck)):
        text = "".join(run.text for run in group)
        if struck:
            skipped.add(STRUCK_OUT, text)
            text = " " if text != text.strip(" ") else ""
        if (struck or is_after_cut) and line[-1:] in ("", " "):
            text = text.lstrip(" ")
        line += scripted(text, script)
        is_after_cut = struck
    return settled(line)


def set_off(text: str) -> str:
    """Mark a fraction or an equation, so that 2 and 1/4 do not become 21/4. See `settled`."""
    return _EDGE + text + _EDGE


def settled(text: str) -> str:
    """Put a space wherever something that was `set_off` touches a letter or digit."""
    return _TOUCHING.sub(" ", text).replace(_EDGE, "") if _EDGE in text else text


def scripted(text: str, script: Script) -> str:
    """Write raised or lowered text so that it cannot fuse with its neighbour: 10⁵, H₂O, x^(k)."""
    core = text.strip()
    if script is Script.NORMAL or not core:
        return text
    forms = _RAISED if script is Script.SUPER else _LOWERED
    if all(character in forms or character in ", " for character in core):
        written = "".join(forms.get(character, character) for character in core)
    elif script is Script.SUPER and _LEVEL_ANYWAY.fullmatch(core):
        written = core
    else:
        written = f"{'^' if script is Script.SUPER else '_'}({core})"
    return text.replace(core, written, 1)


def checkbox(is_ticked: bool) -> str:
    return "[x]" if is_ticked else "[ ]"


def number_label(number: int, style: str) -> str:
    """Write a list item's number. `style` is Word's name for it, such as "lowerRoman".

    A style that we do not know, such as numbers in words, is written in digits.
    """
    if style == "decimalZero":
        return f"{number:02}"
    if style == "ordinal":
        last = 0 if number % 100 in (11, 12, 13) else number % 10
        return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
    if not 0 < number <= _LARGEST_LETTERED or not (style in _ALPHABETS or "Roman" in style):
        return str(number)
    label = ""
    if alphabet := _ALPHABETS.get(style):
        repeats, letter = divmod(number - 1, len(alphabet))
        label = alphabet[letter] * (repeats + 1)
    else:
        for worth, digit in _ROMAN_DIGITS:
            count, number = divmod(number, worth)
            label += digit * count
    return label.upper() if "upper" in style.lower() else label


class Cell(NamedTuple):
    """A table's cell, and how many columns and rows it spans."""

    text: str
    columns: int = 1
    rows: int = 1


def spread(rows: Iterable[Iterable[Cell]]) -> list[list[str]]:
    """Give each row a text for each column. As in HTML, cells that others cover are not listed.

    A cell merged downward repeats in each of its rows, since it holds for each. One merged across
    fills its first column. Columns that are empty throughout are dropped.
    """
    grid: list[dict[int, str]] = []
    hanging: dict[int, Cell] = {}
    for row in rows:
        placed, column = dict(hanging), 0
        for cell in row:
            while column in hanging:
                column += hanging[column].columns
            placed[column] = cell._replace(columns=min(max(cell.columns, 1), _WIDEST_CELL))
            column += placed[column].columns
        grid.append({at: cell.text for at, cell in placed.items() if cell.text.strip()})
        hanging = {
            at: Cell(text * (len(text) <= _LONGEST_REPEATED_CELL), columns, height - 1)
            for at, (text, columns, height) in placed.items()
            if height > 1
        }
    filled = sorted({column for texts in grid for column in texts})
    return [[texts.get(column, "") for column in filled] for texts in grid]
