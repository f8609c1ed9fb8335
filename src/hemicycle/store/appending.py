"""Adds batches to debates, and notes in the same transaction what the archive then owes."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from functools import cache, partial, reduce
from typing import NamedTuple

import sqlalchemy as sa

from hemicycle.core.debate import DebateSummary
from hemicycle.core.errors import Action, HemicycleError
from hemicycle.core.events import DebateEnd, DebateStart, StoredEvent, VerdictReached
from hemicycle.core.fold import first_summary, summary_after
from hemicycle.store import fences, owners
from hemicycle.store.ledger import Ledger, outcome_of
from hemicycle.store.records import Batch, Epoch, FencedError, Spend, StoredState
from hemicycle.store.search import index_of
from hemicycle.store.tables import T, debates, deletions, events, journal, take_turn

_LEASE_SECONDS = 60
"""Longer than a request to the bucket can last."""

_IDS = sa.bindparam("ids", expanding=True, type_=sa.String)
_ROWS = sa.select(*(column for column in debates.c if column.name != "words")).where(debates.c.id.in_(_IDS))
_LOCKED_ROWS = _ROWS.with_for_update(key_share=True)
_INSERT = {table: sa.insert(table) for table in (debates, events, journal)}
_UPDATE = sa.update(debates).where(debates.c.id == sa.bindparam("debate"))
_KNOWN_KEYS = {
    table: sa.select(table.c.debate_id, table.c.key).where(
        table.c.debate_id.in_(_IDS), table.c.key.in_(sa.bindparam("keys", expanding=True))
    )
    for table in (events, journal)
}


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


class Write(NamedTuple):
    """A batch of the run that holds `epoch`."""

    debate_id: str
    epoch: Epoch
    batch: Batch
    running_seconds: float


def standings(connection: sa.Connection, ids: Iterable[str], *, locking: bool = False) -> dict[str, StoredState]:
    return {
        row.id: StoredState(summary_of(row), fences.epoch_of(row), row.last_seq, row.running_seconds, row.reserved)
        for row in connection.execute(_LOCKED_ROWS if locking else _ROWS, {"ids": list(ids)})
    }


def begin(connection: sa.Connection, start: DebateStart, epoch: Epoch, batch: Batch) -> None:
    standing = StoredState(first_summary(start), epoch, 0, 0.0)
    row = {
        "id": start.debate_id,
        "owner": start.owner,
        "protocol": start.protocol,
        "batch": start.batch or "",
        "created_at": start.timestamp.astimezone(UTC),
        "question": start.question,
        "words": index_of(start.question),
        "parent_id": start.parent_id,
    }
    connection.execute(_INSERT[debates], row | _columns(standing))
    appender = _Appender(connection, [])
    appender.add(standing, Batch(batch.entries, {"start": start, **batch.events}), copied=True)
    appender.flush()


def append(connection: sa.Connection, standing: StoredState, batch: Batch) -> list[StoredEvent]:
    """For whoever has locked the debate's row. Returns the events that are new."""
    appender = _Appender(connection, [(standing.summary.id, batch)])
    added = appender.add(standing, appender.unstored(standing.summary.id, batch))
    appender.flush()
    return added


def write_all(connection: sa.Connection, writes: Sequence[Write]) -> list[list[StoredEvent] | HemicycleError]:
    """For each write, in order, its new events; or its refusal, which leaves nothing of it and spares the others."""
    stored = standings(connection, {write.debate_id for write in writes}, locking=True)
    appender = _Appender(connection, [(write.debate_id, write.batch) for write in writes])
    results: list[list[StoredEvent] | HemicycleError] = []
    for write in writes:
        try:
            results.append(appender.take(write, appender.changed.get(write.debate_id) or stored.get(write.debate_id)))
        except HemicycleError as refusal:
            results.append(refusal)
    appender.flush()
    return results


def ends(some: Iterable[StoredEvent]) -> bool:
    return any(isinstance(event, DebateEnd) for event in some)


def fenced(debate_id: str) -> FencedError:
    return FencedError(f"Debate {debate_id[:8]} was cancelled, deleted or taken over. See ", Action("list"), ".")


