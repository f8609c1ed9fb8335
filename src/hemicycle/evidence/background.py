"""Runs blocking work away from the event loop."""

import asyncio
import importlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
_importing = threading.Lock()


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, whose threads are waited for at exit: a stalled one would hold up Ctrl-C."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, name="hemicycle-tool", daemon=True).start()
    return await asyncio.wrap_future(future)


async def preload(module: str) -> None:
    """Import a heavy module, so that the `import` statement that follows does not stall other debates."""

    def load() -> None:
        # Two threads that enter a package's circular imports at once can each see it half made.
        with _importing:
            importlib.import_module(module)

    await in_background(load)
