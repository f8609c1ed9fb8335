"""How a run of a docx looks, by its own properties, its styles and what lies behind it."""

from typing import Literal
from xml.etree.ElementTree import Element

from hemicycle.evidence.documents.looks import SMALLEST_POINTS, WHITE, Colour, blends, from_hex, is_dark
from hemicycle.evidence.documents.package import integer, is_on, value_of
from hemicycle.evidence.documents.word_numbering import Styles

Look = Literal["", "hidden", "redacted", "struck", "raised", "lowered"]
_HIGHLIGHTS = {"black": (0, 0, 0), "white": WHITE, "yellow": (255, 255, 0), "red": (255, 0, 0), "blue": (0, 0, 255)}
_TELLING = {"vanish", "strike", "dstrike", "vertAlign", "position", "color", "sz", "highlight", "shd"}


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
