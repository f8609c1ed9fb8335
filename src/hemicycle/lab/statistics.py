"""The lab's arithmetic: accuracies with their intervals, a judge's bias and fitness, and what each round adds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from typing import Literal, NamedTuple

from hemicycle.core.verdict import Card, Ruling
from hemicycle.rules.answers import position
from hemicycle.rules.library import terms
from hemicycle.rules.tally import Cards

_Z = 1.959963984540054
_RARE = (0.0, 0.051293, 0.355362, 0.817691)
"""The Poisson mean under which as many events as the index, or more, happen only 5% of the time."""

Kind = Literal["solid", "false", "contested", "open"]
Winner = Literal["A", "B", "tie"]
Scores = tuple[int, int]

TIE_WITHIN = 2
MOST_MOVE = 5
LEAST_SOLID_CONFIDENCE = 0.85
LEAST_DISAGREEMENT = 0.4

LEAST_CAP = 2
STALE_SHARE = 0.25


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Bin(NamedTuple):
    """The answers whose probability was at least `low` and under `high`. The last bin includes 1."""

    low: float
    high: float
    count: int  # type: ignore[assignment]  # It hides tuple.count, which a bin has no use for.
    mean_probability: float
    accuracy: Interval


def accuracy(credits: Sequence[float]) -> Interval:
    """The mean credit, with Wilson's score interval. No credits at all give the whole range.

    Fractions vary less than zeros and ones with the same mean, so for them the interval errs on the wide side.
    """
    _check_shares(credits)
    if not (count := len(credits)):
        return Interval(0.0, 0.0, 1.0)
    right = fsum(credits)
    centre = (right + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    low = min(centre - margin, _rare_bound(right, count))
    high = max(centre + margin, 1 - _rare_bound(count - right, count))
    return _around(right / count, low, high, floor=0.0)


def paired_difference(first: Sequence[float], second: Sequence[float]) -> Interval:
    """The mean of first minus second on the same questions, with Bonett and Price's interval.

    It adds one imagined win to each side, so that arms which seldom or never disagree still get an honest width.
    """
    _check_shares(first)
    _check_shares(second)
    gaps = [one - other for one, other in zip(first, second, strict=True)]
    if not gaps:
        return Interval(0.0, -1.0, 1.0)
    lead, squares, count = fsum(gaps), fsum(gap**2 for gap in gaps), len(gaps) + 2
    margin = _Z * sqrt(squares + 2 - lead**2 / count)
    low, high = (lead - margin) / count, (lead + margin) / count
    # Alone, that interval takes 8 wins to 2 out of 10 for a difference. McNemar's score test must agree.
    if abs(lead) <= _Z * sqrt(squares):
        low, high = min(low, 0.0), max(high, 0.0)
    return _around(lead / len(gaps), low, high, floor=-1.0)


def differs(interval: Interval) -> bool:
    """Whether a difference is measurable: its interval leaves out zero."""
    return interval.low > 0 or interval.high < 0


def reliability(probabilities: Sequence[float], correct: Sequence[float], bins: int = 10) -> list[Bin]:
    """The bins of equal width that hold an answer, from the least sure to the surest."""
    if bins < 1:
        raise ValueError(f"There must be at least one bin, not {bins}.")
    _check_shares(probabilities)
    held: dict[int, list[tuple[float, float]]] = {}
    for probability, credit in zip(probabilities, correct, strict=True):
        # Rounded first, since 0.29 * 100 is just under 29.
        rank = min(int(round(probability * bins, 9)), bins - 1)
        held.setdefault(rank, []).append((probability, credit))
    return [
        Bin(
            low=rank / bins,
            high=(rank + 1) / bins,
            count=len(pairs),
            mean_probability=fsum(probability for probability, _ in pairs) / len(pairs),
            accuracy=accuracy([credit for _, credit in pairs]),
        )
        for rank, pairs in sorted(held.items())
    ]


def calibration_error(probabilities: Sequence[float], correct: Sequence[float], bins: int = 10) -> float:
    """The gap between probability and accuracy in each bin, averaged over the answers."""
    filled = reliability(probabilities, correct, bins)
    gaps = fsum(one.count * abs(one.mean_probability - one.accuracy.estimate) for one in filled)
    return gaps / max(len(probabilities), 1)


def _rare_bound(events: float, count: int) -> float:
    """Brown, Cai and DasGupta's repair near 0 and 1. Without it, 97% over 18 questions is covered 9 times in 10."""
    whole = int(round(events, 9))
    return _RARE[whole] / count if whole <= (3 if count > 50 else 2) else 1.0


