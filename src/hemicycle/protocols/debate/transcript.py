"""What has been said so far, in an order that does not depend on who answered first."""

from dataclasses import dataclass, field

from hemicycle.core.card import Card
from hemicycle.core.details import Rank
from hemicycle.core.plan import Seat
from hemicycle.core.source import Evidence
from hemicycle.protocols.sources.briefing import Briefing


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
