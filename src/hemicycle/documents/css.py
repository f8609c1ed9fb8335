"""Rewrites a page's text as its styles show it: without what they hide, and with what they strike or raise marked.

Only the page's own styles are known. None is fetched, and no script is run.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import cssselect2
import tinycss2
from tinycss2.color3 import parse_color

from hemicycle.core import marks
from hemicycle.documents.looks import SMALLEST_POINTS, WHITE, Colour, Unseen, blends, is_dark, lowered, raised

NOT_SHOWN = {"script", "style", "template", "xml", "iframe", "noembed", "datalist"}
_PROPERTIES = re.compile(
    r"display|visibility|opacity|color|background(-color|-image|-clip)?|font-size|text-decoration(-line)?"
    r"|vertical-align|position|left|top|right|text-indent|margin-(left|top)|(max-)?(height|width)|overflow|clip"
    r"|transform|filter|font|content|list-style(-type)?|-webkit-background-clip|--.+"
)
_BY_TAG = {
    **{tag: {"text-decoration": "line-through"} for tag in ("del", "s", "strike")},
    "sup": {"vertical-align": "super"},
    "sub": {"vertical-align": "sub"},
}
_LENGTH = re.compile(r"(-?\d{0,9}\.?\d{1,9})([a-z]*|%)")
_POINTS = {
    "px": 0.75,
    "": 0.75,
    "pt": 1,
    "em": 12,
    "rem": 12,
    "%": 0.12,
    "cm": 28,
    "mm": 2.8,
    "in": 72,
    "vw": 10,
    "vh": 6,
}
_FAR_POINTS = 700
_FOR_A_SCREEN = re.compile(r"(?:(?:only )?(?:screen|all)(?: and |$))?(?:\((?:min-width:|width ?>=) ?([\w.]+)\))?")
_SCREEN_POINTS = 1000
_LIST_TYPES = {
    "lower-alpha": "a",
    "lower-latin": "a",
    "upper-alpha": "A",
    "upper-latin": "A",
    "lower-roman": "i",
    "upper-roman": "I",
}
_IN_A_LINE = ("span", "mark", "font", "b", "strong", "i", "em", "u")
_BLACK: Colour = (0, 0, 0)

Style = dict[str, str]


@dataclass(frozen=True)
class _Look:
    gone: bool = False
    """Nothing inside it can show."""
    invisible: bool = False
    tiny: bool = False
    struck: bool = False
    shift: str = ""
    ink: Colour | None = None
    coloured: bool = False
    """Some style has set its ink, known or not."""
    ground: Colour | None = WHITE
    variables: Mapping[str, str] = field(default_factory=dict)
    in_boxes: bool = False
    """Its children are laid out side by side."""


def show(root: Any, unseen: Unseen) -> None:
    matcher = _rules(root)
    # A style sheet that is not here may give any part a dark ground.
    linked = any("stylesheet" in link.get("rel", "").lower() for link in root.iter("link"))
    before = ""

    def shown(text: str | None, look: _Look) -> str | None:
        nonlocal before
        if not text or text.isspace():
            before = before[-200:] + " " if text else before
            return text
        if look.gone or look.invisible or look.tiny or blends(look.ink, look.ground):
            unseen.add_after(text, before)
            return marks.REDACTED if not look.gone and is_dark(look.ink) and is_dark(look.ground) else ""
        if look.shift:
            text = (raised if look.shift == "super" else lowered)(before, text)
        before = before[-200:] + text
        return marks.struck(text) if look.struck else marks.unmarked(text)

    page = _Look(ground=None if linked else WHITE, coloured=linked)
    stack: list[tuple[Any, _Look, bool]] = [(cssselect2.ElementWrapper.from_html_root(root), page, False)]
    while stack:
        wrapper, outer, leaving = stack.pop()
        element = wrapper.etree_element
        if leaving:
            before += " " * (element.tag in ("p", "div", "td", "li", "br"))
            element.tail = shown(element.tail, outer)
            continue
        stack.append((wrapper, outer, True))
        if element.tag not in NOT_SHOWN:
            style = _style(wrapper, matcher, outer.variables)
            look = _look(outer, style, element.tag)
            _lay_out(element, style, outer)
            element.text = shown(element.text, page if element.tag == "title" else look)
            if look.gone or look.invisible:
                element.set("data-unseen", "")
            stack += [(child, look, False) for child in reversed(list(wrapper.iter_children()))]


def _rules(root: Any) -> Any:
    matcher, found = cssselect2.Matcher(), False
    for sheet in root.iter("style"):
        for rule in _in_force(sheet.text or "") if _applies(sheet.get("media", "all")) else ():
            if declared := _declared(rule.content):
                try:
                    selectors = cssselect2.compile_selector_list(rule.prelude)
                except cssselect2.SelectorError:
                    continue
                for selector in selectors:
                    found = True
                    matcher.add_selector(selector, declared)
    return matcher if found else None


def _in_force(source: Any) -> Iterator[Any]:
    for rule in tinycss2.parse_stylesheet(source, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.content:
            kind = rule.lower_at_keyword
            if kind == "layer" or (kind == "media" and _applies(tinycss2.serialize(rule.prelude))):
                yield from _in_force(rule.content)


def _applies(media: str) -> bool:
    """As on a computer's screen."""
    queries = (_FOR_A_SCREEN.fullmatch(query.strip()) for query in media.lower().split(","))
    return any(found and (points(found[1]) or 0) < _SCREEN_POINTS for found in queries)


