"""Why a value or a document deserves a look, in words for the people who check documents."""

import random
import re
from collections.abc import Iterator
from decimal import Decimal

from structgen.errors import FailureKind, StructgenError
from structgen.records import FieldReport, Note, NoteKind
from structgen.text.exact_json import Json

UNSURE_BELOW = 0.5

NOT_FOUND = "Not found in the document."
UNSURE = "The model was unsure of this."
FORCED = "The model wanted to write something that this field does not allow."
UNCHECKED = "Nobody has checked this field yet."
_CHECK_FAILS = "A check on these values fails"

LEGEND = (
    (NOT_FOUND, "The model may have misread this value, worked it out, or made it up."),
    (UNSURE, "It thought other values about as likely as this one, or likelier."),
    (FORCED, "This is the nearest value that is allowed, so the document may well not say it."),
    (
        f"{_CHECK_FAILS}.",
        "Whoever set up this batch gave a rule, such as that the lines add up to the total. "
        "If the document itself breaks the rule, you can still mark it as right.",
    ),
    (UNCHECKED, "The rest of the document was checked before this field was added."),
)

_FILL_IN = "Fill in the fields from the document, or skip it."
_COMPLETE = "What it had finished is filled in. Check that, and fill in the rest."
_FAILURES = {
    FailureKind.UNREADABLE: "The file could not be read.",
    FailureKind.EMPTY: "No text was found in this document.",
    FailureKind.TOO_LONG: "The document is too long for the model.",
    FailureKind.CUT_OFF: "The model's answer grew too long, and was stopped.",
    FailureKind.LOOP: "The model kept repeating itself, and was stopped.",
    FailureKind.TIMEOUT: "The model took too long, and was stopped.",
    FailureKind.INVALID: "The model's answer did not pass the checks.",
    FailureKind.DOUBTFUL: "The model was too unsure of its answer.",
    FailureKind.SERVER: "The model's server gave no answer.",
}

# The notes of other kinds are shown as they are written.
_NOTES = {
    NoteKind.AMBIGUOUS: "The document's spelling of this can be read in two ways.",
    NoteKind.DATE: "The model garbled this date, so it was taken from the document.",
    NoteKind.DISAGREEMENT: "The parts of this long document gave different values.",
    NoteKind.DOUBTFUL: "The model was too unsure of its value, so this was left empty.",
    NoteKind.ENCODING: "The file did not say how its letters are stored, so some may be wrong.",
    NoteKind.GUESS: "The model seemed to be guessing, so its value was left out.",
    NoteKind.LIST_END: "The list was ended where the model began to stray. See that it is whole.",
    NoteKind.LOOP: "The model began to repeat itself. Look for repeated or missing parts.",
    NoteKind.NUMBER: "The model wrote only the start of a number in the document.",
    NoteKind.REPAIRED: "The model's answer was malformed, and had to be mended.",
    NoteKind.REPEATS: "Some lines are the same. See whether the document repeats them too.",
    NoteKind.RETRY: "The model changed its first answer to pass a check.",
    NoteKind.SHORTENED: "The model's text was ended early.",
    NoteKind.SPLIT: "The document was too long to read at once, so something may be missed.",
    NoteKind.UNGROUNDED: NOT_FOUND,
}

_MOST_RIVALS = 3
_LEAST_RIVAL = 0.1


def failure_in_words(kind: FailureKind, *, has_start: bool) -> str:
    """Say why a document has no answer, and what to do about it."""
    cause = _FAILURES.get(kind, "structgen could not get an answer.")
    if not has_start:
        return f"{cause} {_FILL_IN}"
    is_whole = kind in (FailureKind.INVALID, FailureKind.DOUBTFUL)
    return f"{cause} {'Correct it below.' if is_whole else _COMPLETE}"


def note_in_words(note: Note) -> str:
    return _NOTES.get(note.kind, note.message)


def field_in_words(at: str) -> str:
    """Name a field as the page does: `/items/0/unit_price` is "Items 1 unit price"."""
    steps = (str(int(step) + 1) if step.isdecimal() else step for step in at.split("/")[1:])
    name = " ".join(steps).replace("_", " ")
    return name[:1].upper() + name[1:]


def failed_check_in_words(message: str | None) -> str:
    return f"{_CHECK_FAILS}: {message}" if message else f"{_CHECK_FAILS}."


def doubts_about(value: Json, report: FieldReport, *, is_quoted: bool) -> Iterator[str]:
    """Yield each doubt about one value. `is_quoted` says that the document should hold it."""
    is_spelled = isinstance(value, str | int | Decimal) and not isinstance(value, bool)
    if is_quoted and is_spelled and str(value).strip() and not report.span:
        yield NOT_FOUND
    if report.overruled:
        yield FORCED
    elif report.confidence is not None and report.confidence < UNSURE_BELOW:
        yield UNSURE
        ranked = (report.probabilities or {}).items()
        rivals = [rival for rival, chance in ranked if rival != value and chance >= _LEAST_RIVAL]
        if rivals:
            yield f"It also considered {', '.join(rivals[:_MOST_RIVALS])}."


_RUN = re.compile(r"(\\d|\[[^\]]+\]|\\\W|[\w /:-])(\+|\{(\d+)(?:,(\d+))?\})?")
_CLASSES = {
    **dict.fromkeys((r"\d", "[0-9]"), "digit"),
    **dict.fromkeys(("[A-Za-z]", "[a-zA-Z]"), "letter"),
    "[A-Z]": "capital letter",
    "[a-z]": "small letter",
}


def pattern_in_words(pattern: str) -> str:
    """Say what to type to match a pattern: its parts if it is simple, and else an example."""
    if parts := _parts_in_words(pattern):
        return f"Write {', then '.join(parts)}."
    from structgen.compiler.gbnf.sample import sentence
    from structgen.constraints.constraint import Constraint

    try:
        example = sentence(Constraint.from_regex(pattern).rules, random.Random(0))
    except StructgenError:
        return "This is not written in the way that the field needs."
    return f"Write this in the way that the field needs, like “{example}”."


def _parts_in_words(pattern: str) -> list[str] | None:
    """Describe an anchored series of runs of digits, letters and fixed characters."""
    whole = re.fullmatch(r"\^(?:\(\?:(.*)\)|(.*))\$", pattern)
    body = (whole[1] or whole[2] or "") if whole else ""
    runs = list(_RUN.finditer(body))
    if "".join(run[0] for run in runs) != body:
        return None
    parts: list[str] = []
    for atom, repeat, least, most in (run.groups() for run in runs):
        if noun := _CLASSES.get(atom):
            count = f"{least} to {most}" if most else least or ("some" if repeat else "1")
            parts.append(f"{count} {noun}{'s' * (count != '1')}")
        elif repeat or atom.startswith("["):
            return None
        elif parts and parts[-1].endswith("”"):
            parts[-1] = f"{parts[-1][:-1]}{atom[-1]}”"
        else:
            parts.append(f"“{atom[-1]}”")
    return parts
