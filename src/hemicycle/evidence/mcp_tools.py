"""The tools of one MCP server that the settings name."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import CallToolResult, EmbeddedResource, ResourceLink, TextContent, TextResourceContents, Tool

from hemicycle.core.problems import did_you_mean
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, storable
from hemicycle.core.tool_settings import McpServer
from hemicycle.core.tools import ToolCall, ToolSpec
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.credentials import Credentials
from hemicycle.evidence.mcp_link import Link
from hemicycle.evidence.mcp_names import public_names

MAX_TOOLS = 50
RESULT_CHARACTERS = 200_000
_DESCRIPTION_CHARACTERS = 1000
_SCHEMA_CHARACTERS = 20_000
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class McpTools:
    def __init__(self, name: str, servers: Mapping[str, McpServer], home: Path, credentials: Credentials) -> None:
        self._name = name
        self._servers = servers
        self._settings = servers[name]
        self._home = home
        self._credentials = credentials
        self._link: Link | None = None
        self._unfinished: set[asyncio.Task[None]] = set()

    async def offer(self) -> tuple[list[ToolSpec], list[str]]:
        """Its tools, and a line for each that is left out against the user's wish."""
        _, listed = await self._connect()
        tools, known = self._chosen(listed), [tool.name for tool in listed]
        faults = [
            f"has no tool named {wanted}.{did_you_mean(wanted, known)} Correct its `tools`."
            for wanted in self._settings.tools or []
            if wanted not in known
        ]
        specs = []
        for name, tool in tools.items():
            if len(json.dumps(tool.input_schema)) > _SCHEMA_CHARACTERS:
                faults.append(f"describes {name} in over {_SCHEMA_CHARACTERS:,} characters, so it is left out.")
            else:
                specs.append(self._spec(name, tool))
        if len(specs) > MAX_TOOLS:
            faults.append(f"has {len(specs)} tools, and only {MAX_TOOLS} are offered. Choose them with `tools`.")
        if not listed and not faults:
            faults.append("has no tools. Check its settings.")
        return specs[:MAX_TOOLS], [f"The MCP server {self._name} {fault}" for fault in faults]

    async def call(self, call: ToolCall) -> Document:
        client, listed = await self._connect()
        tools = self._chosen(listed)
        if call.name not in tools:
            name = one_line(call.name, 80)
            raise ToolError(f"There is no tool named {name}.{did_you_mean(name, tools)} Call one that you were given.")
        arguments = _arguments(call, tools[call.name].input_schema)
        try:
            async with asyncio.timeout(self._settings.timeout):
                result = await client.call_tool(tools[call.name].name, arguments)
        except TimeoutError:
            seconds = f"{self._settings.timeout:g} seconds"
            raise ToolError(
                f"{call.name} did not answer within {seconds}. Ask for less, or go on without it."
            ) from None
        except ConnectionClosedError:
            # It is not sent again, since the tool may already have acted.
            raise ToolError(
                f"The MCP server {self._name} stopped during the call. The next call restarts it."
            ) from None
        except MCPError as error:
            raise ToolError(f"{call.name} failed: {error.error.message}") from None
        return self._document(call, result)

    async def close(self) -> None:
        if self._link:
            self._link.end()
        if self._unfinished:
            await asyncio.wait(self._unfinished)

    async def _connect(self) -> tuple[Client, list[Tool]]:
        # Asking first finds a server that died or hung while idle, before a call is lost on it.
        earlier = self._link
        if earlier and earlier.client and not earlier.ended and not await earlier.answers():
            earlier.end()
        if self._link is None or self._link.ended:
            self._link = Link(self._settings, self._home, self._credentials)
            self._unfinished.add(self._link.task)
            self._link.task.add_done_callback(self._unfinished.discard)
        link = self._link
        try:
            return await link.opened(), link.tools
        except ToolError as error:
            raise ToolError(f"The MCP server {self._name} cannot be used: {error}") from None

    def _chosen(self, listed: list[Tool]) -> dict[str, Tool]:
        tools, wanted = {tool.name: tool for tool in listed}, self._settings.tools
        names = public_names(self._name, tools, self._servers)
        return {name: tools[own] for name, own in names.items() if wanted is None or own in wanted}

    def _spec(self, name: str, tool: Tool) -> ToolSpec:
        description = self._credentials.hide(tool.description or tool.title or tool.name)
        # Providers refuse a schema that is not an object's, or that lacks `properties`.
        schema = {key: value for key, value in tool.input_schema.items() if key != "$schema"}
        return ToolSpec(
            name=name,
            description=one_line(description, _DESCRIPTION_CHARACTERS),
            parameters=schema | {"type": "object", "properties": _properties(schema)},
            outside=self._name,
        )

    def _document(self, call: ToolCall, result: CallToolResult) -> Document:
        parts = [_text_of(block) for block in result.content]
        text = "\n\n".join(filter(None, parts))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False, indent=1)
        text = storable(self._credentials.hide(text)).strip()
        if result.is_error:
            raise ToolError(f"{call.name} failed: {text[:2000] or 'it gave no reason'}")
        caveats = ["Its images, sound or binary files were not read."] if None in parts else []
        if len(text) > RESULT_CHARACTERS:
            caveats.append(f"Only the first {RESULT_CHARACTERS:,} of its {len(text):,} characters were kept.")
        return Document(
            kind="tool",
            title=one_line(f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}", 150),
            address=call.name,
            text=text[:RESULT_CHARACTERS] or "(The tool gave no text.)",
            caveats=caveats,
        )


def _text_of(block: object) -> str | None:
    if isinstance(block, TextContent):
        return block.text
    if isinstance(block, EmbeddedResource) and isinstance(block.resource, TextResourceContents):
        return block.resource.text
    return f"{block.name}: {block.uri}" if isinstance(block, ResourceLink) else None


def _properties(schema: dict[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def _arguments(call: ToolCall, schema: dict[str, Any]) -> dict[str, Any]:
    properties = _properties(schema)
    remedy = f"Call again with a JSON object of: {', '.join(properties) or 'nothing'}."
    if call.malformed and call.malformed.strip():
        raise ToolError(f"The arguments are not a JSON object. {remedy}")
    required = schema.get("required") or []
    if missing := [name for name in required if name not in call.arguments]:
        raise ToolError(f"`{missing[0]}` is missing. {remedy}")
    # Models write null for what they mean to leave out.
    given = {name: value for name, value in call.arguments.items() if value is not None or name in required}
    return {name: _coerced(value, properties.get(name)) for name, value in given.items()}


def _coerced(value: Any, schema: object) -> Any:
    """Mend "3" for 3 and 3 for "3". Whatever else is wrong is for the server to say."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string" and isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(kind, str) and kind in _JSON_TYPES and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value.lower() if kind == "boolean" else value)
            if isinstance(parsed, _JSON_TYPES[kind]):
                return parsed
    return [value] if kind == "array" and not isinstance(value, list) else value
