"""The state of one council, and what its steps have in common."""

from dataclasses import dataclass, field
from functools import partial

from hemicycle.core.card import Card
from hemicycle.core.details import CouncilDetails
from hemicycle.core.plan import Seat
from hemicycle.floor.form import Spoken
from hemicycle.protocols.debate.rounds import card_turn, name_of_round
from hemicycle.protocols.debate.seat_speech import seat_speech
from hemicycle.protocols.debate.transcript import Transcript
from hemicycle.protocols.proceedings import Proceedings
from hemicycle.protocols.task import limit_among


@dataclass
class Sitting(Proceedings[CouncilDetails]):
    transcript: Transcript = field(default_factory=Transcript)
    """The cards as the chair will read them."""

    async def hear_cards(self, views: list[tuple[Seat, Transcript]], number: int) -> list[Spoken[Card]]:
        """Have these authors speak at once, each on what it is shown. Nobody stands in for an author."""
        describe = partial(card_turn, self.plan)
        turns = await self.floor.at_once(
            self.floor.speak(seat_speech(self.plan, seat, number, seen), describe) for seat, seen in views
        )
        self.limit = limit_among(turns) or self.limit
        return turns

    async def warn_of_failures(self, turns: list[Spoken[Card]]) -> None:
        self.floor.owe(turns)
        for turn in turns:
            if turn.failure:
                speech = turn.speech
                self.transcript.failed.append(speech.seat)
                when = name_of_round(speech.round, self.plan.language)
                await self.floor.warn(
                    "seat_failed", speech.place, participant_id=speech.seat.id, when=when, cause=turn.failure.message
                )
