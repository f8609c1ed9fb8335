"""The batch of which a debate is a row. Lists leave rows out, so their indexes take the column too."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("debates", sa.Column("batch", sa.String(36), nullable=False, server_default=""))
    indexes = {
        "debates_by_protocol": ["batch", "protocol", "created_at", "owner"],
        "debates_by_owner": ["batch", "owner", "created_at"],
        "debates_by_owner_and_status": ["owner", "status", "batch", "created_at"],
        "debates_by_date": ["batch", "created_at"],
        "debates_by_status": ["status", "batch", "created_at"],
    }
    if op.get_bind().dialect.name == "sqlite":
        indexes["debates_by_words"] = ["batch", "owner", "words"]
    for name, columns in indexes.items():
        op.drop_index(name, "debates")
        op.create_index(name, "debates", columns)
