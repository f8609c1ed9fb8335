"""All the text that an HTML page shows. Other readers write their text as HTML, and hand it over."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

from lxml import etree

from hemicycle.core import marks
from hemicycle.core.limits import ATTACHED_CHARACTERS
from hemicycle.documents.content import (
    Content,
    LineWriter,
    UnreadableError,
    check_length,
    inner_table,
    not_read,
    read_text,
    table_row,
)
from hemicycle.documents.css import NOT_SHOWN, show
from hemicycle.documents.looks import Unseen, numeral

_PARAGRAPHS = {"p", "pre", "blockquote", "hr", "table", "title", "section", "article", "figure", "details"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_LISTS = {"ul", "ol", "menu"}
_LINES = {
    *("br", "div", "li", "dl", "dt", "dd", "caption", "figcaption", "summary", "header", "footer", "nav", "main"),
    *("aside", "address", "form", "fieldset", "legend", "option", "center", "textarea", "text", "dialog", "body"),
}
_SPACED = {"button", "select", "label"}
_BLOCKS = {*_PARAGRAPHS, *_HEADINGS, *_LISTS, *_LINES, "tr", "td", "th"}
_APART = "\x01"
"""Between boxes that are side by side. No page's own text holds it."""
_NOT_READ = {"img": "image", "svg": "image", "canvas": "image"} | dict.fromkeys(
    ("iframe", "frame", "object", "embed", "video", "audio"), "embedded object"
)
_LIST_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_MAX_COLUMNS = 1000
_NAME = re.compile(r"[a-z][a-z0-9-]*")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_TAGS_A_CHARACTER = 20


TAB = "<tab></tab>"


def read_html(raw: bytes, charset: str | None = None) -> Content:
    source, caveats = read_text(raw, charset)
    content = read_markup(source)
    return replace(content, caveats=caveats + content.caveats)


def read_markup(source: str, unseen: Unseen | None = None) -> Content:
    page, unseen = _Page(), unseen or Unseen()
    for event, element in etree.iterwalk(as_shown(source, unseen), ("start", "end")):
        page.start(element.tag, element.attrib) if event == "start" else page.end(element.tag)
        page.data((element.text if event == "start" else element.tail) or "")
    page.close()
    unread = [caveat for noun, count in page.unread.items() for caveat in not_read(count, noun)]
    return Content(str(page.lines), unseen.caveats() + unread)


def as_shown(source: str, unseen: Unseen) -> Any:
    """The page's tree, whose text is what its styles show."""
    # XHTML closes these in place, which an HTML parser would take to swallow the rest of the page.
    source = re.sub(r"(?i)<(script|style|title|textarea|iframe)\b[^<>]*/>", r"<\1></\1>", source)
    parser = etree.HTMLParser(target=_Tree(), huge_tree=True, no_network=True)
    try:
        parser.feed(source or " ")
        root = parser.close()
    except etree.LxmlError:
        raise UnreadableError("its HTML is corrupt", "Save it again from a browser, or as a PDF") from None
    show(root, unseen)
    return root


class _Tree:
    """Built from events, since libxml2's own tree silently stops at a depth that unclosed tags soon reach."""

    def __init__(self) -> None:
        self._builder = etree.TreeBuilder()
        self._builder.start("html", {})

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        known = {name: _NOT_IN_XML.sub(" ", value) for name, value in attributes.items() if _NAME.fullmatch(name)}
        self._builder.start(_name(tag), known)

    def end(self, tag: str) -> None:
        self._builder.end(_name(tag))

    def data(self, text: str) -> None:
        self._builder.data(_NOT_IN_XML.sub(" ", text))

    def close(self) -> Any:
        self._builder.end("html")
        return self._builder.close()


def _name(tag: str) -> str:
    """Word writes tags such as o:p, which a tree does not take."""
    return tag if _NAME.fullmatch(tag) else "span"


@dataclass
class _List:
    style: str | None
    """None for bullets."""
    number: int
    step: int = 1


@dataclass
class _Table:
    row: list[str] = field(default_factory=list)
    cell: LineWriter | None = None
    width: int = 1
    holds_table: bool = False
    """Of the row being read."""
    row_number: int = 0
    covered: dict[int, int] = field(default_factory=dict)
    """For each column, the last row that a cell from above spans."""


