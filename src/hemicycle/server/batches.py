"""The routes by which a caller runs a batch: the caller keeps the table, and the server holds each row's debate."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field

from hemicycle.core import limits
from hemicycle.core.batches import MOST_KEYS, DeletedRows, OpenedBatch, RowAnswer, RowKey, RowOrder, StoredRows
from hemicycle.core.concurrency import first_of
from hemicycle.core.request import check_length
from hemicycle.core.wire import Body
from hemicycle.engine.batches import Rows
from hemicycle.server.debates import NewDebate, options_in
from hemicycle.server.limits import COUNTED_AS_STREAM
from hemicycle.server.requests import AWriter, TheCaller, TheService

HOLD_SECONDS = 25.0
"""Under the minute after which proxies give up."""

router = APIRouter(prefix="/api/v1/batches", tags=["batches"])


class RowKeys(Body):
    keys: Annotated[list[RowKey], Field(max_length=MOST_KEYS)]


class NewRow(Body):
    key: RowKey
    debate: NewDebate
    """The batch's options, with the row's cells in the question or attached."""
    order: RowOrder = RowOrder()


@router.post("")
async def open_batch(body: NewDebate, service: TheService, caller: AWriter) -> OpenedBatch:
    """Check a batch's question and options, and give its id. Nothing is stored, and no model is called."""
    return await Rows(service, caller).open(body.question, await options_in(body))


@router.post("/{batch_id}/stored")
async def stored_rows(batch_id: str, body: RowKeys, service: TheService, caller: TheCaller) -> StoredRows:
    """How the caller's rows with these keys stand."""
    return StoredRows(rows=await Rows(service, caller).stored(batch_id, body.keys))


@router.post("/{batch_id}/rows", dependencies=[COUNTED_AS_STREAM])
async def hold_row(request: Request, batch_id: str, body: NewRow, service: TheService, caller: AWriter) -> RowAnswer:
    """Start a row unless it is stored, and wait for it. While it is `under_way`, send the same request again."""
    check_length("The template", body.order.template, limits.QUESTION_CHARACTERS)
    options = await options_in(body.debate)

    async def closing() -> RowAnswer:
        await request.app.state.closing.wait()
        return RowAnswer(status="under_way")

    held = Rows(service, caller).hold(batch_id, body.key, body.debate.question, options, body.order, HOLD_SECONDS)
    return await first_of(held, closing())


@router.delete("/{batch_id}")
async def delete_batch(batch_id: str, service: TheService, caller: AWriter) -> DeletedRows:
    """Remove the debates of a batch's rows; with `all`, those of every batch that the caller can see."""
    return DeletedRows(deleted=await Rows(service, caller).delete(batch_id))
