"""Fits a calibration to labelled answers, and measures it on questions that it has not seen."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import correlation, fmean

import numpy as np
from numpy.typing import NDArray

from hemicycle.core.calibration import Calibration, Figures, Identity, Scope, Stage, voters
from hemicycle.core.data import now
from hemicycle.core.errors import InputError
from hemicycle.core.request import ProtocolName
from hemicycle.lab.recorded import Record, RecordedItem
from hemicycle.lab.statistics import accuracy, calibration_error
from hemicycle.protocols.shared.calibration import scope_of
from hemicycle.rules.calibration import Labelled, decide, most_given, probabilities
from hemicycle.rules.tally import draw

Pattern = tuple[tuple[int | None, ...], int | None]
"""Each voter's camp, numbered as they first appear; and the camp that is right, if one is."""
Array = NDArray[np.float64]

_PULL_ON_WEIGHTS = 1.0
"""Towards 1, so that with few labels a calibration is close to a head count."""
_PULL_ON_NONE = 0.1
"""Towards 0. It keeps the score finite where "none of these" was never right."""
_MOST_STEPS = 100
_SETTLED = 1e-6

FOLDS = 5
LEAST_QUESTIONS = 50
"""Below it, the error of a fit on new questions grows quickly: see `benchmarks.recorded --sizes`."""
LEAST_OF_EACH = 5
"""Of questions with a wrong answer, and of those with a right one."""


def pattern_of(answers: Sequence[str | None], right: frozenset[str]) -> Pattern:
    """A judge may mark several wordings right. The one that most voters gave then stands for them."""
    votes = Counter(answer for answer in answers if answer is not None)
    camps = {answer: number for number, answer in enumerate(votes)}
    best = next((camps[answer] for answer, _ in votes.most_common() if answer in right), None)
    return tuple(None if answer is None else camps[answer] for answer in answers), best


def fit_stage(patterns: Iterable[Pattern], voters: int) -> Stage:
    problem = _Problem(Counter(patterns), voters)
    point = problem.prior
    for _ in range(_MOST_STEPS):
        step, loss = problem.newton_step(point), problem.loss(point)
        # A full step can overshoot where the probabilities are near 0 or 1.
        while problem.loss(point - step) > loss and np.abs(step).max() > _SETTLED:
            step = step / 2
        point = point - step
        if np.abs(step).max() <= _SETTLED:
            break
    *weights, none, split = (round(float(value), 4) for value in point)
    return Stage(weights=weights, none=none, split=split)


class _Problem:
    """Its arrays run over patterns, then candidates ("none of these" last), then a Stage's numbers."""

    def __init__(self, seen: Counter[Pattern], voters: int) -> None:
        self.prior: Array = np.array([1.0] * voters + [0.0, 0.0])
        self._pull = np.array([_PULL_ON_WEIGHTS] * voters + [_PULL_ON_NONE] * 2)
        self._counts = np.array(list(seen.values()), dtype=float)
        self._features = np.zeros((len(seen), voters + 1, voters + 2))
        for row, (camps, _) in enumerate(seen):
            for voter, camp in enumerate(camps):
                if camp is not None:
                    self._features[row, camp, voter] = 1
            self._features[row, voters, voters:] = 1, max(0, len(set(camps) - {None}) - 1)
        self._offered = self._features.any(axis=2)
        self._truth = np.arange(len(seen)), np.array([voters if right is None else right for _, right in seen], int)

    def loss(self, point: Array) -> float:
        return float(self._pull @ (point - self.prior) ** 2 / 2 - self._counts @ self._log_chances(point)[self._truth])

    def newton_step(self, point: Array) -> Array:
        chances = np.exp(self._log_chances(point))
        expected = np.einsum("pc,pcf->pf", chances, self._features)
        gradient = self._counts @ (expected - self._features[self._truth]) + self._pull * (point - self.prior)
        apart = self._features - expected[:, None, :]
        curvature = np.einsum("pc,pcf,pcg->fg", chances * self._counts[:, None], apart, apart) + np.diag(self._pull)
        return np.asarray(np.linalg.solve(curvature, gradient), dtype=np.float64)

    def _log_chances(self, point: Array) -> Array:
        scores = np.where(self._offered, self._features @ point, -np.inf)
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True), dtype=np.float64)


@dataclass(frozen=True)
class Fit:
    protocol: ProtocolName
    order: list[str]
    stages: list[Stage]


@dataclass(frozen=True)
class HeldOutOutcome:
    """What a fit makes of one question."""

    item: RecordedItem
    fit: Fit
    answer: str | None
    probability: float | None
    calls: int

    @property
    def right(self) -> bool:
        return self.answer in self.item.right


def calibrate(
    record: Record, name: str, min_probability: float, seed: int = 0, today: Mapping[str, Identity] | None = None
) -> Calibration:
    """`today` says which model stands behind each id, for a record that does not."""
    check_enough(record)
    whole = fit(record, record.items)
    return Calibration(
        name=name,
        protocol=record.protocol,
        models=whole.order,
        dataset=record.dataset,
        sample_size=len(record.items),
        created_at=now(),
        stages=whole.stages,
        figures=figures_of(record, list(cross_validate(record, min_probability, seed)), min_probability),
        scope=record.scope or _stated_scope(record, today or {}),
    )


