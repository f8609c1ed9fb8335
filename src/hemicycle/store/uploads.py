"""Tables that were uploaded to be run as batches: their rows, their answers, and which process runs each."""

import time
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from hemicycle.core.errors import LimitError, NotFoundError, StateError
from hemicycle.store.tables import take_turn, upload_rows, uploads

Status = Literal["running", "stopping", "stopped", "finished", "deleting"]
UNDER_WAY: tuple[Status, ...] = ("running", "stopping")
NOT_ASKED = 9.0
"""The rank of a row that has no answer yet."""
LEASE_SECONDS = 20.0
MOST_RUNNING = 3
_MOST_LISTED = 200

_ANSWER = (
    sa.update(upload_rows)
    .where(upload_rows.c.upload_id == sa.bindparam("upload"), upload_rows.c.key == sa.bindparam("row"))
    .values(answer=sa.bindparam("new_answer"), rank=sa.bindparam("new_rank"))
)


class Record(NamedTuple):
    """`terms` and `progress` are JSON."""

    id: str
    owner: str
    batch: str
    created_at: float
    status: Status
    terms: str
    progress: str


class StoredRow(NamedTuple):
    """`cells` and `answer` are JSON."""

    number: int
    key: str
    cells: str
    answer: str | None = None


_RECORDS = sa.select(*(uploads.c[name] for name in Record._fields))
_ROWS = sa.select(*(upload_rows.c[name] for name in StoredRow._fields))


def start(connection: sa.Connection, record: Record, rows: Sequence[StoredRow]) -> None:
    """Store it for some process to claim. One that is already there goes on, under the new terms."""
    take_turn(connection, f"uploads/{record.owner}")
    own = sa.select(uploads.c.id, uploads.c.status).where(uploads.c.owner == record.owner)
    statuses = {row.id: row.status for row in connection.execute(own)}
    if statuses.get(record.id) == "running":
        return
    if statuses.get(record.id) == "stopping":
        raise StateError("This batch is finishing the rows that it had begun. Go on with it once it has stopped.")
    if statuses.get(record.id) == "deleting":
        raise StateError("This batch is being deleted. If that was cut short, delete it again.")
    if sum(status in UNDER_WAY for status in statuses.values()) >= MOST_RUNNING:
        raise LimitError(f"You have {MOST_RUNNING} batches running, which is the limit. Wait for one, or stop it.")
    free = {"status": "running", "holder": "", "held_until": 0.0}
    if record.id in statuses:
        connection.execute(sa.update(uploads).where(uploads.c.id == record.id).values(terms=record.terms, **free))
    elif not rows:
        raise _not_found()
    else:
        connection.execute(sa.insert(uploads), record._asdict() | free)
        place = {"upload_id": record.id, "rank": NOT_ASKED}
        connection.execute(sa.insert(upload_rows), [row._asdict() | place for row in rows])


def abandoned(connection: sa.Connection) -> list[str]:
    waiting = sa.select(uploads.c.id).where(uploads.c.status.in_(UNDER_WAY), uploads.c.held_until < time.time())
    return list(connection.scalars(waiting.order_by(uploads.c.created_at)))


def claim(connection: sa.Connection, upload_id: str, holder: str) -> bool:
    free = (uploads.c.held_until < time.time()) | (uploads.c.holder == holder)
    taken = sa.update(uploads).where(uploads.c.id == upload_id, uploads.c.status.in_(UNDER_WAY), free)
    return bool(connection.execute(taken.values(holder=holder, held_until=time.time() + LEASE_SECONDS)).rowcount)


def save(
    connection: sa.Connection,
    upload_id: str,
    holder: str,
    answers: Mapping[str, tuple[str, float]],
    **columns: object,
) -> Status | None:
    """Store `answers`, each with its rank, and renew the lease. None if `holder` has lost it."""
    held = sa.update(uploads).where(uploads.c.id == upload_id, uploads.c.holder == holder)
    values = {"held_until": time.time() + LEASE_SECONDS} | columns
    status: Status | None = connection.scalar(held.values(values).returning(uploads.c.status))
    if status and answers:
        rows = [
            {"upload": upload_id, "row": key, "new_answer": answer, "new_rank": rank}
            for key, (answer, rank) in answers.items()
        ]
        connection.execute(_ANSWER, rows)
    return status


def ask_to_stop(connection: sa.Connection, upload_id: str) -> None:
    running = sa.update(uploads).where(uploads.c.id == upload_id, uploads.c.status == "running")
    connection.execute(running.values(status="stopping"))


def find(connection: sa.Connection, upload_id: str, owner: str | None) -> Record:
    """Among those of `owner`, or else among all."""
    row = connection.execute(_of(owner).where(uploads.c.id == upload_id)).first() if upload_id.isprintable() else None
    if row is None:
        raise _not_found()
    return Record._make(row)


def listed(connection: sa.Connection, owner: str | None) -> list[Record]:
    return [
        Record._make(row)
        for row in connection.execute(_of(owner).order_by(uploads.c.created_at.desc()).limit(_MOST_LISTED))
    ]


def rows_of(connection: sa.Connection, upload_id: str) -> list[StoredRow]:
    query = _ROWS.where(upload_rows.c.upload_id == upload_id).order_by(upload_rows.c.number)
    return [StoredRow(*row) for row in connection.execute(query)]


def page(connection: sa.Connection, upload_id: str, offset: int, limit: int, *, by_doubt: bool) -> list[StoredRow]:
    query = _ROWS.where(upload_rows.c.upload_id == upload_id).order_by(*[upload_rows.c.rank] * by_doubt, "number")
    return [StoredRow(*row) for row in connection.execute(query.offset(offset).limit(limit))]


def condemn(connection: sa.Connection, record: Record) -> set[str]:
    """Keep it from going on, and give the keys of the rows whose debates no other upload shares."""
    take_turn(connection, f"uploads/{record.owner}")
    idle = sa.update(uploads).where(uploads.c.id == record.id, uploads.c.status.not_in(UNDER_WAY))
    if not connection.execute(idle.values(status="deleting")).rowcount:
        raise StateError("This batch is running. Stop it first.")
    same = (uploads.c.owner == record.owner, uploads.c.batch == record.batch)
    rows = connection.execute(sa.select(uploads.c.id, upload_rows.c.key).join(upload_rows).where(*same)).all()
    return {key for one, key in rows if one == record.id} - {key for one, key in rows if one != record.id}


def remove(connection: sa.Connection, upload_id: str) -> None:
    connection.execute(sa.delete(uploads).where(uploads.c.id == upload_id))


def _of(owner: str | None) -> sa.Select[*tuple[object, ...]]:
    return _RECORDS if owner is None else _RECORDS.where(uploads.c.owner == owner)


def _not_found() -> NotFoundError:
    return NotFoundError("No batch has this id. It may have been deleted.")
