"""The text of one PDF page as it is seen: without what is hidden, with what is struck or raised marked, and laid out.

Text that may be hidden is judged by drawing the page with it and without it. Most pages have none, and are not drawn.
"""

import ctypes
import math
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from hemicycle.core import marks
from hemicycle.documents import pdf_drawing
from hemicycle.documents.content import check_length
from hemicycle.documents.layout import CELL_GAP, Layout, Rule, Words
from hemicycle.documents.looks import SMALLEST_POINTS, Colour, blends, lowered, raised, with_symbols
from hemicycle.documents.pdf_drawing import Box, Drawing, Text, area

SEEN, STRUCK, HIDDEN, REDACTED = range(4)
_SCALE = 2.0
_MOST_PIXELS = 12_000_000
_LEAST_CHANGE = 8
_LEAST_INK = 0.06
"""The share of its box that a character must change. The tip of a letter above a black box changes less."""
_PALE = 225
_DARK = 80

_HYPHENS = "\ufffe\x02"
"""PDFium's marks for a hyphen at the end of a line."""
_WORD = re.compile(f"[^ \r\n\t{_HYPHENS}]+[{_HYPHENS}]?|[{_HYPHENS}]")
_LINE = re.compile(f"[^ \r\n\t{_HYPHENS}](?:[^\r\n{_HYPHENS}]*[^ \r\n\t{_HYPHENS}])?[{_HYPHENS}]?|[{_HYPHENS}]")
_ACCENTS = {"´": "\u0301", "`": "\u0300", "ˆ": "\u0302", "¨": "\u0308", "¸": "\u0327"}
_LOOSE_ACCENT = re.compile(r"[´ˆ¨][aeiouıAEIOU]|(?<=\w)`[aeu]|`a\b|¸[cC]")
_PROSE_CHARACTERS = 45
_PROSE_ADVANCE = 0.52
"""The mean width of a character, in font sizes."""
_STRIKE_HEIGHTS = (0.14, 0.55)
"""Above the baseline, in font sizes. An underline is below it, and an overline higher."""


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
        pdf_drawing.tight_box(self._layer, index, *self._places)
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
            pdf_drawing.set_active(item, False)
        behind = self._picture(region)
        for item in doubted:
            pdf_drawing.set_active(item, True)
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


@dataclass(frozen=True)
class PageText:
    text: str = ""
    hidden: int = 0
    """How many characters were left out."""
    redacted: bool = False
    scanned: bool = False
    """Its words are a scan's OCR layer."""


class Remark(NamedTuple):
    text: str
    box: Box | None
    """A form's field has one, and is read beside the nearest words of its line."""


@dataclass(slots=True)
class _Run:
    """Characters of one text object, with no wide gap or rule between them, placed as if the page were upright."""

    start: int
    end: int
    item: int
    left: float
    right: float
    baseline: float
    size: float
    upright: bool


def read_page(page: Any, drawing: Drawing, layout: Layout, remarks: list[Remark]) -> PageText:
    layer = pdfium.FPDFText_LoadPage(page)
    try:
        text = _characters(layer)
        return (
            _Page(page, pdf_drawing.address(layer), text, drawing).read(layout, remarks) if text.strip() else PageText()
        )
    finally:
        pdfium.FPDFText_ClosePage(layer)


def _characters(layer: Any) -> str:
    """One for each of PDFium's indexes."""
    count = max(0, pdfium.FPDFText_CountChars(layer))
    check_length(count)
    buffer = (ctypes.c_ushort * (2 * count + 1))()
    written = pdfium.FPDFText_GetText(layer, 0, count, buffer)
    text = bytes(buffer)[: 2 * max(0, written - 1)].decode("utf-16-le", errors="replace")
    if len(text) == count == written - 1:
        return text
    return "".join(chr(min(pdfium.FPDFText_GetUnicode(layer, index), 0x10FFFF) or 0xFFFE) for index in range(count))


