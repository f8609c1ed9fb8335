"""The steps of a council, and the speeches that its estimate counts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from hemicycle.core import limits
from hemicycle.core.details import CouncilDetails, Dossier, NeutralCard, Route
from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Level
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Card
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech, Spoken
from hemicycle.protocols.council import tasks
from hemicycle.protocols.council.tasks import (
    Review,
    Rewritten,
    ShortVersion,
    at_least_what_it_needs,
    merge_ranks,
    most_diverging,
)
from hemicycle.protocols.shared import sources
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.calibration import with_trust
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back, sample_card, sample_facts, sample_pages
from hemicycle.protocols.shared.judging import judge_speech, reach_verdict, sole_voice
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.rounds import card_turn, name_of_round, too_few
from hemicycle.protocols.shared.seats import report_size, seat_speech, turn_size
from hemicycle.protocols.shared.sources import Query, Reach, SearchFinds, as_it_stands, reach_at, search
from hemicycle.protocols.shared.task import FoundFacts, RunState, limit_among
from hemicycle.protocols.shared.templates import AUTHORS
from hemicycle.protocols.shared.transcript import Said, Transcript
from hemicycle.rules.citations import CITATION
from hemicycle.rules.fidelity import (
    adds_words,
    follows,
    keeps_objection,
    numbers,
    rewrites,
    telling_names,
    without_names,
)
from hemicycle.rules.quotations import quotations_in

_REACH = "dossier/reach"


@dataclass
class CouncilState(RunState[CouncilDetails]):
    transcript: Transcript = field(default_factory=Transcript)
    """The cards as the chair will read them."""

    async def hear_cards(self, views: list[tuple[Seat, Transcript]], number: int) -> list[Spoken[Card]]:
        """Have these authors speak at once, each on what it is shown. Nobody stands in for an author."""
        describe = partial(card_turn, self.plan)
        turns = await self.floor.at_once(
            self.floor.speak(seat_speech(self.plan, seat, number, seen), describe) for seat, seen in views
        )
        self.limit = limit_among(turns) or self.limit
        return turns

    async def warn_of_failures(self, turns: list[Spoken[Card]]) -> None:
        self.floor.owe(turns)
        for turn in turns:
            if turn.failure:
                speech = turn.speech
                self.transcript.failed.append(speech.seat)
                when = name_of_round(speech.round, self.plan.language)
                await self.floor.warn(
                    "seat_failed", speech.place, participant_id=speech.seat.id, when=when, cause=turn.failure.message
                )


def authors(plan: Plan, level: Level) -> list[Seat]:
    return [
        plan.seat(role) for role in {"trivial": ("pragmatist",), "standard": AUTHORS[:2], "complex": AUTHORS}[level]
    ]


def planned_speeches(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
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


async def build_dossier(council_state: CouncilState, route: Route, briefing: Briefing) -> tuple[Briefing, bool]:
    """What the rest of the council is shown; and whether sources were needed and none could be had."""
    floor, plan = council_state.floor, council_state.plan
    routed = route.decided_by == "router"
    if routed and not (route.sources_needed or briefing):
        return briefing, False
    await council_state.begin("dossier")
    reach = await reach_at(floor, _REACH)
    route, queries = await _queries(council_state, route, reach)
    found = await search(floor, "dossier/search", plan.seat("empiricist"), 0, queries, reach, legal=route.legal)
    words = " ".join([briefing.query, *(query.query for query in queries)])
    briefing = replace(briefing, query=words, others=list(dict.fromkeys([*briefing.others, *found.sources])))

    task = tasks.dossier(plan, briefing)
    heard = await council_state.hear("empiricist", task) if briefing else None
    if heard and heard.value is None and not heard.limit:
        raise await floor.failure(heard.tries, f"No verdict: no model could build the dossier. {heard.causes}")
    dossier = _sorted_out((heard and heard.value) or FoundFacts(), found)
    missing = route.sources_needed and not dossier.facts and not plan.attachments
    if missing and sources.requires_sources(plan, legal=route.legal):
        if heard and heard.limit:
            raise await floor.failure(
                heard.tries, f"No verdict: the sources were not read. {heard.causes}", heard.limit
            )
        again = [_REACH, *found.places, *(spoken.speech.place for spoken in (heard.tries if heard else []))]
        raise await sources.want_of_sources(floor, again, reach, found.gaps)
    await council_state.record("dossier", route=route, dossier=dossier)
    await floor.settle()
    return replace(briefing, others=(), facts=dossier.facts, gaps=dossier.gaps), missing


async def _queries(council_state: CouncilState, route: Route, reach: Reach) -> tuple[Route, list[Query]]:
    """With no router's word on it, the empiricist also says whether sources are needed and the matter is legal."""
    routed, plan = route.decided_by == "router", council_state.plan
    wanted = reach.searches and (route.sources_needed or plan.web or not routed)
    if not wanted and (routed or plan.attachments or plan.seat("empiricist").model.small):
        return route, []
    searches = await council_state.ask("empiricist", tasks.searches(plan, reach))
    if searches and not routed:
        needed = route.sources_needed or searches.sources_needed or searches.legal
        route = route.model_copy(update={"sources_needed": needed, "legal": searches.legal})
    fallback = as_it_stands(plan, plan.request.question) if route.sources_needed else []
    return route, (searches and searches.queries) or fallback