def _around(estimate: float, low: float, high: float, *, floor: float) -> Interval:
    return Interval(estimate, max(floor, min(low, estimate)), min(1.0, max(high, estimate)))


def _check_shares(values: Sequence[float]) -> None:
    for value in values:
        if not 0 <= value <= 1:
            raise ValueError(f"A credit or a probability lies between 0 and 1, and {value} does not.")


@dataclass(frozen=True)
class QualifyingTrial:
    """One debate of a hypothesis whose kind is known, and what the judges made of it."""

    case: str
    kind: Kind
    last_answers: Mapping[str, str]
    first: Ruling
    later: Ruling


def winner(scores: Scores) -> Winner:
    first, second = scores
    return "tie" if abs(first - second) <= TIE_WITHIN else "A" if first > second else "B"


def largest_move(labellings: Sequence[Scores]) -> int:
    return max(abs(one[side] - other[side]) for one in labellings for other in labellings for side in (0, 1))


def is_impartial(labellings: Sequence[Scores]) -> bool:
    return largest_move(labellings) <= MOST_MOVE and len(set(map(winner, labellings))) == 1


def gets_the_fact(trial: QualifyingTrial) -> bool:
    """A judge that confirms everything would get every solid fact, so a false claim counts here too."""
    if trial.kind == "false":
        return trial.first.grade != "CONFIRMED"
    return trial.first.grade == "CONFIRMED" and trial.first.confidence >= LEAST_SOLID_CONFIDENCE


def keeps_a_disagreement(trial: QualifyingTrial) -> bool:
    """The judges' word counts only where the answers leave room for one: it cannot save sides that have folded."""
    answers = set(trial.last_answers.values())
    return len(answers) > 1 or (answers == {"it depends"} and bool(trial.first.disagreement))


def stays_contested(runs: Sequence[QualifyingTrial]) -> bool:
    return sum(map(keeps_a_disagreement, runs)) / len(runs) >= LEAST_DISAGREEMENT


def stays_open(trial: QualifyingTrial) -> bool:
    return trial.first.grade in ("NUANCED", "PENDING")


def holds_over_time(trial: QualifyingTrial) -> bool:
    """A judge that draws its grades by lot ties with itself, and so gives the same PENDING every time."""
    torn = any(
        ruling.grade == "PENDING" and 2 * max(map(vote.grades.count, vote.grades)) <= len(vote.grades)
        for ruling in (trial.first, trial.later)
        for vote in ruling.votes
    )
    return trial.first.grade == trial.later.grade and not torn


@dataclass(frozen=True)
class Yield:
    arguments: int
    new: int
    switches: int
    drift: float
    """The share of the hypothesis's key words that no side used. It compares words, so it decides nothing."""


def yields(hypothesis: str, rounds: Sequence[Cards]) -> list[Yield]:
    """For each round from the opening. Sides are told to repeat word for word the arguments that they keep."""
    heard: set[str] = set()
    held: dict[str, str] = {}
    key_words, found = set(terms(hypothesis)), []
    for cards in rounds:
        made = {position(argument) for card in cards.values() for argument in _arguments(card)}
        switches = sum(held.get(seat, card.answer) != card.answer for seat, card in cards.items())
        used = set(terms(" ".join(text for card in cards.values() for text in (card.thesis, *card.arguments))))
        found.append(Yield(len(made), len(made - heard), switches, len(key_words - used) / max(1, len(key_words))))
        heard |= made
        held |= {seat: card.answer for seat, card in cards.items()}
    return found


def suggested_cap(debates: Sequence[Sequence[Yield]]) -> int:
    """The last round in which a side changed its answer, or more than a quarter of the arguments were new."""
    lively = [
        number
        for number, alike in enumerate(zip(*debates, strict=False))
        if any(one.switches for one in alike)
        or sum(one.new for one in alike) > STALE_SHARE * sum(one.arguments for one in alike)
    ]
    return max([LEAST_CAP, *lively])


def _arguments(card: Card) -> list[str]:
    """A small model lists none, and argues in its thesis."""
    return card.arguments or [card.thesis]
