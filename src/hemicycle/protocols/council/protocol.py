"""The `council` protocol: route, dossier, opinions, clerk, cross-review, focused debate, chair, editor."""

from hemicycle.core import limits
from hemicycle.core.details import CouncilDetails, Route
from hemicycle.core.events import VerdictReached
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.floor.floor import Floor
from hemicycle.protocols.council import tasks
from hemicycle.protocols.council.dossier import build_dossier
from hemicycle.protocols.council.editing import edit
from hemicycle.protocols.council.reviewing import cross_review, focused_debate, rewrite
from hemicycle.protocols.council.sitting import Sitting
from hemicycle.protocols.council.sketch import authors, sketch
from hemicycle.protocols.debate.judging import reach_verdict, sole_voice
from hemicycle.protocols.debate.rounds import too_few
from hemicycle.protocols.debate.transcript import Said
from hemicycle.protocols.forecast import keep_back
from hemicycle.protocols.sources import closing
from hemicycle.protocols.sources.notes import read_attachments
from hemicycle.protocols.trust import with_trust
from hemicycle.rules.routing import at_least_what_it_needs


async def council(floor: Floor) -> VerdictReached:
    plan, sitting = floor.plan, Sitting(floor, first_details(floor.plan))
    keep_back(floor, sketch)
    route = await _route(sitting)
    briefing = await read_attachments(floor, audience(plan))
    sources_missing = False
    if route.level != "trivial":
        briefing, sources_missing = await build_dossier(sitting, route, briefing)
    keep_back(floor, sketch, briefing)
    sitting.transcript.briefing = briefing

    opinions = await _opinions(sitting, route)
    if route.level == "trivial":
        await sitting.begin("verdict", stop_reason=sitting.limit)
        verdict = sole_voice(plan, sitting.transcript)
    else:
        await rewrite(sitting)
        reviews = await cross_review(sitting)
        if route.level == "complex":
            await focused_debate(sitting, opinions, reviews)
        await sitting.begin("verdict", stop_reason=sitting.limit)
        verdict = await reach_verdict(floor, sitting.transcript, plan.judges)
        if len(makers := {turn.seat.model.maker for turn in opinions}) == 1:
            await floor.warn("one_maker", maker=makers.pop())

    if sources_missing:
        verdict = await closing.unsourced(floor, verdict)
    rejected = sitting.details.dossier.rejected if sitting.details.dossier else []
    quotes = [*sitting.transcript.quotes, *(fact.evidence for fact in rejected if fact.evidence)]
    verdict = await closing.with_checked_citations(floor, verdict, quotes)
    await edit(sitting, verdict)
    await closing.warn_of_limit(floor, sitting.limit)
    whole = not sitting.limit and len(opinions) == len(authors(plan, route.level))
    return await with_trust(floor, verdict, whole=whole)


def audience(plan: Plan) -> list[ModelSpec]:
    seats = [plan.seat("empiricist"), *authors(plan, plan.request.level or "complex"), plan.judges[0]]
    return list({seat.model.id: seat.model for seat in seats}.values())


def first_details(plan: Plan) -> CouncilDetails:
    return CouncilDetails(decide=plan.decide, judge=plan.judges[0].model.id)


async def _route(sitting: Sitting) -> Route:
    plan = sitting.plan
    if plan.request.level:
        route = Route(level=plan.request.level, decided_by="user")
    else:
        await sitting.begin("routing")
        routed = await sitting.ask("router", tasks.routing(plan))
        route = routed or Route(level="standard", decided_by="default")
    route = at_least_what_it_needs(route, attached=bool(plan.attachments), required=bool(plan.request.require_sources))
    await sitting.record("route", route=route)
    return route


async def _opinions(sitting: Sitting, route: Route) -> list[Said]:
    await sitting.begin("opinions")
    seats = authors(sitting.plan, route.level)
    turns = await sitting.hear_cards([(seat, sitting.transcript) for seat in seats], 0)
    said = [Said(turn.speech.seat, 0, turn.value) for turn in turns if turn.value]
    if len(said) < min(len(seats), limits.MIN_SEATS):
        raise await sitting.floor.failure([turn for turn in turns if turn.failure], too_few(turns, 0, sitting.limit))
    await sitting.floor.settle()
    await sitting.warn_of_failures(turns)
    sitting.transcript.said = list(said)
    return said
