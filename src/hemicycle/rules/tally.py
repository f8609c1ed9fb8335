"""Counts a debate: votes, switches, trajectory scores and the type of verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from hemicycle.core.settings import Scoring
from hemicycle.core.verdict import Switch, Tally, VerdictType
from hemicycle.rules.answers import position, wordings
from hemicycle.rules.meaning import equal_amounts, plainly_differ

Ballots = Sequence[Mapping[str, str]]
"""For each round from the opening, the answer of each seat that spoke."""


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
