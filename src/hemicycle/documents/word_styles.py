"""The styles of a docx: its headings, its clause numbers, which Word counts as it draws, and how each run looks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal
from xml.etree.ElementTree import Element

from hemicycle.documents.looks import SMALLEST_POINTS, STYLES, WHITE, Colour, blends, from_hex, is_dark, numeral
from hemicycle.documents.package import integer, is_on, value_of

_LONGEST_CHAIN = 20

Look = Literal["", "hidden", "redacted", "struck", "raised", "lowered"]
_HIGHLIGHTS = {"black": (0, 0, 0), "white": WHITE, "yellow": (255, 255, 0), "red": (255, 0, 0), "blue": (0, 0, 255)}
_TELLING = {"vanish", "strike", "dstrike", "vertAlign", "position", "color", "sz", "highlight", "shd"}


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get("styleId"): style for style in root.findall("style")}

    def chain(self, style_id: str | None) -> Iterator[Element]:
        """A style, then those that it is based on."""
        for _ in range(_LONGEST_CHAIN):
            if style_id is None or (style := self._styles.get(style_id)) is None:
                return
            yield style
            style_id = value_of(style, "basedOn")

    def property_of(self, paragraph: Element, *path: str) -> str | None:
        holders = (paragraph, *self.chain(value_of(paragraph, "pPr", "pStyle")))
        return next((value for holder in holders if (value := value_of(holder, "pPr", *path)) is not None), None)

    def heading_level(self, paragraph: Element) -> int:
        """0 for body text. A style's id is translated with Word, but the name of a built-in one is not."""
        if (outline := self.property_of(paragraph, "outlineLvl")) is not None:
            return (integer(outline, 9) + 1) % 10
        for style in self.chain(value_of(paragraph, "pPr", "pStyle")):
            if named := re.fullmatch(r"(?i)title|heading ([1-9])", value_of(style, "name") or ""):
                return int(named[1] or 1)
        return 0


@dataclass(frozen=True)
class _Level:
    start: int = 1
    style: str = "decimal"
    pattern: str = ""
    paragraph_style: str | None = None
    legal: bool = False
    """The levels above are shown in digits, as in "Section 1.01" under "Article I"."""
    restart_after: int = 9
    """It starts again after a paragraph at one of this many outermost levels."""


@dataclass
class _List:
    definition: str
    """Lists with the same definition share their count."""
    levels: dict[int, _Level]
    restarts: set[int]
    """The levels that start again when this list first uses them."""


class Numbering:
    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._definitions = {one.get("abstractNumId"): one for one in root.findall("abstractNum")}
        self._instances = {one.get("numId"): one for one in root.findall("num")}
        self._lists: dict[str, _List | None] = {}
        self._counts: dict[str, dict[int, int]] = {}
        self.approximate = False
        """Some number was written in digits where Word shows words or another script."""

    def label(self, paragraph: Element) -> str:
        """Counts the paragraph, so it is called once for each, in order."""
        list_id = self._styles.property_of(paragraph, "numPr", "numId") or "0"
        if list_id not in self._lists:
            self._lists[list_id] = self._list(list_id)
        if (items := self._lists[list_id]) is None:
            return ""
        depth = self._depth(paragraph, items)
        if (level := items.levels.get(depth)) is None:
            return ""
        counts = self._advance(items, depth)
        if level.style == "bullet":
            return "  " * depth + "-"

        def shown(mark: re.Match[str]) -> str:
            above = items.levels.get(index := int(mark[1]) - 1, _Level())
            style = "decimal" if level.legal and above.style != "decimalZero" else above.style
            self.approximate |= style not in STYLES
            return numeral(counts.get(index, above.start), style)

        return re.sub("%([1-9])", shown, level.pattern).strip()

    def _depth(self, paragraph: Element, items: _List) -> int:
        if (own := value_of(paragraph, "pPr", "numPr", "ilvl")) is not None:
            return integer(own)
        for style in self._styles.chain(value_of(paragraph, "pPr", "pStyle")):
            for depth, level in items.levels.items():
                if level.paragraph_style == style.get("styleId"):
                    return depth
        return integer(self._styles.property_of(paragraph, "numPr", "ilvl"))

    def _advance(self, items: _List, depth: int) -> dict[int, int]:
        counts = self._counts.setdefault(items.definition, {})
        if depth in items.restarts:
            items.restarts.remove(depth)
            counts.pop(depth, None)
        counts[depth] = counts.get(depth, items.levels[depth].start - 1) + 1
        for other, level in items.levels.items():
            if other < depth:
                counts.setdefault(other, level.start)
            elif other > depth and depth < level.restart_after:
                counts.pop(other, None)
        return counts

    def _list(self, list_id: str) -> _List | None:
        instance = self._instances.get(list_id)
        definition = self._definitions.get(value_of(instance, "abstractNumId"))
        # A list style keeps its levels in the definition of another list.
        if (style := next(self._styles.chain(value_of(definition, "numStyleLink")), None)) is not None:
            linked = self._instances.get(value_of(style, "pPr", "numPr", "numId"))
            definition = self._definitions.get(value_of(linked, "abstractNumId"))
        if instance is None or definition is None:
            return None
        levels = {integer(level.get("ilvl")) % 9: _level(level) for level in definition.findall("lvl")[:9]}
        restarts = set()
        for override in instance.findall("lvlOverride"):
            depth = integer(override.get("ilvl")) % 9
            if (level := override.find("lvl")) is not None:
                levels[depth] = _level(level)
            if (start := value_of(override, "startOverride")) is not None and depth in levels:
                levels[depth] = replace(levels[depth], start=integer(start))
                restarts.add(depth)
        return _List(definition.get("abstractNumId", ""), levels, restarts)


