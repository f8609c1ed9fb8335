"""Debates, their events and their journals, and the pages that list them."""

import base64
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from hemicycle.core.batches import ALL_BATCHES
from hemicycle.core.debate import DebateList, DebateSummary, Status
from hemicycle.core.errors import Action, InputError, NotFoundError, StateError
from hemicycle.core.events import DebateStart, StoredEvent, read_event
from hemicycle.core.text import one_line
from hemicycle.store import appending, fences, owners
from hemicycle.store.appending import note_deletion, summary_of
from hemicycle.store.database import Database
from hemicycle.store.ledger import Ledger
from hemicycle.store.live import Live
from hemicycle.store.postgres import Crew, Postgres
from hemicycle.store.records import Allowance, Batch, Epoch, Replay, StoredState, this_month
from hemicycle.store.search import words_of
from hemicycle.store.sqlite import SQLite
from hemicycle.store.tables import debates, events, journal, take_turn

_MOST_WORDS = 20

_EVENTS_AFTER = (
    sa.select(events.c.body)
    .where(events.c.debate_id == sa.bindparam("debate"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)


@dataclass(frozen=True)
class Selection:
    owner: str | None = None
    """None selects every owner's debates."""
    statuses: tuple[Status, ...] = ()
    words: str = ""
    protocol: str | None = None
    batch: str | None = ""
    """By default no row of a batch is selected. With a batch's id or ALL_BATCHES, only rows are; with None, both."""
    parent: str | None = None

    @property
    def conditions(self) -> list[sa.ColumnElement[bool]]:
        words = words_of(self.words)[:_MOST_WORDS]
        return [
            *([debates.c.owner == self.owner] if self.owner is not None else []),
            *([debates.c.status.in_(self.statuses)] if self.statuses else []),
            *([debates.c.protocol == self.protocol] if self.protocol else []),
            *([debates.c.parent_id == self.parent] if self.parent else []),
            *([debates.c.batch > ""] if self.batch == ALL_BATCHES else []),
            *([debates.c.batch == self.batch] if self.batch not in (None, ALL_BATCHES) else []),
            *(debates.c.words.contains(word, autoescape=True) for word in words),
        ]


def page(connection: sa.Connection, selection: Selection, limit: int, cursor: str | None) -> DebateList:
    query = sa.select(debates.c.summary, debates.c.question).where(*selection.conditions)
    if cursor:
        moment, last_id = _read_cursor(cursor)
        query = query.where(debates.c.created_at <= moment, (debates.c.created_at < moment) | (debates.c.id < last_id))
    # With several statuses, SQLite would walk every debate by date, rather than sort the few that it finds by status.
    date = sa.func.coalesce(debates.c.created_at, None) if len(selection.statuses) > 1 else debates.c.created_at
    rows = connection.execute(query.order_by(date.desc(), debates.c.id.desc()).limit(limit + 1)).all()
    found = [summary_of(row) for row in rows[:limit]]
    next_cursor = _cursor_after(found[-1]) if len(rows) > limit else None
    return DebateList(debates=found, total=count(connection, selection), next_cursor=next_cursor)


def count(connection: sa.Connection, selection: Selection) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(debates).where(*selection.conditions)) or 0


def _cursor_after(last: DebateSummary) -> str:
    """A place and not a count, so that a debate that is created or deleted shifts no page."""
    return base64.urlsafe_b64encode(f"{last.created_at.isoformat()} {last.id}".encode()).decode().rstrip("=")


def _read_cursor(cursor: str) -> tuple[datetime, str]:
    try:
        moment, last_id = base64.urlsafe_b64decode(cursor + "==").decode("ascii").split(" ")
        if not last_id.isprintable():
            raise ValueError
        return datetime.fromisoformat(moment).astimezone(UTC), last_id
    except (ValueError, OverflowError):
        raise InputError("The cursor is not valid. Pass the list's `next_cursor` unchanged.") from None


class Store:
    def __init__(self, home: Path, url: str | None = None, live: Live | None = None, crew: Crew | None = None) -> None:
        """In PostgreSQL if there is a `url`, and else in the home folder."""
        self.database = Database(Postgres(url, crew) if url else SQLite(home))
        self.live = live or Live()
        self.has_ended_one = False
        self.fences = fences.Fences(self.database)

    async def create(self, start: DebateStart, batch: Batch) -> Epoch:
        """Store a new debate, claimed by its first run."""
        epoch = Epoch(1, born=start.timestamp)
        made = False

        def change(connection: sa.Connection) -> None:
            nonlocal made
            take_turn(connection, start.debate_id)
            stored = _standing(connection, start.debate_id)
            if stored is None:
                appending.begin(connection, start, epoch, batch)
                made = True
            elif not (made and stored.epoch.born == epoch.born):
                raise StateError(f"Debate {start.debate_id[:8]} already exists. Delete it first to replace it.")

        await self.database.write(change, start.debate_id)
        self.has_ended_one |= appending.ends(batch.events.values())
        return epoch

    async def write(self, debate_id: str, epoch: Epoch, batch: Batch, running_seconds: float = 0.0) -> None:
        """Commit a run's batch, or raise FencedError if the run no longer holds the debate."""
        write = appending.Write(debate_id, epoch, batch, running_seconds)
        self._announce(debate_id, await self.database.write_with_others(appending.write_all, write, debate_id))

    async def claim(self, debate_id: str, epoch: Epoch, decide: Callable[[StoredState], Batch]) -> None:
        """Take a debate from whoever holds it, if `epoch` is greater than theirs, and commit what `decide` returns.

        `decide` sees the row inside the transaction, and raises StateError to leave everything as it is.
        """
        added: list[StoredEvent] | None = None

        def change(connection: sa.Connection) -> list[StoredEvent]:
            nonlocal added
            before = _standing(connection, debate_id, locking=True)
            if before is None:
                raise _not_found(debate_id)
            # Its commit may have gone unconfirmed. A rival's claim of the same epoch has events of another moment.
            if added is not None and epoch.holds(before.epoch) and _are_stored(connection, debate_id, added):
                return added
            batch = decide(before)
            if not epoch.follows(before.epoch) or epoch.born not in (None, before.epoch.born):
                raise StateError(f"Debate {debate_id[:8]} was just changed by another process. Try again.")
            # What the run before left in flight is lost, and stays spent.
            added = appending.append(connection, replace(before, epoch=epoch, reserved=0.0), batch)
            return added

        self._announce(debate_id, await self.database.write(change, debate_id))

    async def check(self, debate_id: str, epoch: Epoch) -> None:
        """Raise FencedError unless `epoch` still holds the debate."""
        stored = await self.database.read(lambda connection: fences.epochs(connection, [debate_id]))
        if not stored or not epoch.holds(stored[debate_id]):
            raise appending.fenced(debate_id)

    async def delete(self, debate_id: str, lost: Iterable[StoredEvent] = (), *, scrub: bool = True) -> None:
        """Remove the row, which also fences out its run, and with it the events and the journal.

        The calls that are `lost` with it still count in spending. Whoever deletes many may `scrub` the database
        once, at the end.
        """

        def change(connection: sa.Connection) -> None:
            row = debates.c.id == debate_id
            found = connection.execute(
                sa.select(debates.c.archived, debates.c.archive_due, debates.c.owner).where(row).with_for_update()
            ).first()
            if found:
                ledger = Ledger()
                ledger.note(debate_id, found.owner, lost)
                ledger.flush(connection)
            connection.execute(sa.delete(debates).where(row))
            if found and found.archived:
                note_deletion(connection, debate_id, found.archive_due)

        await self.database.write(change, debate_id)
        if scrub:
            await self.database.scrub()

    async def resolve(self, prefix: str, owner: str | None = None) -> str:
        """The one id that starts with `prefix`, among this owner's debates or else among all."""
        wanted = prefix.strip().lower()
        if not re.fullmatch(r"[0-9a-f-]{1,36}", wanted):
            raise _not_found(prefix)
        query = sa.select(debates.c.id).where(debates.c.id >= wanted, debates.c.id < wanted + "g")
        # The range uses the index, but some collations pass over a hyphen.
        query = query.where(debates.c.id.startswith(wanted)).limit(4)
        query = query.where(*Selection(owner, batch=None).conditions)
        found: list[str] = await self.database.read(lambda connection: list(connection.scalars(query)))
        if not found:
            raise _not_found(prefix)
        if len(found) > 1:
            examples = ", ".join(debate_id[:8] for debate_id in found)
            raise InputError(f"Several debates start with {wanted} ({examples}). Give more of the id.")
        return found[0]

    async def standing(self, debate_id: str) -> StoredState:
        standing = await self.database.read(lambda connection: _standing(connection, debate_id))
        if standing is None:
            raise _not_found(debate_id)
        return standing

    async def standings(self, ids: Sequence[str]) -> dict[str, StoredState]:
        """Of those that exist."""
        return await self.database.read(lambda connection: appending.standings(connection, ids))

    async def events(self, debate_id: str, after: int = 0) -> list[StoredEvent]:
        wanted = {"debate": debate_id, "after": after}
        found = await self.database.read(
            lambda connection: [read_event(body) for body in connection.scalars(_EVENTS_AFTER, wanted)]
        )
        if not found and after == 0:
            raise _not_found(debate_id)
        return found

    async def keyed_events(self, debate_id: str) -> dict[str, StoredEvent]:
        query = sa.select(events.c.key, events.c.body).where(events.c.debate_id == debate_id).order_by(events.c.seq)
        return await self.database.read(
            lambda connection: {row.key: read_event(row.body) for row in connection.execute(query)}
        )

    async def entry(self, debate_id: str, key: str) -> str:
        query = sa.select(journal.c.body).where(journal.c.debate_id == debate_id, journal.c.key == key)
        body: str | None = await self.database.read(lambda connection: connection.scalar(query))
        if body is None:
            raise _not_found(debate_id)
        return body

    async def entries(self, debate_id: str, prefix: str) -> dict[str, str]:
        """The journal's entries whose keys start with `prefix`, by the rest of their keys."""
        query = sa.select(journal).where(journal.c.debate_id == debate_id, journal.c.key.startswith(prefix))
        return await self.database.read(
            lambda connection: {row.key.removeprefix(prefix): row.body for row in connection.execute(query)}
        )

    async def replay(self, debate_id: str) -> Replay:
        def query(connection: sa.Connection) -> Replay:
            standing = _standing(connection, debate_id)
            if standing is None:
                raise appending.fenced(debate_id)
            entries = connection.execute(
                sa.select(journal.c.key, journal.c.body).where(journal.c.debate_id == debate_id)
            )
            keys = connection.scalars(sa.select(events.c.key).where(events.c.debate_id == debate_id))
            return Replay({row.key: row.body for row in entries}, set(keys), standing.running_seconds)

        return await self.database.read(query)

    async def page(self, selection: Selection, limit: int, cursor: str | None = None) -> DebateList:
        return await self.database.read(lambda connection: page(connection, selection, limit, cursor))

    async def allowance(self, owner: str) -> Allowance:
        """The owner's monthly budget, and what they have spent of it, less the calls in flight."""
        month = this_month()
        return await self.database.read(lambda connection: owners.settled(connection, owner, month))

    async def count(self, selection: Selection) -> int:
        return await self.database.read(lambda connection: count(connection, selection))

    async def runs(self, selection: Selection) -> dict[tuple[str, int], str]:
        """The status of each debate, by its id and the number of its run, oldest first."""
        query = sa.select(debates.c.id, debates.c.run, debates.c.status).where(*selection.conditions)
        rows = await self.database.read(
            lambda connection: connection.execute(query.order_by(debates.c.created_at)).all()
        )
        return {(row.id, row.run): row.status for row in rows}

    def _announce(self, debate_id: str, added: list[StoredEvent]) -> None:
        self.has_ended_one |= appending.ends(added)
        self.live.publish(debate_id, added)


def _standing(connection: sa.Connection, debate_id: str, *, locking: bool = False) -> StoredState | None:
    return appending.standings(connection, [debate_id], locking=locking).get(debate_id)


def _are_stored(connection: sa.Connection, debate_id: str, some: list[StoredEvent]) -> bool:
    if not some:
        return True
    stored = connection.scalars(_EVENTS_AFTER, {"debate": debate_id, "after": some[0].seq - 1}).all()
    return list(stored[: len(some)]) == [event.model_dump_json() for event in some]


def _not_found(prefix: str) -> NotFoundError:
    return NotFoundError(f"No debate has the id {one_line(prefix, 40)!r}. ", Action("list"), " shows them all.")
