"""The routes that describe the catalogue."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter

from hemicycle.core import wire
from hemicycle.core.errors import SettingsError
from hemicycle.core.models import ModelSpec
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.home import state_of
from hemicycle.models.providers import providers
from hemicycle.server.requests import TheHost

_CATEGORY_OF_PROVIDER = {"llmaas": "snc"}
"""AdviceRoom's name for it. Any other provider is its own category."""
_TITLES = {"openai-compatible": "Own servers", "local": "Embedded models"}

router = APIRouter(tags=["models"])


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
