"""What the council's roles are asked, and the rules that correct its route and merge its reviews."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, get_args

from hemicycle.core.call import Flag, Group, ListOf, OneOf, Prose, Shape, Words
from hemicycle.core.data import Data
from hemicycle.core.details import NeutralCard, Rank, Route
from hemicycle.core.events import VerdictReached
from hemicycle.core.plan import Plan
from hemicycle.core.request import Level
from hemicycle.core.text import one_line
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.sources import Query, Reach, query_shape
from hemicycle.protocols.shared.task import TOKENS_A_FACT, FoundFacts, Task, Variant, findings_shape, picking
from hemicycle.rules.answers import plainly_differ
from hemicycle.rules.replies import MAX_ARGUMENTS
from hemicycle.rules.tally import camps_of, reading_order

_QUERIES = 4
_SMALL_FACTS = 4
_TOKENS_A_CARD = 700


def at_least_what_it_needs(route: Route, *, attached: bool, required: bool) -> Route:
    """A trivial question has no empiricist and one voice, so one that is delicate or needs a search is not trivial."""
    needed = route.sources_needed or route.legal or required
    raised = route.decided_by != "user" and (route.legal or route.sensitive or (needed and not attached))
    level = "standard" if raised and route.level == "trivial" else route.level
    return route.model_copy(update={"level": level, "sources_needed": needed})


def merge_ranks(cards: Sequence[NeutralCard], rankings: Mapping[str, Sequence[str]]) -> list[Rank]:
    """Mean ranks, best first, from each reviewer's letters in order. Cards that a reviewer left out tie for last."""
    given: dict[str, list[float]] = {card.label: [] for card in cards}
    for reviewer, ranking in rankings.items():
        others = [label for label in given if label != reviewer]
        ranked = [label for label in dict.fromkeys(ranking) if label in others]
        for label in others if ranked else []:
            given[label].append(ranked.index(label) + 1 if label in ranked else (len(ranked) + 1 + len(others)) / 2)
    ranks = [
        Rank(label=card.label, participant_id=card.participant_id, mean_rank=round(fmean(own), 2), reviews=len(own))
        for card in cards
        if (own := given[card.label])
    ]
    return sorted(ranks, key=lambda rank: (rank.mean_rank, rank.label))


def most_diverging(
    cards: Sequence[NeutralCard], named: Iterable[Sequence[Sequence[str]]], ranks: Sequence[Rank], language: str | None
) -> list[str]:
    """A pair that differs, plainly if possible; then the one that most reviewers named; then the best ranked."""
    votes = Counter(pair for pairs in named for pair in {frozenset(pair) for pair in pairs})
    camps = camps_of([card.answer for card in cards], "", language)
    rank_of = {rank.label: rank.mean_rank for rank in ranks}

    def interest(pair: tuple[NeutralCard, NeutralCard]) -> tuple[bool, bool, int, float]:
        first, second = (card.answer for card in pair)
        differ = camps.name(first) != camps.name(second)
        standing = sum(rank_of.get(card.label, len(cards)) for card in pair)
        named_by = votes[frozenset(card.label for card in pair)]
        return differ, differ and plainly_differ(first, second, language), named_by, -standing

    return [card.label for card in max(combinations(cards, 2), key=interest)]


class Searches(Data):
    sources_needed: bool = True
    legal: bool = False
    queries: list[Query] = []


class Rewritten(Data):
    label: str
    thesis: str
    arguments: list[str] = []


class Rewriting(Data):
    cards: list[Rewritten] = []


class Weakness(Data):
    card: str
    weakness: str


class Review(Data):
    weaknesses: list[Weakness] = []
    ranking: list[str] = []
    diverging: list[list[str]] = []

    @property
    def content(self) -> str:
        weaknesses = "\n".join(f"- {found.card}: {one_line(found.weakness, 1000)}" for found in self.weaknesses)
        return f"{' > '.join(dict.fromkeys(self.ranking))}\n\n{weaknesses}".strip()


class ShortVersion(Data):
    points: list[str] = []
    objection: str = ""
    next_step: str = ""


def _variants(name: str, usual: dict[str, Shape], small: dict[str, Shape]) -> tuple[Variant, Variant]:
    return Variant(f"council/prompts/{name}", Group(usual)), Variant(f"council/prompts/small_{name}", Group(small))


