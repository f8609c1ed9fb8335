"""The tools of one Chamber, shared by its debates. Which of them a debate may use is the Floor's decision."""

import asyncio
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hemicycle.core import limits
from hemicycle.core.call import (
    BUILT_IN_OUTSIDE,
    CALCULATOR,
    DATETIME,
    FETCH_PAGE,
    LEGIFRANCE,
    WEB_SEARCH,
    Offer,
    ToolCall,
    ToolOutput,
)
from hemicycle.core.concurrency import in_background, preload
from hemicycle.core.data import did_you_mean, now
from hemicycle.core.errors import InputError
from hemicycle.core.settings import ToolSettings
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.tools import calculator, specs
from hemicycle.tools.functions import FunctionShelf
from hemicycle.tools.specs import EXAMPLES, PISTE_KEYS, SPECS, Credentials, ToolArguments, ToolError, server_of

if TYPE_CHECKING:
    from hemicycle.store.redis import Link
    from hemicycle.tools.legifrance import LawSearch
    from hemicycle.tools.mcp import McpTools
    from hemicycle.tools.search import WebSearch

_ERROR_CHARACTERS = 600
_NOT_SET_UP = {
    WEB_SEARCH: "Could not verify: web search is turned off. The user can set `backend` under [search].",
    LEGIFRANCE: f"Could not verify: Légifrance is not set up. The user can set {' and '.join(PISTE_KEYS)}.",
}


class Toolbox:
    def __init__(
        self, settings: ToolSettings, home: Path, key: Callable[[str], str | None], link: "Link | None" = None
    ) -> None:
        self._settings = settings
        self._home = home
        self._credentials = Credentials(key)
        self._link = link
        self.functions = FunctionShelf()
        self._law: LawSearch | None = None
        self._servers: dict[str, McpTools] = {}

    def outside_names(self) -> list[str]:
        """Every name that --allow accepts."""
        return [*BUILT_IN_OUTSIDE, *self._settings.mcp]

    def available(self) -> list[str]:
        """The tools and MCP servers that are set up. None is contacted."""
        set_up = {
            WEB_SEARCH: self._settings.search.backend != "none",
            LEGIFRANCE: all(map(self._credentials.has, PISTE_KEYS)),
        }
        return [CALCULATOR, DATETIME, *(name for name in self.outside_names() if set_up.get(name, True))]

    async def offer(self, names: Collection[str]) -> Offer:
        """Describe these tools. Only the MCP servers among `names` are started or contacted."""
        offers = await asyncio.gather(*(self._offer(name) for name in self.available() if name in names))
        return Offer(
            tools=[tool for offer in offers for tool in offer.tools],
            problems=[self._safe(problem) for offer in offers for problem in offer.problems],
        )

    async def call(self, call: ToolCall, functions_key: str | None = None) -> ToolOutput:
        """Run a tool, or one of the functions kept under a key. Whatever goes wrong is in the output's `error`."""
        try:
            if functions_key:
                return ToolOutput(documents=[await self.functions.call(functions_key, call)])
            return await self._run(call)
        except ToolError as error:
            return ToolOutput(error=self._safe(str(error)))
        except Exception as error:
            # A tool is an aid: a fault in one, or in a library under it, must not end a debate that was paid for.
            failed = "Could not verify: " if call.name in (WEB_SEARCH, LEGIFRANCE) else ""
            return ToolOutput(error=self._safe(f"{failed}{call.name} {_surprise(error)}. Go on without it."))

    async def fetch(self, url: str) -> Document:
        """Download an attachment. Raises InputError."""
        await preload("hemicycle.tools.pages")
        from hemicycle.tools import pages

        try:
            page = await pages.fetch(url.strip(), self._settings.pages, limits.ATTACHMENT_BYTES)
        except ToolError as error:
            raise InputError(self._safe(str(error))) from None
        except Exception as error:
            raise InputError(
                self._safe(f"Fetching {pages.shown(url)} {_surprise(error)}. Attach a saved copy.")
            ) from error
        return page.model_copy(update={"kind": "attachment"})

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    async def _offer(self, name: str) -> Offer:
        if name in SPECS:
            return Offer([SPECS[name]], [])
        try:
            return Offer(*await (await self._server(name)).offer())
        except ToolError as error:
            return Offer([], [str(error)])
        except Exception as error:
            return Offer([], [f"The MCP server {name} {_surprise(error)}. Check [mcp.{name}] in the settings."])

    async def _run(self, call: ToolCall) -> ToolOutput:
        if call.name in SPECS:
            return await self._run_built_in(call)
        if server := server_of(call.name, self._settings.mcp):
            return ToolOutput(documents=[await (await self._server(server)).call(call)])
        name = one_line(call.name, 80)
        raise ToolError(f"There is no tool named {name}.{did_you_mean(name, SPECS)} Call one that you were given.")

    async def _run_built_in(self, call: ToolCall) -> ToolOutput:
        if call.name not in self.available():
            raise ToolError(_NOT_SET_UP[call.name])
        arguments = ToolArguments(call.arguments, EXAMPLES[call.name])
        if call.malformed and call.malformed.strip():
            raise arguments.wrong("The arguments are not a JSON object")
        if call.name == CALCULATOR:
            expression = arguments.main("expression", calculator.EXPRESSION_CHARACTERS)
            return ToolOutput(text=await in_background(lambda: calculator.calculate(expression)))
        if call.name == DATETIME:
            return ToolOutput(text=await in_background(lambda: specs.tell(arguments, now())))
        await preload("hemicycle.tools.search")
        from hemicycle.tools import pages, search

        if call.name == WEB_SEARCH:
            return await self._search.search(arguments.main("query", search.QUERY_CHARACTERS))
        if call.name == FETCH_PAGE:
            url = arguments.main("url", pages.URL_CHARACTERS)
            return ToolOutput(documents=[await pages.fetch_page(url, self._settings.pages)])
        return ToolOutput(documents=await (await self._law_search()).search(arguments))

    @cached_property
    def _search(self) -> "WebSearch":
        from hemicycle.tools.search import WebSearch

        return WebSearch(self._settings.search, self._home, self._credentials, self._link)

    async def _law_search(self) -> "LawSearch":
        await preload("hemicycle.tools.legifrance")
        from hemicycle.tools.legifrance import LawSearch

        self._law = self._law or LawSearch(self._settings.legifrance, self._credentials)
        return self._law

    async def _server(self, name: str) -> "McpTools":
        await preload("hemicycle.tools.mcp")
        from hemicycle.tools.mcp import McpTools

        if name not in self._servers:
            self._servers[name] = McpTools(name, self._settings.mcp, self._home, self._credentials)
        return self._servers[name]

    def _safe(self, message: str) -> str:
        return one_line(self._credentials.hide(message), _ERROR_CHARACTERS)


def _surprise(error: Exception) -> str:
    # Only the type is given: a library's message can quote a request, with its key.
    return f"failed unexpectedly ({type(error).__name__})"
