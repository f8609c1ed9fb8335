"""What a PDF page draws: its text objects, its rules and its paint, read through plain calls to PDFium.

pypdfium2 wraps every handle in an object, which takes longer than the call itself.
"""

import ctypes
import math
from collections.abc import Iterator, Sequence
from ctypes import c_int, c_void_p
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import pypdfium2.raw as pdfium

from hemicycle.documents.looks import Colour

Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in the page's points."""
Matrix = Sequence[float]

_THIN_POINTS = 3.0
_MOST_SEGMENTS = 6000
_DEEPEST_FORM = 16
_IDENTITY = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0)
_COVERING = (
    *(pdfium.FPDF_ANNOT_SQUARE, pdfium.FPDF_ANNOT_CIRCLE, pdfium.FPDF_ANNOT_POLYGON, pdfium.FPDF_ANNOT_INK),
    *(pdfium.FPDF_ANNOT_HIGHLIGHT, pdfium.FPDF_ANNOT_STAMP, pdfium.FPDF_ANNOT_FREETEXT, pdfium.FPDF_ANNOT_LINE),
)


def address(handle: Any) -> int:
    return ctypes.cast(handle, c_void_p).value or 0


def _plain(name: str, result: Any, arguments: str) -> Any:
    kinds = [{"p": c_void_p, "i": c_int}[kind] for kind in arguments]
    return ctypes.PYFUNCTYPE(result, *kinds)(address(getattr(pdfium, name)))


object_of_character = _plain("FPDFText_GetTextObject", c_void_p, "pi")
loose_box = _plain("FPDFText_GetLooseCharBox", c_int, "pip")
tight_box = _plain("FPDFText_GetCharBox", c_int, "pipppp")
page_object = _plain("FPDFPage_GetObject", c_void_p, "pi")
form_count = _plain("FPDFFormObj_CountObjects", c_int, "p")
form_object = _plain("FPDFFormObj_GetObject", c_void_p, "pi")
kind_of = _plain("FPDFPageObj_GetType", c_int, "p")
bounds = _plain("FPDFPageObj_GetBounds", c_int, "ppppp")
matrix_of = _plain("FPDFPageObj_GetMatrix", c_int, "pp")
fill_colour = _plain("FPDFPageObj_GetFillColor", c_int, "ppppp")
stroke_width = _plain("FPDFPageObj_GetStrokeWidth", c_int, "pp")
font_size = _plain("FPDFTextObj_GetFontSize", c_int, "pp")
render_mode = _plain("FPDFTextObj_GetTextRenderMode", c_int, "p")
set_active = _plain("FPDFPageObj_SetIsActive", c_int, "pi")
draw_mode = _plain("FPDFPath_GetDrawMode", c_int, "ppp")
segment_count = _plain("FPDFPath_CountSegments", c_int, "p")
segment_at = _plain("FPDFPath_GetPathSegment", c_void_p, "pi")
segment_point = _plain("FPDFPathSegment_GetPoint", c_int, "ppp")
segment_kind = _plain("FPDFPathSegment_GetType", c_int, "p")
clip_of = _plain("FPDFPageObj_GetClipPath", c_void_p, "p")
clip_count = _plain("FPDFClipPath_CountPaths", c_int, "p")
clip_segment_count = _plain("FPDFClipPath_CountPathSegments", c_int, "pi")
clip_segment = _plain("FPDFClipPath_GetPathSegment", c_void_p, "pii")
mark_count = _plain("FPDFPageObj_CountMarks", c_int, "p")
mark_at = _plain("FPDFPageObj_GetMark", c_void_p, "pi")
mark_name = _plain("FPDFPageObjMark_GetName", c_int, "ppip")


class Text(NamedTuple):
    rank: int
    box: Box
    origin: tuple[float, float]
    size: float
    turn: int
    """Quarter turns from upright, or -1 for any other angle."""
    ink: Colour | None
    """None for outlined letters."""
    unpainted: bool
    doubtful: bool
    """It is partly clear, clipped, or in a layer that may be off."""


