"""The `web_search` tool."""

import asyncio
import hashlib
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.core.tool_settings import Search
from hemicycle.core.tools import ToolOutput
from hemicycle.evidence.addresses import URL_CHARACTERS
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.background import preload
from hemicycle.evidence.credentials import Credentials
from hemicycle.evidence.search_cache import SearchCache, SharedCache

if TYPE_CHECKING:
    from hemicycle.evidence.search_engines import Hit
    from hemicycle.store.shared.link import Link

QUERY_CHARACTERS = 500
_SNIPPET_CHARACTERS = 1000
_QUEUE_SECONDS = 120
_TRIES = 4
_LONGEST_WAIT = 30
_KEYS = {"tavily": ("TAVILY_API_KEY",), "brave": ("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")}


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
        await preload("hemicycle.evidence.search_engines")
        from hemicycle.evidence.search_engines import BusyError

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
        from hemicycle.evidence import search_engines, web

        settings, scraped = self._settings, engine == "duckduckgo"
        if scraped:
            # A search that will be refused need not wait for its turn.
            web.require_allowed(await search_engines.duckduckgo_url())
        async with asyncio.timeout(_QUEUE_SECONDS), self._queue:
            while (wait := self._next_request[engine] - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(wait)
            self._next_request[engine] = time.monotonic() + settings.interval * scraped
        # An address left over from another engine must not be sent a key.
        url = settings.url if settings.backend == engine else None
        async with asyncio.timeout(settings.timeout):
            if engine == "tavily":
                return await search_engines.tavily(
                    query, url or search_engines.TAVILY_URL, self._key(engine), settings.results
                )
            if engine == "brave":
                return await search_engines.brave(
                    query, url or search_engines.BRAVE_URL, self._key(engine), settings.results
                )
            return await (
                search_engines.searxng(query, url)
                if url and not scraped
                else search_engines.duckduckgo(query, settings.timeout)
            )

    def _key(self, engine: str) -> str:
        variable = next(filter(self._credentials.has, _KEYS[engine]), _KEYS[engine][0])
        key = self._credentials.require(variable)
        if not (key.isascii() and key.isprintable()):
            raise ToolError(f"the key in {variable} holds a character that no key has. Copy it again.")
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
