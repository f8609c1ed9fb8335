"""What the archive owes: noted in the transaction that ends or deletes a debate, and kept until it is done."""

import time

import sqlalchemy as sa

from hemicycle.store.backend import take_turn
from hemicycle.store.tables import debates, deletions

_LEASE_SECONDS = 60
"""Longer than a request to the bucket can last."""


def lease_copies(connection: sa.Connection, most: int) -> list[tuple[str, int]]:
    """Debates to copy, each with its last `seq`. No other process is given them for a while."""
    now = time.time()
    due = (
        sa.select(debates.c.id, debates.c.last_seq).where(debates.c.archive_due <= now).order_by(debates.c.archive_due)
    )
    found = [(row.id, row.last_seq) for row in connection.execute(due.limit(most).with_for_update(skip_locked=True))]
    leased = debates.c.id.in_([debate_id for debate_id, _ in found])
    connection.execute(sa.update(debates).where(leased).values(archive_due=now + _LEASE_SECONDS))
    return found


def settle_copy(
    connection: sa.Connection, debate_id: str, last_seq: int, again_in: float | None, *, wrote: bool
) -> None:
    """A debate that has moved on since keeps what is due for it. One that was deleted meanwhile may have a copy now."""
    due = None if again_in is None else time.time() + again_in
    same = sa.update(debates).where(debates.c.id == debate_id, debates.c.last_seq == last_seq).values(archive_due=due)
    if not connection.execute(same).rowcount and not _copy_again(connection, debate_id) and wrote:
        note_deletion(connection, debate_id, due)


def own_copy(connection: sa.Connection, debate_id: str, owned: bool) -> None:
    """Only a copy that is this store's own is removed with its debate."""
    connection.execute(sa.update(debates).where(debates.c.id == debate_id).values(archived=owned))


def owns_copy(connection: sa.Connection, debate_id: str) -> bool:
    return bool(connection.scalar(sa.select(debates.c.archived).where(debates.c.id == debate_id)))


def is_deletion_noted(connection: sa.Connection, debate_id: str) -> bool:
    return connection.scalar(sa.select(deletions.c.due).where(deletions.c.debate_id == debate_id)) is not None


def note_deletion(connection: sa.Connection, debate_id: str, not_before: float | None) -> None:
    """`not_before` is the end of a lease: a copy may still be on its way until then."""
    take_turn(connection, f"deletion/{debate_id}")
    connection.execute(sa.delete(deletions).where(deletions.c.debate_id == debate_id))
    connection.execute(sa.insert(deletions), {"debate_id": debate_id, "due": not_before or 0.0})


def any_copy_due(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(debates.c.id).where(debates.c.archive_due <= time.time()).limit(1)) is not None


def deletions_due(connection: sa.Connection, most: int) -> list[str]:
    due = sa.select(deletions.c.debate_id).where(deletions.c.due <= time.time())
    return list(connection.scalars(due.limit(most)))


def settle_deletion(connection: sa.Connection, debate_id: str, began: float) -> None:
    connection.execute(sa.delete(deletions).where(deletions.c.debate_id == debate_id, deletions.c.due <= began))
    # It may have been imported again, and its new copy just removed.
    _copy_again(connection, debate_id)


def _copy_again(connection: sa.Connection, debate_id: str) -> bool:
    return bool(connection.execute(sa.update(debates).where(debates.c.id == debate_id).values(archive_due=0)).rowcount)
