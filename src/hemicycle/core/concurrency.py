"""Steps that run at once, and blocking work that is kept away from the event loop."""

import asyncio
import importlib
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar
from weakref import WeakSet, WeakValueDictionary

T = TypeVar("T")
_importing = threading.Lock()

_starting = threading.Lock()

passing_loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()
"""Those that are closed as soon as one question is answered."""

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


async def on_a_lasting_loop(step: Coroutine[Any, Any, T]) -> T:
    """For the calling program's own objects, whose connections belong to the loop that opened them."""
    if asyncio.get_running_loop() not in passing_loops:
        return await step
    with _starting:
        loop = _lasting_loop(os.getpid())
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(step, loop))


@cache
def _lasting_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork keeps no thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hemicycle-lasting", daemon=True).start()
    return loop


def heavy_work() -> asyncio.Semaphore:
    """Hold it with `async with`, and never while waiting for a client."""
    return _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE))