def _level(element: Element) -> _Level:
    return _Level(
        start=integer(value_of(element, "start")),
        style=value_of(element, "numFmt") or value_of(element, "AlternateContent", "Fallback", "numFmt") or "decimal",
        pattern=(value_of(element, "lvlText") or "")[:200],
        paragraph_style=value_of(element, "pStyle"),
        legal=is_on(value_of(element, "isLgl")),
        restart_after=integer(value_of(element, "lvlRestart"), 9),
    )


class Looks:
    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._by_style: dict[str | None, dict[str, Element]] = {}

    def of(self, run: Element, paragraph_style: str | None, ground: Colour | None) -> Look:
        if run.tag != "r":
            return ""
        own = {one.tag: one for one in run.findall("rPr/*")}
        known = self._of_style(paragraph_style) | self._of_style(value_of(run, "rPr", "rStyle")) | own

        def value(name: str) -> str | None:
            return known[name].get("val", "") if name in known else None

        ground = shaded(known.get("shd"), ground)
        if value("highlight") not in (None, "none"):
            ground = _HIGHLIGHTS.get(value("highlight") or "")
        # Word turns automatic text white on dark shading, but not under a black highlight.
        ink = from_hex(value("color")) or ((0, 0, 0) if value("highlight") == "black" else None)
        if blends(ink, ground):
            return "redacted" if is_dark(ground) else "hidden"
        if is_on(value("vanish")) or integer(value("sz"), 24) / 2 < SMALLEST_POINTS:
            return "hidden"
        if is_on(value("strike")) or is_on(value("dstrike")):
            return "struck"
        if run.find("t") is None:
            return ""
        lifted = value("vertAlign") == "superscript" or integer(value("position")) >= 4
        return "raised" if lifted else "lowered" if value("vertAlign") == "subscript" else ""

    def behind_paragraph(self, paragraph: Element, ground: Colour | None) -> Colour | None:
        holders = (paragraph, *self._styles.chain(value_of(paragraph, "pPr", "pStyle")))
        return shaded(next((one for holder in holders for one in holder.findall("pPr/shd")), None), ground)

    def behind_table(self, table: Element, ground: Colour | None) -> Colour | None:
        """A table's style may shade any row or column."""
        styles = self._styles.chain(value_of(table, "tblPr", "tblStyle"))
        return (
            None
            if any(style.find(".//shd") is not None for style in styles)
            else shaded(table.find("tblPr/shd"), ground)
        )

    def _of_style(self, style_id: str | None) -> dict[str, Element]:
        if style_id not in self._by_style:
            chain = reversed(list(self._styles.chain(style_id)))
            self._by_style[style_id] = {
                one.tag: one for style in chain for one in style.findall("rPr/*") if one.tag in _TELLING
            }
        return self._by_style[style_id]


def shaded(shading: Element | None, ground: Colour | None) -> Colour | None:
    """None where the colour is not known, as with a pattern."""
    if shading is None or shading.get("val") == "nil":
        return ground
    if shading.get("val", "clear") == "clear":
        return from_hex(shading.get("fill")) or ground
    return from_hex(shading.get("color")) if shading.get("val") == "solid" else None
