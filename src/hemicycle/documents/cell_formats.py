"""A cell's number as Excel shows it. Dates are written as ISO 8601, since 01/02/2024 depends on who reads it."""

import operator
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from math import isfinite
from xml.etree.ElementTree import Element

from hemicycle.documents.package import integer

# The currency of formats 5 to 8 and 42 to 44 is that of the reader's computer, so none is given.
_BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    17: "mmm-yy",
    22: "yyyy-mm-dd h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((14, 15, 16, *range(27, 32), *range(34, 37), *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((18, 20, 32), "h:mm"),
    **dict.fromkeys((19, 21, 33), "h:mm:ss"),
}
_TOKEN = re.compile(r'(?is)"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]0*|.')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[0-9]+(?:\.[0-9]+)?)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=1200, rounding=ROUND_HALF_UP)


class CellFormats:
    def __init__(self, styles: Element, from_1904: bool) -> None:
        custom = {integer(one.get("numFmtId")): one.get("formatCode", "") for one in styles.findall("numFmts/numFmt")}
        codes = _BUILT_IN | custom
        self._codes = [codes.get(integer(style.get("numFmtId")), "")[:255] for style in styles.findall("cellXfs/xf")]
        self._from_1904 = from_1904

    def shown(self, value: str, style: int, *, iso: bool = False) -> str:
        """A value that its format cannot show is given as it is stored."""
        code = self._codes[style] if 0 <= style < len(self._codes) else ""
        try:
            if not iso:
                return formatted(float(value), code, self._from_1904)
            moment = datetime.fromisoformat(value).replace(tzinfo=None)
            return formatted((moment - datetime(1899, 12, 30)) / timedelta(days=1), code or "yyyy-mm-dd h:mm:ss")
        except (ValueError, ArithmeticError):
            return value

    def stored(self, value: str, style: int) -> tuple[float, str] | None:
        try:
            return behind(float(value), self._codes[style] if 0 <= style < len(self._codes) else "", self._from_1904)
        except ValueError:
            return None


def behind(number: float, code: str, from_1904: bool) -> tuple[float, str] | None:
    """A formatted number as another workbook would hold it, counting days from 1900."""
    if code in ("", "General", "@") or not isfinite(number):
        return None
    return number + 1462 * (from_1904 and is_a_moment(code) and number >= 1), code


def is_a_moment(code: str) -> bool:
    return bool(code) and any(section.calendar or section.elapsed for section in _sections(code))


@dataclass(frozen=True)
class _Section:
    """One of the parts of a format between semicolons."""

    tokens: tuple[str, ...]
    condition: tuple[str, float] | None
    calendar: str
    """Its letters that stand for parts of a date or a time."""
    elapsed: str
    """h, m or s, in a duration."""


def formatted(number: float, code: str, from_1904: bool = False) -> str:
    if code in ("", "General", "@") or not isfinite(number):
        return _general(number)
    section, signed = _section_for(number, _sections(code))
    if section.calendar or section.elapsed:
        return _moment(number, section, from_1904)
    text = " ".join(_number(abs(number), list(section.tokens)).split())
    # Red or a blank may be all that marks a value, and plain text has neither.
    if not text:
        return _general(number)
    return f"-{text}" if number < 0 and (signed or not re.search("[-−–(▼△▲]|[CD]R", text)) else text


def _general(number: float) -> str:
    """Excel keeps 15 digits, which hides the noise of binary fractions."""
    text = f"{number:.15g}"
    return f"{Decimal(text):f}" if "e" in text and 1e-10 < abs(number) < 1e21 else text.replace("e", "E")


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    sections = []
    for tokens in [group for group in groups[:3] if "@" not in group] or [["General"]]:
        conditions = [(found[1], float(found[2])) for token in tokens if (found := _CONDITION.fullmatch(token))]
        letters = "".join(token.lower() for token in tokens if token.lower() in tuple("ymdhs"))
        elapsed = [token[1].lower() for token in tokens if re.fullmatch(r"(?i)\[(h+|m+|s+)\]", token)]
        # Some writers leave a unit unquoted, as in 0.0 ms.
        calendar = "" if "#" in tokens or tokens[:1] == ["0"] else letters
        sections.append(_Section(tuple(tokens), conditions[0] if conditions else None, calendar, "".join(elapsed[:1])))
    return sections


def _section_for(number: float, sections: list[_Section]) -> tuple[_Section, bool]:
    """The section, and whether it leaves the minus sign to be added."""
    if any(section.condition for section in sections):
        for section in sections:
            if not section.condition or _COMPARE.get(section.condition[0], operator.ne)(number, section.condition[1]):
                return section, False
        return _sections("General")[0], True
    if number < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if number == 0 and len(sections) > 2 else 0], True


