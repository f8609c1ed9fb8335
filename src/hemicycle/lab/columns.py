"""Finds the columns that a measurement needs in a user's table, under their usual names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from hemicycle.core.errors import InputError
from hemicycle.core.text import one_line
from hemicycle.documents.content import UnreadableError
from hemicycle.documents.grids import (
    HEADER_ROWS,
    MAX_ROWS,
    Grid,
    Line,
    folded,
    read_grids,
    tidy,
    too_many_rows,
    usual_cells,
)

_NUMBER = re.compile(r"\s*[1-9][0-9]{0,4}\s*")
_ASKS = re.compile("[?？]")
_SENTENCE_OR_NUMBER = re.compile(r"[?？。]|\w{3}[.!]$|^(?:\S+\s+){5}|^-?\d[\d.,]*$")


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
        raise UnreadableError(
            f"it holds {len(tables)} tables ({names})", "Save the sheet that you want in a file of its own"
        )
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
        if _is_data(lines[0], wanted) and (numbered or usual_cells(lines) == len(wanted.required)):
            return Grid(lines)
        if numbered:
            return Grid(lines[1:], lines[0])
        header = max(lines[:HEADER_ROWS], key=wanted.found_in)
    elif numbered:
        return grid
    else:
        header = grid.header
    raise _no_column([field for field in wanted.required if not wanted.find(field, header)], header, wanted)


def _below_titles(lines: list[Line]) -> list[Line]:
    """Titles are the lone cells above a wider table, unless they ask something: that is a row with a gap."""
    if usual_cells(lines) < 2:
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
    usual = usual_cells(table.lines)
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
        cells = {field: tidy(line.cells[column]) for field, column in columns.items() if column in line.cells}
        for field in wanted.required:
            if field not in cells:
                raise UnreadableError(f"{line.place} has no {field}", "Fill it in, or remove the row")
        rows.append(Record(line.place, cells))
    return rows
