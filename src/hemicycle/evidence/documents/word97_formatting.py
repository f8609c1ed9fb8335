"""The properties, styles and lists of a Word 97 file, as the elements that say the same in a docx."""

from collections.abc import Iterator
from struct import unpack_from
from xml.etree.ElementTree import Element, SubElement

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
