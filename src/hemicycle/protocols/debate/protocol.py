"""The `debate` protocol: a blind opening, rounds of challenges until the panel settles, then a judge."""

import itertools

from hemicycle.core.debate import StopReason
from hemicycle.core.events import PhaseStart, StabilityDetails, StabilityMeasured, VerdictReached
from hemicycle.floor.floor import Floor
from hemicycle.protocols.debate.forecast import verdict_share
from hemicycle.protocols.debate.judging import reach_verdict
from hemicycle.protocols.debate.rounds import Panel, name_of_round
from hemicycle.protocols.debate.transcript import Clarification
from hemicycle.rules import stability
from hemicycle.rules.money import dollars


async def debate(floor: Floor) -> VerdictReached:
    plan, panel = floor.plan, Panel(floor)
    if floor.limits.budget is not None:
        floor.keep_back(verdict_share(plan))

    stop_reason = await panel.hold(0) or await _rounds(floor, panel)

    last_round = panel.transcript.last_round
    await floor.emit("verdict/phase", PhaseStart(phase="verdict", round=last_round, stop_reason=stop_reason))
    await _warn_of_weak_points(floor, panel, stop_reason)
    able = [judge for judge in plan.judges if judge is plan.judges[0] or judge.id not in panel.dropped]
    return await reach_verdict(floor, panel.transcript, able)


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
    measured = stability.measure(panel.transcript.cards(), weights, floor.plan.language, panel.dropped)
    reason = stability.settled(measured, number, weights.threshold)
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


async def _warn_of_weak_points(floor: Floor, panel: Panel, stop_reason: StopReason) -> None:
    said = panel.transcript.said
    when = name_of_round(panel.transcript.last_round, floor.plan.language)
    if stop_reason == "budget":
        await floor.warn("budget", budget=dollars(floor.limits.budget or 0), when=when)
    elif stop_reason == "deadline":
        await floor.warn("deadline", deadline=f"{floor.limits.deadline:g}", when=when)
    if len(makers := {turn.seat.model.maker for turn in said}) == 1:
        await floor.warn("one_maker", maker=makers.pop())
    await floor.warn("no_sources")
    if quotes := {quote.quote for turn in said for quote in turn.card.evidence}:
        await floor.warn("unverified_quotes", count=len(quotes))
