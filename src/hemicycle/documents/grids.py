"""A user's CSV, TSV, JSON, JSON Lines or spreadsheet as lines of cells, each with its place in the file."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import PurePath
from typing import Any, NamedTuple

from hemicycle.core.marks import StandingText
from hemicycle.core.source import Attachment
from hemicycle.core.text import one_line, searchable
from hemicycle.documents.content import OverSizeError, UnreadableError, UnsupportedError, clean, read_text, recognise
from hemicycle.documents.reading import bytes_of, check_size, inspect, sheets_in
from hemicycle.documents.sheets import Row, find_delimiter, numbered_rows

MAX_ROWS = 20_000
HEADER_ROWS = 50
"""How far down a header is looked for, under titles and notes."""
SPLIT = "Split it, or keep a sample of its rows"


class Numeral(str):
    """A JSON number as it was written: 3.10 is not 3.1, and a long id loses no digit."""


class Formatted(str):
    """A spreadsheet's cell as it is shown, with the `number` that it holds and the `code` of its format."""

    number: float
    code: str


_DECODER = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"[\s,:]*")
_BETWEEN_RECORDS = re.compile(r"(?>[\s,\x1e]+|(?:#|//).*)*+")
_WRAPPERS = 3
_LISTS_IN_A_CELL = frozenset(["rubric", "criteria", "faults", "golden"])
"""Columns whose cells hold objects, which are no rows."""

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


@dataclass(frozen=True)
class Line:
    place: str
    cells: dict[int, object]
    """Those that hold something, by column from 1."""
    width: int = 0
    """In delimited text, where one delimiter too many shifts the cells: how many there are, empty ones included."""


@dataclass(frozen=True)
class Grid:
    lines: list[Line]
    header: Line | None = None
    """Where the format itself names the columns, as JSON does."""
    sheet: str = ""
    caveats: Sequence[str] = ()


def gathered(lines: Iterable[Line]) -> list[Line]:
    """Reading stops soon after the limit, so that a huge table is refused at once."""
    most = MAX_ROWS + HEADER_ROWS
    kept = list(islice(lines, most + 1))
    if len(kept) > most:
        raise too_many_rows(f"over {most:,}")
    return kept


def too_many_rows(count: str) -> UnreadableError:
    return UnreadableError(f"it has {count} rows, and the limit is {MAX_ROWS:,}", SPLIT)


def filled(cells: Iterable[tuple[int, object]]) -> dict[int, object]:
    return {column: cell for column, cell in cells if not _is_blank(cell)}


def folded(name: object) -> str:
    """A column's name without case, accents, spaces or punctuation."""
    text = searchable(str(name)).strip()
    return re.sub(r"[\W_]+", "", text) or text


def _is_blank(cell: object) -> bool:
    return not cell.strip().strip("\u200b\ufeff") if isinstance(cell, str) else cell in (None, [], {})


class _Value(NamedTuple):
    start: int
    value: Any
    key: str | None = None


def json_grids(text: str, names: frozenset[str]) -> Iterator[Grid]:
    """Each list of records in the file. `names` are the folded names by which a record is known."""
    values = _top_values(text)
    head = list(islice(values, 2))
    if len(head) == 1:
        yield from _grids_within(text, head[0], names, _WRAPPERS)
    else:
        yield _grid((f"line {line}", one) for line, one in _with_lines(text, chain(head, values)))


def _top_values(text: str) -> Iterator[_Value]:
    start = _after(_BETWEEN_RECORDS, text, 0)
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _broken(text, start, error) from None
        yield _Value(start, value)
        start = _after(_BETWEEN_RECORDS, text, end)


def _broken(text: str, start: int, error: json.JSONDecodeError) -> UnreadableError:
    first = text.count("\n", 0, start) + 1
    cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
    # A record of JSON Lines that lacks its end is noticed only on the next line.
    if text[start] == "{" and error.lineno > first and error.colno == 1 and text.startswith("{", error.pos):
        return UnreadableError(f"line {first} is not valid JSON (its object is not closed)", "Mend that line")
    return UnreadableError(
        f"line {error.lineno} is not valid JSON ({cause}, at column {error.colno})",
        "Mend the quotation marks, commas or brackets there",
    )


