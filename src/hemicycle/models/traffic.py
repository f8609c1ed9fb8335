"""Counts the calls that have left and are not stored yet, so that a process which must stop can wait for them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from hemicycle.core import termination

_LOOK_SECONDS = 0.05


class Traffic:
    def __init__(self) -> None:
        self._in_flight: set[object] = set()
        self._draining = False

    @contextmanager
    def place(self) -> Iterator[Callable[[], Awaitable[None]]]:
        """Gives what to await just before the call leaves. Once draining has begun, that never returns."""
        call = object()

        async def depart() -> None:
            if self._draining:
                await asyncio.Event().wait()
            self._in_flight.add(call)

        try:
            yield depart
        finally:
            self._in_flight.discard(call)

    async def drain(self, seconds: float) -> None:
        """It returns at once unless the process got SIGTERM."""
        self._draining, until = True, time.monotonic() + seconds
        while self._in_flight and termination.asked.is_set() and time.monotonic() < until:  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)
