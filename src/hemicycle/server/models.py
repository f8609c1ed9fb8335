"""The routes that describe the catalogue, and say which providers answer."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from typing import Literal

import httpx2
from fastapi import APIRouter, Request

from hemicycle.core import wire
from hemicycle.core.data import now
from hemicycle.core.errors import SettingsError
from hemicycle.core.models import ModelSpec
from hemicycle.core.settings import allowed, on_this_machine
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.home import state_of
from hemicycle.models.providers import providers
from hemicycle.server.requests import TheHost

_CATEGORY_OF_PROVIDER = {"llmaas": "snc"}
"""AdviceRoom's name for it. Any other provider is its own category."""
_TITLES = {"openai-compatible": "Own servers", "local": "Embedded models"}

router = APIRouter(tags=["models"])

FRESH_SECONDS = 60.0
_PATIENCE_SECONDS = 5

State = Literal["ok", "not_configured", "refused", "error", "unreachable", "not_checked"]


class OfferedModel(wire.Reply):
    id: str
    display_name: str
    provider: str
    capabilities: list[str]
    context_window: int
    default: bool


class Category(wire.Reply):
    display_name: str
    description: str
    icon: str
    models: list[OfferedModel]


class Categories(wire.Reply):
    default_category: str | None
    categories: dict[str, Category]


def specs_of(catalogue: Catalogue) -> list[ModelSpec]:
    """It may load the price list, so it belongs in a thread."""
    specs = []
    for model_id in catalogue.ids():
        # One entry with no address must not hide the others. Whoever names it is told what it lacks.
        with suppress(SettingsError):
            specs.append(catalogue.spec(model_id))
    return specs


def rows_of(catalogue: Catalogue) -> list[wire.ModelRow]:
    states = (state_of(catalogue, spec) for spec in specs_of(catalogue))
    return [wire.ModelRow(**dict(state), category=_category(state.provider), active=state.ready) for state in states]


@router.get("/admin/api/models")
async def list_models(host: TheHost) -> wire.Models:
    """The whole catalogue, and what each model still needs."""
    rows = await asyncio.to_thread(rows_of, host.resources.catalogue)
    return wire.Models(total=len(rows), models=rows, panels=host.settings.panels)


@router.get("/api/v1/providers")
async def list_providers(host: TheHost) -> Categories:
    """The models that are ready, by provider."""
    return await asyncio.to_thread(_categories, host.resources.catalogue)


def _category(provider: str) -> str:
    return _CATEGORY_OF_PROVIDER.get(provider, provider)


def _categories(catalogue: Catalogue) -> Categories:
    ready: dict[str, list[ModelSpec]] = {}
    for spec in specs_of(catalogue):
        if state_of(catalogue, spec).ready:
            ready.setdefault(spec.provider, []).append(spec)
    panel = catalogue.settings.defaults.models
    categories = {
        _category(provider): Category(
            display_name=_TITLES.get(provider, providers()[provider].title),
            description="Residency: " + ", ".join(dict.fromkeys(spec.residency for spec in specs)),
            icon="🔒" if all(spec.confidential for spec in specs) else "☁️",
            models=[_offered(spec, default=spec.id in panel if panel else spec is specs[0]) for spec in specs],
        )
        for provider, specs in ready.items()
    }
    with_default = (name for name, category in categories.items() if any(model.default for model in category.models))
    return Categories(default_category=next(with_default, next(iter(categories), None)), categories=categories)


def _offered(spec: ModelSpec, *, default: bool) -> OfferedModel:
    return OfferedModel(
        id=spec.id,
        display_name=spec.display_name,
        provider=spec.provider,
        capabilities=["chat", "streaming"] if spec.small else ["chat", "tools", "streaming"],
        context_window=spec.context_window,
        default=default,
    )


class ProviderHealth(wire.Reply):
    """The models that share a provider, an address and a key. Neither the address nor the key is shown."""

    provider: str
    models: list[str]
    status: State
    message: str
    latency_ms: int | None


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
async def model_health(request: Request) -> ModelHealth:
    """Which providers answer, as of a minute ago at most. No paid call is made."""
    checker: Checker = request.app.state.checker
    return await checker.latest()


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