def _declared(source: Any) -> list[tuple[bool, str, str]]:
    return [
        (one.important, one.lower_name, tinycss2.serialize(one.value).strip().lower())
        for one in tinycss2.parse_blocks_contents(source, skip_comments=True, skip_whitespace=True)
        if one.type == "declaration" and _PROPERTIES.fullmatch(one.lower_name)
    ]


def _style(wrapper: Any, matcher: Any, variables: Mapping[str, str]) -> Style:
    element = wrapper.etree_element
    style = dict(_BY_TAG.get(element.tag, {}))
    if element.get("hidden") is not None or (element.tag == "dialog" and element.get("open") is None):
        style["display"] = "none"
    for attribute, name in (("color", "color"), ("text", "color"), ("bgcolor", "background")):
        if value := element.get(attribute):
            style[name] = re.sub("^(?=[0-9a-f]{6}$)", "#", value.strip().lower())
    if element.get("background"):
        style["background"] = "url()"
    declared = []
    for _, _, pseudo, some in matcher.match(wrapper) if matcher else ():
        if not pseudo:
            declared += some
        elif pseudo in ("before", "after"):
            style |= {f"{pseudo}:{name.partition('-')[0]}": value for _, name, value in some}
    declared += _declared(element.get("style")) if element.get("style") else []
    for _, name, value in sorted(declared, key=lambda one: one[0]):
        style[re.sub("(?<=^background)-color$|(?<=decoration)-line$|^-webkit-|(?<=^list-style)-type$", "", name)] = (
            value
        )
    for name, value in style.items():
        if variable := re.fullmatch(r"var\((--[\w-]+)\)", value):
            style[name] = style.get(variable[1]) or variables.get(variable[1], value)
    return style


def _lay_out(element: Any, style: Style, outer: _Look) -> None:
    """Leaves on the element what its style adds to its text, or does to its place."""
    display = style.get("display", "")
    if outer.in_boxes or display == "table-cell" or (display.startswith("inline-") and "width" in style):
        element.set("data-display", "box")
    elif display in ("block", "flex", "grid", "table-row", "list-item"):
        element.set("data-display", "block")
    if kind := next((_LIST_TYPES[word] for word in style.get("list-style", "").split() if word in _LIST_TYPES), None):
        element.set("type", kind)
    if sign := re.fullmatch(r"""["']([-+−(€$£])["']""", style.get("before:content", "")):
        element.text = sign[1] + (element.text or "")
    if element.tag == "select":
        options = list(element.iter("option"))
        chosen = [one for one in options if one.get("selected") is not None] or options[:1]
        for option in options:
            option.text = option.text if option in chosen else ""


