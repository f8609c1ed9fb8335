"""Prometheus metrics of this process. Every label comes from a fixed set or from the catalogue, never from a caller."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPMethod

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hemicycle.core.errors import HemicycleError
from hemicycle.core.events import CallMade, DebateEnd, Event
from hemicycle.engine.resources import Resources
from hemicycle.server.requests import only_admins

_OTHER = "other"
_REQUEST_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)
_CALL_SECONDS = (0.5, 1, 2, 5, 10, 20, 40, 80, 160, 320)

router = APIRouter(tags=["service"], dependencies=[Depends(only_admins)])


class Metrics:
    def __init__(self, resources: Resources, running: Callable[[], int] | None = None) -> None:
        self.registry = CollectorRegistry()
        self._resources = resources
        self._models = frozenset(resources.catalogue.ids())
        self._lookups: set[asyncio.Task[None]] = set()
        self._requests = self._counter("http_requests", "Requests answered.", "route", "method", "status")
        self._request_seconds = self._histogram(
            "http_request_duration_seconds", "Time until the reply begins.", _REQUEST_SECONDS, "route", "method"
        )
        self._ended = self._counter("debates_ended", "Runs that reached an end.", "protocol", "status")
        self._calls = self._counter("model_calls", "Requests to models, failed ones included.", "model")
        self._errors = self._counter("model_errors", "Requests to models that failed.", "model")
        self._tokens = self._counter("model_tokens", "Tokens: input (not cached), cached or output.", "model", "kind")
        self._cost = self._counter("model_cost_usd", "Cost of the calls whose price is known.", "model")
        self._call_seconds = self._histogram("model_call_duration_seconds", "Time of a call.", _CALL_SECONDS, "model")
        self._gauge("debates_running", "Debates that are running.").set_function(
            running or (lambda: resources.runner.running)
        )
        self._gauge("debates_queued", "Debates waiting their turn.").set_function(lambda: resources.runner.queued)
        self._gauge("viewers", "Open streams of events.").set_function(lambda: resources.store.live.viewers)
        ProcessCollector(registry=self.registry)
        resources.store.live.observers.append(self._observe)

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        method = method if method in HTTPMethod.__members__ else _OTHER
        self._requests.labels(route, method, status).inc()
        self._request_seconds.labels(route, method).observe(seconds)

    async def settle(self) -> None:
        """Wait until every end that has been published is counted."""
        if self._lookups:
            await asyncio.wait(self._lookups)

    def _observe(self, event: Event) -> None:
        if isinstance(event, CallMade):
            self._count_call(event)
        elif isinstance(event, DebateEnd):
            lookup = asyncio.create_task(self._count_end(event))
            self._lookups.add(lookup)
            lookup.add_done_callback(self._lookups.discard)

    def _count_call(self, call: CallMade) -> None:
        known = call.model in self._models or self._resources.catalogue.is_in_process(call.model)
        model, usage = call.model if known else _OTHER, call.usage
        self._calls.labels(model).inc()
        self._errors.labels(model).inc(call.error is not None)
        self._call_seconds.labels(model).observe(call.duration_ms / 1000)
        fresh = usage.input_tokens - usage.cached_tokens
        # The counts are a provider's word, and a counter raises on a negative one.
        for kind, count in {"input": fresh, "cached": usage.cached_tokens, "output": usage.output_tokens}.items():
            self._tokens.labels(model, kind).inc(max(0, count))
        self._cost.labels(model).inc(max(0.0, usage.cost_usd or 0.0))

    async def _count_end(self, end: DebateEnd) -> None:
        """The event does not name the protocol, and the debate may be deleted before it is looked up."""
        protocol = _OTHER
        with suppress(HemicycleError):
            protocol = (await self._resources.store.standing(end.debate_id)).summary.protocol
        self._ended.labels(protocol, end.status).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"hemicycle_{name}", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(f"hemicycle_{name}", meaning, labels, registry=self.registry, buckets=buckets)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"hemicycle_{name}", meaning, registry=self.registry)


class Meter:
    """It goes outside the guard, so that refusals are counted too."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.count_request(
                    _template(scope), scope["method"], message["status"], time.monotonic() - began
                )
            await send(message)

        await self._app(scope, receive, counting)


def _template(scope: Scope) -> str:
    """The route knows its path without the prefix under which it was included, so that is read from the request."""
    route = scope.get("route")
    if route is None:
        return _OTHER
    path: str = scope["path"]
    prefix = next((prefix for prefix in ("/admin/api", "/api/v1") if path.startswith(f"{prefix}/")), "")
    template: str = route.path_format
    return template if template.startswith(prefix) else prefix + template


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Prometheus metrics, counted since this process started."""
    counted: Metrics = request.app.state.metrics
    await counted.settle()
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(counted.registry), media_type=media_type)
