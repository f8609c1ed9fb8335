"""Which characters of a page a person cannot see.

Text that may be hidden is judged by drawing the page with it and without it. Most pages have none, and are not drawn.
"""

import ctypes
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pypdfium2.raw as pdfium

from hemicycle.evidence.documents.looks import SMALLEST_POINTS, Colour, blends
from hemicycle.evidence.documents.pdf import calls
from hemicycle.evidence.documents.pdf.drawing import Box, Drawing, Text, area

SEEN, STRUCK, HIDDEN, REDACTED = range(4)
_SCALE = 2.0
_MOST_PIXELS = 12_000_000
_LEAST_CHANGE = 8
_LEAST_INK = 0.06
"""The share of its box that a character must change. The tip of a letter above a black box changes less."""
_PALE = 225
_DARK = 80


def drawn(page: Any, box: Box, scale: float) -> Any:
    """A part of a page that is not rotated, as rows of red, green and blue."""
    import numpy

    pdfium.FPDF_GetPageBoundingBox(page, whole := pdfium.FS_RECTF())
    width, height = (max(1, math.ceil(side * scale)) for side in (box[2] - box[0], box[3] - box[1]))
    pixels = numpy.full((height, width, 4), 255, numpy.uint8)
    bitmap = pdfium.FPDFBitmap_CreateEx(width, height, pdfium.FPDFBitmap_BGRx, pixels.ctypes.data, 4 * width)
    matrix = pdfium.FS_MATRIX(scale, 0, 0, scale, (whole.left - box[0]) * scale, (box[3] - whole.top) * scale)
    pdfium.FPDF_RenderPageBitmapWithMatrix(
        bitmap, page, matrix, pdfium.FS_RECTF(0, 0, width, height), pdfium.FPDF_ANNOT
    )
    pdfium.FPDFBitmap_Destroy(bitmap)
    return pixels[:, :, 2::-1]


