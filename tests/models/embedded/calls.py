"""Ways to reach a served model and its process."""

from typing import Any

import httpx2
import psutil

from hemicycle.models.embedded.runtime import Endpoint


async def post(endpoint: Endpoint, path: str, **body: Any) -> httpx2.Response:
    url = endpoint.base_url.removesuffix("/v1") + path
    async with httpx2.AsyncClient(trust_env=False, timeout=120) as client:
        return await client.post(url, json=body, headers={"Authorization": f"Bearer {endpoint.api_key}"})


async def chat(endpoint: Endpoint, text: str, **body: Any) -> httpx2.Response:
    messages = [{"role": "user", "content": text}]
    return await post(endpoint, "/v1/chat/completions", **{"messages": messages, "max_tokens": 16} | body)


def content(response: httpx2.Response) -> str:
    return response.raise_for_status().json()["choices"][0]["message"]["content"]


def model_processes(parent: int | None = None) -> list[psutil.Process]:
    """The model servers that this process, or `parent`, has running."""
    running = (child for child in psutil.Process(parent).children() if not has_ended(child))
    return [child for child in running if any(word.endswith("child.py") for word in child.cmdline())]


def has_ended(process: psutil.Process) -> bool:
    try:
        # A container's first process may never reap an orphan.
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
