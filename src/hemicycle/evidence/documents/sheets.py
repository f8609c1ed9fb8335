"""A spreadsheet's sheets, whatever its format, and their text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hemicycle.core import marks
from hemicycle.evidence.documents.content import Content, Lines, table_row
from hemicycle.evidence.documents.looks import blends, from_hex, is_dark

STRUCK_BY_RULE = "A conditional format may strike out some cells, which are read as if they stood."
BLANK_FORMAT = ";;;"
_HIDDEN = "⟦hidden"


class Row(NamedTuple):
    number: int
    cells: dict[int, str]
    """Those that hold something, by column from 1."""
    hidden: bool = False


class Sheet(NamedTuple):
    name: str
    hidden: bool
    rows: Sequence[Row]
    hidden_columns: Sequence[int] = ()
    remarks: Sequence[str] = ()
    """Its comments, links and text boxes, a line each."""


def in_a_cell(text: str, struck: bool, ink: str | None, ground: str | None) -> str:
    """A cell's text as its style shows it. The colours are in hexadecimal, or None where they are not known."""
    if blends(from_hex(ink), from_hex(ground)):
        return marks.REDACTED if is_dark(from_hex(ground)) else marks.hidden(" ".join(text.split()))
    return marks.struck(text.replace("~~", "")) if struck else text


def read_sheets(sheets: Iterable[Sheet]) -> Content:
    """What is hidden is marked and not left out, since a filter or a folded group hides rows that still count."""
    lines, caveats, filled = Lines(), [], False
    for sheet in sheets:
        lines.gap()
        lines.add(f"## Sheet: {sheet.name}{' (hidden)' * sheet.hidden}")
        some_hidden = False
        for line in (*_table(sheet), *sheet.remarks):
            lines.add(marks.hidden(line) if sheet.hidden else line)
            filled, some_hidden = True, some_hidden or _HIDDEN in line
        if sheet.hidden or some_hidden:
            what = "is hidden" if sheet.hidden else "has hidden rows, columns or cells"
            caveats.append(f'The sheet "{sheet.name}" {what}. What is marked as hidden cannot be quoted.')
    return Content(str(lines) if filled else "", caveats)


def _table(sheet: Sheet) -> Iterator[str]:
    """Columns that are empty throughout are only layout."""
    places = {column: at for at, column in enumerate(sorted({column for row in sheet.rows for column in row.cells}))}
    hidden_columns = set(sheet.hidden_columns)
    for row in sheet.rows:
        shown = [""] * (places[max(row.cells)] + 1)
        for column, text in row.cells.items():
            unseen = (row.hidden or column in hidden_columns) and not sheet.hidden and _HIDDEN not in text
            shown[places[column]] = marks.hidden(" ".join(text.split())) if unseen else text
        yield table_row(shown)
