"""Connections to providers, in several small pools, since a pool looks over all its connections for each request."""

import asyncio
import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from pydantic_ai.models import Model

from hemicycle.core.network import on_this_machine
from hemicycle.models import sdk, watch
from hemicycle.models.route import Route

_CALLS_A_POOL = 16


class NetworkSettingsError(Exception):
    """The proxy or the certificates that the environment names cannot be used."""


class Pool:
    def __init__(self, local: bool, tls: ssl.SSLContext) -> None:
        self.calls = 0
        try:
            # A proxy set for the internet must not see, or break, calls that stay on this machine.
            self.http = httpx2.AsyncClient(
                trust_env=not local, verify=tls, timeout=None, event_hooks={"response": [watch.hook]}
            )
        except (ValueError, httpx2.InvalidURL):
            # The error would quote the proxy's address, and its password with it.
            raise NetworkSettingsError(
                "the proxy settings cannot be read. Give HTTPS_PROXY, HTTP_PROXY and ALL_PROXY an address that starts "
                "with http://, https:// or socks5://, and NO_PROXY a list of hosts."
            ) from None
        self._models: dict[tuple[object, ...], Model] = {}
        self._building = asyncio.Lock()

    async def model(self, route: Route) -> Model:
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
    def place(self, route: Route) -> Iterator[Pool]:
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
