"""Read-only links, of which only the hashes are kept. One that is revoked is removed, and so is a deleted debate's."""

from datetime import UTC, datetime

import sqlalchemy as sa

from hemicycle.core.access import HASH_PREFIX_CHARACTERS, Link
from hemicycle.core.data import now
from hemicycle.core.errors import InputError, LimitError, NotFoundError
from hemicycle.core.text import one_line
from hemicycle.store.tables import debates, links

MOST_A_DEBATE = 100
_MOST_LISTED = 1000


def _working(owner: str | None) -> sa.Select[*tuple[object, ...]]:
    """Of the debates of `owner`, or else of all."""
    return (
        sa.select(links, sa.func.substr(debates.c.question, 1, 1000).label("question"))
        .join(debates)
        .where(links.c.expires_at.is_(None) | (links.c.expires_at > now().timestamp()))
        .where(*([] if owner is None else [debates.c.owner == owner]))
    )


def add(connection: sa.Connection, link: Link, digest: str) -> None:
    if find(connection, digest):
        return
    if not connection.scalar(sa.select(debates.c.id).where(debates.c.id == link.debate_id).with_for_update()):
        raise NotFoundError(f"Debate {link.debate_id[:8]} was just deleted.")
    if len(listed(connection, None, link.debate_id)) >= MOST_A_DEBATE:
        raise LimitError(f"This debate has {MOST_A_DEBATE} links, which is the limit. Revoke one.")
    connection.execute(
        sa.delete(links).where(links.c.debate_id == link.debate_id, links.c.expires_at <= now().timestamp())
    )
    times = {"created_at": link.created_at.timestamp(), "expires_at": link.expires_at and link.expires_at.timestamp()}
    connection.execute(sa.insert(links), link.model_dump(exclude={"id", "question"}) | times | {"hash": digest})


def find(connection: sa.Connection, digest: str) -> Link | None:
    row = connection.execute(_working(None).where(links.c.hash == digest)).first()
    return _link(row) if row else None


def listed(connection: sa.Connection, owner: str | None, debate_id: str | None) -> list[Link]:
    """Newest first."""
    query = _working(owner).where(*([links.c.debate_id == debate_id] if debate_id else []))
    return list(map(_link, connection.execute(query.order_by(links.c.created_at.desc()).limit(_MOST_LISTED))))


def remove(connection: sa.Connection, owner: str | None, prefix: str) -> None:
    rows = connection.execute(_working(owner).where(links.c.hash.startswith(prefix)).limit(2)).all()
    if not rows:
        raise NotFoundError("No link that still works has this id. `hemicycle link list` shows them.")
    if len(rows) > 1:
        raise InputError(f"Several links' ids start with {prefix}. Give more of it.")
    connection.execute(sa.delete(links).where(links.c.hash == rows[0].hash))


def _link(row: sa.Row[*tuple[object, ...]]) -> Link:
    return Link(
        id=row.hash[:HASH_PREFIX_CHARACTERS],
        debate_id=row.debate_id,
        question=one_line(row.question, 200),
        created_by=row.created_by,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        expires_at=row.expires_at and datetime.fromtimestamp(row.expires_at, UTC),
        transcript=row.transcript,
    )
