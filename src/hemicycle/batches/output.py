"""A batch's rows as a file: CSV, TSV, JSON, JSON Lines or a workbook. Text stays text in each."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hemicycle.batches.result import BatchResult
from hemicycle.core.errors import InputError
from hemicycle.core.text import in_a_cell, inert, one_line, storable
from hemicycle.documents.cell_formats import is_a_moment
from hemicycle.documents.grids import Formatted, Numeral

Rows = Sequence[Mapping[Any, Any]]

_PLAIN_NUMBER = re.compile(r"(?=.{1,16}\Z)-?(?:0|[1-9][0-9]{0,10})(?:\.([0-9]+))?|-?0\.[0-9]{15}")
"""One that a spreadsheet can show as it was written. It would drop the zeros of 007, and round a long id."""
_CELL_CHARACTERS = 32_767
_COLUMN_WIDTHS = (10, 60)


def check_output(output: Path, inputs: Iterable[object]) -> None:
    """Before any call. `inputs` are the files and folders that the batch reads."""
    if output.suffix.lower() not in WRITERS:
        raise InputError(
            f"{one_line(output.name, 80)} is not in a supported format. End its name in {', '.join(WRITERS)}."
        )
    for given in (Path(os.path.expanduser(one)) for one in inputs if isinstance(one, str | os.PathLike)):
        if os.path.exists(given) and os.path.exists(output) and given.samefile(output):
            raise InputError(
                f"The output would overwrite {one_line(str(given), 200)}, which the batch reads. Give -o another name."
            )
        if os.path.isdir(given) and output.resolve().is_relative_to(given.resolve()):
            raise InputError(
                f"The output would be in {one_line(str(given), 200)}, and be read as input next time. Put it elsewhere."
            )


def _text(cell: Any) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, float) and "e" in repr(cell) and 1e-12 < abs(cell) < 1:
        return f"{cell:.15f}".rstrip("0")
    return json.dumps(
        _as_json(int(cell) if isinstance(cell, float) and cell.is_integer() else cell), ensure_ascii=False
    )


def as_delimited(rows: Rows, delimiter: str = ",") -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(in_a_cell(str(name)) for name in rows[0])
    writer.writerows([in_a_cell(_text(cell)) for cell in row.values()] for row in rows)
    return text.getvalue()


def _for_a_spreadsheet(text: str) -> bytes:
    """Without a byte order mark, Excel garbles accents."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _as_json(cell: Any) -> Any:
    if isinstance(cell, Mapping):
        return {name: _as_json(inner) for name, inner in cell.items()}
    if isinstance(cell, list):
        return list(map(_as_json, cell))
    if isinstance(cell, Formatted) and not is_a_moment(cell.code):
        return cell.number
    if isinstance(cell, Numeral) and len(cell) < 100 and math.isfinite(float(cell)):
        return json.loads(cell)
    return storable(cell) if isinstance(cell, str) else cell


def _lines(rows: Rows) -> list[bytes]:
    return [json.dumps(_as_json(row), ensure_ascii=False).encode(errors="replace") for row in rows]


def _as_string(cell: str) -> str:
    text = inert(cell)
    # The library would write what stands between these tags as XML.
    text += " " * (text.startswith("<r>") and text.endswith("</r>"))
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…"


def _is_numeric(cells: Iterable[Any]) -> bool:
    """A column is all numbers or none, or a sum would pass over some."""
    return all(
        _PLAIN_NUMBER.fullmatch(text) for cell in cells if not isinstance(cell, Formatted) and (text := _text(cell))
    )


def _as_number(cell: Any, *, numeric: bool) -> tuple[float, str] | None:
    """With its format."""
    if isinstance(cell, Formatted):
        return cell.number, cell.code
    if isinstance(cell, int | float) and abs(cell) < 1e15:
        return cell, ""
    found = _PLAIN_NUMBER.fullmatch(_text(cell)) if numeric else None
    return (float(found[0]), f"0.{'0' * len(found[1])}" if found[1] else "") if found else None


def _workbook(rows: BatchResult) -> bytes:
    import xlsxwriter

    written = io.BytesIO()
    with xlsxwriter.Workbook(written, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        style = cache(lambda code: book.add_format({"num_format": code}) if code else None)
        for column, name in enumerate(rows[0]):
            cells = [row[name] for row in rows]
            sheet.write_string(0, column, _as_string(str(name)), bold)
            widest = max(len(_text(cell)) for cell in (name, *cells[:100]))
            sheet.set_column(column, column, min(max(widest + 2, _COLUMN_WIDTHS[0]), _COLUMN_WIDTHS[1]))
            numeric = name not in rows.summary.columns.values() and _is_numeric(cells)
            for at, cell in enumerate(cells, 1):
                if number := _as_number(cell, numeric=numeric):
                    write = sheet.write_boolean if isinstance(number[0], bool) else sheet.write_number
                    write(at, column, number[0], style(number[1]))
                elif text := _text(cell):
                    sheet.write_string(at, column, _as_string(text))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), len(rows[0]) - 1)
    return written.getvalue()


WRITERS: dict[str, Callable[[BatchResult], bytes]] = {
    ".csv": lambda rows: _for_a_spreadsheet(as_delimited(rows)),
    ".tsv": lambda rows: _for_a_spreadsheet(as_delimited(rows, "\t")),
    ".json": lambda rows: b"[\n" + b",\n".join(_lines(rows)) + b"\n]\n",
    ".jsonl": lambda rows: b"\n".join(_lines(rows)) + b"\n",
    ".xlsx": _workbook,
}
