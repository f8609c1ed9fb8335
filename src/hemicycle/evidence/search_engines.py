"""DuckDuckGo and SearXNG. Each gives its hits, or raises a ToolError that says why it gave none."""

import math
from typing import NamedTuple

from hemicycle.core.text import one_line
from hemicycle.evidence import web
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.background import in_background, preload
from hemicycle.evidence.loose_json import string, tables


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
        found = await in_background(lambda: Duckduckgo(timeout=math.ceil(seconds)).search(query, region="wt-wt"))
    except TimeoutException:
        raise TimeoutError from None
    except DDGSException:
        raise ToolError("DuckDuckGo could not be reached. Check the network.") from None
    if found is None:
        raise ToolError("DuckDuckGo is limiting requests. Try later, or set up SearXNG under [search].")
    return [Hit(result.title, result.href, result.body) for result in found]


async def searxng(query: str, url: str) -> list[Hit]:
    endpoint = url.removesuffix("/search") + "/search"
    reply = await web.ask("SearXNG", "GET", endpoint, params={"q": query, "format": "json"})
    if reply.status == 403:
        raise ToolError("SearXNG answered 403. Add `json` to `search.formats` in its settings.yml.")
    if reply.status == 429:
        raise ToolError("SearXNG is limiting requests (429). Try later, or relax its limiter.")
    if reply.status != 200 or not isinstance(reply.data, dict):
        raise ToolError(f"SearXNG answered {reply.status}, with no results in JSON. Check `url` under [search].")
    results, silent = tables(reply.data, "results"), reply.data.get("unresponsive_engines")
    if not results and silent and isinstance(silent, list):
        names = ", ".join(str(engine[0] if engine and isinstance(engine, list) else engine) for engine in silent)
        raise ToolError(f"SearXNG's engines did not answer ({one_line(names, 100)}). Try later.")
    return [Hit(string(result, "title"), string(result, "url"), string(result, "content")) for result in results]