def _stated_scope(record: Record, today: Mapping[str, Identity]) -> Scope:
    if record.protocol != "poll":
        raise InputError(
            f"That eval does not record who reached its verdicts, or how, so it cannot calibrate a {record.protocol}. "
            "Run the same `hemicycle eval` again, which reuses the answers that it has, or use -p poll."
        )
    labelled = [Labelled(min(item.right), item.question, item.choices) for item in record.items if item.right]
    return scope_of(labelled, today)


def check_enough(record: Record) -> None:
    items, unstored = record.items, "Nothing was stored."
    if len(items) < LEAST_QUESTIONS:
        raise InputError(
            f"Too few labelled questions to calibrate: {record.dataset} has {len(items)}, and at least "
            f"{LEAST_QUESTIONS} are needed. {unstored} Label more questions."
        )
    marks = [
        {answer in item.right for answer in _votes(record.protocol, record.models, item) if answer is not None}
        for item in items
    ]
    for right, remedy in ((True, "Check that the labels are written as the answers are"), (False, "Add harder ones")):
        if (count := sum(right in found for found in marks)) < LEAST_OF_EACH:
            raise InputError(
                f"Too few {'right' if right else 'wrong'} answers to learn from: {count} of the {len(items):,} "
                f"questions of {record.dataset} got one, and at least {LEAST_OF_EACH} must. {unstored} {remedy}."
            )


def fit(record: Record, items: Sequence[RecordedItem]) -> Fit:
    order = sorted(record.models, key=lambda model: -sum(item.answers.get(model) in item.right for item in items))
    votes = [(_votes(record.protocol, order, item), item.right) for item in items]
    if record.protocol != "poll":
        # Only a verdict that has an answer is ever given a probability.
        votes = [(answers, right) for answers, right in votes if answers[-1] is not None]
    stages = [
        fit_stage((pattern_of(answers[:count], right) for answers, right in votes), count)
        for count in voters(record.protocol, len(order))
    ]
    return Fit(record.protocol, order, stages)


def cross_validate(record: Record, min_probability: float, seed: int = 0) -> Iterator[HeldOutOutcome]:
    """The order of the models is part of the fit, so it too is chosen without the questions that test it."""
    shuffled = [record.items[at] for at in sorted(range(len(record.items)), key=lambda at: draw(seed, "fold", at))]
    for fold in range(FOLDS):
        fitted = fit(record, [item for at, item in enumerate(shuffled) if at % FOLDS != fold])
        yield from (outcome_of(fitted, item, min_probability) for item in shuffled[fold::FOLDS])


def outcome_of(fitted: Fit, item: RecordedItem, min_probability: float) -> HeldOutOutcome:
    votes = _votes(fitted.protocol, fitted.order, item)
    if fitted.protocol != "poll":
        chance = None if item.verdict is None else probabilities(fitted.stages[0], votes)[item.verdict]
        return HeldOutOutcome(item, fitted, item.verdict, chance, 0)
    asked = 0
    while (decision := decide(votes[:asked], len(votes), fitted.stages, min_probability)).more:
        asked += decision.more
    return HeldOutOutcome(item, fitted, decision.answer, decision.probability, asked)


def figures_of(record: Record, outcomes: Sequence[HeldOutOutcome], min_probability: float) -> Figures:
    measured, polled = accuracy([outcome.right for outcome in outcomes]), record.protocol == "poll"
    claims = [(one.probability, one.right) for one in outcomes if one.probability is not None]
    members = all(item.answers for item in record.items)
    best = fmean(one.item.answers.get(one.fit.order[0]) in one.item.right for one in outcomes)
    return Figures(
        folds=FOLDS,
        accuracy=measured.estimate,
        accuracy_low=measured.low,
        accuracy_high=measured.high,
        calibration_error=calibration_error([claim for claim, _ in claims], [right for _, right in claims]),
        best_member=best if members else None,
        majority=fmean(map(_majority_credit, record.items)) if members else None,
        effective_voters=effective_voters(record) if members else None,
        calls=fmean(outcome.calls for outcome in outcomes) if polled else None,
        min_probability=min_probability if polled else None,
    )


def effective_voters(record: Record) -> float | None:
    """k / (1 + (k − 1) r), r being the mean correlation of the models' correctness. It is never more than k."""
    marks = [[float(item.answers[model] in item.right) for item in record.items] for model in record.models]
    varying = [column for column in marks if len(set(column)) > 1]
    if len(varying) < 2:
        return None
    shared = fmean(correlation(one, other) for one, other in combinations(varying, 2))
    return len(marks) / (1 + (len(marks) - 1) * max(0.0, shared))


def _votes(protocol: ProtocolName, order: Sequence[str], item: RecordedItem) -> list[str | None]:
    blind = [item.answers[model] for model in order] if protocol in ("poll", "debate") else []
    return blind if protocol == "poll" else [*blind, item.verdict]


def _majority_credit(item: RecordedItem) -> float:
    """A tie earns what a draw among the tied answers would."""
    leaders = most_given(list(item.answers.values()))
    return fmean(answer in item.right for answer in leaders) if leaders else 0.0
