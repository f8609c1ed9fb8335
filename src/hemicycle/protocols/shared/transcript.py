"""What has been said so far, and how a prompt shows it, at several levels of detail."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, TypeVar

from hemicycle.core.details import Rank
from hemicycle.core.locale import name_of
from hemicycle.core.plan import EarlierDebate, Plan, Seat
from hemicycle.core.source import Evidence
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Card, Opinion
from hemicycle.protocols.shared.briefing import Briefing, Shown, room_of
from hemicycle.rules.tally import reading_order

S = TypeVar("S", Card, Opinion)


@dataclass(frozen=True)
class Said:
    seat: Seat
    round: int
    card: Card


@dataclass(frozen=True)
class Clarification:
    """The user's answer to the questions of a round."""

    round: int
    questions: list[str]
    answer: str


@dataclass
class Transcript:
    said: list[Said] = field(default_factory=list)
    clarifications: list[Clarification] = field(default_factory=list)
    briefing: Briefing = field(default_factory=Briefing)
    ranks: list[Rank] = field(default_factory=list)
    """A council's cross-review, for its chair."""
    remarks: list[str] = field(default_factory=list)
    failed: list[Seat] = field(default_factory=list)
    """The seat of each turn that failed."""
    worded: dict[object, tuple[object, Any]] = field(default_factory=dict, init=False, compare=False, repr=False)
    """Parts of prompts, each with what it was made from. A seat's every prompt repeats its earlier ones."""

    @property
    def quotes(self) -> list[Evidence]:
        return [quote for turn in self.said for quote in turn.card.evidence]

    @property
    def last_round(self) -> int:
        return max(turn.round for turn in self.said)

    def cards(self) -> list[dict[str, Card]]:
        """For each round from the opening, the cards by participant."""
        return [{t.seat.id: t.card for t in self.said if t.round == number} for number in range(self.last_round + 1)]

    def ballots(self) -> list[dict[str, str]]:
        return [{seat: card.answer for seat, card in cards.items()} for cards in self.cards()]

    def votes(self) -> list[dict[str, str]]:
        """The ballots that count. A model that plays several roles votes in the first in which it spoke."""
        voters = {turn.seat.model.id: turn.seat.id for turn in reversed(self.said)}.values()
        return [{seat: answer for seat, answer in ballot.items() if seat in voters} for ballot in self.ballots()]

    def silent(self) -> int:
        """How many models were asked and never answered."""
        return len({seat.model.id for seat in self.failed} - {turn.seat.model.id for turn in self.said})


def latest(said: list[Said]) -> list[Said]:
    """Each seat's last turn."""
    return list({turn.seat.id: turn for turn in said}.values())


class Detail(IntEnum):
    BARE = 0
    BRIEF = 1
    CARD = 2
    ANALYSIS = 3


def shown_sources(plan: Plan, seat: Seat, briefing: Briefing, detail: Detail) -> Shown:
    """Sources are cut only once folding the debate has not been enough."""
    return briefing.within(room_of(plan, seat.model) // {Detail.BARE: 4, Detail.BRIEF: 2}.get(detail, 1))


def checked(said: S, shown: Shown) -> S:
    """Checked as the reply is read, so that the result is journalled with it."""
    return said.model_copy(update={"evidence": list(dict.fromkeys(map(shown.check, said.evidence)))})


def shown(turn: Said, detail: Detail) -> Said:
    card = turn.card
    if detail == Detail.CARD:
        card = card.model_copy(update={"analysis": ""})
    elif detail < Detail.CARD:
        limit = 300 if detail == Detail.BRIEF else 120
        kept = [one_line(argument, 200) for argument in card.arguments[:2]] if detail == Detail.BRIEF else []
        thesis = one_line(card.thesis or card.analysis, limit)
        card = Card(answer=card.answer, thesis=thesis, confidence=card.confidence, arguments=kept)
    return replace(turn, card=card)


def in_reading_order(turns: Iterable[Said], plan: Plan, reader: str, round_number: int) -> list[Said]:
    """By round, and within a round in the reader's own order, with its own card first."""
    order = [reader, *reading_order([seat.label for seat in plan.seats if seat.label], reader, plan.seed, round_number)]
    return sorted(turns, key=lambda turn: (turn.round, order.index(turn.seat.label)))


def history(said: Sequence[Said], detail: Detail) -> list[str]:
    """Folded rounds: for each seat, the rounds in which it took up an answer."""
    steps: dict[str, list[Said]] = {}
    for turn in said:
        own = steps.setdefault(turn.seat.label, [])
        if not own or own[-1].card.answer != turn.card.answer:
            own.append(turn)
    lines = [
        f"{label}: "
        + ", then ".join(f"{one_line(turn.card.answer, 80)} (from round {turn.round})" for turn in own[-4:])
        for label, own in sorted(steps.items())
    ]
    return lines if detail > Detail.BARE else []


def earlier_debates(plan: Plan, detail: Detail) -> list[EarlierDebate]:
    if detail >= Detail.CARD:
        return plan.earlier
    count, limit = (3, 500) if detail == Detail.BRIEF else (1, 250)
    return [
        EarlierDebate(
            question=one_line(past.question, limit), answer=past.answer, summary=one_line(past.summary, limit)
        )
        for past in plan.earlier[-count:]
    ]


def clarifications(given: Sequence[Clarification], detail: Detail) -> list[Clarification]:
    if detail > Detail.BARE:
        return list(given)
    return [
        Clarification(
            reply.round, [one_line(question, 120) for question in reply.questions[:2]], one_line(reply.answer, 600)
        )
        for reply in given[-3:]
    ]


def language_rule(plan: Plan) -> str:
    """Completes "Write in ...". A guess is given as a hint only, so that a wrong one does little harm."""
    if plan.language and plan.language_given:
        return name_of(plan.language)
    return "the language of the question" + (f" ({name_of(plan.language)})" if plan.language else "")
