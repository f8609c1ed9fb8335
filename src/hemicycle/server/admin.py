"""The routes that say what the server is and who the caller is, and that manage owners and their tokens."""

import asyncio
import platform
from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.responses import RedirectResponse
from pydantic import Field

from hemicycle import __version__
from hemicycle.core import wire
from hemicycle.core.access import BudgetRequest, Owner, TokenRequest
from hemicycle.core.calibration import Figures
from hemicycle.core.request import ProtocolName
from hemicycle.engine.links import Links
from hemicycle.server.health import cause_in_words
from hemicycle.server.host import check_services
from hemicycle.server.mcp.tools import toolset
from hemicycle.server.models import rows_of
from hemicycle.server.requests import TheCaller, TheHost, TheOversight, TheService, only_admins
from hemicycle.store.calibrations import Calibrations
from hemicycle.store.ledger import last_calls

public = APIRouter(tags=["server"])
router = APIRouter(prefix="/admin/api", tags=["server"])

calibration_routes = APIRouter(tags=["models"])

token_routes = APIRouter(prefix="/admin/api/tokens", tags=["tokens"], dependencies=[Depends(only_admins)])

owner_routes = APIRouter(prefix="/admin/api/owners", tags=["tokens"], dependencies=[Depends(only_admins)])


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
    ready = [row.id for row in await asyncio.to_thread(rows_of, host.resources.catalogue) if row.ready]
    calls = await host.resources.store.database.read(last_calls)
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
        llm_models_count=len(ready),
        failing_models={
            model: cause_in_words(last.cause)
            for model, last in calls.items()
            if model in ready and last.fault > last.reply
        },
    )


@router.get("/whoami")
async def whoami(service: TheService, caller: TheCaller) -> wire.Identity:
    """The token's owner, permissions and monthly budget."""
    cap, spent = await service.allowance(caller)
    links = Links(service).are_on
    return wire.Identity(**dict(caller), monthly_budget_usd=cap, spent_this_month_usd=spent, links=links)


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
async def revoke_token(hash: str, host: TheHost, caller: TheCaller, force: bool = False) -> wire.TokenRevoked:
    """Revoke the token whose hash starts with these 8 characters or more. Its streams end; its debates go on.

    The last admin token that works revokes itself only with `force`.
    """
    token = await host.tokens.revoke(hash, keep_an_admin=caller.auth_type == "token" and not force)
    return wire.TokenRevoked(message=f"The token {token.hash_prefix} is revoked.", token=token)


class BudgetBody(BudgetRequest, wire.Body):
    pass


@owner_routes.get("")
async def list_owners(oversight: TheOversight) -> wire.OwnerList:
    """By name, each with their monthly budget and what they have spent of it."""
    return wire.OwnerList(owners=await oversight.owners())


@owner_routes.post("/budget")
async def set_budget(body: BudgetBody, oversight: TheOversight) -> Owner:
    """Change or remove an owner's monthly budget. It holds from their next call."""
    return await oversight.set_budget(body)
