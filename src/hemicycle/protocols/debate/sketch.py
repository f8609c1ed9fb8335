"""The speeches of a debate that has not been held, for estimates and reservations."""

from collections.abc import Iterator
from typing import Any

from hemicycle.core.plan import Plan
from hemicycle.floor.form import Speech
from hemicycle.protocols.debate.judge_speech import judge_speech
from hemicycle.protocols.debate.seat_speech import may_ask, seat_speech
from hemicycle.protocols.debate.sizes import turn_size
from hemicycle.protocols.debate.transcript import Said, Transcript
from hemicycle.protocols.forecast import Extent, Setting, sample_card

_USUAL_ROUNDS = 2


def sketch(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, transcript = setting.plan, Transcript(briefing=setting.briefing)
    after_an_answer = any(may_ask(plan, seat, plan.rounds) for seat in plan.seats)
    rounds = {"least": 0, "usual": min(plan.rounds, _USUAL_ROUNDS), "most": plan.rounds + after_an_answer}[extent]
    yield from sketch_rounds(plan, transcript, rounds, extent)
    hearings = 2 if extent == "most" and plan.decide == "vote" else 1
    yield from [judge_speech(plan, plan.judges[0], "", transcript, [])] * hearings


def sketch_rounds(plan: Plan, transcript: Transcript, rounds: int, extent: Extent) -> Iterator[Speech[Any]]:
    """It fills the transcript with sample cards as it goes."""
    for number in range(rounds + 1):
        for seat in plan.seats:
            yield seat_speech(plan, seat, number, transcript)
            card = sample_card(seat, turn_size(plan, number).max_tokens, number, extent)
            transcript.said.append(Said(seat, number, card))
