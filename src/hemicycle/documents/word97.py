"""Turns a Word 97 file (.doc) into the parts of a docx, so that one reader decides what is seen in both.

The libraries that read this format drop styles and shading, and with them what is struck, hidden or blacked out.
The structures and their numbers are those of Microsoft's specification, [MS-DOC].
"""

import io
import re
from array import array
from bisect import bisect, bisect_left
from collections.abc import Iterator
from itertools import pairwise
from struct import error as CutShort
from struct import unpack_from
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import olefile

from hemicycle.documents.content import Content, UnreadableError, check_length, column_spans
from hemicycle.documents.package import Relation, corrupt
from hemicycle.documents.word import read_word

Properties = dict[int, bytes]
"""Values by the code of their property, which [MS-DOC] calls a sprm."""

_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)
"""Of a value, by the first three bits of its code. 0 is for one that starts with its size."""
_TOGGLES = {0x0837: "strike", 0x083C: "vanish", 0x2A53: "dstrike"}
_PALETTE = (
    *("auto", "000000", "0000ff", "00ffff", "00ff00", "ff00ff", "ff0000", "ffff00", "ffffff"),
    *("000080", "008080", "008000", "800080", "800000", "808000", "808080", "c0c0c0"),
)
_HIGHLIGHTS = {0: "none", 1: "black", 2: "blue", 6: "red", 7: "yellow", 8: "white"}
_NUMERALS = {
    **dict(enumerate(("decimal", "upperRoman", "lowerRoman", "upperLetter", "lowerLetter"))),
    0x16: "decimalZero",
    0x17: "bullet",
    0xFF: "none",
}
_PARAGRAPH_STYLE, _RUN_STYLE, _CELLS = 0x4600, 0x4A30, 0xD608
_NO_STYLE = 0xFFF

_TABLES = {
    "styles": 1,
    "footnote": 2,
    "footnotes": 3,
    "comment": 4,
    "comments": 5,
    "headers": 11,
    "runs": 12,
    "paragraphs": 13,
    "pieces": 33,
    "shapes": 40,
    "endnote": 46,
    "endnotes": 47,
    "drawing": 50,
    "lists": 73,
    "list uses": 74,
}
"""The rank of each in the file's header."""
_STORIES = ("body", "footnotes", "headers", "macros", "comments", "endnotes", "boxes", "header boxes")
_REFERENCE_BYTES = {"footnote": 2, "endnote": 2, "comment": 30}
_QUICK_EDITS = {0x41: 0x0800, 0x42: 0x0801, 0x4D: 0x2A0C, 0x57: 0x0837, 0x5C: 0x083C, 0x62: 0x2A42, 0x68: 0x2A48}
"""What a fast save writes beside a piece of text, in place of a property."""
_DELETED, _INSERTED, _PICTURE = 0x0800, 0x0801, 0x6A03
_SPECIAL = {"\t": "tab", "\x0b": "br", "\x0e": "br", "\x1e": "noBreakHyphen", "\x01": "blip"}
_TOKEN = re.compile(r"[\0-\x1f]|[^\0-\x1f]+")
_WORD_97 = 0xC0


def number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def properties(held: bytes) -> Properties:
    found, at = {}, 0
    while at + 2 < len(held):
        code, at = number(held[at : at + 2]), at + 2
        size = _SIZES[code >> 13]
        if code == _CELLS:
            size, at = max(0, number(held[at : at + 2]) - 1), at + 2
        elif not size:
            size, at = held[at], at + 1
        found[code], at = held[at : at + size], at + size
    return found


