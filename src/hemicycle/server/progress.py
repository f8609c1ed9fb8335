"""How far a debate has come, without its transcript."""

from contextlib import aclosing

from hemicycle.chamber import Chamber
from hemicycle.core.debate import Debate, Participant, Turn
from hemicycle.core.details import DebateDetails
from hemicycle.core.events import DebateStart
from hemicycle.core.wire import Progress, SeatProgress, VerdictBrief


async def progress_of(chamber: Chamber, debate_id: str) -> Progress:
    debate = await chamber.get(debate_id)
    turns = [*debate.opening_turns, *(turn for held in debate.rounds for turn in held.turns)]
    scores = [held.stability_score for held in debate.rounds if held.stability_score is not None]
    return Progress(
        **{name: value for name, value in debate if name in Progress.model_fields.keys() - {"participants", "verdict"}},
        current_round=len(debate.rounds),
        max_rounds=await _max_rounds(chamber, debate),
        participants=[_seat(participant, turns) for participant in debate.participants],
        last_stability=scores[-1] if scores else None,
        verdict=VerdictBrief.model_validate(debate.verdict, from_attributes=True) if debate.verdict else None,
    )


async def _max_rounds(chamber: Chamber, debate: Debate) -> int:
    if isinstance(debate.details, DebateDetails):
        return debate.details.max_rounds
    async with aclosing(chamber.watch(debate.id)) as events:
        start = await anext(events)
    return start.max_rounds if isinstance(start, DebateStart) else len(debate.rounds)


def _seat(participant: Participant, turns: list[Turn]) -> SeatProgress:
    own = [turn for turn in turns if turn.participant_id == participant.id]
    last = next((turn.position for turn in reversed(own) if turn.position), None)
    return SeatProgress(
        id=participant.id,
        display_name=participant.display_name,
        provider=participant.provider,
        persona=participant.persona_name,
        icon=participant.persona_icon,
        active=participant.active,
        turns_ok=sum(not turn.error for turn in own),
        turns_error=sum(bool(turn.error) for turn in own),
        last_confidence=last.confidence if last else None,
        last_thesis=last.thesis if last else None,
    )
