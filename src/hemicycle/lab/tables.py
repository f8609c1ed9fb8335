"""A user's CSV, TSV, JSON, JSON Lines or spreadsheet as records, each with its place in the file."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from hemicycle.core.errors import InputError
from hemicycle.core.marks import StandingText
from hemicycle.core.text import one_line, searchable
from hemicycle.documents.content import OverSizeError, UnreadableError, UnsupportedError, clean, read_text, recognise
from hemicycle.documents.reading import bytes_of, inspect, sheets_in
from hemicycle.documents.sheets import find_delimiter, numbered_rows

MAX_ROWS = 20_000
HEADER_ROWS = 50
"""How far down a header is looked for, under titles and notes."""
SPLIT = "Split it, or keep a sample of its rows"

# Numbers stay as they were written: 3.10 is not 3.1, and a long id loses no digit.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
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

_NUMBER = re.compile(r"\s*[1-9][0-9]{0,4}\s*")
_ASKS = re.compile("[?？]")
_SENTENCE_OR_NUMBER = re.compile(r"[?？。]|\w{3}[.!]$|^(?:\S+\s+){5}|^-?\d[\d.,]*$")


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


def read_grids(path: str, names: frozenset[str], *, lone: bool) -> list[Grid]:
    """A workbook has one for each sheet, and JSON one for each list whose records have a key among `names`.

    `lone` says that one column is enough, so that plain text may be a mere list, whose commas separate nothing.
    """
    try:
        inspect(path)
        return [grid for grid in _grids(PurePath(path), bytes_of(path), names, lone) if grid.lines]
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
            rows = (
                (row.number, ((at, StandingText(text).text) for at, text in row.cells.items())) for row in sheet.rows
            )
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


@dataclass(frozen=True)
class Record:
    place: str
    """Such as "line 12", 'row 12 of sheet "Data"' or "item 12 (line 340)"."""
    cells: dict[str, object]
    """By field, without the empty ones. Text, numbers included; from JSON also a bool, a list or a dict."""


def read_table(
    path: str | Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], named: Mapping[str, str] = {}
) -> list[Record]:
    """The rows of a file, each of which has every required field, or InputError.

    `columns` gives each field's usual spellings, the likeliest first. `named` gives the header, or the number from 1,
    that the user passed as --FIELD-column. A file with no header holds the required fields, in their order.
    """
    wanted = _Wanted(columns, required, named)
    try:
        grids = read_grids(str(path), wanted.names, lone=len(required) == 1 and not wanted.named)
        return _tables_rows(_only_table(grids, wanted), wanted)
    except UnreadableError as error:
        raise error.about(str(path)) from None
    except RecursionError:
        # Not only in decoding: a value that just fits may still be too deep to compare or to print.
        raise UnreadableError("its JSON is nested too deeply", "Give a flat list of objects").about(str(path)) from None


def bad_row(path: str | Path, place: str, cause: str, remedy: str) -> InputError:
    """`cause` continues the place, as in "has no answer"."""
    return UnreadableError(f"{place} {cause}", remedy).about(str(path))


class _Wanted:
    """The fields that are looked for, and the names under which each may appear."""

    def __init__(self, columns: Mapping[str, Sequence[str]], required: Sequence[str], named: Mapping[str, str]) -> None:
        self.required = required
        self.named = {field: name for field, name in named.items() if name}
        self.numbers = {field: int(name) for field, name in self.named.items() if _NUMBER.fullmatch(name)}
        usual = {field: [*map(folded, spellings), folded(field)] for field, spellings in columns.items()}
        self.spellings = usual | {field: [folded(name)] for field, name in self.named.items()}
        self.names = frozenset(
            name for field in required for name in (*usual[field], *self.spellings[field]) if not name.isdigit()
        )

    def find(self, field: str, header: Line) -> list[int]:
        """The columns under the field's likeliest name."""
        if field in self.numbers:
            return [self.numbers[field]]
        names = {column: folded(cell) for column, cell in header.cells.items() if len(str(cell)) < 200}
        best = next((name for name in self.spellings[field] if name in names.values()), None)
        return [column for column, name in names.items() if name == best]

    def found_in(self, line: Line) -> int:
        """How many required fields a line names."""
        return sum(bool(self.find(field, line)) for field in self.required if field not in self.numbers)

    def is_header(self, line: Line) -> bool:
        return 0 < self.found_in(line) == len(set(self.required) - set(self.numbers))


def _only_table(grids: list[Grid], wanted: _Wanted) -> Grid:
    if not grids:
        raise UnreadableError("it holds no rows", f"Give it rows with {' and '.join(wanted.required)}")
    headed = [table for grid in grids if (table := _under_header(grid, wanted))]
    tables = [table for table in headed if table.lines] or headed
    if len(tables) > 1:
        names = ", ".join(f'"{one_line(table.sheet, 40)}"' for table in tables[:5])
        raise UnreadableError(f"it holds {len(tables)} tables ({names})", "Save the one to use in a file of its own")
    return tables[0] if tables else _without_known_header(max(grids, key=lambda grid: len(grid.lines)), wanted)


def _under_header(grid: Grid, wanted: _Wanted) -> Grid | None:
    if grid.header:
        return grid if wanted.is_header(grid.header) else None
    ranks = [rank for rank, line in enumerate(grid.lines[:HEADER_ROWS]) if wanted.is_header(line)]
    if not ranks:
        return None
    # A title may be the very name of a column, but the header is wider.
    rank = max(ranks, key=lambda rank: len(grid.lines[rank].cells) > 1)
    header = grid.lines[rank]
    # Files that were joined repeat their header.
    return Grid([line for line in grid.lines[rank + 1 :] if line.cells != header.cells], header, grid.sheet)


