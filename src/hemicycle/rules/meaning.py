"""What code can tell of two answers' meaning, whatever a judge says: that they are equal, or that they differ."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from hemicycle.rules.amounts import Amount, amount_alone, amounts_in
from hemicycle.rules.answers import code_in, position

_POLARITY = dict.fromkeys(("yes", "oui", "true", "vrai"), True) | dict.fromkeys(("no", "non", "false", "faux"), False)
_DENIAL = re.compile(r"\b(?:(?:do|does) not|don't|doesn't|not|never|ne|pas|jamais) |\bn'|(?<=can)not\b|n't\b")
_NUMBERED = r"(?:versions?|releases?|sections?|clauses?|articles?|paragraphe?s?|chapters?|chapitres?)\b"
_ASKS_FOR_A_NUMBERING = re.compile(
    rf"\b(?:which|what|quel(?:le)?s?)\b(?: \S+){{0,4}} {_NUMBERED}|\b{_NUMBERED} number", re.IGNORECASE
)


def equal_amounts(keys: Iterable[str], question: str, language: str | None) -> list[list[str]]:
    """The positions that are one amount. A bare figure joins those that give a unit, if they agree on it."""
    # To "Which version?", 3.1 and 3.10 are two answers.
    numbering = _ASKS_FOR_A_NUMBERING.search(question)
    amounts = {key: one for key in keys if (one := amount_alone(key, language)) and (one.unit or not numbering)}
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
        {_POLARITY.get(re.split(r"[,.:;]| - ", key)[0].strip()) for key in (ours, theirs)} == {True, False}
        or _one_denies_the_other(ours, theirs)
        or _code_differs(ours, theirs)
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


def _contradicts(ours: str, theirs: str, language: str | None) -> bool:
    """Whether one of our figures is missing from their figures of its kind. A bare figure is of any kind."""
    bare = any((alone := amount_alone(key, language)) and not alone.unit for key in (ours, theirs))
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
    if not (first.unit or second.unit) and first.figure.rstrip("0") == second.figure.rstrip("0"):
        # With no unit, 3.1 and 3.10 may be versions.
        return first.value == second.value and first.figure == second.figure
    return first.value == second.value or first.measure[1] == second.measure[1]