def _grids_within(text: str, outer: _Value, names: frozenset[str], depth: int) -> Iterator[Grid]:
    value = outer.value
    if isinstance(value, list):
        if depth == _WRAPPERS or any(_is_record(one, names) for one in value):
            yield _items(text, outer)
        return
    if not isinstance(value, dict):
        return
    if _is_by_column(value, names):
        yield _by_column(value)
    elif len(value) > 1 and all(_is_record(one, names) and not _wraps(one, names) for one in value.values()):
        yield _items(text, outer)
    elif depth == _WRAPPERS and not _wraps(value, names):
        yield _grid((f"line {line}", one) for line, one in _with_lines(text, [outer]))
    elif depth:
        for member in _members(text, outer):
            for grid in _grids_within(text, member, names, depth - 1):
                yield Grid(grid.lines, grid.header, grid.sheet or member.key or "")


def _is_record(value: object, names: frozenset[str], least: int = 1) -> bool:
    return isinstance(value, dict) and sum(folded(key) in names for key in value) >= least


def _wraps(value: dict[str, Any], names: frozenset[str], depth: int = _WRAPPERS) -> bool:
    """Whether records lie further in, as in {"name": ..., "examples": [...]}, and not mere parts of this one."""
    least = max(1, sum(folded(key) in names for key, one in value.items() if not isinstance(one, list | dict)))
    for key, inner in value.items():
        if isinstance(inner, list | dict) and folded(key) not in names & _LISTS_IN_A_CELL:
            held = inner.values() if isinstance(inner, dict) else inner
            if any(_is_record(one, names, least) for one in islice(held, 20)):
                return True
            if isinstance(inner, dict) and depth and least == 1 and _wraps(inner, names, depth - 1):
                return True
    return False


def _is_by_column(value: dict[str, Any], names: frozenset[str]) -> bool:
    """As pandas writes a table by default: {"question": {"0": ...}, "answer": {"0": ...}}."""
    if not _is_record(value, names) or _wraps(value, names):
        return False
    return all(isinstance(one, list | dict) for one in value.values()) and len(set(map(len, value.values()))) == 1


def _by_column(value: dict[str, Any]) -> Grid:
    columns = {name: one if isinstance(one, dict) else dict(enumerate(one)) for name, one in value.items()}
    records = ({name: column.get(key) for name, column in columns.items()} for key in next(iter(columns.values())))
    return _grid((f"item {rank}", _Value(0, record)) for rank, record in enumerate(records, 1))


def _items(text: str, outer: _Value) -> Grid:
    numbered = enumerate(_with_lines(text, _members(text, outer)), 1)
    return _grid((f"item {rank} (line {line})", one) for rank, (line, one) in numbered)


def _members(text: str, outer: _Value) -> Iterator[_Value]:
    """Walks a list or an object that is known to be valid, since the json module keeps no positions."""
    start = _after(_BETWEEN, text, outer.start + 1)
    while text[start] not in "]}":
        key = None
        if isinstance(outer.value, dict):
            key, end = _DECODER.raw_decode(text, start)
            start = _after(_BETWEEN, text, end)
        value, end = _DECODER.raw_decode(text, start)
        yield _Value(start, value, key)
        start = _after(_BETWEEN, text, end)


def _with_lines(text: str, values: Iterable[_Value]) -> Iterator[tuple[int, _Value]]:
    line, counted = 1, 0
    for one in values:
        line, counted = line + text.count("\n", counted, one.start), one.start
        yield line, one


def _grid(records: Iterable[tuple[str, _Value]]) -> Grid:
    columns: dict[str, tuple[int, str]] = {}
    lines = gathered(_line(place, one, columns) for place, one in records if one.value not in (None, {}, []))
    return Grid(lines, Line("", dict(columns.values())) if columns else None)


