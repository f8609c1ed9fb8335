"""The steps of a debate, and the speeches that its estimate counts."""

import itertools
from collections.abc import Iterator
from typing import Any

from hemicycle.core.debate import StopReason
from hemicycle.core.details import DebateDetails
from hemicycle.core.events import PhaseStart, StabilityDetails, StabilityMeasured, VerdictReached
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech
from hemicycle.protocols.shared.calibration import with_trust
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back, sample_card
from hemicycle.protocols.shared.judging import judge_speech, reach_verdict
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.rounds import Panel, name_of_round
from hemicycle.protocols.shared.seats import may_ask, seat_speech, turn_size
from hemicycle.protocols.shared.sources import with_checked_citations
from hemicycle.protocols.shared.transcript import Clarification, Said, Transcript
from hemicycle.protocols.shared.typed import compared_cards
from hemicycle.rules import tally

_USUAL_ROUNDS = 2


def planned_speeches(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, transcript = setting.plan, Transcript(briefing=setting.briefing)
    after_an_answer = any(may_ask(plan, seat, plan.rounds) for seat in plan.seats)
    rounds = {"least": 0, "usual": min(plan.rounds, _USUAL_ROUNDS), "most": plan.rounds + after_an_answer}[extent]
    yield from planned_rounds(plan, transcript, rounds, extent)
    hearings = 2 if extent == "most" and plan.decide == "vote" else 1
    yield from [judge_speech(plan, plan.judges[0], "", transcript, [])] * hearings


def planned_rounds(plan: Plan, transcript: Transcript, rounds: int, extent: Extent) -> Iterator[Speech[Any]]:
    """It fills the transcript with sample cards as it goes."""
    for number in range(rounds + 1):
        for seat in plan.seats:
            yield seat_speech(plan, seat, number, transcript)
            card = sample_card(seat, turn_size(plan, number).max_tokens, number, extent)
            transcript.said.append(Said(seat, number, card))


async def run(floor: Floor) -> VerdictReached:
    keep_back(floor, planned_speeches)
    panel = Panel(floor, await read_attachments(floor, audience(floor.plan)))
    keep_back(floor, planned_speeches, panel.transcript.briefing)
    verdict, stop_reason = await deliberate(floor, panel)

    ballots, plan = panel.transcript.ballots(), floor.plan
    all_spoke = all(len(ballot) == len(plan.seats) for ballot in ballots)
    whole = all_spoke and stop_reason not in ("budget", "deadline") and verdict.synthesizer_model == plan.judges[0].id
    return await with_trust(floor, verdict, whole=whole, opening=ballots[0])


async def deliberate(floor: Floor, panel: Panel) -> tuple[VerdictReached, StopReason]:
    cut_short = await panel.hold(0)
    await floor.settle()
    stop_reason = cut_short or await _rounds(floor, panel)

    return await conclude(floor, panel, stop_reason), stop_reason


async def conclude(floor: Floor, panel: Panel, stop_reason: StopReason | None = None) -> VerdictReached:
    """Have the judge read the panel's cards, count the vote, and check the citations."""
    plan, last_round = floor.plan, panel.transcript.last_round
    await floor.emit("verdict/phase", PhaseStart(phase="verdict", round=last_round, stop_reason=stop_reason))
    await _warn_of_weak_points(floor, panel, stop_reason)
    able = [judge for judge in plan.judges if judge is plan.judges[0] or judge.id not in panel.dropped]
    verdict = await reach_verdict(floor, panel.transcript, able)
    return await with_checked_citations(floor, verdict, panel.transcript.quotes)


def audience(plan: Plan) -> list[ModelSpec]:
    return [seat.model for seat in (*plan.seats, plan.judges[0])]


def first_details(plan: Plan) -> DebateDetails:
    threshold = plan.tuning.stability.threshold
    return DebateDetails(
        max_rounds=plan.rounds, decide=plan.decide, judge=plan.judges[0].id, stability_threshold=threshold
    )


async def _rounds(floor: Floor, panel: Panel) -> StopReason:
    """Hold rounds until there is a reason to stop. A user's answer is always followed by another."""
    reason: StopReason | None = None
    for number in itertools.count(1):
        questions = panel.questions(number - 1)
        if reason and not questions:
            break
        # Checked before the user is asked, since an answer that no round can follow would be wasted.
        if limit := await floor.limit_reached(
            f"round/{number}/admission", panel.speeches(number), panel.seconds_a_round
        ):
            return reason or limit
        answered = bool(questions) and await _ask(floor, panel, number - 1, questions)
        if reason and not answered:
            break
        if limit := await panel.hold(number):
            return limit
        reason = await _measure(floor, panel, number) or ("max_rounds" if number >= floor.plan.rounds else None)
    assert reason is not None
    return reason


async def _ask(floor: Floor, panel: Panel, number: int, questions: dict[str, str]) -> bool:
    answer = await floor.ask_user(number, questions)
    if answer is not None:
        panel.transcript.clarifications.append(Clarification(number, list(questions.values()), answer))
    return answer is not None


async def _measure(floor: Floor, panel: Panel, number: int) -> StopReason | None:
    weights = floor.plan.tuning.stability
    measured = tally.measure(compared_cards(floor.plan, panel.transcript), weights, floor.plan.language, panel.dropped)
    reason = tally.settled(measured, number, weights.threshold)
    event = StabilityMeasured(
        round=number,
        score=measured.score,
        threshold=weights.threshold,
        is_stable=measured.unanimous or measured.score >= weights.threshold,
        can_stop=reason is not None,
        details=StabilityDetails(
            position_delta=measured.positions_kept,
            confidence_delta=measured.confidence_kept,
            argument_novelty=measured.arguments_known,
        ),
    )
    await floor.emit(f"round/{number}/stability", event)
    return reason


async def _warn_of_weak_points(floor: Floor, panel: Panel, stop_reason: StopReason | None) -> None:
    said = panel.transcript.said
    when = name_of_round(panel.transcript.last_round, floor.plan.language)
    if stop_reason == "budget":
        await floor.warn_of_money("budget", when=when)
    elif stop_reason == "deadline":
        await floor.warn("deadline", deadline=f"{floor.limits.deadline:g}", when=when)
    if len(makers := {turn.seat.model.maker for turn in said}) == 1:
        await floor.warn("one_maker", maker=makers.pop())
