"""A file as the grids that it may hold, whatever its format."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from hemicycle.core.marks import Standing
from hemicycle.evidence.documents.content import UnreadableError
from hemicycle.evidence.documents.delimited import find_delimiter, numbered_rows
from hemicycle.evidence.documents.files import bytes_of, inspect
from hemicycle.evidence.documents.formats import recognise
from hemicycle.evidence.documents.plain import read_text
from hemicycle.evidence.documents.reading import sheets_in
from hemicycle.lab.table_grid import HEADER_ROWS, SPLIT, Grid, Line, filled, folded, gathered
from hemicycle.lab.table_json import json_grids

_FORMATS = "Give a CSV, TSV, JSON, JSON Lines, xlsx, xls or ods file"
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{"\]])')
_FENCE = re.compile(r"\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
_OTHER_KINDS = {
    "pdf": "a PDF",
    "html": "a web page",
    "mail": "an e-mail",
    "image": "an image",
    "doc": "a Word document",
    "rtf": "an RTF document",
}


def read_grids(path: str, names: frozenset[str], *, lone: bool) -> list[Grid]:
    """A workbook has one for each sheet, and JSON one for each list whose records have a key among `names`.

    `lone` says that one column is enough, so that plain text may be a mere list, whose commas separate nothing.
    """
    try:
        inspect(path)
        return [grid for grid in _grids(PurePath(path), bytes_of(path), names, lone) if grid.lines]
    except UnreadableError as error:
        # The readers' own advice is for attachments, which may be of any format.
        if re.search(r"(?i)attach|PDF", error.remedy):
            raise UnreadableError(error.cause, SPLIT if "limit" in error.cause else _FORMATS) from None
        raise


def _grids(path: PurePath, raw: bytes, names: frozenset[str], lone: bool) -> Iterator[Grid]:
    kind = recognise(path.name, raw) if raw else "text"
    if kind in _OTHER_KINDS:
        raise UnreadableError(f"it is {_OTHER_KINDS[kind]}", _FORMATS)
    if kind in ("zip", "xls"):
        return _sheets(path.name, raw)
    # A table copied from a chat keeps its code fence.
    text = _FENCE.sub(r"\1\2", read_text(raw)[0])
    if _JSON.match(text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return json_grids(text, names)
    lines = gathered(_lines(_rows(*find_delimiter(text, tabs=kind == "tsv"))))
    headed = any(folded(cell) in names for line in lines[:HEADER_ROWS] for cell in line.cells.values())
    if lone and kind == "text" and not headed and "\t" not in text:
        lines = gathered(_lines(_rows(text, "\0")))
    return iter([Grid(lines)])


def _sheets(name: str, raw: bytes) -> Iterator[Grid]:
    for sheet in sheets_in(name, raw):
        if not sheet.hidden:
            # What is struck out does not stand. A row that is only filtered out of view does.
            rows = ((row.number, ((at, Standing(text).text) for at, text in row.cells.items())) for row in sheet.rows)
            lines = (Line(f'row {number} of sheet "{sheet.name}"', filled(cells)) for number, cells in rows)
            yield Grid(gathered(line for line in lines if line.cells), sheet=sheet.name)


def _lines(rows: Iterator[tuple[int, list[str]]]) -> Iterator[Line]:
    for number, row in rows:
        if cells := filled(enumerate(row, 1)):
            yield Line(f"line {number}", cells, len(row))


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Where every line has as many tabs, each is a row: two stray quotation marks must not join them."""
    if delimiter == "\t" and '"' in text:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        if len({line.count("\t") for _, line in lines}) == 1:
            return ((number, next(numbered_rows(line, "\t"))[1]) for number, line in lines)
    return numbered_rows(text, delimiter)