class _Appender:
    """Holds rows until `flush`. It looks up the keys of the `coming` batches, and takes any other for new."""

    def __init__(self, connection: sa.Connection, coming: Sequence[tuple[str, Batch]]) -> None:
        self.changed: dict[str, StoredState] = {}
        self._connection = connection
        self._known = {
            journal: _known(connection, journal, [(debate_id, batch.entries) for debate_id, batch in coming]),
            events: _known(connection, events, [(debate_id, batch.events) for debate_id, batch in coming]),
        }
        self._cap_of = cache(partial(owners.cap_of, connection))
        self._rows: defaultdict[sa.Table, list[dict[str, object]]] = defaultdict(list)
        self._unwritten: set[str] = set()
        self._ended: set[str] = set()
        self._spent: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._decided: dict[str, dict[str, str]] = {}
        self._ledger = Ledger()

    def take(self, write: Write, standing: StoredState | None) -> list[StoredEvent]:
        # A run's last word is its pause or its end: a Ctrl-C that comes just after must not replace it.
        if not (standing and write.epoch.holds(standing.epoch) and standing.summary.status in ("created", "running")):
            raise fenced(write.debate_id)
        # A batch whose commit went unconfirmed comes again, and must not be charged again.
        fresh, spend, reserved = self.unstored(write.debate_id, write.batch), write.batch.spend, standing.reserved
        if spend and standing.summary.owner is not None and fresh.entries:
            self._charge(standing.summary.owner, spend)
            reserved += spend.opened
        seconds = max(write.running_seconds, standing.running_seconds)
        return self.add(replace(standing, running_seconds=seconds, reserved=reserved), fresh)

    def unstored(self, debate_id: str, batch: Batch) -> Batch:
        def new(table: sa.Table, given: Mapping[str, T]) -> dict[str, T]:
            return {key: value for key, value in given.items() if (debate_id, key) not in self._known[table]}

        return Batch(new(journal, batch.entries), new(events, batch.events))

    def add(self, standing: StoredState, batch: Batch, *, copied: bool = False) -> list[StoredEvent]:
        """Events that are `copied` from an archive or another debate tell of no new cost or failure."""
        debate_id, numbered = standing.summary.id, enumerate(batch.events.values(), standing.last_seq + 1)
        added = [_placed(event, seq, standing.summary) for seq, event in numbered]
        for key, entry in batch.entries.items():
            self._hold(journal, debate_id, key, body=entry.model_dump_json())
        for key, event in zip(batch.events, added, strict=True):
            self._hold(events, debate_id, key, seq=event.seq, body=event.model_dump_json())
            if isinstance(event, VerdictReached):
                words = index_of(standing.summary.question, event.model_dump())
                self._decided[debate_id] = {"debate": debate_id, "words": words, "outcome": outcome_of(event)}
        if not copied:
            self._ledger.note(debate_id, standing.summary.owner, added)
        summary = reduce(summary_after, added, standing.summary)
        self.changed[debate_id] = replace(standing, summary=summary, last_seq=standing.last_seq + len(added))
        self._unwritten.add(debate_id)
        if ends(added):
            self._ended.add(debate_id)
        return added

    def flush(self) -> None:
        execute = self._connection.execute
        for table, rows in self._rows.items():
            execute(_INSERT[table], rows)
        if self._unwritten:
            execute(_UPDATE, [{"debate": one, **_columns(self.changed[one])} for one in self._unwritten])
        if self._ended:
            execute(_UPDATE, [{"debate": one, "archive_due": time.time()} for one in self._ended])
        if self._decided:
            execute(_UPDATE, list(self._decided.values()))
        for (owner, month), usd in self._spent.items():
            owners.add(self._connection, owner, month, usd)
        self._ledger.flush(self._connection)
        for held in (self._rows, self._unwritten, self._ended, self._decided, self._spent):
            held.clear()

    def _hold(self, table: sa.Table, debate_id: str, key: str, **columns: object) -> None:
        self._known[table].add((debate_id, key))
        self._rows[table].append({"debate_id": debate_id, "key": key, **columns})

    def _charge(self, owner: str, spend: Spend) -> None:
        if spend.reserving and (cap := self._cap_of(owner)) is not None:
            # The check reads what the owner has spent and reserved, so nothing may still be held.
            self.flush()
            owners.check_reservation(self._connection, owner, cap, spend)
        if spend.usd:
            self._spent[owner, spend.month] += spend.usd


def _known(
    connection: sa.Connection, table: sa.Table, wanted: Sequence[tuple[str, Mapping[str, object]]]
) -> set[tuple[str, str]]:
    """It asks for each key in each debate, which an index answers faster than a list of pairs."""
    ids, keys = {debate_id for debate_id, some in wanted if some}, {key for _, some in wanted for key in some}
    rows = connection.execute(_KNOWN_KEYS[table], {"ids": list(ids), "keys": list(keys)}).all() if ids else []
    return {(debate_id, key) for debate_id, key in rows}


def _placed(event: StoredEvent, seq: int, summary: DebateSummary) -> StoredEvent:
    totals = (
        {"rounds": summary.num_rounds, "total_tokens": summary.total_tokens} if isinstance(event, DebateEnd) else {}
    )
    return event.model_copy(update={"seq": seq, **totals})


def _columns(standing: StoredState) -> dict[str, object]:
    return {
        "status": standing.summary.status,
        "run": standing.epoch.run,
        "attempt": standing.epoch.attempt,
        "last_seq": standing.last_seq,
        "running_seconds": standing.running_seconds,
        "reserved": standing.reserved,
        # The question has its own column, so that a long one is not written again with every event.
        "summary": standing.summary.model_copy(update={"question": ""}).model_dump_json(),
    }


def summary_of(row: sa.Row[*tuple[object, ...]]) -> DebateSummary:
    return DebateSummary.model_validate_json(row.summary).model_copy(update={"question": row.question})
