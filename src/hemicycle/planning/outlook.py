"""What a plan looks like from outside: its first events, and its estimate."""

from hemicycle.core.debate import Notice, Usage
from hemicycle.core.errors import OverLimitError
from hemicycle.core.estimate import Estimate, Recipient
from hemicycle.core.events import DebateStart, SourceAdded, WarningRaised
from hemicycle.core.fold import participant
from hemicycle.core.phrases import say
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.core.source import source_key
from hemicycle.models import downloads
from hemicycle.protocols.debate.judging import sat_code
from hemicycle.protocols.forecast import Forecast
from hemicycle.protocols.registry import definition_of
from hemicycle.rules.library import Library
from hemicycle.rules.money import dollars
from hemicycle.store.records import Batch


def start_of(plan: Plan, library: Library, debate_id: str, expected: Usage) -> tuple[DebateStart, Batch]:
    start = DebateStart(
        debate_id=debate_id,
        question=plan.request.question,
        mode=plan.mode,
        max_rounds=plan.rounds,
        participants=[seat.speaker for seat in plan.seats],
        request=plan.request,
        protocol=plan.request.protocol,
        details=definition_of(plan).first_details(plan),
        parent_id=plan.parent_id,
        seed=plan.seed,
        owner=plan.owner,
        language=plan.language,
        private=plan.private,
        expected=expected,
    )
    # Under the keys that the Floor would use, so that a protocol which finds the same weakness does not repeat it.
    warnings = {
        f"warning/{notice.code}/": WarningRaised(code=notice.code, message=notice.message) for notice in plan.warnings
    }
    texts = {source_key(name): document for name, document in library.documents.items()}
    sources = {source_key(source.id): SourceAdded(source=source) for source in plan.sources}
    return start, Batch({PLAN_KEY: plan, **texts}, {**sources, **warnings})


def admitted_cost(forecast: Forecast, spending_limit: float) -> Usage:
    """The expected cost. A debate with no budget is refused if that is over the limit."""
    if not _over(forecast, spending_limit):
        return forecast.expected()
    unpriced = ", ".join(model.id for model in forecast.plan.models if model.price is None)
    raise over_limit(forecast.counted_cost(), spending_limit, forecast.suggested_budget(), unpriced)


def over_limit(expected: float, limit: float, budget: float | None, unpriced: str = "") -> OverLimitError:
    remedy = (
        f"Give --budget {budget:g}" if budget else f"That assumes a usual price for {unpriced}: set the real `price`"
    )
    return OverLimitError(
        f"This is expected to cost about ${dollars(expected)}, over the spending limit of ${dollars(limit)}. "
        f"Nothing was sent. {remedy}, or raise `spending_limit` in the settings."
    )


def _over(forecast: Forecast, spending_limit: float) -> bool:
    return forecast.plan.budget is None and forecast.counted_cost() > spending_limit


def estimate_of(forecast: Forecast, spending_limit: float) -> Estimate:
    plan = forecast.plan
    judge = plan.judges[0].model.id if plan.judges else ""
    sits = any(seat.model.id == judge for seat in plan.seats if seat.label)
    speaking = forecast.speakers()
    debating = plan.request.protocol == "debate"
    able = not all(seat.model.small for seat in plan.seats) if debating else plan.request.level != "trivial"
    return Estimate(
        protocol=plan.request.protocol,
        mode=plan.mode,
        max_rounds=plan.rounds,
        participants=[participant(seat.speaker) for seat in plan.seats if seat.id in speaking],
        judge=judge,
        recipients=[Recipient.model_validate(model.model_dump()) for model in plan.models],
        sources=plan.sources,
        tools=list(forecast.tools) if able else [],
        expected=forecast.expected(),
        worst=forecast.worst(),
        minimum_budget_usd=forecast.minimum_budget(),
        suggested_budget_usd=forecast.suggested_budget(),
        spending_limit_usd=spending_limit if plan.budget is None else None,
        over_limit=_over(forecast, spending_limit),
        downloads=downloads.missing(plan.models),
        warnings=plan.warnings
        + [Notice(code=sat_code(plan), message=say(sat_code(plan), plan.language, model=judge))] * sits,
    )