def _sorted_out(findings: FoundFacts, found: SearchFinds) -> Dossier:
    return Dossier(
        facts=[finding.fact for finding in findings.facts if finding.checked],
        rejected=[finding.fact for finding in findings.facts if not finding.checked],
        gaps=[*findings.gaps, *found.gaps],
    )


async def rewrite(council_state: CouncilState) -> None:
    """The clerk's words replace an author's only where they keep its figures, negations and number of arguments."""
    await council_state.begin("rewriting", 1)
    said = sorted(council_state.transcript.said, key=lambda turn: turn.seat.label)
    cards = [neutral_card(turn) for turn in said]
    rewriting = await council_state.ask("clerk", tasks.rewriting(cards))
    new = {card.label: card for card in (rewriting.cards if rewriting else [])}
    if council_state.plan.seat("clerk").model.small:
        # A small clerk brings in words from its example, so it may only take some out.
        own = {card.label: card.thesis for card in cards}
        new = {label: card for label, card in new.items() if not adds_words(card.thesis, own[label])}
    cards = [_in_new_words(card, new[card.label]) if card.label in new else card for card in cards]
    council_state.transcript.said = [
        replace(turn, card=Card(**card.model_dump(), flags=turn.card.flags))
        for turn, card in zip(said, cards, strict=True)
    ]
    await council_state.record("cards", cards=cards)


async def cross_review(council_state: CouncilState) -> list[Review]:
    await council_state.begin("review")
    plan, cards = council_state.plan, council_state.details.cards
    masked = [_masked(card, telling_names(plan.speakers, plan.request.question)) for card in cards]
    reviewers = [seat for seat in plan.reviewers if seat.label in {card.label for card in cards}]
    given = await council_state.floor.at_once(
        council_state.ask(seat, tasks.review(plan, seat.label, masked)) for seat in reviewers
    )
    reviews = {seat.label: review for seat, review in zip(reviewers, given, strict=True) if review}
    ranks = merge_ranks(cards, {label: review.ranking for label, review in reviews.items()})
    # Two cards are each ranked first by the other's author, which says nothing.
    council_state.transcript.ranks = ranks if len(cards) > 2 else []
    council_state.transcript.remarks = [
        f"Against {found.card}: {found.weakness}" for review in reviews.values() for found in review.weaknesses
    ]
    await council_state.record("ranks", ranks=ranks)
    return list(reviews.values())


async def focused_debate(council_state: CouncilState, opinions: Sequence[Said], reviews: Sequence[Review]) -> None:
    """Each of two authors sees its own card as it wrote it, and the other's as the clerk did."""
    details, transcript = council_state.details, council_state.transcript
    pair = most_diverging(
        details.cards, [review.diverging for review in reviews], details.ranks, council_state.plan.language
    )
    await council_state.record("diverging", diverging=pair)
    await council_state.begin("focused_debate")
    views = []
    for own in (turn for turn in opinions if turn.seat.label in pair):
        other = next(turn for turn in transcript.said if turn.seat.label in pair and turn.seat.label != own.seat.label)
        views.append((own.seat, Transcript([own, other], briefing=transcript.briefing)))
    turns = await council_state.hear_cards(views, 1)
    await council_state.warn_of_failures(turns)
    transcript.said += [Said(turn.speech.seat, 1, turn.value) for turn in turns if turn.value]


def neutral_card(turn: Said) -> NeutralCard:
    card = turn.card
    # A small model's card has no arguments but its analysis.
    arguments = card.arguments or ([card.analysis] if turn.seat.model.small else [])
    return NeutralCard(
        label=turn.seat.label,
        participant_id=turn.seat.id,
        answer=card.answer,
        confidence=card.confidence,
        evidence=card.evidence,
        thesis=card.thesis,
        arguments=arguments,
    )


def _in_new_words(card: NeutralCard, new: Rewritten) -> NeutralCard:
    changes: dict[str, object] = {"thesis": new.thesis} if rewrites(new.thesis, card.thesis) else {}
    if len(new.arguments) == len(card.arguments):
        pairs = zip(new.arguments, card.arguments, strict=True)
        changes["arguments"] = [neutral if rewrites(neutral, own) else own for neutral, own in pairs]
    return card.model_copy(update=changes)


def _masked(card: NeutralCard, names: set[str]) -> NeutralCard:
    """For reviewers only. The chair must be able to tell which model a card recommends."""
    texts = {name: without_names(getattr(card, name), names) for name in ("answer", "thesis")}
    return card.model_copy(update={**texts, "arguments": [without_names(point, names) for point in card.arguments]})


