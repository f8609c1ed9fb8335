"""The SQLite file: reads on worker threads, and writes on one thread that commits them in groups."""

import asyncio
import errno
import queue
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from filelock import FileLock

from hemicycle.core.errors import HemicycleError, StorageError
from hemicycle.core.text import one_line
from hemicycle.store import schema
from hemicycle.store.tables import REVISION

T = TypeVar("T")
_Job = tuple[Callable[[sa.Connection], Any], Future[Any]]

FILE_NAME = "hemicycle.db"
_BUSY_SECONDS = 30
_READERS = 8
# A checkpoint keeps every write waiting while it waits for a reader.
_CHECKPOINT_MILLISECONDS = 100
_SCRUB_AGAIN_SECONDS = 5.0


class Database:
    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME
        self._engine: sa.Engine | None = None
        self._opening = threading.Lock()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._writer: threading.Thread | None = None
        self._readers: ThreadPoolExecutor | None = None
        self._scrubbing: asyncio.Task[None] | None = None

    async def read(self, query: Callable[[sa.Connection], T]) -> T:
        """On the store's own threads, so that no other work can keep a token from being checked."""
        if self._readers is None:
            self._readers = ThreadPoolExecutor(_READERS, "hemicycle-reader")
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, query)

    def write(self, change: Callable[[sa.Connection], T]) -> "asyncio.Future[T]":
        """Queue a change. It is committed in order, even if its caller is cancelled: a paid reply is never dropped.

        Changes share transactions, so one may raise a HemicycleError only before it has written anything.
        """
        if self._writer is None:
            self._writer = threading.Thread(target=self._write_forever, name="hemicycle-store", daemon=True)
            self._writer.start()
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._jobs.put((change, future))
        return asyncio.wrap_future(future)

    async def scrub(self) -> None:
        """Empty the write-ahead log, which still holds the text of deleted debates: later, if a reader needs it."""
        if not await self.read(_checkpoint):
            if self._scrubbing:
                self._scrubbing.cancel()
            self._scrubbing = asyncio.create_task(self._scrub_later())

    async def _scrub_later(self) -> None:
        while True:
            await asyncio.sleep(_SCRUB_AGAIN_SECONDS)
            with suppress(StorageError):
                if await self.read(_checkpoint):
                    return

    async def verify(self) -> None:
        """Raise StorageError unless the file is sound and can be written to."""
        report = await self.read(lambda connection: connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
        if report != "ok":
            raise _damaged(self.path, one_line(str(report)))
        await self.verify_writable()

    async def verify_writable(self) -> None:
        await self.write(lambda connection: connection.exec_driver_sql("PRAGMA user_version=0").close())

    async def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            self._jobs.put(None)
            await asyncio.to_thread(writer.join)
        scrubbing, self._scrubbing = self._scrubbing, None
        if scrubbing and scrubbing.cancel():
            with suppress(StorageError):
                await self.read(_checkpoint)
        readers, self._readers = self._readers, None
        if readers:
            await asyncio.to_thread(readers.shutdown)
        engine, self._engine = self._engine, None
        if engine:
            await asyncio.to_thread(engine.dispose)

    def _read(self, query: Callable[[sa.Connection], T]) -> T:
        with storage_errors(self.path), self._open().connect() as connection:
            return query(connection)

    def _write_forever(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            while jobs[-1] is not None and not self._jobs.empty():
                jobs.append(self._jobs.get())
            if work := [job for job in jobs if job]:
                self._commit(work)
            if jobs[-1] is None:
                return

    def _commit(self, jobs: list[_Job]) -> None:
        results: list[Any] = []
        try:
            with storage_errors(self.path), _writing(self._open()) as connection:
                for change, _ in jobs:
                    try:
                        results.append(change(connection))
                    except HemicycleError as refusal:
                        results.append(refusal)
        except Exception as error:
            if len(jobs) > 1:
                # One debate's bad write must not take its neighbours' with it.
                for job in jobs:
                    self._commit([job])
                return
            results = [error]
        for (_, future), result in zip(jobs, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _open(self) -> sa.Engine:
        with self._opening:
            if self._engine is None:
                self._engine = _open(self.path)
            return self._engine


def _open(path: Path) -> sa.Engine:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), creator=lambda: _connect(path))
    try:
        with engine.connect() as connection:
            current = schema.stored_revision(connection) == REVISION
        if not current:
            # SQLite does not wait for its lock when it switches to WAL, so first starts take turns.
            with FileLock(path.with_suffix(".lock")):
                with engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                with _writing(engine) as connection:
                    schema.upgrade(connection)
    except BaseException:
        engine.dispose()
        raise
    return engine


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    # FULL, since a paid reply must outlive a power cut and not only a crash.
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _checkpoint(connection: sa.Connection) -> bool:
    """Whether the log was emptied."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout={_CHECKPOINT_MILLISECONDS}").close()
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}").close()


@contextmanager
def _writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.begin() as connection:
        # A deferred transaction that reads and then writes fails at once with "database is locked".
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Report the faults of a disk or a database file as one line with a remedy."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise _explain(error.orig or error, path) from error
    except (sqlite3.Error, OSError) as error:
        raise _explain(error, path) from error


def _explain(error: BaseException, path: Path) -> StorageError:
    code = getattr(error, "sqlite_errorname", "")
    said = one_line(getattr(error, "strerror", None) or str(error))
    if code == "SQLITE_FULL" or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StorageError(f"The disk that holds {path} is full. Free some space and try again.")
    if code.startswith("SQLITE_IOERR"):
        return StorageError(f"The disk that holds {path} is full or failing ({said}). Free some space and try again.")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return _damaged(path, said)
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StorageError(f"Another program has kept {path} locked for {_BUSY_SECONDS} s. Close it and try again.")
    return StorageError(f"Cannot use {path} ({said}). Set HEMICYCLE_HOME to a folder that you can write to.")


def _damaged(path: Path, said: str) -> StorageError:
    return StorageError(f"The store {path} is damaged ({said}). Restore it from a backup, or move it aside.")
