"""The steps of a poll, its verdict, and the speeches that its estimate counts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hemicycle.core import limits
from hemicycle.core.calibration import Calibration
from hemicycle.core.data import Data
from hemicycle.core.details import PollDetails
from hemicycle.core.events import DetailsChanged, PhaseStart, VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.verdict import Card
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech, Spoken
from hemicycle.protocols.debate import run as debate
from hemicycle.protocols.shared.calibration import Lapse, lapse_of
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back
from hemicycle.protocols.shared.judging import counted_verdict, judge_speech
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.rounds import Panel, too_few
from hemicycle.protocols.shared.sources import warn_of_limit, with_checked_citations
from hemicycle.protocols.shared.task import limit_among
from hemicycle.protocols.shared.transcript import Said, Transcript
from hemicycle.protocols.shared.typed import camps_in, counting_of, typed_verdict, warn_of_ties
from hemicycle.rules.calibration import PollDecision, decide, trust_of

Turns = Sequence[Spoken[Card]]

_OWN_FAILURES = ("unreadable", "filtered")
"""A calibration has counted such replies as no answer. Any other failure is not the model's doing."""
_NAME_WORDS = 3
"""A longer answer is a sentence, not a name or an amount."""


def poll_verdict(
    plan: Plan, transcript: Transcript, decision: PollDecision, calibration: Calibration | None
) -> VerdictReached:
    if counting := counting_of(plan):
        typed = typed_verdict(plan, counting, transcript, decision.answer if calibration else None)
        if calibration and decision.probability is not None:
            return typed.model_copy(update={"trust": trust_of(calibration, decision.probability)})
        return typed
    # Calibrated seats are in order of accuracy, which says more than the confidence that they state.
    ranked = transcript.said if calibration else sorted(transcript.said, key=lambda turn: -turn.card.confidence)
    camps = camps_in(plan, [turn.card.answer for turn in ranked])
    best = next((turn for turn in ranked if camps.name(turn.card.answer) == decision.answer), None)
    verdict = counted_verdict(plan, replace(transcript, said=ranked), best)
    if best is None:
        return verdict
    changes: dict[str, object] = {"evidence": best.card.evidence}
    if case := best.card.analysis or best.card.thesis:
        changes["report"] = f"{say('one_card', plan.language, model=best.seat.id)}\n\n{case}"
    if calibration and decision.probability is not None:
        changes["trust"] = trust_of(calibration, decision.probability)
    return verdict.model_copy(update=changes)


