"""Reads the figures in an answer, with their scale and unit. It works on an answer's `position`."""

import re
from dataclasses import dataclass
from fractions import Fraction

from hemicycle.rules.answers import has_decimal_comma

_SPELLED = {
    word: first + step * rank
    for words, first, step in (
        ("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen", 0, 1),
        ("sixteen seventeen eighteen nineteen", 16, 1),
        ("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
        ("zéro un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize", 0, 1),
        ("vingt trente quarante cinquante soixante", 20, 10),
    )
    for rank, word in enumerate(words.split())
}
# `position` writes a capital M as "m_".
_SCALES = {"k": 3, "thousand": 3, "mille": 3, "m_": 6, "million": 6, "mn": 6} | dict.fromkeys(
    ("b", "bn", "md", "billion", "milliard"), 9
)
_SCALES_OF_MONEY = {"m": 6, "mm": 6}
_UNITS = {
    name: (kind, Fraction(size))
    for kind, sizes in {
        "$": {"$ usd dollar": "1", "cent": "1/100"},
        "€": {"€ eur euro": "1"},
        "£": {"£ gbp": "1"},
        "¥": {"¥ jpy yen": "1"},
        **{code: {code: "1"} for code in ("chf", "cad", "aud", "cny", "inr")},
        "bytes": {"byte octet": "1", "kb ko": "1e3", "mb": "1e6", "gb": "1e9", "tb": "1e12"},
        "litres": {"ml": "1/1000", "cl": "1/100", "l litre liter": "1"},
        "share": {"% percent pourcent": "1/100"},
        "seconds": {
            "ms millisecond milliseconde": "1/1000",
            "s sec second seconde": "1",
            "min minute": "60",
            "h hr hour heure": "3600",
            "day jour": "86400",
            "week semaine": "604800",
        },
        "months": {"month mois": "1", "year an année": "12"},
        "metres": {"mm": "1/1000", "cm": "1/100", "m metre meter mètre": "1", "km kilometre kilometer": "1000"}
        | {"inch inche": "0.0254", "ft foot feet": "0.3048", "mi mile": "1609.344"},
        "grams": {"mg": "1/1000", "g gram gramme": "1", "kg kilogram kilo": "1000", "tonne": "1e6", "lb": "453.59237"},
    }.items()
    for names, size in sizes.items()
    for name in names.split()
}
_CURRENCIES = ("$", "€", "£", "¥", "chf", "cad", "aud", "cny", "inr")
_MONEY = re.compile(r"[$€£¥]|\b(?:usd|eur|gbp|dollars?|euros?)\b")
_FIGURE = r"(?:\d+(?:[.,']\d+)*|(?<!\.)\.\d+)(?:e[-+]?\d{1,3}(?!\d))?"
_AMOUNT = re.compile(
    rf"(?<![\w^])(?P<minus>-(?=[$€£¥]? ?[\d.]))?(?P<currency>[$€£¥]|usd|eur|gbp|chf|cad|aud)?"
    r"(?(minus) ?|(?(currency) ?))"
    rf"(?P<inner_minus>(?<=[$€£¥])-)?(?P<figure>{_FIGURE})(?: ?/ ?(?P<under>\d+))?"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES | _SCALES_OF_MONEY)})s?\b)?"
    rf"(?:[ -]?(?:d'|de )?(?P<unit>{'|'.join(map(re.escape, _UNITS))})s?(?!\w))?"
)
_IN_WORDS = re.compile(
    rf"(?<![\w-])(?<!hundred )(?<!and )(?<!cent )({'|'.join(_SPELLED)})(?:[ -]({'|'.join(_SPELLED)}))?"
    rf"(?=$|[ -](?:{'|'.join(name for name in _UNITS if len(name) > 2)})s?\b)"
)
_NAMES_A_THING = re.compile(r"(?<!\w)(?!(?:about|around|roughly|approximately|environ|is|est|of|de) )[^\W\d]+ $")
_MOST_CHARACTERS = 400


@dataclass(frozen=True)
class Amount:
    figure: str
    value: Fraction | None
    """With its scale. None for what is no number, such as 3.10.1."""
    unit: str = ""
    """Empty unless it is a known one."""
    may_be_a_version: bool = False
    """It stands alone or after a name, as in Python 3.10, so that a closing zero may matter."""

    @property
    def kind(self) -> str:
        """Amounts of one kind can contradict each other."""
        base = _UNITS[self.unit][0] if self.unit else ""
        return "money" if base in _CURRENCIES else "time" if base in ("seconds", "months") else base

    @property
    def measure(self) -> tuple[str, Fraction | None]:
        """In the unit that it shares with those that it converts to exactly."""
        base, size = _UNITS.get(self.unit, ("", Fraction(1)))
        return base, None if self.value is None else self.value * size


def amounts_in(key: str, language: str | None) -> list[Amount]:
    key = _IN_WORDS.sub(_in_figures, key)
    money = bool(_MONEY.search(key))
    return [_amount(found, has_decimal_comma(language), money) for found in _AMOUNT.finditer(key)]


def amount_alone(key: str, language: str | None) -> Amount | None:
    """The amount, if the answer says nothing else."""
    amounts = amounts_in(key, language) if _AMOUNT.fullmatch(key.removeprefix("+")) else []
    return amounts[0] if amounts and amounts[0].value is not None else None


def _in_figures(found: re.Match[str]) -> str:
    """A word that ends a sentence, as in "the second one", is left as it is."""
    if found.end() == len(found.string) and found.start():
        return found[0]
    first, second = _SPELLED[found[1]], _SPELLED.get(found[2], 0)
    return str(first + second) if not second or (first >= 10 and first % 10 == 0) else found[0]


def _amount(found: re.Match[str], decimal_comma: bool, money: bool) -> Amount:
    scale, unit = found["scale"] or "", found["currency"] or found["unit"] or ""
    if scale in _SCALES_OF_MONEY and not money:
        scale, unit = "", scale if scale in _UNITS else ""
    figure = found["figure"].replace("'", "")
    # With a leading zero it is a code, such as a postal one.
    if len(found[0]) > _MOST_CHARACTERS or re.fullmatch(r"0\d{3,}", figure):
        return Amount(figure, None, unit)
    # Where the comma is decimal, "57,500" is still thousands: nobody pads to three decimals, nor prices in them.
    thousands = decimal_comma and (money or figure.endswith("0")) and not scale
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})" + ("+" if thousands else "{2,}"), figure):
        figure = figure.replace(".", "")
    try:
        value = Fraction(figure.replace(",", ".")) / int(found["under"] or 1)
    except (ValueError, ZeroDivisionError):
        return Amount(figure, None, unit)
    named = found[0] == found.string or bool(
        _NAMES_A_THING.search(found.string[max(0, found.start() - 30) : found.start()])
    )
    sign = -1 if found["minus"] or found["inner_minus"] else 1
    return Amount(
        figure, sign * value * 10 ** (_SCALES | _SCALES_OF_MONEY).get(scale, 0), unit, named and not (unit or scale)
    )
