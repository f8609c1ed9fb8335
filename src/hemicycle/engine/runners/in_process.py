"""What the service needs from a runner, and the one that runs debates as tasks of this event loop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import Protocol

from filelock import BaseFileLock

from hemicycle.core.errors import Action, HemicycleError, StateError
from hemicycle.engine.runners.run import end, run, wrong_state
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import Gateway
from hemicycle.store.debates import Store
from hemicycle.store.locks import Locks
from hemicycle.store.records import Epoch, StoredState
from hemicycle.tools.toolbox import Toolbox

_FAULTS_KEPT = 100
_LIVE = ("created", "running")


class Runner(Protocol):
    @property
    def running(self) -> int: ...

    @property
    def queued(self) -> int: ...

    def __contains__(self, debate_id: str) -> bool:
        """Whether this very process has it in hand."""

    async def start(self, debate_id: str, claim: Callable[[], Awaitable[Epoch]]) -> None:
        """Claim the debate in the store, and have it run."""

    async def is_abandoned(self, debate_id: str, run: int) -> bool:
        """Whether nothing is at this run, nor will be. In doubt it is not."""

    async def check_free(self, standing: StoredState) -> None:
        """Raise StateError if a debate that is marked as running really is."""

    async def check_alive(self, standing: StoredState) -> None:
        """Raise if a viewer of this debate would wait for ever."""

    async def stop(self, debate_id: str) -> None: ...

    async def join(self, debate_id: str) -> None: ...

    async def close(self, *, interrupt: bool = True) -> None: ...


class InProcessRunner:
    def __init__(
        self,
        store: Store,
        locks: Locks,
        catalogue: Catalogue,
        gateway: Gateway,
        toolbox: Toolbox,
        capacity: int | None = None,
    ) -> None:
        self._store = store
        self._locks = locks
        self._catalogue = catalogue
        self._gateway = gateway
        self._toolbox = toolbox
        self._runs: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._faults: dict[str, BaseException] = {}
        self._starting: set[asyncio.Task[None]] = set()
        self._closed = False
        self._interrupts = True
        self._places = asyncio.Semaphore(capacity) if capacity else nullcontext()
        self.running = 0

    def __contains__(self, debate_id: str) -> bool:
        return debate_id in self._runs

    @property
    def queued(self) -> int:
        return len(self._runs) - self.running

    async def start(self, debate_id: str, claim: Callable[[], Awaitable[Epoch]]) -> None:
        """Lock the debate, claim it in the store, and run it in the background.

        It happens whole even if the caller is cancelled, or the debate would be marked as running with no run.
        """
        if self._closed:
            raise StateError("This Chamber is closed. Open a new one.")
        starting = asyncio.create_task(self._start(debate_id, claim))
        self._starting.add(starting)
        starting.add_done_callback(self._starting.discard)
        await asyncio.shield(starting)

    async def _start(self, debate_id: str, claim: Callable[[], Awaitable[Epoch]]) -> None:
        lock = await self._locks.take(debate_id)
        try:
            epoch = await claim()
        except BaseException:
            lock.release()
            raise
        self._faults.pop(debate_id, None)
        stop = asyncio.Event()
        self._runs[debate_id] = asyncio.create_task(self._supervise(debate_id, epoch, lock, stop)), stop

    async def is_abandoned(self, debate_id: str, run: int) -> bool:
        return debate_id not in self._runs and not self._locks.held(debate_id)

    async def check_free(self, standing: StoredState) -> None:
        """If another process runs it, `start` finds its lock taken."""
        if standing.summary.id in self._runs:
            raise wrong_state(standing.summary, "there is nothing to resume")

    async def stop(self, debate_id: str) -> None:
        """Stop a run of this process now. Unless it was cancelled first, it is recorded as interrupted."""
        if running := self._runs.get(debate_id):
            running[1].set()
            await asyncio.wait([running[0]])

    async def join(self, debate_id: str) -> None:
        if running := self._runs.get(debate_id):
            await asyncio.wait([running[0]])

    async def check_alive(self, standing: StoredState) -> None:
        """Raise if the debate is marked as running while nothing runs it."""
        debate_id = standing.summary.id
        if standing.summary.status not in _LIVE or debate_id in self._runs or self._locks.held(debate_id):
            return
        # It may have ended between the two looks.
        if await self._store.standing(debate_id) != standing:
            return
        raise self._faults.get(debate_id) or StateError(
            "The process that ran this debate is gone. Go on with ", Action("resume", debate_id), "."
        )

    async def close(self, *, interrupt: bool = True) -> None:
        self._closed, self._interrupts = True, interrupt
        await asyncio.gather(*self._starting, return_exceptions=True)
        await self._drain(self._catalogue.settings.calls.grace_seconds)
        await asyncio.gather(*map(self.stop, list(self._runs)))
        await self._gateway.close()

    async def _drain(self, seconds: float) -> None:
        await self._gateway.traffic.drain(seconds)

    async def _run(self, debate_id: str, epoch: Epoch) -> None:
        await run(self._store, self._gateway, self._toolbox, self._catalogue, debate_id, epoch)

    async def _run_in_turn(self, debate_id: str, epoch: Epoch) -> None:
        async with self._places:
            self.running += 1
            try:
                await self._run(debate_id, epoch)
            finally:
                self.running -= 1

    async def _supervise(self, debate_id: str, epoch: Epoch, lock: BaseFileLock, stop: asyncio.Event) -> None:
        work = asyncio.create_task(self._run_in_turn(debate_id, epoch))
        lost = asyncio.create_task(self._store.fences.until_lost(debate_id, epoch))
        tasks: list[asyncio.Task[object]] = [work, lost, asyncio.create_task(stop.wait())]
        completed = False
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            try:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                with suppress(HemicycleError):
                    completed = await self._record_end(debate_id, epoch, work)
            finally:
                lock.release()
                del self._runs[debate_id]
                if completed:
                    self._locks.discard(debate_id)

    async def _record_end(self, debate_id: str, epoch: Epoch, work: asyncio.Task[None]) -> bool:
        if work.cancelled():
            if self._interrupts:
                await end(self._store, debate_id, epoch, "interrupted")
        elif fault := work.exception():
            self._faults[debate_id] = fault
            if not isinstance(fault, HemicycleError):
                logging.getLogger("hemicycle").error("A fault stopped debate %s.", debate_id[:8], exc_info=fault)
            if len(self._faults) > _FAULTS_KEPT:
                del self._faults[next(iter(self._faults))]
        return (await self._store.standing(debate_id)).summary.status == "completed"
