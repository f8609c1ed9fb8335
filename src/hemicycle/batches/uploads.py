"""Batches whose table a server holds, so that they go on with no client, and after a restart.

Any server of the store may run one. It holds a lease, which it renews each time that it stores the new answers.
"""

import asyncio
import hashlib
import json
import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, cast

from hemicycle.batches import uploaded
from hemicycle.batches.preparing import Batch
from hemicycle.batches.result import BatchEstimate, BatchResult
from hemicycle.batches.running import Run
from hemicycle.batches.sources import Table, table_of
from hemicycle.batches.template import Template
from hemicycle.batches.uploaded import Terms, Upload, UploadedRow, UploadProgress, upload_of
from hemicycle.core.access import Caller
from hemicycle.core.batches import RowAnswer
from hemicycle.core.concurrency import heavy_work, in_background
from hemicycle.core.debate import Notice
from hemicycle.core.errors import HemicycleError, InputError, NotFoundError, StateError, StorageError
from hemicycle.core.source import Attachment
from hemicycle.core.text import one_line, storable
from hemicycle.engine.batches import Rows
from hemicycle.engine.options import Options, read_options
from hemicycle.engine.service import Service
from hemicycle.store import uploads
from hemicycle.store.uploads import Record, StoredRow

_IDS = uuid.UUID("b5d0a7e2-46c1-4f83-9a7d-0c2e61f84b39")
_SAVE_SECONDS = 0.5
_SWEEP_SECONDS = 2.0
_MOST_HERE = 20
_STOPPED = "It was stopped on request."
_MASKED = "What looked like keys or passwords was masked, for the models and in the table that you download."

log = logging.getLogger("hemicycle")