def _without_known_header(grid: Grid, wanted: _Wanted) -> Grid:
    numbered = all(field in wanted.numbers for field in wanted.required)
    if grid.header is None:
        lines = _below_titles(grid.lines)
        if _is_data(lines[0], wanted) and (numbered or _usual_cells(lines) == len(wanted.required)):
            return Grid(lines)
        if numbered:
            return Grid(lines[1:], lines[0])
        header = max(lines[:HEADER_ROWS], key=wanted.found_in)
    elif numbered:
        return grid
    else:
        header = grid.header
    raise _no_column([field for field in wanted.required if not wanted.find(field, header)], header, wanted)


def _usual_cells(lines: list[Line]) -> int:
    counts = Counter(len(line.cells) for line in lines)
    return max(counts, key=lambda cells: (counts[cells], cells))


def _below_titles(lines: list[Line]) -> list[Line]:
    """Titles are the lone cells above a wider table, unless they ask something: that is a row with a gap."""
    if _usual_cells(lines) < 2:
        return lines
    return list(dropwhile(lambda line: len(line.cells) == 1 and not _ASKS.search(str(*line.cells.values())), lines))


def _is_data(line: Line, wanted: _Wanted) -> bool:
    """Only with a sentence or a number in it, or a header in unknown words would be asked as a question."""
    cells = [str(cell).strip() for cell in line.cells.values()]
    if any(folded(cell) in wanted.names for cell in cells) or all(map(str.isdigit, cells)):
        return False
    return any(_SENTENCE_OR_NUMBER.search(cell) for cell in cells)


def _no_column(fields: list[str], header: Line | None, wanted: _Wanted) -> UnreadableError:
    fields = fields or list(wanted.required)
    missing = " or ".join(
        f'"{one_line(wanted.named[field], 60)}"' if field in wanted.named else f"for the {field}" for field in fields
    )
    seen = ", ".join(f'"{one_line(str(cell), 30)}"' for cell in list(header.cells.values())[:12]) if header else ""
    held = f"{header.place} has {seen}" if header and header.place else f"its keys are {seen}"
    flags = " and ".join(f"--{field}-column" for field in fields)
    return UnreadableError(
        f"it has no column {missing} ({held if header else 'it has no header'})",
        f"Give the column's name or number with {flags}",
    )


def _model(table: Grid) -> Line:
    """The line that shows which columns the table has."""
    if table.header:
        return table.header
    usual = _usual_cells(table.lines)
    return next(line for line in table.lines if len(line.cells) == usual)


def _columns(table: Grid, wanted: _Wanted) -> dict[str, int]:
    """One column serves one field. That is what keeps a right answer out of a question or its context."""
    header = table.header
    in_order = dict(zip(wanted.required, sorted(_model(table).cells), strict=False)) if header is None else {}
    last = max(max(line.width, *line.cells, 0) for line in (*table.lines, *filter(None, [header])))
    fields: dict[int, str] = {}
    for field in dict.fromkeys((*wanted.required, *wanted.named, *wanted.spellings)):
        found = wanted.find(field, header or Line("", {}))
        if not found and field in in_order and field not in wanted.named:
            found = [in_order[field]]
        if field not in wanted.required and field not in wanted.named:
            found = [column for column in found if column not in fields]
        elif not found or found[0] > last:
            raise _no_column([field], header, wanted)
        if len(found) > 1:
            raise UnreadableError(f"columns {found[0]} and {found[1]} are both named as the {field}", "Rename one")
        if found and (other := fields.setdefault(found[0], field)) != field:
            name = f'"{one_line(str(header.cells.get(found[0], found[0])), 60)}"' if header else found[0]
            raise UnreadableError(
                f"the column {name} would be both the {other} and the {field}",
                f"Give each its own with --{other}-column and --{field}-column",
            )
    return {field: column for column, field in fields.items()}


def _tables_rows(table: Grid, wanted: _Wanted) -> list[Record]:
    if not table.lines:
        raise UnreadableError("it has a header and no rows", f"Give it rows with {' and '.join(wanted.required)}")
    if len(table.lines) > MAX_ROWS:
        raise too_many_rows(f"{len(table.lines):,}")
    columns = _columns(table, wanted)
    model = _model(table)
    usual_width = max(model.width, Counter(line.width for line in table.lines).most_common(1)[0][0])
    ends_filled = any(columns[field] == max(model.cells) for field in wanted.required)
    rows = []
    for line in table.lines:
        # Empty cells at the end betray a shift only if the last column may be empty.
        spills = line.width > model.width and max(line.cells) > max(model.cells)
        if spills or (line.width > usual_width and not ends_filled):
            raise UnreadableError(
                f"{line.place} has {line.width} cells, and {model.place} has {model.width}",
                "Put double quotation marks around a cell that holds the delimiter",
            )
        cells = {field: _tidy(line.cells[column]) for field, column in columns.items() if column in line.cells}
        for field in wanted.required:
            if field not in cells:
                raise UnreadableError(f"{line.place} has no {field}", "Fill it in, or remove the row")
        rows.append(Record(line.place, cells))
    return rows


def _tidy(cell: object) -> object:
    return clean(cell).replace("\r\n", "\n").strip().strip("\u200b\ufeff") if isinstance(cell, str) else cell
