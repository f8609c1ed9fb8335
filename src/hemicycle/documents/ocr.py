"""Reads the text of an image with RapidOCR, whose models come in its package."""

from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

from hemicycle.core import extras, marks
from hemicycle.documents.content import clean
from hemicycle.documents.layout import Layout, Words

MOST_PAGES = 200
INSTALL = f"Run: {extras.install_command('ocr')}"
CAVEAT = "OCR read {}, and may have misread some characters, a raised figure or a short strike."
_LEAST_CONFIDENCE = 0.6
_SAME_LINE = 0.5
_SHORTEST_STRIKE = 1.8
"""In heights of its line."""

_Line = tuple[tuple[float, float, float, float], str, float]
"""Its box, its text, and the confidence in it."""


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # By default it enlarges a small image until its shorter side is long, which a wide strip of screen cannot afford.
    sizes = {"Det.limit_type": "max", "Det.limit_side_len": 1600, "Global.max_side_len": 4000}
    return RapidOCR(params={"Global.log_level": "critical", "Global.text_score": _LEAST_CONFIDENCE, **sizes})


def text_in(image: Any) -> str:
    """`image` is Pillow's, in RGB. One that lies on its side or upside down is turned."""
    found = _lines(image)
    if sum(box[3] - box[1] > 1.5 * (box[2] - box[0]) for box, text, _ in found if len(text) > 3) * 2 > len(found):
        found = _lines(image := image.rotate(90, expand=True))
    if _is_upside_down(image, found):
        found = _lines(image.rotate(180))
    spans, level = [], None
    for (left, top, right, bottom), text, _ in sorted(found, key=lambda line: line[0][1] + line[0][3]):
        middle, height = (top + bottom) / 2, bottom - top
        level = level if level is not None and middle - level < _SAME_LINE * height else middle
        spans.append(Words(text, "\n", left, right, -level, 0.8 * height))
    spans.sort(key=lambda span: (-span.baseline, span.left))
    for before, span in pairwise(spans):
        span.gap = " " if span.baseline == before.baseline else "\n"
    return clean(Layout().text(spans, []))


def _lines(image: Any) -> list[_Line]:
    import numpy as np

    result = _engine()(image, use_det=True, use_cls=False, use_rec=True, return_word_box=True)
    if not getattr(result, "txts", None):
        return []
    pixels, lines = np.asarray(image.convert("L")), []
    for corners, text, score, words in zip(result.boxes, result.txts, result.scores, result.word_results, strict=True):
        (left, top), (right, bottom) = corners.min(axis=0).clip(0).tolist(), corners.max(axis=0).tolist()
        strikes = [
            (left + start, left + end)
            for start, end in _strikes(pixels[int(top) : int(bottom), int(left) : int(right)])
        ]
        if text.strip():
            lines.append(
                ((left, top, right, bottom), _marked(text, words, strikes) if strikes else marks.unmarked(text), score)
            )
    return lines


def _strikes(line: Any) -> list[tuple[int, int]]:
    """Where a thin stroke runs through the middle of a line of text. A short one cannot be told from a letter's."""
    import numpy as np

    height = len(line)
    if height < 8 or line.shape[1] < height:
        return []
    contrast = abs(line - np.median(line))
    ink, found = contrast > 0.4 * contrast.max(), []
    apart = max(2, height // 7)
    for level in range(int(0.38 * height), int(0.64 * height) + 1):
        edges = np.flatnonzero(np.diff(ink[level] | ink[level - 1], prepend=False, append=False)).reshape(-1, 2)
        for start, end in edges[edges[:, 1] - edges[:, 0] > _SHORTEST_STRIKE * height].tolist():
            if all(0.1 < ink[other, start:end].mean() < 0.62 for other in (level - apart - 1, level + apart)):
                found.append((start, end))
    return found


def _marked(text: str, words: Any, strikes: list[tuple[float, float]]) -> str:
    pieces, done = [], 0
    for word, _, corners in words:
        left, right, at = corners[0][0], corners[1][0], text.find(word, done)
        if at >= 0 and any(min(right, end) - max(left, start) > 0.6 * (right - left) for start, end in strikes):
            pieces += [marks.unmarked(text[done:at]), marks.struck(word)]
            done = at + len(word)
        elif at >= 0:
            pieces.append(marks.unmarked(text[done : at + len(word)]))
            done = at + len(word)
    return marks.joined("".join(pieces) + marks.unmarked(text[done:]))


def _is_upside_down(image: Any, found: list[_Line]) -> bool:
    """Such text is read with little confidence, or not at all."""

    def worth(lines: list[_Line]) -> float:
        return sum(len(text) * score**8 for _, text, score in lines)

    doubtful = not found or worth(found) < 0.6 * sum(len(text) for _, text, _ in found)
    return doubtful and worth(_lines(image.rotate(180))) > 1.5 * worth(found) + 3
