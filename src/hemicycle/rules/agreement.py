"""Krippendorff's alpha: how far models agree over many questions, beyond what chance would give."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import pvariance
from typing import Any


def alpha(units: Iterable[Sequence[Hashable]], *, interval: bool = False) -> float | None:
    """Each unit has the answers to one question. On an `interval` scale they are numbers, and near is better than far.

    1 is full agreement and 0 is chance. It is None where all the answers are the same, since chance then explains all.
    """
    paired = [unit for unit in units if len(unit) > 1]
    pooled = [answer for unit in paired for answer in unit]
    distance = _squared_gaps if interval else _unequal_pairs
    if not pooled or not (expected := distance(pooled) / (len(pooled) - 1)):
        return None
    return 1 - sum(distance(unit) / (len(unit) - 1) for unit in paired) / expected


def _unequal_pairs(answers: Sequence[Any]) -> float:
    return len(answers) ** 2 - sum(times**2 for times in Counter(answers).values())


def _squared_gaps(answers: Sequence[Any]) -> float:
    return float(2 * len(answers) ** 2 * pvariance(answers))
