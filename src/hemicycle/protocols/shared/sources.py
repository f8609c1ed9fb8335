"""Searches that a role writes and code runs, and what every verdict says about its sources."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hemicycle.core.call import FETCH_PAGE, LEGIFRANCE, WEB_SEARCH, Group, Maybe, OneOf, Shape, ToolCall, Words
from hemicycle.core.data import Data
from hemicycle.core.debate import Remedy
from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.source import Evidence
from hemicycle.core.text import one_line
from hemicycle.floor.floor import Failed, Floor, Limit
from hemicycle.rules.citations import mark_unknown
from hemicycle.rules.privacy import admits, holds_material
from hemicycle.rules.quotations import checked

_QUERY_CHARACTERS = 300
_COLLECTIONS = ("codes", "laws", "case_law", "administrative")

_PROSE = ("report", "summary", "recommendation", "dissent", "would_change_if")
_LISTS = ("agreement_points", "divergence_points", "key_insights", "unresolved_questions")


class Query(Data):
    query: str
    where: str | None = None
    code: str | None = None
    article: str | None = None


class Reach(Data):
    """The outside tools that a step may use."""

    names: list[str] = []

    @property
    def searches(self) -> bool:
        return WEB_SEARCH in self.names or LEGIFRANCE in self.names

    @property
    def law(self) -> bool:
        return LEGIFRANCE in self.names


@dataclass
class SearchFinds:
    sources: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Those of the calls, for a resume to make again."""


def as_it_stands(plan: Plan, text: str) -> list[Query]:
    """For want of a query that a model wrote. Only a short line goes out this way, and none beside material."""
    withheld = plan.private or holds_material(plan) or len(text) > _QUERY_CHARACTERS
    return [] if withheld else [Query(query=text)]


def query_fields(reach: Reach) -> dict[str, Shape]:
    law: dict[str, Shape] = {
        "where": Maybe(OneOf(("web", *_COLLECTIONS))),
        "code": Maybe(Words()),
        "article": Maybe(Words()),
    }
    return {"query": Words()} | (law if reach.law else {})


def query_shape(reach: Reach) -> Group:
    return Group(query_fields(reach))


async def reach_at(floor: Floor, place: str) -> Reach:
    return await floor.once(place, Reach, lambda: Reach(names=floor.tool_names()))


async def search(
    floor: Floor, place: str, seat: Seat, round_number: int, queries: Sequence[Query], reach: Reach, *, legal: bool
) -> SearchFinds:
    """Run the queries at once, and open the first results of each."""
    found = SearchFinds()

    async def use(at: str, call: ToolCall) -> tuple[list[str], str | None]:
        found.places.append(at)
        result = await floor.use(at, call, seat, round_number)
        return result.sources, result.error

    async def run(at: str, call: ToolCall) -> tuple[list[str], str | None]:
        hits, error = await use(at, call)
        opened = hits[: floor.plan.evidence.pages_per_query] if call.name == WEB_SEARCH else []
        pages = await floor.at_once(
            use(f"{at}/page/{rank}", ToolCall(name=FETCH_PAGE, arguments={"url": floor.library.documents[hit].address}))
            for rank, hit in enumerate(opened if FETCH_PAGE in reach.names else [])
        )
        # A page takes the place of its snippet.
        better = {hit: page[0] for hit, (page, _) in zip(opened, pages, strict=False) if page}
        return [better.get(hit, hit) for hit in hits], error

    calls = [call for query in queries for call in _calls(query, reach, legal)]
    results = await floor.at_once(run(f"{place}/{number}", call) for number, call in enumerate(calls))
    found.sources = list(dict.fromkeys(name for names, _ in results for name in names))
    found.gaps = list(dict.fromkeys(error for _, error in results if error))
    return found


