"""The routes that say what the server is and who the caller is, manage tokens, and show recent activity."""

import asyncio
import platform
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import RedirectResponse
from pydantic import Field

from hemicycle import __version__
from hemicycle.core import wire
from hemicycle.core.access import TokenRequest
from hemicycle.core.calibration import Figures
from hemicycle.core.errors import NotFoundError
from hemicycle.core.events import ErrorRaised, PhaseStart, StoredEvent, TurnEnd, VerdictReached
from hemicycle.core.request import ProtocolName
from hemicycle.core.text import one_line
from hemicycle.server.guard import LoggedRequest
from hemicycle.server.host import check_services
from hemicycle.server.mcp.tools import toolset
from hemicycle.server.models import rows_of
from hemicycle.server.requests import TheCaller, TheHost, TheService, only_admins
from hemicycle.store.calibrations import Calibrations

public = APIRouter(tags=["server"])
router = APIRouter(prefix="/admin/api", tags=["server"])

calibration_routes = APIRouter(tags=["models"])

token_routes = APIRouter(prefix="/admin/api/tokens", tags=["tokens"], dependencies=[Depends(only_admins)])

_DEBATES_READ = 20

Limit = Annotated[int, Query(ge=1, le=1000)]

log_routes = APIRouter(prefix="/admin/api", tags=["logs"])


@public.get("/", include_in_schema=False)
async def root() -> RedirectResponse:
    return RedirectResponse("/admin")


@public.head("/health", include_in_schema=False)
@public.get("/health")
async def alive() -> wire.Alive:
    """For supervisors. It needs no token."""
    return wire.Alive(version=__version__)


@router.get("/health")
async def health(host: TheHost) -> wire.Health:
    """The version, the MCP tools, the models that are ready and the services that answer. No provider is asked."""
    ready = sum(row.ready for row in await asyncio.to_thread(rows_of, host.resources.catalogue))
    tools = list(toolset(files=False))
    services = {check.name: "ok" if check.ok else "error" for check in await check_services(host.resources)}
    return wire.Health(
        s3_status=services.get("s3", "not_configured"),
        services=services,
        version=__version__,
        python_version=platform.python_version(),
        tools_count=len(tools),
        tools=tools,
        llm_status="ok" if ready else "not_configured",
        llm_models_count=ready,
    )


@router.get("/whoami")
async def whoami(service: TheService, caller: TheCaller) -> wire.Identity:
    """The token's owner, permissions and monthly budget."""
    cap, spent = await service.allowance(caller)
    return wire.Identity(**dict(caller), monthly_budget_usd=cap, spent_this_month_usd=spent)


class CalibrationRow(wire.Reply):
    name: str
    protocol: ProtocolName
    models: list[str]
    dataset: str
    sample_size: int
    figures: Figures


class CalibrationList(wire.Ok):
    total: int
    calibrations: list[CalibrationRow]


@calibration_routes.get("/calibrations")
async def list_calibrations(host: TheHost) -> CalibrationList:
    """Those in the server's home folder. Any of their names can be a debate's `calibration`."""
    found, _ = await asyncio.to_thread(Calibrations(host.resources.home.folder).readable)
    rows = [CalibrationRow.model_validate(calibration, from_attributes=True) for calibration in found]
    return CalibrationList(total=len(rows), calibrations=rows)


class TokenBody(TokenRequest, wire.Body):
    allowed_resources: Annotated[list[str], Field(max_length=0)] = []
    """AdviceRoom's clients may send it empty. A restriction that would not be enforced is refused."""


@token_routes.post("", status_code=201)
async def create_token(body: TokenBody, host: TheHost) -> wire.TokenCreated:
    """The only reply that ever holds the token."""
    return wire.TokenCreated(**dict(await host.tokens.create(body)))


@token_routes.get("")
async def list_tokens(host: TheHost) -> wire.TokenList:
    """Oldest first, revoked and expired ones included."""
    return wire.TokenList(tokens=await host.tokens.list())


@token_routes.delete("/{hash}")
async def revoke_token(hash: str, host: TheHost) -> wire.TokenRevoked:
    """Revoke the token whose hash starts with these 8 characters or more. Its streams end; its debates go on."""
    token = await host.tokens.revoke(hash)
    return wire.TokenRevoked(message=f"The token {token.hash_prefix} is revoked.", token=token)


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


@log_routes.get("/logs")
async def list_requests(request: Request, caller: TheCaller, limit: Limit = 100) -> Requests:
    """The latest requests since the server started, oldest first. Only an admin sees those of others."""
    logs = request.app.state.requests.seen_by(caller, limit)
    return Requests(count=len(logs), logs=logs)


@log_routes.get("/llm-activity")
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
