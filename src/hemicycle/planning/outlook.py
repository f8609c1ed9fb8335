"""What a plan looks like from outside: its first events, and its estimate."""

from hemicycle.core.debate import Notice
from hemicycle.core.details import DebateDetails
from hemicycle.core.estimate import Estimate
from hemicycle.core.events import DebateStart, WarningRaised
from hemicycle.core.fold import participant
from hemicycle.core.phrases import say
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.models import downloads
from hemicycle.protocols.debate import forecast
from hemicycle.store.records import Batch


def start_of(plan: Plan, debate_id: str) -> tuple[DebateStart, Batch]:
    details = DebateDetails(
        max_rounds=plan.rounds,
        decide=plan.decide,
        judge=plan.judges[0].id,
        stability_threshold=plan.tuning.stability.threshold,
    )
    start = DebateStart(
        debate_id=debate_id,
        question=plan.request.question,
        mode=plan.mode,
        max_rounds=plan.rounds,
        participants=[seat.speaker for seat in plan.seats],
        request=plan.request,
        details=details,
        parent_id=plan.parent_id,
        seed=plan.seed,
        language=plan.language,
        private=plan.private,
    )
    # Under the keys that the Floor would use, so that a protocol which finds the same weakness does not repeat it.
    warnings = {
        f"warning/{notice.code}/": WarningRaised(code=notice.code, message=notice.message) for notice in plan.warnings
    }
    return start, Batch({PLAN_KEY: plan}, warnings)


def estimate_of(plan: Plan) -> Estimate:
    judge = plan.judges[0].id
    sits = any(seat.id == judge for seat in plan.seats)
    return Estimate(
        mode=plan.mode,
        max_rounds=plan.rounds,
        participants=[participant(seat.speaker) for seat in plan.seats],
        judge=judge,
        expected=forecast.expected(plan),
        worst=forecast.worst(plan),
        minimum_budget_usd=forecast.minimum_budget(plan),
        downloads=downloads.missing(plan.models),
        warnings=plan.warnings
        + [Notice(code="judge_sat", message=say("judge_sat", plan.language, model=judge))] * sits,
    )
