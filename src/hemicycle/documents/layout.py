"""Puts the pieces of a page's text in a reader's order: a table by rows with its empty cells, columns one by one.

All else stays in the order in which it came, which is nearly always its author's.
"""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hemicycle.documents.content import table_row

CELL_GAP = 0.9
"""In font sizes, as are the other distances. No space between words is as wide."""
_SAME_LINE = 0.4
_ROW_GAP = 3.2
_ROOMY_ROW_GAP = 7
"""For rows whose cells line up."""
_TOUCHING_POINTS = 2.0
_LONGEST_CELL = 700
_MOST_GUTTERS = 6
_AMOUNT = re.compile(r"~*[-+−(]?[$€£]? ?\d[\d\s.,:/'’-]*[%€$£)]?~*( ?[A-Z]{2,3})?")
_LEADERS = re.compile(r"(?:\. ?){8}")
"""A table of contents is no table."""

Column = tuple[float, float]


@dataclass(slots=True, eq=False)
class Words:
    """Words on one line, with no wide gap or rule between them. Heights go up the page."""

    text: str
    gap: str
    """What parts it from the span before: nothing, a space or a line break."""
    left: float
    right: float
    baseline: float
    size: float
    upright: bool = True


class Rule(NamedTuple):
    """A horizontal or a vertical line."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def vertical(self) -> bool:
        return self.top - self.bottom > self.right - self.left


Line = list[Words]


class Layout:
    """For one document, since a table may run on from one page to the next."""

    def __init__(self) -> None:
        self._columns: list[Column] = []

    def text(self, spans: Sequence[Words], rules: Sequence[Rule]) -> str:
        free = [span for span in spans if span.upright and span.text.strip()]
        blocks: list[tuple[list[Words], str]] = []
        for grid in _grids(rules):
            if found := _ruled(grid, free):
                blocks.append(found)
                taken = set(found[0])
                free = [span for span in free if span not in taken]
        spans = list(spans)
        parts = _text_columns(free, spans)
        order = {span: at for at, span in enumerate(spans)}
        for part in parts:
            for lines in _runs(_lines(part)):
                if text := self._table(lines, order):
                    blocks.append(([span for line in lines for span in line], text))
        starts = {min(own, key=order.__getitem__): text for own, text in blocks}
        taken, pieces, after_block = {span for own, _ in blocks for span in own}, [], False
        for span in spans:
            if span in starts:
                pieces += ["\n", starts[span]]
            elif span not in taken:
                pieces += ["\n" if after_block else span.gap, span.text]
            after_block = span in taken
        return "".join(pieces).strip()

    def _table(self, lines: list[Line], order: dict[Words, int]) -> str | None:
        if self._goes_on(lines):
            return "\n".join(table_row(_cells(line, self._columns)) for line in lines)
        if sum(len(line) > 1 for line in lines) < 2 or max(map(len, lines)) < 3:
            return None
        columns = _columns(lines)
        if len(columns) < 3:
            return None
        rows = [_cells(line, columns) for line in lines]
        by_rows = sum(order[b] - order[a] == 1 for line in lines for a, b in pairwise(line))
        figures = any(_are_amounts([row[at] for row in rows]) for at in range(1, len(columns)))
        if not figures and by_rows < 0.7 * sum(len(line) - 1 for line in lines):
            return None
        if _LEADERS.search(" ".join(span.text for line in lines[:20] for span in line)) or not (
            figures or _aligned(lines)
        ):
            return None
        self._columns = columns if figures else []
        return "\n".join(map(table_row, rows))

    def _goes_on(self, lines: list[Line]) -> bool:
        """After a subheading or on a later page, rows have no heading, and a column may be empty throughout."""
        enough = len(lines) > 2 or len(lines[0]) > 2
        if not (self._columns and enough and any(_AMOUNT.fullmatch(span.text) for span in lines[0][1:])):
            return False
        own = _columns(lines)
        places = [[at for at, known in enumerate(self._columns) if _overlap(known, column)] for column in own]
        return all(len(at) == 1 for at in places) and len({at[0] for at in places}) == len(own) > 1


def _lines(spans: Sequence[Words]) -> list[Line]:
    """From the top down, each from left to right."""
    lines: list[Line] = []
    for span in sorted(spans, key=lambda span: -span.baseline):
        if lines and lines[-1][0].baseline - span.baseline < _SAME_LINE * span.size:
            lines[-1].append(span)
        else:
            lines.append([span])
    return [sorted(line, key=lambda span: span.left) if len(line) > 1 else line for line in lines]


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Neighbouring lines that have several pieces, with the one or two short lines of a cell that wraps."""
    run: list[Line] = []
    single = 0
    for line in [*lines, []]:
        gap = (run[-1][0].baseline - line[0].baseline) / line[0].size if run and line else _ROOMY_ROW_GAP
        widest = max(run, key=len, default=[])
        near = gap < _ROW_GAP or (
            gap < _ROOMY_ROW_GAP
            and sum(any(_line_up(span, one) for one in widest) for span in line) >= max(2, len(line) - 1)
        )
        wraps = len(line) == 1 and single < 3 and sum(_overlap(_extent(line[0]), _extent(one)) for one in widest) <= 1
        sentence = any(
            span.text.count(" ") > 5 and sum(_overlap(_extent(span), _extent(one)) for one in widest) > 2
            for span in (line if near else ())
        )
        if near and not sentence and (len(line) > 1 or wraps):
            run.append(line)
            single = single + 1 if len(line) == 1 else 0
            continue
        if run:
            yield run[: len(run) - single]
        run, single = [line] if len(line) > 1 else [], 0


