"""Finds the spans of a model's reply that may be JSON, and selects the one valid value."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from structgen.repair.brackets import BRACKET, unmatched_closers
from structgen.repair.coercion import Coercer
from structgen.repair.parser import parse_value
from structgen.repair.scanner import JsonScanner, Repaired, RepairError
from structgen.text.exact_json import Json, dumps

_REASONING_TAG = r"(?:\w+:)?(?:think|thinking|thoughts?|reasoning|reflection|analysis|scratchpad)"
_REASONING_OPENS = (
    rf"<{_REASONING_TAG}(?: [^<>]*)?>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought)"
)
# The last two are what `ollama run` prints, and gpt-oss with its special tokens left out.
_REASONING_CLOSES = (
    rf"</{_REASONING_TAG}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final|<channel\|>|^\.\.\.done thinking\.|assistantfinal"
)
_REASONING_MARK = re.compile(rf"(?P<opens>{_REASONING_OPENS})|{_REASONING_CLOSES}", re.I | re.M)
_KEY = re.compile(r"""(?:"[^"\n]+"|'\w+')\s*:""")
_FENCE = re.compile(r"^[ \t]*(```+|~~~+)[ \t]*(\w*)[^\n`]*\n(.*?)(?:\1[ \t]*$|\Z)", re.S | re.M)
_HEADLESS = re.compile(r'\s*("[^"\n]*")\s*:')
_JSON_LANGUAGES = ("json", "jsonc", "json5", "jsonl")
_OPENER = re.compile(r"[{\[]")
_SCALAR = re.compile(r"""\s*("[\s\S]*"|'.*'|[^\s{\[]+)\s*""")
_ASIDE = re.compile(r"""\[[^\[\]{},"']*\]|\{[^{}:]*\}""")
_END_OF_LINE = re.compile(r"`|[ \t.]*$", re.M)
_MOST_REFUSALS = 200


@dataclass(frozen=True)
class JsonCandidate:
    start: int
    end: int
    reading: Repaired | RepairError


def repair(
    text: str, schema: Json = True, *, base: Path | None = None, locale: str | None = None
) -> Repaired:
    """Find the JSON in a text, mend its syntax, coerce it toward the schema and validate it.

    Raises RepairError where that gives no valid value, or several.
    """
    coercer = Coercer(schema, base, locale)
    answer = _without_reasoning(text)
    if answer == text:
        return _select(text, coercer)
    if not answer.strip():
        raise RepairError(
            "The text holds only reasoning, and no answer after it.",
            hint="Ask the model again, with room for more tokens.",
        )
    repaired = _select(answer, coercer)
    return replace(repaired, changes=("Left out the reasoning.", *repaired.changes))


def _select(text: str, coercer: Coercer) -> Repaired:
    candidates = _candidates(text)
    if not candidates:
        raise RepairError("The text holds no JSON.", hint="`structgen run` extracts from prose.")
    if series := _as_series(text, candidates):
        coerced = _coerced(series, coercer)
        if isinstance(coerced.reading, Repaired):
            return _in_context(text, [coerced], coerced.reading)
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
        valid.append((results[0], repaired))
    return _in_context(text, [each for each, _ in valid], repaired)


def _without_reasoning(text: str) -> str:
    """Blank out the reasoning, with its drafts, and keep every line and column where it was.

    A chat template often writes the opening tag, so a closing one alone ends reasoning too.
    """
    marks = list(_REASONING_MARK.finditer(text))
    values = list(_within(text, 0, len(text))) if marks else []
    spans: list[tuple[int, int]] = []
    opened = None
    for mark in marks:
        if _is_inside(mark.start(), values):
            continue
        if not mark["opens"]:
            spans.append((opened or 0, mark.end()))
            opened = None
        elif opened is None:
            opened = mark.start()
    for start, end in spans + ([] if opened is None else [(opened, len(text))]):
        text = _blanked(text, start, end)
    return text


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + re.sub(".", " ", text[start:end]) + text[end:]


def _is_inside(offset: int, values: list[JsonCandidate]) -> bool:
    """Return whether the offset is within a whole value, where a tag or a fence is only text."""
    return any(
        each.start < offset < each.end
        for each in values
        if isinstance(each.reading, Repaired) and not each.reading.warnings
    )


def _candidates(text: str) -> list[JsonCandidate]:
    """Return the possible values: those in code fences if there are any, and one that comes last.

    What is fenced may be a draft, with the answer after it.
    """
    if key := _HEADLESS.match(text):
        scanner = JsonScanner(text, key.start(1), len(text))
        return [JsonCandidate(0, len(text), scanner.refusal("a { is missing before this key"))]
    everywhere = list(_within(text, 0, len(text)))
    fenced = [each for fence in _fences(text, everywhere) for each in _within(text, *fence.span(3))]
    unfenced = [each for each in everywhere if not _is_prose(text, each)]
    if not fenced:
        return unfenced
    later = (each for each in unfenced[-1:] if each.start >= fenced[-1].end)
    return fenced + [each for each in later if not text[each.end :].strip()]


def _fences(text: str, everywhere: list[JsonCandidate]) -> list[re.Match[str]]:
    """Return the code fences that are marked as JSON, or else all of them."""
    fences = [each for each in _FENCE.finditer(text) if not _is_inside(each.start(), everywhere)]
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
    for token in BRACKET.finditer(text, start, end):
        depth += bool(token[1]) - bool(token[2])
        if depth == 0:
            return token.end()
    return end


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
        tuple(warning for reading in readings for warning in reading.warnings),
    )
    return JsonCandidate(candidates[0].start, candidates[-1].end, series)


def _in_context(text: str, accounted: list[JsonCandidate], repaired: Repaired) -> Repaired:
    """Report the text around the value, the first of `accounted`, and any keys left out with it."""
    chosen = accounted[0]
    if not (text[: chosen.start] + text[chosen.end :]).strip():
        return repaired
    found = f"Took the JSON that starts on line {_line(text, chosen)}, and left the text around it."
    for each in accounted:
        text = _blanked(text, each.start, each.end)
    warnings = repaired.warnings
    if key := _KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        name = key[0].rstrip(": \t\n")
        warnings += (f"The key {name} on line {line} is outside that JSON, and is left out.",)
    elif unmatched_closers(JsonScanner(text, chosen.end, len(text))):
        warnings += ("The text after that JSON has a closing bracket, and may be part of it.",)
    return Repaired(repaired.value, (found, *repaired.changes), warnings)


def _line(text: str, candidate: JsonCandidate) -> int:
    return text.count("\n", 0, candidate.start) + 1
