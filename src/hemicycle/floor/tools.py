"""Runs tools for a debate, `read_document` among them: checks privacy, journals each call, and numbers the sources."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from hemicycle.core.call import (
    FETCH_PAGE,
    READ_DOCUMENT,
    READ_REPOSITORY,
    Offer,
    ToolCall,
    ToolOutput,
    ToolResult,
    ToolSpec,
)
from hemicycle.core.concurrency import at_once, in_background
from hemicycle.core.data import Data
from hemicycle.core.events import SourceAdded, StoredEvent, ToolCalled
from hemicycle.core.source import source_key
from hemicycle.core.text import one_line
from hemicycle.floor import spans
from hemicycle.floor.caller import ModelCaller
from hemicycle.rules import repository
from hemicycle.rules.citations import fenced
from hemicycle.rules.library import Library, Span, cut, source_id
from hemicycle.rules.privacy import admits

if TYPE_CHECKING:
    from hemicycle.tools.toolbox import Toolbox

RESULT_TOKENS = 2400
"""About the most that one call of any tool shows."""
_PART_TOKENS = 2000

SPEC = ToolSpec(
    name=READ_DOCUMENT,
    description="Read more of a numbered source: the passages that match `query`, or one `page`, or one `part`.",
    parameters={
        "type": "object",
        "properties": {
            "source": {"type": "string", "description": "Its id, such as S1. Leave out to search every source."},
            "query": {"type": "string", "description": "Key words, in the source's language."},
            "page": {"type": "integer", "description": "A page of a PDF, or a slide."},
            "part": {"type": "integer", "description": "From 1, for reading in order."},
        },
    },
)

REPOSITORY_SPEC = ToolSpec(
    name=READ_REPOSITORY,
    description="Search or read the repository's tracked files, as they are after the change.",
    parameters={
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "Exact text to look for, such as a function's name."},
            "path": {"type": "string", "description": "A file to read, or a folder to list or to search in."},
            "line": {"type": "integer", "description": "The first line to read."},
        },
    },
)

Warn = Callable[..., Awaitable[None]]


def read(library: Library, call: ToolCall) -> ToolOutput:
    asked = call.arguments
    if not library.documents:
        return ToolOutput(error="There is no source to read yet.")
    names = [source_id(str(asked["source"]))] if asked.get("source") else list(library.documents)
    if call.malformed or names[0] not in library.documents:
        return ToolOutput(error=f"Give a JSON object whose `source` is an id from S1 to S{len(library.documents)}.")
    page, part = _whole_number(asked.get("page")), _whole_number(asked.get("part"))
    if asked.get("query") and not page:
        return ToolOutput(text=library.show(library.search(str(asked["query"]), names, _PART_TOKENS)))
    if len(names) > 1:
        return ToolOutput(error="Give a `source`, such as S1, or a `query`.")
    document = library.documents[names[0]]
    parts = cut(names[0], document, _PART_TOKENS)
    if page and document.page_starts:
        part = next((n for n, span in enumerate(parts, 1) if document.page_at(span.start) == page), None)
        if part is None:
            return ToolOutput(error=f"Page {page} has no text, or is not among its {len(document.page_starts)} pages.")
    part = part or page or 1
    if not 1 <= part <= len(parts):
        return ToolOutput(error=f"{names[0]} has {len(parts)} parts. Ask for one from 1 to {len(parts)}.")
    return ToolOutput(text=_part(library, parts, part))


def read_repository(library: Library, call: ToolCall) -> ToolOutput:
    if call.malformed:
        return ToolOutput(error="Give a JSON object with a `query` or a `path`.")
    name, document = next((name, one) for name, one in library.documents.items() if one.kind == "repository")
    files, query = repository.files_of(document), str(call.arguments.get("query") or "")
    path = re.sub(r"^\.?/|^\.$", "", str(call.arguments.get("path") or ""))
    line = _whole_number(call.arguments.get("line")) or 1
    text = repository.search(files, query, path) if query else repository.read(files, path, line)
    return ToolOutput(text=f'<cited_source id="{name}">\n{fenced(text)}\n</cited_source>')


def opening(library: Library, name: str, among: int) -> str:
    """The beginning of a source that a tool has just brought, one `among` several."""
    parts = cut(name, library.documents[name], _PART_TOKENS // among)
    more = f"\nThe rest of {name} can be had with {READ_DOCUMENT}." if len(parts) > 1 else ""
    return library.show(parts[:1] or [Span(name, 0, 0)]) + more


def _part(library: Library, parts: list[Span], number: int) -> str:
    return f"Part {number} of {len(parts)}.\n{library.show([parts[number - 1]])}"


def _whole_number(value: object) -> int | None:
    with suppress(ValueError, OverflowError):
        return int(float(str(value)))
    return None


_READERS = {READ_DOCUMENT: read, READ_REPOSITORY: read_repository}


class Used(Data):
    result: ToolResult
    shown: str
    """What a model that made the call is told."""


class Tools:
    def __init__(self, caller: ModelCaller, toolbox: "Toolbox", library: Library, warn: Warn) -> None:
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
                functions = [tool for tool in self._caller.plan.functions if admits(self._caller.plan, tool.name)]
                tools = [*(tool for tool in tools if all(tool.name != own.name for own in functions)), *functions]
                for problem in (problem for offer in offers for problem in offer.problems):
                    await self._warn("tool_unavailable", one_line(problem, 100), cause=problem)
                readable = self._caller.plan.sources or functions or any(tool.outside for tool in tools)
                reads = readable and admits(self._caller.plan, READ_DOCUMENT)
                copied = any(source.kind == "repository" for source in self._caller.plan.sources)
                browses = copied and admits(self._caller.plan, READ_REPOSITORY)
                self._offer = (*tools, *[SPEC] * bool(reads), *[REPOSITORY_SPEC] * browses)
        return self._offer

    async def _offer_of(self, name: str) -> Offer:
        left = self._caller.seconds_left(closing=False)
        try:
            async with asyncio.timeout(None if left is None else max(left / 4, 0.1)):
                return await self._toolbox.offer([name])
        except TimeoutError:
            return Offer(
                [], [f"{name} was too slow to start for this deadline. Raise the deadline, or check the server."]
            )

    async def use(
        self, key: str, call: ToolCall, participant_id: str, round_number: int, *, by_code: bool = False
    ) -> Used:
        journal = self._caller.journal
        if used := journal.get(key, Used):
            return used
        tool = next((tool for tool in await self.offered() if tool.name == call.name), None)
        began = time.monotonic()
        with spans.tool(call, self._caller.plan, known=tool is not None) as span:
            output = await self._run(tool, call)
            spans.note_output(span, output, self._caller.plan)
        # Pages often refuse a robot, and another result serves as well. A search that fails leaves a hole.
        if output.error and tool and (tool.outside or tool in self._caller.plan.functions) and tool.name != FETCH_PAGE:
            name = tool.outside or tool.name
            await self._warn("could_not_verify", name, tool=name, cause=output.error)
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
        if reader := _READERS.get(tool.name):
            return await in_background(lambda: reader(self._library, call))
        left = self._caller.seconds_left(closing=False)
        late = ToolOutput(error="Could not verify: the deadline left no time for this call.")
        if left is not None and left <= 0:
            return late
        is_a_function = tool in self._caller.plan.functions
        if tool.outside or is_a_function:
            await self._caller.journal.check()
        try:
            # Half, since what comes back has still to be read.
            async with asyncio.timeout(left and left / 2):
                return await self._toolbox.call(call, self._caller.plan.functions_key if is_a_function else None)
        except TimeoutError:
            return late

    def _used(self, call: ToolCall, output: ToolOutput, duration_ms: int) -> Used:
        names = list(dict.fromkeys(map(self._library.add, output.documents)))
        result = ToolResult(
            call_id=call.id,
            name=call.name,
            # Exports carry quotes, never the pages of an attachment.
            text="" if call.name in _READERS else output.text,
            sources=names,
            error=output.error,
            cached=output.cached,
            duration_ms=duration_ms,
        )
        shown = [output.error, output.text, *(opening(self._library, name, len(names)) for name in names)]
        return Used(result=result, shown="\n".join(filter(None, shown)) or "The tool gave nothing.")