def _columns(lines: list[Line]) -> list[Column]:
    """The fullest lines decide. A piece that lies across two columns, such as a heading, changes neither."""
    columns: list[Column] = []
    for line in sorted(lines, key=len, reverse=True):
        for span in line:
            met = [at for at, column in enumerate(columns) if _overlap(column, _extent(span))]
            if not met:
                columns.append(_extent(span))
            elif len(met) == 1 and sum(_overlap(columns[met[0]], _extent(one)) for one in line) == 1:
                columns[met[0]] = (min(columns[met[0]][0], span.left), max(columns[met[0]][1], span.right))
    columns.sort()
    # A heading set to the left may not reach over its figures, which are set to the right.
    first = lines.index(max(lines, key=len))
    headings = _cells(lines[first], columns)
    merged: list[Column] = []
    for at, column in enumerate(columns):
        under = [span for line in lines[first + 1 :] for span in line if _overlap(columns[at - 1], _extent(span))]
        if at and headings[at - 1] and not headings[at] and all(_overlap(column, _extent(span)) for span in under):
            merged[-1] = (merged[-1][0], column[1])
        else:
            merged.append(column)
    return merged


def _aligned(lines: list[Line]) -> bool:
    """The gaps of a loosely justified paragraph are as wide as a table's, but they do not line up."""
    inner = [(rank, span) for rank, line in enumerate(lines[:30]) for span in line[1:]]
    met = sum(any(at != rank and _line_up(span, other) for at, other in inner) for rank, span in inner)
    return met >= 0.7 * len(inner)


def _line_up(one: Words, other: Words) -> bool:
    left, right = one.left - other.left, one.right - other.right
    return min(abs(left), abs(right), abs(left + right) / 2) < 0.2 * one.size


def _cells(line: Line, columns: Sequence[Column]) -> list[str]:
    cells = [""] * len(columns)
    for span in line:
        shares = [min(right, span.right) - max(left, span.left) for left, right in columns]
        at = next((at for at, share in enumerate(shares) if share > 0), shares.index(max(shares)))
        cells[at] = f"{cells[at]} {span.text}".strip()
    return cells


def _text_columns(part: list[Words], page: list[Words]) -> list[list[Words]]:
    """Parts the columns of running text. Where `page` gives them line by line, it is put in their order."""
    prose = [span for span in part if span.text.count(" ") > 2]
    margin = min((span.left for span in prose), default=0)
    starts = [span.left for span in prose if span.text[0].islower() and span.left - margin > 8 * span.size]
    for edge in sorted({round(left) for left in starts})[:_MOST_GUTTERS]:
        for left, right in _beside(part, edge):
            band = {*left, *right}
            sides = [span.left < edge - span.size for span in part if span in band]
            interleaved = sum(a != b for a, b in pairwise(sides)) > min(len(left), len(right))
            if not _are_text_columns(left, right, edge, strictly=interleaved):
                continue
            if interleaved:
                first = next(at for at, span in enumerate(page) if span in band)
                page[first:] = [*left, *right, *(span for span in page[first:] if span not in band)]
                for before, span in pairwise([right[-1], *left, *right]):
                    span.gap = " " if span.baseline == before.baseline and span.left > before.left else "\n"
            rest = [span for span in part if span not in band]
            return [column for side in (left, right, rest) for column in _text_columns(side, page)]
    return [part]


