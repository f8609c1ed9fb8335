"""Tables: the rows of a CSV, and a spreadsheet's sheets whatever its format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from hemicycle.core import marks
from hemicycle.documents.content import Content, LineWriter, check_length, table_row
from hemicycle.documents.looks import blends, from_hex, is_dark

# The rarest in prose and numbers first, since the first wins a tie: "1,5;2,5" is two cells.
_DELIMITERS = "\t;|,"
_DECLARATION = re.compile(r'(?i)"?sep=(.)"?[,;\t ]*(?:\n|$)')
_DECIMAL = re.compile(r"[-+]?[\d .\xa0\u202f]+,\d+\s*[%€]?")
_SAMPLE_ROWS = 200

STRUCK_BY_RULE = "A conditional format may strike out some cells, which are read as if they stood."
BLANK_FORMAT = ";;;"
_HIDDEN = "⟦hidden"


def read_delimited(text: str, *, tabs: bool = False) -> str:
    lines = LineWriter()
    lines.extend(filter(None, (table_row(row) for _, row in numbered_rows(*find_delimiter(text, tabs=tabs)))))
    return str(lines)


def find_delimiter(text: str, *, tabs: bool = False) -> tuple[str, str]:
    """The text, in which a line that declares the delimiter is left blank, and the delimiter."""
    if declared := _DECLARATION.match(text):
        return "\n" + text[declared.end() :], declared[1]
    return text, "\t" if tabs and "\t" in text else _delimiter(text[:200_000])


def numbered_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts.

    The csv module lets one stray quotation mark swallow the rows after it, and its field limit is global.
    """
    mark = re.escape(delimiter)
    padding = "" if delimiter == " " else " *+"
    quoted = rf'{padding}"((?>[^"]++|"")*+)"{padding}'
    # Database exports escape a quotation mark with a backslash.
    escaped = rf'{padding}"((?>[^"\\]++|\\.)*+)"{padding}'
    # Empty cells and rows are taken in runs, since a spreadsheet may export a million of them.
    ending = rf"(?={mark}|\n|\Z)({mark}*+)(\n(?>{mark}*+\n)*+|\Z)?"
    row: list[str] = []
    line, start = 1, 0
    for field in re.finditer(rf"(?:{quoted}|{escaped}|([^{mark}\n]*+)){ending}", text):
        doubled, slashed, bare, marks, end = field.groups()
        row.append(doubled.replace('""', '"') if doubled else slashed.replace('\\"', '"') if slashed else bare or "")
        check_length(len(row) + len(marks))
        row += [""] * (len(marks) - (end is None))
        if end is not None:
            yield line, row
            row, line, start = [], line + text.count("\n", start, field.end()), field.end()


def _delimiter(sample: str) -> str:
    """The one that cuts most rows into the same number of cells. A single column has none, and gets NUL."""
    header, *values = [line.strip() for line in sample.split("\n") if line.strip()][:_SAMPLE_ROWS] or [""]
    if values and "," not in header and all("," not in value or _DECIMAL.fullmatch(value) for value in values):
        candidates = _DELIMITERS.replace(",", "")
    else:
        candidates = _DELIMITERS
    scores = {delimiter: _regularity(sample, delimiter) for delimiter in candidates if delimiter in sample}
    best = max(scores, key=scores.__getitem__, default="\0")
    return best if scores.get(best, 0) > (0.5 if best == "," else 0.2) else "\0"


def _regularity(sample: str, delimiter: str) -> float:
    rows = list(islice((row for _, row in numbered_rows(sample, delimiter) if any(row)), _SAMPLE_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    # Cutting at the wrong mark leaves the quotation marks of real cells behind.
    broken = sum(any(cell.strip().startswith('"') or cell.endswith('"') for cell in row) for row in rows)
    return (widths.total() + max(widths.values()) - broken / 2) / len(rows)


class Row(NamedTuple):
    number: int
    cells: dict[int, str]
    """Those that hold something, by column from 1."""
    hidden: bool = False
    stored: Mapping[int, tuple[float, str]] = {}
    """By column, the number and the format behind a text that may round it. A truth value is a bool."""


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
    lines, caveats, filled = LineWriter(), [], False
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
