"""Asks an Ollama server which chat models it has."""

import shutil

import httpx2

from hemicycle.core.network import allowed, on_this_machine
from hemicycle.models.catalogue import Catalogue

_SECONDS = 3


async def installed(catalogue: Catalogue) -> list[str]:
    """Their ids, largest first. Empty if Ollama is not set up here, or does not answer."""
    if not catalogue.keys.address("OLLAMA_HOST") and not shutil.which("ollama"):
        return []
    url = (catalogue.base_url("ollama") or "").removesuffix("/v1") + "/api/tags"
    if not allowed(url):
        return []
    try:
        async with httpx2.AsyncClient(trust_env=not on_this_machine(url), timeout=_SECONDS) as client:
            models = (await client.get(url)).raise_for_status().json()["models"]
        chat = [model for model in models if not _embeds(f"{model['name']} {model.get('details')}".lower())]
        return [f"ollama:{model['name']}" for model in sorted(chat, key=lambda model: -int(model.get("size") or 0))]
    except (httpx2.HTTPError, ValueError, KeyError, TypeError, AttributeError):
        return []


def _embeds(description: str) -> bool:
    return any(word in description for word in ("embed", "bert", "rerank"))