class Sight:
    def __init__(self, page: Any, layer: int, text: str, drawing: Drawing) -> None:
        self.states = bytearray(len(text))
        self.scanned_characters = 0
        """Of an OCR layer: invisible, but the same words as the image shows."""
        self._page, self._layer, self._text, self._drawing = page, layer, text, drawing
        pdfium.FPDF_GetPageBoundingBox(page, whole := pdfium.FS_RECTF())
        self._whole: Box = (whole.left, whole.bottom, whole.right, whole.top)
        self._doubles = (ctypes.c_double * 4)()
        self._places = [ctypes.addressof(self._doubles) + 8 * at for at in (0, 2, 1, 3)]

    def box(self, index: int) -> Box:
        calls.tight_box(self._layer, index, *self._places)
        return tuple(self._doubles)

    def judge(self, characters: Mapping[int, list[range]]) -> None:
        """`characters` gives those of each text object."""
        doubted: dict[int, list[range]] = {}
        layered: list[range] = []
        images = self._drawing.images
        scans = [paint for paint in self._drawing.paints if paint.image and area(paint.box) > 0.7 * area(self._whole)]
        for item, ranges in characters.items():
            if (text := self._drawing.texts.get(item)) is None:
                continue
            if (text.unpainted and any(_meet(text.box, image) for image in images)) or (
                scans and text.rank < scans[-1].rank
            ):
                layered += ranges
            elif text.unpainted or text.size < SMALLEST_POINTS or not _meet(text.box, self._whole):
                self._set(_each(ranges), HIDDEN)
            elif self._is_doubtful(text):
                doubted[item] = ranges
        if doubted or layered:
            rotation = pdfium.FPDFPage_GetRotation(self._page)
            pdfium.FPDFPage_SetRotation(self._page, 0)
            self._by_difference(doubted)
            self._by_the_image(layered)
            pdfium.FPDFPage_SetRotation(self._page, rotation)
        for boxes, state in ((self._drawing.struck, STRUCK), (self._drawing.redacted, REDACTED)):
            for index in _each(own for ranges in characters.values() for own in ranges) if boxes else ():
                left, bottom, right, top = self.box(index)
                if any(
                    box[0] <= (left + right) / 2 <= box[2] and box[1] <= (bottom + top) / 2 <= box[3] for box in boxes
                ):
                    self.states[index] = max(state, self.states[index])

    def _is_doubtful(self, text: Text) -> bool:
        left, bottom, right, top = text.box
        whole = self._whole
        if text.doubtful or (text.ink and min(text.ink) > _PALE):
            return True
        if left < whole[0] or bottom < whole[1] or right > whole[2] or top > whole[3]:
            return True
        if not self._drawing.paints:
            return False
        core = (left + 0.5, bottom + 0.3 * (top - bottom), right - 0.5, top - 0.3 * (top - bottom))
        return any(
            _meet(core, paint.box)
            and (paint.rank > text.rank or paint.colour is None or blends(paint.colour, text.ink))
            for paint in self._drawing.paints
        )

    def _by_difference(self, doubted: dict[int, list[range]]) -> None:
        if not doubted:
            return
        import numpy

        region = self._region([self._drawing.texts[item].box for item in doubted])
        shown = self._picture(region)
        for item in doubted:
            calls.set_active(item, False)
        behind = self._picture(region)
        for item in doubted:
            calls.set_active(item, True)
        # A colour at a time, which is much faster than reducing the last axis.
        red, green, blue = (abs(shown[..., at].astype(numpy.int16) - behind[..., at]) for at in range(3))
        changed = numpy.maximum(numpy.maximum(red, green), blue) > _LEAST_CHANGE
        for item, ranges in doubted.items():
            text = self._drawing.texts[item]
            # White letters over black ones change the page too, and still cannot be read.
            around = behind[self._cut(text.box, region)].reshape(-1, 3)
            lost = (
                len(around)
                and text.ink
                and min(text.ink) > _PALE
                and (abs(around - numpy.array(text.ink)).max(axis=1) <= _LEAST_CHANGE).mean() > 0.7
            )
            for index in _each(ranges):
                if area(box := self.box(index)) > 0 and not self._text[index].isspace():
                    ink = changed[self._cut(box, region)]
                    if lost or not ink.size or ink.mean() < _LEAST_INK:
                        self.states[index] = self._why(text, box, behind[self._cut(box, region)])

    def _why(self, text: Text, box: Box, behind: Any) -> int:
        covered = any(
            paint.rank > text.rank and _meet(box, paint.box) and not _is_pale(paint.colour)
            for paint in self._drawing.paints
        )
        return REDACTED if behind.size and (covered or behind.max(axis=2).mean() < _DARK) else HIDDEN

    def _by_the_image(self, ranges: list[range]) -> None:
        """A word of an OCR layer stands if the image shows something there. Its box is only roughly the word's."""
        words = [
            range(own.start + word.start(), own.start + word.end())
            for own in ranges
            for word in re.finditer(r"\S+", self._text[own.start : own.stop])
        ]
        if not words:
            return
        boxes = [_union([self.box(word[0]), self.box(word[len(word) // 2]), self.box(word[-1])]) for word in words]
        grey = self._picture(region := self._region(boxes)).max(axis=2)
        for word, box in zip(words, boxes, strict=True):
            margin = max(2.0, 0.4 * (box[3] - box[1]))
            inner, outer = (
                grey[self._cut(box, region)],
                grey[self._cut((box[0], box[1] - margin, box[2], box[3] + margin), region)],
            )
            if inner.size and (inner < _DARK).mean() > 0.92 and len(word) > 1:
                self._set(word, REDACTED)
            elif not outer.size or int(outer.max()) - int(outer.min()) < 3 * _LEAST_CHANGE:
                self._set(word, HIDDEN)
            else:
                self.scanned_characters += len(word)

    def _region(self, boxes: list[Box]) -> Box:
        left, bottom, right, top = _union(boxes)
        whole = self._whole
        left, bottom = max(whole[0], left - 8), max(whole[1], bottom - 8)
        return left, bottom, max(left + 1, min(whole[2], right + 8)), max(bottom + 1, min(whole[3], top + 8))

    def _picture(self, region: Box) -> Any:
        return drawn(self._page, region, _scale(region))

    def _cut(self, box: Box, region: Box) -> tuple[slice, slice]:
        scale = _scale(region)
        left, right = (box[0] - region[0]) * scale, (box[2] - region[0]) * scale
        top, bottom = (region[3] - box[3]) * scale, (region[3] - box[1]) * scale
        return slice(max(0, int(top)), max(0, math.ceil(bottom))), slice(max(0, int(left)), max(0, math.ceil(right)))

    def _set(self, indexes: Iterable[int], state: int) -> None:
        for index in indexes:
            self.states[index] = state


def _scale(region: Box) -> float:
    return min(_SCALE, math.sqrt(_MOST_PIXELS / area(region)))


def _each(ranges: Iterable[range]) -> Iterable[int]:
    return (index for own in ranges for index in own)


def _meet(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _union(boxes: list[Box]) -> Box:
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return min(lefts), min(bottoms), max(rights), max(tops)


def _is_pale(colour: Colour | None) -> bool:
    return colour is not None and min(colour) > _PALE
