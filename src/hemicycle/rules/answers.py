"""When two answers are the same position, and what code can tell of their figures and their meaning."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from hemicycle.core.text import normalised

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

_SAME_CHARACTERS = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "−": "-", "–": "-", "‐": "-", "‑": "-", "\u200b": "", "\ufeff": ""}
    | {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
)
_WRAPPERS = (("**", "**"), ("*", "*"), ("`", "`"), ('"', '"'), ("'", "'"), ("«", "»"), ("「", "」"))
# Matched on the reversed text, so that it is tried in one place only. "5!" is a factorial, and "cd .." a path.
_CLOSING_MARKS = re.compile(r"\A(?>[\s,;:。…]|\.{3,}+|\.(?!\.?[ /])|!(?!\d))++")
_PIECE = re.compile(r"[^\s\[{]*+(?:\[[^\[\]]{2,200}\]|\{[^{}]{1,200}\})|(?<!\S)'[^']{1,200}'(?!\w)|\S+")
# An option, a path, a variable, a format, a literal, a call, an assignment or an identifier.
_CODE = re.compile(r"^[`(]?(?:--?[A-Za-z]|[~.]*/\w|[$%][A-Za-z]|'.+'$|[a-z]{2,}[A-Z][a-z])|[\[\]{}=\\|]|\w\(\S|\w_\w")
# A lone letter after "a" is an option, as in "A and B": the article goes only before a word that is no conjunction.
_ARTICLE = re.compile(r"^(?:(?:the|an?|le|la|les|une?) (?!(?:and|or|et|ou|is|est|then|puis)\b)|l')(?=[^\W\d_]{2})")
_DECIMAL_COMMA_LANGUAGES = re.compile(r"(fr|de|es|it|pt|nl|ru|pl|tr|sv|da|fi|cs|ro|uk|el|hu|no|nb|id|vi)\b")
_NUMBER = re.compile(r"(?<![\w.,])(?:\d{1,3}(?: \d{3})+(?!\d)|\d+)(?:[.,]\d+)*")
# Units that differ from another only by case: Mb and MB, mW and MW.
_CASED_UNIT = re.compile(r"(?<=\d)\s?(?:[KMGT]i?b|m(?:[WVAJ]|Wh|Hz|Pa)|M)\b")

YES_AND_NO = (("yes", "no"), ("true", "false"), ("oui", "non"), ("vrai", "faux"))
POLARITY = {word: plain for pair in YES_AND_NO for word, plain in zip(pair, YES_AND_NO[0], strict=True)}
_DENIAL = re.compile(r"\b(?:(?:do|does) not|don't|doesn't|not|never|ne|pas|jamais) |\bn'|(?<=can)not\b|n't\b")
_NUMBERED = r"(?:versions?|releases?|sections?|clauses?|articles?|paragraphe?s?|chapters?|chapitres?)\b"
_ASKS_FOR_A_NUMBERING = re.compile(
    r"\bwhich\b(?! (?:amount|price|rate|value|figure|is)\b)"
    rf"|\b(?:what|quel(?:le)?s?)\b(?: \S+){{0,4}} {_NUMBERED}(?! \d)"
    rf"|\b{_NUMBERED} number",
    re.IGNORECASE,
)
_QUALIFIERS = [
    [re.compile(pattern) for pattern in rivals]
    for rivals in (
        (
            r"(?:per |a |par |/ ?)(?:hour|heure)\b|hourly",
            r"(?:per |a |par |/ ?)(?:day|jour)\b|daily",
            r"(?:per |a |par |/ ?)(?:week|semaine)\b|weekly",
            r"(?:per |a |par |/ ?)(?:month|mois)\b|monthly|mensuel",
            r"(?:per |a |par |/ ?)(?:year|annum|an)\b|yearly|annual|annuel",
        ),
        (
            r"(?<![-=])[>≥]|(?<!no )(?<!not )more than|at least|au moins|(?<!pas )plus de",
            r"[<≤]|(?<!no )(?<!not )(?:less|fewer) than|at most|up to|au plus|(?<!pas )moins de",
        ),
    )
]
"""In each list, an answer that has one cannot mean the same as an answer that has only another."""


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


@lru_cache(maxsize=1024)
def position(answer: str, language: str | None = None) -> str:
    """The form under which an answer is compared and counted."""
    # NFKC would also turn 10² into 102.
    text = re.sub("‘([^‘’]*)’", r'"\1"', normalised("NFC", answer)).translate(_SAME_CHARACTERS)
    text = " ".join(text.split())
    bare = _unwrapped(text)
    if f"'{bare}'" not in text:
        bare = _PIECE.sub(lambda piece: _folded(piece[0]), _CASED_UNIT.sub(r"\g<0>_", bare))
    bare = _ARTICLE.sub("", bare)
    decimal_comma = has_decimal_comma(language)
    bare = _NUMBER.sub(lambda number: _plain_number(number[0], decimal_comma), bare)
    return re.sub(r"(?<=\d) (?=[%€$°])", "", bare) or text


def has_decimal_comma(language: str | None) -> bool:
    return bool(_DECIMAL_COMMA_LANGUAGES.match(language or ""))


def code_in(text: str) -> set[str]:
    """The pieces in which a capital or a dot changes the meaning."""
    pieces = (piece.strip("`,;") for piece in _PIECE.findall(text))
    return {piece for piece in pieces if _CODE.search(piece) or piece in (".", "..")}


def _folded(piece: str) -> str:
    return piece if _CODE.search(piece) else piece.casefold()


@lru_cache(maxsize=1024)
def _unwrapped(text: str) -> str:
    before = None
    while text != before:
        before = text
        text = _CLOSING_MARKS.sub("", text[::-1])[::-1].strip()
        for left, right in _WRAPPERS:
            inner = text[len(left) : -len(right)]
            if text.startswith(left) and text.endswith(right) and inner and right not in inner:
                text = inner.strip()
    return text


def _plain_number(text: str, decimal_comma: bool) -> str:
    text = text.replace(" ", "")
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+,\d+", text):
        text = text.replace(".", "").replace(",", ".")
    elif re.fullmatch(r"\d+,\d+", text) and decimal_comma:
        # "1,000" is more often a thousand written the English way than 1 with three zero decimals.
        text = text.replace(",", "" if re.fullmatch(r"[1-9]\d{0,2},000", text) else ".")
    elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    # Only an all-zero fraction goes: 3.10 and 3.1 are different versions.
    return re.sub(r"^(\d+)\.0{1,2}$", r"\1", text)


def find(answer: str, among: Iterable[str], language: str | None = None) -> str | None:
    """The wording in `among` that is the same position as `answer`."""
    wanted = position(answer, language)
    return next((known for known in among if position(known, language) == wanted), None)


def on_the_table(answers: Iterable[str], language: str | None = None) -> list[str]:
    """One wording for each position, in an order that says nothing about who holds it, or how many."""
    return [wording for _, wording in sorted(wordings(answers, language).items())]


def wordings(answers: Iterable[str], language: str | None = None) -> dict[str, str]:
    """For each position, the tidiest way in which it was written."""
    found: dict[str, str] = {}
    for answer in sorted(
        answers, key=lambda answer: (answer != _unwrapped(answer), answer[:1].islower(), answer.isupper())
    ):
        found.setdefault(position(answer, language), answer)
    return found


def asks_for_a_numbering(question: str) -> bool:
    """To "Which version?", 3.1 and 3.10 are two answers."""
    return bool(_ASKS_FOR_A_NUMBERING.search(question))


def equal_amounts(keys: Iterable[str], question: str, language: str | None) -> list[list[str]]:
    """The positions that are one amount. A bare figure joins those that give a unit, if they agree on it."""
    numbering = asks_for_a_numbering(question)
    # 3/4 and 6/8 may be two time signatures, which is for a judge to say.
    alone = {key: one for key in keys if "/" not in key and (one := amount_alone(key, language))}
    amounts = {key: one for key, one in alone.items() if not (numbering and one.may_be_a_version)}
    groups: dict[tuple[str, Fraction | None], list[str]] = defaultdict(list)
    for key, amount in amounts.items():
        meant = {one.measure for one in amounts.values() if one.unit and one.value == amount.value}
        groups[meant.pop() if len(meant) == 1 else amount.measure].append(key)
    return list(groups.values())


def plainly_differ(first: str, second: str, language: str | None = None) -> bool:
    """Whether two answers cannot mean the same: other figures, other code, a yes and a no, or a denial."""
    ours, theirs = position(first, language), position(second, language)
    if ours == theirs:
        return False
    return (
        {POLARITY.get(re.split(r"[,.:;]| - ", key)[0].strip()) for key in (ours, theirs)} == {"yes", "no"}
        or _one_denies_the_other(ours, theirs)
        or _code_differs(ours, theirs)
        or _options_differ(ours, theirs)
        or _qualifiers_differ(ours, theirs)
        or _figures_change_places(ours, theirs, language)
        or (_contradicts(ours, theirs, language) and _contradicts(theirs, ours, language))
    )


def _one_denies_the_other(ours: str, theirs: str) -> bool:
    return _DENIAL.sub("", ours) == _DENIAL.sub("", theirs) and bool(_DENIAL.search(ours)) != bool(
        _DENIAL.search(theirs)
    )


def _code_differs(ours: str, theirs: str) -> bool:
    def blurred(pieces: Iterable[str]) -> set[str]:
        return {piece.casefold().rstrip(". ") for piece in pieces}

    mine, others = code_in(ours), code_in(theirs)
    return len(blurred([ours, theirs])) == 1 or bool(blurred(mine - others) & blurred(others - mine))


def _options_differ(ours: str, theirs: str) -> bool:
    """One command with other options. A short option may stand for a long one."""
    return any(
        re.sub(option, "-", ours) == re.sub(option, "-", theirs)
        and sorted("".join(re.findall(option, ours))) != sorted("".join(re.findall(option, theirs)))
        for option in (r"(?<!\S)--\w\S*", r"(?<!\S)-[A-Za-z]+\b")
    )


def _qualifiers_differ(ours: str, theirs: str) -> bool:
    for rivals in _QUALIFIERS if re.search(r"\d", ours) and re.search(r"\d", theirs) else ():
        mine, others = ({rival for rival in rivals if rival.search(key)} for key in (ours, theirs))
        if mine and others and not mine & others:
            return True
    return False


def _figures_change_places(ours: str, theirs: str, language: str | None) -> bool:
    """The same words around other figures, as in two dates."""
    mine, others = amounts_in(ours, language), amounts_in(theirs, language)
    alike = len(mine) == len(others) and re.sub(r"\d+", "0", ours) == re.sub(r"\d+", "0", theirs)
    return alike and "/" not in ours and not all(map(_same, mine, others))


def _contradicts(ours: str, theirs: str, language: str | None) -> bool:
    """Whether one of our figures is missing from their figures of its kind. A bare figure is of any kind."""
    alone = [amount_alone(key, language) for key in (ours, theirs)]
    bare = all(alone) or any(one and not one.unit for one in alone)
    others = amounts_in(theirs, language)
    for amount in amounts_in(ours, language):
        rivals = [other for other in others if bare or other.kind == amount.kind]
        if rivals and not any(_same(amount, other) for other in rivals):
            return True
    return False


def _same(first: Amount, second: Amount) -> bool:
    if first.value is None or second.value is None:
        return first.figure == second.figure
    if first.unit and second.unit:
        return first.measure == second.measure
    if first.may_be_a_version and second.may_be_a_version and first.figure.rstrip("0") == second.figure.rstrip("0"):
        return first.value == second.value and first.figure == second.figure
    return first.value == second.value or first.measure[1] == second.measure[1]
