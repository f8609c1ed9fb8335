"""MCP over standard input and output, for a program that one user starts."""

import asyncio

from mcp.server.stdio import stdio_server

from hemicycle.client.address import configured_url
from hemicycle.client.client import Client
from hemicycle.core.access import LOCAL_CALLER
from hemicycle.hosting.host import Host
from hemicycle.server.mcp.desk import Desk, HostDesk, RemoteDesk
from hemicycle.server.mcp.service import build_server


async def serve_stdio() -> None:
    """Until the client closes standard input. Debates that are unfinished then go on at the next start."""
    if configured_url():
        async with Client() as client:
            await _serve(RemoteDesk(client))
    else:
        async with Host(local=True) as host:
            await _serve(HostDesk(host, LOCAL_CALLER))


async def _serve(desk: Desk) -> None:
    server = build_server(desk, files=True)

    async def run() -> None:
        # The transport reads and writes UTF-8, and sends any stray output to standard error.
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # Cancelled directly, the transport would wait for one more line of input, and SIGTERM would not end the process.
    await asyncio.shield(asyncio.create_task(run()))
