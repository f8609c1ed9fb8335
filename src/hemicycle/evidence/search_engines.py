"""The search engines. Each gives its hits, or raises a ToolError that says why it gave none."""

import math
import os
import re
from functools import partial
from html import unescape
from typing import NamedTuple

from hemicycle.core.text import one_line
from hemicycle.evidence import web
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.background import in_background, preload
from hemicycle.evidence.loose_json import string, tables

TAVILY_URL = "https://api.tavily.com"
BRAVE_URL = "https://api.search.brave.com/res/v1"
_KEYED_CHARACTERS = 400
_BRAVE_WORDS = 50


class BusyError(ToolError):
    """The same search may succeed a little later."""

    def __init__(self, message: str, wait: str = "") -> None:
        super().__init__(message)
        self.seconds = float(wait) if re.fullmatch(r"\d{1,9}(\.\d+)?", wait.strip()) else 0.0


class Hit(NamedTuple):
    title: str
    url: str
    snippet: str


async def duckduckgo_url() -> str:
    await preload("ddgs.engines.duckduckgo")
    from ddgs.engines.duckduckgo import Duckduckgo

    return Duckduckgo.search_url


async def duckduckgo(query: str, seconds: float) -> list[Hit]:
    # ddgs has an HTTP client of its own, which no guard on Python's sockets would stop.
    web.require_allowed(await duckduckgo_url())
    from ddgs.engines.duckduckgo import Duckduckgo
    from ddgs.exceptions import DDGSException, TimeoutException

    # The engine is called without `DDGS.text`, which sends the query to every other engine when this one is
    # disabled, gives one error for "throttled" and "empty", and starts threads that are waited for at exit.
    try:
        engine = partial(Duckduckgo, timeout=math.ceil(seconds), verify=os.environ.get("SSL_CERT_FILE") or True)
        found = await in_background(lambda: engine().search(query, region="wt-wt"))
    except TimeoutException:
        raise TimeoutError from None
    except DDGSException:
        raise ToolError("DuckDuckGo could not be reached. Check the network.") from None
    if found is None:
        raise BusyError("DuckDuckGo is limiting requests. Try later, or set TAVILY_API_KEY or BRAVE_API_KEY.")
    return [Hit(result.title, result.href, result.body) for result in found]


async def searxng(query: str, url: str) -> list[Hit]:
    endpoint = url.removesuffix("/search") + "/search"
    reply = await web.ask("SearXNG", "GET", endpoint, params={"q": query, "format": "json"})
    if reply.status == 403:
        raise ToolError("SearXNG answered 403. Add `json` to `search.formats` in its settings.yml.")
    if reply.status == 429:
        wait = reply.headers.get("retry-after", "")
        raise BusyError("SearXNG is limiting requests (429). Try later, or relax its limiter.", wait)
    if reply.status != 200 or not isinstance(reply.data, dict):
        raise ToolError(f"SearXNG answered {reply.status}, with no results in JSON. Check `url` under [search].")
    results, silent = tables(reply.data, "results"), reply.data.get("unresponsive_engines")
    if not results and silent and isinstance(silent, list):
        names = ", ".join(str(engine[0] if engine and isinstance(engine, list) else engine) for engine in silent)
        raise ToolError(f"SearXNG's engines did not answer ({one_line(names, 100)}). Try later.")
    return [Hit(string(result, "title"), string(result, "url"), string(result, "content")) for result in results]


async def tavily(query: str, url: str, key: str, count: int) -> list[Hit]:
    body = {"query": _shortened(query), "max_results": count, "search_depth": "basic"}
    endpoint = url.removesuffix("/search") + "/search"
    reply = await web.ask("Tavily", "POST", endpoint, json=body, headers={"Authorization": f"Bearer {key}"})
    if reply.status in (432, 433):
        raise ToolError(f"Tavily's usage limit is reached ({reply.status}). Raise it in your account.")
    _check("Tavily", reply, "TAVILY_API_KEY", reply.headers.get("retry-after", ""))
    return [Hit(*(string(one, name) for name in ("title", "url", "content"))) for one in tables(reply.data, "results")]


async def brave(query: str, url: str, key: str, count: int) -> list[Hit]:
    params = {"q": " ".join(_shortened(query).split()[:_BRAVE_WORDS]), "count": count, "text_decorations": "false"}
    headers = {"X-Subscription-Token": key, "Accept": "application/json"}
    reply = await web.ask(
        "Brave", "GET", url.removesuffix("/web/search") + "/web/search", params=params, headers=headers
    )
    # It has a limit for each second and one for each month. The wait is that of the longest which is used up.
    left, waits = (reply.headers.get(f"x-ratelimit-{name}", "").split(",") for name in ("remaining", "reset"))
    spent = [wait for some, wait in zip(left, waits, strict=False) if some.strip() == "0"]
    _check("Brave", reply, "BRAVE_API_KEY", spent[-1] if spent else waits[0])
    return [
        Hit(unescape(string(one, "title")), string(one, "url"), unescape(string(one, "description")))
        for one in tables(reply.data.get("web"), "results")
    ]


def _shortened(query: str) -> str:
    return (
        query
        if len(query) <= _KEYED_CHARACTERS
        else query[: _KEYED_CHARACTERS + 1].rsplit(" ", 1)[0][:_KEYED_CHARACTERS]
    )


def _check(engine: str, reply: web.Reply, variable: str, wait: str) -> None:
    if reply.status == 200 and isinstance(reply.data, dict):
        return
    data = reply.data if isinstance(reply.data, dict) else {}
    words = string(data.get("detail"), "error") or string(data.get("error"), "detail")
    answered = f"{reply.status}: {words.rstrip('.')}" if words else str(reply.status)
    if reply.status == 429:
        raise BusyError(f"{engine} is limiting requests ({answered}). Try later, or raise your plan.", wait)
    if reply.status >= 500:
        raise BusyError(f"{engine} is not answering ({answered}). Try later.", wait)
    if reply.status in (401, 403) or "token" in words.lower():
        raise ToolError(f"{engine} refused the key ({answered}). Check {variable}.")
    raise ToolError(f"{engine} gave no results ({answered}). Check your plan, or try other words.")
