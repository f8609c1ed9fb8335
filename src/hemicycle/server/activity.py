"""The routes that show what has happened: spending, counts, failures, and the latest turns and requests."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from hemicycle.core import wire
from hemicycle.core.errors import NotFoundError
from hemicycle.core.events import ErrorRaised, PhaseStart, StoredEvent, TurnEnd, VerdictReached
from hemicycle.core.oversight import Counts, Faults, Spending, month_named
from hemicycle.core.text import one_line
from hemicycle.reports.spending import spending_csv
from hemicycle.server.guard import LoggedRequest
from hemicycle.server.requests import TheCaller, TheHost, TheOversight, TheService

_DEBATES_READ = 20

Limit = Annotated[int, Query(ge=1, le=1000)]

router = APIRouter(prefix="/admin/api", tags=["logs"])


@router.get("/spending")
async def spending(oversight: TheOversight, month: str | None = None) -> Spending:
    """In all, and by owner, model and day. `month` is as in 2027-01. Only an admin sees that of others."""
    return await oversight.spending(month)


@router.get(
    "/spending/lines",
    response_model=wire.CostLines,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
async def cost_lines(
    oversight: TheOversight, month: str | None = None, format: Literal["json", "csv"] = "json"
) -> wire.CostLines | Response:
    """The same, as one line for each day, owner and model."""
    lines = await oversight.cost_lines(month)
    if format == "json":
        return wire.CostLines(lines=lines)
    saved = {"Content-Disposition": f'attachment; filename="spending-{month_named(month)}.csv"'}
    return Response(spending_csv(lines), media_type="text/csv", headers=saved)


@router.get("/counts")
async def counts(oversight: TheOversight) -> Counts:
    """How many debates are stored, are under way, and ended with dissent. Rows of batches are left out."""
    return await oversight.counts()


@router.get("/failures")
async def failures(
    oversight: TheOversight,
    q: str = "",
    cursor: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    limit: Limit = 50,
) -> Faults:
    """Of all stored debates, newest first. `q` is words of the model, the owner or the message."""
    return await oversight.failures(q, cursor, limit)


class Requests(wire.Ok):
    count: int
    logs: list[LoggedRequest]


class Act(wire.Reply):
    timestamp: float
    type: Literal["turn", "verdict", "error"]
    debate_id: str
    participant: str = ""
    model: str = ""
    provider: str = ""
    persona: str = ""
    phase: str
    round: int
    tokens: int = 0
    duration_ms: int = 0
    status: Literal["ok", "error"] = "ok"
    error: str = ""
    thesis: str = ""
    confidence: int = 0
    tool_calls: int = 0


class Activity(wire.Ok):
    count: int
    logs: list[Act]


@router.get("/logs")
async def list_requests(request: Request, caller: TheCaller, limit: Limit = 100) -> Requests:
    """The latest requests since the server started, oldest first. Only an admin sees those of others."""
    logs = request.app.state.requests.seen_by(caller, limit)
    return Requests(count=len(logs), logs=logs)


@router.get("/llm-activity")
async def list_activity(host: TheHost, service: TheService, caller: TheCaller, limit: Limit = 100) -> Activity:
    """The turns, verdicts and errors of the 20 latest debates, newest first."""
    acts: list[Act] = []
    for debate in (await service.page(caller, limit=_DEBATES_READ)).debates:
        # It may have been deleted since the list was read.
        with suppress(NotFoundError):
            acts += _acts(debate.id, await host.resources.store.events(debate.id))
    logs = sorted(acts, key=lambda act: act.timestamp, reverse=True)[:limit]
    return Activity(count=len(logs), logs=logs)


def _acts(debate_id: str, events: list[StoredEvent]) -> Iterator[Act]:
    phase, number = "opening", 0
    for event in events:
        fields: dict[str, object]
        match event:
            case PhaseStart():
                phase, number = event.phase, max(number, event.round)
                continue
            case TurnEnd():
                fields = _turn(event)
            case VerdictReached():
                fields = _verdict(event)
            case ErrorRaised():
                fields = {"type": "error", "status": "error", "error": one_line(event.error)}
            case _:
                continue
        place = {"debate_id": debate_id, "timestamp": event.timestamp.timestamp(), "phase": phase, "round": number}
        yield Act.model_validate(place | fields)


def _turn(event: TurnEnd) -> dict[str, object]:
    return {
        **event.participant.model_dump(include={"model", "provider", "persona"}),
        "type": "turn",
        "participant": event.participant_id,
        "phase": event.phase,
        "round": event.round,
        "tokens": event.tokens_used,
        "duration_ms": event.duration_ms,
        "status": "error" if event.error else "ok",
        "error": one_line(event.error or ""),
        "thesis": one_line(event.position.thesis) if event.position else "",
        "confidence": event.position.confidence if event.position else 0,
        "tool_calls": len(event.tool_calls),
    }


def _verdict(event: VerdictReached) -> dict[str, object]:
    return {
        "type": "verdict",
        "model": event.synthesizer_model or "",
        "tokens": event.tokens_used,
        "duration_ms": event.duration_ms,
        "thesis": one_line(event.summary),
        "confidence": event.confidence,
    }
