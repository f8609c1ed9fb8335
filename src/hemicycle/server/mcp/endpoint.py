"""MCP over stateless Streamable HTTP. The server's guard has already authenticated the request."""

import asyncio

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from hemicycle.core.debate import Debate
from hemicycle.core.errors import ServerError
from hemicycle.core.settings import on_this_machine
from hemicycle.server.guard import bearer
from hemicycle.server.host import Host
from hemicycle.server.mcp.service import build_server
from hemicycle.server.mcp.tools import LocalBackend

_FOREIGN = "A web page of another origin may not call /mcp. Use an MCP client that sends no Origin header."


def mcp_routes(host: Host) -> list[Route]:
    """With and without the slash, since clients drop their token or their body at a redirect."""
    return [Route(path, _Endpoint(host), include_in_schema=False) for path in ("/mcp", "/mcp/")]


class _Endpoint:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._body_bytes = host.settings.server.body_megabytes * 1024 * 1024

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if not all(_is_own(origin, headers.get("host", "")) for origin in headers.getlist("origin")):
            await JSONResponse({"status": "error", "message": _FOREIGN}, 403)(scope, receive, send)
            return
        server = build_server(_RequestBackend(self._host, scope), files=False)
        # Nothing outlives a request, so each has a server that knows only its own caller. The SDK's check of the Host
        # header stays off: a proxy may pass any name, and the token is the guard.
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=self._body_bytes)
        async with manager.run():
            await manager.handle_request(scope, receive, send)


class _RequestBackend(LocalBackend):
    def __init__(self, host: Host, scope: Scope) -> None:
        super().__init__(host.service, scope["state"]["caller"])
        self._host = host
        self._token = bearer(scope)
        self._closing: asyncio.Event = scope["app"].state.closing

    async def wait(self, debate_id: str, *, timeout: float | None = None) -> Debate:  # noqa: ASYNC109
        """A wait holds up no shutdown, and tells nothing to a token that was revoked while it lasted."""
        waiting = asyncio.create_task(super().wait(debate_id, timeout=timeout))
        closing = asyncio.create_task(self._closing.wait())
        try:
            await asyncio.wait([waiting, closing], return_when=asyncio.FIRST_COMPLETED)
            if not waiting.done():
                raise ServerError("The server is stopping. The debate goes on once it is back: call debate_wait then.")
            debate = waiting.result()
        finally:
            waiting.cancel()
            closing.cancel()
        await self._host.authenticate(self._token)
        return debate


def _is_own(origin: str, host: str) -> bool:
    """Over plain HTTP a matching name proves nothing, unless it is loopback: DNS rebinding gives a page just that."""
    origin, host = origin.lower(), host.lower()
    try:
        return origin == f"https://{host}" or (origin == f"http://{host}" and on_this_machine(origin))
    except ValueError:
        return False
