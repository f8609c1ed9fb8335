"""The route that stores a debate held elsewhere."""

import asyncio

from fastapi import APIRouter, Request

from hemicycle.archives.reading import only_debate
from hemicycle.core import wire
from hemicycle.core.debate import Debate
from hemicycle.reports.rehearsal import rehearse
from hemicycle.server.callers import WritersChamber
from hemicycle.server.heavy_work import heavy_work

# The body is read by hand, since AdviceRoom's shape and a newer format_version would fail the Debate's own schema.
_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Debate"}}}}

router = APIRouter(prefix="/debates", tags=["debates"])


@router.post("/import", openapi_extra={"requestBody": _BODY})
async def import_debate(request: Request, chamber: WritersChamber) -> wire.Changed:
    """Store an exported debate, or one that AdviceRoom saved, as the caller's own. Its id may change."""
    body = await request.body()
    async with heavy_work():
        debate = await chamber.import_debate(await asyncio.to_thread(_checked, body))
    return wire.Changed(debate_id=debate.id, debate=debate)


def _checked(body: bytes) -> Debate:
    debate = only_debate(body)
    rehearse(debate)
    return debate
