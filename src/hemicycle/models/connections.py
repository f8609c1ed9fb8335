"""Connections to providers, in several small pools, and the watch on each reply's bytes."""

import asyncio
import math
import ssl
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar

import httpx2
from pydantic_ai.models import Model

from hemicycle.core.settings import on_this_machine
from hemicycle.models import sdk, streams
from hemicycle.models.route import MOST_BYTES, Endpoint, ReplyTooLargeError, Silence, unless_silent

_MOST_STREAMED_BYTES = 48_000_000
"""A stream wraps each token in some hundreds of bytes."""
_KEPT_BYTES = 200_000

_current: ContextVar["Watch"] = ContextVar("watch")

_CALLS_A_POOL = 16


class Watch:
    def __init__(self) -> None:
        self.silence = Silence(math.inf)
        self.status: int | None = None
        self.headers = httpx2.Headers()
        self.body = b""
        """The start of a reply that is no stream of events."""
        self._written = 0

    @asynccontextmanager
    async def during(self, seconds_of_silence: float) -> AsyncIterator[None]:
        _current.set(self)
        async with unless_silent(seconds_of_silence) as self.silence:
            yield

    @property
    def from_cache(self) -> bool:
        """OmniRoute says X-OmniRoute-Cache: HIT. Other gateways' headers differ only by name."""
        return any("cache" in name and value.upper().startswith("HIT") for name, value in self.headers.items())

    @property
    def cost(self) -> float | None:
        """OmniRoute's. Zero may mean that it has no price."""
        with suppress(ValueError):
            return float(self.headers.get("x-omniroute-response-cost", "")) or None
        return None

    def counting(self, on_text: Callable[[str], None] | None) -> Callable[[str], None]:
        """Holds a stream's text to the size of a whole reply."""

        def add(text: str) -> None:
            self._written += len(text)
            if self._written > MOST_BYTES:
                raise ReplyTooLargeError(MOST_BYTES)
            if on_text:
                on_text(text)

        return add


async def hook(response: httpx2.Response) -> None:
    """For the HTTP client. It counts after decompression, and every way of reading goes through it."""
    watch = _current.get(None) or Watch()
    watch.status, watch.headers, watch.body = response.status_code, response.headers, b""
    watch.silence.broken()
    events = "event-stream" in response.headers.get("content-type", "")
    most, unwatched = _MOST_STREAMED_BYTES if events else MOST_BYTES, response.aiter_bytes

    async def watched(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        read = 0
        async for chunk in unwatched(chunk_size):
            watch.silence.broken()
            if not events and read < _KEPT_BYTES:
                watch.body = watch.body[:read] + chunk
            if (read := read + len(chunk)) > most:
                await response.aclose()
                raise ReplyTooLargeError(most)
            yield streams.joined(chunk) if events else chunk

    if events and isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = streams.Gathered(response.stream)
    response.aiter_bytes = watched  # type: ignore[method-assign, assignment]


class NetworkSettingsError(Exception):
    """The proxy or the certificates that the environment names cannot be used."""


class Pool:
    def __init__(self, local: bool, tls: ssl.SSLContext) -> None:
        self.calls = 0
        try:
            # A proxy set for the internet must not see, or break, calls that stay on this machine.
            self.http = httpx2.AsyncClient(
                trust_env=not local, verify=tls, timeout=None, event_hooks={"response": [hook]}
            )
        except (ValueError, httpx2.InvalidURL):
            # The error would quote the proxy's address, and its password with it.
            raise NetworkSettingsError(
                "the proxy settings cannot be read. Give HTTPS_PROXY, HTTP_PROXY and ALL_PROXY an address that starts "
                "with http://, https:// or socks5://, and NO_PROXY a list of hosts."
            ) from None
        self._models: dict[tuple[object, ...], Model] = {}
        self._building = asyncio.Lock()

    async def model(self, route: Endpoint) -> Model:
        spec, quirks = route.spec, route.quirks
        built_for = (quirks.other_limit_name, quirks.through_responses, quirks.reasoning_back, bool(spec.effort))
        identity = (spec.provider, spec.name, spec.own_address, route.url, route.key, built_for)
        async with self._building:
            if identity not in self._models and spec.provider in ("bedrock", "vertex"):
                # Their SDKs may ask the network for credentials.
                self._models[identity] = await asyncio.to_thread(sdk.build, route, self.http)
            elif identity not in self._models:
                with warnings.catch_warnings():
                    # Notices about a model's retirement are for programmers; the provider's refusal reaches the user.
                    warnings.simplefilter("ignore")
                    self._models[identity] = sdk.build(route, self.http)
        return self._models[identity]


class Pools:
    def __init__(self) -> None:
        self._tls: ssl.SSLContext | None = None
        self._pools: dict[tuple[str, str], list[Pool]] = {}

    @contextmanager
    def place(self, route: Endpoint) -> Iterator[Pool]:
        """A pool serves one model, so that its SDK's client is built once."""
        pools = self._pools.setdefault((route.spec.id, route.base_url), [])
        pool = next((pool for pool in pools if pool.calls < _CALLS_A_POOL), None)
        if pool is None:
            local = on_this_machine(route.base_url)
            pools.append(pool := Pool(local, self._tls_for(route.base_url, local)))
        pool.calls += 1
        try:
            yield pool
        finally:
            pool.calls -= 1

    async def close(self) -> None:
        pools, self._pools = self._pools, {}
        for pool in (pool for some in pools.values() for pool in some):
            await pool.http.aclose()

    def _tls_for(self, base_url: str, local: bool) -> ssl.SSLContext:
        if local and base_url.startswith("http://"):
            # It trusts nobody. Loading the authorities takes longer than ten calls.
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            self._tls = self._tls or httpx2.create_ssl_context()
        except OSError as error:
            raise NetworkSettingsError(
                f"the certificates cannot be read ({error.strerror}). Set SSL_CERT_FILE to a file in PEM format."
            ) from None
        return self._tls