class Stylesheet:
    def __init__(self, table: bytes) -> None:
        self.root = Element("styles")
        self._styles: dict[int, tuple[int, Properties]] = {}
        """The base of each, and its own properties."""
        header, count, fixed = unpack_from("<3H", table)
        for rank, held in zip(range(count), _sized(table[2 + header :]), strict=False):
            if held:
                self._add(rank, held, fixed)

    def of_paragraph(self, own: Properties) -> Element:
        element = Element("pPr")
        _add(element, "pStyle", number(own.get(_PARAGRAPH_STYLE, b"")))
        lists = SubElement(element, "numPr")
        for parent, tag, code in ((element, "outlineLvl", 0x2640), (lists, "ilvl", 0x260A), (lists, "numId", 0x460B)):
            if code in own:
                _add(parent, tag, number(own[code]))
        element.extend(_shading(own.get(0xC64D) or own.get(0x442D)))
        return element

    def of_run(self, own: Properties, paragraph: Properties) -> Element:
        element = Element("rPr")
        styles = [number(own.get(_RUN_STYLE, b"\xff\x0f")), number(paragraph.get(_PARAGRAPH_STYLE, b""))]
        _add(element, "rStyle", styles[0])
        for code, tag in _TOGGLES.items():
            # 128 is "as in the style", and 129 its opposite.
            if (value := number(own.get(code, b"\x80"))) != 128:
                _add(
                    element, tag, int(value == 1 or (value == 129 and not any(self._has(one, code) for one in styles)))
                )
        if 0x2A48 in own:
            _add(element, "vertAlign", {1: "superscript", 2: "subscript"}.get(number(own[0x2A48]), "baseline"))
        for code, tag in ((0x4845, "position"), (0x4A43, "sz")):
            if code in own:
                _add(element, tag, int.from_bytes(own[code], "little", signed=True))
        if colour := own.get(0x6870) or own.get(0x2A42):
            _add(element, "color", _colour(colour))
        if 0x2A0C in own:
            _add(element, "highlight", _HIGHLIGHTS.get(number(own[0x2A0C]), "other"))
        element.extend(_shading(own.get(0xCA71) or own.get(0x4866)))
        return element

    def _add(self, rank: int, held: bytes, fixed: int) -> None:
        built_in, kind, base = number(held[:2]) & 0xFFF, held[2] & 15, number(held[2:4]) >> 4
        parts = list(_sized(held[fixed + 4 + 2 * number(held[fixed : fixed + 2]) :]))
        style = SubElement(self.root, "style", styleId=str(rank))
        _add(style, "basedOn", base)
        _add(style, "name", f"heading {built_in}" if 1 <= built_in <= 9 else "title" if built_in == 62 else "")
        if kind == 1 and len(parts) > 1:
            own = properties(parts[0][2:]) | properties(parts[1])
        else:
            own = properties(parts[0]) if kind == 2 and parts else {}
        if kind == 3 and b"\x87\xd6" in held:
            SubElement(style, "shd")
        self._styles[rank] = base, own
        style.extend([self.of_paragraph(own), self.of_run(own, {_PARAGRAPH_STYLE: base.to_bytes(2, "little")})])

    def _has(self, style: int, code: int) -> bool:
        for _ in range(20):
            style, own = self._styles.get(style, (_NO_STYLE, {}))
            if (value := number(own.get(code, b"\x80"))) != 128:
                return bool(value)
        return False


def cell_edges(row: Properties) -> list[int]:
    cells = row.get(_CELLS)
    return list(unpack_from(f"<{cells[0] + 1}h", cells, 1)) if cells else []


