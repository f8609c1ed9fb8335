"""The routes that say what the server is, and who the caller is."""

import asyncio
import platform

from fastapi import APIRouter
from fastapi.responses import RedirectResponse

from hemicycle import __version__
from hemicycle.core import wire
from hemicycle.server.callers import TheChamber, TheHost
from hemicycle.server.mcp.tools import toolset
from hemicycle.server.models import rows_of

public = APIRouter(tags=["server"])
router = APIRouter(prefix="/admin/api", tags=["server"])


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
    """The version, the MCP tools, and how many models are ready. No provider is contacted."""
    ready = sum(row.ready for row in await asyncio.to_thread(rows_of, host.engine.catalogue))
    tools = list(toolset(files=False))
    return wire.Health(
        version=__version__,
        python_version=platform.python_version(),
        tools_count=len(tools),
        tools=tools,
        llm_status="ok" if ready else "not_configured",
        llm_models_count=ready,
    )


@router.get("/whoami")
async def whoami(chamber: TheChamber) -> wire.Identity:
    """The token's owner, permissions and monthly budget."""
    cap, spent = await chamber.allowance()
    return wire.Identity(**dict(chamber.caller), monthly_budget_usd=cap, spent_this_month_usd=spent)
