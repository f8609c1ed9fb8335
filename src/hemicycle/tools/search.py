"""The `web_search` tool: its engines, and its cache on disk or in Redis."""

import asyncio
import hashlib
import math
import os
import re
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from html import unescape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hemicycle.core.call import ToolOutput
from hemicycle.core.concurrency import in_background, preload
from hemicycle.core.data import Data
from hemicycle.core.settings import Search
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.store.files import make_folder
from hemicycle.tools import web
from hemicycle.tools.pages import URL_CHARACTERS
from hemicycle.tools.specs import Credentials, ToolError
from hemicycle.tools.web import string, tables

if TYPE_CHECKING:
    from hemicycle.store.redis import Link

MAX_ENTRIES = 5000
_SECONDS_BETWEEN_PURGES = 600

TAVILY_URL = "https://api.tavily.com"
BRAVE_URL = "https://api.search.brave.com/res/v1"
_KEYED_CHARACTERS = 400
_BRAVE_WORDS = 50

QUERY_CHARACTERS = 500
_SNIPPET_CHARACTERS = 1000
_QUEUE_SECONDS = 120
_TRIES = 4
_LONGEST_WAIT = 30
_KEYS = {"tavily": ("TAVILY_API_KEY",), "brave": ("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")}


class _Entry(Data):
    documents: list[Document]


class SharedCache:
    def __init__(self, link: "Link", hours: float) -> None:
        self._link = link
        self._seconds = hours * 3600

    async def find(self, key: str) -> list[Document]:
        with suppress(ValueError):
            if self._seconds and (stored := await self._link.get(f"search:{key}")):
                return _Entry.model_validate_json(stored).documents
        return []

    async def keep(self, key: str, documents: list[Document]) -> None:
        if self._seconds:
            await self._link.put(f"search:{key}", _Entry(documents=documents).model_dump_json(), self._seconds)


class SearchCache:
    """One file for each search, put in place by a rename, so that processes need no lock."""

    def __init__(self, folder: Path, hours: float) -> None:
        self._folder = folder
        self._seconds = hours * 3600
        self._next_purge = 0.0

    async def find(self, key: str) -> list[Document]:
        return await in_background(lambda: self.get(key))

    async def keep(self, key: str, documents: list[Document]) -> None:
        await in_background(lambda: self.put(key, documents))

    def get(self, key: str) -> list[Document]:
        if time.time() >= self._next_purge:
            self._next_purge = time.time() + _SECONDS_BETWEEN_PURGES
            self._purge()
        path = self._folder / f"{key}.json"
        with suppress(OSError, ValueError):
            if self._is_fresh(path.stat().st_mtime):
                return _Entry.model_validate_json(path.read_bytes()).documents
        return []

    def put(self, key: str, documents: list[Document]) -> None:
        if not self._seconds:
            return
        with suppress(OSError):
            make_folder(self._folder)
            handle, draft = tempfile.mkstemp(dir=self._folder, suffix=".part")
            with os.fdopen(handle, "wb") as file:
                file.write(_Entry(documents=documents).model_dump_json().encode())
            os.replace(draft, self._folder / f"{key}.json")

    def _is_fresh(self, written: float) -> bool:
        return abs(time.time() - written) < self._seconds

    def _purge(self) -> None:
        written: dict[Path, float] = {}
        with suppress(OSError):
            for path in self._folder.iterdir():
                # Another process may be purging too.
                with suppress(OSError):
                    written[path] = path.stat().st_mtime
        for rank, path in enumerate(sorted(written, key=written.__getitem__, reverse=True)):
            if rank >= MAX_ENTRIES or not self._is_fresh(written[path]):
                with suppress(OSError):
                    path.unlink()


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


def _check(engine: str, reply: web.WebReply, variable: str, wait: str) -> None:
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


@dataclass
class _Flight:
    task: asyncio.Task[ToolOutput]
    waiting: int = 0