def cell_shading(row: Properties, rank: int) -> list[Element]:
    """Three properties hold 22 cells each. An older one holds them all, in the colours of the palette."""
    exact = row.get((0xD612, 0xD616, 0xD60C)[min(rank // 22, 2)], b"")[10 * (rank % 22) :][:10]
    return _shading(exact or row.get(0xD609, b"")[2 * rank :][:2])


def numbering(lists: bytes, uses: bytes) -> Element:
    """`lists` runs on past its stated size, since the levels follow it."""
    root, count = Element("numbering"), number(lists[:2])
    at = 2 + 28 * count
    for start in range(2, at, 28):
        definition = SubElement(root, "abstractNum", abstractNumId=lists[start : start + 4].hex())
        for depth in range(1 if lists[start + 26] & 1 else 9):
            at = _add_level(definition, depth, lists, at)
            if (style := number(lists[start + 8 + 2 * depth :][:2])) != _NO_STYLE:
                _add(definition[-1], "pStyle", style)
    at = 4 + 16 * number(uses[:4])
    for rank, start in enumerate(range(4, min(at, len(uses)), 16), 1):
        use = SubElement(root, "num", numId=str(rank))
        _add(use, "abstractNumId", uses[start : start + 4].hex())
        at += 4
        for _ in range(uses[start + 12]):
            first, flags = unpack_from("<iI", uses, at)
            override, at = SubElement(use, "lvlOverride", ilvl=str(flags & 15)), at + 8
            if flags & 0x20:
                first, at = number(uses[at : at + 4]), _add_level(override, flags & 15, uses, at)
            if flags & 0x10:
                _add(override, "startOverride", first)
    return root


def _add_level(parent: Element, depth: int, table: bytes, at: int) -> int:
    """Returns where it ends."""
    start, style, flags = unpack_from("<iBB", table, at)
    level = SubElement(parent, "lvl", ilvl=str(depth))
    text_at = at + 30 + table[at + 24] + table[at + 25]
    end = text_at + 2 * number(table[text_at - 2 : text_at])
    text = table[text_at:end].decode("utf-16-le", "replace")
    _add(level, "start", start)
    _add(level, "numFmt", _NUMERALS.get(style, "other"))
    _add(level, "lvlText", text.translate({above: f"%{above + 1}" for above in range(9)}))
    _add(level, "isLgl", flags >> 2 & 1)
    _add(level, "lvlRestart", table[at + 26] if flags & 8 else 9)
    return end


def _sized(table: bytes) -> Iterator[bytes]:
    """Records that each start with their size, at even places."""
    at = 0
    while at + 2 <= len(table):
        size = number(table[at : at + 2])
        yield table[at + 2 : at + 2 + size]
        at += 2 + size + size % 2


def _shading(value: bytes | None) -> list[Element]:
    if not value or value == b"\xff\xff":
        return []
    if len(value) == 2:
        code = number(value)
        ink, fill, pattern = _colour(bytes([code & 31])), _colour(bytes([code >> 5 & 31])), code >> 10
    else:
        ink, fill, pattern = _colour(value[:4]), _colour(value[4:8]), number(value[8:])
    style = {0: "clear", 1: "solid", 0xFFFF: "nil"}.get(pattern, "pattern")
    return [Element("shd", val=style, fill=fill, color="000000" if ink == "auto" else ink)]


def _colour(value: bytes) -> str:
    if len(value) < 4:
        return _PALETTE[number(value) if number(value) < len(_PALETTE) else 0]
    return "auto" if value[3] else value[:3].hex()


def _add(parent: Element, tag: str, value: object) -> None:
    SubElement(parent, tag, val=str(value))


def read_doc(raw: bytes) -> Content:
    try:
        with olefile.OleFileIO(io.BytesIO(raw)) as file:
            parts = _Converter(file).parts()
    except (OSError, CutShort, LookupError, ValueError, OverflowError):
        raise corrupt("its records are damaged") from None
    return read_word(parts, "document", parts.tree("document"))


class _Parts(dict[str, Element]):
    """By kind, with a number after those of which there are several."""

    def relations(self, part: str) -> dict[str, Relation]:
        return {}

    def related(self, relations: dict[str, Relation], kind: str) -> list[str]:
        return [name for name in self if name.split()[0] == kind]

    def related_tree(self, relations: dict[str, Relation], kind: str) -> Element:
        return self[kind]

    def tree(self, part: str) -> Element:
        return self[part]


class _Run(NamedTuple):
    start: int
    """In characters from the start of the text."""
    text: str
    own: Properties
    paragraph: Properties


class _Converter:
    def __init__(self, file: olefile.OleFileIO) -> None:
        self._main: bytes = file.openstream("WordDocument").read()
        _, version, _, _, _, flags = unpack_from("<6H", self._main)
        if flags & 0x100:
            raise UnreadableError("it is password-protected", "Save a copy without the password")
        if version < _WORD_97:
            raise UnreadableError("it is older than Word 97", "Save it as .docx or PDF")
        self._tables: bytes = file.openstream("1Table" if flags & 0x200 else "0Table").read()
        self._data: bytes = file.openstream("Data").read() if file.exists("Data") else b""
        self._styles = Stylesheet(self._table("styles"))
        self._runs = list(self._all_runs())
        self._starts = [run.start for run in self._runs]
        self._references = {
            place: (kind, rank)
            for kind, size in _REFERENCE_BYTES.items()
            for rank, (place, _, _) in enumerate(_ranges(self._table(kind), size))
        }
        self._behind = {place for place, _, shape in _ranges(self._table("shapes"), 26) if shape[21] & 0x40}
        self._fields: list[bool] = []
        """For each open field, whether its instruction is still being read."""

    def parts(self) -> _Parts:
        sizes = dict(zip(_STORIES, unpack_from("<8I", self._main, 0x4C), strict=True))
        starts = {name: sum(list(sizes.values())[:rank]) for rank, name in enumerate(_STORIES)}
        body = self._story("document", 0, sizes["body"])
        for name in ("boxes", "header boxes"):
            SubElement(SubElement(body, "p"), "r").append(
                self._story("txbxContent", starts[name], starts[name] + sizes[name])
            )
        body.extend(_background(self._table("drawing")))
        lists = self._tables[self._place("lists")[0] :] if self._table("lists") else b""
        parts = _Parts(document=body, styles=self._styles.root, numbering=numbering(lists, self._table("list uses")))
        for kind in _REFERENCE_BYTES:
            first, parts[f"{kind}s"] = starts[f"{kind}s"], Element(f"{kind}s")
            for rank, (start, end, _) in enumerate(_ranges(self._table(f"{kind}s"), 0)[:-1]):
                parts[f"{kind}s"].append(self._story(kind, first + start, first + end, id=str(rank)))
        # Six separators of notes come first, then six margins for each section.
        for rank, (start, end, _) in enumerate(_ranges(self._table("headers"), 0)[6:-1]):
            kind = "header" if rank % 6 in (0, 1, 4) else "footer"
            parts[f"{kind} {rank}"] = self._story(kind, starts["headers"] + start, starts["headers"] + end)
        return parts

    def _place(self, name: str) -> tuple[int, ...]:
        return unpack_from("<2I", self._main, 0x9A + 8 * _TABLES[name])

    def _table(self, name: str) -> bytes:
        start, size = self._place(name)
        return self._tables[start : start + size]

    def _all_runs(self) -> Iterator[_Run]:
        table, edits = self._table("pieces"), []
        while table[0] == 1:
            size = number(table[1:3])
            edits.append(properties(table[3 : 3 + size]))
            table = table[3 + size :]
        runs, paragraphs = self._formatting("runs"), self._formatting("paragraphs")
        limits = sorted({*runs[0], *paragraphs[0]})
        for start, end, piece in _ranges(table[5:], 8):
            check_length(end // 4)
            place, edit = unpack_from("<IH", piece, 2)
            width = 1 if place & 1 << 30 else 2
            first = (place & ~(1 << 30)) * width // 2
            last = first + (end - start) * width
            edited = edits[edit >> 1] if edit & 1 else {_QUICK_EDITS.get(edit >> 1 & 0x7F, 0): bytes([edit >> 8])}
            for left, right in pairwise([first, *limits[bisect(limits, first) : bisect_left(limits, last)], last]):
                raw = self._main[left:right]
                text = raw.decode("cp1252", "replace") if width == 1 else "".join(map(chr, array("H", raw)))
                own, paragraph = (found[bisect(places, left)] | edited for places, found in (runs, paragraphs))
                yield _Run(start + (left - first) // width, text, own, paragraph)

    def _formatting(self, name: str) -> tuple[list[int], list[Properties]]:
        """The place at which each stretch ends, and its properties."""
        ends: list[int] = []
        found: list[Properties] = []
        for _, _, page_number in _ranges(self._table(name), 4):
            page = self._main[512 * (number(page_number) & 0x3FFFFF) :][:512]
            count = page[511]
            for rank, end in enumerate(unpack_from(f"<{count}I", page, 4)):
                at = 2 * page[4 * count + 4 + rank * (1 if name == "runs" else 13)]
                ends.append(end)
                if not at:
                    found.append({})
                elif name == "runs":
                    found.append(properties(page[at + 1 : at + 1 + page[at]]))
                else:
                    held = page[at + 1 : at + 2 * page[at]] if page[at] else page[at + 2 : at + 2 + 2 * page[at + 1]]
                    found.append(self._of_a_paragraph(held))
        return ends, [*found, {}]

    def _of_a_paragraph(self, held: bytes) -> Properties:
        own = {0x4600: held[:2]} | properties(held[2:])
        # What does not fit in a page is in the data stream.
        for pointer in (0x6646, 0x646B):
            if pointer in own:
                at = number(own[pointer])
                own |= properties(self._data[at + 2 : at + 2 + number(self._data[at : at + 2])])
        return own

    def _story(self, tag: str, start: int, end: int, **attributes: str) -> Element:
        story, self._fields = _Blocks(Element(tag, attributes)), []
        pending: list[tuple[int, str, Properties]] = []
        for run in self._runs[max(0, bisect(self._starts, start) - 1) : bisect_left(self._starts, end)]:
            for token in _TOKEN.finditer(run.text, max(0, start - run.start), end - run.start):
                if token[0] not in "\r\x07\x0c":
                    pending.append((run.start + token.start(), token[0], run.own))
                    continue
                paragraph = Element("p")
                paragraph.append(self._styles.of_paragraph(run.paragraph))
                if token[0] == "\r" and _is_set(run.own, _DELETED):
                    SubElement(SubElement(paragraph[0], "rPr"), "del")
                for place, text, own in pending:
                    self._add_run(paragraph, place, text, own, run.paragraph)
                story.add(paragraph, run.paragraph, ends_a_cell=token[0] == "\x07")
                pending = []
        return story.close()

    def _add_run(self, paragraph: Element, place: int, text: str, own: Properties, outer: Properties) -> None:
        if text in "\x13\x14\x15":
            self._fields[len(self._fields) - (text != "\x13") :] = {"\x13": [True], "\x14": [False]}.get(text, [])
            return
        if _is_set(own, _INSERTED):
            SubElement(paragraph, "ins")
        run = SubElement(SubElement(paragraph, "del") if _is_set(own, _DELETED) else paragraph, "r")
        run.append(self._styles.of_run(own, outer))
        if reference := self._references.get(place):
            SubElement(run, f"{reference[0]}Reference", id=str(reference[1]))
            text = text[1:]
        if text == "\x01" and any(self._fields):
            run.extend(_check_box(self._data[number(own.get(_PICTURE, b"")) :][:400]))
        elif any(self._fields):
            SubElement(run, "instrText").text = text
        elif text in _SPECIAL:
            SubElement(run, _SPECIAL[text])
        elif place in self._behind:
            SubElement(run, "anchor", behindDoc="1")
        elif symbol := own.get(0x6A09):
            SubElement(run, "sym", char=f"{symbol[2]:02X}", font="Wingdings" if symbol[2] > 0xFA else "Symbol")
        elif text[:1] >= " ":
            SubElement(run, "t").text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Blocks:
    """Paragraphs come flat, each with its depth in tables. A row's own properties come at its end."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._cells = [root]
        """The open cell at each depth."""
        self._rows: dict[int, list[Element]] = {}
        self._tables: dict[Element, list[tuple[Element, list[int]]]] = {}

    def add(self, paragraph: Element, own: Properties, *, ends_a_cell: bool) -> None:
        depth = min(number(own.get(0x6649, own.get(0x2416, b""))), 20)
        if depth and (_is_set(own, 0x2417) or _is_set(own, 0x244C)):
            self._end_row(depth, own)
            return
        self._cell(depth).append(paragraph)
        if depth and (ends_a_cell or _is_set(own, 0x244B)):
            self._rows.setdefault(depth, []).append(self._cells[depth])
            del self._cells[depth:]

    def _cell(self, depth: int) -> Element:
        self._cells += [Element("tc") for _ in range(depth + 1 - len(self._cells))]
        return self._cells[depth]

    def _end_row(self, depth: int, own: Properties) -> None:
        parent = self._cell(depth - 1)
        table = parent[-1] if len(parent) and parent[-1].tag == "tbl" else SubElement(parent, "tbl")
        if 0x563A in own and not len(table):
            SubElement(SubElement(table, "tblPr"), "tblStyle", val=str(number(own[0x563A])))
        row = SubElement(table, "tr")
        row.extend(self._rows.pop(depth, []))
        for rank, cell in enumerate(row):
            SubElement(cell, "tcPr").extend(cell_shading(own, rank))
        self._tables.setdefault(table, []).append((row, cell_edges(own)))

    def close(self) -> Element:
        for rows in self._tables.values():
            fullest = max((edges for _, edges in rows), key=len)
            for row, edges in rows:
                for cell, span in zip(row, column_spans(edges, fullest), strict=False):
                    SubElement(cell[-1], "gridSpan", val=str(span))
        return self._root


def _ranges(table: bytes, size: int) -> list[tuple[int, int, bytes]]:
    """Word's usual table: the limits of some ranges, then `size` bytes about each."""
    count = max(0, (len(table) - 4) // (4 + size))
    limits, first = unpack_from(f"<{count + 1}I", table) if count else (), 4 * count + 4
    return [
        (start, end, table[first + rank * size : first + rank * size + size])
        for rank, (start, end) in enumerate(pairwise(limits))
    ]


def _is_set(own: Properties, name: int) -> bool:
    return bool(number(own.get(name, b"")) & 1)


def _check_box(data: bytes) -> list[Element]:
    form = data[68:]
    if form[:4] != b"\xff" * 4 or form[4] & 3 != 1:
        return []
    state = form[4] >> 2 & 31
    box = Element("checkBox")
    SubElement(box, "checked", val=str(state if state < 2 else form[14 + 2 * number(form[10:12])]))
    return [box]


def _background(drawing: bytes) -> list[Element]:
    """The page's colour is the fill of a shape that is flagged as the background."""
    for shape in re.finditer(rb"(?s)\x0a\xf0\x08\0\0\0.{4}(.{4})(..)\x0b\xf0.{4}", drawing):
        if number(shape[1]) & 0x400:
            held = drawing[shape.end() :][: 6 * (number(shape[2]) >> 4)]
            fill = {number(held[at : at + 2]): held[at + 2 : at + 5] for at in range(0, len(held), 6)}
            plain = not number(fill.get(0x180, b""))
            return [Element("background", color=fill.get(0x181, b"\xff\xff\xff").hex() if plain else "")]
    return []
