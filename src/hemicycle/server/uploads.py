"""The routes by which a table is uploaded and run as a batch, for callers that cannot stay: a browser, above all."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from hemicycle.batches.output import WRITERS
from hemicycle.batches.result import BatchEstimate
from hemicycle.batches.uploaded import Upload, UploadedRow, shown_cell
from hemicycle.batches.uploads import Uploads
from hemicycle.core import wire
from hemicycle.core.concurrency import heavy_work
from hemicycle.core.data import Amount
from hemicycle.core.source import Attachment
from hemicycle.core.text import storable
from hemicycle.documents.grids import MAX_ROWS
from hemicycle.server.debates import NewDebate, options_in
from hemicycle.server.requests import AWriter, TheCaller

_ROWS_PREVIEWED = 3
_MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/x-ndjson",
}

router = APIRouter(prefix="/uploads", tags=["batches"])


async def _uploads(request: Request) -> Uploads:
    uploads: Uploads = request.app.state.uploads
    return uploads


TheUploads = Annotated[Uploads, Depends(_uploads)]


class TableBody(wire.Body):
    """A CSV, TSV, JSON, JSON Lines, xlsx, xls or ods file."""

    name: Annotated[str, Field(min_length=1, max_length=1000)]
    data: str
    """In base64."""

    async def file(self) -> Attachment:
        read = await asyncio.to_thread(wire.FileBody(name=storable(self.name), data=self.data).file)
        assert isinstance(read, Attachment)
        return read


class PreviewBody(wire.Body):
    table: TableBody


class NewUpload(PreviewBody):
    debate: NewDebate
    """The question, in which {name} stands for a row's cell, and its options. The protocol is poll by default."""
    limit: Annotated[int, Field(ge=1, le=MAX_ROWS)] | None = None
    """Asks only the first rows, as a trial. A resume asks the rest."""


class ResumeBody(wire.Body):
    budget: Amount | None = None


class Preview(wire.Ok):
    columns: list[str]
    rows: int
    first_rows: list[list[str]]


class UploadList(wire.Ok):
    uploads: list[Upload]


class UploadedRows(wire.Ok):
    rows: list[UploadedRow]


@router.post("/preview")
async def preview(body: PreviewBody, uploads: TheUploads, caller: AWriter) -> Preview:
    """A table's columns and first rows. Nothing is stored."""
    table = await uploads.table(await body.table.file())
    first = [[shown_cell(row.cells.get(name)) for name in table.columns] for row in table.rows[:_ROWS_PREVIEWED]]
    return Preview(columns=list(map(storable, table.columns)), rows=len(table.rows), first_rows=first)


@router.post("/estimate")
async def estimate_upload(body: NewUpload, uploads: TheUploads, caller: AWriter) -> BatchEstimate:
    """What is left to pay for. Nothing is stored, and no model is called."""
    options = await options_in(body.debate)
    return await uploads.estimate(caller, await body.table.file(), body.debate.question, options, body.limit)


@router.post("")
async def start_upload(body: NewUpload, uploads: TheUploads, caller: AWriter) -> Upload:
    """Store the table, start its batch, and reply at once. The same request again gives the same upload."""
    options = await options_in(body.debate)
    return await uploads.start(caller, await body.table.file(), body.debate.question, options, body.limit)


@router.get("")
async def list_uploads(uploads: TheUploads, caller: TheCaller) -> UploadList:
    """The latest 200, newest first."""
    return UploadList(uploads=await uploads.listed(caller))


@router.get("/{upload_id}")
async def get_upload(upload_id: str, uploads: TheUploads, caller: TheCaller) -> Upload:
    """How far it has come."""
    return await uploads.get(caller, upload_id)


@router.get("/{upload_id}/estimate")
async def estimate_the_rest(upload_id: str, uploads: TheUploads, caller: AWriter) -> BatchEstimate:
    """What a resume would ask, and its price."""
    return await uploads.estimate_rest(caller, upload_id)


@router.get("/{upload_id}/rows")
async def uploaded_rows(
    upload_id: str,
    uploads: TheUploads,
    caller: TheCaller,
    order: Literal["doubt", "table"] = "doubt",
    offset: Annotated[int, Query(ge=0, le=MAX_ROWS)] = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> UploadedRows:
    """A page of its rows; by default, the most doubtful first."""
    return UploadedRows(rows=await uploads.page(caller, upload_id, offset, limit, by_doubt=order == "doubt"))


@router.get(
    "/{upload_id}/export",
    response_class=Response,
    responses={200: {"content": {kind: {"schema": {"type": "string"}} for kind in _MEDIA_TYPES.values()}}},
)
async def export_upload(
    upload_id: str, uploads: TheUploads, caller: TheCaller, format: Literal["csv", "xlsx", "jsonl"] = "csv"
) -> Response:
    """The table with its answers so far, as `hemicycle batch` writes it."""
    async with heavy_work():
        written = await asyncio.to_thread(WRITERS[f".{format}"], await uploads.result(caller, upload_id))
    saved = {"Content-Disposition": f'attachment; filename="batch-{upload_id[:8]}.{format}"'}
    return Response(written, media_type=_MEDIA_TYPES[format], headers=saved)


@router.post("/{upload_id}/stop")
async def stop_upload(upload_id: str, uploads: TheUploads, caller: AWriter) -> Upload:
    """Begin no further row. Those in flight are finished and kept."""
    return await uploads.stop(caller, upload_id)


@router.post("/{upload_id}/resume")
async def resume_upload(upload_id: str, uploads: TheUploads, caller: AWriter, body: ResumeBody | None = None) -> Upload:
    """Ask the rows that failed or were not asked. `budget` replaces the cap on all the rows."""
    return await uploads.resume(caller, upload_id, body.budget if body else None)


@router.delete("/{upload_id}")
async def delete_upload(upload_id: str, uploads: TheUploads, caller: AWriter) -> wire.Ok:
    """Remove the table, its answers and its rows' debates. It must not be running."""
    await uploads.delete(caller, upload_id)
    return wire.Ok()
