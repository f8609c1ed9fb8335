"""Debates, their events and their journal."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "debates",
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
    )
    op.create_index("debates_by_date", "debates", ["created_at"])
    op.create_index("debates_by_status", "debates", ["status", "created_at"])
    op.create_table(
        "events",
        sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("key", sa.String(300), nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.UniqueConstraint("debate_id", "key", name="events_once"),
    )
    op.create_table(
        "journal",
        sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", sa.String(300), primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