def routing(plan: Plan) -> Task[Route]:
    decisions: dict[str, Shape] = {"level": OneOf(get_args(Level)), "sources_needed": Flag(), "legal": Flag()}
    # A small router finds most questions complex, which takes small models minutes and makes them no wiser.
    modest: dict[str, Shape] = {"level": OneOf(("trivial", "standard"))}
    variants = _variants("route", {"reason": Prose(), **decisions, "sensitive": Flag()}, decisions | modest)
    titles = [source.title for source in plan.sources if source.id in plan.attachments]
    return Task("route", "routing", 0, Route, *variants, 400, {"titles": titles[:20]}, streamed="reason")


def searches(plan: Plan, reach: Reach) -> Task[Searches]:
    """It is shown no attachment, so that even under --web a query has nothing of one to leak."""
    usual: dict[str, Shape] = {
        "sources_needed": Flag(),
        "legal": Flag(),
        "queries": ListOf(query_shape(reach), _QUERIES),
    }
    variants = _variants("searches", usual, {"queries": ListOf(Words(8), 2, 1)})

    def adapt(fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"queries": [{"query": q} if isinstance(q, str) else q for q in fields["queries"]]}

    values = {"reach": reach, "most": _QUERIES, "attached": bool(plan.attachments)}
    return Task("dossier/searches", "dossier", 0, Searches, *variants, 700, values, adapt=adapt)


def dossier(plan: Plan, briefing: Briefing) -> Task[FoundFacts]:
    most = plan.council.facts
    usual = Variant("council/prompts/dossier", findings_shape(most))
    small = picking(min(most, _SMALL_FACTS), least=min(most, _SMALL_FACTS))
    return Task("dossier", "dossier", 0, FoundFacts, usual, small, 400 + most * TOKENS_A_FACT, {"most": most}, briefing)


def rewriting(cards: Sequence[NeutralCard]) -> Task[Rewriting]:
    labels = tuple(card.label for card in cards)
    one = Group({"label": OneOf(labels), "thesis": Prose(), "arguments": ListOf(Prose(), MAX_ARGUMENTS)})
    variants = _variants(
        "rewrite", {"cards": ListOf(one, len(cards))}, {"lines": ListOf(Prose(), len(cards), len(cards))}
    )

    def adapt(fields: dict[str, Any]) -> dict[str, Any]:
        if "cards" in fields:
            return fields
        lines = fields["lines"] if len(fields["lines"]) == len(labels) else []
        return {"cards": [{"label": label, "thesis": line} for label, line in zip(labels, lines, strict=False)]}

    return Task(
        "clerk", "rewriting", 1, Rewriting, *variants, len(cards) * _TOKENS_A_CARD, {"cards": cards}, adapt=adapt
    )


def review(plan: Plan, reviewer: str, cards: Sequence[NeutralCard]) -> Task[Review]:
    """The reviewer's own card is not shown, and each reviewer has the others in its own order."""
    by_label = {card.label: card for card in cards}
    order = reading_order(list(by_label), reviewer, plan.seed, 1)
    letter = OneOf(tuple(sorted(order)))
    usual: dict[str, Shape] = {
        "weaknesses": ListOf(Group({"card": letter, "weakness": Prose()}), len(order)),
        "ranking": ListOf(letter, len(order)),
        "diverging": ListOf(ListOf(letter, 2), 3),
    }
    variants = _variants("review", usual, {"ranking": ListOf(letter, len(order), len(order))})

    def lack(given: Review) -> str | None:
        return None if given.ranking else f"`ranking` must list the letters {', '.join(letter.values)}, best first"

    values = {"cards": [by_label[label] for label in order]}
    return Task(f"review/{reviewer}", "review", 1, Review, *variants, 800, values, lack=lack)


def editing(verdict: VerdictReached, round_number: int, objection: str) -> Task[ShortVersion]:
    objecting: dict[str, Shape] = {"objection": Prose()} if objection else {}
    usual: dict[str, Shape] = {"points": ListOf(Prose(), 4), **objecting, "next_step": Prose()}
    variants = _variants("edit", usual, {"points": ListOf(Prose(), 2, 1), **objecting})
    values = {"verdict": verdict, "objection": objection}
    return Task("editor", "editing", round_number, ShortVersion, *variants, 700, values, closing=True)