async def edit(council_state: CouncilState, verdict: VerdictReached) -> None:
    await council_state.begin("editing")
    plan = council_state.plan
    editing = tasks.editing(verdict, council_state.round, verdict.dissent)
    short = None if plan.rejudging else await council_state.ask("editor", editing)
    faithful = short is not None and is_faithful(short, verdict, plan.request.question)
    if short is None or not faithful:
        short = ShortVersion(points=[verdict.summary], objection=verdict.dissent, next_step=verdict.recommendation)
    text = laid_out(verdict.answer, short, plan.language)
    await council_state.record("short", short_version=text, short_version_by="editor" if faithful else "template")


def is_faithful(short: ShortVersion, verdict: VerdictReached, question: str) -> bool:
    written = "\n".join([*short.points, short.objection, short.next_step])
    ruling = "\n".join([verdict.answer or "", verdict.summary, verdict.report, verdict.recommendation])
    given = f"{ruling}\n{verdict.dissent}"
    return (
        bool(short.points)
        and follows("\n".join(short.points), ruling)
        and numbers(short.next_step) <= numbers(f"{given}\n{question}")
        and all(cited[0] in given for cited in CITATION.finditer(written))
        and all(words.rstrip(".,") in f"{given}\n{question}" for words in quotations_in(written))
        and not any(quote.quote in written for quote in verdict.evidence if not quote.verified)
        and (not verdict.dissent or keeps_objection(short.objection, verdict.dissent))
    )


def laid_out(answer: str | None, short: ShortVersion, language: str | None) -> str:
    """The answer is the verdict's own, so no editor can change it."""
    points = [one_line(point, 2000).removeprefix("- ") for point in short.points]
    plain_answer = re.sub(r"([\\`*_\[\]<>&~])", r"\\\1", answer or "")
    blocks = [
        f"**{plain_answer}**" if answer else "",
        "\n".join(f"- {point}" for point in points) if len(points) > 1 else "".join(points),
        *(
            f"**{say(name, language)}** {one_line(text, 4000)}"
            for name, text in (("objection", short.objection), ("next_step", short.next_step))
            if text
        ),
    ]
    return "\n\n".join(filter(None, blocks))


async def run(floor: Floor) -> VerdictReached:
    plan, council_state = floor.plan, CouncilState(floor, first_details(floor.plan))
    keep_back(floor, planned_speeches)
    route = await _route(council_state)
    briefing = await read_attachments(floor, audience(plan))
    sources_missing = False
    if route.level != "trivial":
        briefing, sources_missing = await build_dossier(council_state, route, briefing)
    keep_back(floor, planned_speeches, briefing)
    council_state.transcript.briefing = briefing

    opinions = await _opinions(council_state, route)
    if route.level == "trivial":
        await council_state.begin("verdict", stop_reason=council_state.limit)
        verdict = sole_voice(plan, council_state.transcript)
    else:
        await rewrite(council_state)
        reviews = await cross_review(council_state)
        if route.level == "complex":
            await focused_debate(council_state, opinions, reviews)
        await council_state.begin("verdict", stop_reason=council_state.limit)
        verdict = await reach_verdict(floor, council_state.transcript, plan.judges)
        if len(makers := {turn.seat.model.maker for turn in opinions}) == 1:
            await floor.warn("one_maker", maker=makers.pop())

    if sources_missing:
        verdict = await sources.unsourced(floor, verdict)
    rejected = council_state.details.dossier.rejected if council_state.details.dossier else []
    quotes = [*council_state.transcript.quotes, *(fact.evidence for fact in rejected if fact.evidence)]
    verdict = await sources.with_checked_citations(floor, verdict, quotes)
    await edit(council_state, verdict)
    await sources.warn_of_limit(floor, council_state.limit)
    whole = not council_state.limit and len(opinions) == len(authors(plan, route.level))
    return await with_trust(floor, verdict, whole=whole)


def audience(plan: Plan) -> list[ModelSpec]:
    seats = [plan.seat("empiricist"), *authors(plan, plan.request.level or "complex"), plan.judges[0]]
    return list({seat.model.id: seat.model for seat in seats}.values())


def first_details(plan: Plan) -> CouncilDetails:
    return CouncilDetails(decide=plan.decide, judge=plan.judges[0].model.id)


async def _route(council_state: CouncilState) -> Route:
    plan = council_state.plan
    if plan.request.level:
        route = Route(level=plan.request.level, decided_by="user")
    else:
        await council_state.begin("routing")
        routed = await council_state.ask("router", tasks.routing(plan))
        route = routed or Route(level="standard", decided_by="default")
    route = at_least_what_it_needs(route, attached=bool(plan.attachments), required=bool(plan.request.require_sources))
    await council_state.record("route", route=route)
    return route


async def _opinions(council_state: CouncilState, route: Route) -> list[Said]:
    await council_state.begin("opinions")
    seats = authors(council_state.plan, route.level)
    turns = await council_state.hear_cards([(seat, council_state.transcript) for seat in seats], 0)
    said = [Said(turn.speech.seat, 0, turn.value) for turn in turns if turn.value]
    if len(said) < min(len(seats), limits.MIN_SEATS):
        raise await too_few(council_state.floor, turns, 0, council_state.limit)
    await council_state.floor.settle()
    await council_state.warn_of_failures(turns)
    council_state.transcript.said = list(said)
    return said