class WebSearch:
    def __init__(self, settings: Search, home: Path, credentials: Credentials, link: "Link | None" = None) -> None:
        self._settings = settings
        self._credentials = credentials
        self._cache = (
            SharedCache(link, settings.cache_hours)
            if link
            else SearchCache(home / "cache" / "searches", settings.cache_hours)
        )
        self._flights: dict[str, _Flight] = {}
        self._queue = asyncio.Lock()
        self._next_request: defaultdict[str, float] = defaultdict(float)

    @property
    def engines(self) -> list[str]:
        """In the order in which they are tried. Whoever has set a key has chosen where queries go."""
        if self._settings.backend != "auto":
            return [self._settings.backend]
        return [name for name, variables in _KEYS.items() if any(map(self._credentials.has, variables))] or [
            "duckduckgo"
        ]

    async def search(self, query: str) -> ToolOutput:
        settings = self._settings
        key = hashlib.sha256(repr((self.engines, settings.url, settings.results, query.lower())).encode()).hexdigest()
        shared = key in self._flights
        if not shared:
            self._flights[key] = _Flight(asyncio.create_task(self._look_up(query, key)))
        flight = self._flights[key]
        flight.waiting += 1
        try:
            output = await asyncio.shield(flight.task)
        finally:
            flight.waiting -= 1
            # One debate's cancellation spares the others, and a query that nobody waits for is not sent.
            if not flight.waiting:
                del self._flights[key]
                flight.task.cancel()
        return output.model_copy(update={"cached": True}) if shared and not output.error else output

    async def _look_up(self, query: str, key: str) -> ToolOutput:
        if documents := await self._cache.find(key):
            return ToolOutput(documents=documents, cached=True)
        causes = []
        for engine in self.engines:
            try:
                documents = _documents(await self._ask_patiently(engine, query))[: self._settings.results]
            except TimeoutError:
                causes.append("the search engine did not answer in time. Try later.")
                continue
            except ToolError as error:
                causes.append(one_line(self._credentials.hide(str(error))))
                continue
            if not documents:
                return _unverified(
                    "the search gave no results, which is no proof either way. Try fewer or other words."
                )
            # Most of Brave's plans forbid storing its results.
            if engine != "brave" or "cache_hours" in self._settings.model_fields_set:
                await self._cache.keep(key, documents)
            return ToolOutput(documents=documents)
        return _unverified(" ".join(causes))

    async def _ask_patiently(self, engine: str, query: str) -> "list[Hit]":
        """A pause holds back every search to that engine, not only the one that was refused."""
        await preload("hemicycle.tools.search")

        for tried in range(_TRIES - 1):
            try:
                return await self._ask(engine, query)
            except BusyError as busy:
                if busy.seconds > _LONGEST_WAIT:
                    raise
                pause = busy.seconds or min(self._settings.interval * 2**tried, _LONGEST_WAIT)
                self._next_request[engine] = max(self._next_request[engine], time.monotonic() + pause)
        return await self._ask(engine, query)

    async def _ask(self, engine: str, query: str) -> "list[Hit]":
        from hemicycle.tools import web

        settings, scraped = self._settings, engine == "duckduckgo"
        if scraped:
            # A search that will be refused need not wait for its turn.
            web.require_allowed(await duckduckgo_url())
        async with asyncio.timeout(_QUEUE_SECONDS), self._queue:
            while (wait := self._next_request[engine] - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(wait)
            self._next_request[engine] = time.monotonic() + settings.interval * scraped
        # An address left over from another engine must not be sent a key.
        url = settings.url if settings.backend == engine else None
        async with asyncio.timeout(settings.timeout):
            if engine == "tavily":
                return await tavily(query, url or TAVILY_URL, self._key(engine), settings.results)
            if engine == "brave":
                return await brave(query, url or BRAVE_URL, self._key(engine), settings.results)
            return await (searxng(query, url) if url and not scraped else duckduckgo(query, settings.timeout))

    def _key(self, engine: str) -> str:
        variable = next(filter(self._credentials.has, _KEYS[engine]), _KEYS[engine][0])
        key = self._credentials.require(variable)
        if not (key.isascii() and key.isprintable()):
            raise ToolError(f"the key in {variable} contains an invalid character. Copy it again.")
        return key


def _unverified(cause: str) -> ToolOutput:
    return ToolOutput(error=f"Could not verify: {cause}")


def _documents(hits: "list[Hit]") -> list[Document]:
    documents: dict[str, Document] = {}
    for title, url, snippet in hits:
        if re.match(r"https?://[^/\s]", url) and len(url) <= URL_CHARACTERS and url.isprintable():
            heading = one_line(title, 200) or one_line(url, 200)
            text = one_line(snippet, _SNIPPET_CHARACTERS) or heading
            documents.setdefault(url, Document(kind="search_result", title=heading, address=url, text=text))
    return list(documents.values())
