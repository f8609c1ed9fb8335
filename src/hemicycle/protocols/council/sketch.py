"""The speeches of a council that has not sat, for estimates and reservations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hemicycle.core.events import VerdictReached
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Level
from hemicycle.floor.form import Speech
from hemicycle.protocols.council import tasks
from hemicycle.protocols.council.reviewing import neutral_card
from hemicycle.protocols.debate.judge_speech import judge_speech
from hemicycle.protocols.debate.seat_speech import seat_speech
from hemicycle.protocols.debate.sizes import report_size, turn_size
from hemicycle.protocols.debate.transcript import Said, Transcript
from hemicycle.protocols.forecast import Extent, Setting, sample_card, sample_facts, sample_pages
from hemicycle.protocols.roles import AUTHORS
from hemicycle.protocols.sources.searching import Reach


def authors(plan: Plan, level: Level) -> list[Seat]:
    return [
        plan.seat(role) for role in {"trivial": ("pragmatist",), "standard": AUTHORS[:2], "complex": AUTHORS}[level]
    ]


def sketch(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, briefing, reach = setting.plan, setting.briefing, Reach(names=list(setting.tools))
    level = plan.request.level or ("complex" if extent == "most" else "standard")
    if not plan.request.level:
        yield tasks.routing(plan).speech(plan, plan.seat("router"))
    if level != "trivial":
        searching = extent != "least" and reach.searches
        if searching or (extent == "most" and not plan.attachments):
            yield tasks.searches(plan, reach).speech(plan, plan.seat("empiricist"))
        if searching or briefing.attached or briefing.others:
            read = replace(briefing, facts=sample_pages() if searching else [])
            yield tasks.dossier(plan, read).speech(plan, plan.seat("empiricist"))
            briefing = replace(briefing, others=(), facts=sample_facts(plan.council.facts))

    transcript, seats = Transcript(briefing=briefing), authors(plan, level)
    yield from [seat_speech(plan, seat, 0, transcript) for seat in seats]
    limit = turn_size(plan, 0).max_tokens
    transcript.said = [Said(seat, 0, sample_card(seat, limit, 0, extent)) for seat in seats]
    if level != "trivial":
        if extent != "least":
            yield from _reviewing(plan, transcript, level)
        hearings = 2 if extent == "most" and plan.decide == "vote" else 1
        yield from [judge_speech(plan, plan.judges[0], "", transcript, [])] * hearings
    if extent != "least":
        written = sample_card(plan.judges[0], report_size(plan).max_tokens, 0, extent)
        verdict = VerdictReached(verdict_type="consensus", report=written.analysis, summary=written.thesis)
        yield tasks.editing(verdict, 1, written.thesis).speech(plan, plan.seat("editor"))


def _reviewing(plan: Plan, transcript: Transcript, level: Level) -> Iterator[Speech[Any]]:
    cards = [neutral_card(turn) for turn in transcript.said]
    yield tasks.rewriting(cards).speech(plan, plan.seat("clerk"))
    for seat in plan.reviewers[: len(cards)]:
        yield tasks.review(plan, seat.label, cards).speech(plan, seat)
    if level == "complex":
        pair = replace(transcript, said=transcript.said[:2])
        yield from [seat_speech(plan, turn.seat, 1, pair) for turn in pair.said]
