"""Connections to providers, in several small pools, since a pool looks over all its connections for each request."""

import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from pydantic_ai.models import Model

from hemicycle.core.call import Quirks
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.network import on_this_machine
from hemicycle.models import reply_size, sdk
from hemicycle.models.wire import note_cache_hits

_CALLS_A_POOL = 16


class Pool:
    def __init__(self, local: bool, tls: ssl.SSLContext) -> None:
        self.calls = 0
        # A proxy set for the internet must not see, or break, calls that stay on this machine.
        self.http = httpx2.AsyncClient(
            trust_env=not local, verify=tls, timeout=None, event_hooks={"response": [note_cache_hits, reply_size.bound]}
        )
        self._models: dict[tuple[object, ...], Model] = {}

    def model(self, spec: ModelSpec, base_url: str, key: str | None, quirks: Quirks) -> Model:
        built_for = (quirks.other_limit_name, quirks.through_responses)
        identity = (spec.provider, spec.name, spec.own_address, base_url, key, built_for)
        if identity not in self._models:
            with warnings.catch_warnings():
                # Notices about a model's retirement are for programmers; the provider's own refusal reaches the user.
                warnings.simplefilter("ignore")
                self._models[identity] = sdk.build(spec, base_url, key, quirks, self.http)
        return self._models[identity]


class Pools:
    def __init__(self) -> None:
        self._tls: dict[bool, ssl.SSLContext] = {}
        self._pools: dict[tuple[str, str], list[Pool]] = {}

    @contextmanager
    def place(self, spec: ModelSpec, base_url: str) -> Iterator[Pool]:
        """A pool serves one model, so that its SDK's client is built once."""
        pools = self._pools.setdefault((spec.id, base_url), [])
        pool = next((pool for pool in pools if pool.calls < _CALLS_A_POOL), None)
        if pool is None:
            local = on_this_machine(base_url)
            pools.append(pool := Pool(local, self._tls_for(base_url, local)))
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
        if local not in self._tls:
            self._tls[local] = httpx2.create_ssl_context(trust_env=not local)
        return self._tls[local]
