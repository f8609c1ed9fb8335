"""A batch's rows, held on a server."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from hemicycle.client.connection import Connection
from hemicycle.client.replies import read
from hemicycle.client.uploads import read_here
from hemicycle.core.batches import OpenedBatch, RowAnswer, RowOrder, StoredRows
from hemicycle.core.debate import Estimate
from hemicycle.documents.attachments import Attached
from hemicycle.engine.options import File, Options

BATCHES = "/api/v1/batches"
_KEPT = ("The answers so far are kept on the server. Run the batch again to continue.",)


class ServedRows:
    """Every request is safe to repeat, so a batch outlasts a restart of the server."""

    def __init__(self, connection: Connection, body_of: Callable[[str, Options], Awaitable[dict[str, Any]]]) -> None:
        self._connection, self._body_of = connection, body_of

    async def read(self, files: Sequence[File], *, private: bool, allow: Sequence[str]) -> Attached:
        return await read_here(files, private=private, allow=allow)

    async def open(self, template: str, options: Options) -> OpenedBatch:
        return read(OpenedBatch, await self._connection.consult(BATCHES, await self._body_of(template, options)))

    async def estimate(self, question: str, options: Options) -> Estimate:
        return read(Estimate, await self._post("/api/v1/debates/estimate", await self._body_of(question, options)))

    async def stored(self, batch: str, keys: Sequence[str]) -> dict[str, RowAnswer]:
        return read(StoredRows, await self._post(f"{BATCHES}/{batch}/stored", {"keys": keys})).rows

    def running(self, rows: int, at_once: int) -> AbstractAsyncContextManager[int]:
        return nullcontext(at_once)

    async def hold(self, batch: str, key: str, question: str, options: Options, order: RowOrder) -> RowAnswer:
        body = {"key": key, "debate": await self._body_of(question, options), "order": order.model_dump()}
        return read(RowAnswer, await self._post(f"{BATCHES}/{batch}/rows", body))

    async def _post(self, path: str, body: object) -> dict[str, Any]:
        return await self._connection.insist("POST", path, _KEPT, body=body)
