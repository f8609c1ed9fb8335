"""The rows of a batch, from a table, a folder, a frame or any mappings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from hemicycle.core.debate import Notice
from hemicycle.core.errors import InputError
from hemicycle.core.source import Attachment
from hemicycle.core.text import free_name, one_line, storable
from hemicycle.documents.content import UnreadableError
from hemicycle.documents.folder import FolderEntry, list_files
from hemicycle.documents.grids import HEADER_ROWS, MAX_ROWS, Grid, Line, folded, read_grids, too_many_rows, usual_cells

FILE_COLUMN = "file"
_COLUMNS_NAMED = 15

RowSource = str | os.PathLike[str] | Attachment | Iterable[Mapping[Any, Any]] | Any
"""Any, for the frames of libraries that Hemicycle does not depend on."""


@dataclass(frozen=True, slots=True)
class Row:
    cells: Mapping[Any, Any]
    file: FolderEntry | None = None
    error: str = ""
    """Why it cannot be asked."""
    key: str = ""
    """If it is already known: an uploaded row's was made before its secrets were masked."""


@dataclass(frozen=True)
class Table:
    columns: list[Any]
    rows: list[Row]
    notices: list[Notice] = field(default_factory=list)

    def columns_named(self, names: Sequence[str]) -> list[Any]:
        found = []
        for name in names:
            alike = [column for column in self.columns if folded(column) == folded(name)]
            if not alike:
                raise _no_column(name, self.columns)
            if len(alike) > 1 and name not in alike:
                raise InputError(f"The question names {{{name}}}, and two columns have that name. Rename one.")
            found.append(name if name in alike else alike[0])
        return found


