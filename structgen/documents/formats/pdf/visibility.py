"""Leaving out the text that a page holds but does not show.

Geometry settles what is cropped away. Text that may be covered, or have its background's colour,
is settled by drawing the page with and without it: if no pixel changes, nobody can see it.
"""

import contextlib
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from structgen.documents.boxes import area, enclosing
from structgen.documents.formats.pdf import native
from structgen.documents.formats.pdf.characters import PageCharacters, Style, TextRun
from structgen.documents.formats.pdf.graphics import PageGraphics
from structgen.documents.formats.pdf.native import Colour
from structgen.records import Box

if TYPE_CHECKING:
    from PIL.Image import Image

_WHITE = (255, 255, 255, 255)
_SMALLEST_PRINT = 1.2  # In points.
_FAINTEST = 12  # The least difference in a colour's channel that can be seen, out of 255.
_PIXELS_A_POINT = 2
_MOST_PIXELS = 4_000_000
_NUDGE = 0.08  # In font sizes; PDFium takes characters within 0.07 for the same.
_OF_A_SCAN = 0.5  # The least share of the page that a scanned sheet covers.


class VisibleText(NamedTuple):
    """The runs that count. `transcribed` is how many of their characters only transcribe a scan."""

    characters: PageCharacters
    runs: list[TextRun]
    has_hidden: bool
    transcribed: int


class _Ink(NamedTuple):
    """How a text object is painted. `colour` is None if it is not painted at all."""

    order: int
    clip: Box
    colour: Colour | None
    is_in_layer: bool


class _Cause(NamedTuple):
    """What may hide a run: something that covers it, its own colour, or its layer."""

    kind: Literal["unpainted", "scan", "cover", "colour", "layer"]
    box: Box
    colour: Colour | None = None


class VisibilityCheck:
    """Checks one document's pages, and remembers what hides nothing, such as a watermark."""

    def __init__(self) -> None:
        self._harmless: set[_Cause] = set()

    def visible(self, page: pdfium.PdfPage, graphics: PageGraphics) -> VisibleText:
        """Return the page's runs, without those that are cropped, covered or invisible."""
        characters = PageCharacters(page)
        all_runs = characters.runs()
        inks: dict[int, _Ink] = {}
        runs: list[TextRun] = []
        unpainted: list[TextRun] = []
        suspects: dict[_Cause, list[TextRun]] = defaultdict(list)
        for whole in all_runs:
            if (ink := inks.get(whole.style.item)) is None:
                ink = inks[whole.style.item] = _ink_of(whole.style, graphics)
            for run in _within(ink.clip, whole, characters):
                runs.append(run)
                if cause := self._doubt(run, ink, graphics):
                    (unpainted if cause.kind == "unpainted" else suspects[cause]).append(run)
        kept = _transcription(unpainted, len(runs), graphics)
        replaced: dict[TextRun, list[TextRun]] = {run: [] for run in set(unpainted) - kept}
        for cause, doubted in list(suspects.items()):
            # Some programs put what OCR found under the scan, in place of making it invisible.
            if cause.kind == "scan" and 2 * len(doubted) > len(runs):
                kept.update(suspects.pop(cause))
        if suspects:
            replaced |= self._settle(suspects, page, characters, graphics)
        shown = [part for run in runs for part in replaced.get(run, [run])]
        has_hidden = sum(r.end - r.start for r in shown) < sum(r.end - r.start for r in all_runs)
        if any(parts != [run] for run, parts in replaced.items()):
            characters, shown = _read_again(page, characters, all_runs, shown)
        return VisibleText(characters, shown, has_hidden, sum(len(run.text) for run in kept))

    def _doubt(self, run: TextRun, ink: _Ink, graphics: PageGraphics) -> _Cause | None:
        """Return what may hide the run, or None if nothing can."""
        if ink.colour is None:
            return _Cause("unpainted", run.box)
        causes = []
        background: Colour | None = _WHITE
        for shape in graphics.areas_under(run.box):
            if shape.order < ink.order:
                background = shape.fill
            else:
                is_scan = shape.is_picture and area(shape.box) > _OF_A_SCAN * area(graphics.box)
                causes.append(_Cause("scan" if is_scan else "cover", shape.box, shape.fill))
        if background and _look_alike(ink.colour, background):
            causes.append(_Cause("colour", run.box, ink.colour))
        if ink.is_in_layer:
            causes.append(_Cause("layer", run.box))
        return next((c for c in causes if c not in self._harmless), None) if causes else None

    def _settle(
        self,
        suspects: dict[_Cause, list[TextRun]],
        page: pdfium.PdfPage,
        characters: PageCharacters,
        graphics: PageGraphics,
    ) -> dict[TextRun, list[TextRun]]:
        """Return the visible parts of each suspect."""
        from PIL import ImageChops

        runs = [run for doubted in suspects.values() for run in doubted]
        place = enclosing(run.box for run in runs)
        # PDFium lists only the first of two equal texts in one place, though the second may show.
        items = {item for run in runs for item in characters.items[run.start : run.end]}
        items |= graphics.texts.keys() - set(characters.items)
        before = draw(page, graphics, place, _PIXELS_A_POINT, _MOST_PIXELS)
        with switched_off(items):
            after = draw(page, graphics, place, _PIXELS_A_POINT, _MOST_PIXELS)
        changes = ImageChops.difference(before.picture, after.picture)
        changed = changes.point(lambda level: 255 * (level >= _FAINTEST))

        def shows(index: int) -> bool:
            ink = native.ink_box(characters.address, index)
            return changed.crop(before.pixels(ink)).getbbox() is not None

        parts = {run: characters.parts(run, shows) for run in runs}
        for cause, doubted in suspects.items():
            # A cover that only grazes the text on this page may yet hide some on another.
            is_tried = any(enclosing([cause.box, run.box]) == cause.box for run in doubted)
            if is_tried and all(parts[run] == [run] for run in doubted):
                self._harmless.add(cause)
        return parts


