"""Every sheet of an Excel workbook, xlsx or xls, as its user sees it.

Only the cells that exist are visited, so a wrong dimension record or a cell at XFD1048576 costs nothing.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from hemicycle.core import marks
from hemicycle.documents.cell_formats import CellFormats, behind, formatted
from hemicycle.documents.content import LineWriter, UnreadableError, check_length, counted, not_read
from hemicycle.documents.looks import raised
from hemicycle.documents.package import Package, Relation, corrupt, integer, is_on, value_of
from hemicycle.documents.sheets import BLANK_FORMAT, STRUCK_BY_RULE, Row, Sheet, in_a_cell

_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_REFERENCE = re.compile(r"\$?([A-Za-z]{1,3})\$?[0-9]*")
# Fonts, colours, page numbers and the like. Excel writes an ampersand as two, of which one stays.
_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|[0-9]+|[A-Za-z])|&(?=&\W)')
_MOST_COLUMNS = 16_384
_MOST_RULES = 200
_GRAPHICS = {"pic": "image", "chart": "chart", "relIds": "diagram"}
_OBJECTS = {"oleObject": "embedded object", "package": "embedded object", "control": "embedded object"}


class Workbook:
    def __init__(self, package: Package, part: str, root: Element) -> None:
        self._package = package
        self._root = root
        self._relations = package.relations(part)
        from_1904 = any(is_on(properties.get("date1904")) for properties in root.findall("workbookPr"))
        styles = package.related_tree(self._relations, "styles")
        self._formats = CellFormats(styles, from_1904)
        self._looks = _looks(styles, package.related_tree(self._relations, "theme"))
        self._pale: list[tuple[dict[int, str], int, int, str]] = []
        """The cells of this sheet that have white text and no fill: their row, its number, their column and text."""
        self._struck_by_rule = any(is_on(value_of(rule, "font", "strike")) for rule in styles.findall("dxfs/dxf"))
        self._strings = list(self._shared_strings())
        self._characters = 0
        self._uncalculated = 0
        self._formulas: dict[str, tuple[str, str]] = {}
        """Each shared formula of the sheet being read, with the cell that it was written for."""
        self._unread: Counter[str] = Counter()

    def sheets(self) -> Iterator[Sheet]:
        return (self._sheet(*listed) for listed in self._listed())

    def caveats(self) -> list[str]:
        """Once the sheets have been read."""
        missing = f"The file holds no result for {counted(self._uncalculated, 'formula')}, so the formula is given."
        unread = [caveat for noun, count in self._unread.items() for caveat in not_read(count, noun)]
        return [missing] * bool(self._uncalculated) + unread + [STRUCK_BY_RULE] * self._struck_by_rule

    def _listed(self) -> Iterator[tuple[str, bool, str]]:
        """Each sheet's name, whether it is hidden, and its part."""
        for sheet in self._root.findall("sheets/sheet"):
            relation = self._relations.get(sheet.get("r:id", ""))
            if relation is None or relation.target.endswith(".bin"):
                self._unread["sheet"] += 1
                continue
            yield _unescaped(sheet.get("name", ""))[:200], sheet.get("state", "visible") != "visible", relation.target

    def _shared_strings(self) -> Iterator[str]:
        for part in self._package.related(self._relations, "sharedStrings")[:1]:
            yield from map(_rich_text, self._package.stream(part, "si"))

    def _sheet(self, name: str, hidden: bool, part: str) -> Sheet:
        relations = self._package.relations(part)
        rows, remarks, number, hidden_columns = [], LineWriter(), 0, set[int]()
        ruled: list[str] = []
        tags = ("row", "col", "hyperlink", "headerFooter", "conditionalFormatting", "tablePart")
        for element in self._package.stream(part, *tags):
            number = (integer(element.get("r")) or number + 1) if element.tag == "row" else number
            if element.tag in tags[-2:]:
                ruled += element.get("sqref", "A1:XFD1048576").split()
            elif cells := self._cells(element, number):
                rows.append(Row(number, cells, is_on(element.get("hidden")), self._stored(element)))
            elif element.tag == "col" and is_on(element.get("hidden")):
                hidden_columns.update(
                    range(integer(element.get("min")), min(integer(element.get("max")), _MOST_COLUMNS) + 1)
                )
            elif element.tag == "hyperlink" and (link := relations.get(element.get("r:id", ""))):
                remarks.add(f"[Link on {element.get('ref')}: {link.target}]")
            elif element.tag == "headerFooter":
                printed = (" ".join(_PRINT_CODE.sub(" ", text).split()) for text in element.itertext())
                remarks.extend(f"[Header or footer: {text}]" for text in printed if text)
        # A table's style or a rule may fill a cell that has no fill of its own.
        for cells, row, column, plain in self._pale:
            if len(ruled) > _MOST_RULES or any(_holds(area, row, column) for area in ruled):
                cells[column] = plain
        self._pale = []
        remarks.extend(self._comments(relations))
        remarks.extend(self._drawings(relations))
        return Sheet(name, hidden, rows, sorted(hidden_columns), list(filter(None, str(remarks).split("\n"))))

    def _cells(self, row: Element, number: int) -> dict[int, str]:
        cells: dict[int, str] = {}
        column = 0
        for cell in row.findall("c"):
            column = _column(cell.get("r", "").rstrip("0123456789")) or column + 1
            if cell.get("vm"):
                self._unread["in-cell object"] += 1
            if len(cell) and (text := self._shown(cell)):
                # Counted at once, since every cell may name the same long string.
                self._characters += len(text) + 1
                check_length(self._characters - 1)
                if not text.isspace():
                    cells[column] = text
                    if look := self._looks.get(cell.get("s", "0")):
                        # A rich text's own fonts say which of its words are struck.
                        cells[column] = in_a_cell(
                            text, look.struck and "~~" not in text, look.ink, look.ground or "ffffff"
                        )
                        self._pale += [(cells, number, column, text)] * (not look.ground and not look.struck)
        return cells

    def _stored(self, row: Element) -> dict[int, tuple[float, str]]:
        stored: dict[int, tuple[float, str]] = {}
        column = 0
        for cell in row.findall("c"):
            column = _column(cell.get("r", "").rstrip("0123456789")) or column + 1
            kind, value = cell.get("t", "n"), cell.findtext("v")
            if kind == "b" and value:
                stored[column] = is_on(value), ""
            elif kind == "n" and value and (number := self._formats.stored(value, integer(cell.get("s")))):
                stored[column] = number
        return stored

    def _shown(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("v")
        if (formula := cell.find("f")) is not None:
            if formula.text and formula.get("t") == "shared":
                self._formulas[formula.get("si", "")] = (formula.text, cell.get("r", ""))
            if value is None or (not value and kind != "str"):
                self._uncalculated += 1
                return self._formula(formula, cell.get("r", ""))
        if (inline := cell.find("is")) is not None:
            return _rich_text(inline)
        if not value:
            return ""
        if kind == "s":
            if not 0 <= (index := integer(value.strip(), -1)) < len(self._strings):
                raise corrupt("a cell names a string that is missing")
            return self._strings[index]
        if kind == "b":
            return "TRUE" if is_on(value) else "FALSE"
        if kind in ("n", "d"):
            return self._formats.shown(value, integer(cell.get("s")), iso=kind == "d")
        return _unescaped(value)

    def _formula(self, formula: Element, place: str) -> str:
        if formula.text or formula.get("si") not in self._formulas:
            return f"={formula.text or ''}"
        text, origin = self._formulas[formula.get("si", "")]
        return f"={text} (as in {origin}, filled to {place})"

    def _comments(self, relations: dict[str, Relation]) -> Iterator[str]:
        """A thread of comments is also saved as a plain note, for older versions of Excel."""
        for part in self._package.related(relations, "comments"):
            for comment in self._package.tree(part).iter("comment"):
                said = " ".join("".join(map(_rich_text, comment.findall("text"))).split())
                if said.startswith("[Threaded comment]"):
                    said = said.partition("Comment: ")[2] or said
                yield f"[Comment on {comment.get('ref')}: {said}]"

    def _drawings(self, relations: dict[str, Relation]) -> Iterator[str]:
        self._unread.update(_OBJECTS[one.kind] for one in relations.values() if one.kind in _OBJECTS)
        for part in self._package.related(relations, "drawing"):
            drawing = self._package.tree(part)
            self._unread.update(_GRAPHICS[element.tag] for element in drawing.iter() if element.tag in _GRAPHICS)
            for box in drawing.iter("txBody"):
                paragraphs = ("".join(run.text or "" for run in one.iter("t")) for one in box.findall("p"))
                if said := " ".join(" ".join(paragraphs).split()):
                    yield f"[Text box: {said}]"


class _Look(NamedTuple):
    struck: bool
    ink: str | None
    ground: str | None
    """None if it has no fill."""


def _looks(styles: Element, theme: Element) -> dict[str, _Look]:
    """By their number, the styles that strike or hide a cell's text."""
    scheme = [
        one[0].get("lastClr") or one[0].get("val") for one in theme.findall("themeElements/clrScheme/*") if len(one)
    ]
    # Excel numbers a theme's light and dark colours the other way round.
    themed = dict(zip(("1", "0", "3", "2", *"456789"), scheme or ["000000", "ffffff"], strict=False))

    blank = {one.get("numFmtId"): one.get("formatCode") == BLANK_FORMAT for one in styles.findall("numFmts/numFmt")}

    def colour(element: Element | None, default: str) -> str | None:
        if element is None:
            return default
        if float(element.get("tint") or 0):
            return None
        basic = {"0": "000000", "8": "000000", "1": "ffffff", "9": "ffffff"}.get(element.get("indexed", ""))
        return element.get("rgb") or themed.get(element.get("theme", "")) or basic

    fonts, fills, looks = styles.findall("fonts/font"), styles.findall("fills/fill"), {}
    for number, style in enumerate(styles.findall("cellXfs/xf")):
        font, fill = (
            next(iter(some[integer(style.get(name)) :]), Element(""))
            for some, name in ((fonts, "fontId"), (fills, "fillId"))
        )
        pattern = fill.find("patternFill")
        plain = not len(fill) or (pattern is not None and pattern.get("patternType", "none") == "none")
        solid = fill.find("patternFill[@patternType='solid']")
        # A solid fill that names no colour is black.
        ground = None if plain else "unknown" if solid is None else colour(solid.find("fgColor"), "000000") or "unknown"
        ink = colour(font.find("color"), "000000")
        if blank.get(style.get("numFmtId")):
            ink = ground = "ffffff"
        look = _Look(is_on(value_of(font, "strike")), ink, ground)
        if in_a_cell("x", look.struck, look.ink, look.ground or "ffffff") != "x":
            looks[str(number)] = look
    return looks


def _holds(area: str, row: int, column: int) -> bool:
    """Whether a range such as B2:D9 holds a cell."""
    corners = [(integer(re.sub(r"\D", "", corner)), _column(corner)) for corner in area.split(":")]
    (top, left), (bottom, right) = corners[0], corners[-1]
    return top <= row <= (bottom or row) and left <= column <= (right or column)


def _rich_text(string: Element) -> str:
    """Without the phonetic guide that Japanese text may carry."""
    text = ""
    for run in string:
        piece = _unescaped((run.text if run.tag == "t" else run.findtext("t") if run.tag == "r" else "") or "")
        if run.tag == "r":
            piece = raised(text, piece) if value_of(run, "rPr", "vertAlign") == "superscript" else piece
            piece = marks.struck(piece) if is_on(value_of(run, "rPr", "strike")) else piece
        text += piece
    return marks.joined(text)


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    # A character beyond the basic plane is escaped as two halves.
    halves = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    """From 1, or 0 where the cell does not say."""
    number = 0
    for letter in found[1].upper() if (found := _REFERENCE.fullmatch(letters)) else "":
        number = number * 26 + ord(letter) - 64
    return number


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
            stored = {at: number for at, cell in enumerate(sheet.row(row), 1) if (number := _stored(book, cell))}
            yield Row(row + 1, cells, row in sheet.rowinfo_map and bool(sheet.rowinfo_map[row].hidden), stored)


def _stored(book: Any, cell: Any) -> tuple[float, str] | None:
    import xlrd

    if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return (bool(cell.value), "") if cell.ctype == xlrd.XL_CELL_BOOLEAN else None
    known = book.format_map.get(book.xf_list[cell.xf_index].format_key)
    return behind(cell.value, ((known and known.format_str) or "")[:255], bool(book.datemode))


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
