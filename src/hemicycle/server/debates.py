"""The debate routes. `router` is served under both prefixes; the two others hold the shapes that differ."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal, cast

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from hemicycle.core import wire
from hemicycle.core.debate import Debate, DebateList, Status
from hemicycle.core.errors import NotFoundError
from hemicycle.core.estimate import Estimate
from hemicycle.core.request import NewLimits, Protocol
from hemicycle.planning.options import Options
from hemicycle.reports.as_json import to_json
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from hemicycle.server.callers import TheChamber, TheHost, WritersChamber
from hemicycle.server.heavy_work import heavy_work
from hemicycle.server.open_streams import COUNTED_AS_STREAM
from hemicycle.server.progress import progress_of
from hemicycle.server.streaming import EventStream

_LARGEST_SEQ = 2**31 - 1
_EXPORTS: dict[str, tuple[Callable[[Debate], str], str, str]] = {
    "markdown": (to_markdown, "text/markdown", "md"),
    "html": (to_html, "text/html", "html"),
    "json": (to_json, "application/json", "json"),
}
# Should a browser show it all the same, the page runs nothing, loads nothing and has no share in this origin.
_EXPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"

router = APIRouter(prefix="/debates", tags=["debates"])
admin_shapes = APIRouter(prefix="/debates", tags=["debates"])
v1_shapes = APIRouter(prefix="/debates", tags=["debates"])


@router.post("")
async def create(
    request: Request,
    body: wire.NewDebate,
    chamber: WritersChamber,
    host: TheHost,
    idempotency_key: Annotated[str | None, Header()] = None,
    tokens: bool = False,
) -> wire.Created:
    """Start a debate, and reply at once. The same request with the same Idempotency-Key gives the same debate.

    `tokens` says that a stream with tokens is about to be opened, so that the opening has them too.
    """
    debate = await chamber.create_once(idempotency_key, body.question, await _options(body))
    if tokens:
        host.engine.store.live.expect_viewer(debate.id)
    return wire.Created(
        debate_id=debate.id,
        question=debate.question,
        participants=len(debate.participants),
        stream_url=f"{request.scope['path']}/{debate.id}/stream",
        expected=debate.expected,
        warnings=debate.warnings,
    )


@router.post("/estimate")
async def estimate(body: wire.NewDebate, chamber: WritersChamber) -> Estimate:
    """The calls, tokens and price that the debate would take. No model is called."""
    return await chamber.estimate(body.question, **await _options(body))


async def _options(body: wire.NewDebate) -> Options:
    return cast(Options, await asyncio.to_thread(body.options) if body.attachments else body.options())


@router.get("/active")
async def active(chamber: TheChamber, limit: Annotated[int, Query(ge=1, le=1000)] = 200) -> wire.Active:
    """The debates that are waiting their turn, running or paused, newest first."""
    found, shown = await chamber.active(), []
    for summary in found.debates[:limit]:
        # It may have been deleted since the list was read.
        with suppress(NotFoundError):
            shown.append(await progress_of(chamber, summary.id))
    return wire.Active(active_debates=shown, total=found.total)


@router.get("/{debate_id}/status")
async def status(debate_id: str, chamber: TheChamber) -> wire.ProgressReply:
    """How far the debate has come, without its transcript."""
    return wire.ProgressReply(debate=await progress_of(chamber, debate_id))


@router.get("/{debate_id}/stream", response_class=EventStream, dependencies=[COUNTED_AS_STREAM])
async def stream(
    debate_id: str,
    chamber: TheChamber,
    after: Annotated[int, Query(ge=0, le=_LARGEST_SEQ)] = 0,
    tokens: bool = False,
) -> EventStream:
    """One event a line, from the one after `after` up to `debate_end`. `tokens` adds text as it is written."""
    debate = await chamber.get(debate_id)
    return EventStream(chamber.watch(debate.id, after=after, tokens=tokens))


@router.get(
    "/{debate_id}/export",
    response_model=Debate,
    responses={200: {"content": {kind: {"schema": {"type": "string"}} for kind in ("text/markdown", "text/html")}}},
)
async def export(
    debate_id: str, chamber: TheChamber, format: Literal["markdown", "html", "json"] = "markdown"
) -> Response:
    """The whole debate, as a file to save."""
    write, media_type, extension = _EXPORTS[format]
    async with heavy_work():
        debate = await chamber.get(debate_id)
        written = await asyncio.to_thread(write, debate)
    headers = {
        "Content-Disposition": f'attachment; filename="debate-{debate.id[:8]}.{extension}"',
        "Content-Security-Policy": _EXPORT_POLICY,
    }
    return Response(written, media_type=media_type, headers=headers)


@router.post("/{debate_id}/cancel")
async def cancel(debate_id: str, chamber: WritersChamber) -> wire.Changed:
    """Stop a running or paused debate. It can be resumed."""
    return _changed(await chamber.cancel(debate_id))


@router.post("/{debate_id}/answer")
async def answer(debate_id: str, body: wire.AnswerBody, chamber: WritersChamber) -> wire.Changed:
    """Answer a paused debate's questions, or skip them with null."""
    return _changed(await chamber.answer(debate_id, body.answer))


@router.post("/{debate_id}/resume")
async def resume(debate_id: str, chamber: WritersChamber, body: NewLimits | None = None) -> wire.Changed:
    """Go on with a debate that failed or was stopped. No stored reply is paid for again."""
    new = body or NewLimits()
    return _changed(await chamber.resume(debate_id, budget=new.budget, deadline=new.deadline))


def _changed(debate: Debate) -> wire.Changed:
    return wire.Changed(debate_id=debate.id, debate=debate)


@router.delete("/{debate_id}")
async def delete(debate_id: str, chamber: WritersChamber) -> wire.Deleted:
    """Stop a debate, and remove all that is stored of it."""
    debate = await chamber.get(debate_id)
    return wire.Deleted(debate_id=debate.id, deleted_from=await chamber.delete_everywhere(debate.id))


async def _page(
    chamber: TheChamber,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
    cursor: str | None = None,
    status: Status | None = None,
    protocol: Protocol | None = None,
    q: str | None = None,
) -> DebateList:
    return await chamber.list(limit=limit, cursor=cursor, status=status, protocol=protocol, q=q)


@admin_shapes.get("")
async def list_debates(page: Annotated[DebateList, Depends(_page)]) -> wire.Page:
    """Newest first. `q` is words that the question must hold; `cursor` is the page before's `next_cursor`."""
    debates = [wire.Listed(**dict(summary)) for summary in page.debates]
    return wire.Page(total=page.total, debates=debates, next_cursor=page.next_cursor)


@v1_shapes.get("")
async def list_with_counts(page: Annotated[DebateList, Depends(_page)]) -> wire.CountedPage:
    """As under /admin/api, but `participants` and `rounds` are counts."""
    debates = [
        wire.Counted(**dict(summary) | {"participants": summary.num_participants, "rounds": summary.num_rounds})
        for summary in page.debates
    ]
    return wire.CountedPage(total=page.total, debates=debates, next_cursor=page.next_cursor)


@admin_shapes.get("/{debate_id}")
async def get_wrapped(debate_id: str, chamber: TheChamber) -> wire.Found:
    """The whole debate as it stands, under `debate`."""
    return wire.Found(debate=await chamber.get(debate_id))


@v1_shapes.get("/{debate_id}")
async def get(debate_id: str, chamber: TheChamber) -> Debate:
    """The whole debate as it stands."""
    return await chamber.get(debate_id)
