"""A presentation's slides, each as a page with its notes; and those of a pptx, with their tables and charts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from html import escape
from xml.etree.ElementTree import Element

from hemicycle.core import marks
from hemicycle.documents.cell_formats import formatted
from hemicycle.documents.content import Content, not_read, paged
from hemicycle.documents.html import TAB, read_markup, tag
from hemicycle.documents.looks import Unseen, numeral, on_pages, with_symbols
from hemicycle.documents.package import Package, Relation, integer, is_on

_UNKNOWN = "url()"
_FILLS = ("solidFill", "gradFill", "blipFill", "pattFill", "grpFill")
_NUMERALS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}
_NO_CONTENT = ("sldNum", "sldImg")


@dataclass(frozen=True)
class Slide:
    html: str
    notes: str = ""
    hidden: bool = False


def read_slides(slides: Sequence[Slide], caveats: list[str]) -> Content:
    texts, unseen = [], Unseen()
    for number, slide in enumerate(slides, 1):
        own = Unseen()
        text, notes = (read_markup(html, own).text for html in (slide.html, slide.notes))
        unseen.add("x" * own.characters, f"on slide {number}")
        text = "\n\n".join(filter(None, [text, notes and f"Speaker's notes: {notes}"]))
        texts.append(marks.hidden(text) if slide.hidden else text)
    if skipped := [number for number, slide in enumerate(slides, 1) if slide.hidden]:
        caveats = [*caveats, f"The show skips {on_pages(skipped, 'slide')}, whose text is marked as hidden."]
    return replace(paged(texts, [*unseen.caveats(), *caveats]), slides=True)


def read_powerpoint(package: Package, part: str, root: Element) -> Content:
    relations, size = package.relations(part), root.find("sldSz")
    bounds = (integer(size.get("cx")), integer(size.get("cy"))) if size is not None else (10**9, 10**9)
    deck = _Deck(package, bounds)
    parts = (relations.get(one.get("r:id", "")) for one in root.findall("sldIdLst/sldId"))
    slides = [deck.slide(one.target) for one in parts if one]
    return read_slides(slides, [caveat for noun, count in deck.unread.items() for caveat in not_read(count, noun)])


class _Deck:
    def __init__(self, package: Package, bounds: tuple[int, int]) -> None:
        self.unread: Counter[str] = Counter()
        self._package = package
        self._bounds = bounds
        self._trees: dict[str, Element] = {}
        self._relations: dict[str, Relation] = {}
        self._colours: dict[str, str] = {}
        self._grounds: list[tuple[int, int, int, int] | None] = []
        """Where something has been drawn on this slide, its layout or its master. None is anywhere."""

    def slide(self, part: str) -> Slide:
        root, relations = self._package.tree(part), self._package.relations(part)
        layout, above = self._parent(relations, "slideLayout")
        master, top = self._parent(above, "slideMaster")
        self._relations, self._colours = relations, _colours(self._parent(top, "theme")[0], master)
        self._grounds = [_box(shape) for tree in (layout, master) for shape in tree.iter() if _is_painted(shape)]
        backs = (tree.find("cSld/bg") for tree in (root, layout, master))
        back = next((one[0] for one in backs if one is not None and len(one)), None)
        plain = back is not None and back.tag == "bgRef" and back.get("idx") == "1001"
        ground = "#ffffff" if back is None else self._colour(back) if plain else self._fill(back) or _UNKNOWN
        html = tag("div", self._shapes(root.find("cSld/spTree")), {"background": ground})
        notes = self._package.related_tree(relations, "notesSlide")
        said = [
            self._text(one.find("txBody"))
            for one in notes.iter("sp")
            if _role(one) not in (*_NO_CONTENT, "hdr", "ftr", "dt")
        ]
        for comments in self._package.related(relations, "comments"):
            for comment in self._package.tree(comments).iter("cm"):
                html += tag("p", f"[Comment: {escape(' '.join(comment.itertext()))}]")
        return Slide(html, tag("div", said, {"background": _UNKNOWN}), root.get("show") in ("0", "false"))

    def _parent(self, relations: dict[str, Relation], kind: str) -> tuple[Element, dict[str, Relation]]:
        for part in self._package.related(relations, kind):
            if part not in self._trees:
                self._trees[part] = self._package.tree(part)
            return self._trees[part], self._package.relations(part)
        return Element(kind), {}

    def _shapes(self, group: Element | None, *, placed: bool = True) -> str:
        """Titles first, then from the top down where every shape says where it is."""
        shapes = []
        for shape in [] if group is None else list(group):
            shape = shape[0][0] if shape.tag == "AlternateContent" and len(shape) and len(shape[0]) else shape
            box, named = _box(shape) if placed else None, shape.find("*/cNvPr")
            look = {
                "background": self._fill(shape.find("spPr"))
                or (_UNKNOWN if self._is_over_something(shape, box) else "none")
            }
            if (named is not None and is_on(named.get("hidden"))) or (box and self._is_outside(box)):
                look["display"] = "none"
            if html := "".join(self._content(shape)):
                shapes.append((_role(shape) not in ("title", "ctrTitle"), box, tag("div", html, look)))
            if _is_painted(shape):
                self._grounds.append(box)
        by_place = all(box for rest, box, _ in shapes if rest)
        shapes.sort(key=lambda one: (one[0], (one[1][1] // 300_000, one[1][0]) if by_place and one[1] else (0, 0)))
        return "".join(html for _, _, html in shapes)

    def _is_outside(self, box: tuple[int, int, int, int]) -> bool:
        return box[2] < 0 or box[3] < 0 or box[0] > self._bounds[0] or box[1] > self._bounds[1]

    def _is_over_something(self, shape: Element, box: tuple[int, int, int, int] | None) -> bool:
        return _is_painted(shape) or any(
            not (box and other) or (box[0] < other[2] and other[0] < box[2] and box[1] < other[3] and other[1] < box[3])
            for other in self._grounds
        )

    def _content(self, shape: Element) -> Iterator[str]:
        if shape.tag == "grpSp":
            yield self._shapes(shape, placed=False)
        elif shape.tag == "pic":
            self.unread["image"] += 1
        elif shape.tag == "sp" and _role(shape) not in _NO_CONTENT:
            yield self._text(shape.find("txBody"), "h1" if _role(shape) in ("title", "ctrTitle") else "p")
        elif (table := shape.find("graphic/graphicData/tbl")) is not None:
            # A table's style may fill any cell.
            yield tag(
                "table",
                (tag("tr", map(self._cell, row.findall("tc"))) for row in table.findall("tr")),
                {"background": _UNKNOWN},
            )
        elif (
            (chart := shape.find("graphic/graphicData/chart")) is not None
            and (to := self._relations.get(chart.get("r:id", "")))
            and to.target in self._package
        ):
            yield _chart(self._package.tree(to.target))
        elif (
            (diagram := shape.find("graphic/graphicData/relIds")) is not None
            and (to := self._relations.get(diagram.get("dm", "")))
            and to.target in self._package
        ):
            yield tag(
                "div", map(self._text, self._package.tree(to.target).findall("ptLst/pt/t")), {"background": _UNKNOWN}
            )
        elif shape.tag == "graphicFrame":
            self.unread["embedded object"] += 1

    def _cell(self, cell: Element) -> str:
        covered = is_on(cell.get("hMerge")) or is_on(cell.get("vMerge"))
        return tag(
            "td",
            "" if covered else self._text(cell.find("txBody")),
            {"background": self._fill(cell.find("tcPr")) or "none"},
        )

    def _text(self, body: Element | None, name: str = "p") -> str:
        lines: list[str] = []
        counts: dict[int, tuple[tuple[str, int], int]] = {}
        for paragraph in [] if body is None else body.findall("p"):
            runs = "".join(
                "<br>" if run.tag == "br" else self._run(run) for run in paragraph if run.tag in ("r", "fld", "br")
            )
            if runs:
                lines.append(tag(name, _label(paragraph, counts) + runs))
        return "".join(lines)

    def _run(self, run: Element) -> str:
        look: dict[str, str] = {}
        if (own := run.find("rPr")) is not None:
            height, size = integer(own.get("baseline")), own.get("sz")
            look |= {"text-decoration": "line-through"} if own.get("strike", "noStrike") != "noStrike" else {}
            look |= {"vertical-align": "super" if height > 0 else "sub"} if height else {}
            look |= {"font-size": f"{integer(size) / 100}pt"} if size else {}
            outlined = own.find("ln/solidFill") is not None
            ink = "transparent" if own.find("noFill") is not None else self._fill(own)
            look |= {"color": ink} if ink and not outlined else {}
            if (mark := own.find("highlight")) is not None:
                look = {"color": self._colours.get("tx1", _UNKNOWN), "background": self._colour(mark)} | look
        return tag("span", escape(with_symbols(run.findtext("t") or "")).replace("\t", TAB), look)

    def _fill(self, properties: Element | None) -> str | None:
        fill = next((one for one in ([] if properties is None else properties) if one.tag in _FILLS), None)
        return None if fill is None else self._colour(fill) if fill.tag == "solidFill" else _UNKNOWN

    def _colour(self, holder: Element) -> str:
        """One that is tinted or partly clear is not worked out."""
        if len(holder) and any(one.tag == "alpha" and integer(one.get("val"), 100_000) < 2000 for one in holder[0]):
            return "transparent"
        if not len(holder) or len(holder[0]):
            return _UNKNOWN
        value = holder[0].get("val", "")
        return f"#{value}" if holder[0].tag == "srgbClr" else self._colours.get(value, _UNKNOWN)


def _colours(theme: Element, master: Element) -> dict[str, str]:
    scheme = theme.findall("themeElements/clrScheme/*")
    named = {one.tag: f"#{one[0].get('lastClr') or one[0].get('val')}" for one in scheme if len(one)}
    return named | {
        role: named[name] for one in master.findall("clrMap") for role, name in one.items() if name in named
    }


def _role(shape: Element) -> str:
    placeholder = shape.find("*/nvPr/ph")
    return "" if placeholder is None else placeholder.get("type", "body")


def _box(shape: Element) -> tuple[int, int, int, int] | None:
    for place in ("spPr/xfrm", "xfrm", "grpSpPr/xfrm"):
        corner, size = shape.find(f"{place}/off"), shape.find(f"{place}/ext")
        if corner is not None and size is not None:
            left, top = integer(corner.get("x")), integer(corner.get("y"))
            return left, top, left + integer(size.get("cx")), top + integer(size.get("cy"))
    return None


def _is_painted(shape: Element) -> bool:
    styled = shape.find("style/fillRef") is not None and shape.find("spPr/noFill") is None
    return shape.tag in ("pic", "grpSp") or styled or any(shape.find(f"spPr/{fill}") is not None for fill in _FILLS)


def _label(paragraph: Element, counts: dict[int, tuple[tuple[str, int], int]]) -> str:
    """`counts` has, for each level, the kind and the start of its list, and its last number."""
    own = paragraph.find("pPr")
    level, automatic = integer(None if own is None else own.get("lvl")), paragraph.find("pPr/buAutoNum")
    before = counts.get(level)
    for deeper in [other for other in counts if other >= level]:
        del counts[deeper]
    if automatic is None:
        return ""
    kind, start = automatic.get("type", ""), integer(automatic.get("startAt"), 1)
    counts[level] = (kind, start), before[1] + 1 if before and before[0] == (kind, start) else start
    shown = numeral(counts[level][1], _NUMERALS.get(kind[:7], "decimal"))
    return f"({shown}) " if kind.endswith("ParenBoth") else f"{shown}) " if kind.endswith("ParenR") else f"{shown}. "


def _chart(chart: Element) -> str:
    """The figures that it was drawn from, as a table."""
    every = list(chart.iter("ser"))
    names = [" ".join(one.text or "" for one in series.findall("tx//v")) for series in every]
    if any(series.find("xVal") is not None for series in every):
        rows = [["Chart", "x", "y"]]
        for name, series in zip(names, every, strict=True):
            across = _points(series.find("xVal"))
            rows += [[name, across.get(at, ""), value] for at, value in _points(series.find("yVal")).items()]
    else:
        labels = {at: label for series in every for at, label in _points(series.find("cat")).items()}
        values = [_points(series.find("val")) for series in every]
        rows = [["Chart", *names]]
        for at in sorted({at for own in values for at in own}):
            rows.append([labels.get(at, ""), *(own.get(at, "") for own in values)])
    title = "".join(one.text or "" for one in chart.findall("chart/title//t"))
    table = tag("table", (tag("tr", (tag("td", escape(cell)) for cell in row)) for row in rows))
    return tag("p", escape(title)) + table


def _points(holder: Element | None) -> dict[int, str]:
    """As they show. Of categories in several levels, an outer one holds until the next."""
    points: dict[int, str] = {}
    code = None if holder is None else holder.findtext(".//formatCode")
    for level in [] if holder is None else holder.findall(".//lvl") or [holder]:
        own = {integer(one.get("idx")): one.findtext("v") or "" for one in level.iter("pt")}
        with suppress(ValueError, ArithmeticError):
            own = {at: formatted(float(text), code[:255]) for at, text in own.items()} if code else own
        outer = ""
        for at in sorted(points):
            outer = own.get(at, outer)
            points[at] = f"{outer} {points[at]}".strip()
        points = points or own
    return points