def planned_speeches(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, transcript = setting.plan, Transcript(briefing=setting.briefing)
    if plan.request.escalate and extent == "most":
        yield from debate.planned_speeches(setting, extent)
        return
    usual = round(plan.calibration.figures.calls or 0) if plan.calibration else 0
    usual = len(plan.seats) if plan.request.ask_all else usual
    seats = {
        "least": usual if plan.request.ask_all else limits.MIN_SEATS,
        "usual": max(usual, limits.MIN_SEATS),
        "most": len(plan.seats),
    }[extent]
    yield from list(debate.planned_rounds(plan, transcript, 0, extent))[:seats]
    if plan.request.escalate and extent == "least":
        yield judge_speech(plan, plan.judges[0], "", transcript, [])


class _More(Data):
    """Journalled, so that a resume which mends an early seat still counts the later cards that were paid for."""

    seats: int


async def run(floor: Floor) -> VerdictReached:
    plan = floor.plan
    if plan.attachments:
        keep_back(floor, planned_speeches)
    panel = Panel(floor, await read_attachments(floor, audience(plan)))
    if plan.request.escalate:
        keep_back(floor, planned_speeches, panel.transcript.briefing)
    else:
        floor.keep_back(0, time_share=math.inf)

    turns = await _ask(floor, panel)
    if sum(turn.value is not None for turn in turns) < limits.MIN_SEATS:
        raise await too_few(floor, turns, 0, limit_among(turns), "a poll")
    await floor.settle()

    decision = _decision(plan, turns)
    escalated = plan.request.escalate and not decision.on_target
    await floor.emit("details/poll", DetailsChanged(details=_details(plan, turns, decision, escalated)))
    if lapse := _lapse(plan, turns):
        await lapse.tell(floor)
    if escalated:
        # The panel keeps the poll's cards as its opening. Nothing has measured its verdict.
        verdict, _ = await debate.deliberate(floor, panel)
        return verdict
    return await _conclude(floor, panel, turns, decision)


def audience(plan: Plan) -> list[ModelSpec]:
    return [seat.model for seat in (*plan.seats, *plan.judges[:1])]


def first_details(plan: Plan) -> PollDetails:
    return PollDetails(
        calibration=plan.calibration.name if plan.calibration else None,
        min_probability=_target(plan) if plan.calibration else None,
        escalate=plan.request.escalate,
        max_rounds=plan.rounds,
        decide=plan.decide if plan.judges else "vote",
        judge=plan.judges[0].id if plan.judges else "",
        stability_threshold=plan.tuning.stability.threshold,
    )


async def _ask(floor: Floor, panel: Panel) -> list[Spoken[Card]]:
    await floor.emit("round/0", PhaseStart(phase="opening"))
    speeches = panel.speeches(0)
    if floor.plan.request.ask_all:
        return await floor.at_once(map(panel.speak, speeches))
    turns: list[Spoken[Card]] = []
    while not limit_among(turns) and len(turns) < len(speeches):
        asked = len(turns)
        more = await floor.once(f"poll/after/{asked}", _More, partial(_More, seats=_decision(floor.plan, turns).more))
        if not more.seats:
            break
        turns += await floor.at_once(map(panel.speak, speeches[asked : asked + more.seats]))
    return turns


def _decision(plan: Plan, turns: Turns) -> PollDecision:
    heard, calibration = _heard(turns), _calibration(plan, turns)
    camps = camps_in(plan, [turn.value.answer for turn in heard if turn.value])
    answers = [camps.name(turn.value.answer) if turn.value else None for turn in heard]
    stages = calibration.stages if calibration else []
    return decide(answers, len(plan.seats), stages, _target(plan), escalating=plan.request.escalate)


def _heard(turns: Turns) -> Turns:
    """Without the last seats, if a limit cut them off: a calibration has a stage for those before them."""
    return _heard(turns[:-1]) if turns and limit_among([turns[-1]]) else turns


def _calibration(plan: Plan, turns: Turns) -> Calibration | None:
    return None if _lapse(plan, turns) else plan.calibration


def _lapse(plan: Plan, turns: Turns) -> Lapse | None:
    whole = all(turn.failure is None or turn.failure.cause in _OWN_FAILURES for turn in _heard(turns))
    return lapse_of(plan, [turn.value.answer for turn in turns if turn.value], whole=whole)


def _target(plan: Plan) -> float:
    return plan.request.min_probability or plan.poll.min_probability


def _details(plan: Plan, turns: Turns, decision: PollDecision, escalated: bool) -> PollDetails:
    found = {
        "asked": [turn.speech.seat.id for turn in turns],
        "answer": decision.answer,
        "probability": decision.probability,
        "escalated": escalated,
    }
    unused = {} if _calibration(plan, turns) else {"calibration": None, "min_probability": None}
    return first_details(plan).model_copy(update=found | unused)


def _worded_apart(plan: Plan, verdict: VerdictReached) -> bool:
    """Whether the count may show nothing but that sentences are seldom alike."""
    votes = verdict.tally.final
    free = not (plan.request.choices or plan.request.schema)
    return free and set(votes.values()) == {1} and any(len(answer.split()) > _NAME_WORDS for answer in votes)


async def _conclude(floor: Floor, panel: Panel, turns: list[Spoken[Card]], decision: PollDecision) -> VerdictReached:
    plan, limit, calibration = floor.plan, limit_among(turns), _calibration(floor.plan, turns)
    said = panel.transcript.said = [Said(turn.speech.seat, 0, turn.value) for turn in turns if turn.value]
    await floor.emit("verdict/phase", PhaseStart(phase="verdict", stop_reason=limit or decision.end))
    for turn in _heard(turns):
        await panel.note(turn)
    await warn_of_limit(floor, limit)
    if calibration and not decision.on_target:
        await floor.warn("below_target", target=f"{100 * _target(plan):g}")
    if len(makers := {turn.seat.model.maker for turn in said}) == 1:
        await floor.warn("one_maker", maker=makers.pop())
    verdict = poll_verdict(plan, panel.transcript, decision, calibration)
    await warn_of_ties(floor, verdict)
    if _worded_apart(plan, verdict):
        await floor.warn("worded_apart")
    return await with_checked_citations(floor, verdict, panel.transcript.quotes)
