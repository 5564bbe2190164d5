"""A page's runs as words: drawn once, whole, and with raised and lowered parts marked as such."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from structgen.documents.boxes import enclosing
from structgen.documents.formats.markup import Script, scripted
from structgen.documents.formats.pdf.characters import PageCharacters, TextRun
from structgen.documents.layout.words import Word
from structgen.text.decoding import well_formed

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\ufeff": ""})
_BAND = 4  # In points.
_SAME_PLACE = 0.2  # In font sizes, as are the rest.
_TOUCHING = -0.3, 0.22
_SPACE_BEFORE_A_NOTE = 0.6
_ORDINARY_SPACE, _UNTYPED_SPACE = 0.38, 0.25
_RAISED, _LOWERED = (0.17, 0.7), (-0.55, -0.08)
_OFF_THE_LINE = 0.4
_SMALLER = 0.9
_MOST_STRAYS = 50
_FARTHEST_IN_TURN = 4  # In characters; a run that is further on was drawn later.
_SHORT_SCRIPT = re.compile(r"[\d+−-]{1,3}")


class LayerWord(NamedTuple):
    """A word of the text layer, and the runs that it was made of."""

    word: Word
    runs: Sequence[TextRun]


def drawn_once(runs: Sequence[TextRun], characters: PageCharacters) -> list[TextRun]:
    """Drop the second drawing of a text, by which programs fake bold type or a shadow."""
    by_level: dict[int, list[TextRun]] = defaultdict(list)
    for run in runs:
        by_level[int(run.baseline // _BAND)].append(run)
    overdrawn: set[TextRun] = set()
    for level, group in by_level.items():
        near = sorted(group + by_level.get(level + 1, []), key=attrgetter("left"))
        for one, other in pairwise(near):
            if other.left < one.right - 0.1 * one.style.size and _are_level(one, other):
                overdrawn.update((one, other))
    if not overdrawn:
        return list(runs)
    repeats = _repeated_characters(overdrawn, characters)
    return [part for run in runs for part in characters.parts(run, lambda i: i not in repeats)]


def _are_level(one: TextRun, other: TextRun) -> bool:
    is_level = abs(one.baseline - other.baseline) < _SAME_PLACE * one.style.size
    return is_level and one.style.angle == other.style.angle


def _repeated_characters(runs: set[TextRun], characters: PageCharacters) -> set[int]:
    """Return the characters that an earlier run has drawn in the same place."""
    drawn: dict[str, list[tuple[float, TextRun]]] = defaultdict(list)
    repeats = set()
    for run in sorted(runs, key=attrgetter("start")):
        near, found = _SAME_PLACE * run.style.size, []
        for index in range(run.start, run.end):
            start, earlier = (
                characters.extent(index, run.style.angle)[0],
                drawn[characters.text[index]],
            )
            rivals = (other for at, other in earlier if abs(start - at) < near and other is not run)
            if any(_are_level(run, other) for other in rivals):
                found.append(index)
            earlier.append((start, run))
        # Where each letter is struck twice, a run is the repeat of one and the first of the next.
        # Otherwise all must repeat, since two texts in one place share a character now and then.
        if len(found) == run.end - run.start or (found == [run.start] and len(run.text) == 2):
            repeats.update(found)
    return repeats


def words_of(runs: Sequence[TextRun], characters: PageCharacters) -> Iterator[LayerWord]:
    """Yield the page's words, each with the widest gap after it that is only a space.

    Where a font's spaces are typed, as they are not by TeX, a gap with none may part two cells.
    """
    with_spaces = {run.style.font for run in runs if run.space}
    for each in _joined(runs, characters):
        if not (last := each.runs[-1]).space and last.style.font in with_spaces:
            each.word.space = _UNTYPED_SPACE * each.word.height
        yield each


def _joined(runs: Sequence[TextRun], characters: PageCharacters) -> Iterator[LayerWord]:
    """Join the runs that touch. A raised or lowered one joins the word that it belongs to."""
    parts: list[tuple[TextRun, Script]] = []
    host = None
    for run in _scripts_after_their_words(runs):
        if host and host.style.angle == run.style.angle:
            last, last_script = parts[-1]
            gap = (run.left - last.right) / host.style.size
            is_level = run.baseline == host.baseline and last is host
            if _TOUCHING[0] < gap < (_TOUCHING[1] if is_level else _SPACE_BEFORE_A_NOTE):
                script = _script(run, host)
                touches = gap < _TOUCHING[1] and not _is_spaced(last, run, characters)
                if touches and len(parts) == 1 and _script(host, run) is Script.SUPER:
                    parts, host = [(host, Script.SUPER), (run, Script.NORMAL)], run
                    continue
                if touches and _continues(run, script, last, last_script, host, characters):
                    parts.append((run, script))
                    continue
                if script is Script.SUPER:
                    yield _word(parts, host)
                    parts = [(run, script)]
                    continue
        if host:
            yield _word(parts, host)
        parts, host = [(run, Script.NORMAL)], run
    if host:
        yield _word(parts, host)


def _scripts_after_their_words(runs: Sequence[TextRun]) -> Sequence[TextRun]:
    """Move each raised or lowered number that was drawn out of turn to the word that it ends."""
    strays = [
        run
        for before, run in pairwise(runs)
        if run.style.size < _SMALLER * before.style.size
        and abs(run.baseline - before.baseline) > before.style.size
        and _SHORT_SCRIPT.fullmatch(run.text)
    ]
    hosts: dict[TextRun, TextRun] = {}
    for stray in strays[:_MOST_STRAYS]:
        for run in runs:
            is_touching = _TOUCHING[0] < (stray.left - run.right) / run.style.size < _TOUCHING[1]
            if is_touching and _script(stray, run) is not Script.NORMAL:
                hosts[stray] = run
    if not hosts:
        return runs
    turns = {run: turn for turn, run in enumerate(runs)}
    return sorted(runs, key=lambda run: (turns[hosts.get(run) or run], run in hosts))


def _is_spaced(last: TextRun, run: TextRun, characters: PageCharacters) -> bool:
    """Tell whether a space parts two runs.

    Runs that were rebuilt, as fractions and right-to-left words are, stand by themselves.
    """
    if min(last.start, run.start) < 0:
        return True
    return run.start - last.end < _FARTHEST_IN_TURN and characters.has_space_between(last, run)


def _continues(
    run: TextRun,
    script: Script,
    last: TextRun,
    last_script: Script,
    host: TextRun,
    characters: PageCharacters,
) -> bool:
    if script is not Script.NORMAL:
        return True
    if abs(run.baseline - host.baseline) > _OFF_THE_LINE * host.style.size:
        return False
    return last_script is not Script.NORMAL or characters.are_consecutive(last, run)


def _script(run: TextRun, host: TextRun) -> Script:
    rise = (host.baseline - run.baseline) / host.style.size
    shrink = run.style.size / host.style.size
    # Digits that were only raised by hand keep their size.
    if shrink < _SMALLER or (
        shrink < 1.01 and abs(rise) > 0.2 and _SHORT_SCRIPT.fullmatch(run.text)
    ):
        if _RAISED[0] < rise < _RAISED[1]:
            return Script.SUPER
        if _LOWERED[0] < rise < _LOWERED[1]:
            return Script.SUB
    return Script.NORMAL


def _word(parts: Sequence[tuple[TextRun, Script]], host: TextRun) -> LayerWord:
    (first, script), (last, _) = parts[0], parts[-1]
    if first is last and script is Script.NORMAL:
        runs, text, box = [first], first.text, first.box
    else:
        runs, box = [run for run, _ in parts], enclosing(run.box for run, _ in parts)
        groups = groupby(parts, key=lambda part: part[1])
        text = "".join(scripted("".join(run.text for run, _ in group), s) for s, group in groups)
    if not text.isascii():
        text = well_formed(text).translate(_LIGATURES)
    _, _, size, angle = host.style
    word = Word(text, box, angle, first.left, last.right, host.baseline - 0.3 * size, size)
    word.space = max(_ORDINARY_SPACE * size, last.space + 0.08 * size)
    return LayerWord(word, runs)
