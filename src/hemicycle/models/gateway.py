"""The one way to a model: waits for a free slot, sends a request once, and reports what came of it."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from hemicycle.core import processes
from hemicycle.core.call import Call, Failure, Quirks, Reply
from hemicycle.core.errors import LocalModelError
from hemicycle.core.models import ModelSpec
from hemicycle.core.settings import allowed
from hemicycle.models import scripted
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.providers import providers
from hemicycle.models.refusals import Refusal, explain
from hemicycle.models.route import Endpoint

if TYPE_CHECKING:
    from hemicycle.models.connections import Pools
    from hemicycle.models.embedded.runtime import Runtime
    from hemicycle.store.redis import Link

_LOOK_SECONDS = 0.05

OnText = Callable[[str], None] | None
BeforeSending = Callable[[], Awaitable[None]]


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
        while self._in_flight and processes.asked.is_set() and time.monotonic() < until:  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)


class Gateway:
    """Shared by all the debates of a Chamber, so that a model's `max_concurrency` holds across them."""

    def __init__(
        self,
        catalogue: Catalogue,
        link: "Link | None" = None,
        *,
        places: Callable[[ModelSpec], int] = lambda model: model.max_concurrency,
    ) -> None:
        """With a `link` to Redis, it holds across replicas too. `places` gives this process's share of it."""
        self._places = places
        self.traffic = Traffic()
        self._link = link
        self._catalogue = catalogue
        self._slots: dict[object, asyncio.Semaphore] = {}
        self._quirks: dict[str, Quirks] = {}
        self._pools: Pools | None = None
        self._runtime: Runtime | None = None

    async def prepare(self, spec: ModelSpec) -> None:
        """Import the model's SDK, away from the event loop."""
        if not (spec.in_process or spec.provider == "command") and not self._catalogue.lacks(spec):
            importing = _import_sdk(providers()[spec.provider].format)
            if not importing.done() or importing.exception():
                await asyncio.wrap_future(importing)

    async def prepare_defaults(self) -> None:
        """For a process that lasts: an import in mid-work would hold up its debates and its heartbeats."""
        for model in self._catalogue.usable_by_default():
            await self.prepare(model)

    def learn(self, spec: ModelSpec, quirks: Quirks) -> None:
        self._quirks[spec.id] = self._quirks.get(spec.id, Quirks()).merged(quirks)

    async def send(
        self, spec: ModelSpec, call: Call, before_sending: BeforeSending, on_text: OnText = None
    ) -> Reply | Failure:
        """`before_sending` is awaited last thing before the request leaves, and may raise to keep it back."""
        if spec.in_process:
            return await self._send_own(spec, call, before_sending)
        if lack := self._catalogue.lacks(spec):
            return Failure(cause="bad_key", message=lack.message)
        if spec.base_url and not allowed(spec.base_url):
            message = f"{spec.id}: HEMICYCLE_LOOPBACK_ONLY forbids calls to {spec.base_url}. Unset it to allow them."
            return Failure(cause="not_allowed", message=message)
        await self.prepare(spec)
        if spec.provider == "local":
            return await self._send_embedded(spec, call, before_sending, on_text)
        # One Ollama server swaps models in and out of memory, so all of them share its slots.
        shared = (spec.base_url, spec.max_concurrency) if spec.provider == "ollama" else spec.id
        everywhere = self._link.slot(str(shared), spec.max_concurrency) if self._link else nullcontext()
        async with self._slots.setdefault(shared, asyncio.Semaphore(self._places(spec))), everywhere:
            key = self._catalogue.keys.key_for(spec)
            return await self._send(spec, spec.base_url or "", key, call, before_sending, on_text)

    async def close(self) -> None:
        pools, runtime, self._pools, self._runtime = self._pools, self._runtime, None, None
        if runtime:
            await runtime.close()
        if pools:
            await pools.close()

    async def _send_own(self, spec: ModelSpec, call: Call, before_sending: BeforeSending) -> Reply | Failure:
        model = self._catalogue.own_model(spec)
        if model is None:
            kind, given_as = (
                ("scripted", "scripted") if spec.provider == scripted.PROVIDER else ("pydantic-ai", "models")
            )
            message = f"{spec.id} is a {kind} model of another program. Resume there, with Chamber({given_as}=[...])."
            return Failure(cause="unknown_model", message=message)
        async with self._slots.setdefault(spec.name, asyncio.Semaphore(spec.max_concurrency)):
            return await model._send(call, self._quirks.get(spec.id, Quirks()), before_sending)

    async def _send_embedded(
        self, spec: ModelSpec, call: Call, before_sending: BeforeSending, on_text: OnText
    ) -> Reply | Failure:
        from hemicycle.models.embedded.runtime import Runtime

        self._runtime = self._runtime or Runtime()
        try:
            async with self._runtime.serve(spec.name, spec.context_window, spec.max_concurrency) as endpoint:
                return await self._send(spec, endpoint.base_url, endpoint.api_key, call, before_sending, on_text)
        except LocalModelError as error:
            return Failure(cause="unknown_model", message=f"{spec.id}: {error}")

    async def _send(
        self, spec: ModelSpec, url: str, key: str | None, call: Call, before_sending: BeforeSending, on_text: OnText
    ) -> Reply | Failure:
        catalogue = self._catalogue
        known = providers()[spec.provider].quirks.merged(Quirks(no_tools=not spec.served.takes_tools))
        quirks = known.merged(self._quirks.get(spec.id, Quirks()))
        headers, body = catalogue.extra_headers(spec), catalogue.extra_body(spec)
        route = Endpoint(spec, catalogue.own_entry(spec), catalogue.keys, url, key, quirks, headers, body)
        if spec.provider == "command":
            from hemicycle.models import command

            await before_sending()
            return await command.send(route, call)
        from hemicycle.models import connections, request, wire

        self._pools = self._pools or connections.Pools()
        with ExitStack() as stack:
            try:
                pool = stack.enter_context(self._pools.place(route))
                model = await pool.model(route)
                if call.tools and request.takes_tools_elsewhere(model, spec) and not quirks.responses_api:
                    route = replace(route, quirks=quirks.merged(Quirks(responses_api=True)))
                    model = await pool.model(route)
            except connections.NetworkSettingsError as error:
                return Failure(cause="not_allowed", message=f"{spec.id}: {error}")
            except Exception as error:
                # Each SDK has errors of its own for credentials that it cannot find or read.
                problem = "no_credentials" if spec.provider in ("bedrock", "vertex") else "rejected"
                return explain(Refusal(str(error), problem=problem), route, call)
            await before_sending()
            return await wire.send(model, route, call, on_text)


_importing = threading.Lock()


@cache
def _import_sdk(wire_format: str) -> Future[None]:
    """A daemon thread, since an import cannot be interrupted and must not hold up Ctrl-C."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def load() -> None:
        try:
            # Two threads that import packages with cycles between them can each see the other's half-built modules.
            with _importing:
                from hemicycle.models import sdk

                sdk.load(wire_format)
                processes.spare_more()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    threading.Thread(target=load, name="hemicycle-import", daemon=True).start()
    return done
