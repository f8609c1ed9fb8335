"""The routes that show recent requests, and what the models did."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request

from hemicycle.core import wire
from hemicycle.core.errors import NotFoundError
from hemicycle.core.events import ErrorRaised, PhaseStart, StoredEvent, TurnEnd, VerdictReached
from hemicycle.core.text import one_line
from hemicycle.server.callers import TheCaller, TheChamber, TheHost
from hemicycle.server.request_log import LoggedRequest

_DEBATES_READ = 20

Limit = Annotated[int, Query(ge=1, le=1000)]

router = APIRouter(prefix="/admin/api", tags=["logs"])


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
async def list_activity(host: TheHost, chamber: TheChamber, limit: Limit = 100) -> Activity:
    """The turns, verdicts and errors of the 20 latest debates, newest first."""
    acts: list[Act] = []
    for debate in (await chamber.list(limit=_DEBATES_READ)).debates:
        # It may have been deleted since the list was read.
        with suppress(NotFoundError):
            acts += _acts(debate.id, await host.engine.store.events(debate.id))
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
