"""Counts a debate: the order of its seats, how far each round moved them, their votes, and the type of verdict."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hemicycle.core.debate import StopReason
from hemicycle.core.settings import Scoring, StabilityWeights
from hemicycle.core.verdict import Card, Switch, Tally, VerdictType
from hemicycle.rules.answers import equal_amounts, plainly_differ, position, wordings

Cards = Mapping[str, Card]
"""The cards of one round, by seat."""

Ballots = Sequence[Mapping[str, str]]
"""For each round from the opening, the answer of each seat that spoke."""


def draw(seed: int, *place: object) -> int:
    """A number below 2**31 that depends only on the seed and a place, on every platform and Python version."""
    digest = hashlib.sha256("/".join(map(str, (seed, *place))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def reading_order(labels: Sequence[str], reader: str, seed: int, round_number: int) -> list[str]:
    """The order in which `reader` is shown the others' cards.

    One shuffle, started after the reader's own place. Unlike separate shuffles, no two readers can share an order, and
    each card is read first by exactly one of them.
    """
    shuffled = sorted(labels, key=lambda label: draw(seed, "order", round_number, label))
    if reader not in shuffled:
        return shuffled
    own = shuffled.index(reader)
    return shuffled[own + 1 :] + shuffled[:own]


def speaking_order(labels: Sequence[str], round_number: int) -> list[str]:
    """Seats in turn, the first speaker moving on by one each round."""
    first = (round_number - 1) % len(labels)
    return [*labels[first:], *labels[:first]]


@dataclass(frozen=True)
class Stability:
    score: float
    positions_kept: float
    confidence_kept: float
    arguments_known: float
    unanimous: bool


def measure(
    rounds: Sequence[Cards], weights: StabilityWeights, language: str | None = None, dropped: Container[str] = ()
) -> Stability:
    """Compare the last round with each seat's card before it. A seat that only missed the round still dissents."""
    *earlier, latest = rounds
    before = {seat: card for cards in earlier for seat, card in cards.items()}
    pairs = [(before[seat], card) for seat, card in latest.items() if seat in before]
    kept = confidence = 0.0
    if pairs:
        kept = fmean(position(old.answer, language) == position(new.answer, language) for old, new in pairs)
        change = fmean(abs(old.confidence - new.confidence) for old, new in pairs)
        confidence = max(0.0, 1 - change / weights.confidence_span)
    heard = {position(argument) for cards in earlier for card in cards.values() for argument in card.arguments}
    made = [position(argument) in heard for card in latest.values() for argument in card.arguments]
    known = fmean(made) if made else 1.0
    score = weights.position * kept + weights.confidence * confidence + weights.arguments * known
    held = {position(card.answer, language) for seat, card in {**before, **latest}.items() if seat not in dropped}
    unanimous = len(held) == 1
    return Stability(round(score, 4), round(kept, 4), round(confidence, 4), round(known, 4), unanimous)


def settled(stability: Stability, round_number: int, threshold: float) -> StopReason | None:
    """Why another round is not needed. A split panel always gets a second, so that challenges are answered."""
    if stability.unanimous:
        return "unanimous"
    return "stable" if round_number >= 2 and stability.score >= threshold else None


class Camps:
    """Gives each answer the one wording under which it is counted."""

    def __init__(
        self,
        ballots: Ballots,
        same: Iterable[Sequence[str]] = (),
        language: str | None = None,
        *,
        question: str = "",
        chosen: str | None = None,
    ) -> None:
        """`same` holds the groups that a judge made, and `chosen` the answer that it argued for."""
        self._language = language
        self._chosen = chosen and position(chosen, language)
        self._wording = wordings((answer for ballot in ballots for answer in ballot.values()), language)
        self._groups = {key: [key] for key in self._wording}
        for equal in equal_amounts(self._wording, question, language):
            self._groups.update(dict.fromkeys(equal, equal))
        for group in same:
            self._merge([key for answer in group if (key := position(answer, language)) in self._groups])
        self._held = Counter(position(answer, language) for answer in last_answers(ballots).values())

    def _merge(self, keys: list[str]) -> None:
        for key in keys[1:]:
            ours, theirs = self._groups[keys[0]], self._groups[key]
            if ours is not theirs and not any(self._differ(a, b) for a in ours for b in theirs):
                ours.extend(theirs)
                self._groups.update(dict.fromkeys(theirs, ours))

    def _differ(self, first: str, second: str) -> bool:
        return plainly_differ(self._wording[first], self._wording[second], self._language)

    def name(self, answer: str) -> str:
        """The wording of this answer's group that the judge chose; else that most seats end on; then the shortest."""
        group = self._groups[position(answer, self._language)]
        return self._wording[min(group, key=lambda key: (key != self._chosen, -self._held[key], len(key), key))]


class NamedCamps(Camps):
    """Answers that are already grouped, each under its camp's name."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def name(self, answer: str) -> str:
        return self._names[answer]


def camps_of(answers: Sequence[str], question: str, language: str | None) -> Camps:
    """How these answers are counted when no judge groups them."""
    return Camps([{str(rank): answer for rank, answer in enumerate(answers)}], (), language, question=question)


def last_answers(ballots: Ballots) -> dict[str, str]:
    """Each seat's latest answer: one that missed the last round still holds what it said before."""
    return {seat: answer for ballot in ballots for seat, answer in ballot.items()}


def count(ballots: Ballots, camps: Camps, scoring: Scoring) -> Tally:
    held: dict[str, str] = {}
    points: dict[str, float] = defaultdict(float)
    switches = []
    for number, ballot in enumerate(ballots):
        weight = 1 / (number + 1)
        for seat, said in ballot.items():
            answer = camps.name(said)
            before = held.get(seat, answer)
            if before == answer:
                points[answer] += scoring.keep * weight
            else:
                points[before] -= scoring.leave * weight
                points[answer] += scoring.join * weight
                switches.append(Switch(participant_id=seat, round=number, from_answer=before, to_answer=answer))
            held[seat] = answer
    final = dict(Counter(held.values()).most_common())
    # Rounded before they are compared, so that the order of additions cannot break a tie.
    scores = {answer: round(score, 6) for answer, score in points.items()}
    best = max(scores[answer] for answer in final)
    return Tally(
        opening=dict(Counter(camps.name(answer) for answer in ballots[0].values()).most_common()),
        final=final,
        scores={answer: round(scores[answer], 2) for answer in sorted(scores, key=lambda answer: -scores[answer])},
        switches=switches,
        camps={answer: [seat for seat in held if held[seat] == answer] for answer in final},
        leaders=sorted(answer for answer in final if scores[answer] == best),
    )


def verdict_type(tally: Tally) -> VerdictType:
    votes = sum(tally.final.values())
    if votes == 1:
        return "unopposed"
    if len(tally.final) == 1:
        return "consensus"
    return "consensus_partiel" if 2 * max(tally.final.values()) > votes else "dissensus"


def overrules(answer: str | None, tally: Tally) -> bool:
    """Whether an answer goes against the count. Choosing in a tie, or leaving it, does not."""
    return len(tally.leaders) == 1 if answer is None else answer not in tally.leaders
