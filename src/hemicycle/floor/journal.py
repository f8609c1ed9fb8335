"""One run's view of its debate's journal. A key alone decides what is replayed."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from typing import TypeVar

from hemicycle.core.data import Data
from hemicycle.core.events import Chunk, StoredEvent
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch, Epoch, Replay, Spend
from hemicycle.store.spending import NotYetError

D = TypeVar("D", bound=Data)

_AGAIN_SECONDS = 0.25
_SETTLING_SECONDS = 600
"""Reservations of which none is settled in this time have lost their process."""


class Journal:
    def __init__(self, store: Store, debate_id: str, epoch: Epoch, replay: Replay) -> None:
        self.debate_id = debate_id
        self.epoch = epoch
        self._store = store
        self._entries = replay.entries
        self._event_keys = replay.event_keys
        self._origin = time.monotonic() - replay.running_seconds

    @property
    def running_seconds(self) -> float:
        """Time spent running, over all runs."""
        return time.monotonic() - self._origin

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def get(self, key: str, kind: type[D]) -> D | None:
        """What an earlier run, or the Chamber, stored under this key."""
        body = self._entries.get(key)
        return None if body is None else kind.model_validate_json(body)

    def untold(self, events: Mapping[str, StoredEvent]) -> dict[str, StoredEvent]:
        return {key: event for key, event in events.items() if key not in self._event_keys}

    async def commit(
        self,
        entries: Mapping[str, Data] | None = None,
        events: Mapping[str, StoredEvent] | None = None,
        spend: Spend | None = None,
    ) -> None:
        """Store these together. Raises FencedError if this run no longer holds the debate."""
        fresh = self.untold(events or {})
        if entries or fresh:
            self._event_keys.update(fresh)
            await self._store.write(
                self.debate_id, self.epoch, Batch(entries or {}, fresh, spend), self.running_seconds
            )

    async def reserve(self, entries: Mapping[str, Data], spend: Spend) -> None:
        """Commit, if the owner's monthly budget allows it, now or once calls in flight are settled."""
        reserved, since = None, time.monotonic()
        while True:
            try:
                return await self.commit(entries, spend=spend)
            except NotYetError as error:
                if error.reserved != reserved:
                    reserved, since = error.reserved, time.monotonic()
                elif time.monotonic() - since > _SETTLING_SECONDS:
                    raise
            await asyncio.sleep(_AGAIN_SECONDS)

    async def check(self) -> None:
        """Raise FencedError if this run no longer holds the debate."""
        await self._store.check(self.debate_id, self.epoch)

    @property
    def watched(self) -> bool:
        """Whether any viewer wants text as it is written."""
        return self._store.live.wants_tokens(self.debate_id)

    @property
    def audience(self) -> frozenset[object]:
        return self._store.live.audience(self.debate_id)

    def show(self, chunk: Chunk) -> None:
        self._store.live.publish(self.debate_id, [chunk])
