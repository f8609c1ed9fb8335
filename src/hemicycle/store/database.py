"""The store's threads: some that read, and others that commit changes in order."""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from hemicycle.core.errors import HemicycleError, StorageError
from hemicycle.store.tables import Backend, T, Work

Item = TypeVar("Item")
Together = Callable[[sa.Connection, Sequence[Item]], Sequence[T | HemicycleError]]
"""Makes several changes of one kind, and gives the result or the refusal of each."""


class _Job(NamedTuple):
    make: Together[Any, Any]
    item: object
    key: str
    future: Future[Any]


_Jobs = queue.SimpleQueue[_Job | None]

READERS = 8
_JOBS_A_TRANSACTION = 128
_SCRUB_AGAIN_SECONDS = 5.0


class Database:
    def __init__(self, backend: Backend) -> None:
        self.name = backend.name
        self._backend = backend
        self._writers: dict[int, tuple[threading.Thread, _Jobs]] = {}
        self._readers: ThreadPoolExecutor | None = None
        self._scrubbing: asyncio.Task[None] | None = None

    async def read(self, query: Work[T]) -> T:
        """On the store's own threads, so that no other work can keep a token from being checked."""
        return await asyncio.wrap_future(self._pool().submit(self._backend.read, query))

    def write(self, change: Work[T], key: str = "") -> "asyncio.Future[T]":
        """Queue a change. It is committed even if its caller is cancelled: a paid reply is never dropped.

        Those of one `key` are committed in order. Changes may share a transaction, so one may raise a HemicycleError
        only before it has written anything. One may be made twice, if the connection breaks as it commits.
        """
        return self.write_with_others(_one_by_one, change, key)

    def write_with_others(self, make: Together[Item, T], item: Item, key: str) -> "asyncio.Future[T]":
        """As `write`, but the items that wait next to each other go to one call of `make`."""
        rank = hash(key) % self._backend.writers
        if rank not in self._writers:
            jobs: _Jobs = queue.SimpleQueue()
            writer = threading.Thread(target=self._write_forever, args=(jobs,), name="hemicycle-store", daemon=True)
            self._writers[rank] = writer, jobs
            writer.start()
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._writers[rank][1].put(_Job(make, item, key, future))
        return asyncio.wrap_future(future)

    async def scrub(self) -> None:
        """Wipe what is left of deleted debates: later, if it cannot be done now."""
        if not await self._scrub():
            if self._scrubbing:
                self._scrubbing.cancel()
            self._scrubbing = asyncio.create_task(self._scrub_later())

    async def verify(self, *, thorough: bool = True) -> None:
        """Raise StorageError unless the store can be written to; and, if `thorough`, is sound."""
        await asyncio.wrap_future(self._pool().submit(self._backend.verify, thorough=thorough))

    async def close(self) -> None:
        writers, self._writers = self._writers, {}
        for writer, jobs in writers.values():
            jobs.put(None)
            await asyncio.to_thread(writer.join)
        scrubbing, self._scrubbing = self._scrubbing, None
        if scrubbing and scrubbing.cancel():
            with suppress(StorageError):
                await self._scrub()
        readers, self._readers = self._readers, None
        if readers:
            await asyncio.to_thread(readers.shutdown)
        if readers or writers:
            await asyncio.to_thread(self._backend.close)

    def _pool(self) -> ThreadPoolExecutor:
        self._readers = self._readers or ThreadPoolExecutor(READERS, "hemicycle-reader")
        return self._readers

    async def _scrub(self) -> bool:
        return await asyncio.wrap_future(self._pool().submit(self._backend.scrub))

    async def _scrub_later(self) -> None:
        while True:
            await asyncio.sleep(_SCRUB_AGAIN_SECONDS)
            with suppress(StorageError):
                if await self._scrub():
                    return

    def _write_forever(self, waiting: _Jobs) -> None:
        while True:
            jobs = [waiting.get()]
            while jobs[-1] is not None and not waiting.empty() and len(jobs) < _JOBS_A_TRANSACTION:
                jobs.append(waiting.get())
            for _, together in groupby(filter(None, jobs), self._transaction_of):
                self._commit(list(together))
            if jobs[-1] is None:
                return

    def _transaction_of(self, job: _Job) -> object:
        if self._backend.writers == 1:
            return None
        # Between several writers, transactions that lock many rows each would deadlock.
        return job.future if job.make is _one_by_one else job.key

    def _commit(self, jobs: list[_Job]) -> None:
        def make_all(connection: sa.Connection) -> list[Any]:
            kinds = groupby(jobs, lambda job: job.make)
            return [result for make, some in kinds for result in make(connection, [job.item for job in some])]

        try:
            results = self._backend.write(make_all)
        except Exception as error:
            if len(jobs) > 1:
                # One debate's bad write must not take its neighbours' with it.
                for job in jobs:
                    self._commit([job])
                return
            results = [error]
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Exception):
                job.future.set_exception(result)
            else:
                job.future.set_result(result)


def _one_by_one(connection: sa.Connection, changes: Sequence[Work[T]]) -> list[T | HemicycleError]:
    results: list[T | HemicycleError] = []
    for change in changes:
        try:
            results.append(change(connection))
        except HemicycleError as refusal:
            results.append(refusal)
    return results
