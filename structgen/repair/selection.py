"""Finds the spans of a model's reply that may be JSON, and selects the one valid value."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from structgen.repair.coercion import Coercer
from structgen.repair.parser import JsonScanner, Repaired, RepairError, parse_value
from structgen.text.exact_json import Json, dumps

_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|[^{\[]*?</think>", re.S)
_FENCE = re.compile(r"^[ \t]*(```+|~~~+)[ \t]*(\w*)[^\n`]*\n(.*?)(?:\1[ \t]*$|\Z)", re.S | re.M)
_HEADLESS = re.compile(r'\s*("[^"\n]*")\s*:')
_JSON_LANGUAGES = ("json", "jsonc", "json5", "jsonl")
_OPENER = re.compile(r"[{\[]")
_BRACKET = re.compile(r'"(?:\\.|[^"\\\n])*"|([{\[])|([}\]])')
_SCALAR = re.compile(r"""\s*("[\s\S]*"|'.*'|[^\s{\[]+)\s*""")
_ASIDE = re.compile(r"""\[[^\[\]{},"']*\]|\{[^{}:]*\}""")
_END_OF_LINE = re.compile(r"`|[ \t.]*$", re.M)
_MOST_REFUSALS = 200


@dataclass(frozen=True)
class JsonCandidate:
    start: int
    end: int
    reading: Repaired | RepairError


def find_candidates(text: str) -> list[JsonCandidate]:
    """Return the possible values: those in code fences if any, and none from leading reasoning."""
    thinking = _THINKING.match(text)
    start = thinking.end() if thinking else 0
    if key := _HEADLESS.match(text, start):
        refusal = JsonScanner(text, key.start(1), len(text)).refusal(
            "a { is missing before this key"
        )
        return [JsonCandidate(start, len(text), refusal)]
    everywhere = list(_within(text, start, len(text)))
    fences = _fences(text, start, everywhere)
    fenced = [each for fence in fences for each in _within(text, *fence.span(3))]
    return fenced or [each for each in everywhere if not _is_prose(text, each)]


def _fences(text: str, start: int, everywhere: list[JsonCandidate]) -> list[re.Match[str]]:
    """Return the code fences marked as JSON, or else all. One inside a JSON string is only text."""
    fences = [
        fence
        for fence in _FENCE.finditer(text, start)
        if not any(
            each.start < fence.start() < each.end
            for each in everywhere
            if isinstance(each.reading, Repaired) and not each.reading.warnings
        )
    ]
    if everywhere:  # Then a lone word in a fence is no rival.
        fences = [fence for fence in fences if _OPENER.search(fence[3])]
    return [fence for fence in fences if fence[2].lower() in _JSON_LANGUAGES] or fences


def _is_prose(text: str, candidate: JsonCandidate) -> bool:
    """Return whether the brackets are part of a sentence, like `[1]`, `[see below]` or `- [ ]`."""
    if not _ASIDE.fullmatch(text, candidate.start, candidate.end):
        return False
    before = text[text.rfind("\n", 0, candidate.start) + 1 : candidate.start].strip()
    return not (before[-1:] in ("", ":", "`") and _END_OF_LINE.match(text, candidate.end))


def _within(text: str, start: int, end: int) -> Iterator[JsonCandidate]:
    if scalar := _SCALAR.fullmatch(text, start, end):
        candidate = _read(text, *scalar.span(1))
        if candidate.end == scalar.end(1):
            yield candidate
            return
    refusals = 0
    while refusals < _MOST_REFUSALS and (opener := _OPENER.search(text, start, end)):
        candidate = _read(text, opener.start(), end)
        refusals += isinstance(candidate.reading, RepairError)
        start = candidate.end
        yield candidate


def _read(text: str, start: int, end: int) -> JsonCandidate:
    scanner = JsonScanner(text, start, end)
    try:
        reading = parse_value(scanner)
    except RepairError as error:
        # A sound part of a broken value must not pass for the whole.
        return JsonCandidate(start, max(scanner.position, _balanced_end(text, start, end)), error)
    return JsonCandidate(start, scanner.position, reading)


def _balanced_end(text: str, start: int, end: int) -> int:
    depth = 0
    for token in _BRACKET.finditer(text, start, end):
        depth += bool(token[1]) - bool(token[2])
        if depth == 0:
            return token.end()
    return end


def repair(
    text: str, schema: Json = True, *, base: Path | None = None, locale: str | None = None
) -> Repaired:
    """Finds the JSON in the text, changes it, coerces it toward the schema and validates it.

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


def _coerced(candidate: JsonCandidate, coercer: Coercer) -> JsonCandidate:
    if isinstance(candidate.reading, RepairError):
        return candidate
    try:
        return replace(candidate, reading=coercer.coerce(candidate.reading))
    except RepairError as error:
        return replace(candidate, reading=error)


def _as_series(text: str, candidates: list[JsonCandidate]) -> JsonCandidate | None:
    """Join objects that follow one another, as in JSON Lines, into one list."""
    readings = [each.reading for each in candidates if isinstance(each.reading, Repaired)]
    gaps = [text[left.end : right.start] for left, right in itertools.pairwise(candidates)]
    if not gaps or len(readings) < len(candidates) or any(gap.strip(", \t\n") for gap in gaps):
        return None
    if not all(isinstance(reading.value, dict) for reading in readings):
        return None
    changes = dict.fromkeys(change for reading in readings for change in reading.changes)
    series = Repaired(
        [reading.value for reading in readings],
        (*changes, f"Put {len(readings)} objects in a list."),
        readings[-1].warnings,
    )
    return JsonCandidate(candidates[0].start, candidates[-1].end, series)


def _in_context(text: str, candidate: JsonCandidate, repaired: Repaired) -> Repaired:
    if not (text[: candidate.start] + text[candidate.end :]).strip():
        return repaired
    found = (
        f"Took the JSON that starts on line {_line(text, candidate)}, and left the text around it."
    )
    return replace(repaired, changes=(found, *repaired.changes))


def _line(text: str, candidate: JsonCandidate) -> int:
    return text.count("\n", 0, candidate.start) + 1