def _look(outer: _Look, style: Style, tag: str) -> _Look:
    if not style:
        return replace(outer, in_boxes=False) if outer.in_boxes else outer
    ground, ink = outer.ground, outer.ink
    coloured = outer.coloured or "color" in style
    if style.get("background", "none") not in ("none", "transparent", "inherit", "initial", "unset"):
        ground = _colour(style["background"])
    if style.get("background-image", "none") != "none" or "before:background" in style or "after:background" in style:
        ground = None
    elif style.get("position") in ("absolute", "fixed") and "background" not in style:
        # It may lie over anything.
        ground = None
    clear = style.get("color") == "transparent" and "background-clip" not in style
    if style.get("color", "inherit") not in ("inherit", "currentcolor"):
        ink = _colour(style["color"])
    elif not coloured and tag in _IN_A_LINE and "background" in style:
        # A whole block on a dark ground more likely has a pale ink that was missed.
        ink = _BLACK
    if style.get("background") == "currentcolor":
        ground = ink = _BLACK
    size = points(style.get("font-size"))
    relative = style.get("font-size", "").endswith(("%", "em")) and not style["font-size"].endswith("rem")
    return replace(
        outer,
        gone=outer.gone or _is_gone(style),
        invisible=clear
        or {"hidden": True, "collapse": True, "visible": False}.get(style.get("visibility", ""), outer.invisible),
        tiny=outer.tiny and "font" not in style
        if "font-size" not in style
        else (size is not None and size < SMALLEST_POINTS) or (relative and outer.tiny),
        struck=outer.struck or "line-through" in style.get("text-decoration", ""),
        shift=_shift(style, tag) or outer.shift,
        ink=ink,
        coloured=coloured,
        ground=ground,
        variables={**outer.variables, **own}
        if (own := {k: v for k, v in style.items() if k[:2] == "--"})
        else outer.variables,
        in_boxes=style.get("display", "").endswith(("flex", "grid")),
    )


def _is_gone(style: Style) -> bool:
    placed = ("left", "top", "right") if style.get("position") in ("absolute", "fixed", "relative") else ()
    far = any(
        (points(style.get(name)) or 0) < -_FAR_POINTS for name in (*placed, "text-indent", "margin-left", "margin-top")
    )
    sizes = [points(style.get(name)) for name in ("height", "max-height", "width", "max-width")]
    shut = style.get("overflow") in ("hidden", "clip") and any(size is not None and size <= 0.75 for size in sizes)
    faded = re.fullmatch(r"0*\.?0*%?|0?\.0[0-2]\d*", style.get("opacity") or "1")
    cut = re.fullmatch(r"rect\([01px, ]+\)", style.get("clip", "")) or style.get("transform") == "scale(0)"
    blurred = re.fullmatch(r"blur\((.+)\)", style.get("filter", ""))
    return style.get("display") == "none" or bool(
        far or shut or faded or cut or (blurred and (points(blurred[1]) or 0) >= 3)
    )


def _shift(style: Style, tag: str) -> str:
    """Only text in a line is raised. A cell's `vertical-align` places its whole content."""
    aligned = style.get("vertical-align", "")
    if tag in ("td", "th", "tr", "div", "p", "img", "table") or aligned in ("super", "sub"):
        return aligned if aligned in ("super", "sub") else ""
    lifted = (points(aligned) or 0) - ((points(style.get("top")) or 0) if style.get("position") == "relative" else 0)
    return "super" if lifted >= 2 or (aligned in ("top", "text-top") and "font-size" in style) else ""


def points(value: str | None) -> float | None:
    found = _LENGTH.fullmatch(value or "")
    return float(found[1]) * _POINTS[found[2]] if found and found[2] in _POINTS else None


def _colour(value: str) -> Colour | None:
    """None for an image, a variable, or a colour that lets its ground through."""
    parsed = parse_color(value)
    return (
        (255 * parsed[0], 255 * parsed[1], 255 * parsed[2]) if isinstance(parsed, tuple) and parsed[3] > 0.9 else None
    )
