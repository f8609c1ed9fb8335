"""A poll's verdict: the count, the best winning card and the best dissenting one, each under its model's name."""

from dataclasses import replace

from hemicycle.core.calibration import Calibration
from hemicycle.core.events import VerdictReached
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan
from hemicycle.protocols.debate.judging import counted_verdict
from hemicycle.protocols.debate.transcript import Transcript
from hemicycle.rules.calibration import Decision, trust_of
from hemicycle.rules.tally import camps_of


def poll_verdict(
    plan: Plan, transcript: Transcript, decision: Decision, calibration: Calibration | None
) -> VerdictReached:
    # Calibrated seats are in order of accuracy, which says more than the confidence that they state.
    ranked = transcript.said if calibration else sorted(transcript.said, key=lambda turn: -turn.card.confidence)
    camps = camps_of([turn.card.answer for turn in ranked], plan.request.question, plan.language)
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