class _Page:
    def __init__(self, page: Any, layer: int, text: str, drawing: Drawing) -> None:
        self._layer, self._text, self._drawing = layer, text, drawing
        self._sight = Sight(page, layer, text, drawing)
        turns = Counter(one.turn for one in drawing.texts.values() if one.turn >= 0)
        self._turn = max(turns, key=turns.__getitem__, default=0)
        self._rules = [Rule(*self._upright(box)) for box in drawing.rules]

    def read(self, layout: Layout, remarks: list[Remark]) -> PageText:
        runs = self._runs()
        characters: defaultdict[int, list[range]] = defaultdict(list)
        for run in runs:
            characters[run.item].append(range(run.start, run.end))
        self._sight.judge(characters)
        self._find_strikes(runs)
        states = self._sight.states
        spans = self._spans(runs)
        for said, box in remarks:
            if box:
                _place(marks.unmarked(said), self._upright(box), spans)
        text = marks.joined(layout.text(spans, self._rules))
        if REDACTED in states:
            text = re.sub(r"\[redacted\](?: ?\[redacted\])+", marks.REDACTED, text)
        text = _with_accents(with_symbols(text)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return PageText(
            text, states.count(HIDDEN), REDACTED in states, self._sight.scanned_characters * 3 > len(self._text)
        )

    def _upright(self, box: Box) -> Box:
        left, bottom, right, top = box
        for _ in range(self._turn):
            left, bottom, right, top = bottom, -right, top, -left
        return left, bottom, right, top

    def _runs(self) -> list[_Run]:
        layer, texts, runs = self._layer, self._drawing.texts, list[_Run]()
        object_of, loose_box = pdf_drawing.object_of_character, pdf_drawing.loose_box
        rect = (ctypes.c_float * 4)()
        into = ctypes.addressof(rect)
        # PDFium's box is left, top, right, bottom.
        near, far, sign = ((0, 2, 1), (3, 1, 1), (2, 0, -1), (1, 3, -1))[self._turn]
        walls = sorted((rule.left, rule.bottom, rule.top) for rule in self._rules if rule.vertical)
        last = _Run(0, 0, 0, 0, 0, 0, 0, False)
        for start, end in self._words_or_lines(whole_lines=not walls):
            item = object_of(layer, start)
            pieces = [(item, start, end)]
            if end - start > 1 and object_of(layer, end - 1) != item:
                groups = [(key, list(own)) for key, own in groupby(range(start, end), lambda at: object_of(layer, at))]
                pieces = [(key, own[0], own[-1] + 1) for key, own in groups]
            for item, start, end in pieces:
                loose_box(layer, start, into)
                left = sign * rect[near]
                if end - start > 1:
                    loose_box(layer, end - 1, into)
                right = sign * rect[far]
                joins = (
                    item == last.item and -last.size < left - last.right < CELL_GAP * last.size and start - last.end < 2
                )
                if joins and not (walls and _walled(walls, last.right, left, last.baseline)):
                    last.end, last.right = end, right
                    continue
                last = self._run(start, end, item, min(left, right), max(left, right), texts.get(item))
                runs.append(last)
        return runs

    def _words_or_lines(self, *, whole_lines: bool) -> Iterator[tuple[int, int]]:
        """A line of prose that is one object, and too dense to hold a wide gap, need not be looked at word by word."""
        layer, text = self._layer, self._text
        for line in _LINE.finditer(text):
            start, end = line.span()
            if whole_lines and end - start > _PROSE_CHARACTERS and not text[end - 1].isdigit() and "  " not in line[0]:
                item = pdf_drawing.object_of_character(layer, start)
                own = self._drawing.texts.get(item)
                alone = own and own.turn == 0 and pdf_drawing.object_of_character(layer, end - 1) == item
                if own and alone and own.box[2] - own.box[0] < _PROSE_ADVANCE * own.size * (end - start):
                    yield start, end
                    continue
            yield from (word.span() for word in _WORD.finditer(text, start, end))

    def _run(self, start: int, end: int, item: int, left: float, right: float, text: Text | None) -> _Run:
        if text is None:
            return _Run(start, end, item, left, right, 0, 1, False)
        x, y = text.origin
        return _Run(start, end, item, left, right, (y, -x, -y, x)[self._turn], text.size, text.turn == self._turn)

    def _find_strikes(self, runs: list[_Run]) -> None:
        """A strike ends where its words do. A line of a chart or a table runs on."""
        across = [rule for rule in self._rules if not rule.vertical]
        if not across:
            return
        ordered = sorted((run for run in runs if run.upright), key=lambda run: run.baseline)
        levels, largest = [run.baseline for run in ordered], max((run.size for run in ordered), default=0)
        for rule in across:
            level = (rule.bottom + rule.top) / 2
            crossed = [
                run
                for run in ordered[bisect(levels, level - largest) : bisect(levels, level)]
                if _STRIKE_HEIGHTS[0] < (level - run.baseline) / run.size < _STRIKE_HEIGHTS[1]
                and run.left < rule.right
                and rule.left < run.right
            ]
            boxes = {at: self._upright(self._sight.box(at)) for run in crossed for at in range(run.start, run.end)}
            under = {at: box for at, box in boxes.items() if rule.left <= (box[0] + box[2]) / 2 <= rule.right}
            if not any(self._text[at].isalnum() and box[1] < level < box[3] for at, box in under.items()):
                continue
            reach = max(box[2] for box in under.values()) - min(box[0] for box in under.values())
            size, length = max(run.size for run in crossed), rule.right - rule.left
            inked = sum(min(run.right, rule.right) - max(run.left, rule.left) for run in crossed)
            if length - reach < 2.5 * size + 0.1 * length and (inked > 0.5 * length or len(crossed) > 2):
                for at in under:
                    self._sight.states[at] = self._sight.states[at] or STRUCK

    def _spans(self, runs: list[_Run]) -> list[Words]:
        spans: list[Words] = []
        walls = sorted((rule.left, rule.bottom, rule.top) for rule in self._rules if rule.vertical)
        done, owed = 0, ""
        for run, following in zip(runs, [*runs[1:], None], strict=True):
            between, done = owed + self._text[done : run.start], run.end
            gap = "\n" if "\n" in between or "\r" in between else " " if between else ""
            words = self._words(run)
            if not words.strip():
                owed = gap
                continue
            owed = "\n" if words[-1] in _HYPHENS else ""
            words = words[:-1] + "-" if owed else words
            last = spans[-1] if spans else None
            if (
                last
                and last.upright
                and run.upright
                and -0.5 * last.size < run.left - last.right < CELL_GAP * last.size
            ):
                height = (run.baseline - last.baseline) / last.size
                if -0.45 < height < 0.75 and not (walls and _walled(walls, last.right, run.left, run.baseline)):
                    gap = gap and (
                        " " if run.left - last.right > 0.12 * last.size or (gap == " " and abs(height) < 0.1) else ""
                    )
                    if height > 0.15 and run.size < 1.02 * last.size:
                        words = raised(last.text + gap, words)
                    elif height < -0.08 and run.size < 0.9 * last.size:
                        words = lowered(last.text + gap, words)
                    last.text, last.right = last.text + gap + words, max(last.right, run.right)
                    continue
            span = Words(words, gap, run.left, run.right, run.baseline, run.size, run.upright)
            if following and _is_a_mark_before(run, following):
                span.text, span.baseline, span.size = raised("", words), following.baseline, following.size
            spans.append(span)
        return spans

    def _words(self, run: _Run) -> str:
        states, text = self._sight.states[run.start : run.end], self._text[run.start : run.end]
        if not any(states):
            return marks.unmarked(text)
        # A space belongs with the words on both sides of it, if they are alike.
        for space in re.finditer(" +", text):
            before, after = states[space.start() - 1], states[min(space.end(), len(states) - 1)]
            states[space.start() : space.end()] = bytes([before if before == after else 0]) * len(space[0])
        pieces = []
        for state, group in groupby(zip(states, text, strict=True), lambda pair: pair[0]):
            piece = "".join(character for _, character in group)
            hyphen = piece[-1] if piece[-1] in _HYPHENS else ""
            shown = {STRUCK: marks.struck(piece.rstrip(_HYPHENS)) + hyphen, HIDDEN: "", REDACTED: marks.REDACTED}
            pieces.append(shown.get(state, marks.unmarked(piece)))
        return "".join(pieces)


def _with_accents(text: str) -> str:
    """TeX's older fonts draw an accent apart, before its letter. A backtick is one only beside other accents."""
    if "´e" not in text:
        return text
    return _LOOSE_ACCENT.sub(lambda found: found[0][1].replace("ı", "i") + _ACCENTS[found[0][0]], text)


def _place(field: str, box: Box, spans: list[Words]) -> None:
    left, bottom, right, top = box
    beside = [span for span in spans if bottom - 0.4 * span.size < span.baseline < top]
    if label := min(beside, key=lambda span: max(span.left - right, left - span.right), default=None):
        label.text = f"{field} {label.text}" if left < label.left else f"{label.text} {field}"


def _walled(walls: list[tuple[float, float, float]], left: float, right: float, level: float) -> bool:
    """Whether a vertical rule stands between these two places of a line."""
    at = bisect(walls, (left - 1, 0, 0))
    while at < len(walls) and walls[at][0] < right:
        if walls[at][1] < level + 1 and level + 3 < walls[at][2]:
            return True
        at += 1
    return False


def _is_a_mark_before(run: _Run, following: _Run) -> bool:
    """As the number that opens a footnote."""
    small = run.end - run.start < 4 and run.size < 0.9 * following.size
    lifted = 0.15 < (run.baseline - following.baseline) / following.size < 0.75
    return small and lifted and abs(following.left - run.right) < 0.5 * following.size
