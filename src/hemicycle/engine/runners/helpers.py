"""Runs some of a server's debates in helper processes, so that one server can use several cores.

The server keeps each debate's lock, its place in the queue and its viewers. A helper only does the run: it writes to
the same store, and passes on the events. If a helper dies, the server takes up its debates as after any crash.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hemicycle.core import processes
from hemicycle.core.children import Child, Parent, child_running
from hemicycle.core.errors import HemicycleError, StorageError
from hemicycle.core.events import Event
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.core.settings import Settings
from hemicycle.core.text import one_line
from hemicycle.engine.runners.in_process import InProcessRunner
from hemicycle.engine.runners.run import run, with_current_models
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import Gateway
from hemicycle.models.keys import Keys
from hemicycle.store.debates import Store
from hemicycle.store.live import Live
from hemicycle.store.locks import Locks
from hemicycle.store.postgres import Crew
from hemicycle.store.records import Epoch
from hemicycle.tools.toolbox import Toolbox

_SERVERS_PART = 0.25
"""The part of a debate's work that stays in the server: its request, its plan and its viewers."""
_START_SECONDS = 60
_END_SECONDS = 10
_RESTART_SECONDS = 3
_LOOK_SECONDS = 0.05
_GONE = "A helper process of the server has ended. Check whether the machine ran out of memory."

log = logging.getLogger("hemicycle")


@dataclass(frozen=True)
class Setup:
    """A helper gets the server's own settings and keys, since their files may have changed since they were read."""

    folder: Path
    settings: Settings
    keys: Keys
    database_url: str | None
    crew: Crew


def is_shared(model: ModelSpec, count: int) -> bool:
    """Whether each of `count` processes can call it. A model that this machine loads stays with the server."""
    return model.is_hosted and model.max_concurrency >= count


def places_in(rank: int, count: int, model: ModelSpec) -> int:
    """One process's share of a model's `max_concurrency`. The server has the rank 0."""
    return len(range(rank, model.max_concurrency, count)) if is_shared(model, count) else model.max_concurrency


@dataclass
class _Helper:
    rank: int
    child: Child | None = None
    """None until it is ready, and after it has ended."""
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    is_draining: bool = False
    runs: dict[str, asyncio.Future[HemicycleError | None]] = field(default_factory=dict)


class HelpedRunner(InProcessRunner):
    def __init__(self, store: Store, locks: Locks, catalogue: Catalogue, toolbox: Toolbox, setup: Setup) -> None:
        self._count = setup.settings.server.processes
        gateway = Gateway(catalogue, places=partial(places_in, 0, self._count))
        super().__init__(store, locks, catalogue, gateway, toolbox, setup.settings.server.capacity)
        self._setup = setup
        self._helpers = [_Helper(rank) for rank in range(1, self._count)]
        self._keeping: list[asyncio.Task[None]] = []
        self._runs_here = 0
        store.live.on_audience = self._tell_audience

    async def start_helpers(self) -> None:
        self._keeping = [asyncio.create_task(self._keep(helper)) for helper in self._helpers]
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                for helper in self._helpers:
                    await helper.tried.wait()

    async def close(self, *, interrupt: bool = True) -> None:
        try:
            await super().close(interrupt=interrupt)
        finally:
            ending = [task for task, helper in zip(self._keeping, self._helpers, strict=False) if helper.child]
            for helper in self._helpers:
                if helper.child:
                    helper.child.ask_to_end()
            if ending:
                await asyncio.wait(ending, timeout=_END_SECONDS)
            for task in self._keeping:
                task.cancel()
            await asyncio.gather(*self._keeping, return_exceptions=True)

    async def _drain(self, seconds: float) -> None:
        for helper in self._helpers:
            if helper.child:
                helper.is_draining = True
                helper.child.send(("drain", seconds))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await super()._drain(seconds)
                while processes.asked.is_set() and any(one.is_draining for one in self._helpers):  # noqa: ASYNC110
                    await asyncio.sleep(_LOOK_SECONDS)

    async def _run(self, debate_id: str, epoch: Epoch) -> None:
        if self._idlest() and await self._can_move(debate_id, epoch) and (helper := self._idlest()):
            await self._run_in(helper, debate_id, epoch)
            return
        self._runs_here += 1
        try:
            await super()._run(debate_id, epoch)
        finally:
            self._runs_here -= 1

    def _idlest(self) -> _Helper | None:
        """None if the server itself has the least to do."""
        helper = min((one for one in self._helpers if one.child), key=lambda one: len(one.runs), default=None)
        # The server must still take some debates, or its share of each model's places would go unused.
        serving = min(_SERVERS_PART, 0.5 / self._count) * self.running
        return helper if helper and len(helper.runs) < self._runs_here + serving else None

    async def _can_move(self, debate_id: str, epoch: Epoch) -> bool:
        try:
            plan = Plan.model_validate_json(await self._store.entry(debate_id, PLAN_KEY))
        except (HemicycleError, ValueError):
            # The run meets the same fault, and records it.
            return False
        if epoch.run > 1:
            plan = with_current_models(plan, self._catalogue)
        return not plan.functions and all(is_shared(model, self._count) for model in plan.models)

    async def _run_in(self, helper: _Helper, debate_id: str, epoch: Epoch) -> None:
        child = helper.child
        assert child is not None
        ended = helper.runs[debate_id] = asyncio.get_running_loop().create_future()
        try:
            child.send(("run", debate_id, epoch))
            self._tell_audience(debate_id)
            fault = await asyncio.shield(ended)
        except asyncio.CancelledError:
            # However long the store takes: the lock must outlast the run, and a kill would lose other debates' replies.
            child.send(("stop", debate_id))
            await asyncio.wait([ended])
            raise
        finally:
            del helper.runs[debate_id]
        if fault:
            raise fault

    def _tell_audience(self, debate_id: str) -> None:
        live = self._store.live
        for helper in self._helpers:
            if helper.child and debate_id in helper.runs:
                audience = live.audience(debate_id) if live.wants_tokens(debate_id) else None
                helper.child.send(("audience", debate_id, audience))

    async def _keep(self, helper: _Helper) -> None:
        while not self._closed:
            try:
                async with child_running(__name__) as child:
                    await self._listen(helper, child)
                if self._closed:
                    return
                log.warning("%s It is started again, and its debates continue.", _GONE)
            except Exception as error:
                log.warning("A helper process failed (%r). If this repeats, restart the server.", error)
            helper.tried.set()
            await asyncio.sleep(_RESTART_SECONDS)

    async def _listen(self, helper: _Helper, child: Child) -> None:
        child.send((self._setup, helper.rank))
        try:
            async for message in child.messages():
                match message:
                    case "events", debate_id, events:
                        self._store.live.publish(debate_id, events)
                    case "ended", debate_id, fault if debate_id in helper.runs:
                        helper.runs[debate_id].set_result(fault)
                    case "ready":
                        helper.child = child
                        helper.tried.set()
                    case "drained":
                        helper.is_draining = False
        except BaseException:
            # Nothing reads its pipe from now on. One that ended is not killed: asyncio would warn of an unknown child.
            child.kill()
            raise
        finally:
            helper.child, helper.is_draining = None, False
            for ended in helper.runs.values():
                if not ended.done():
                    ended.set_result(StorageError(_GONE))


