"""What code can tell of two answers' meaning, whatever a judge says: that they are equal, or that they differ."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from hemicycle.rules.amounts import Amount, amount_alone, amounts_in
from hemicycle.rules.answers import code_in, position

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
