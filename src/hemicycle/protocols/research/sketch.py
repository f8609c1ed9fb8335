"""The speeches of research that has not been done, for estimates and reservations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hemicycle.core.details import Claim
from hemicycle.floor.form import Speech
from hemicycle.protocols.debate.sizes import report_size
from hemicycle.protocols.forecast import Extent, Setting, sample_card, sample_facts, sample_pages
from hemicycle.protocols.research import tasks
from hemicycle.protocols.sources.briefing import Briefing
from hemicycle.protocols.sources.searching import Reach

_USUAL_COUNT = 3
"""Of tasks, and of claims checked."""


def sketch(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, reach, tuning = setting.plan, Reach(names=list(setting.tools)), setting.plan.research
    read = replace(setting.briefing, facts=sample_pages() if reach.searches and extent != "least" else [])
    count = {"least": 1, "usual": min(_USUAL_COUNT, tuning.tasks), "most": tuning.tasks}[extent]
    checks = tuning.checked_claims if extent == "most" else min(_USUAL_COUNT, tuning.checked_claims)
    draft = tasks.Analysis(analysis=sample_card(plan.judges[0], report_size(plan).max_tokens, 0, extent).analysis)
    board = Briefing()

    yield tasks.agenda(plan, reach, 0).speech(plan, plan.seat("planner"))
    for number in range(1, (plan.rounds if extent == "most" else 1) + 1):
        found = sample_facts(count * tasks.CLAIMS_A_TASK * number)
        claims = [Claim(id=f"C{rank}", statement=fact.statement) for rank, fact in enumerate(found)]
        board = Briefing(facts=claims)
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
        yield tasks.analysis(plan, number, board).speech(plan, plan.seat("analyst"))
        yield tasks.critique(number, "score", tuning.pass_score, board, draft).speech(plan, plan.seat("critic"))
    yield tasks.write_up(plan, 1, board, draft, "").speech(plan, plan.seat("writer"))
