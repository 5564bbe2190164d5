"""The one valid value that a text holds."""

import itertools
from dataclasses import replace
from pathlib import Path

from structgen.repair.coercion import Coercer
from structgen.repair.finding import Candidate, find_candidates
from structgen.repair.outcome import Repaired, RepairError
from structgen.text.exact_json import Json, dumps


def repair(
    text: str, schema: Json = True, *, base: Path | None = None, locale: str | None = None
) -> Repaired:
    """Finds the JSON in the text, mends it, coerces it toward the schema and validates it.

    Raises RepairError where that gives no valid value, or several.
    """
    coercer = Coercer(schema, base, locale)
    candidates = find_candidates(text)
    if not candidates:
        raise RepairError("The text holds no JSON.", hint="`structgen run` extracts from prose.")
    if series := _as_series(text, candidates):
        coerced = _coerced(series, coercer)
        if isinstance(coerced.reading, Repaired):
            return _in_context(text, coerced, coerced.reading)
    # The longest is the likeliest to be the answer, and so its fault is the one to report.
    candidates.sort(key=lambda each: each.start - each.end)
    results = [_coerced(candidate, coercer) for candidate in candidates]
    valid = [(each, each.reading) for each in results if isinstance(each.reading, Repaired)]
    if not valid:
        assert isinstance(results[0].reading, RepairError)
        raise results[0].reading
    chosen, repaired = valid[0]
    for other, reading in valid:
        if dumps(reading.value) != dumps(repaired.value):
            first, second = sorted((_line(text, chosen), _line(text, other)))
            raise RepairError(
                f"The text holds different values that fit, on lines {first} and {second}.",
                hint="Keep only the one that you mean.",
            )
    if chosen is not results[0]:
        passed = f"A longer value on line {_line(text, results[0])} does not fit, and is left out."
        repaired = replace(repaired, warnings=(*repaired.warnings, passed))
    return _in_context(text, chosen, repaired)


def _coerced(candidate: Candidate, coercer: Coercer) -> Candidate:
    if isinstance(candidate.reading, RepairError):
        return candidate
    try:
        return replace(candidate, reading=coercer.coerce(candidate.reading))
    except RepairError as error:
        return replace(candidate, reading=error)


def _as_series(text: str, candidates: list[Candidate]) -> Candidate | None:
    """Objects that follow one another, as in JSON Lines, taken as one list."""
    readings = [each.reading for each in candidates if isinstance(each.reading, Repaired)]
    gaps = [text[left.end : right.start] for left, right in itertools.pairwise(candidates)]
    if not gaps or len(readings) < len(candidates) or any(gap.strip(", \t\n") for gap in gaps):
        return None
    if not all(isinstance(reading.value, dict) for reading in readings):
        return None
    mends = dict.fromkeys(change for reading in readings for change in reading.changes)
    series = Repaired(
        [reading.value for reading in readings],
        (*mends, f"Put {len(readings)} objects in a list."),
        readings[-1].warnings,
    )
    return Candidate(candidates[0].start, candidates[-1].end, series)


def _in_context(text: str, candidate: Candidate, repaired: Repaired) -> Repaired:
    if not (text[: candidate.start] + text[candidate.end :]).strip():
        return repaired
    found = (
        f"Took the JSON that starts on line {_line(text, candidate)}, and left the text around it."
    )
    return replace(repaired, changes=(found, *repaired.changes))


def _line(text: str, candidate: Candidate) -> int:
    return text.count("\n", 0, candidate.start) + 1
