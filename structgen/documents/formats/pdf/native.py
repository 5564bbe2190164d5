"""The PDFium calls that are made for every character or object, with handles as plain addresses.

A page takes thousands of them, and pypdfium2's typed pointers would triple their cost.
"""

import ctypes
from array import array
from collections.abc import Callable
from itertools import repeat
from typing import Any

import pypdfium2.raw as raw

from structgen.records import Box

Matrix = tuple[float, float, float, float, float, float]
Colour = tuple[int, int, int, int]
"""Red, green, blue and opacity, each out of 255."""

_LONGEST_NAME = 256


def _by_address(function: Any) -> Callable[..., Any]:
    def plain(kind: Any) -> Any:
        return ctypes.c_void_p if hasattr(kind, "contents") else kind

    prototype = ctypes.PYFUNCTYPE(plain(function.restype), *map(plain, function.argtypes))
    return ctypes.cast(function, prototype)


object_type = _by_address(raw.FPDFPageObj_GetType)
render_mode = _by_address(raw.FPDFTextObj_GetTextRenderMode)
font_of = _by_address(raw.FPDFTextObj_GetFont)
set_active = _by_address(raw.FPDFPageObj_SetIsActive)
count_segments = _by_address(raw.FPDFPath_CountSegments)
is_generated = _by_address(raw.FPDFText_IsGenerated)
is_hyphen = _by_address(raw.FPDFText_IsHyphen)
has_no_mapping = _by_address(raw.FPDFText_HasUnicodeMapError)
font_size = _by_address(raw.FPDFText_GetFontSize)

_text = _by_address(raw.FPDFText_GetText)
_unicode = _by_address(raw.FPDFText_GetUnicode)
_text_object = _by_address(raw.FPDFText_GetTextObject)
_loose_box = _by_address(raw.FPDFText_GetLooseCharBox)
_tight_box = _by_address(raw.FPDFText_GetCharBox)
_origin = _by_address(raw.FPDFText_GetCharOrigin)
_text_matrix = _by_address(raw.FPDFText_GetMatrix)
_object_matrix = _by_address(raw.FPDFPageObj_GetMatrix)
_bounds = _by_address(raw.FPDFPageObj_GetBounds)
_fill = _by_address(raw.FPDFPageObj_GetFillColor)
_stroke = _by_address(raw.FPDFPageObj_GetStrokeColor)
_draw_mode = _by_address(raw.FPDFPath_GetDrawMode)
_path_segment = _by_address(raw.FPDFPath_GetPathSegment)
_point = _by_address(raw.FPDFPathSegment_GetPoint)
_segment_type = _by_address(raw.FPDFPathSegment_GetType)
_clip = _by_address(raw.FPDFPageObj_GetClipPath)
_count_clip_paths = _by_address(raw.FPDFClipPath_CountPaths)
_count_clip_segments = _by_address(raw.FPDFClipPath_CountPathSegments)
_clip_segment = _by_address(raw.FPDFClipPath_GetPathSegment)
_count_marks = _by_address(raw.FPDFPageObj_CountMarks)
_mark = _by_address(raw.FPDFPageObj_GetMark)
_mark_name = _by_address(raw.FPDFPageObjMark_GetName)
_transform = _by_address(raw.FPDFPageObj_Transform)
_object_font_size = _by_address(raw.FPDFTextObj_GetFontSize)
_font_name = _by_address(raw.FPDFFont_GetBaseFontName)
_image_data = _by_address(raw.FPDFImageObj_GetImageDataRaw)
_glyph_path = _by_address(raw.FPDFFont_GetGlyphPath)
_count_glyph_segments = _by_address(raw.FPDFGlyphPath_CountGlyphSegments)
_glyph_segment = _by_address(raw.FPDFGlyphPath_GetGlyphPathSegment)
_PAGE = _by_address(raw.FPDFPage_CountObjects), _by_address(raw.FPDFPage_GetObject)
_FORM = _by_address(raw.FPDFFormObj_CountObjects), _by_address(raw.FPDFFormObj_GetObject)


def _slots(values: "array[Any]") -> list[int]:
    return [values.buffer_info()[0] + index * values.itemsize for index in range(len(values))]


# PDFium writes its answers here. It allows only one thread, so one set of buffers is enough.
_floats, _doubles, _ints = array("f", [0] * 6), array("d", [0] * 4), array("I", [0] * 4)
_FLOATS, _DOUBLES, _INTS = _slots(_floats), _slots(_doubles), _slots(_ints)
_name, _length = ctypes.create_string_buffer(_LONGEST_NAME), ctypes.c_ulong()


def address(handle: Any) -> int:
    """Return the address of a pypdfium2 page or text page."""
    return ctypes.cast(handle.raw, ctypes.c_void_p).value or 0


def text_of(text_page: int, count: int) -> str:
    """Return the page's text, with exactly one character for each that PDFium counts."""
    units = array("H", bytes(2 * count + 2))
    written = _text(text_page, 0, count, units.buffer_info()[0]) - 1
    text = units[:count].tobytes().decode("utf-16-le", "replace")
    if written == len(text) == count:
        return text
    # The quick call leaves out some controls, and joins surrogates.
    codes = map(_unicode, repeat(text_page), range(count))
    return "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)


def text_objects(text_page: int, count: int) -> list[int]:
    return list(map(_text_object, repeat(text_page), range(count)))