class Uploads:
    """While it is entered, it runs those that no other process does."""

    def __init__(self, service: Service) -> None:
        self._service, self._database = service, service.resources.store.database
        self._running: dict[str, asyncio.Task[None]] = {}
        self._news = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._sweeping = asyncio.create_task(self._sweep())
        return self

    async def __aexit__(self, *exception: object) -> None:
        tasks = [self._sweeping, *self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def table(self, file: Attachment, question: str = "") -> Table:
        async with heavy_work():
            return await in_background(lambda: table_of(file, Template(question).names, None))

    async def estimate(
        self, caller: Caller, file: Attachment, question: str, options: Options, limit: int | None
    ) -> BatchEstimate:
        return (await self._prepared(caller, file, question, options, limit))[0].estimate

    async def start(
        self, caller: Caller, file: Attachment, question: str, options: Options, limit: int | None
    ) -> Upload:
        """The same table, question and options again are the same upload, which goes on."""
        batch, kept = await self._prepared(caller, file, question, options, limit)
        Run(batch).check_money()
        masking = self._service.masking()
        table = await in_background(lambda: uploaded.with_cells(batch.table, partial(masking.text, name="table")))
        warnings = [notice for notice in batch.estimate.warnings if notice.code != "budget_short"]
        terms = Terms(
            name=one_line(file.name, 200),
            question=batch.template.text,
            options=kept,
            trial=limit if limit and limit < len(table.rows) else None,
            columns=table.columns,
            asked_columns=list(map(storable, batch.columns)),
            opened=batch.opened,
            by_an_admin=caller.may("admin"),
            warnings=warnings + [Notice(code="secrets_masked", message=_MASKED)] * bool(masking.places),
        )
        rows = await in_background(lambda: uploaded.stored_rows(table, batch.keys))
        content = hashlib.sha256(json.dumps([terms.columns, *rows]).encode()).hexdigest()
        upload_id = str(uuid.uuid5(_IDS, json.dumps([caller.client_name, batch.opened.id, content])))
        progress = UploadProgress(rows=len(rows)).model_dump_json()
        record = Record(
            upload_id, caller.client_name, batch.opened.id, time.time(), "running", terms.model_dump_json(), progress
        )
        return await self._set_going(caller, record, rows)

    async def resume(self, caller: Caller, upload_id: str, budget: float | None) -> Upload:
        """Ask the rows that failed or were not asked. `budget` replaces the cap on all the rows."""
        caller.require("write")
        record = _for_the_rest(await self._find(caller, upload_id), budget)
        Run(await _reopened(self._service, record)).check_money()
        return await self._set_going(caller, record, ())

    async def estimate_rest(self, caller: Caller, upload_id: str) -> BatchEstimate:
        caller.require("write")
        return (await _reopened(self._service, _for_the_rest(await self._find(caller, upload_id), None))).estimate

    async def stop(self, caller: Caller, upload_id: str) -> Upload:
        caller.require("write")
        record = await self._find(caller, upload_id)
        await self._database.write(lambda connection: uploads.ask_to_stop(connection, record.id), record.id)
        return await self.get(caller, record.id)

    async def delete(self, caller: Caller, upload_id: str) -> None:
        """With the debates of its rows, but for those that another upload shares."""
        caller.require("write")
        record = await self._find(caller, upload_id)
        keys = await self._database.write(lambda connection: uploads.condemn(connection, record), record.id)
        await Rows(self._service, _owner_of(record)).delete_rows(record.batch, keys)
        await self._database.write(lambda connection: uploads.remove(connection, record.id), record.id)
        await self._database.scrub()

    async def get(self, caller: Caller, upload_id: str) -> Upload:
        return upload_of(await self._find(caller, upload_id))

    async def listed(self, caller: Caller) -> list[Upload]:
        return list(
            map(upload_of, await self._database.read(lambda connection: uploads.listed(connection, caller.sees_only)))
        )

    async def page(
        self, caller: Caller, upload_id: str, offset: int, limit: int, *, by_doubt: bool
    ) -> list[UploadedRow]:
        record = await self._find(caller, upload_id)
        rows = await self._database.read(
            lambda connection: uploads.page(connection, record.id, offset, limit, by_doubt=by_doubt)
        )
        terms = Terms.model_validate_json(record.terms)
        return [uploaded.shown_row(row, terms) for row in rows]

    async def result(self, caller: Caller, upload_id: str) -> BatchResult:
        """As it stands, in the table's order."""
        record = await self._find(caller, upload_id)
        rows = await self._database.read(lambda connection: uploads.rows_of(connection, record.id))
        return await in_background(lambda: uploaded.result_in(rows, record))

    async def _set_going(self, caller: Caller, record: Record, rows: Sequence[StoredRow]) -> Upload:
        await self._database.write(lambda connection: uploads.start(connection, record, rows), record.id)
        self._news.set()
        upload, wanted = await self.get(caller, record.id), upload_of(record)
        if (upload.budget, upload.trial) != (wanted.budget, wanted.trial):
            raise StateError(
                "This batch is already running with a different budget or limit. Stop it, then resume it with yours."
            )
        return upload

    async def _find(self, caller: Caller, upload_id: str) -> Record:
        return await self._database.read(lambda connection: uploads.find(connection, upload_id, caller.sees_only))

    async def _prepared(
        self, caller: Caller, file: Attachment, question: str, options: Options, limit: int | None
    ) -> tuple[Batch, dict[str, Any]]:
        """The batch, and its options as they are stored, with no secret."""
        request, _, files = read_options(question, {"protocol": "poll", **options})
        if files:
            raise InputError("A batch from an uploaded table takes no `attachments`. Put their text in `instructions`.")
        request = self._service.masking().request(request)
        # The schema is given as it was read, since a batch would take a string for a path.
        kept = dict(options) | request.model_dump(include={"instructions", "persona", "schema"} & options.keys())
        holder, table = Rows(self._service, caller), await self.table(file, request.question)
        return await Batch.prepare(holder, table, request.question, None, cast(Options, kept), trial=limit), kept

    async def _sweep(self) -> None:
        while True:
            self._news.clear()
            with suppress(StorageError):
                for upload_id in await self._database.read(uploads.abandoned):
                    if upload_id not in self._running and len(self._running) < _MOST_HERE:
                        task = self._running[upload_id] = asyncio.create_task(_Holding(self._service, upload_id).run())
                        task.add_done_callback(lambda _, ended=upload_id: self._running.pop(ended))  # type: ignore[misc]
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _SWEEP_SECONDS)


