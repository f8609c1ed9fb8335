"""Asks the user's own servers which models they have, and what each can do. One that does not say is no error."""

import asyncio
import re
import shutil
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hemicycle.core.models import ModelEntry, ModelSpec, Served
from hemicycle.core.settings import allowed, on_this_machine
from hemicycle.models import providers
from hemicycle.models.catalogue import Catalogue

_SECONDS = 3
_LOADING_SECONDS = 120
_FRESH_SECONDS = 600
_UNEXPECTED = (ValueError, LookupError, TypeError, AttributeError)


async def in_ollama(catalogue: Catalogue) -> list[str]:
    """The ids of its chat models, largest first. Empty if Ollama is not set up here, or does not answer."""
    if not catalogue.keys.address("OLLAMA_HOST") and not shutil.which("ollama"):
        return []
    root = (providers.address_of("ollama", ModelEntry(), catalogue.keys) or "").removesuffix("/v1")
    with suppress(*_UNEXPECTED):
        models = (await _ask(f"{root}/api/tags", {}))["models"]
        chat = [one for one in models if not re.search("(?i)embed|bert|rerank", f"{one['name']} {one.get('details')}")]
        return [f"ollama:{model['name']}" for model in sorted(chat, key=lambda model: -int(model.get("size") or 0))]
    return []


async def inspected(catalogue: Catalogue, models: Sequence[ModelSpec]) -> list[ModelSpec]:
    """The same models, with their real size, window and abilities."""
    # One at a time, since Ollama may have to unload each to load the next.
    for model in models:
        entry, place = catalogue.own_entry(model), (model.base_url, model.name)
        # A model with a price is seldom on the user's own server.
        unknown = model.small or not (entry.context_window and (entry.price or entry.small is False))
        wanted = model.provider == "ollama" or (model.provider == "openai-compatible" and unknown)
        fresh = place in catalogue.served and time.monotonic() - catalogue.served[place][0] < _FRESH_SECONDS
        if wanted and not fresh and not catalogue.lacks(model):
            key = catalogue.keys.key_for(model)
            headers = ({"Authorization": f"Bearer {key}"} if key else {}) | catalogue.extra_headers(model)
            with suppress(*_UNEXPECTED):
                asking = _by_ollama(model, entry, headers) if model.provider == "ollama" else _by_list(model, headers)
                served = await asking
                catalogue.served[place] = (time.monotonic(), served)
    return [catalogue.spec(model.id) if (model.base_url, model.name) in catalogue.served else model for model in models]


async def _by_ollama(model: ModelSpec, entry: ModelEntry, headers: dict[str, str]) -> Served:
    root = (model.base_url or "").removesuffix("/v1")
    shown = await _ask(f"{root}/api/show", headers, {"model": model.name})
    facts, abilities = shown.get("model_info") or {}, shown.get("capabilities")
    most = next((size for name, size in facts.items() if name.endswith(".context_length")), None)
    window = most if shown.get("remote_host") or model.name.endswith("cloud") else None
    if not (window or entry.context_window):
        # The window depends on the machine's memory and the server's settings. Only a loaded model shows it.
        if not (window := await _loaded_window(root, model.name, headers)):
            await _ask(f"{root}/api/generate", headers, {"model": model.name, "stream": False}, _LOADING_SECONDS)
            window = await _loaded_window(root, model.name, headers)
        window = min(window, most or window) if window else None
    return Served(
        parameters=facts.get("general.parameter_count"),
        context_window=window,
        thinks="thinking" in abilities if abilities else None,
        takes_images="vision" in abilities if abilities else None,
        takes_tools=not abilities or "tools" in abilities,
    )


async def _loaded_window(root: str, name: str, headers: dict[str, str]) -> int | None:
    loaded = ((await _ask(f"{root}/api/ps", headers)) or {}).get("models") or []
    names = (name.lower(), f"{name}:latest".lower())
    return next((one.get("context_length") for one in loaded if one["name"].lower() in names), None)


async def _by_list(model: ModelSpec, headers: dict[str, str]) -> Served:
    """llama.cpp and vLLM add these facts to OpenAI's list of models."""
    url = model.base_url or ""
    listing = await _ask(f"{url}/models", headers)
    if providers.lacks_version(url) and "data" not in (listing or {}):
        listing = await _ask(f"{url}/v1/models", headers)
    listed = listing["data"]
    # With one model, llama.cpp answers to any name.
    alone = listed[0] if len(listed) == 1 and listed[0].get("owned_by") == "llamacpp" else {}
    found = next((one for one in listed if one["id"] == model.name), alone)
    facts = found.get("meta") or {}
    return Served(
        parameters=facts.get("n_params"),
        context_window=facts.get("n_ctx") or found.get("max_model_len"),
        takes_grammar=found.get("owned_by") == "llamacpp",
    )


async def _ask(url: str, headers: dict[str, str], body: object = None, seconds: float = _SECONDS) -> Any:
    """The reply's JSON, or None."""
    import httpx2

    if not allowed(url):
        return None
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError):
        # A context that trusts nobody is built at once, and plain HTTP never uses it.
        tls = httpx2.create_ssl_context() if url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        async with (
            asyncio.timeout(seconds),
            httpx2.AsyncClient(trust_env=not on_this_machine(url), verify=tls, timeout=None) as client,
        ):
            reply = await client.request("POST" if body else "GET", url, headers=headers, json=body)
        return reply.raise_for_status().json()
    return None