def loose_boxes(text_page: int, count: int) -> "array[float]":
    """Return the left, top, right and bottom of each character in turn, with y running upward."""
    edges = array("f", bytes(16 * count))
    start = edges.buffer_info()[0]
    sum(map(_loose_box, repeat(text_page), range(count), range(start, start + 16 * count, 16)))
    return edges


def ink_box(text_page: int, index: int) -> Box:
    _tight_box(text_page, index, *_DOUBLES)
    left, right, bottom, top = _doubles
    return left, -top, right, -bottom


def origin(text_page: int, index: int) -> tuple[float, float]:
    _origin(text_page, index, _DOUBLES[0], _DOUBLES[1])
    return _doubles[0], -_doubles[1]


def text_matrix(text_page: int, index: int) -> "array[float]":
    _text_matrix(text_page, index, _FLOATS[0])
    return _floats[:4]


def children(parent: int, *, is_form: bool) -> list[int]:
    count, child = _FORM if is_form else _PAGE
    return list(map(child, repeat(parent), range(count(parent))))


def matrix_of(item: int, outer: Matrix) -> Matrix:
    """Return an object's own matrix, followed by `outer`."""
    _object_matrix(item, _FLOATS[0])
    (a, b, c, d, e, f), (p, q, r, s, t, u) = _floats, outer
    return (
        a * p + b * r,
        a * q + b * s,
        c * p + d * r,
        c * q + d * s,
        e * p + f * r + t,
        e * q + f * s + u,
    )


def lower_text(item: int, distance: float) -> None:
    """Move a text object down from its baseline by `distance` font sizes."""
    _object_font_size(item, _FLOATS[0])
    shift = -distance * _floats[0]
    _object_matrix(item, _FLOATS[0])
    _transform(item, 1, 0, 0, 1, shift * _floats[2], shift * _floats[3])


def bounds(item: int, matrix: Matrix) -> Box:
    _bounds(item, *_FLOATS[:4])
    return transformed((_floats[0], _floats[1], _floats[2], _floats[3]), matrix)


def transformed(box: Box, matrix: Matrix) -> Box:
    """Return the box that holds this one once it is transformed."""
    (x0, y0, x1, y1), (a, b, c, d, e, f) = box, matrix
    if not b and not c and a > 0 > d:  # Nearly always.
        return a * x0 + e, d * y1 + f, a * x1 + e, d * y0 + f
    xs = [a * x + c * y + e for x in (x0, x1) for y in (y0, y1)]
    ys = [b * x + d * y + f for x in (x0, x1) for y in (y0, y1)]
    return min(xs), min(ys), max(xs), max(ys)


def colour(item: int, *, of_stroke: bool = False) -> Colour | None:
    found = (_stroke if of_stroke else _fill)(item, *_INTS)
    return (_ints[0], _ints[1], _ints[2], _ints[3]) if found else None


def paint(path: int) -> tuple[bool, bool]:
    """Return whether a path is filled, and whether it is stroked."""
    _draw_mode(path, _INTS[0], _INTS[1])
    return bool(_ints[0]), bool(_ints[1])


def path_points(path: int, matrix: Matrix) -> list[tuple[int, float, float]]:
    """Return each point of a path, after the type of the segment that leads to it."""
    a, b, c, d, e, f = matrix_of(path, matrix)
    segments = [_path_segment(path, index) for index in range(count_segments(path))]
    points = zip(map(_segment_type, segments), map(_point_of, segments), strict=True)
    return [(kind, a * x + c * y + e, b * x + d * y + f) for kind, (x, y) in points]


def _point_of(segment: int) -> tuple[float, float]:
    _point(segment, _FLOATS[0], _FLOATS[1])
    return _floats[0], _floats[1]


def clip_boxes(item: int, known: dict[int, Box]) -> list[Box]:
    """Return the bounds of each path that clips an object. Objects share them, hence `known`."""
    clip, boxes = _clip(item), []
    for path in range(_count_clip_paths(clip)):
        if (first := _clip_segment(clip, path, 0)) is None:
            continue
        if first not in known:
            indexes = range(_count_clip_segments(clip, path))
            xs, ys = zip(*(_point_of(_clip_segment(clip, path, i)) for i in indexes), strict=True)
            known[first] = min(xs), min(ys), max(xs), max(ys)
        boxes.append(known[first])
    return boxes


def is_in_layer(item: int) -> bool:
    """Tell whether an object is optional content, which a viewer may have switched off."""
    for index in range(_count_marks(item)):
        _mark_name(_mark(item, index), _name, _LONGEST_NAME, ctypes.byref(_length))
        if _name.raw[:6] == b"O\0C\0\0\0":
            return True
    return False


def font_name(font: int) -> str:
    """Return a font's name, with the prefix that marks a subset."""
    is_written = 0 < _font_name(font, _name, _LONGEST_NAME) <= _LONGEST_NAME
    return _name.value.decode("latin-1") if is_written else ""


def count_outlines(font: int, character: str) -> int:
    """Count the closed outlines of the glyph that a font claims to be this character."""
    path = _glyph_path(font, ord(character), 1.0)
    segments = (_glyph_segment(path, index) for index in range(_count_glyph_segments(path)))
    return sum(_segment_type(segment) == raw.FPDF_SEGMENT_MOVETO for segment in segments)


def picture_data(image: int) -> bytes:
    """Return an image's bytes as the file stores them."""
    buffer = ctypes.create_string_buffer(_image_data(image, None, 0))
    _image_data(image, buffer, len(buffer))
    return buffer.raw
