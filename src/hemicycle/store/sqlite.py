"""The store as one SQLite file, which several processes of one machine may share."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from hemicycle.core.errors import StorageError
from hemicycle.core.text import one_line
from hemicycle.store import files, tables
from hemicycle.store.tables import REVISION, T, Work

FILE_NAME = "hemicycle.db"
_BUSY_SECONDS = 30
# A checkpoint keeps every write waiting while it waits for a reader.
_CHECKPOINT_MILLISECONDS = 100


class SQLite:
    writers = 1

    def __init__(self, home: Path) -> None:
        self._path = home / FILE_NAME
        self.name = str(self._path)
        self._engine: sa.Engine | None = None
        self._opening = threading.Lock()

    def read(self, query: Work[T]) -> T:
        with storage_errors(self._path), self._open().connect() as connection:
            return query(connection)

    def write(self, change: Work[T]) -> T:
        with storage_errors(self._path), _writing(self._open()) as connection:
            return change(connection)

    def scrub(self) -> bool:
        """The write-ahead log still holds their text, and cannot be emptied while a reader needs it."""
        return self.read(_checkpoint)

    def verify(self, *, thorough: bool) -> None:
        if thorough:
            report = self.read(lambda connection: connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
            if report != "ok":
                raise _damaged(self._path, one_line(str(report)))
        self.write(lambda connection: connection.exec_driver_sql("PRAGMA user_version=0").close())

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.dispose()

    def _open(self) -> sa.Engine:
        with self._opening:
            if self._engine is None:
                self._engine = _open(self._path)
            return self._engine


def _open(path: Path) -> sa.Engine:
    files.make_home(path.parent)
    # SQLite gives its -wal and -shm files the permissions of this one.
    files.make_file(path)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), creator=lambda: _connect(path))
    try:
        with engine.connect() as connection:
            current = tables.stored_revision(connection) == REVISION
        if not current:
            # SQLite does not wait for its lock when it switches to WAL, so first starts take turns.
            with FileLock(path.with_suffix(".lock"), mode=0o600):
                with engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                with _writing(engine) as connection:
                    tables.upgrade(connection)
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
