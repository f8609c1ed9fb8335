"""The tools of an MCP server that the settings name: the connection, their names, and their calls."""

import asyncio
import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import CallToolResult, EmbeddedResource, ResourceLink, TextContent, TextResourceContents, Tool

from hemicycle.core import limits
from hemicycle.core.call import ToolCall, ToolSpec
from hemicycle.core.data import did_you_mean
from hemicycle.core.processes import kept
from hemicycle.core.settings import BUILT_IN, McpServer
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, storable
from hemicycle.store.files import make_home
from hemicycle.tools import web
from hemicycle.tools.specs import Credentials, ToolError, server_of

_MAX_CHARACTERS = 64

_MAX_LIST_PAGES = 20
_CLOSING_SECONDS = 10

# With no handler, the SDK's tracebacks about a server's stray output would be printed in the middle of a debate.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())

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


def public_names(server: str, tools: Collection[str], servers: Collection[str]) -> dict[str, str]:
    """From each name that models see to the server's own."""
    names: dict[str, str] = {}
    # A name that is valid as it stands has the first claim.
    for tool in sorted(set(tools), key=lambda tool: (_valid(tool) != tool, tool)):
        name = f"{server}_{_valid(tool)}"
        if len(name) > _MAX_CHARACTERS or name in names or name in BUILT_IN or server_of(name, servers) != server:
            mark = hashlib.sha256(tool.encode(errors="replace")).hexdigest()[:8]
            # No server's name holds two underscores in a row, so this one can be no other's.
            name = f"{server}__{_valid(tool)}"[: _MAX_CHARACTERS - len(mark) - 1] + f"_{mark}"
        names[name] = tool
    return names


def _valid(tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", tool)


class McpConnection:
    """The SDK must be left by the task that entered it, so a task of its own holds it for all who call."""

    def __init__(self, settings: McpServer, home: Path, credentials: Credentials) -> None:
        self.client: Client | None = None
        self.tools: list[Tool] = []
        self.ended = False
        self._settings = settings
        self._home = home
        self._credentials = credentials
        self._fault = "it was closed while it started. Try again."
        self._http_status = 0
        self._settled = asyncio.Event()
        self._leave = asyncio.Event()
        self.task = asyncio.create_task(self._hold())
        self.task.add_done_callback(self._on_end)

    async def opened(self) -> Client:
        await self._settled.wait()
        if self.client is None:
            raise ToolError(self._fault)
        return self.client

    async def answers(self) -> bool:
        """Whether an open connection still works. The list of tools stands in for ping, which MCP has dropped."""
        try:
            async with asyncio.timeout(self._settings.timeout):
                self.tools = await _list_tools(await self.opened())
        except Exception:
            return False
        return True

    def end(self) -> None:
        if not self.ended and self.client is None:
            self.task.cancel()
        self.ended = True
        self._leave.set()

    def _on_end(self, _: asyncio.Task[None]) -> None:
        self.ended = True
        self._settled.set()

    async def _hold(self) -> None:
        try:
            async with asyncio.timeout(self._settings.timeout) as limit, AsyncExitStack() as stack:
                client = await stack.enter_async_context(await self._new_client(stack))
                self.tools = await _list_tools(client)
                limit.reschedule(None)
                self.client = client
                self._settled.set()
                await self._leave.wait()
                limit.reschedule(asyncio.get_running_loop().time() + _CLOSING_SECONDS)
        except Exception as error:
            self._fault = self._explain(error)

    async def _new_client(self, stack: AsyncExitStack) -> Client:
        if url := self._settings.url:
            authorization = self._authorization()
            http = await stack.enter_async_context(await web.client_for(url))
            http.headers.update(authorization)
            http.event_hooks["response"].append(self._note_status)
            transport = streamable_http_client(
                url, http_client=http, max_sse_event_size=limits.PAGE_BYTES, keep_open_on_network_error=True
            )
        else:
            # A server's diagnostics would tear the live view, and may hold its keys.
            nowhere = stack.enter_context(open(os.devnull, "w", encoding="utf-8"))  # noqa: ASYNC230, SIM115
            transport = stdio_client(self._process(), errlog=nowhere)
        return Client(transport, cache=None, validate_tool_results=False)

    def _authorization(self) -> dict[str, str]:
        if not (variable := self._settings.token_env):
            return {}
        token = self._credentials.require(variable)
        if not (token.isascii() and token.isprintable()):
            raise ToolError(f"the token in {variable} contains an invalid character. Copy it again.")
        return {"Authorization": f"Bearer {token}"}

    def _process(self) -> StdioServerParameters:
        # The SDK adds only a few harmless variables of ours, such as PATH and HOME.
        env = self._settings.env | {name: self._credentials.require(name) for name in self._settings.pass_env}
        for name, value in self._settings.env.items():
            if re.search("KEY|TOKEN|SECRET|PASSWORD", name.upper()):
                self._credentials.remember(value)
        if switch := os.environ.get("HEMICYCLE_LOOPBACK_ONLY"):
            env["HEMICYCLE_LOOPBACK_ONLY"] = switch
        # The working folder may be anyone's, and `npx` or `python -m` would run what they find in it.
        make_home(self._home)
        command = os.path.expanduser(self._settings.command or "")
        found = shutil.which(self._home / command if os.path.dirname(command) else command, path=env.get("PATH"))
        if not found:
            raise ToolError(f"its command, {command}, was not found. Install it, or give its full path.")
        # On Windows the SDK puts the server in a job, which ends with this process.
        line = kept([str(found), *self._settings.args])
        return StdioServerParameters(command=line[0], args=line[1:], env=env, cwd=self._home)

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_status = response.status_code

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolError):
            return str(error)
        if isinstance(error, TimeoutError):
            return f"it did not start within {self._settings.timeout:g} seconds. Check it, or raise its `timeout`."
        if not self._settings.url:
            return "it ended, or does not speak MCP. Run its command in a terminal to see why."
        if self._http_status in (401, 403):
            return f"it refused access ({self._http_status}). Check the token, whose variable `token_env` names."
        if self._http_status:
            return f"it answered {self._http_status}, and not as Streamable HTTP does. Check its `url`."
        return "it could not be reached. Check that it is running, and its `url`."


async def _list_tools(client: Client) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    for _ in range(_MAX_LIST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


class McpTools:
    def __init__(self, name: str, servers: Mapping[str, McpServer], home: Path, credentials: Credentials) -> None:
        self._name = name
        self._servers = servers
        self._settings = servers[name]
        self._home = home
        self._credentials = credentials
        self._link: McpConnection | None = None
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
            self._link = McpConnection(self._settings, self._home, self._credentials)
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