def _beside(spans: list[Words], edge: float) -> Iterator[tuple[list[Words], list[Words]]]:
    """What lies on each side of a column's left edge, in each band of the page where nothing crosses it."""
    crossing = sorted(span.baseline for span in spans if span.left < edge - span.size < span.right - span.size)
    bands: dict[int, tuple[list[Words], list[Words]]] = {}
    for span in spans:
        if span.baseline not in crossing:
            bands.setdefault(bisect(crossing, span.baseline), ([], []))[span.left >= edge - span.size].append(span)
    return (band for band in bands.values() if all(band))


def _are_text_columns(left: list[Words], right: list[Words], edge: float, *, strictly: bool) -> bool:
    """Two columns of a table that are read across must not be taken for them."""
    prose = [
        [span for span in left if span.text.count(" ") > 2],
        [span for span in right if span.text.count(" ") > 2 and span.left < edge + 2 * span.size],
    ]
    if min(map(len, prose)) < 2:
        return False
    narrow, wide = sorted(max(span.right - span.left for span in side) for side in prose)
    runs_on = all(sum(span.text[0].islower() for span in side) >= 0.3 * len(side) for side in prose)
    figures = sum(bool(_AMOUNT.fullmatch(span.text)) for span in (*left, *right)) > 0.15 * (len(left) + len(right))
    return narrow > 0.7 * wide and (not strictly or (runs_on and not figures))


def _grids(rules: Sequence[Rule]) -> Iterator[list[Rule]]:
    """The rules of each table: vertical ones side by side, and the horizontal ones among them."""
    verticals, groups = sorted((rule for rule in rules if rule.vertical), key=lambda rule: rule.bottom), []
    top = float("-inf")
    for rule in verticals:
        if rule.bottom > top + _TOUCHING_POINTS:
            groups.append([rule])
        else:
            groups[-1].append(rule)
        top = max(top, rule.top)
    for group in groups:
        low, high = group[0].bottom - _TOUCHING_POINTS, max(rule.top for rule in group) + _TOUCHING_POINTS
        yield group + [rule for rule in rules if not rule.vertical and low <= rule.bottom <= high]


def _ruled(grid: list[Rule], spans: Sequence[Words]) -> tuple[list[Words], str] | None:
    across = [rule for rule in grid if not rule.vertical]
    upright = [rule for rule in grid if rule.vertical]
    if len(across) < 2:
        return None
    edges = _distinct(
        [*(rule.left for rule in upright), min(one.left for one in across), max(one.right for one in across)]
    )
    width = edges[-1] - edges[0]
    levels = _distinct([rule.bottom for rule in across if rule.right - rule.left > width / (2 * len(edges))])
    low, high = min(rule.bottom for rule in upright), max(rule.top for rule in upright)
    inside = [span for span in spans if low < span.baseline < high and edges[0] - 1 <= span.left < edges[-1]]
    bands: dict[int, list[list[str]]] = {}
    for line in _lines(inside):
        cells = [""] * (len(edges) - 1)
        for span in line:
            at = max(0, bisect(edges, span.left + 1) - 1)
            # Text that runs over a rule is in a drawing, not in a cell.
            if any(
                span.left + span.size < rule.left < span.right - span.size and rule.bottom < span.baseline < rule.top
                for rule in upright
            ):
                return None
            cells[min(at, len(cells) - 1)] = f"{cells[min(at, len(cells) - 1)]} {span.text}".strip()
        bands.setdefault(bisect(levels, line[0].baseline), []).append(cells)
    rows = [row for band in bands.values() for row in _rows_of(band)]
    used = [at for at in range(len(edges) - 1) if any(row[at] for row in rows)]
    if len(used) < 2 or len(rows) < 2 or any(len(cell) > _LONGEST_CELL for row in rows for cell in row):
        return None
    return inside, "\n".join(table_row([row[at] for at in used]) for row in rows)


def _rows_of(band: list[list[str]]) -> list[list[str]]:
    """The lines between two rules are one row whose cells wrap, unless several of them give an amount."""
    columns = list(zip(*band, strict=True))
    if any(sum(bool(_AMOUNT.fullmatch(cell)) for cell in column) > 1 for column in columns):
        return band
    return [["\n".join(filter(None, column)) for column in columns]]


def _distinct(places: list[float]) -> list[float]:
    kept: list[float] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > 2 * _TOUCHING_POINTS:
            kept.append(place)
    return kept


def _are_amounts(cells: list[str]) -> bool:
    filled = [cell for cell in cells[1:] if cell]
    return bool(filled) and sum(bool(_AMOUNT.fullmatch(cell)) for cell in filled) >= 0.7 * len(filled)


def _extent(span: Words) -> Column:
    return span.left, span.right


def _overlap(one: Column, other: Column) -> bool:
    return one[0] < other[1] and other[0] < one[1]