class Paint(NamedTuple):
    rank: float
    box: Box
    colour: Colour | None
    """None for an image, a shading or an annotation."""
    image: bool = False


@dataclass
class Drawing:
    texts: dict[int, Text] = field(default_factory=dict)
    """By the address of the object."""
    paints: list[Paint] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    struck: list[Box] = field(default_factory=list)
    redacted: list[Box] = field(default_factory=list)
    curves: int = 0

    @property
    def images(self) -> list[Box]:
        return [paint.box for paint in self.paints if paint.image]


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def drawing_of(page: Any) -> Drawing:
    reader, at = _Reader(), address(page)
    for index in range(pdfium.FPDFPage_CountObjects(page)):
        reader.add(page_object(at, index), _IDENTITY, 0, False)
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_STRIKEOUT:
            reader.drawing.struck += _marked(annotation)
        elif kind == pdfium.FPDF_ANNOT_REDACT:
            reader.drawing.redacted += _marked(annotation)
        elif kind in _COVERING:
            reader.drawing.paints += [Paint(math.inf, box, None) for box in _marked(annotation)]
        pdfium.FPDFPage_CloseAnnot(annotation)
    return reader.drawing


def _marked(annotation: Any) -> Iterator[Box]:
    count = pdfium.FPDFAnnot_CountAttachmentPoints(annotation)
    for index in range(count):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := pdfium.FS_QUADPOINTSF())
        yield _around([(quad.x1, quad.y1), (quad.x2, quad.y2), (quad.x3, quad.y3), (quad.x4, quad.y4)])
    if not count and pdfium.FPDFAnnot_GetRect(annotation, rect := pdfium.FS_RECTF()):
        yield _around([(rect.left, rect.bottom), (rect.right, rect.top)])


