"""Runs the MCP conformance suite against a server of its own, on loopback. See docs/mcp.md.

python -m tests.server.mcp.conformance PATH_OF_THE_CONFORMANCE_PROGRAM [SCENARIO...]
"""

import asyncio
import os
import socket
import sys
import tempfile

import aiohttp
from aiohttp import web

from tests.server.harness import serving

SCENARIOS = ("server-initialize", "ping", "tools-list", "dns-rebinding-protection")
_OF_ONE_HOP = ("connection", "content-length", "transfer-encoding")


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _OF_ONE_HOP}


async def run(program, scenarios, served):
    """The suite cannot send a token, so a proxy adds one. It passes Host and Origin on as they came."""
    token = served.headers(served.token("conformance", "read"))

    async def forward(request):
        headers, body = _passed_on(request.headers) | token, await request.read()
        async with session.request(request.method, f"{served.url}/mcp", headers=headers, data=body) as reply:
            return web.Response(status=reply.status, headers=_passed_on(reply.headers), body=await reply.read())

    async with aiohttp.ClientSession() as session:
        listener, runner = socket.create_server(("127.0.0.1", 0)), web.ServerRunner(web.Server(forward))
        await runner.setup()
        await web.SockSite(runner, listener).start()
        url, failed = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", []
        for scenario in scenarios:
            suite = await asyncio.create_subprocess_exec(program, "server", "--url", url, "--scenario", scenario)
            if await suite.wait():
                failed.append(scenario)
        await runner.cleanup()
    return failed


def main(program, *scenarios):
    scenarios = scenarios or SCENARIOS
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("HEMICYCLE_")]:
            del os.environ[name]
        os.environ.update(HEMICYCLE_HOME=home, HEMICYCLE_LOOPBACK_ONLY="1")
        with serving() as served:
            failed = asyncio.run(run(program, scenarios, served))
    print(f"\n{len(scenarios) - len(failed)} of {len(scenarios)} scenarios passed.", *failed, sep="\nFailed: ")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
