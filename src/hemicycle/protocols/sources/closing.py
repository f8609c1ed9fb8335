"""What every verdict says about its sources."""

from collections.abc import Iterable

from hemicycle.core.errors import NO_RESUME, DebateFailedError
from hemicycle.core.events import VerdictReached
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan
from hemicycle.core.source import Evidence
from hemicycle.core.tools import LEGIFRANCE, WEB_SEARCH
from hemicycle.floor.floor import Floor, Limit
from hemicycle.protocols.sources.searching import Reach
from hemicycle.rules.citations import mark_unknown
from hemicycle.rules.privacy import admits
from hemicycle.rules.quotations import checked

_PROSE = ("report", "summary", "recommendation", "dissent", "would_change_if")
_LISTS = ("agreement_points", "divergence_points", "key_insights", "unresolved_questions")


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


async def want_of_sources(floor: Floor, places: Iterable[str], reach: Reach, gaps: Iterable[str]) -> DebateFailedError:
    """`resume` then looks again from these places, with the tools that are set up by then."""
    why = "--require-sources was given" if floor.plan.request.require_sources else "this is a legal question"
    cause = " ".join(list(gaps)[:2]) if reach.searches else "No search tool is set up or allowed."
    remedy = "Resume when search works, or ask again with"
    if not any(admits(floor.plan, name) for name in (WEB_SEARCH, LEGIFRANCE)):
        cause = "--private forbids searches." if floor.plan.private else "Its options forbid searches."
        remedy = f"{NO_RESUME}: ask again with --allow {LEGIFRANCE}, --allow {WEB_SEARCH},"
    message = (
        f"No verdict: no source could be had, and {why}. {cause or 'Nothing that was found could be quoted.'} "
        f"{remedy} -f FILE or --no-require-sources."
    )
    return await floor.failure(places, message)


async def warn_of_limit(floor: Floor, limit: Limit | None) -> None:
    if limit == "budget":
        await floor.warn_of_money("budget_steps")
    elif limit == "deadline":
        await floor.warn("deadline_steps", deadline=f"{floor.limits.deadline:g}")