class _ServersViewers(Live):
    """In a helper, it stands for the viewers, who are connected to the server."""

    def __init__(self, server: Parent) -> None:
        super().__init__()
        self._server = server
        self.audiences: dict[str, frozenset[object] | None] = {}

    def audience(self, debate_id: str) -> frozenset[object]:
        return self.audiences.get(debate_id) or frozenset()

    def wants_tokens(self, debate_id: str) -> bool:
        return self.audiences.get(debate_id) is not None

    def publish(self, debate_id: str, events: Iterable[Event]) -> None:
        if events := list(events):
            self._server.send(("events", debate_id, events))


class _Work:
    """What a helper process does."""

    def __init__(self, server: Parent, setup: Setup, rank: int) -> None:
        self._server = server
        self._viewers = _ServersViewers(server)
        self._catalogue = Catalogue(setup.settings, setup.keys).for_a_server(local=False)
        self._store = Store(setup.folder, setup.database_url, self._viewers, setup.crew)
        self._gateway = Gateway(self._catalogue, places=partial(places_in, rank, setup.settings.server.processes))
        self._toolbox = Toolbox(setup.settings, setup.folder, setup.keys.key)
        self._runs: dict[str, asyncio.Task[None]] = {}
        self._draining: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        try:
            # A faulty entry in the settings is reported by the debates that name it.
            with suppress(HemicycleError, ImportError):
                await self._gateway.prepare_defaults()
            processes.spare_what_is_loaded()
            self._server.send("ready")
            await self._server.listen(self._obey)
        finally:
            for task in self._runs.values():
                task.cancel()
            await asyncio.gather(*self._runs.values(), return_exceptions=True)
            await self._gateway.close()
            await self._toolbox.close()
            await self._store.database.close()

    def _obey(self, order: object) -> None:
        match order:
            case "run", str(debate_id), Epoch() as epoch:
                work = run(self._store, self._gateway, self._toolbox, self._catalogue, debate_id, epoch)
                self._runs[debate_id] = asyncio.create_task(work)
                self._runs[debate_id].add_done_callback(partial(self._report, debate_id))
            case "audience", str(debate_id), frozenset() | None as audience if debate_id in self._runs:
                self._viewers.audiences[debate_id] = audience
            case "stop", str(debate_id) if debate_id in self._runs:
                self._runs[debate_id].cancel()
            case "drain", float(seconds) | int(seconds):
                processes.asked.set()
                self._draining = asyncio.create_task(self._gateway.traffic.drain(seconds))
                self._draining.add_done_callback(lambda _: self._server.send("drained"))

    def _report(self, debate_id: str, task: asyncio.Task[None]) -> None:
        del self._runs[debate_id]
        self._viewers.audiences.pop(debate_id, None)
        fault = None if task.cancelled() else task.exception()
        if fault and not isinstance(fault, HemicycleError):
            log.error("A fault stopped debate %s.", debate_id[:8], exc_info=fault)
            fault = HemicycleError(f"A fault in Hemicycle stopped the debate ({one_line(repr(fault))}).")
        self._server.send(("ended", debate_id, fault))


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    processes.keep_memory_flat()
    with closing(Parent()) as parent, suppress(EOFError):
        asyncio.run(_Work(parent, *parent.receive()).serve())