def _calls(query: Query, reach: Reach, legal: bool) -> list[ToolCall]:
    """A query goes where it says if it can. One that does not say goes to the law as well, on a legal question."""
    text = one_line(query.query, _QUERY_CHARACTERS)
    if not text:
        return []
    web = WEB_SEARCH in reach.names and not (reach.law and query.where in _COLLECTIONS)
    law = reach.law and (query.where in _COLLECTIONS or (query.where is None and legal))
    narrowed = query.model_dump(include={"code", "article"}, exclude_none=True)
    if query.where in _COLLECTIONS:
        narrowed["collection"] = query.where
    return [
        *([ToolCall(name=WEB_SEARCH, arguments={"query": text})] if web else []),
        *([ToolCall(name=LEGIFRANCE, arguments={"query": text, **narrowed})] if law else []),
    ]


async def with_checked_citations(floor: Floor, verdict: VerdictReached, quotes: Iterable[Evidence]) -> VerdictReached:
    """Mark the prose's false citations and quotations, and warn of them and of the `quotes` that were not found."""
    pages = {name: len(document.page_starts) or None for name, document in floor.library.documents.items()}
    unknown: set[str] = set()

    evidence = {quote.quote.rstrip(".,;: "): quote for quote in verdict.evidence}
    spoken = [floor.plan.request.question, verdict.answer or "", *verdict.tally.opening, *verdict.tally.final]

    def marked(text: str) -> str:
        text, quoted = checked(text, floor.library, spoken, say("quotation_not_found", floor.plan.language))
        for quote in quoted:
            evidence.setdefault(quote.quote, quote)
        text, missing = mark_unknown(text, pages)
        unknown.update(missing)
        return text

    changes = {name: marked(getattr(verdict, name)) for name in _PROSE}
    lists = {name: list(map(marked, getattr(verdict, name))) for name in _LISTS}
    added = [quote for quote in evidence.values() if quote not in verdict.evidence]
    verdict = verdict.model_copy(update={"evidence": [*verdict.evidence, *added]})
    if not pages and not verdict.caveat:
        await floor.warn("no_sources")
    if unverified := {quote.quote for quote in (*quotes, *verdict.evidence) if not quote.verified}:
        await floor.warn("unverified_quotes", count=len(unverified))
    if unknown:
        await floor.warn("unknown_citations", sources=", ".join(sorted(unknown)))
    return verdict.model_copy(update={**changes, **lists})


async def with_caveat(floor: Floor, verdict: VerdictReached, code: str, **values: object) -> VerdictReached:
    await floor.warn(code, participant_id=None, **values)
    caveat = f"{verdict.caveat} {say(code, floor.plan.language, **values)}".strip()
    return verdict.model_copy(update={"caveat": caveat})


async def unsourced(floor: Floor, verdict: VerdictReached) -> VerdictReached:
    cap = floor.plan.evidence.unsourced_confidence
    capped = verdict.model_copy(update={"confidence": min(verdict.confidence, cap)})
    return await with_caveat(floor, capped, "sources_missing", cap=cap)


def requires_sources(plan: Plan, *, legal: bool) -> bool:
    return legal if plan.request.require_sources is None else plan.request.require_sources


async def want_of_sources(floor: Floor, places: Iterable[str], reach: Reach, gaps: Iterable[str]) -> Failed:
    """`resume` then looks again from these places, with the tools that are set up by then."""
    why = "sources were required" if floor.plan.request.require_sources else "this is a legal question"
    cause = " ".join(list(gaps)[:2]) if reach.searches else "No search tool is set up or allowed."
    advice, remedy = "Resume when search works, or ask again with", None
    if not any(admits(floor.plan, name) for name in (WEB_SEARCH, LEGIFRANCE)):
        cause = "A private debate makes no search." if floor.plan.private else "Its options forbid searches."
        advice = f"Resuming will not help: ask again with {LEGIFRANCE} or {WEB_SEARCH} allowed,"
        remedy = Remedy(option="allow", resumable=False)
    message = (
        f"No verdict: no source could be obtained, and {why}. {cause or 'Nothing that was found could be quoted.'} "
        f"{advice} a file attached, or sources not required."
    )
    return await floor.failure(places, message, remedy=remedy)


async def warn_of_limit(floor: Floor, limit: Limit | None) -> None:
    if limit == "budget":
        await floor.warn_of_money("budget_steps")
    elif limit == "deadline":
        await floor.warn("deadline_steps", deadline=f"{floor.limits.deadline:g}")