class _Page:
    """It is given each element's start, text and end."""

    def __init__(self) -> None:
        self.lines = LineWriter()
        self.unread: Counter[str] = Counter()
        self._open: Counter[str] = Counter()
        self._unseen = 0
        self._pieces: list[str] = []
        self._displays: list[str] = []
        self._prefix = ""
        self._lists: list[_List] = []
        self._tables: list[_Table] = []
        self._outputs = [self.lines]

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        hidden = "data-unseen" in attributes
        if tag in _NOT_READ and not (self._unseen or hidden):
            self.unread[_NOT_READ[tag]] += 1
        self._unseen += tag in NOT_SHOWN
        if self._unseen:
            return
        self._displays.append(attributes.get("data-display", ""))
        self._break(tag, self._displays[-1])
        self._open[tag] += 1
        if tag in _HEADINGS and len(self._outputs) == 1:
            self._prefix = _HEADINGS[tag]
        elif tag in _LISTS:
            style = _LIST_STYLES.get(attributes.get("type", ""), "decimal") if tag == "ol" else None
            step = -1 if "reversed" in attributes and "start" in attributes else 1
            self._lists.append(_List(style, _integer(attributes, "start", 1), step))
        elif tag == "li" and not hidden:
            self._prefix = self._item_label(attributes)
        elif tag == "table":
            if self._tables:
                self._tables[-1].holds_table = True
            self._tables.append(_Table())
        elif tag in ("td", "th") and self._tables:
            self._start_cell(self._tables[-1], attributes)
        elif tag == "tab":
            self._pieces.append("\v")
        elif not hidden and (shown := _shown_by_attributes(tag, attributes)):
            self._pieces.append(f" {shown} ")

    def end(self, tag: str) -> None:
        if self._unseen:
            self._unseen -= tag in NOT_SHOWN
            return
        self._break(tag, self._displays.pop())
        self._open[tag] -= 1
        if tag in _HEADINGS or tag == "li":
            self._prefix = ""
        elif tag in _LISTS:
            self._lists.pop()
        elif tag in ("td", "th") and self._tables:
            self._end_cell(self._tables[-1])
        elif tag in ("tr", "table") and self._tables:
            self._end_row(self._tables[-1] if tag == "tr" else self._tables.pop())
            if tag == "table":
                self._outputs[-1].gap()

    def data(self, text: str) -> None:
        if not self._unseen:
            self._pieces.append(text)

    def close(self) -> None:
        self._flush()

    def _break(self, tag: str, display: str) -> None:
        if tag in _SPACED or (display == "box" and tag not in _BLOCKS):
            self._pieces.append(_APART)
        elif tag == "br" and self._open["pre"]:
            self._pieces.append("" if self._open["br"] else "\n")
        elif tag in _LINES or tag in _LISTS or tag in ("tr", "td", "th") or (display and tag not in _BLOCKS):
            self._flush()
        elif tag in _PARAGRAPHS or tag in _HEADINGS:
            self._flush()
            if not self._lists:
                self._outputs[-1].gap()

    def _flush(self) -> None:
        text = "".join(self._pieces).replace("\xad", "")
        text = re.sub(rf"(?<=\d)\s?{_APART}[\s{_APART}]*+(?=\d)", "; ", text).replace(_APART, " ")
        self._pieces = []
        if text.strip():
            kept = text.strip("\n") if self._open["pre"] else re.sub(r"[ \t\n\f\r]+", " ", text).strip()
            # The tab after a clause's number or a note's mark parts no columns.
            kept = re.sub(r"^(\S{1,12}[.):]|[•·-]) ?\v(?!\v)", r"\1 ", kept)
            self._outputs[-1].add(self._prefix + marks.joined(kept).replace("\v", "\t"))
            self._prefix = ""

    def _item_label(self, attributes: Mapping[str, str]) -> str:
        indent = "  " * min(len(self._lists) - 1, 8)
        if not self._lists or (items := self._lists[-1]).style is None:
            return f"{indent}- "
        number = _integer(attributes, "value", items.number)
        items.number = number + items.step
        return f"{indent}{numeral(number, items.style)}. "

    def _start_cell(self, table: _Table, attributes: Mapping[str, str]) -> None:
        self._end_cell(table)
        while table.covered.get(len(table.row), -1) >= table.row_number:
            table.row.append("")
        table.width = max(1, min(_integer(attributes, "colspan", 1), _MAX_COLUMNS - len(table.row)))
        if (height := _integer(attributes, "rowspan", 1)) > 1:
            columns = range(len(table.row), len(table.row) + table.width)
            table.covered |= dict.fromkeys(columns, table.row_number + height - 1)
        table.cell = LineWriter()
        self._outputs.append(table.cell)

    def _end_cell(self, table: _Table) -> None:
        if table.cell is not None:
            table.row += [str(self._outputs.pop())] + [""] * (table.width - 1)
            table.cell = None

    def _end_row(self, table: _Table) -> None:
        self._end_cell(table)
        cells = list(map(inner_table, table.row)) if table.holds_table else table.row
        # A table of one cell lays out a page, whose paragraphs and inner tables should stay as they are.
        if row := table.row[0] if len(table.row) == 1 else table_row(cells):
            self._outputs[-1].add(row)
        table.row, table.holds_table = [], False
        table.row_number += 1


def _shown_by_attributes(tag: str, attributes: Mapping[str, str]) -> str:
    if tag == "img" and (description := attributes.get("alt", "").strip()):
        return f"[Image: {description}]"
    kind = attributes.get("type", "text").lower()
    if tag != "input" or kind in ("hidden", "password"):
        return ""
    if kind in ("checkbox", "radio"):
        return "☒" if "checked" in attributes else "☐"
    return attributes.get("value", "")


def _integer(attributes: Mapping[str, str], name: str, default: int) -> int:
    value = attributes.get(name, "").strip()
    return int(value) if re.fullmatch(r"-?[0-9]{1,9}", value) else default


def tag(name: str, inner: str | Iterable[str], style: Mapping[str, str] | None = None, **attributes: object) -> str:
    """`inner` is HTML already."""
    content = inner if isinstance(inner, str) else "".join(inner)
    if len(content) > _TAGS_A_CHARACTER * ATTACHED_CHARACTERS:
        check_length(len(content) // _TAGS_A_CHARACTER)
    attributes["style"] = ";".join(f"{key}:{value}" for key, value in (style or {}).items() if ";" not in value)
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items() if value)
    return f"<{name}{written}>{content}</{name}>"
