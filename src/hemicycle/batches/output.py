"""A batch's rows as a file: CSV, TSV, JSON, JSON Lines or a workbook. Text stays text in each."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hemicycle.core.errors import InputError
from hemicycle.core.text import in_a_cell, inert, one_line, storable
from hemicycle.documents.grids import Numeral

Rows = Sequence[Mapping[Any, Any]]

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,9})(\.[0-9]{0,4}[1-9])?")
"""One that a spreadsheet shows as it was written. It would drop the zeros of 007 and 3.10."""
_CELL_CHARACTERS = 32_767
_COLUMN_WIDTHS = (10, 60)


def check_output(output: Path, inputs: Iterable[object]) -> None:
    """Before any call. `inputs` are the files and folders that the batch reads."""
    if output.suffix.lower() not in WRITERS:
        raise InputError(f"{one_line(output.name, 80)} has no known format. End its name in {', '.join(WRITERS)}.")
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


def _workbook(rows: Rows) -> bytes:
    import xlsxwriter

    written = io.BytesIO()
    with xlsxwriter.Workbook(written, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for column, name in enumerate(rows[0]):
            sheet.write_string(0, column, _as_string(str(name)), bold)
            widest = max(len(_text(cell)) for cell in (name, *(row[name] for row in rows[:100])))
            sheet.set_column(column, column, min(max(widest + 2, _COLUMN_WIDTHS[0]), _COLUMN_WIDTHS[1]))
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row.values()):
                if isinstance(cell, bool):
                    sheet.write_boolean(number, column, cell)
                elif isinstance(cell, int | float) and abs(cell) < 1e15:
                    sheet.write_number(number, column, cell)
                elif _PLAIN_NUMBER.fullmatch(text := _text(cell)):
                    sheet.write_number(number, column, float(text))
                elif text:
                    sheet.write_string(number, column, _as_string(text))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), len(rows[0]) - 1)
    return written.getvalue()


WRITERS: dict[str, Callable[[Rows], bytes]] = {
    ".csv": lambda rows: _for_a_spreadsheet(as_delimited(rows)),
    ".tsv": lambda rows: _for_a_spreadsheet(as_delimited(rows, "\t")),
    ".json": lambda rows: b"[\n" + b",\n".join(_lines(rows)) + b"\n]\n",
    ".jsonl": lambda rows: b"\n".join(_lines(rows)) + b"\n",
    ".xlsx": _workbook,
}
