"""Runs tools for a debate: checks privacy, journals each call, and numbers the sources that come back."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from hemicycle.core.data import Data
from hemicycle.core.events import SourceAdded, StoredEvent, ToolCalled
from hemicycle.core.source import source_key
from hemicycle.core.text import one_line
from hemicycle.core.tools import FETCH_PAGE, READ_DOCUMENT, ToolCall, ToolOutput, ToolResult, ToolSpec
from hemicycle.evidence.background import in_background
from hemicycle.evidence.toolbox import Offer, Toolbox
from hemicycle.floor import reading_tool
from hemicycle.floor.caller import Caller
from hemicycle.floor.together import at_once
from hemicycle.rules.library import Library
from hemicycle.rules.privacy import admits

Warn = Callable[..., Awaitable[None]]


class Used(Data):
    result: ToolResult
    shown: str
    """What a model that made the call is told."""


class Tools:
    def __init__(self, caller: Caller, toolbox: Toolbox, library: Library, warn: Warn) -> None:
        self._caller = caller
        self._toolbox = toolbox
        self._library = library
        self._warn = warn
        self._offer: tuple[ToolSpec, ...] | None = None
        self._offering = asyncio.Lock()

    def material(self) -> list[str]:
        """All the text that came from outside the debate."""
        return [self._caller.plan.request.question, *(one.text for one in self._library.documents.values())]

    def names(self) -> list[str]:
        """The tools and MCP servers that are both set up and admitted."""
        return [name for name in self._toolbox.available() if admits(self._caller.plan, name)]

    async def offered(self) -> tuple[ToolSpec, ...]:
        """The same for every seat and every round, so that providers' prefix caches hit."""
        async with self._offering:
            if self._offer is None:
                offers = await at_once(map(self._offer_of, self.names()))
                tools = [tool for offer in offers for tool in offer.tools]
                for problem in (problem for offer in offers for problem in offer.problems):
                    await self._warn("tool_unavailable", one_line(problem, 100), cause=problem)
                readable = self._caller.plan.sources or any(tool.outside for tool in tools)
                reads = readable and admits(self._caller.plan, READ_DOCUMENT)
                self._offer = (*tools, *([reading_tool.SPEC] if reads else []))
        return self._offer

    async def _offer_of(self, name: str) -> Offer:
        left = self._caller.seconds_left(closing=False)
        try:
            async with asyncio.timeout(None if left is None else max(left / 4, 0.1)):
                return await self._toolbox.offer([name])
        except TimeoutError:
            return Offer(
                [], [f"{name} was too slow to start for this deadline. Raise --deadline, or check the server."]
            )

    async def use(
        self, key: str, call: ToolCall, participant_id: str, round_number: int, *, by_code: bool = False
    ) -> Used:
        journal = self._caller.journal
        if used := journal.get(key, Used):
            return used
        tool = next((tool for tool in await self.offered() if tool.name == call.name), None)
        began = time.monotonic()
        output = await self._run(tool, call)
        # Pages often refuse a robot, and another result serves as well. A search that fails leaves a hole.
        if output.error and tool and tool.outside and tool.name != FETCH_PAGE:
            await self._warn("could_not_verify", tool.outside, tool=tool.outside, cause=output.error)
        # No wait between numbering and committing, so that numbers are stored in the order in which they are given.
        used = self._used(call, output, round((time.monotonic() - began) * 1000))
        entries: dict[str, Data] = {key: used}
        events: dict[str, StoredEvent] = {}
        for name in used.result.sources if output.documents else []:
            entries[source_key(name)] = document = self._library.documents[name]
            events[source_key(name)] = SourceAdded(source=document.as_source(name))
        events[key] = ToolCalled(
            participant_id=participant_id, round=round_number, call=call, result=used.result, by_code=by_code
        )
        await journal.commit(entries, events)
        return used

    async def _run(self, tool: ToolSpec | None, call: ToolCall) -> ToolOutput:
        if tool is None:
            return ToolOutput(error=f"There is no tool {one_line(call.name, 60)!r} in this debate. Go on without it.")
        if tool.name == READ_DOCUMENT:
            return await in_background(lambda: reading_tool.read(self._library, call))
        left = self._caller.seconds_left(closing=False)
        late = ToolOutput(error="Could not verify: the deadline left no time for this call.")
        if left is not None and left <= 0:
            return late
        if tool.outside:
            await self._caller.journal.check()
        try:
            # Half, since what comes back has still to be read.
            async with asyncio.timeout(left and left / 2):
                return await self._toolbox.call(call)
        except TimeoutError:
            return late

    def _used(self, call: ToolCall, output: ToolOutput, duration_ms: int) -> Used:
        names = list(dict.fromkeys(map(self._library.add, output.documents)))
        result = ToolResult(
            call_id=call.id,
            name=call.name,
            # Exports carry quotes, never the pages of an attachment.
            text="" if call.name == READ_DOCUMENT else output.text,
            sources=names,
            error=output.error,
            cached=output.cached,
            duration_ms=duration_ms,
        )
        shown = [output.error, output.text, *(reading_tool.opening(self._library, name, len(names)) for name in names)]
        return Used(result=result, shown="\n".join(filter(None, shown)) or "The tool gave nothing.")
