"""One connection to an MCP server, from its start to its end."""

import asyncio
import logging
import os
import re
import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Tool

from hemicycle.core import limits
from hemicycle.core.keeper import kept
from hemicycle.core.tool_settings import McpServer
from hemicycle.evidence import web
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.credentials import Credentials
from hemicycle.store.owner_only import make_home

_MAX_LIST_PAGES = 20
_CLOSING_SECONDS = 10

# With no handler, the SDK's tracebacks about a server's stray output would be printed in the middle of a debate.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Link:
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
            raise ToolError(f"the token in {variable} holds a character that no token has. Copy it again.")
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