def _line(place: str, record: _Value, columns: dict[str, tuple[int, str]]) -> Line:
    """`columns` gains the keys that are new, each with its number and its first spelling."""
    value = record.value
    if not isinstance(value, dict):
        if columns:
            raise UnreadableError(f"{place} is not an object, as the others are", "Mend or remove it")
        return Line(place, filled(enumerate(value if isinstance(value, list) else [value], 1)))
    if record.key is not None and "id" not in map(folded, value):
        value = value | {"id": record.key}
    cells: dict[int, object] = {}
    for key, cell in value.items():
        column, _ = columns.setdefault(folded(key), (len(columns) + 1, key))
        if cells.setdefault(column, cell) != cell:
            raise UnreadableError(f'{place} has two values for "{one_line(key, 60)}"', "Keep one")
    return Line(place, filled(cells.items()))


def _after(gap: re.Pattern[str], text: str, start: int) -> int:
    found = gap.match(text, start)
    return found.end() if found else start


def read_grids(file: str | Attachment, names: frozenset[str], *, lone: bool) -> list[Grid]:
    """A workbook has one for each sheet, and JSON one for each list whose records have a key among `names`.

    `lone` says that one column is enough, so that plain text may be a mere list, whose commas separate nothing.
    """
    try:
        if isinstance(file, Attachment):
            name, raw = file.name, file.content.encode() if isinstance(file.content, str) else file.content
            check_size(len(raw))
        else:
            inspect(file)
            name, raw = file, bytes_of(file)
        return [grid for grid in _grids(PurePath(name), raw, names, lone) if grid.lines]
    except UnreadableError as error:
        # The readers' own advice is for attachments, which may be of any format.
        if isinstance(error, OverSizeError | UnsupportedError):
            raise UnreadableError(error.cause, SPLIT if isinstance(error, OverSizeError) else _FORMATS) from None
        raise


def _grids(path: PurePath, raw: bytes, names: frozenset[str], lone: bool) -> Iterator[Grid]:
    kind = recognise(path.name, raw) if raw else "text"
    if kind in _OTHER_KINDS:
        raise UnreadableError(f"it is {_OTHER_KINDS[kind]}", _FORMATS)
    if kind in ("zip", "xls"):
        return _sheets(path.name, raw)
    # A table copied from a chat keeps its code fence.
    text, caveats = read_text(raw)
    text = _FENCE.sub(r"\1\2", text)
    if _JSON.match(text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return json_grids(text, names)
    lines = gathered(_lines(_rows(*find_delimiter(text, tabs=kind == "tsv"))))
    headed = any(folded(cell) in names for line in lines[:HEADER_ROWS] for cell in line.cells.values())
    if lone and kind == "text" and not headed and "\t" not in text:
        lines = gathered(_lines(_rows(text, "\0")))
    return iter([Grid(lines, caveats=caveats)])


def _sheets(name: str, raw: bytes) -> Iterator[Grid]:
    for sheet in sheets_in(name, raw):
        if not sheet.hidden:
            # What is struck out does not stand. A row that is only filtered out of view does.
            rows = ((row.number, ((at, _standing(row, at)) for at in row.cells)) for row in sheet.rows)
            lines = (Line(f'row {number} of sheet "{sheet.name}"', filled(cells)) for number, cells in rows)
            yield Grid(gathered(line for line in lines if line.cells), sheet=sheet.name)


def _standing(row: Row, column: int) -> str:
    text = StandingText(row.cells[column]).text
    if column not in row.stored or text != row.cells[column]:
        return text
    cell = Formatted(text)
    cell.number, cell.code = row.stored[column]
    return cell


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


def usual_cells(lines: list[Line]) -> int:
    counts = Counter(len(line.cells) for line in lines)
    return max(counts, key=lambda cells: (counts[cells], cells))


def tidy(cell: object) -> object:
    return clean(cell).replace("\r\n", "\n").strip().strip("\u200b\ufeff") if isinstance(cell, str) else cell
