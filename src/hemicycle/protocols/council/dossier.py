"""The empiricist's step: searches run by code, then facts whose quotes are checked."""

from dataclasses import replace

from hemicycle.core.details import Dossier, Route
from hemicycle.protocols.council import tasks
from hemicycle.protocols.council.sitting import Sitting
from hemicycle.protocols.sources import closing
from hemicycle.protocols.sources.briefing import Briefing
from hemicycle.protocols.sources.findings import Findings
from hemicycle.protocols.sources.searching import Found, Query, Reach, as_it_stands, reach_at, search

_REACH = "dossier/reach"


async def build_dossier(sitting: Sitting, route: Route, briefing: Briefing) -> tuple[Briefing, bool]:
    """What the rest of the council is shown; and whether sources were needed and none could be had."""
    floor, plan = sitting.floor, sitting.plan
    routed = route.decided_by == "router"
    if routed and not (route.sources_needed or briefing):
        return briefing, False
    await sitting.begin("dossier")
    reach = await reach_at(floor, _REACH)
    route, queries = await _queries(sitting, route, reach)
    found = await search(floor, "dossier/search", plan.seat("empiricist"), 0, queries, reach, legal=route.legal)
    words = " ".join([briefing.query, *(query.query for query in queries)])
    briefing = replace(briefing, query=words, others=list(dict.fromkeys([*briefing.others, *found.sources])))

    task = tasks.dossier(plan, briefing)
    heard = await sitting.hear("empiricist", task) if briefing else None
    if heard and heard.value is None and not heard.limit:
        raise await floor.failure(heard.tries, f"No verdict: no model could build the dossier. {heard.causes}")
    dossier = _sorted_out((heard and heard.value) or Findings(), found)
    missing = route.sources_needed and not dossier.facts and not plan.attachments
    if missing and closing.requires_sources(plan, legal=route.legal):
        if heard and heard.limit:
            raise await floor.failure(heard.tries, f"No verdict: the sources were not read. {heard.remedy}")
        again = [_REACH, *found.places, *(spoken.speech.place for spoken in (heard.tries if heard else []))]
        raise await closing.want_of_sources(floor, again, reach, found.gaps)
    await sitting.record("dossier", route=route, dossier=dossier)
    await floor.settle()
    return replace(briefing, others=(), facts=dossier.facts, gaps=dossier.gaps), missing


async def _queries(sitting: Sitting, route: Route, reach: Reach) -> tuple[Route, list[Query]]:
    """With no router's word on it, the empiricist also says whether sources are needed and the matter is legal."""
    routed, plan = route.decided_by == "router", sitting.plan
    wanted = reach.searches and (route.sources_needed or plan.web or not routed)
    if not wanted and (routed or plan.attachments or plan.seat("empiricist").model.small):
        return route, []
    searches = await sitting.ask("empiricist", tasks.searches(plan, reach))
    if searches and not routed:
        needed = route.sources_needed or searches.sources_needed or searches.legal
        route = route.model_copy(update={"sources_needed": needed, "legal": searches.legal})
    fallback = as_it_stands(plan, plan.request.question) if route.sources_needed else []
    return route, (searches and searches.queries) or fallback


def _sorted_out(findings: Findings, found: Found) -> Dossier:
    return Dossier(
        facts=[finding.fact for finding in findings.facts if finding.checked],
        rejected=[finding.fact for finding in findings.facts if not finding.checked],
        gaps=[*findings.gaps, *found.gaps],
    )