def _for_the_rest(record: Record, budget: float | None) -> Record:
    terms = Terms.model_validate_json(record.terms)
    changes = {"options": terms.options | ({"budget": budget} if budget else {}), "trial": None}
    return record._replace(terms=terms.model_copy(update=changes).model_dump_json())


def _owner_of(record: Record) -> Caller:
    by_an_admin = Terms.model_validate_json(record.terms).by_an_admin
    return Caller(auth_type="token", client_name=record.owner, permissions=["admin" if by_an_admin else "write"])


async def _reopened(service: Service, record: Record) -> Batch:
    terms = Terms.model_validate_json(record.terms)
    rows = await service.resources.store.database.read(lambda connection: uploads.rows_of(connection, record.id))
    table, answers = await in_background(lambda: (uploaded.table_in(rows, terms), uploaded.answers_in(rows)))
    answered = {key: answer for key, answer in answers.items() if answer.status == "answered"}
    holder, options = Rows(service, _owner_of(record)), cast(Options, terms.options)
    batch = await Batch.prepare(holder, table, terms.question, None, options, answered, terms.trial)
    if batch.opened.id != record.batch:
        raise StateError(
            "The server's models or settings have changed since this batch began, so new rows would not be "
            "comparable with the earlier ones. Ask an admin to restore the settings; or download the results, and "
            "start a new batch with the remaining rows."
        )
    return batch


class _Holding:
    """One process's run of one upload."""

    def __init__(self, service: Service, upload_id: str) -> None:
        self._service, self._database = service, service.resources.store.database
        self._id, self._holder = upload_id, str(uuid.uuid4())
        self._batch: Batch | None = None
        self._run: Run | None = None
        self._saved: dict[str, RowAnswer] = {}
        self._progress: UploadProgress

    async def run(self) -> None:
        # If the store is away, the lease runs out and the upload is claimed again.
        with suppress(StorageError, NotFoundError):
            if await self._database.write(
                lambda connection: uploads.claim(connection, self._id, self._holder), self._id
            ):
                await self._hold(await self._database.read(lambda connection: uploads.find(connection, self._id, None)))

    async def _hold(self, record: Record) -> None:
        self._progress = UploadProgress.model_validate_json(record.progress)
        asking = asyncio.create_task(self._ask(record))
        try:
            while not (await asyncio.wait([asking], timeout=_SAVE_SECONDS))[0]:
                if (status := await self._save()) is None:
                    return
                if status == "stopping" and self._run:
                    self._run.stop(_STOPPED)
            why = asking.result()
            await self._save(why, status="stopped" if why else "finished")
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._save(held_until=0.0), _SWEEP_SECONDS)
            raise
        finally:
            asking.cancel()

    async def _ask(self, record: Record) -> str:
        """Why it stopped short, if it did."""
        try:
            self._batch = await _reopened(self._service, record)
            self._run = Run(self._batch)
            if await self._save() != "running":
                self._run.stop(_STOPPED)
            return (await self._run.to_its_end()).summary.stopped
        except StorageError:
            raise
        except HemicycleError as error:
            return str(error)
        except Exception:
            log.exception("A fault stopped the batch %s.", self._id)
            return "The server had an internal error. See its log for the cause."

    async def _save(self, stopped: str = "", **columns: object) -> uploads.Status | None:
        answers = self._batch.answers if self._batch else {}
        new = {key: answer for key, answer in answers.items() if self._saved.get(key) is not answer}
        if self._batch and new:
            self._progress = uploaded.progress_of(self._batch.keys, answers)
        columns["progress"] = self._progress.model_copy(update={"stopped": stopped}).model_dump_json()
        rows = {key: (answer.model_dump_json(), uploaded.rank_of(answer)) for key, answer in new.items()}
        self._saved |= new
        return await self._database.write(
            lambda connection: uploads.save(connection, self._id, self._holder, rows, **columns), self._id
        )