def _read_again(
    page: pdfium.PdfPage, characters: PageCharacters, runs: list[TextRun], shown: list[TextRun]
) -> tuple[PageCharacters, list[TextRun]]:
    """List the characters anew, with the hidden ones moved a little out of the way.

    PDFium drops a character that stands where the same one already does, so 415.00 typed over a
    covered 980.00 has lost its last three.
    """
    seen = {index for run in shown for index in range(run.start, run.end)}
    names = _names_of(characters)
    hidden = {names[i] for run in runs for i in range(run.start, run.end) if i not in seen}
    moved = {item for item, _ in hidden}
    for item in moved:
        native.lower_text(item, _NUDGE)
    again = PageCharacters(page)
    for item in moved:
        native.lower_text(item, -_NUDGE)
    names = _names_of(again)
    return again, [
        p for run in again.runs() for p in again.parts(run, lambda i: names[i] not in hidden)
    ]


def _names_of(characters: PageCharacters) -> list[tuple[int, int]]:
    """Name each character by its text object and its turn among that object's letters."""
    counts: Counter[int] = Counter()
    names = []
    for item, character in zip(characters.items, characters.text, strict=True):
        counts[item] += not character.isspace()
        names.append((item, counts[item]))
    return names


def _ink_of(style: Style, graphics: PageGraphics) -> _Ink:
    if style.item not in graphics.texts:
        return _Ink(graphics.count, graphics.box, (0, 0, 0, 255), is_in_layer=False)
    mode = native.render_mode(style.item)
    colour = native.colour(style.item, of_stroke=mode == raw.FPDF_TEXTRENDERMODE_STROKE)
    colour = colour or (0, 0, 0, 255)  # A pattern.
    is_unseen = mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or style.size < _SMALLEST_PRINT
    return _Ink(
        graphics.texts[style.item][0],
        graphics.clip_of(style.item),
        None if is_unseen or not colour[3] else colour,
        native.is_in_layer(style.item),
    )


def _within(clip: Box, run: TextRun, characters: PageCharacters) -> list[TextRun]:
    """Return the parts of a run whose characters have their centres inside the clip."""
    left, top, right, bottom = run.box
    if clip[0] <= left and right <= clip[2] and clip[1] <= top and bottom <= clip[3]:
        return [run]

    def is_inside(index: int) -> bool:
        x0, y0, x1, y1 = characters.box(index)
        y = (y0 + y1) / 2 if run.style.angle else (top + bottom) / 2
        return clip[0] <= (x0 + x1) / 2 <= clip[2] and clip[1] <= y <= clip[3]

    return characters.parts(run, is_inside)


def _transcription(unpainted: list[TextRun], total: int, graphics: PageGraphics) -> set[TextRun]:
    """Return the invisible runs that make a scan, or letters drawn as outlines, searchable."""
    if 2 * len(unpainted) > total and len(graphics.marks) >= len(unpainted):
        return set(unpainted)
    return {r for r in unpainted if any(shape.is_picture for shape in graphics.areas_under(r.box))}


@functools.lru_cache(maxsize=256)
def _look_alike(one: Colour, other: Colour) -> bool:
    return abs(one[0] - other[0]) + abs(one[1] - other[1]) + abs(one[2] - other[2]) < 3 * _FAINTEST


class Drawing(NamedTuple):
    """A picture of the part `place` of a page."""

    picture: "Image"
    place: Box

    def pixels(self, box: Box) -> tuple[int, int, int, int]:
        """Return the pixels that lie in a box of the page; there is at least one."""
        scale = self.picture.width / (self.place[2] - self.place[0])
        left, right = ((x - self.place[0]) * scale for x in box[::2])
        top, bottom = ((y - self.place[1]) * scale for y in box[1::2])
        x, y = round(left), round(top)
        return x, y, max(round(right), x + 1), max(round(bottom), y + 1)


def draw(
    page: pdfium.PdfPage, graphics: PageGraphics, place: Box, scale: float, most_pixels: int
) -> Drawing:
    """Draw a part of the unturned page, at `scale` pixels a point if `most_pixels` allow."""
    scale = min(scale, math.sqrt(most_pixels / max(area(place), 1)))
    page_left, page_top, page_right, page_bottom = graphics.box
    x, y = math.floor((place[0] - page_left) * scale), math.floor((place[1] - page_top) * scale)
    width, height = (math.ceil((place[i + 2] - place[i]) * scale) + 1 for i in (0, 1))
    bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)
    bitmap.fill_rect(_WHITE, 0, 0, width, height)
    size = round((page_right - page_left) * scale), round((page_bottom - page_top) * scale)
    raw.FPDF_RenderPageBitmap(bitmap, page, -x, -y, *size, -page.get_rotation() // 90 % 4, 0)
    left, top = page_left + x / scale, page_top + y / scale
    return Drawing(bitmap.to_pil(), (left, top, left + width / scale, top + height / scale))


@contextlib.contextmanager
def switched_off(items: Iterable[int]) -> Iterator[None]:
    """Keep these objects from being drawn within the block."""
    items = list(items)
    for item in items:
        native.set_active(item, False)
    try:
        yield
    finally:
        for item in items:
            native.set_active(item, True)
