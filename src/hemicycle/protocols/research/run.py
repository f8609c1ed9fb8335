"""The steps of research, and the speeches that its estimate counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hemicycle.core.debate import StopReason
from hemicycle.core.details import Claim, Pass, ResearchDetails
from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.source import Evidence
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech
from hemicycle.protocols.research import tasks
from hemicycle.protocols.research.claims import corrections, label_of, refuted, standing
from hemicycle.protocols.research.tasks import (
    ClaimsAnalysis,
    Inquiry,
    Pick,
    WriteUp,
    approves,
)
from hemicycle.protocols.shared import sources
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.calibration import with_trust
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back, sample_card, sample_facts, sample_pages
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.seats import report_size
from hemicycle.protocols.shared.sources import Query, Reach, SearchFinds, as_it_stands, reach_at, search
from hemicycle.protocols.shared.task import FoundFact, FoundFacts, Heard, RunState
from hemicycle.rules.fidelity import bears_on, rests_on, without_claims

_USUAL_COUNT = 3
"""Of tasks, and of claims checked."""

_SMALL_CHECKS = 3

_PROSE = ("report", "summary", "recommendation", "dissent", "would_change_if")
_MOST_QUOTES = 12


@dataclass
class ResearchState(RunState[ResearchDetails]):
    attachments: Briefing = field(default_factory=Briefing)
    legal: bool = False
    gaps: list[str] = field(default_factory=list)
    draft: ClaimsAnalysis | None = None
    drafted_by: str = ""

    @property
    def standing(self) -> list[Claim]:
        return standing(self.details.claims)

    @property
    def sourced(self) -> bool:
        return any(fact.checked for fact in self.shown.facts)

    @property
    def shown(self) -> Briefing:
        """What the analyst, the critic and the writer see. No refuted claim is in it, nor any source's text.

        The best supported claims come first, since a small window takes only the first.
        """
        best = sorted(
            self.standing, key=lambda claim: (claim.label != "CONFIRMED", claim.label != "STATED", not claim.checked)
        )
        facts = [*corrections(self.details.claims), *best]
        return Briefing(self.floor.library, facts=facts, gaps=list(dict.fromkeys(self.gaps))[-6:])


def planned_speeches(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, reach, tuning = setting.plan, Reach(names=list(setting.tools)), setting.plan.research
    read = replace(setting.briefing, facts=sample_pages() if reach.searches and extent != "least" else [])
    count = {"least": 1, "usual": min(_USUAL_COUNT, tuning.tasks), "most": tuning.tasks}[extent]
    checks = tuning.checked_claims if extent == "most" else min(_USUAL_COUNT, tuning.checked_claims)
    draft = tasks.ClaimsAnalysis(analysis=sample_card(plan.judges[0], report_size(plan).max_tokens, 0, extent).analysis)
    state = Briefing()

    yield tasks.agenda(plan, reach, 0).speech(plan, plan.seat("planner"))
    for number in range(1, (plan.rounds if extent == "most" else 1) + 1):
        found = sample_facts(count * tasks.CLAIMS_A_TASK * number)
        claims = [Claim(id=f"C{rank}", statement=fact.statement) for rank, fact in enumerate(found)]
        state = Briefing(facts=claims)
        if number > 1:
            yield tasks.agenda(plan, reach, number).speech(plan, plan.seat("researcher"))
        yield from [tasks.finding("", number, "", read, []).speech(plan, plan.seat("researcher"))] * count
        if extent == "least":
            break
        if read and not plan.request.no_fact_check:
            yield tasks.picks(plan, reach, number, claims).speech(plan, plan.seat("fact-checker"))
            yield from [
                tasks.check(number, claims[0], replace(read, passages_only=True)).speech(
                    plan, plan.seat("fact-checker")
                )
            ] * checks
        yield tasks.analysis(plan, number, state).speech(plan, plan.seat("analyst"))
        yield tasks.critique(number, "score", tuning.pass_score, state, draft).speech(plan, plan.seat("critic"))
    yield tasks.write_up(plan, 1, state, draft, "").speech(plan, plan.seat("writer"))


async def look_into(state: ResearchState, inquiries: Sequence[Inquiry], instructions: Sequence[str]) -> list[Claim]:
    """Research the tasks at once, put the claims on the board, and return those that are new and stand."""
    floor, root = state.floor, f"pass/{state.round}"
    reach = await reach_at(floor, f"{root}/reach")
    done = await floor.at_once(
        _research(state, f"{root}/task/{number}", inquiry, instructions, reach)
        for number, inquiry in enumerate(inquiries)
    )
    hearings = [heard for _, heard in done if heard]
    tries = [spoken for heard in hearings for spoken in heard.tries]
    failed = [heard for heard in hearings if heard.value is None and not heard.limit]
    if hearings and len(failed) == len(hearings):
        raise await floor.failure(tries, f"No verdict: no model could do the research. {failed[0].causes}")
    new = _new_claims(state, [fact for heard in hearings if heard.value for fact in heard.value.facts])
    search_gaps = [gap for found, _ in done for gap in found.gaps]
    had_sources = state.plan.attachments or state.round > 1 or any(claim.checked for claim in new)
    if not had_sources and sources.requires_sources(state.plan, legal=state.legal):
        if cut := next((heard for heard in hearings if heard.limit), None):
            unheard = [spoken for spoken in tries if spoken.failure]
            raise await floor.failure(unheard, f"No verdict: the sources were not read. {cut.causes}", cut.limit)
        again = [f"{root}/reach", *(place for found, _ in done for place in found.places)]
        raise await sources.want_of_sources(
            floor, again + [spoken.speech.place for spoken in tries], reach, search_gaps
        )
    await floor.settle()
    if failed:
        role = state.plan.seat("researcher").persona.name
        await floor.warn("step_skipped", "researcher", role=role, cause=failed[0].causes)
    state.gaps += [gap for heard in hearings if heard.value for gap in heard.value.gaps] + search_gaps
    await state.record(f"{state.round}/claims", claims=[*state.details.claims, *new])
    return [claim for claim in state.standing if claim in new]


async def _research(
    state: ResearchState, place: str, inquiry: Inquiry, instructions: Sequence[str], reach: Reach
) -> tuple[SearchFinds, Heard[FoundFacts] | None]:
    seat, queries = state.plan.seat("researcher"), inquiry.queries or as_it_stands(state.plan, inquiry.task)
    found = await search(state.floor, f"{place}/search", seat, state.round, queries, reach, legal=state.legal)
    briefing = _with_results(state, " ".join([inquiry.task, *(query.query for query in inquiry.queries)]), found)
    if not briefing and (seat.model.small or sources.requires_sources(state.plan, legal=state.legal)):
        return found, None
    task = tasks.finding(place, state.round, inquiry.task, briefing, instructions)
    known = {claim.statement for claim in state.details.claims}
    return found, await state.hear(seat, replace(task, offers=lambda sentence: sentence not in known))


def _with_results(state: ResearchState, query: str, found: SearchFinds) -> Briefing:
    others = list(dict.fromkeys([*state.attachments.others, *found.sources]))
    return replace(state.attachments, query=query, others=others)


def _new_claims(state: ResearchState, findings: Sequence[FoundFact]) -> list[Claim]:
    known = {claim.statement.casefold() for claim in state.details.claims if claim.checked or claim.label == "REFUTED"}
    distinct: dict[str, FoundFact] = {}
    for finding in sorted(findings, key=lambda finding: not finding.checked):
        if finding.statement.casefold() not in known:
            distinct.setdefault(finding.statement.casefold(), finding)
    return [
        Claim(id=f"C{number}", statement=finding.statement, evidence=finding.evidence, found_in_pass=state.round)
        for number, finding in enumerate(distinct.values(), len(state.details.claims) + 1)
    ]


async def fact_check(state: ResearchState, new: Sequence[Claim]) -> None:
    await state.begin("fact_check")
    reach = await reach_at(state.floor, f"pass/{state.round}/check/reach")
    by_id = {claim.id: claim for claim in new}
    picks = await _picks(state, new, reach)
    checked = await state.floor.at_once(_check(state, by_id[pick.claim], pick, reach) for pick in picks)
    labelled = {claim.id: claim for claim in checked}
    await state.record(
        f"{state.round}/labels", claims=[labelled.get(claim.id, claim) for claim in state.details.claims]
    )


async def _picks(state: ResearchState, new: Sequence[Claim], reach: Reach) -> list[Pick]:
    """Three claims at least. Where there is no choice to make and no query to write, no model is asked."""
    plan, most = state.plan, state.plan.research.checked_claims
    in_order = [Pick(claim=claim.id) for claim in new]
    if plan.seat("fact-checker").model.small:
        return in_order[: min(most, _SMALL_CHECKS)]
    if not reach.searches and (len(new) <= most or not state.attachments):
        return in_order[:most]
    said = await state.ask("fact-checker", tasks.picks(plan, reach, state.round, new))
    chosen = {pick.claim: pick for pick in (said.claims if said else [])}
    spare = [pick for pick in in_order if pick.claim not in chosen]
    return [*chosen.values(), *spare[: max(0, min(3, most) - len(chosen))]]


async def _check(state: ResearchState, claim: Claim, pick: Pick, reach: Reach) -> Claim:
    plan, seat = state.plan, state.plan.seat("fact-checker")
    queries: list[Query] = [pick] if pick.query else as_it_stands(plan, claim.statement)
    place = f"pass/{state.round}/check/{claim.id}/search"
    found = await search(state.floor, place, seat, state.round, queries, reach, legal=state.legal)
    briefing = replace(_with_results(state, f"{claim.statement} {pick.query}", found), passages_only=True)
    if not briefing:
        reason = found.gaps[0] if found.gaps else say("nothing_to_check", plan.language)
        return claim.model_copy(update={"label": "UNCERTAIN", "reason": reason})
    task = tasks.check(state.round, claim, briefing)
    said = await state.ask(seat, replace(task, offers=lambda sentence: bears_on(sentence, claim.statement)))
    if said is None:
        return claim
    label = label_of(claim, said.label, said.evidence, plan.attachments, small=seat.model.small)
    downgraded = say("unchecked_label", plan.language, label=said.label, reason=said.reason).strip()
    reason = said.reason if label in (said.label, "STATED") else downgraded
    return claim.model_copy(update={"label": label, "reason": reason, "check": said.evidence})


async def write(state: ResearchState) -> VerdictReached:
    plan, passes = state.plan, state.details.passes
    doubts = passes[-1].critique if passes and not state.details.approved else ""
    task = tasks.write_up(plan, state.round, state.shown, state.draft, doubts)

    def lack(written: WriteUp) -> str | None:
        if _cleared(state, written) != written:
            return "it states something that the sources contradict; keep to the claims on the board"
        return None

    heard = await state.hear("writer", replace(task, lack=lack), turn=False)
    if heard.value is None and heard.limit != "deadline" and not (heard.limit and state.floor.at_spending_limit):
        raise await state.floor.failure(heard.tries, f"No model could write the answer. {heard.causes}", heard.limit)
    written = heard.value or _without_a_writer(state)
    cleared = _cleared(state, written)
    if cleared != written:
        await state.floor.warn("refuted_removed")
    report = cleared.report or cleared.summary or say("no_writeup", plan.language)
    last = heard.tries[-1]
    return VerdictReached(
        **cleared.model_dump(exclude={"report", "summary", "claims_used"}),
        verdict_type="unopposed",
        report=report,
        summary=cleared.summary or report,
        evidence=_quotes(state, cleared.claims_used),
        synthesizer_model=last.speech.seat.model.id if heard.value else None,
        tokens_used=last.tokens,
        duration_ms=last.duration_ms,
    )


def _without_a_writer(state: ResearchState) -> WriteUp:
    if state.draft is None:
        return WriteUp(report=say("no_writeup", state.plan.language), confidence=0)
    draft = f"{state.draft.conclusion}\n\n{state.draft.analysis}"
    return WriteUp(report=say("analysts_draft", state.plan.language, model=state.drafted_by, draft=draft), confidence=0)


def _cleared(state: ResearchState, written: WriteUp) -> WriteUp:
    fallen = refuted(state.details.claims)
    if not fallen:
        return written
    facts = [fact.statement for fact in state.shown.facts]
    changes: dict[str, object] = {name: without_claims(getattr(written, name), fallen, facts) for name in _PROSE}
    others = [state.plan.request.question, *facts]
    answer = written.answer or ""
    if without_claims(answer, fallen, facts) != answer or any(rests_on(answer, claim, others) for claim in fallen):
        changes["answer"] = None
    return written.model_copy(update=changes)


def _quotes(state: ResearchState, used: list[str] | None) -> list[Evidence]:
    """Those of the claims that the writer says it used, taken from the board so that none is invented."""
    named = [claim for claim in state.standing if claim.id in (used or [])] or state.standing
    facts = [*corrections(state.details.claims), *named]
    return list(dict.fromkeys(fact.evidence for fact in facts if fact.evidence))[:_MOST_QUOTES]


async def run(floor: Floor) -> VerdictReached:
    plan, state = floor.plan, ResearchState(floor, first_details(floor.plan))
    keep_back(floor, planned_speeches)
    state.attachments = await read_attachments(floor, audience(plan))
    await state.begin("planning")
    inquiries = await _agenda(state, "planner", [])
    keep_back(floor, planned_speeches, state.attachments)

    instructions: list[str] = []
    for number in range(1, state.details.max_passes + 1):
        await state.begin("research", number)
        if number > 1:
            inquiries = await _agenda(state, "researcher", instructions)
        new_claims = await look_into(state, inquiries, instructions)
        if state.details.fact_check and new_claims:
            await fact_check(state, new_claims)
        judged = await _analyse(state) and await _criticise(state)
        if not judged or judged.approved or state.limit:
            break
        instructions = judged.instructions or [judged.critique]

    await state.begin("verdict", stop_reason=_stop_reason(state))
    verdict = await write(state)
    if not state.sourced:
        verdict = await sources.unsourced(floor, verdict)
    if not state.details.approved:
        verdict = await sources.with_caveat(floor, verdict, "never_approved", passes=state.round)
    await sources.warn_of_limit(floor, state.limit)
    quotes = [quote for claim in state.details.claims for quote in (claim.evidence, claim.check) if quote]
    verdict = await sources.with_checked_citations(floor, verdict, quotes)
    return await with_trust(floor, verdict, whole=not state.limit)


def audience(plan: Plan) -> list[ModelSpec]:
    return [plan.seat("researcher").model]


def first_details(plan: Plan) -> ResearchDetails:
    return ResearchDetails(
        judge=plan.judges[0].model.id,
        critic=plan.request.critic or plan.research.critic,
        pass_score=plan.research.pass_score,
        max_passes=plan.rounds,
        fact_check=not plan.request.no_fact_check,
    )


async def _agenda(state: ResearchState, role: str, instructions: Sequence[str]) -> list[Inquiry]:
    """Without a plan, the question itself is the task."""
    reach = await reach_at(state.floor, f"pass/{state.round}/agenda/reach")
    agenda = await state.ask(role, tasks.agenda(state.plan, reach, state.round, state.details.tasks, instructions))
    state.legal = state.legal or bool(agenda and agenda.legal)
    inquiries = (agenda and agenda.tasks) or [Inquiry(task=state.plan.request.question)]
    await state.record(f"{state.round}/tasks", tasks=[*state.details.tasks, *(inquiry.task for inquiry in inquiries)])
    return inquiries


async def _analyse(state: ResearchState) -> bool:
    await state.begin("analysis")
    heard = await state.hear("analyst", tasks.analysis(state.plan, state.round, state.shown))
    if heard.value is None and not heard.limit:
        raise await state.floor.failure(heard.tries, f"No verdict: no model could analyse the claims. {heard.causes}")
    # An earlier draft may rest on a claim that has since been refuted, so it is never kept.
    state.draft, state.drafted_by = heard.value, heard.tries[-1].speech.seat.model.id
    return heard.value is not None


async def _criticise(state: ResearchState) -> Pass | None:
    await state.begin("critique")
    details = state.details
    assert state.draft is not None
    task = tasks.critique(state.round, details.critic, details.pass_score, state.shown, state.draft)
    said = await state.ask("critic", task)
    if said is None:
        return None
    approved = approves(said.decision, said.score, details.pass_score)
    judged = Pass(number=state.round, approved=approved, **said.model_dump(exclude={"decision"}))
    await state.record(f"{state.round}/pass", passes=[*details.passes, judged], approved=approved)
    return judged


def _stop_reason(state: ResearchState) -> StopReason | None:
    if state.details.approved:
        return "approved"
    return state.limit or ("max_passes" if len(state.details.passes) == state.details.max_passes else None)
