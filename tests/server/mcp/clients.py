"""The official client, joined to Hemicycle in this process, over stdio and over HTTP."""

import json
import os
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from hemicycle.core.access import LOCAL_CALLER
from hemicycle.server.host import Host
from hemicycle.server.mcp.service import build_server
from hemicycle.server.mcp.tools import LocalBackend
from tests.workbench import COMMAND, QUESTION


class Agent:
    """Calls tools, and reads their text as a model would."""

    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        said = json.loads(result.content[0].text)
        assert (result.is_error, said["status"]) == (True, "error")
        return said["message"]

    async def start(self, question=QUESTION, **arguments):
        return (await self.call("debate_create", question=question, **arguments))["debate_id"]

    async def debate(self, question=QUESTION, **arguments):
        return await self.call("debate_wait", debate_id=await self.start(question, **arguments))


@asynccontextmanager
async def in_process():
    async with (
        Host(local=True) as host,
        Client(build_server(LocalBackend(host.service, LOCAL_CALLER), files=True)) as client,
    ):
        yield Agent(client)


@asynccontextmanager
async def over_stdio(command=(*COMMAND, "mcp"), mode="auto", **variables):
    program = StdioServerParameters(command=command[0], args=list(command[1:]), env={**os.environ, **variables})
    async with Client(program, mode=mode) as client:
        yield Agent(client)


@asynccontextmanager
async def over_http(url, token, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Agent(client)
