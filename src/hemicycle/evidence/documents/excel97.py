"""The sheets of an Excel 97 workbook (.xls)."""

import io
from collections.abc import Iterator
from typing import Any

from hemicycle.core import marks
from hemicycle.evidence.documents.cell_formats import formatted
from hemicycle.evidence.documents.content import UnreadableError, check_length
from hemicycle.evidence.documents.numerals import raised
from hemicycle.evidence.documents.package import corrupt
from hemicycle.evidence.documents.sheets import BLANK_FORMAT, Row, Sheet, in_a_cell


def xls_sheets(raw: bytes) -> Iterator[Sheet]:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=raw, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:
        # It raises whatever a damaged record leads to.
        raise _refusal(error) from None
    for sheet in book.sheets():
        hidden = [column + 1 for column, about in sheet.colinfo_map.items() if about.hidden]
        notes = [
            f"[Comment on row {row + 1}: {' '.join(note.text.split())}]"
            for (row, _), note in sheet.cell_note_map.items()
        ]
        yield Sheet(sheet.name, bool(sheet.visibility), list(_rows(book, sheet)), hidden, notes)


def _rows(book: Any, sheet: Any) -> Iterator[Row]:
    characters = 0
    for row in range(sheet.nrows):
        texts = (
            _cell(book, cell, sheet.rich_text_runlist_map.get((row, at))) for at, cell in enumerate(sheet.row(row))
        )
        if cells := {column: text for column, text in enumerate(texts, 1) if text.strip()}:
            check_length(characters := characters + sum(map(len, cells.values())))
            yield Row(row + 1, cells, row in sheet.rowinfo_map and bool(sheet.rowinfo_map[row].hidden))


def _cell(book: Any, cell: Any, runs: list[tuple[int, int]] | None) -> str:
    import xlrd

    if cell.ctype in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
        return ""
    style = book.xf_list[cell.xf_index]
    font, text = book.font_list[style.font_index], str(cell.value)
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        code = book.format_map[style.format_key].format_str if style.format_key in book.format_map else ""
        text = formatted(cell.value, (code or "")[:255], bool(book.datemode))
    elif cell.ctype != xlrd.XL_CELL_TEXT:
        text = (
            xlrd.error_text_from_code.get(cell.value, "")
            if cell.ctype == xlrd.XL_CELL_ERROR
            else str(bool(cell.value)).upper()
        )
    elif runs:
        starts, text = [(0, style.font_index), *runs], ""
        for (start, index), (end, _) in zip(starts, [*runs, (len(cell.value), 0)], strict=True):
            own, piece = book.font_list[index], cell.value[start:end]
            piece = raised(text, piece) if own.escapement == 1 else piece
            text += marks.struck(piece) if own.struck_out else piece
    if style.format_key in book.format_map and book.format_map[style.format_key].format_str == BLANK_FORMAT:
        return marks.hidden(" ".join(text.split()))
    fill = style.background
    ground = {0: (255, 255, 255), 1: book.colour_map.get(fill.pattern_colour_index)}.get(fill.fill_pattern)
    ink, behind = (colour and bytes(colour).hex() for colour in (book.colour_map.get(font.colour_index), ground))
    return in_a_cell(text, bool(font.struck_out) and not runs, ink or None, behind or None)


def _refusal(error: Exception) -> UnreadableError:
    if "encrypt" in str(error).lower() or "password" in str(error).lower():
        return UnreadableError("it is password-protected", "Save a copy without the password")
    return corrupt("its records are damaged, or older than Office 97")
