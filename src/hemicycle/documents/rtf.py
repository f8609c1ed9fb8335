"""The text of an RTF file, with its tables, notes and tracked changes."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from html import escape
from itertools import chain, repeat

from hemicycle.documents.content import Content, UnreadableError, column_spans, not_read
from hemicycle.documents.html import TAB, read_markup, tag
from hemicycle.documents.looks import TRACKED_CAVEAT, with_symbols

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|\\'(?P<byte>[0-9a-fA-F]{2})|\\(?P<sign>.)"
    rb"|(?P<brace>[{}])|(?P<text>[^\\{}\r\n]+)|[\r\n]+",
    re.DOTALL,
)
_CHARACTERS = {
    "tab": "\t",
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "emspace": " ",
    "enspace": " ",
    "~": "\xa0",
    "_": "-",
    "\\": "\\",
    "{": "{",
    "}": "}",
    "nestcell": ", ",
    "nestrow": "; ",
}
_SKIPPED = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "object", "fldinst", "listtable", "nonshppict"}
_SKIPPED |= {"nonesttables", "shprslt", "sp", "xe", "tc"}
_ASIDES = {"footnote": "Footnotes", "annotation": "Comments"} | dict.fromkeys(
    (f"{edge}{side}" for edge in ("header", "footer") for side in ("", "l", "r", "f")), "Headers and footers"
)
_READ_THOUGH_OPTIONAL = {*_ASIDES, "shpinst", "shppict", "nesttableprops"}
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256}
_CODE_PAGES |= {186: 1257, 204: 1251, 222: 874, 238: 1250}
_FLAGS = {"strike": "struck", "striked": "struck", "v": "hidden", "deleted": "deleted"}
_DEEPEST = 500


@dataclass
class _Flow:
    """The body, a note or a header."""

    blocks: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    cell: list[str] = field(default_factory=list)
    row: list[str] = field(default_factory=list)
    rows: list[tuple[list[str], list[int]]] = field(default_factory=list)
    """The cells of each, and their edges."""

    def end_paragraph(self, in_table: bool) -> None:
        if not in_table and self.rows:
            fullest, rows = max((edges for _, edges in self.rows), key=len), []
            for cells, edges in self.rows:
                spans = zip(cells, chain(column_spans(edges, fullest), repeat(1)), strict=False)
                rows.append(tag("tr", (tag("td", cell, colspan=span) for cell, span in spans)))
            self.blocks.append(tag("table", rows))
            self.rows = []
        (self.cell if in_table else self.blocks).append(tag("p", self.runs))
        self.runs = []


@dataclass(frozen=True)
class _Character:
    struck: bool = False
    hidden: bool = False
    deleted: bool = False
    shift: str = ""
    size: int = 24
    ink: int = 0
    ground: int = 0
    font: int | None = None


@dataclass
class _Group:
    flow: _Flow
    character: _Character = _Character()
    skipping: str = ""
    in_table: bool = False
    shading: int = 0
    fallback: int = 1
    """How many characters follow each Unicode one, for older readers."""


def read_rtf(raw: bytes) -> Content:
    return _Reader().read(raw)


class _Reader:
    def __init__(self) -> None:
        self._body = _Flow()
        self._groups = [_Group(self._body)]
        self._asides: dict[str, list[_Flow]] = {}
        self._pending = bytearray()
        self._code_page = 1252
        self._fonts: dict[int | None, int] = {}
        self._colours = [[0, 0, 0]]
        self._cell_grounds: list[int] = [0]
        self._cell_edges = [0]
        self._to_skip = 0
        self._optional = self._tracked = False
        self._unread: Counter[str] = Counter()

    def read(self, raw: bytes) -> Content:
        at = 0
        while self._groups and (token := _TOKEN.match(raw, at)):
            at = token.end()
            if token["text"] or token["byte"]:
                self._bytes(token["text"] or bytes.fromhex(token["byte"].decode()))
            elif token["word"] == b"bin":
                at += max(0, int(token["number"] or 0))
            elif token["brace"] or token["word"] or token["sign"]:
                self._flush()
                name = (token["brace"] or token["word"] or token["sign"]).decode("latin-1")
                self._brace(name) if token["brace"] else self._control(name, int(token["number"] or 1))
        damage = ["The file is cut short or damaged."] * (len(self._groups) > 1)
        self._flush()
        html = _html(self._body)
        for title, flows in self._asides.items():
            parts = [part for part in dict.fromkeys(map(_html, flows)) if re.search(r">[^<]*[^<\s]", part)]
            html += tag("h2", title) + "".join(parts) if parts else ""
        # A character beyond the basic plane comes as two halves.
        content = read_markup(html.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        unread = [caveat for noun, count in self._unread.items() for caveat in not_read(count, noun)]
        return replace(content, caveats=[*[TRACKED_CAVEAT] * self._tracked, *content.caveats, *damage, *unread])

    def _brace(self, brace: str) -> None:
        self._to_skip, self._optional = 0, False
        if brace == "{":
            self._groups.append(replace(self._groups[-1]))
        elif len(self._groups) > 1:
            self._groups.pop()
        if len(self._groups) > _DEEPEST:
            raise UnreadableError("its content is nested too deeply", "Save it again, or as a PDF")

    def _bytes(self, data: bytes) -> None:
        skipped = min(self._to_skip, len(data))
        self._to_skip -= skipped
        if self._groups[-1].skipping == "colortbl":
            self._colours += [[0, 0, 0] for _ in range(data.count(b";"))]
        elif not self._groups[-1].skipping:
            self._pending += data[skipped:]

    def _flush(self) -> None:
        """RTF says which code page each font uses, so nothing is guessed."""
        if self._pending:
            page = self._fonts.get(self._groups[-1].character.font, self._code_page)
            try:
                codec = codecs.lookup("mac_roman" if page == 10000 else f"cp{page}").name
            except LookupError:
                raise UnreadableError(f"its code page, {page}, is not known", "Save it as .docx or PDF") from None
            self._write(self._pending.decode(codec, "replace"))
            self._pending.clear()

    def _write(self, text: str) -> None:
        group = self._groups[-1]
        own = group.character
        if group.skipping or own.deleted:
            return
        column = len(group.flow.row)
        in_cell = self._cell_grounds[column] if group.in_table and column < len(self._cell_grounds) else 0
        look = {
            "text-decoration": "line-through" * own.struck,
            "display": "none" * own.hidden,
            "vertical-align": own.shift,
            "font-size": f"{own.size / 2}pt" * (own.size < 4),
            # Automatic text turns white on dark shading, but not under a black highlight.
            "color": self._colour(own.ink) or "auto" * (not own.ground and bool(group.shading or in_cell)),
            "background": self._colour(own.ground or group.shading or in_cell),
        }
        look = {name: value for name, value in look.items() if value}
        html = escape(with_symbols(text)).replace("\t", TAB)
        group.flow.runs.append(tag("span", html, look) if look else html)

    def _colour(self, index: int) -> str:
        return "rgb({},{},{})".format(*self._colours[index]) if 0 < index < len(self._colours) else ""

    def _control(self, word: str, number: int) -> None:
        group, optional, self._optional = self._groups[-1], self._optional, word == "*"
        if group.skipping:
            if word in ("red", "green", "blue"):
                self._colours[-1][("red", "green", "blue").index(word)] = number
            elif group.skipping == "fonttbl" and word == "f":
                group.character = replace(group.character, font=number)
            elif word == "fcharset" and number in _CODE_PAGES:
                self._fonts[group.character.font] = _CODE_PAGES[number]
        elif word in _SKIPPED or (optional and word not in _READ_THOUGH_OPTIONAL):
            group.skipping = word
            self._unread.update({"pict": ["image"], "object": ["embedded object"]}.get(word, []))
        elif word in _ASIDES:
            self._begin_aside(group, word)
        elif word == "u":
            self._write(chr(number % 65536))
            self._to_skip = group.fallback
        elif word in _CHARACTERS:
            self._write(_CHARACTERS[word])
        else:
            self._tracked |= word in ("deleted", "revised")
            group.character = _changed(group.character, word, number)
            self._structure(group, word, number)

    def _begin_aside(self, group: _Group, word: str) -> None:
        flows = self._asides.setdefault(_ASIDES[word], [])
        mark = {"footnote": f"[^{len(flows) + 1}]", "annotation": f"[comment {len(flows) + 1}]"}.get(word, "")
        if group.character.deleted:
            group.skipping = word
            return
        group.flow.runs.append(mark)
        group.flow, group.character, group.in_table = _Flow(runs=[f"{mark}: "] * bool(mark)), _Character(), False
        flows.append(group.flow)

    def _structure(self, group: _Group, word: str, number: int) -> None:
        flow = group.flow
        match word:
            case "par" | "sect" | "page" | "\n" | "\r" if not group.character.deleted:
                flow.end_paragraph(group.in_table)
            case "line":
                flow.runs.append("<br>")
            case "cell":
                flow.end_paragraph(True)
                flow.row.append("".join(flow.cell))
                flow.cell = []
            case "row":
                flow.rows.append((flow.row, self._cell_edges[:64]))
                flow.row = []
            case "pard":
                group.in_table, group.shading = False, 0
            case "intbl":
                group.in_table = True
            case "cbpat":
                group.shading = number
            case "trowd":
                self._cell_grounds, self._cell_edges = [0], [0]
            case "clcbpat":
                self._cell_grounds[-1] = number
            case "cellx":
                self._cell_grounds.append(0)
                self._cell_edges.append(number)
            case "uc":
                group.fallback = max(0, number)
            case "ansicpg" | "mac" | "pc" | "pca":
                self._code_page = {"mac": 10000, "pc": 437, "pca": 850}.get(word, number or 1252)


def _changed(character: _Character, word: str, number: int) -> _Character:
    if word == "plain":
        return _Character()
    if word in ("super", "up", "sub", "dn", "nosupersub"):
        return replace(
            character, shift={"super": "super", "up": "super", "nosupersub": ""}.get(word, "sub") * bool(number)
        )
    if word in _FLAGS:
        return replace(character, **{_FLAGS[word]: bool(number)})  # type: ignore[arg-type]
    name = {"fs": "size", "cf": "ink", "f": "font", "highlight": "ground", "chcbpat": "ground", "cb": "ground"}.get(
        word
    )
    return replace(character, **{name: number}) if name else character  # type: ignore[arg-type]


def _html(flow: _Flow) -> str:
    flow.runs += flow.cell + flow.row
    flow.end_paragraph(False)
    return "".join(flow.blocks)
