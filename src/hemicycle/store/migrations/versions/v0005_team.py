"""Owners as records, costs and failures, links, uploaded tables, and what debates are searched and counted by."""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from hemicycle.core.events import DebateStart, VerdictReached, read_event
from hemicycle.store.ledger import Ledger, blank_line, outcome_of
from hemicycle.store.search import index_of

revision = "0005"
down_revision = "0004"

_EVENTS = sa.text("SELECT seq, body FROM events WHERE debate_id = :id ORDER BY seq")
_PLAN = sa.text("SELECT body FROM journal WHERE debate_id = :id AND key = 'plan'")
_OWNED = sa.text("SELECT id, owner, summary FROM debates WHERE owner IS NOT NULL ORDER BY created_at DESC")
_REQUESTS = sa.text("SELECT key, body FROM journal WHERE debate_id = :id AND key LIKE '%/request/%'")
_INDEXED = sa.text("UPDATE debates SET words = :words, outcome = :outcome, parent_id = :parent WHERE id = :id")
_NEW_START = sa.text("UPDATE events SET body = :body WHERE debate_id = :id AND seq = 1")


def upgrade() -> None:
    op.add_column("debates", sa.Column("parent_id", sa.String(36)))
    op.add_column("debates", sa.Column("outcome", sa.String(20), nullable=False, server_default=""))
    op.create_index("debates_by_parent", "debates", ["parent_id"])
    op.create_index("debates_by_outcome", "debates", ["batch", "outcome", "owner"])
    owners, costs = _create_tables()
    connection, ledger = op.get_bind(), Ledger()
    for (debate_id,) in connection.execute(sa.text("SELECT id FROM debates ORDER BY created_at")).all():
        _go_through(connection, debate_id, ledger)
    ledger.flush(connection)
    # Failed calls had no cause, so the providers' health starts afresh.
    op.execute("UPDATE costs SET last_reply = 0")
    op.bulk_insert(owners, [{"name": name, "monthly_budget": cap} for name, cap in _budgets(connection).items()])
    op.bulk_insert(costs, _not_itemised(connection))


def _go_through(connection: sa.Connection, debate_id: str, ledger: Ledger) -> None:
    bodies = [row.body for row in connection.execute(_EVENTS, {"id": debate_id})]
    try:
        start, *rest = map(read_event, bodies)
    except ValueError:
        # One damaged debate must not shut the others in.
        return
    assert isinstance(start, DebateStart)
    verdict = next((event for event in reversed(rest) if isinstance(event, VerdictReached)), None)
    words, outcome = (
        index_of(start.question, verdict.model_dump() if verdict else None),
        outcome_of(verdict) if verdict else "",
    )
    connection.execute(_INDEXED, {"id": debate_id, "words": words, "outcome": outcome, "parent": start.parent_id})
    if not start.imported:
        ledger.note(debate_id, start.owner, rest)
    if start.parent_id and (plan := connection.scalar(_PLAN, {"id": debate_id})):
        kept = ("question", "answer", "summary", "dissent")
        earlier = [{name: past[name] for name in kept} for past in json.loads(plan).get("earlier", ())]
        body = json.dumps(json.loads(bodies[0]) | {"earlier": earlier}, ensure_ascii=False, separators=(",", ":"))
        connection.execute(_NEW_START, {"id": debate_id, "body": body})


def _budgets(connection: sa.Connection) -> dict[str, float | None]:
    """Tokens held them: the newest that stated one; or, if it was revoked, the one before where that was lower."""
    held: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for owner, body in connection.execute(sa.text("SELECT owner, body FROM tokens")):
        held[owner].append(json.loads(body))
    named = "SELECT owner FROM spending UNION SELECT owner FROM debates WHERE owner IS NOT NULL"
    budgets: dict[str, float | None] = dict.fromkeys(connection.scalars(sa.text(named)))
    for owner, tokens in held.items():
        caps = []
        for token in sorted(tokens, key=lambda token: token["created_at"], reverse=True):
            if (cap := token.get("monthly_budget_usd")) is not None:
                caps.append(cap)
            if (cap is not None or token.get("unlimited")) and not token["revoked"]:
                break
        budgets[owner] = min(caps, default=None)
    return budgets


def _not_itemised(connection: sa.Connection) -> list[dict[str, Any]]:
    """What owners were charged for debates that have since been deleted."""
    left = {(row.owner, row.month): row.usd for row in connection.execute(sa.text("SELECT * FROM spending"))}
    for debate_id, owner, summary in connection.execute(_OWNED).all():
        entries = {key: json.loads(body) for key, body in connection.execute(_REQUESTS, {"id": debate_id})}
        charges = {key: entry["reserved"] or 0.0 for key, entry in entries.items() if "/sent/" in key}
        charges |= {entry["sent_key"]: entry["charge"] for entry in entries.values() if "sent_key" in entry}
        owed, began = sum(charges.values()), json.loads(summary)["created_at"][:7]
        # It may have gone on in a later month.
        for key in sorted(key for key in left if key[0] == owner and key[1] >= began):
            taken = min(owed, left[key])
            left[key], owed = left[key] - taken, owed - taken
    return [
        blank_line(f"{month}-01", owner, "") | {"cost_usd": usd} for (owner, month), usd in left.items() if usd > 1e-6
    ]


def _create_tables() -> tuple[sa.Table, sa.Table]:
    def required(**kinds: Any) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]

    def debate_id() -> sa.Column[str]:
        return sa.Column("debate_id", sa.String(36), sa.ForeignKey("debates.id", ondelete="CASCADE"), nullable=False)

    name, model = sa.String(200), sa.String(300)
    owners = op.create_table("owners", sa.Column("name", name, primary_key=True), sa.Column("monthly_budget", sa.Float))
    counts = ("calls", "failed_calls", "unpriced_calls", "input_tokens", "output_tokens")
    costs = op.create_table(
        "costs",
        *required(day=sa.String(10), owner=name, model=model, cost_usd=sa.Float),
        *required(**dict.fromkeys(counts, sa.BigInteger)),
        *required(last_reply=sa.Float, last_fault=sa.Float, last_cause=sa.String(20)),
        sa.PrimaryKeyConstraint("day", "owner", "model"),
    )
    op.create_table(
        "failures",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        debate_id(),
        *required(at=sa.Float, kind=sa.String(10), owner=name, model=model, message=sa.Text),
        sa.Index("failures_by_debate", "debate_id"),
        sa.Index("failures_by_owner", "owner", "id"),
    )
    op.create_table(
        "links",
        sa.Column("hash", sa.String(64), primary_key=True),
        debate_id(),
        *required(created_by=name, created_at=sa.Float, transcript=sa.Boolean),
        sa.Column("expires_at", sa.Float),
        sa.Index("links_by_debate", "debate_id"),
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.String(36), primary_key=True),
        *required(owner=name, batch=sa.String(36), created_at=sa.Float, status=sa.String(20)),
        *required(holder=sa.String(36), held_until=sa.Float, terms=sa.Text, progress=sa.Text),
        sa.Index("uploads_by_status", "status"),
        sa.Index("uploads_by_owner", "owner", "created_at"),
    )
    op.create_table(
        "upload_rows",
        sa.Column("upload_id", sa.String(36), sa.ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *required(key=sa.String(32), cells=sa.Text, rank=sa.Float),
        sa.Column("answer", sa.Text),
        sa.Index("upload_rows_by_key", "upload_id", "key"),
        sa.Index("upload_rows_by_rank", "upload_id", "rank", "number"),
    )
    return owners, costs