def _literal(token: str) -> str:
    if len(token) == 1:
        return token
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return token[1:-1] if token[0] == '"' else token[1] if token[0] == "\\" else "" if token[0] in "_*" else token


def _number(number: float, tokens: list[str]) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places or "general" in map(str.lower, tokens):
        return "".join(_general(number) if token.lower() == "general" else _literal(token) for token in tokens)
    start, end = places[0] - (tokens[places[0] - 1] == "." and places[0] > 0), places[-1] + 1
    value = Decimal(f"{number:.15g}").scaleb(2 * tokens.count("%"))
    if "/" in tokens[start:end]:
        return _fraction(value, tokens[:start], "".join(tokens[start:]))
    while tokens[end : end + 1] == [","]:
        # Each comma after the digits stands for thousands.
        value, tokens = value.scaleb(-3), tokens[:end] + tokens[end + 1 :]
    body, after = tokens[start:end], [_literal(token) for token in tokens[end:]]
    for index, token in enumerate(tokens[end:]):
        if token[:2].lower() in ("e+", "e-") and value:
            exponent = _exponent(value, body)
            value, after[index] = value.scaleb(-exponent), f"E{exponent:+0{len(token) - 1}}"
    return "".join([*map(_literal, tokens[:start]), _digits(value, body), *after])


def _exponent(value: Decimal, body: list[str]) -> int:
    width = max(1, sum(token in _DIGITS for token in body[: body.index(".") if "." in body else None]))
    return value.adjusted() // width * width


def _digits(value: Decimal, body: list[str]) -> str:
    point = body.index(".") if "." in body else len(body)
    left, right = body[:point], [token for token in body[point:] if token in _DIGITS]
    whole, _, decimals = f"{_ROUNDING.quantize(value, Decimal(1).scaleb(-len(right))):f}".partition(".")
    decimals = decimals.rstrip("0").ljust(right.count("0"), "0")
    width = len("".join(token for token in left if token in _DIGITS).lstrip("#?"))
    whole = (whole if decimals else whole.lstrip("0")).zfill(width)
    whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole) if "," in left else _masked(whole, left)
    return f"{whole}.{decimals}" if decimals else whole


def _masked(digits: str, mask: list[str]) -> str:
    """Digits fill a mask from the right, as in a telephone number."""
    shown = ""
    for token in reversed(mask):
        if token in _DIGITS:
            digits, shown = digits[:-1], digits[-1:] + shown
        else:
            shown = _literal(token) + shown
    return digits + shown


def _fraction(value: Decimal, before: list[str], mask: str) -> str:
    parts = re.fullmatch(r"(?s)(.*)/([0-9]+|[#?]+)(.*)", mask)
    if not parts:
        return _general(float(value))
    whole = int(value) if re.search(r"[0#?]\\? +[0#?]", parts[1]) else 0
    rest = Fraction(value) - whole
    denominator = integer(parts[2]) or rest.limit_denominator(10 ** len(parts[2]) - 1).denominator
    numerator = round(rest * denominator)
    if numerator % denominator:
        shown = f"{whole or ''} {numerator}/{denominator}".strip()
    else:
        shown = str(whole + numerator // denominator)
    return "".join([*map(_literal, before), shown, *map(_literal, _TOKEN.findall(parts[3]))])


def _moment(days: float, section: _Section, from_1904: bool) -> str:
    letters = section.calendar
    timed = bool(section.elapsed) or "h" in letters or "s" in letters
    dated = "y" in letters or "d" in letters or not timed
    decimals = min(section.tokens.count("0"), 3) if timed else 0
    seconds, fraction = divmod(round(abs(days) * 86400 * 10**decimals), 10**decimals)
    last = (f":{seconds % 60:02}" if "s" in letters else "") + (f".{fraction:0{decimals}}" if decimals else "")
    if section.elapsed or (not dated and "h" not in letters):
        exact = last or ("" if section.elapsed == "h" else f":{seconds % 60:02}")
        return f"{'-' * (days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}{exact}"
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}{last}"
    if not dated:
        return "-" * (days < 0) + clock
    # Excel counts a 29 February 1900.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if 0 < days < 60 else 30)
    date = (epoch + timedelta(seconds=-seconds if days < 0 else seconds)).date().isoformat()
    if timed:
        return f"{date} {clock}"
    return date if "d" in letters else date[:7] if "m" in letters else date[:4]
