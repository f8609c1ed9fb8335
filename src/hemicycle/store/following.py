"""Follows a debate's events: the stored ones, then new ones, whichever process writes them."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable

from hemicycle.core.events import Chunk, DebateEnd, Event, StoredEvent, TurnEnd, TurnStart
from hemicycle.store.debates import Store
from hemicycle.store.live import Viewer
from hemicycle.store.records import StoredState

_ENDED = ("completed", "error", "cancelled", "interrupted")


async def follow(
    store: Store,
    debate_id: str,
    *,
    after: int,
    tokens: bool,
    when_quiet: Callable[[StoredState], Awaitable[None]],
    poll_seconds: float,
    runs_here: Callable[[], bool],
) -> AsyncGenerator[Event, None]:
    """Yield each event after `after` once and in order, up to the end that no resume has superseded.

    This process's events come at once. After `poll_seconds` with none, unless the debate `runs_here`, the store is
    read for another's, and `when_quiet` is called, which may raise.
    """
    spoken: set[tuple[str, int]] = set()
    with store.live.viewing(debate_id, tokens=tokens) as viewer:
        latest: list[StoredEvent] | Chunk = await store.events(debate_id, after)
        while True:
            if isinstance(latest, Chunk):
                if latest.role != "seat" or (latest.participant_id, latest.round) not in spoken:
                    yield latest
            elif not latest:
                standing = await store.standing(debate_id)
                if standing.summary.status in _ENDED and standing.last_seq <= after:
                    return
                await when_quiet(standing)
            else:
                for event in latest:
                    after = event.seq
                    _note_turn(event, spoken)
                    if not isinstance(event, DebateEnd):
                        yield event
                    elif event is latest[-1]:
                        yield event
                        return
            latest = await _next(store, debate_id, viewer, after, poll_seconds, runs_here)


async def _next(
    store: Store, debate_id: str, viewer: Viewer, after: int, poll_seconds: float, runs_here: Callable[[], bool]
) -> list[StoredEvent] | Chunk:
    event = None
    while event is None or (not isinstance(event, Chunk) and event.seq <= after):
        event = await _taken(viewer, poll_seconds)
        if event is None and (viewer.overflowed or not runs_here()):
            return await store.events(debate_id, after)
    if isinstance(event, Chunk):
        return event
    # Only the store knows what fills a gap, and whether an end still stands.
    in_order = event.seq == after + 1 and not isinstance(event, DebateEnd)
    return [event] if in_order else await store.events(debate_id, after)


async def _taken(viewer: Viewer, seconds: float) -> Event | None:
    if not viewer.queue.empty():
        return viewer.queue.get_nowait()
    try:
        async with asyncio.timeout(seconds):
            return await viewer.queue.get()
    except TimeoutError:
        return None


def _note_turn(event: StoredEvent, spoken: set[tuple[str, int]]) -> None:
    if isinstance(event, TurnStart):
        spoken.discard((event.participant.id, event.round))
    elif isinstance(event, TurnEnd):
        spoken.add((event.participant_id, event.round))