def table_of(source: RowSource, names: Sequence[str], limit: int | None) -> Table:
    """`names` are the columns that the question needs, by which a header is known."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike | Attachment):
        return _from_mappings(source, limit)
    name = source.name if isinstance(source, Attachment) else os.fsdecode(source)
    file = source if isinstance(source, Attachment) else os.path.expanduser(name)
    try:
        table = _from_folder(file) if isinstance(file, str) and os.path.isdir(file) else _from_file(file, names)
    except UnreadableError as error:
        raise error.about(name) from None
    except RecursionError:
        raise UnreadableError("its JSON is nested too deeply", "Give a flat list of objects").about(name) from None
    more = Notice(
        code="first_rows", message=f"Only the first {limit or 0:,} of its {len(table.rows):,} rows are taken."
    )
    return Table(table.columns, table.rows[:limit], [*table.notices, *[more] * bool(table.rows[limit:] and limit)])


def _from_mappings(source: Any, limit: int | None) -> Table:
    if hasattr(source, "iter_rows"):
        source = source.iter_rows(named=True)
    elif hasattr(source, "to_dict") and hasattr(source, "columns"):
        if not source.columns.is_unique:
            raise InputError("Two of the frame's columns have the same name. Rename one.")
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        source = (source.reset_index(named) if named else source).to_dict("records")
    remedy = 'Give mappings such as [{"text": "..."}], a frame, or the path of a table or a folder.'
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        remedy = "Call its collect() first." if hasattr(source, "collect") else remedy
        raise InputError(f"The rows are one {type(source).__name__}. {remedy}")
    rows = []
    for number, given in enumerate(islice(source, min(limit or MAX_ROWS + 1, MAX_ROWS + 1)), 1):
        if not isinstance(given, Mapping):
            raise InputError(f"Row {number} is of the type {type(given).__name__}. {remedy}")
        rows.append(Row(dict(given)))
    if len(rows) > MAX_ROWS:
        raise InputError(f"There are over {MAX_ROWS:,} rows, which is the limit. Run them in several batches.")
    return Table(list(dict.fromkeys(column for row in rows for column in row.cells)), rows)


def _from_folder(path: str) -> Table:
    entries = list_files(path, MAX_ROWS)
    rows = [
        Row(
            {FILE_COLUMN: storable(entry.relative)},
            entry,
            f"{storable(entry.relative)} was not read: {entry.reason}." * bool(entry.reason),
        )
        for entry in entries
        if not entry.is_set_aside
    ]
    if not rows:
        raise UnreadableError("the folder holds no document", "Give one that does")
    aside = one_line("; ".join(f"{entry.relative} ({entry.reason})" for entry in entries if entry.is_set_aside))
    return Table(
        [FILE_COLUMN], rows, [Notice(code="files_skipped", message=f"Left out of the folder: {aside}.")] * bool(aside)
    )


def _from_file(file: str | Attachment, names: Sequence[str]) -> Table:
    wanted = frozenset(map(folded, names))
    grids = read_grids(file, wanted, lone=False)
    if not grids:
        raise UnreadableError("it holds no rows", "Give a table with a header and rows")
    headed = [table for grid in grids if (table := _under_header(grid, wanted))]
    if not headed:
        headers = (
            line for grid in grids for line in [grid.header or _first_header(grid.lines), *grid.lines[:HEADER_ROWS]]
        )
        nearest = max(headers, key=lambda line: len(wanted & _names_in(line)))
        raise _no_column(next(name for name in names if folded(name) not in _names_in(nearest)), nearest.cells.values())
    tables = [(header, grid) for header, grid in headed if grid.lines]
    if len(tables) > 1:
        sheets = ", ".join(f'"{one_line(grid.sheet, 40)}"' for _, grid in tables[:5])
        raise UnreadableError(
            f"it holds {len(tables)} tables ({sheets})", "Save the sheet that you want in a file of its own"
        )
    if not tables:
        raise UnreadableError("it has a header and no rows", "Give it rows")
    # Windows-1252 is what Excel writes in English and French. A short file in it may be taken for another.
    doubts = [caveat for caveat in grids[0].caveats if "1252" not in caveat]
    return replace(
        _with_rows(*tables[0], wanted),
        notices=[Notice(code="encoding", message=f"{doubt} Save the table as UTF-8.") for doubt in doubts],
    )


def _names_in(line: Line) -> set[str]:
    return {folded(cell) for cell in line.cells.values() if len(str(cell)) <= 200}


def _under_header(grid: Grid, wanted: frozenset[str]) -> tuple[Line, Grid] | None:
    if grid.header:
        return (grid.header, grid) if wanted <= _names_in(grid.header) else None
    top = [line for line in grid.lines[:HEADER_ROWS] if wanted <= _names_in(line)]
    if not top:
        return None
    # A title may be the very name of a column, but the header is wider.
    is_title = len(top[0].cells) == 1 < usual_cells(grid.lines)
    header = top[is_title and len(top) > 1] if wanted else _first_header(grid.lines)
    below = grid.lines[grid.lines.index(header) + 1 :]
    # Files that were joined repeat their header.
    repeated = header.cells if len(header.cells) > 1 else None
    return header, Grid([line for line in below if line.cells != repeated], sheet=grid.sheet)


def _first_header(lines: list[Line]) -> Line:
    """The first line that is as wide as the rows. pandas leaves the cell above its index empty."""
    usual = usual_cells(lines)
    return next(line for line in lines if len(line.cells) + (usual > 2 and 1 not in line.cells) >= usual)


def _with_rows(header: Line, grid: Grid, wanted: frozenset[str]) -> Table:
    if len(grid.lines) > MAX_ROWS:
        raise too_many_rows(f"{len(grid.lines):,}")
    if (
        not wanted
        and len(grid.lines) == 1
        and any(isinstance(one, list | dict) for one in grid.lines[0].cells.values())
    ):
        raise UnreadableError("it is not clear which of its lists holds the rows", "Name a column in the question")
    spelt = [folded(cell) for cell in header.cells.values()]
    if twice := next((name for name in wanted if spelt.count(name) > 1), None):
        raise UnreadableError(f'two of its columns are named "{one_line(twice, 60)}"', "Rename one")
    used = {column for line in grid.lines if not _spills(line, header) for column in line.cells}
    columns: dict[int, str] = {}
    taken: set[str] = set()
    for at in sorted({*header.cells, *used}):
        columns[at] = free_name(str(header.cells.get(at, f"column_{at}")).strip(), taken)
        taken.add(columns[at].casefold())
    rows = [Row(_cells_of(line, columns), error=_spills(line, header)) for line in grid.lines]
    return Table(list(columns.values()), rows)


def _cells_of(line: Line, columns: Mapping[int, str]) -> dict[str, object]:
    """Cells past the last column join it, so that the output loses no text."""
    cells, last = {name: line.cells.get(at) for at, name in columns.items()}, max(columns)
    if max(line.cells, default=0) > last:
        cells[columns[last]] = ",".join(str(cell) for at, cell in line.cells.items() if at >= last)
    return cells


def _spills(line: Line, header: Line) -> str:
    if not 0 < header.width < max(line.cells, default=0):
        return ""
    return (
        f"{line.place.capitalize()} has {line.width} cells, and the header has {header.width}. "
        "Put double quotation marks around a cell that holds the delimiter."
    )


def _no_column(name: str, columns: Iterable[object]) -> InputError:
    known = [f'"{one_line(str(column), 40)}"' for column in columns]
    return InputError(
        f"The question names {{{one_line(name, 60)}}}, and there is no such column. The columns are "
        f"{', '.join(known[:_COLUMNS_NAMED])}{', …' * (len(known) > _COLUMNS_NAMED)}. "
        "Name one of those; for a brace that is only text, write {{ or }}."
    )
