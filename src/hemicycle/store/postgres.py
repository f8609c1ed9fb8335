"""The store in PostgreSQL, which several machines may share."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa

from hemicycle.core.errors import SettingsError, StorageError
from hemicycle.core.settings import DATABASE_URL
from hemicycle.core.text import one_line
from hemicycle.store import tables
from hemicycle.store.database import READERS
from hemicycle.store.tables import REVISION, T, Work, debates, take_turn

PATIENCE_SECONDS = 60.0
_PAUSE_SECONDS = 0.25
_CONNECTING = {"connect_timeout": "5", "keepalives_idle": "15", "keepalives_interval": "5", "tcp_user_timeout": "30000"}
# A process that is frozen inside a transaction holds its rows until the server ends it.
_SESSION = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '30s'"
_MIGRATING = "SET LOCAL idle_in_transaction_session_timeout = '5min'; SET LOCAL lock_timeout = 0"
_OTHER_CREWS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND application_name LIKE 'hemicycle %' AND application_name <> :own"
)


class Crew(NamedTuple):
    name: str
    """The same for all the processes that may take up each other's debates."""
    takes_up: bool
    """Whether this one does, as servers and workers do."""


class Postgres:
    """Once it has been reached, a read or a write waits out a restart of the server."""

    writers = 4

    def __init__(self, url: str, crew: Crew | None = None) -> None:
        try:
            given = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise SettingsError(f"{DATABASE_URL} is not a valid URL. Percent-encode any odd character in it.") from None
        if "@" in (given.host or ""):
            raise SettingsError(f"{DATABASE_URL} has more than one @. Write any in its password as %40.")
        port = f":{given.port}" if given.port else ""
        self.name = f"PostgreSQL at {given.host or 'a local socket'}{port}/{given.database or ''}"
        self._crew = f"hemicycle {crew.name}" if crew else ""
        shown = self._crew if crew and crew.takes_up else "hemicycle"
        query = {**_CONNECTING, **given.query, "application_name": shown}
        self._url = given.set(drivername="postgresql+psycopg", query=query)
        self._engine: sa.Engine | None = None
        self._opening = threading.Lock()
        self._down_since: float | None = None

    def read(self, query: Work[T]) -> T:
        def once() -> T:
            with self._open().connect() as connection:
                return query(connection.execution_options(isolation_level="AUTOCOMMIT"))

        return self._patiently(once)

    def write(self, change: Work[T]) -> T:
        def once() -> T:
            with self._open().begin() as connection:
                return change(connection)

        return self._patiently(once)

    def scrub(self) -> bool:
        """Its own vacuum reclaims deleted rows."""
        return True

    def verify(self, *, thorough: bool) -> None:
        self.write(lambda connection: connection.execute(sa.delete(debates).where(sa.false())).close())
        if self._crew and self.read(lambda connection: connection.scalar(_OTHER_CREWS, {"own": self._crew})):
            raise StorageError(
                f"Another Hemicycle runs the debates of {self.name} in another way, so both could pay for the same "
                "debate. Give all of them the same HEMICYCLE_TEMPORAL_ADDRESS, or stop the other."
            )

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.dispose()

    def _patiently(self, work: Callable[[], T]) -> T:
        began = time.monotonic()
        while True:
            try:
                result = work()
            except sa.exc.DBAPIError as error:
                passing = error.connection_invalidated or isinstance(error, sa.exc.OperationalError)
                if passing:
                    self._down_since = self._down_since or time.monotonic()
                # Counted from the first failure of any thread, or each waiting request would wait its own minute.
                waited = time.monotonic() - min(began, self._down_since or began)
                if not (passing and self._engine and waited < PATIENCE_SECONDS):
                    said = one_line(str(error.orig).partition("\n")[0], 250)
                    raise StorageError(f"Cannot use {self.name} ({said}). Check it, and {DATABASE_URL}.") from None
                time.sleep(_PAUSE_SECONDS)
            else:
                self._down_since = None
                return result

    def _open(self) -> sa.Engine:
        with self._opening:
            if self._engine is None:
                engine = sa.create_engine(self._url, pool_size=READERS + self.writers, pool_use_lifo=True)
                sa.event.listen(engine, "connect", _set_up)
                try:
                    _migrate(engine)
                except BaseException:
                    engine.dispose()
                    raise
                self._engine = engine
            return self._engine


def _set_up(connection: Any, record: object) -> None:
    connection.execute(_SESSION)
    connection.commit()


def _migrate(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        if tables.stored_revision(connection) == REVISION:
            return
    with engine.begin() as connection:
        connection.exec_driver_sql(_MIGRATING)
        # Replicas that start together take turns, and all but the first find nothing left to do.
        take_turn(connection, "schema")
        tables.upgrade(connection)
