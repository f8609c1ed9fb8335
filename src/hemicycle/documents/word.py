"""The text of a docx: its body in order, then headers, footers, notes, comments and the addresses of its links."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Protocol
from xml.etree.ElementTree import Element

from hemicycle.core import marks
from hemicycle.documents.content import Content, LineWriter, check_length, inner_table, not_read, table_row
from hemicycle.documents.looks import (
    SYMBOLS,
    TRACKED_CAVEAT,
    WHITE,
    Colour,
    Unseen,
    from_hex,
    lowered,
    numeral,
    raised,
    with_symbols,
)
from hemicycle.documents.package import Relation, integer, is_on, value_of
from hemicycle.documents.word_styles import Looks, Numbering, Styles, shaded

_REMOVED = {"del", "moveFrom"}
_TRACKED = {"ins", "moveTo", *_REMOVED}
_NOT_TEXT = {"pPr", "rPr", "sdtPr", "sdtEndPr", "tcPr", "sectPr", "delText", "rt", *_REMOVED}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_GRAPHICS = {
    "blip": "image",
    "imagedata": "image",
    "chart": "chart",
    "relIds": "diagram",
    "altChunk": "embedded document",
}
_EQUATION_PARTS = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})"}


class Parts(Protocol):
    """A package, or what a Word 97 file was turned into."""

    def relations(self, part: str) -> dict[str, Relation]: ...
    def related(self, relations: dict[str, Relation], kind: str) -> list[str]: ...
    def related_tree(self, relations: dict[str, Relation], kind: str) -> Element: ...
    def tree(self, part: str) -> Element: ...


def read_word(package: Parts, part: str, root: Element) -> Content:
    return _Word(package, part).read(root)


class _Word:
    def __init__(self, package: Parts, part: str) -> None:
        self._package = package
        self._main = self._relations = package.relations(part)
        self._styles = Styles(package.related_tree(self._main, "styles"))
        self._numbering = Numbering(package.related_tree(self._main, "numbering"), self._styles)
        self._notes: dict[str, dict[str, str]] = {"footnote": {}, "endnote": {}, "comment": {}}
        """The mark of each note by its id, in the order in which the text calls them."""
        self._looks = Looks(self._styles)
        self._ground: Colour | None = WHITE
        """Behind the text being read."""
        self._paragraph_style: str | None = None
        self._unseen = Unseen()
        self._before = ""
        self._characters = 0
        self._boxes: list[Element] = []
        self._links: dict[tuple[str, str], None] = {}
        self._unread: Counter[str] = Counter()
        self._caveats: dict[str, None] = {}

    def read(self, root: Element) -> Content:
        lines = LineWriter()
        self._note_changes(root)
        if (page := root.find("background")) is not None:
            self._ground = None if len(page) else from_hex(page.get("color"))
        self._blocks(root, lines)
        for kind in ("header", "footer"):
            texts = [self._text_of(self._open(part)) for part in self._package.related(self._main, kind)]
            _section(lines, f"{kind.title()}s", dict.fromkeys(texts))
        for kind in self._notes:
            _section(lines, f"{kind.title()}s", self._notes_of(kind))
        _section(lines, "Links", (f"{text}: {address}" for text, address in self._links))
        if self._numbering.approximate:
            self._caveats["Some automatic numbers are given in digits, where Word spells them another way."] = None
        unread = [caveat for noun, count in self._unread.items() for caveat in not_read(count, noun)]
        return Content(str(lines), [*self._caveats, *self._unseen.caveats(), *unread])

    def _open(self, part: str) -> Element:
        self._relations = self._package.relations(part)
        root = self._package.tree(part)
        self._note_changes(root)
        return root

    def _note_changes(self, root: Element) -> None:
        if any(element.tag in _TRACKED for element in root.iter()):
            self._caveats[TRACKED_CAVEAT] = None

    def _notes_of(self, kind: str) -> Iterator[str]:
        for part in self._package.related(self._main, f"{kind}s"):
            notes = {note.get("id", ""): note for note in self._open(part).findall(kind)}
            marks = dict(self._notes[kind])
            # A footnote that nothing calls is a separator, or went with deleted text.
            for note_id in marks | (notes if kind == "comment" else {}):
                if (note := notes.get(note_id)) is not None:
                    author = f" ({note.get('author')})" if note.get("author") else ""
                    yield f"{self._mark(kind, note_id)}{author}: {self._text_of(note).strip()}"

    def _mark(self, kind: str, note_id: str) -> str:
        number = len(self._notes[kind]) + 1
        name = {"footnote": f"^{number}", "endnote": f"^{numeral(number, 'lowerRoman')}"}.get(kind)
        return self._notes[kind].setdefault(note_id, f"[{name or f'comment {number}'}]")

    def _text_of(self, parent: Element, *, headings: bool = True) -> str:
        lines = LineWriter()
        self._blocks(parent, lines, headings=headings)
        return str(lines)

    def _blocks(self, parent: Element, lines: LineWriter, *, headings: bool = True) -> None:
        carried = ""
        for block in _descendants(parent, {"p", "tbl", "altChunk"}):
            if block.tag == "tbl":
                lines.extend(filter(None, [carried]))
                carried = ""
                lines.gap()
                with self._on(self._looks.behind_table(block, self._ground)):
                    lines.extend(filter(None, map(self._row, _descendants(block, {"tr"}))))
                lines.gap()
            elif any(value_of(block, "pPr", "rPr", tag) is not None for tag in _REMOVED):
                # Its end was deleted, so what is left of it joins the next paragraph, and it takes no number.
                carried += self._runs(block)
            else:
                self._paragraph(block, carried + self._runs(block), lines, headings)
                carried = ""
        lines.extend(filter(None, [carried]))

    def _paragraph(self, paragraph: Element, text: str, lines: LineWriter, headings: bool) -> None:
        boxes, self._boxes = self._boxes, []
        label = self._numbering.label(paragraph)
        # A clause may be no more than its number, but an empty bullet is only spacing.
        # Counted here too, since cells and notes are gathered apart before they join the text.
        self._characters += len(label) + len(text.strip())
        check_length(self._characters)
        unseen = (
            not text.strip() and paragraph.find(".//t") is not None and paragraph.find("pPr/rPr/vanish") is not None
        )
        if text.strip() or (not unseen and label.strip(" -") and value_of(paragraph, "pPr", "sectPr") is None):
            level = self._styles.heading_level(paragraph) if headings else 0
            lines.add(" ".join(filter(None, ["#" * min(level, 6), label, text.strip()])))
            lines.gap()
        for box in boxes:
            with self._on(None):
                self._blocks(box, lines, headings=headings)

    @contextmanager
    def _on(self, ground: Colour | None) -> Iterator[None]:
        before, self._ground = self._ground, ground
        yield
        self._ground = before

    def _runs(self, paragraph: Element) -> str:
        self._paragraph_style = value_of(paragraph, "pPr", "pStyle")
        if paragraph.find(".//anchor[@behindDoc='1']") is not None:
            # A picture or a shape now lies behind the text, for who knows how far.
            self._ground = None
        with self._on(self._looks.behind_paragraph(paragraph, self._ground)):
            text = marks.joined(self._inline(paragraph))
        self._before += " "
        return text

    def _row(self, row: Element) -> str:
        if value_of(row, "trPr", "del") is not None:
            return ""
        cells = [""] * min(integer(value_of(row, "trPr", "gridBefore")), 63)
        texts = []
        for cell in _descendants(row, {"tc"}):
            with self._on(shaded(cell.find("tcPr/shd"), self._ground)):
                texts.append(self._text_of(cell, headings=False))
            shown = inner_table(texts[-1]) if cell.find("tbl") is not None else texts[-1]
            cells += [shown] + [""] * (min(integer(value_of(cell, "tcPr", "gridSpan"), 1), 63) - 1)
        return texts[0] if len(cells) == len(texts) == 1 else table_row(cells)

    def _inline(self, parent: Element) -> str:
        """Flat text would turn 10³ into 103, and words that were struck out into words that stand."""
        if parent.tag in _GRAPHICS:
            self._unread[_GRAPHICS[parent.tag]] += 1
        pieces: list[str] = []
        for look, children in groupby(parent, lambda run: self._looks.of(run, self._paragraph_style, self._ground)):
            if look in ("hidden", "redacted"):
                words = "".join(one.text or "" for run in children for one in run.iter("t"))
                self._unseen.add_after(words, self._before)
                pieces.append(words if words.isspace() else marks.REDACTED if words and look == "redacted" else "")
                continue
            before = self._before
            text = "".join(map(self._piece, children))
            self._before = before[-200:] + text
            if look in ("raised", "lowered"):
                text = (raised if look == "raised" else lowered)(before, text)
            pieces.append(marks.struck(text) if look == "struck" else text)
        return "".join(pieces)

    def _piece(self, element: Element) -> str:
        match tag := element.tag:
            case "t":
                return marks.unmarked(with_symbols(element.text or ""))
            case "r" if (fonts := element.find("rPr/rFonts")) is not None and fonts.get("ascii") in SYMBOLS:
                return self._inline(element).translate(SYMBOLS[fonts.get("ascii", "")])
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self._mark(tag.removesuffix("Reference"), element.get("id", ""))
            case "AlternateContent":
                # The same drawing, for new and for old versions of Word.
                return self._inline(element[0]) if len(element) else ""
            case "txbxContent":
                self._boxes.append(element)
            case "object":
                self._unread["embedded object"] += 1
            case "hyperlink":
                return self._link(element)
            case "sym":
                return self._symbol(element)
            case "checkBox":
                checked = value_of(element, "checked")
                return "☒" if is_on(value_of(element, "default") if checked is None else checked) else "☐"
            case "ddList":
                entries = [entry.get("val", "") for entry in element.findall("listEntry")]
                return "".join(entries[integer(value_of(element, "result")) :][:1])
            case "instrText":
                if field := re.match(r'\s*HYPERLINK\s+"([^"]+)"', element.text or ""):
                    self._links["Link", field[1]] = None
            case "textpath":
                return element.get("string", "")
            case _ if tag not in _NOT_TEXT:
                return _CHARACTERS.get(tag) or self._equation_part(element)
        return ""

    def _equation_part(self, element: Element) -> str:
        text = self._inline(element)
        if element.tag == "oMath":
            self._caveats["Equations were read as plain text, and may have lost symbols."] = None
        return _EQUATION_PARTS[element.tag].format(text) if text and element.tag in _EQUATION_PARTS else text

    def _link(self, element: Element) -> str:
        """Its address is listed at the end, so that the sentence can be quoted as it reads."""
        text = self._inline(element)
        address = self._relations.get(element.get("r:id", ""), Relation("", "")).target
        if text.strip() and address[:2000].removeprefix("mailto:").rstrip("/") not in text:
            self._links[text.strip(), address] = None
        return text

    def _symbol(self, element: Element) -> str:
        code = element.get("char", "")[-2:]
        known = {f"{number:02X}": sign for number, sign in SYMBOLS.get(element.get("font", ""), {}).items()}
        if code.upper() not in known:
            self._unread["symbol"] += 1
        return known.get(code.upper(), "\ufffd")


def _descendants(parent: Element, tags: set[str]) -> Iterator[Element]:
    """The nearest ones, through whatever wraps them: content controls, insertions, custom XML."""
    for child in parent[:1] if parent.tag == "AlternateContent" else parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_TEXT:
            yield from _descendants(child, tags)


def _section(lines: LineWriter, title: str, texts: Iterable[str]) -> None:
    for index, text in enumerate(filter(None, texts)):
        if not index:
            lines.gap()
            lines.add(f"## {title}")
        lines.add(text)
