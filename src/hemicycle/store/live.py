"""Hands events and text chunks to the viewers in this process, as they happen."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from hemicycle.core.events import Chunk, Event

_BACKLOG = 1000
_EXPECTED_SECONDS = 15


@dataclass(eq=False)
class Viewer:
    tokens: bool
    queue: asyncio.Queue[Event] = field(default_factory=lambda: asyncio.Queue(_BACKLOG))
    overflowed: bool = False
    number: int = field(default_factory=count().__next__)


class Live:
    def __init__(self) -> None:
        self._expected: set[str] = set()
        self._viewers: dict[str, set[Viewer]] = {}
        self.observers: list[Callable[[Event], None]] = []
        """Each is told of every debate's events, within the writer's call, so it must be quick and never raise."""
        self.on_audience: Callable[[str], None] = lambda debate_id: None
        """Told when the viewers of a debate's tokens change."""

    @property
    def viewers(self) -> int:
        return sum(map(len, self._viewers.values()))

    @contextmanager
    def viewing(self, debate_id: str, *, tokens: bool) -> Iterator[Viewer]:
        viewer = Viewer(tokens)
        viewers = self._viewers.setdefault(debate_id, set())
        viewers.add(viewer)
        if tokens:
            self.on_audience(debate_id)
        try:
            yield viewer
        finally:
            viewers.discard(viewer)
            if not viewers:
                del self._viewers[debate_id]
            if tokens:
                self.on_audience(debate_id)

    def expect_viewer(self, debate_id: str) -> None:
        """A remote viewer comes a moment after its debate starts, when the opening calls have already left."""
        self._expected.add(debate_id)
        self.on_audience(debate_id)
        asyncio.get_running_loop().call_later(_EXPECTED_SECONDS, self._stop_expecting, debate_id)

    def audience(self, debate_id: str) -> frozenset[object]:
        return frozenset(viewer.number for viewer in self._viewers.get(debate_id, ()) if viewer.tokens)

    def wants_tokens(self, debate_id: str) -> bool:
        return debate_id in self._expected or any(viewer.tokens for viewer in self._viewers.get(debate_id, ()))

    def publish(self, debate_id: str, events: Iterable[Event]) -> None:
        """A viewer that has fallen far behind loses chunks, and reads the stored events that it missed."""
        for event in events:
            for observe in self.observers:
                observe(event)
            self._deliver(debate_id, event)

    def start(self) -> None:
        """There is nobody else to listen to."""

    async def close(self) -> None:
        """Nor anything to close."""

    def _stop_expecting(self, debate_id: str) -> None:
        self._expected.discard(debate_id)
        self.on_audience(debate_id)

    def _deliver(self, debate_id: str, event: Event) -> None:
        for viewer in self._viewers.get(debate_id, ()):
            if viewer.queue.full():
                viewer.overflowed = True
            elif viewer.tokens or not isinstance(event, Chunk):
                viewer.queue.put_nowait(event)
