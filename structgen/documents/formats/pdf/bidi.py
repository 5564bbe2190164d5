"""Lines with Hebrew or Arabic in them, from the order they are drawn in to the order of reading.

PDFium's own reordering reverses Latin words and ligatures, so these lines are rebuilt from where
each glyph stands.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from structgen.documents.formats.pdf.characters import PageCharacters, TextRun
from structgen.documents.layout.words import RIGHT_TO_LEFT, WIDEST_SPACE

# These match a line's classes: R and L for letters by their direction, N for digits, else itself.
_NUMBER = r"[$€£₪#]?N+(?:[.,:/٫٬-]N+)*[%٪]?"
_RIGHTWARD = re.compile(rf"N*L(?:[^R]*[LN])?|{_NUMBER}|.")
_LEFTWARD = re.compile(r"R(?:[^L]*R)?|.")
_OPENING = str.maketrans(")]}", "([{")
_CLOSING = str.maketrans("([{", ")]}")
_SAME_LINE = 0.35  # In font sizes, as are the next two.
_WORD_GAP, _GAP_WITHIN_A_WORD = 0.1, 0.3
_PRESENTATION_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")


def in_logical_order(runs: list[TextRun], characters: PageCharacters) -> list[TextRun]:
    """Return the runs with each line that has right-to-left text as whole words, in order."""
    leftward = len(RIGHT_TO_LEFT.findall(characters.text))
    if not leftward:
        return runs
    is_leftward_page = 2 * leftward > sum(map(str.isalpha, characters.text))
    lines = [line for line in _lines(runs) if any(RIGHT_TO_LEFT.search(r.text) for r in line)]
    line_of = {run: line for line in lines for run in line}
    result: list[TextRun] = []
    for run in runs:
        if run not in line_of:
            result.append(run)
        elif run is line_of[run][0]:
            for phrase in _phrases(line_of[run], characters):
                result += _words(phrase, is_leftward_page)
    return result


def _lines(runs: Sequence[TextRun]) -> list[list[TextRun]]:
    lines: list[list[TextRun]] = []
    for run in runs:
        level = (
            line
            for line in reversed(lines)
            if line[0].style.angle == run.style.angle
            and abs(line[0].baseline - run.baseline) < _SAME_LINE * run.style.size
        )
        if line := next(level, None):
            line.append(run)
        else:
            lines.append([run])
    return lines


def _glyphs(run: TextRun, characters: PageCharacters) -> Iterator[TextRun]:
    """Yield a run's glyphs. The letters of a ligature share one box, and PDFium reverses them."""
    if run.start < 0:
        yield run
        return
    for _, group in groupby(range(run.start, run.end), key=characters.box):
        indexes = list(group)
        glyph = TextRun(characters, indexes[0], indexes[-1] + 1)
        if RIGHT_TO_LEFT.match(glyph.text) and not re.fullmatch("ل[اأإآ]|ا?لله", glyph.text):
            glyph.text = glyph.text[::-1]
        yield glyph


def _phrases(line: Sequence[TextRun], characters: PageCharacters) -> Iterator[list[TextRun | None]]:
    """Yield each phrase's glyphs from left to right, with None for a space."""
    glyphs = [glyph for run in line for glyph in _glyphs(run, characters)]
    bases = [glyph for glyph in glyphs if not unicodedata.combining(glyph.text[0])]
    for mark in glyphs if bases else ():
        if unicodedata.combining(mark.text[0]):
            centre = mark.left + mark.right
            min(bases, key=lambda base: abs(base.left + base.right - centre)).text += mark.text
    phrase: list[TextRun | None] = []
    last = None
    for glyph in sorted(bases, key=lambda glyph: glyph.left + glyph.right):
        if last:
            gap = (glyph.left - last.right) / glyph.style.size
            are_together = glyph.start == last.end or glyph.end == last.start
            if gap > WIDEST_SPACE:
                yield phrase
                phrase = []
            elif gap > (_GAP_WITHIN_A_WORD if are_together else _WORD_GAP):
                phrase.append(None)
        phrase.append(last := glyph)
    yield phrase


def _words(phrase: Sequence[TextRun | None], is_leftward_page: bool) -> Iterator[TextRun]:
    classes = "".join(_class_of(glyph.text) if glyph else " " for glyph in phrase)
    letters = re.sub("[^RL]", "", classes)
    is_leftward = "R" in letters and (is_leftward_page or letters[0] == letters[-1] == "R")
    if is_leftward or (letters[:1] != letters[-1:] and 2 * letters.count("R") > len(letters)):
        order = _leftward_order(classes, 0, len(classes))
    else:
        order = [
            i for m in _LEFTWARD.finditer(classes) for i in _leftward_order(classes, *m.span())
        ]
    for is_word, group in groupby((phrase[index] for index in order), key=bool):
        if is_word:
            yield _joined([glyph for glyph in group if glyph])


def _leftward_order(classes: str, start: int, end: int) -> list[int]:
    """Read a stretch from the right, but Latin words and numbers within it from the left."""
    units = [range(*unit.span()) for unit in _RIGHTWARD.finditer(classes, start, end)]
    return [index for unit in reversed(units) for index in unit]


def _class_of(text: str) -> str:
    first = text[0]
    if first.isdigit():
        return "N"
    return first if not first.isalpha() else "R" if RIGHT_TO_LEFT.match(first) else "L"


def _joined(glyphs: Sequence[TextRun]) -> TextRun:
    word = glyphs[0]
    text = "".join(glyph.text for glyph in glyphs)
    text = _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
    # Programs differ on whether they mirror brackets, so a bracket's place says which it is.
    if found := re.search(r"\w(?:.*\w)?", text):
        before, after = text[: found.start()], text[found.end() :]
        is_whole = not re.search(r"[][(){}]", found[0])
        text = (
            before.translate(_OPENING) + found[0] + after.translate(_CLOSING) if is_whole else text
        )
    # A comma after Latin words stands at the far end of them all.
    letters = [glyph for glyph in glyphs if glyph.text[0].isalnum()] or glyphs
    first, last = min(g.left for g in letters), max(g.right for g in letters)
    reach = word.style.size
    glyphs = [glyph for glyph in glyphs if first - reach < glyph.left < last + reach]
    left, top, right, bottom = zip(*(glyph.box for glyph in glyphs), strict=True)
    word.left, word.right = min(g.left for g in glyphs), max(g.right for g in glyphs)
    word.text, word.box = text, (min(left), min(top), max(right), max(bottom))
    word.start, word.end, word.space = -1, -1, 0.4 * word.style.size
    return word
