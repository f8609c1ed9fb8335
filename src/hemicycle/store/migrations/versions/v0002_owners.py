"""Tokens, each owner's spending, and what lists are searched and paged by."""

import json

import sqlalchemy as sa
from alembic import op

from hemicycle.core.text import searchable

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("hash", sa.String(64), primary_key=True),
        sa.Column("owner", sa.String(200), nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("tokens_by_owner", "tokens", ["owner"])
    op.create_table(
        "spending",
        sa.Column("owner", sa.String(200), primary_key=True),
        sa.Column("month", sa.String(7), primary_key=True),
        sa.Column("usd", sa.Float, nullable=False),
    )
    op.add_column("debates", sa.Column("words", sa.Text, nullable=False, server_default=""))
    op.add_column("debates", sa.Column("protocol", sa.String(20), nullable=False, server_default="debate"))
    op.create_index("debates_by_protocol", "debates", ["protocol", "created_at", "owner"])
    op.create_index("debates_by_owner", "debates", ["owner", "created_at"])
    op.create_index("debates_by_owner_and_status", "debates", ["owner", "status", "created_at"])
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        op.create_index("debates_by_words", "debates", ["owner", "words"])
    for debate_id, question, summary in connection.execute(sa.text("SELECT id, question, summary FROM debates")).all():
        values = {"id": debate_id, "words": searchable(question), "protocol": json.loads(summary)["protocol"]}
        connection.execute(sa.text("UPDATE debates SET words = :words, protocol = :protocol WHERE id = :id"), values)
