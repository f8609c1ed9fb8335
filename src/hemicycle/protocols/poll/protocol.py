"""The `poll` protocol: blind cards from two seats, then from more until the answer is sure enough. No judge."""

import math
from collections.abc import Sequence
from functools import partial

from hemicycle.core import limits
from hemicycle.core.calibration import Calibration
from hemicycle.core.card import Card
from hemicycle.core.data import Data
from hemicycle.core.details import PollDetails
from hemicycle.core.events import DetailsChanged, PhaseStart, VerdictReached
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.floor.floor import Floor
from hemicycle.floor.form import Spoken
from hemicycle.protocols.debate import protocol as debate
from hemicycle.protocols.debate.rounds import Panel, too_few
from hemicycle.protocols.debate.transcript import Said
from hemicycle.protocols.forecast import keep_back
from hemicycle.protocols.poll.sketch import sketch
from hemicycle.protocols.poll.verdict import poll_verdict
from hemicycle.protocols.sources.closing import warn_of_limit, with_checked_citations
from hemicycle.protocols.sources.notes import read_attachments
from hemicycle.protocols.task import limit_among
from hemicycle.protocols.trust import Lapse, lapse_of
from hemicycle.rules.calibration import Decision, decide
from hemicycle.rules.tally import camps_of

Turns = Sequence[Spoken[Card]]

_OWN_FAILURES = ("unreadable", "filtered")
"""A calibration has counted such replies as no answer. Any other failure is not the model's doing."""


class _More(Data):
    """Journalled, so that a resume which mends an early seat still counts the later cards that were paid for."""

    seats: int


async def poll(floor: Floor) -> VerdictReached:
    plan = floor.plan
    keep_back(floor, sketch)
    panel = Panel(floor, await read_attachments(floor, audience(plan)))
    if plan.request.escalate:
        keep_back(floor, sketch, panel.transcript.briefing)
    else:
        floor.keep_back(0, time_share=math.inf)

    turns = await _ask(floor, panel)
    if sum(turn.value is not None for turn in turns) < limits.MIN_SEATS:
        message = too_few(turns, 0, limit_among(turns), "a poll")
        raise await floor.failure([turn for turn in turns if turn.failure], message)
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
    turns: list[Spoken[Card]] = []
    while not limit_among(turns) and len(turns) < len(speeches):
        asked = len(turns)
        more = await floor.once(f"poll/after/{asked}", _More, partial(_More, seats=_decision(floor.plan, turns).more))
        if not more.seats:
            break
        turns += await floor.at_once(map(panel.speak, speeches[asked : asked + more.seats]))
    return turns


def _decision(plan: Plan, turns: Turns) -> Decision:
    heard, calibration = _heard(turns), _calibration(plan, turns)
    camps = camps_of([turn.value.answer for turn in heard if turn.value], plan.request.question, plan.language)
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


def _details(plan: Plan, turns: Turns, decision: Decision, escalated: bool) -> PollDetails:
    found = {
        "asked": [turn.speech.seat.id for turn in turns],
        "answer": decision.answer,
        "probability": decision.probability,
        "escalated": escalated,
    }
    unused = {} if _calibration(plan, turns) else {"calibration": None, "min_probability": None}
    return first_details(plan).model_copy(update=found | unused)


async def _conclude(floor: Floor, panel: Panel, turns: list[Spoken[Card]], decision: Decision) -> VerdictReached:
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
    return await with_checked_citations(floor, verdict, panel.transcript.quotes)
