"""Searches that a role writes and code runs, so that they work with models that cannot call tools."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hemicycle.core.data import Data
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.shape import Group, Maybe, OneOf, Shape, Words
from hemicycle.core.text import one_line
from hemicycle.core.tools import FETCH_PAGE, LEGIFRANCE, WEB_SEARCH, ToolCall
from hemicycle.floor.floor import Floor
from hemicycle.rules.privacy import holds_material

_QUERY_CHARACTERS = 300
_COLLECTIONS = ("codes", "laws", "case_law", "administrative")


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
class Found:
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
) -> Found:
    """Run the queries at once, and open the first results of each."""
    found = Found()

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
