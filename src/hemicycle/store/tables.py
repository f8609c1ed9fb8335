"""The schema. A change here needs a migration and a new `REVISION`."""

import sqlalchemy as sa

REVISION = "0003"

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
    sa.Index("debates_to_archive", "archive_due"),
    sa.Index("debates_by_protocol", "protocol", "created_at", "owner"),
    sa.Index("debates_by_owner", "owner", "created_at"),
    sa.Index("debates_by_owner_and_status", "owner", "status", "created_at"),
    # A search scans it in place of the wide rows. Other databases limit the length of an index's entry.
    sa.Index("debates_by_words", "owner", "words").ddl_if(dialect="sqlite"),
    sa.Index("debates_by_date", "created_at"),
    sa.Index("debates_by_status", "status", "created_at"),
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

deletions = sa.Table(
    "deletions",
    metadata,
    sa.Column("debate_id", sa.String(36), primary_key=True),
    sa.Column("due", sa.Float, nullable=False),
)
