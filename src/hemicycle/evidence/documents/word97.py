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

from hemicycle.evidence.documents.content import Content, UnreadableError, check_length, column_spans
from hemicycle.evidence.documents.package import Relation, corrupt
from hemicycle.evidence.documents.word import read_word
from hemicycle.evidence.documents.word97_formatting import (
    Properties,
    Stylesheet,
    cell_edges,
    cell_shading,
    number,
    numbering,
    properties,
)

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
