"""OpenDocument: a text (odt), a presentation (odp) or a spreadsheet (ods)."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from xml.etree.ElementTree import Element

from hemicycle.documents.content import Content, UnreadableError, check_length, not_read
from hemicycle.documents.css import points
from hemicycle.documents.html import TAB, read_markup, tag
from hemicycle.documents.looks import TRACKED_CAVEAT, numeral, with_symbols
from hemicycle.documents.package import Package, integer
from hemicycle.documents.sheets import STRUCK_BY_RULE, Row, Sheet, in_a_cell
from hemicycle.documents.slides import Slide, read_slides

_NOT_TEXT = {
    *("tracked-changes", "forms", "sequence-decls", "variable-decls", "user-field-decls", "notes", "number"),
    *("creator", "date", "creator-initials", "title", "desc", "binary-data", "ruby-text", "covered-table-cell"),
}
_NUMERALS = {"1": "decimal", "a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_BLOCKS = {"table": "table", "table-row": "tr", "section": "div", "text-box": "div", "custom-shape": "div"}
_LONGEST_CHAIN = 20
_MOST_COLUMNS = 16_384


class OpenDocument:
    def __init__(self, package: Package) -> None:
        if "META-INF/manifest.xml" in package and b"encryption-data" in package.head("META-INF/manifest.xml", 1 << 20):
            raise UnreadableError("it is password-protected", "Save a copy without the password")
        self._content = package.tree("content.xml")
        self._common = package.tree("styles.xml") if "styles.xml" in package else Element("styles")
        roots = (self._common, self._content)
        self._styles = {(one.get("family"), one.get("name")): one for root in roots for one in root.iter("style")}
        self._lists = {one.get("name"): one for root in roots for one in root.iter("list-style")}
        self._lists[""] = next(self._common.iter("outline-style"), Element("outline-style"))
        self._looks: dict[tuple[str, str | None], dict[str, str]] = {}
        self._numbers: dict[str | None, list[int]] = {}
        self._deleted = {
            one.get("id") for one in self._content.iter("changed-region") if one.find("deletion") is not None
        }
        self._has_rules = next(self._content.iter("conditional-format"), None) is not None
        """One may fill a cell that has no fill of its own."""
        self._deleting = False
        self._notes: list[str] = []
        self._unread: Counter[str] = Counter()
        self.kind = next((child.tag for body in self._content.findall("body") for child in body), "")

    def text(self) -> Content:
        body = self._inner(self._content.find("body"))
        margins = (
            one for page in self._common.iter("master-page") for one in page if one.tag.startswith(("header", "footer"))
        )
        printed = [html for html in dict.fromkeys(map(self._inner, margins)) if html]
        for title, parts in (("Headers and footers", printed), ("Notes", self._notes)):
            body += tag("h2", title) + "".join(parts) if any(read_markup(part).text for part in parts[:3]) else ""
        layout = self._common.find("automatic-styles/page-layout/page-layout-properties")
        ground = {"background": layout.get("background-color", "none")} if layout is not None else {}
        content = read_markup(tag("body", body, ground | {"color": "auto"}))
        tracked = [TRACKED_CAVEAT] * (next(self._content.iter("changed-region"), None) is not None)
        return replace(content, caveats=[*tracked, *content.caveats, *self.caveats()])

    def slides(self) -> Content:
        masters = {one.get("name"): one for one in self._common.iter("master-page")}
        layouts = {one.get("name"): one.find("page-layout-properties") for one in self._common.iter("page-layout")}
        slides = []
        for page in self._content.iter("page"):
            master = masters.get(page.get("master-page-name"), Element("master-page"))
            size = layouts.get(master.get("page-layout-name"))
            width, height = (None if size is None else points(size.get(f"page-{side}")) for side in ("width", "height"))
            # A picture or a filled shape may lie behind any of the text.
            painted = any(self._is_painted(shape) for shape in (*master, *page))
            grounds = (self._look("drawing-page", one.get("style-name")).get("background") for one in (page, master))
            ground = "url()" if painted else next(filter(None, grounds), "#ffffff")
            shapes = (
                tag("div", self._element(shape), {"display": "none"} if _is_outside(shape, width, height) else {})
                for shape in page
            )
            notes = tag("div", map(self._inner, page.findall("notes")), {"background": "url()"})
            hidden = self._properties("drawing-page", page.get("style-name")).get("visibility") == "hidden"
            slides.append(Slide(tag("div", shapes, {"background": ground}), notes, hidden))
        return read_slides(slides, self.caveats())

    def sheets(self) -> Iterator[Sheet]:
        for table in self._content.findall("body/spreadsheet/table"):
            hidden: set[int] = set()
            styles: list[str | None] = []
            for column in table.iter("table-column"):
                count = min(integer(column.get("number-columns-repeated"), 1), _MOST_COLUMNS - len(styles))
                if column.get("visibility", "visible") != "visible":
                    hidden.update(range(len(styles) + 1, len(styles) + count + 1))
                styles += [column.get("default-cell-style-name")] * count
            shown = self._properties("table", table.get("style-name")).get("display") != "false"
            remarks: list[str] = []
            yield Sheet(
                table.get("name", "")[:200],
                not shown,
                list(self._rows(table, styles, remarks)),
                sorted(hidden),
                remarks,
            )

    def caveats(self) -> list[str]:
        unread = [caveat for noun, count in self._unread.items() for caveat in not_read(count, noun)]
        applied = (one.get("apply-style-name") for one in self._content.iter("map"))
        return unread + [STRUCK_BY_RULE] * any("text-decoration" in self._look("table-cell", name) for name in applied)

    def _is_painted(self, shape: Element) -> bool:
        if shape.tag in ("notes", "forms") or shape.get("placeholder") == "true":
            return False
        plain = shape.tag == "frame" and shape.find("text-box") is not None
        return not plain or any(
            "background" in self._look(family, shape.get("style-name")) for family in ("graphic", "presentation")
        )

    def _rows(self, table: Element, styles: list[str | None], remarks: list[str]) -> Iterator[Row]:
        number = characters = 0
        self._unread.update("image" for _ in table.iter("frame"))
        for row in table.iter("table-row"):
            cells: dict[int, str] = {}
            column = 0
            for cell in row:
                count = min(integer(cell.get("number-columns-repeated"), 1), _MOST_COLUMNS - column)
                style = cell.get("style-name") or (styles[column] if column < len(styles) else None)
                if cell.tag == "table-cell" and (text := self._cell(cell, style)):
                    cells |= dict.fromkeys(range(column + 1, column + count + 1), text)
                for note in cell.findall("annotation"):
                    said = " ".join(" ".join("".join(line.itertext()) for line in note.findall("p")).split())
                    remarks.append(f"[Comment on row {number + 1}: {said}]")
                column += count
            repeats = integer(row.get("number-rows-repeated"), 1)
            check_length(characters := characters + repeats * sum(len(text) + 1 for text in cells.values()))
            for again in range(repeats if cells else 0):
                yield Row(number + again + 1, cells, row.get("visibility", "visible") != "visible")
            number += repeats

    def _cell(self, cell: Element, style: str | None) -> str:
        lines = cell.findall("p")
        if not lines:
            return ""
        if date := cell.get("date-value"):
            text = date.removesuffix("T00:00:00").replace("T", " ")
        elif any(len(line) for line in lines):
            text = read_markup(tag("div", map(self._element, lines), {"background": "url()"})).text
        else:
            text = "\n".join(line.text or "" for line in lines)
        look = self._look("table-cell", style)
        ground = look.get("background", "transparent").replace("transparent", "" if self._has_rules else "#ffffff")
        # Red may be all that marks a loss.
        if (
            cell.get("value", "").startswith("-")
            and not re.search("[-−–(▼△▲]|[CD]R", text)
            and re.search("[1-9]", text)
        ):
            text = f"-{text}"
        return in_a_cell(text, "text-decoration" in look, look.get("color"), ground) if text.strip() else ""

    def _properties(self, family: str, name: str | None) -> dict[str, str]:
        chain: list[Element] = []
        while (style := self._styles.get((family, name))) is not None and len(chain) < _LONGEST_CHAIN:
            chain.append(style)
            name = style.get("parent-style-name")
        return {key: value for style in reversed(chain) for part in (style, *style) for key, value in part.items()}

    def _look(self, family: str, name: str | None) -> dict[str, str]:
        """As CSS."""
        if (family, name) not in self._looks:
            own = self._properties(family, name)
            height = own.get("text-position", "0").split()[0] if own.get("text-position") else "0"
            automatic, filled = own.get("use-window-font-color") == "true", own.get("fill", "none")
            # A style may give only the type of its line, or only its pattern.
            lines = {own.get(f"text-line-through-{name}") for name in ("style", "type")} - {None}
            struck = bool(lines) and "none" not in lines
            look = {
                "color": "auto" if automatic else own.get("color"),
                "background": {"none": own.get("background-color"), "solid": own.get("fill-color", "url()")}.get(
                    filled, "url()"
                ),
                "display": "none" if own.get("display") == "none" else None,
                "font-size": own.get("font-size"),
                "text-decoration": "line-through" if struck else None,
                "vertical-align": None
                if height in ("0", "0%")
                else "sub"
                if height.startswith(("sub", "-"))
                else "super",
            }
            self._looks[family, name] = {key: value for key, value in look.items() if value}
        return self._looks[family, name]

    def _inner(self, parent: Element | None, listing: tuple[str | None, int] = (None, 0)) -> str:
        if parent is None:
            return ""
        pieces = [self._words(parent.text)]
        for child in parent:
            pieces += [self._element(child, listing), self._words(child.tail)]
        return "".join(pieces)

    def _words(self, text: str | None) -> str:
        return "" if self._deleting else escape(with_symbols(text or ""))

    def _element(self, element: Element, listing: tuple[str | None, int] = (None, 0), label: str = "") -> str:
        style = element.get("style-name")
        match element.tag:
            case "p" | "h":
                level = min(integer(element.get("outline-level"), 1), 6)
                if element.tag == "h" and not label and self.kind == "text":
                    label = self._label("", level)
                return tag(
                    "p" if element.tag == "p" else f"h{level}",
                    escape(label) + self._inner(element),
                    self._look("paragraph", style),
                )
            case "span" | "a":
                return tag("span", self._inner(element), self._look("text", style))
            case "s" | "tab":
                return " " if element.tag == "s" else TAB
            case "line-break":
                return "<br>"
            case "list":
                return self._list(element, style or listing[0], listing[1] + 1)
            case "table-cell":
                spans = {
                    "colspan": element.get("number-columns-spanned"),
                    "rowspan": element.get("number-rows-spanned"),
                }
                cell = tag("td", self._inner(element), self._look("table-cell", style), **spans)
                return cell * min(integer(element.get("number-columns-repeated"), 1), 63)
            case "note" | "annotation":
                return self._note(element)
            case "change-start" | "change-end" if element.get("change-id") in self._deleted:
                # LibreOffice can leave deleted text in place, between these two.
                self._deleting = element.tag == "change-start"
            case "frame" if (table := element.find("table")) is not None:
                # Its image is only a preview.
                return self._element(table)
            case "image" | "object" | "object-ole":
                self._unread["image" if element.tag == "image" else "embedded object"] += 1
            case "hidden-text" | "hidden-paragraph" if element.get("is-hidden") == "true":
                return tag("span", self._inner(element), {"display": "none"})
            case name if name in _BLOCKS:
                look = self._look({"custom-shape": "graphic"}.get(name, name), style)
                look = {"background": "url()"} if name == "text-box" and self.kind == "text" else look
                return tag(
                    _BLOCKS[name],
                    self._inner(element),
                    look | ({"display": "none"} if element.get("display") == "none" else {}),
                )
            case name if name not in _NOT_TEXT or (
                name in ("date", "title") and listing == (None, 0) and element.get("data-style-name")
            ):
                return self._inner(element, listing)
        return ""

    def _note(self, element: Element) -> str:
        if self._deleting:
            return ""
        mark = f"[^{len(self._notes) + 1}]" if element.tag == "note" else f"[comment {len(self._notes) + 1}]"
        author = f" ({escape(name)})" if (name := element.findtext("creator")) else ""
        said = " ".join(self._inner(line) for line in element.iter("p"))
        self._notes.append(tag("p", f"{mark}{author}: {said}"))
        return mark

    def _list(self, element: Element, style: str | None, level: int) -> str:
        if level == 1 and not (element.get("continue-list") or element.get("continue-numbering") == "true"):
            self._numbers.pop(style, None)
        pieces = []
        for item in element:
            for at, child in enumerate(item):
                labelled = item.tag == "list-item" and at == 0 and child.tag != "list"
                label = self._label(style, level, item.get("start-value")) if labelled else ""
                pieces.append(self._element(child, (style, level), label))
        return "".join(pieces)

    def _label(self, style: str | None, level: int, start: str | None = None) -> str:
        """A clause's number, or a bullet."""
        levels = {integer(one.get("level")): one for one in self._lists.get(style, ())}
        own = levels.get(level)
        if own is None or not own.get("num-format"):
            return "- " if style != "" and (own is None or own.tag != "list-level-style-number") else ""
        numbers = self._numbers.setdefault(style, [])
        del numbers[level:]
        while len(numbers) < level:
            first = integer(levels.get(len(numbers) + 1, own).get("start-value"), 1)
            numbers.append(first - (len(numbers) == level - 1))
        numbers[-1] = integer(start, numbers[-1] + 1)
        shown = range(max(1, level - integer(own.get("display-levels"), 1) + 1), level + 1)
        parts = (
            numeral(numbers[at - 1], _NUMERALS.get(levels.get(at, own).get("num-format", ""), "decimal"))
            for at in shown
        )
        return f"{own.get('num-prefix', '')}{'.'.join(parts)}{own.get('num-suffix', '')} "


def _is_outside(shape: Element, width: float | None, height: float | None) -> bool:
    for corner, size, limit in (("x", "width", width), ("y", "height", height)):
        start, length = points(shape.get(corner)), points(shape.get(size))
        if limit and start is not None and length is not None and (start > limit or start + length < 0):
            return True
    return False
