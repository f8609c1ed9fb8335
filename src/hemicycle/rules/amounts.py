"""Reads the figures in an answer, with their scale and unit. It works on an answer's `position`."""

import re
from dataclasses import dataclass
from fractions import Fraction

from hemicycle.rules.answers import has_decimal_comma

SPELLED = {
    word: number
    for words in (
        "zero one two three four five six seven eight nine ten eleven twelve",
        "zéro un deux trois quatre cinq six sept huit neuf dix onze douze",
    )
    for number, word in enumerate(words.split())
} | {"fifteen": 15, "quinze": 15, "twenty": 20, "vingt": 20, "thirty": 30, "trente": 30, "sixty": 60, "ninety": 90}
# `position` writes a capital M as "m_".
_SCALES = {"k": 3, "thousand": 3, "mille": 3, "m_": 6, "million": 6, "bn": 9, "billion": 9, "milliard": 9}
_SCALES_OF_MONEY = {"m": 6, "mn": 6, "b": 9, "md": 9}
_UNITS = {
    name: (kind, Fraction(size))
    for kind, sizes in {
        "$": {"$ usd dollar": "1", "cent": "1/100"},
        "€": {"€ eur euro": "1"},
        "£": {"£ gbp": "1"},
        "¥": {"¥ jpy yen": "1"},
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
        "metres": {"mm": "1/1000", "cm": "1/100", "m metre meter mètre": "1", "km kilometre kilometer": "1000"},
        "grams": {"mg": "1/1000", "g gram gramme": "1", "kg kilogram kilo": "1000", "tonne": "1000000"},
    }.items()
    for names, size in sizes.items()
    for name in names.split()
}
_CURRENCIES = "$€£¥"
_MONEY = re.compile(r"[$€£¥]|\b(?:usd|eur|gbp|dollars?|euros?)\b")
_FIGURE = r"(?:\d+(?:[.,']\d+)*|(?<!\.)\.\d+)(?:e[-+]?\d{1,3}(?!\d))?"
_AMOUNT = re.compile(
    rf"(?<![\w^])(?P<minus>-(?=[$€£¥]? ?[\d.]))?(?P<currency>[$€£¥]|usd|eur|gbp)?(?(minus) ?|(?(currency) ?))"
    rf"(?P<inner_minus>(?<=[$€£¥])-)?(?P<figure>{_FIGURE})(?: ?/ ?(?P<under>\d+))?"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES | _SCALES_OF_MONEY)})s?\b)?"
    rf"(?:[ -]?(?:d'|de )?(?P<unit>{'|'.join(map(re.escape, _UNITS))})s?(?!\w))?"
)
_MOST_CHARACTERS = 400


@dataclass(frozen=True)
class Amount:
    figure: str
    value: Fraction | None
    """With its scale. None for what is no number, such as 3.10.1."""
    unit: str = ""
    """Empty unless it is a known one."""

    @property
    def kind(self) -> str:
        """Amounts of one kind can contradict each other."""
        base = _UNITS[self.unit][0] if self.unit else ""
        return "money" if base and base in _CURRENCIES else "time" if base in ("seconds", "months") else base

    @property
    def measure(self) -> tuple[str, Fraction | None]:
        """In the unit that it shares with those that it converts to exactly."""
        base, size = _UNITS.get(self.unit, ("", Fraction(1)))
        return base, None if self.value is None else self.value * size


def amounts_in(key: str, language: str | None) -> list[Amount]:
    word, _, unit = key.partition(" ")
    if word in SPELLED and (not unit or unit in _UNITS or unit.removesuffix("s") in _UNITS):
        key = f"{SPELLED[word]} {unit}"
    money = bool(_MONEY.search(key))
    return [_amount(found, has_decimal_comma(language), money) for found in _AMOUNT.finditer(key)]


def amount_alone(key: str, language: str | None) -> Amount | None:
    """The amount, if the answer says nothing else."""
    amounts = amounts_in(key, language) if _AMOUNT.fullmatch(key.removeprefix("+")) else []
    return amounts[0] if amounts and amounts[0].value is not None else None


def _amount(found: re.Match[str], decimal_comma: bool, money: bool) -> Amount:
    scale, unit = found["scale"] or "", found["currency"] or found["unit"] or ""
    if scale in _SCALES_OF_MONEY and not money:
        scale, unit = "", scale if scale in _UNITS else ""
    figure = found["figure"].replace("'", "")
    if len(found[0]) > _MOST_CHARACTERS:
        return Amount(figure, None, unit)
    # Where the comma is decimal, "57,500" is still thousands: nobody pads to three decimals, nor prices in them.
    thousands = decimal_comma and (money or figure.endswith("0")) and not scale
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})" + ("+" if thousands else "{2,}"), figure):
        figure = figure.replace(".", "")
    try:
        value = Fraction(figure.replace(",", ".")) / int(found["under"] or 1)
    except (ValueError, ZeroDivisionError):
        return Amount(figure, None, unit)
    sign = -1 if found["minus"] or found["inner_minus"] else 1
    return Amount(figure, sign * value * 10 ** (_SCALES | _SCALES_OF_MONEY).get(scale, 0), unit)
