"""What the council's roles are asked, apart from the opinions and the chair's ruling, which are those of a debate."""

from collections.abc import Sequence
from typing import Any, get_args

from hemicycle.core.data import Data
from hemicycle.core.details import NeutralCard, Route
from hemicycle.core.events import VerdictReached
from hemicycle.core.plan import Plan
from hemicycle.core.request import Level
from hemicycle.core.shape import Flag, Group, Items, OneOf, Prose, Shape, Words
from hemicycle.core.text import one_line
from hemicycle.protocols.sources.briefing import Briefing
from hemicycle.protocols.sources.findings import TOKENS_A_FACT, Findings, findings_shape, picking
from hemicycle.protocols.sources.searching import Query, Reach, query_shape
from hemicycle.protocols.task import Task, Variant
from hemicycle.rules.order import reading_order
from hemicycle.rules.reading import MAX_ARGUMENTS

_QUERIES = 4
_SMALL_FACTS = 4
_TOKENS_A_CARD = 700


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
        "queries": Items(query_shape(reach), _QUERIES),
    }
    variants = _variants("searches", usual, {"queries": Items(Words(8), 2, 1)})

    def adapt(fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"queries": [{"query": q} if isinstance(q, str) else q for q in fields["queries"]]}

    values = {"reach": reach, "most": _QUERIES, "attached": bool(plan.attachments)}
    return Task("dossier/searches", "dossier", 0, Searches, *variants, 700, values, adapt=adapt)


def dossier(plan: Plan, briefing: Briefing) -> Task[Findings]:
    most = plan.council.facts
    usual = Variant("council/prompts/dossier", findings_shape(most))
    small = picking(min(most, _SMALL_FACTS), least=min(most, _SMALL_FACTS))
    return Task("dossier", "dossier", 0, Findings, usual, small, 400 + most * TOKENS_A_FACT, {"most": most}, briefing)


def rewriting(cards: Sequence[NeutralCard]) -> Task[Rewriting]:
    labels = tuple(card.label for card in cards)
    one = Group({"label": OneOf(labels), "thesis": Prose(), "arguments": Items(Prose(), MAX_ARGUMENTS)})
    variants = _variants(
        "rewrite", {"cards": Items(one, len(cards))}, {"lines": Items(Prose(), len(cards), len(cards))}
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
        "weaknesses": Items(Group({"card": letter, "weakness": Prose()}), len(order)),
        "ranking": Items(letter, len(order)),
        "diverging": Items(Items(letter, 2), 3),
    }
    variants = _variants("review", usual, {"ranking": Items(letter, len(order), len(order))})

    def lack(given: Review) -> str | None:
        return None if given.ranking else f"`ranking` must list the letters {', '.join(letter.values)}, best first"

    values = {"cards": [by_label[label] for label in order]}
    return Task(f"review/{reviewer}", "review", 1, Review, *variants, 800, values, lack=lack)


def editing(verdict: VerdictReached, round_number: int, objection: str) -> Task[ShortVersion]:
    objecting: dict[str, Shape] = {"objection": Prose()} if objection else {}
    usual: dict[str, Shape] = {"points": Items(Prose(), 4), **objecting, "next_step": Prose()}
    variants = _variants("edit", usual, {"points": Items(Prose(), 2, 1), **objecting})
    values = {"verdict": verdict, "objection": objection}
    return Task("editor", "editing", round_number, ShortVersion, *variants, 700, values, closing=True)
