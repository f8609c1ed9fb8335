"""The researcher's and the fact-checker's steps. Each writes queries, code runs them, and it reads what came back."""

from collections.abc import Sequence
from dataclasses import replace

from hemicycle.core.details import Claim
from hemicycle.core.phrases import say
from hemicycle.protocols.research import tasks
from hemicycle.protocols.research.board import Board
from hemicycle.protocols.research.tasks import Inquiry, Pick
from hemicycle.protocols.sources import closing
from hemicycle.protocols.sources.briefing import Briefing
from hemicycle.protocols.sources.findings import Finding, Findings
from hemicycle.protocols.sources.searching import Found, Query, Reach, as_it_stands, reach_at, search
from hemicycle.protocols.task import Heard
from hemicycle.rules import claims
from hemicycle.rules.fidelity import bears_on

_SMALL_CHECKS = 3


async def look_into(board: Board, inquiries: Sequence[Inquiry], instructions: Sequence[str]) -> list[Claim]:
    """Research the tasks at once, put the claims on the board, and return those that are new and stand."""
    floor, root = board.floor, f"pass/{board.round}"
    reach = await reach_at(floor, f"{root}/reach")
    done = await floor.at_once(
        _research(board, f"{root}/task/{number}", inquiry, instructions, reach)
        for number, inquiry in enumerate(inquiries)
    )
    hearings = [heard for _, heard in done if heard]
    tries = [spoken for heard in hearings for spoken in heard.tries]
    failed = [heard for heard in hearings if heard.value is None and not heard.limit]
    if hearings and len(failed) == len(hearings):
        raise await floor.failure(tries, f"No verdict: no model could do the research. {failed[0].causes}")
    new = _new_claims(board, [fact for heard in hearings if heard.value for fact in heard.value.facts])
    search_gaps = [gap for found, _ in done for gap in found.gaps]
    had_sources = board.plan.attachments or board.round > 1 or any(claim.checked for claim in new)
    if not had_sources and closing.requires_sources(board.plan, legal=board.legal):
        if cut := next((heard for heard in hearings if heard.limit), None):
            unheard = [spoken for spoken in tries if spoken.failure]
            raise await floor.failure(unheard, f"No verdict: the sources were not read. {cut.remedy}")
        again = [f"{root}/reach", *(place for found, _ in done for place in found.places)]
        raise await closing.want_of_sources(
            floor, again + [spoken.speech.place for spoken in tries], reach, search_gaps
        )
    await floor.settle()
    if failed:
        role = board.plan.seat("researcher").persona.name
        await floor.warn("step_skipped", "researcher", role=role, cause=failed[0].causes)
    board.gaps += [gap for heard in hearings if heard.value for gap in heard.value.gaps] + search_gaps
    await board.record(f"{board.round}/claims", claims=[*board.details.claims, *new])
    return [claim for claim in board.standing if claim in new]


async def _research(
    board: Board, place: str, inquiry: Inquiry, instructions: Sequence[str], reach: Reach
) -> tuple[Found, Heard[Findings] | None]:
    seat, queries = board.plan.seat("researcher"), inquiry.queries or as_it_stands(board.plan, inquiry.task)
    found = await search(board.floor, f"{place}/search", seat, board.round, queries, reach, legal=board.legal)
    briefing = _with_results(board, " ".join([inquiry.task, *(query.query for query in inquiry.queries)]), found)
    if not briefing and (seat.model.small or closing.requires_sources(board.plan, legal=board.legal)):
        return found, None
    task = tasks.finding(place, board.round, inquiry.task, briefing, instructions)
    known = {claim.statement for claim in board.details.claims}
    return found, await board.hear(seat, replace(task, offers=lambda sentence: sentence not in known))


def _with_results(board: Board, query: str, found: Found) -> Briefing:
    others = list(dict.fromkeys([*board.attachments.others, *found.sources]))
    return replace(board.attachments, query=query, others=others)


def _new_claims(board: Board, findings: Sequence[Finding]) -> list[Claim]:
    known = {claim.statement.casefold() for claim in board.details.claims if claim.checked or claim.label == "REFUTED"}
    distinct: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: not finding.checked):
        if finding.statement.casefold() not in known:
            distinct.setdefault(finding.statement.casefold(), finding)
    return [
        Claim(id=f"C{number}", statement=finding.statement, evidence=finding.evidence, found_in_pass=board.round)
        for number, finding in enumerate(distinct.values(), len(board.details.claims) + 1)
    ]


async def fact_check(board: Board, new: Sequence[Claim]) -> None:
    await board.begin("fact_check")
    reach = await reach_at(board.floor, f"pass/{board.round}/check/reach")
    by_id = {claim.id: claim for claim in new}
    picks = await _picks(board, new, reach)
    checked = await board.floor.at_once(_check(board, by_id[pick.claim], pick, reach) for pick in picks)
    labelled = {claim.id: claim for claim in checked}
    await board.record(
        f"{board.round}/labels", claims=[labelled.get(claim.id, claim) for claim in board.details.claims]
    )


async def _picks(board: Board, new: Sequence[Claim], reach: Reach) -> list[Pick]:
    """Three claims at least. Where there is no choice to make and no query to write, no model is asked."""
    plan, most = board.plan, board.plan.research.checked_claims
    in_order = [Pick(claim=claim.id) for claim in new]
    if plan.seat("fact-checker").model.small:
        return in_order[: min(most, _SMALL_CHECKS)]
    if not reach.searches and (len(new) <= most or not board.attachments):
        return in_order[:most]
    said = await board.ask("fact-checker", tasks.picks(plan, reach, board.round, new))
    chosen = {pick.claim: pick for pick in (said.claims if said else [])}
    spare = [pick for pick in in_order if pick.claim not in chosen]
    return [*chosen.values(), *spare[: max(0, min(3, most) - len(chosen))]]


async def _check(board: Board, claim: Claim, pick: Pick, reach: Reach) -> Claim:
    plan, seat = board.plan, board.plan.seat("fact-checker")
    queries: list[Query] = [pick] if pick.query else as_it_stands(plan, claim.statement)
    place = f"pass/{board.round}/check/{claim.id}/search"
    found = await search(board.floor, place, seat, board.round, queries, reach, legal=board.legal)
    briefing = replace(_with_results(board, f"{claim.statement} {pick.query}", found), passages_only=True)
    if not briefing:
        reason = found.gaps[0] if found.gaps else say("nothing_to_check", plan.language)
        return claim.model_copy(update={"label": "UNCERTAIN", "reason": reason})
    task = tasks.check(board.round, claim, briefing)
    said = await board.ask(seat, replace(task, offers=lambda sentence: bears_on(sentence, claim.statement)))
    if said is None:
        return claim
    label = claims.label_of(claim, said.label, said.evidence, plan.attachments, small=seat.model.small)
    downgraded = say("unchecked_label", plan.language, label=said.label, reason=said.reason).strip()
    reason = said.reason if label in (said.label, "STATED") else downgraded
    return claim.model_copy(update={"label": label, "reason": reason, "check": said.evidence})
