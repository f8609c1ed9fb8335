"""The schema, and how a database is brought up to it. A change here needs a migration and a new `REVISION`."""

import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

import sqlalchemy as sa

from hemicycle.core.errors import StorageError

REVISION = "0005"

metadata = sa.MetaData()

debates = sa.Table(
    "debates",
    metadata,
    sa.Column("id", sa.String(36), primary_key=True),
    sa.Column("owner", sa.String(200)),
    sa.Column("status", sa.String(20), nullable=False),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("run", sa.Integer, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("last_seq", sa.Integer, nullable=False),
    sa.Column("running_seconds", sa.Float, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("question", sa.Text, nullable=False),
    sa.Column("words", sa.Text, nullable=False, server_default=""),
    sa.Column("protocol", sa.String(20), nullable=False, server_default="debate"),
    # When the archive should next copy it, in seconds since 1970; and whether the copy is this store's own.
    sa.Column("archive_due", sa.Float),
    sa.Column("archived", sa.Boolean, nullable=False, server_default=sa.false()),
    # The reservations of this run's calls in flight, in dollars.
    sa.Column("reserved", sa.Float, nullable=False, server_default="0"),
    # Empty unless the debate is a row of a batch.
    sa.Column("batch", sa.String(36), nullable=False, server_default=""),
    sa.Column("parent_id", sa.String(36)),
    # The type of its verdict, if several seats voted on it.
    sa.Column("outcome", sa.String(20), nullable=False, server_default=""),
    sa.Index("debates_by_parent", "parent_id"),
    sa.Index("debates_by_outcome", "batch", "outcome", "owner"),
    sa.Index("debates_to_archive", "archive_due"),
    sa.Index("debates_by_protocol", "batch", "protocol", "created_at", "owner"),
    sa.Index("debates_by_owner", "batch", "owner", "created_at"),
    sa.Index("debates_by_owner_and_status", "owner", "status", "batch", "created_at"),
    # A search scans it in place of the wide rows. Other databases limit the length of an index's entry.
    sa.Index("debates_by_words", "batch", "owner", "words").ddl_if(dialect="sqlite"),
    sa.Index("debates_by_date", "batch", "created_at"),
    sa.Index("debates_by_status", "status", "batch", "created_at"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("key", sa.String(300), nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.UniqueConstraint("debate_id", "key", name="events_once"),
)

journal = sa.Table(
    "journal",
    metadata,
    sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("key", sa.String(300), primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("hash", sa.String(64), primary_key=True),
    sa.Column("owner", sa.String(200), nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index("tokens_by_owner", "owner"),
)

spending = sa.Table(
    "spending",
    metadata,
    sa.Column("owner", sa.String(200), primary_key=True),
    sa.Column("month", sa.String(7), primary_key=True),
    sa.Column("usd", sa.Float, nullable=False),
)

owners = sa.Table(
    "owners",
    metadata,
    sa.Column("name", sa.String(200), primary_key=True),
    sa.Column("monthly_budget", sa.Float),
)

# Sums of the `call` events. Its times, and those below, are in seconds since 1970.
costs = sa.Table(
    "costs",
    metadata,
    sa.Column("day", sa.String(10), primary_key=True),
    sa.Column("owner", sa.String(200), primary_key=True),
    sa.Column("model", sa.String(300), primary_key=True),
    sa.Column("cost_usd", sa.Float, nullable=False),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("failed_calls", sa.BigInteger, nullable=False),
    sa.Column("unpriced_calls", sa.BigInteger, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("last_reply", sa.Float, nullable=False),
    sa.Column("last_fault", sa.Float, nullable=False),
    sa.Column("last_cause", sa.String(20), nullable=False),
)

failures = sa.Table(
    "failures",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), nullable=False),
    sa.Column("at", sa.Float, nullable=False),
    sa.Column("kind", sa.String(10), nullable=False),
    sa.Column("owner", sa.String(200), nullable=False),
    sa.Column("model", sa.String(300), nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Index("failures_by_debate", "debate_id"),
    sa.Index("failures_by_owner", "owner", "id"),
)

links = sa.Table(
    "links",
    metadata,
    sa.Column("hash", sa.String(64), primary_key=True),
    sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), nullable=False),
    sa.Column("created_by", sa.String(200), nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    sa.Column("expires_at", sa.Float),
    sa.Column("transcript", sa.Boolean, nullable=False),
    sa.Index("links_by_debate", "debate_id"),
)

uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("id", sa.String(36), primary_key=True),
    sa.Column("owner", sa.String(200), nullable=False),
    sa.Column("batch", sa.String(36), nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    sa.Column("status", sa.String(20), nullable=False),
    # The process that runs it, and until when it may be silent.
    sa.Column("holder", sa.String(36), nullable=False),
    sa.Column("held_until", sa.Float, nullable=False),
    sa.Column("terms", sa.Text, nullable=False),
    sa.Column("progress", sa.Text, nullable=False),
    sa.Index("uploads_by_status", "status"),
    sa.Index("uploads_by_owner", "owner", "created_at"),
)

upload_rows = sa.Table(
    "upload_rows",
    metadata,
    sa.Column("upload_id", sa.String(36), sa.ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("key", sa.String(32), nullable=False),
    sa.Column("cells", sa.Text, nullable=False),
    sa.Column("answer", sa.Text),
    # The lowest is the most doubtful.
    sa.Column("rank", sa.Float, nullable=False),
    sa.Index("upload_rows_by_key", "upload_id", "key"),
    sa.Index("upload_rows_by_rank", "upload_id", "rank", "number"),
)

deletions = sa.Table(
    "deletions",
    metadata,
    sa.Column("debate_id", sa.String(36), primary_key=True),
    sa.Column("due", sa.Float, nullable=False),
)

# Alembic keeps the running migration in module globals.
_one_at_a_time = threading.Lock()
T = TypeVar("T")
Work = Callable[[sa.Connection], T]


def stored_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(connection: sa.Connection) -> None:
    """Migrate inside the caller's write transaction, so that a crash leaves the old schema whole."""
    revision = stored_revision(connection)
    if revision == REVISION:
        return
    if revision is not None and revision > REVISION:
        raise StorageError(
            f"The store was written by a newer Hemicycle (format {revision}; this one reads {REVISION}). "
            "Upgrade Hemicycle, or use another store."
        )
    # Alembic is slow to import, and nearly every start finds the schema current.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    with _one_at_a_time:
        command.upgrade(config, "head")


class Backend(Protocol):
    """Its methods block, and raise StorageError for the database's own faults."""

    name: str
    """Where it is, with no secret."""
    writers: int
    """With one, all the changes that are waiting share a transaction; with more, only a debate's batches do."""

    def read(self, query: Work[T]) -> T: ...

    def write(self, change: Work[T]) -> T: ...

    def scrub(self) -> bool:
        """Wipe what is left of deleted rows, and say whether that is done."""

    def verify(self, *, thorough: bool) -> None: ...

    def close(self) -> None: ...


def take_turn(connection: sa.Connection, name: str) -> None:
    """Wait for other transactions that gave this name, where no row exists to lock. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(f"hemicycle/{name}".encode()))))