class _Reader:
    def __init__(self) -> None:
        self.drawing = Drawing()
        self._rank = self._segments = 0
        self._floats, self._integers = (ctypes.c_float * 32)(), (ctypes.c_uint * 4)()
        self._f = [ctypes.addressof(self._floats) + 4 * at for at in range(16)]
        self._i = [ctypes.addressof(self._integers) + 4 * at for at in range(4)]
        self._clips: dict[int, Box] = {}
        self._layers: dict[int, bool] = {}

    def add(self, item: int, outer: Matrix, depth: int, doubtful: bool) -> None:
        self._rank += 1
        kind = kind_of(item)
        bounds(item, *self._f[:4])
        own = cast(Box, tuple(self._floats[:4]))
        matrix_of(item, self._f[0])
        matrix, box = self._floats[:6], own
        if depth:
            matrix, box = (
                _times(matrix, outer),
                _around([_moved(own[x], own[y], outer) for x in (0, 2) for y in (1, 3)]),
            )
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            self._text(item, box, matrix, doubtful or self._may_not_show(item, own))
        elif kind == pdfium.FPDF_PAGEOBJ_PATH:
            self._path(item, box, matrix)
        elif kind != pdfium.FPDF_PAGEOBJ_FORM:
            self.drawing.paints.append(Paint(self._rank, box, None, kind == pdfium.FPDF_PAGEOBJ_IMAGE))
        elif depth < _DEEPEST_FORM:
            doubtful = doubtful or self._may_not_show(item, own) or self._fill(item)[1] < 255
            for index in range(form_count(item)):
                self.add(form_object(item, index), matrix, depth + 1, doubtful)

    def _fill(self, item: int) -> tuple[Colour, int]:
        known = fill_colour(item, *self._i)
        red, green, blue, alpha = self._integers[:] if known else (0, 0, 0, 255)
        return (red, green, blue), alpha

    def _text(self, item: int, box: Box, matrix: Matrix, doubtful: bool) -> None:
        a, b, c, d, x, y = matrix
        font_size(item, self._f[0])
        turn = (0 if a > 0 else 2) if abs(b) < 0.02 * abs(a) else (1 if b > 0 else 3) if abs(a) < 0.02 * abs(b) else -1
        # Some fonts have a size of 1 and draw large letters.
        size = max(
            abs(self._floats[0]) * math.hypot(c, d), 0.7 * (box[2] - box[0] if turn in (1, 3) else box[3] - box[1])
        )
        mode, (ink, alpha) = render_mode(item), self._fill(item)
        unpainted = mode in (3, 7) or (alpha == 0 and mode == 0)
        self.drawing.texts[item] = Text(
            self._rank,
            box,
            (x, y),
            size,
            turn,
            ink if mode in (0, 4) else None,
            unpainted,
            doubtful or alpha < 40 or mode == 1,
        )

    def _may_not_show(self, item: int, box: Box) -> bool:
        for index in range(mark_count(item)):
            if (mark := mark_at(item, index)) not in self._layers:
                mark_name(mark, self._f[0], 48, self._f[14])
                self._layers[mark] = ctypes.string_at(self._f[0], 6) == "OC\0".encode("utf-16-le")
            if self._layers[mark]:
                return True
        clip = clip_of(item)
        for index in range(clip_count(clip) if clip else 0):
            if (first := clip_segment(clip, index, 0)) not in self._clips:
                count = min(clip_segment_count(clip, index), 64)
                self._clips[first] = _around(
                    [self._point(clip_segment(clip, index, at)) for at in range(count)] or [(0, 0)]
                )
            left, bottom, right, top = self._clips[first]
            if box[0] < left - 2 or box[1] < bottom - 2 or box[2] > right + 2 or box[3] > top + 2:
                return True
        return False

    def _point(self, segment: int) -> tuple[float, float]:
        segment_point(segment, self._f[0], self._f[1])
        return self._floats[0], self._floats[1]

    def _path(self, item: int, box: Box, matrix: Matrix) -> None:
        if min(box[2] - box[0], box[3] - box[1]) <= _THIN_POINTS:
            self.drawing.rules.append(box)
            return
        draw_mode(item, self._i[0], self._i[1])
        filled, stroked = self._integers[:2]
        stroke_width(item, self._f[0])
        thick = stroked and self._floats[0] * math.hypot(matrix[0], matrix[1]) > _THIN_POINTS
        if filled or thick:
            self.drawing.paints.append(Paint(self._rank, box, None if thick else self._fill(item)[0]))
        count = segment_count(item)
        self.drawing.curves += count > 8
        self._segments += count
        if self._segments > _MOST_SEGMENTS or thick or (count < 8 and not stroked):
            return
        # One path may hold all the lines of a table, or the strikes of several words.
        figures: list[list[tuple[float, float]]] = []
        for index in range(count):
            segment = segment_at(item, index)
            if segment_kind(segment) != pdfium.FPDF_SEGMENT_LINETO or not figures:
                figures.append([])
            figures[-1].append(_moved(*self._point(segment), matrix))
        pieces = [figure[at : at + 2] for figure in figures for at in range(len(figure) - 1)] if stroked else figures
        for left, bottom, right, top in map(_around, pieces):
            if (
                min(right - left, top - bottom) <= (0.5 if stroked else _THIN_POINTS)
                and max(right - left, top - bottom) > 2
            ):
                self.drawing.rules.append((left, bottom, right, top))


def _around(points: Sequence[tuple[float, float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _moved(x: float, y: float, by: Matrix) -> tuple[float, float]:
    return x * by[0] + y * by[2] + by[4], x * by[1] + y * by[3] + by[5]


def _times(inner: Matrix, outer: Matrix) -> list[float]:
    linear = (*outer[:4], 0.0, 0.0)
    return [
        *_moved(inner[0], inner[1], linear),
        *_moved(inner[2], inner[3], linear),
        *_moved(inner[4], inner[5], outer),
    ]
