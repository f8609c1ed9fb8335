"""Which providers work: from their real calls, and from a request that costs nothing."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

import httpx2
from fastapi import APIRouter, Request

from hemicycle.core import wire
from hemicycle.core.data import now
from hemicycle.core.models import ModelSpec
from hemicycle.core.settings import allowed, on_this_machine
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.home import state_of
from hemicycle.models.providers import providers
from hemicycle.server.models import specs_of
from hemicycle.server.requests import TheHost
from hemicycle.store.ledger import LastCalls, last_calls

FRESH_SECONDS = 60.0
UNSTEADY_SECONDS = 900
_PATIENCE_SECONDS = 5
_CAUSES = {
    "bad_key": "the key was refused",
    "no_credit": "there is no credit left",
    "unknown_model": "the model is not known",
    "not_allowed": "it is not allowed",
    "rate_limit": "too many requests",
    "unavailable": "the provider is away",
    "timeout": "no reply in time",
    "deadline": "no reply before a debate's deadline",
    "cut_stream": "the reply was cut",
}

State = Literal["ok", "not_configured", "refused", "error", "unreachable", "not_checked", "unsteady"]

router = APIRouter(tags=["models"])


class ProviderHealth(wire.Reply):
    """The models that share a provider, an address and a key. Neither the address nor the key is shown."""

    provider: str
    models: list[str]
    status: State
    message: str
    latency_ms: int | None
    last_call_at: datetime | None = None
    """Null if it has had no real call in 30 days. `ok` then proves neither credit nor a model's name."""
    failing: dict[str, str] = {}
    """The models whose latest call failed, each with the cause."""


class ModelHealth(wire.Ok):
    checked_at: datetime
    providers: list[ProviderHealth]


class Checker:
    """Asks the providers at most once a minute, however many callers want to know."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._asking = asyncio.Lock()
        self._latest: ModelHealth | None = None
        self._stale_at = 0.0

    async def latest(self) -> ModelHealth:
        async with self._asking:
            if self._latest is None or time.monotonic() >= self._stale_at:
                groups = await asyncio.to_thread(self._groups)
                found = await asyncio.gather(*(self._check(specs, needs) for specs, needs in groups))
                self._latest = ModelHealth(checked_at=now(), providers=found)
                self._stale_at = time.monotonic() + FRESH_SECONDS
            return self._latest

    def _groups(self) -> list[tuple[list[ModelSpec], str | None]]:
        groups: dict[tuple[str | None, ...], list[ModelSpec]] = {}
        for spec in specs_of(self._catalogue):
            needs = state_of(self._catalogue, spec).needs
            groups.setdefault((spec.provider, spec.base_url, spec.api_key_env, needs), []).append(spec)
        return [(specs, shared[-1]) for shared, specs in groups.items()]

    async def _check(self, specs: list[ModelSpec], needs: str | None) -> ProviderHealth:
        spec, latency = specs[0], None
        status: State
        if needs:
            remedy = "Run `hemicycle models pull` on the server." if needs == "download" else f"Set {needs}."
            status, message = "not_configured", remedy
        elif spec.provider == "local" or spec.base_url is None:
            status, message = "ok", "Downloaded."
        elif not allowed(spec.base_url):
            status, message = "not_checked", "HEMICYCLE_LOOPBACK_ONLY forbids its address."
        else:
            status, message, latency = await _ask(spec, self._catalogue.keys.key_for(spec))
        models = [spec.id for spec in specs]
        return ProviderHealth(provider=spec.provider, models=models, status=status, message=message, latency_ms=latency)


@router.get("/admin/api/model-health")
async def model_health(request: Request, host: TheHost) -> ModelHealth:
    """From every owner's real calls, and from a free request that is a minute old at most. No paid call is made."""
    checked: ModelHealth = await request.app.state.checker.latest()
    calls = await host.resources.store.database.read(last_calls)
    return checked.model_copy(update={"providers": [with_calls(one, calls, now()) for one in checked.providers]})


def cause_in_words(cause: str) -> str:
    return _CAUSES.get(cause, "the request was rejected")


def with_calls(health: ProviderHealth, calls: Mapping[str, LastCalls], moment: datetime) -> ProviderHealth:
    """A provider's own words are left out, since they may quote another owner's question."""
    own = {model: calls[model] for model in health.models if model in calls and max(calls[model][:2])}
    if not own or health.status == "not_configured":
        return health
    reply, fault = max(last.reply for last in own.values()), max(last.fault for last in own.values())
    failing = {model: last.cause for model, last in own.items() if last.fault > last.reply}
    status, message = health.status, health.message
    if failing:
        causes = (f"{model} ({cause_in_words(cause)})" for model, cause in failing.items())
        message = f"The latest call failed for {', '.join(causes)}."
        if status in ("ok", "not_checked"):
            # A deadline is the asker's choice, and may be too short for any model.
            in_doubt = reply > fault or set(failing.values()) == {"deadline"}
            status = "unsteady" if in_doubt else "refused" if "bad_key" in failing.values() else "error"
    elif status in ("ok", "not_checked"):
        lately = moment.timestamp() - fault < UNSTEADY_SECONDS
        status = "unsteady" if lately else "ok"
        message = (
            f"A call failed in the last {UNSTEADY_SECONDS // 60} minutes." if lately else "Its latest call worked."
        )
    found = {"last_call_at": datetime.fromtimestamp(max(reply, fault), UTC), "failing": failing}
    return health.model_copy(update=found | {"status": status, "message": message})


async def _ask(spec: ModelSpec, key: str | None) -> tuple[State, str, int | None]:
    """Only the status is read: a provider's own words may quote the key."""
    url, headers = _free_request(spec, key)
    client = await asyncio.to_thread(httpx2.AsyncClient, trust_env=not on_this_machine(url), timeout=None)
    began = time.monotonic()
    try:
        async with client, asyncio.timeout(_PATIENCE_SECONDS), client.stream("GET", url, headers=headers) as reply:
            code = reply.status_code
    except TimeoutError:
        return "unreachable", f"No answer in {_PATIENCE_SECONDS} s.", None
    except (httpx2.HTTPError, httpx2.InvalidURL):
        return "unreachable", "No connection could be made.", None
    return *_meaning(code, providers()[spec.provider].format), round((time.monotonic() - began) * 1000)


def _free_request(spec: ModelSpec, key: str | None) -> tuple[str, dict[str, str]]:
    match providers()[spec.provider].format:
        case "anthropic":
            return f"{spec.base_url}/v1/models", {"x-api-key": key or "", "anthropic-version": "2023-06-01"}
        case "gemini":
            return f"{spec.base_url}/v1beta/models", {"x-goog-api-key": key or ""}
    # OpenRouter lists its models to anyone, which would prove nothing about the key.
    path = "key" if spec.provider == "openrouter" else "models"
    return f"{spec.base_url}/{path}", {"Authorization": f"Bearer {key}"} if key else {}


def _meaning(code: int, wire_format: str) -> tuple[State, str]:
    if code < 300:
        return "ok", "It answers."
    # Gemini says 400 to a wrong key.
    if code in (401, 403) or (code == 400 and wire_format == "gemini"):
        return "refused", f"It refused the key (HTTP {code})."
    if code in (404, 405):
        return "ok", "It answers, but has no list of models, so the key was not checked."
    return "error", f"It answered HTTP {code}."
