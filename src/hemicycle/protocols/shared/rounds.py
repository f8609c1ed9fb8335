"""Holds one round: who speaks and when, and what becomes of seats that fail."""

from collections import Counter
from functools import partial

from hemicycle.core import limits
from hemicycle.core.debate import Position
from hemicycle.core.events import PhaseStart, TurnEnd
from hemicycle.core.fold import SEAT_DROPPED
from hemicycle.core.locale import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.verdict import Card
from hemicycle.floor.floor import Failed, Floor, Limit, turn_end
from hemicycle.floor.speech import Speech, Spoken
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.seats import may_ask, seat_speech
from hemicycle.protocols.shared.task import limit_among
from hemicycle.protocols.shared.transcript import Said, Transcript
from hemicycle.rules.tally import speaking_order

MISSING_CHALLENGE = "missing_challenge"


class Panel:
    """The seats still in the debate, and what they have said."""

    def __init__(self, floor: Floor, briefing: Briefing) -> None:
        self.floor = floor
        self.plan = floor.plan
        self.seats = list(self.plan.seats)
        self.transcript = Transcript(briefing=briefing)
        self.seconds_a_round = 0.0
        """How long the last round took."""
        self.untempered: set[str] = set()
        """Seats that spoke with no temperature, since their models take none."""
        self._failures_in_a_row: Counter[str] = Counter()
        self._spoken: dict[str, Spoken[Card]] = {}

    @property
    def dropped(self) -> set[str]:
        return {seat.id for seat in self.plan.seats if seat not in self.seats}

    def speeches(self, number: int) -> list[Speech[Card]]:
        return [seat_speech(self.plan, seat, number, self.transcript) for seat in self.seats]

    async def hold(self, number: int) -> Limit | None:
        """Hold a round, 0 being the opening. Returns the limit that cut it short, if one did."""
        await self.floor.emit(f"round/{number}", PhaseStart(phase="debate" if number else "opening", round=number))
        in_turn = self.plan.mode == "standard" and number > 0
        turns = await (self._in_turn(number) if in_turn else self._at_once(number))
        seconds = [turn.duration_ms / 1000 for turn in turns if turn.value] or [0.0]
        queued = self.plan.mode == "standard" or all(seat.model.max_concurrency == 1 for seat in self.seats)
        self.seconds_a_round = sum(seconds) if queued else max(seconds)
        limit = limit_among(turns)
        if sum(turn.value is not None for turn in turns) < limits.MIN_SEATS and not (limit and number):
            raise await too_few(self.floor, turns, number, limit)
        for turn in turns:
            await self.note(turn)
        return limit

    def questions(self, number: int) -> dict[str, str]:
        """What seats asked the user in a round, by participant."""
        return {
            turn.seat.id: turn.card.question_for_user
            for turn in self.transcript.said
            if turn.round == number and turn.card.question_for_user and may_ask(self.plan, turn.seat, number)
        }

    async def _at_once(self, number: int) -> list[Spoken[Card]]:
        turns = await self.floor.at_once(self.speak(speech) for speech in self.speeches(number))
        self.transcript.said += [Said(turn.speech.seat, number, turn.value) for turn in turns if turn.value]
        return turns

    async def _in_turn(self, number: int) -> list[Spoken[Card]]:
        by_label = {seat.label: seat for seat in self.seats}
        turns = []
        for label in speaking_order(list(by_label), number):
            turn = await self.speak(seat_speech(self.plan, by_label[label], number, self.transcript))
            if turn.value:
                self.transcript.said.append(Said(by_label[label], number, turn.value))
            turns.append(turn)
        return turns

    async def speak(self, speech: Speech[Card]) -> Spoken[Card]:
        """Once for each place. The journal replays only earlier runs, and a poll escalates within one."""
        if speech.place not in self._spoken:
            self._spoken[speech.place] = await self.floor.speak(speech, partial(card_turn, self.plan))
        return self._spoken[speech.place]

    async def note(self, turn: Spoken[Card]) -> None:
        seat, failure = turn.speech.seat, turn.failure
        if failure is None:
            self._failures_in_a_row[seat.id] = 0
            self.untempered |= {seat.id} if turn.temperature is None else set()
            return
        self.transcript.failed.append(seat)
        self._failures_in_a_row[seat.id] += 1
        dropped = failure.lasting or self._failures_in_a_row[seat.id] >= self.plan.tuning.failures_before_drop
        if dropped:
            self.seats.remove(seat)
        await self.floor.warn(
            SEAT_DROPPED if dropped else "seat_failed",
            turn.speech.place,
            participant_id=seat.id,
            model=seat.id,
            when=name_of_round(turn.speech.round, self.plan.language),
            cause=failure.message,
        )


def name_of_round(number: int, language: str | None) -> str:
    return say("round", language, round=number) if number else say("opening", language)


async def too_few(
    floor: Floor, turns: list[Spoken[Card]], number: int, limit: Limit | None, what: str = "a debate"
) -> Failed:
    spoke = sum(turn.value is not None for turn in turns)
    failed = [turn for turn in turns if turn.failure]
    causes = " ".join(turn.failure.message for turn in turns if turn.failure)
    count = f"{spoke} of {len(turns)} seats spoke in {name_of_round(number, 'en')}, and {what} needs 2"
    cause = "the one model asked gave no answer" if len(turns) == 1 else count
    return await floor.failure(failed, f"No verdict: {cause}. {causes}", limit)


def card_turn(plan: Plan, turn: Spoken[Card]) -> TurnEnd:
    seat, number, card = turn.speech.seat, turn.speech.round, turn.value
    return turn_end(
        turn,
        content=card.analysis if card else "",
        has_position=card is not None,
        position=_position(card, plan.seats) if card else None,
        flags=(card.flags if card else []) + [MISSING_CHALLENGE] * turn.incomplete,
        user_question=card.question_for_user if card and may_ask(plan, seat, number) else None,
    )


def _position(card: Card, seats: list[Seat]) -> Position:
    challenge = card.challenge
    return Position(
        answer=card.answer,
        thesis=card.thesis,
        confidence=card.confidence,
        arguments=card.arguments,
        evidence=card.evidence,
        challenged=next((seat.id for seat in seats if challenge and seat.label == challenge.target), None),
        challenge_target=challenge.point if challenge else None,
        challenge_reason=challenge.reason if challenge else None,
    )
