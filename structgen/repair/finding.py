"""The stretches of a model's reply that may be its JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from structgen.repair.outcome import Repaired, RepairError
from structgen.repair.reading import read_value
from structgen.repair.scanner import Scanner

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
class Candidate:
    start: int
    end: int
    reading: Repaired | RepairError


def find_candidates(text: str) -> list[Candidate]:
    """Those in fences if there are any, and never those in a leading block of reasoning."""
    thinking = _THINKING.match(text)
    start = thinking.end() if thinking else 0
    if key := _HEADLESS.match(text, start):
        refusal = Scanner(text, key.start(1), len(text)).refusal("a { is missing before this key")
        return [Candidate(start, len(text), refusal)]
    everywhere = list(_within(text, start, len(text)))
    fences = _fences(text, start, everywhere)
    fenced = [each for fence in fences for each in _within(text, *fence.span(3))]
    return fenced or [each for each in everywhere if not _is_prose(text, each)]


def _fences(text: str, start: int, everywhere: list[Candidate]) -> list[re.Match[str]]:
    """Those marked as JSON, if any is. One inside a string of the JSON is only text."""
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


def _is_prose(text: str, candidate: Candidate) -> bool:
    """Prose has brackets too: `[1]`, `[see below]`, `- [ ]`. JSON like them stands apart."""
    if not _ASIDE.fullmatch(text, candidate.start, candidate.end):
        return False
    before = text[text.rfind("\n", 0, candidate.start) + 1 : candidate.start].strip()
    return not (before[-1:] in ("", ":", "`") and _END_OF_LINE.match(text, candidate.end))


def _within(text: str, start: int, end: int) -> Iterator[Candidate]:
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


def _read(text: str, start: int, end: int) -> Candidate:
    scanner = Scanner(text, start, end)
    try:
        reading = read_value(scanner)
    except RepairError as error:
        # A sound part of a broken value must not pass for the whole.
        return Candidate(start, max(scanner.position, _balanced_end(text, start, end)), error)
    return Candidate(start, scanner.position, reading)


def _balanced_end(text: str, start: int, end: int) -> int:
    depth = 0
    for token in _BRACKET.finditer(text, start, end):
        depth += bool(token[1]) - bool(token[2])
        if depth == 0:
            return token.end()
    return end
