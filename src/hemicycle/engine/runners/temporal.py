"""Hands debates to Temporal, and runs those that it hands out."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TypeVar

from temporalio import activity
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from hemicycle.core.call import Call, Failure, Reply
from hemicycle.core.concurrency import first_of
from hemicycle.core.errors import HemicycleError, NotFoundError, ServerError, StateError, StorageError
from hemicycle.core.models import ModelSpec
from hemicycle.core.settings import TEMPORAL_ADDRESS, ClusterSettings, Services
from hemicycle.core.text import one_line
from hemicycle.engine.runners.run import end, interrupting, run, taking_over, wrong_state
from hemicycle.engine.runners.temporal_workflow import ACTIVITY, WORKFLOW, Run, workflow_id
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import BeforeSending, Gateway, OnText
from hemicycle.store.debates import Store
from hemicycle.store.records import Epoch, StoredState
from hemicycle.tools.toolbox import Toolbox

T = TypeVar("T")

_ASKING_SECONDS = 5.0
_REST_SECONDS = 2.0
_GRACE_SECONDS = 6.0
"""For another replica that has written a row, and is still starting its workflow."""
_LOOK_AGAIN_SECONDS = 60.0

log = logging.getLogger("hemicycle")

_AGAIN_SECONDS = 1.0
_BEAT_SECONDS = 0.5
_MOST_ATTEMPTS = 100


class TemporalRunner:
    running = queued = 0

    def __init__(self, store: Store, services: Services, settings: ClusterSettings, *, hosted: bool) -> None:
        """One that is not `hosted` remembers the debates that it starts, to interrupt them when it is closed."""
        self._store = store
        self._services = services
        self.settings = settings
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._resting: tuple[float, ServerError | None] = 0.0, None
        self._started: dict[str, Epoch] | None = None if hosted else {}
        self._starting: set[asyncio.Task[None]] = set()
        self._next_look: dict[tuple[str, int], float] = {}
        self._next_pruning = 0.0
        self._last_start, self._told = time.monotonic(), False

    def __contains__(self, debate_id: str) -> bool:
        return False

    async def client(self) -> Client:
        async def itself(client: Client) -> Client:
            return client

        return await self._ask(itself)

    async def start(self, debate_id: str, claim: Callable[[], Awaitable[Epoch]]) -> None:
        starting = asyncio.create_task(self._start(debate_id, claim))
        self._starting.add(starting)
        starting.add_done_callback(self._starting.discard)
        await asyncio.shield(starting)

    async def _start(self, debate_id: str, claim: Callable[[], Awaitable[Epoch]]) -> None:
        epoch = await claim()
        if self._started is not None:
            self._started[debate_id] = epoch
            self._last_start = time.monotonic()
        # The row is written, so if Temporal is away the debate waits, and is found abandoned once it is back.
        with suppress(ServerError):
            await self._ask(
                lambda client: client.start_workflow(
                    WORKFLOW,
                    args=[debate_id, epoch.run, self.settings.heartbeat_seconds],
                    id=workflow_id(debate_id, epoch.run),
                    task_queue=self.settings.task_queue,
                    task_timeout=timedelta(seconds=min(10, self.settings.heartbeat_seconds)),
                    # A deleted debate's id can come back under an idempotency key, before its old run has let go.
                    id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                )
            )

    async def is_abandoned(self, debate_id: str, run: int) -> bool:
        now = time.monotonic()
        if now > self._next_pruning:
            self._next_pruning = now + _LOOK_AGAIN_SECONDS
            self._next_look = {key: due for key, due in self._next_look.items() if due > now - _LOOK_AGAIN_SECONDS}
        if now < self._next_look.setdefault((debate_id, run), now + _GRACE_SECONDS):
            return False
        with suppress(ServerError):
            if not await self._is_open(debate_id, run):
                return True
            self._next_look[debate_id, run] = now + _LOOK_AGAIN_SECONDS
        return False

    async def check_free(self, standing: StoredState) -> None:
        if await self._is_open(standing.summary.id, standing.epoch.run):
            raise wrong_state(standing.summary, "there is nothing to resume")

    async def check_alive(self, standing: StoredState) -> None:
        """A worker will come. Whoever waits at a command is told, once, if there is none."""
        if self._started is None or self._told or standing.epoch.attempt or standing.summary.status == "paused":
            return
        with suppress(ServerError):
            if time.monotonic() - self._last_start > _GRACE_SECONDS:
                self._told = True
                if not await self.workers():
                    log.warning("The debate waits for a worker. Start one with `hemicycle worker`.")

    async def stop(self, debate_id: str) -> None:
        """Its worker sees the new epoch."""

    async def join(self, debate_id: str) -> None:
        """Nothing runs here."""

    async def workers(self) -> int:
        """Those that have asked for work in the last few minutes."""
        request = DescribeTaskQueueRequest(
            namespace=self.settings.namespace,
            task_queue=TaskQueue(name=self.settings.task_queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        return len((await self._ask(lambda client: client.workflow_service.describe_task_queue(request))).pollers)

    async def close(self, *, interrupt: bool = True) -> None:
        await asyncio.gather(*self._starting, return_exceptions=True)
        for debate_id, epoch in (self._started or {}).items() if interrupt else ():
            with suppress(HemicycleError):
                await self._store.claim(debate_id, Epoch(epoch.run + 1), interrupting)

    async def _is_open(self, debate_id: str, run: int) -> bool:
        async def look(client: Client) -> bool:
            try:
                found = await client.get_workflow_handle(workflow_id(debate_id, run)).describe()
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND or "namespace" in error.message.lower():
                    raise
                return False
            return found.status == WorkflowExecutionStatus.RUNNING

        return await self._ask(look)

    async def _ask(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """After a failure it fails at once for a moment, so that requests do not each wait for the time-out."""
        until, fault = self._resting
        if fault and time.monotonic() < until:
            raise ServerError(str(fault))
        try:
            async with asyncio.timeout(_ASKING_SECONDS):
                result = await work(await self._connected())
        except (RPCError, RuntimeError, TimeoutError) as error:
            said = one_line(str(error) or "no reply", 160)
            failure = ServerError(
                f"Cannot use Temporal at {self._services.temporal_address} ({said}). "
                f"Check it, {TEMPORAL_ADDRESS}, and `namespace` and `temporal_tls` under [cluster]."
            )
            if not fault:
                log.warning("%s Debates wait until it is back.", failure)
            self._resting = time.monotonic() + _REST_SECONDS, failure
            raise failure from None
        self._resting = 0.0, None
        return result

    async def _connected(self) -> Client:
        services, settings = self._services, self.settings
        async with self._connecting:
            self._client = self._client or await Client.connect(
                services.temporal_address or "",
                namespace=settings.namespace,
                api_key=services.temporal_key,
                tls=settings.temporal_tls or bool(services.temporal_key),
            )
        return self._client


@dataclass
class _Calls:
    in_flight: int = 0


_calls: ContextVar[_Calls] = ContextVar("calls")


class DrainingGateway(Gateway):
    """Sends nothing more once the worker is told to stop, so that a debate can move with no call lost."""

    async def send(
        self, spec: ModelSpec, call: Call, before_sending: BeforeSending, on_text: OnText = None
    ) -> Reply | Failure:
        calls, sent = _calls.get(), 0

        async def admit() -> None:
            nonlocal sent
            if activity.is_worker_shutdown():
                await asyncio.Event().wait()
            sent = 1
            calls.in_flight += 1
            await before_sending()

        try:
            return await super().send(spec, call, admit, on_text)
        finally:
            calls.in_flight -= sent


@dataclass
class Work:
    store: Store
    gateway: DrainingGateway
    toolbox: Toolbox
    catalogue: Catalogue
    running: int = 0

    def worker(self, client: Client, settings: ClusterSettings, capacity: int) -> Worker:
        beat = timedelta(seconds=settings.heartbeat_seconds / 5)
        return Worker(
            client,
            task_queue=settings.task_queue,
            workflows=[Run],
            activities=[self.run_debate],
            workflow_runner=UnsandboxedWorkflowRunner(),
            # A cached workflow would wait for this worker, dead or alive, when it ends.
            max_cached_workflows=0,
            max_concurrent_activities=capacity,
            # Each poll of a frozen worker can still swallow a debate for one time-out.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            max_heartbeat_throttle_interval=beat,
            graceful_shutdown_timeout=timedelta(seconds=settings.drain_seconds),
        )

    @activity.defn(name=ACTIVITY)
    async def run_debate(self, debate_id: str, number: int) -> None:
        _calls.set(_Calls())
        epoch = Epoch(number, activity.info().attempt)
        self.running += 1
        try:
            await first_of(self._run(debate_id, epoch), _beat())
        except StorageError as error:
            log.warning("Debate %s will be tried again. %s", debate_id[:8], error)
            raise _again("The store is away.") from None
        except asyncio.CancelledError:
            raise _again("The debate has moved.") from None
        finally:
            self.running -= 1

    async def _run(self, debate_id: str, epoch: Epoch) -> None:
        try:
            epoch = await self._claim(debate_id, epoch)
        except (NotFoundError, StateError):
            return None
        if epoch.attempt > _MOST_ATTEMPTS:
            lost = f"The debate has lost its worker {_MOST_ATTEMPTS} times. See the workers' logs, then resume it."
            return await end(self.store, debate_id, epoch, "error", lost)
        work = run(self.store, self.gateway, self.toolbox, self.catalogue, debate_id, epoch)
        try:
            await first_of(work, self.store.fences.until_lost(debate_id, epoch))
        except StorageError:
            raise
        except Exception:
            # It is recorded on the debate. Its words may quote the debate, so Temporal is not told.
            log.exception("A fault stopped debate %s.", debate_id[:8])
        return None

    async def _claim(self, debate_id: str, epoch: Epoch) -> Epoch:
        """It waits for a store that is away, so that a long outage uses up no attempts."""
        while True:
            with suppress(StorageError):
                epoch = epoch._replace(born=(await self.store.standing(debate_id)).epoch.born)
                await self.store.claim(debate_id, epoch, partial(taking_over, epoch=epoch))
                return epoch
            await asyncio.sleep(_AGAIN_SECONDS)


async def _beat() -> None:
    while not (activity.is_worker_shutdown() and not _calls.get().in_flight):
        activity.heartbeat()
        await asyncio.sleep(_BEAT_SECONDS)
    raise _again("The worker is stopping.")


def _again(reason: str) -> ApplicationError:
    """Has Temporal hand the debate out again, with no traceback in the log."""
    return ApplicationError(reason, category=ApplicationErrorCategory.BENIGN)
