"""Steps that run at once, and blocking work that is kept away from the event loop."""

import asyncio
import importlib
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")
_importing = threading.Lock()

AT_ONCE = 2

_turns: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()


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


async def at_once(steps: Iterable[Awaitable[T]]) -> list[T]:
    """If one raises, the others are stopped before the error goes on."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def first_of(*steps: Awaitable[T]) -> T:
    """Ends as the first of them ends, once the others have been stopped."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return next(task for task in tasks if task in done).result()


def heavy_work() -> asyncio.Semaphore:
    """Hold it with `async with`, and never while waiting for a client."""
    return _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE))
