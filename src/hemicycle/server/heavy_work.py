"""Imports and exports take turns, so that a burst of them leaves threads and memory for other requests."""

import asyncio
from weakref import WeakValueDictionary

AT_ONCE = 2

_turns: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()


def heavy_work() -> asyncio.Semaphore:
    """Hold it with `async with`, and never while waiting for a client."""
    return _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE))
