"""What every request passes through: authentication, rates, security headers and the log.

It is plain ASGI, so it covers mounted applications too, and buffers no stream.
"""

import logging
import math
import re
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hemicycle.core.access import LINKS_PATH, Caller
from hemicycle.core.errors import AuthenticationError, HemicycleError, LimitError, ServerError, TooSlowError
from hemicycle.core.text import one_line
from hemicycle.core.wire import Reply
from hemicycle.server.console import is_console
from hemicycle.server.host import Host
from hemicycle.server.limits import Bodies
from hemicycle.server.requests import no_such_path, refusal

if TYPE_CHECKING:
    from hemicycle.store.redis import Link

_WINDOW_SECONDS = 60
_MOST_KEYS = 10_000
_ROWS_A_REQUEST = 10
"""A batch's requests are counted apart, so that it leaves its owner their others."""

KEPT = 5000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_WORD = 15

PUBLIC = frozenset({"/", "/health"})
_SERVED = ("/admin/api/", "/api/v1/", "/v1/", "/mcp/", "/metrics/", "/openapi.json/")
"""Elsewhere a stranger is told 404 and not 401, which would send an MCP client looking for an OAuth server."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Cache-Control": "no-store",
}

log = logging.getLogger("hemicycle")


class Rate:
    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._moments: OrderedDict[str, deque[float]] = OrderedDict()

    def wait(self, key: str) -> int:
        """Seconds until `key` is under its limit again; 0 if it is now."""
        moments = self._moments.get(key)
        if moments is None or len(moments) < self.per_minute:
            return 0
        return max(0, math.ceil(moments[0] + _WINDOW_SECONDS - self._clock()))

    def count(self, key: str) -> None:
        self._moments.setdefault(key, deque(maxlen=self.per_minute)).append(self._clock())
        self._moments.move_to_end(key)
        if len(self._moments) > _MOST_KEYS:
            self._moments.popitem(last=False)


class SharedRate:
    """Over all the replicas while Redis answers, and else over this one."""

    def __init__(self, name: str, per_minute: int, link: "Link | None") -> None:
        self.per_minute = per_minute
        self._name = name
        self._link = link
        self._own = Rate(per_minute)

    async def wait(self, key: str, *, counting: bool) -> int:
        """As `Rate.wait`. If it is 0, `counting` counts one more."""
        shared = self._link and await self._link.seconds_to_wait(
            f"{self._name}:{key}", self.per_minute, counting=counting
        )
        seconds = shared or self._own.wait(key)
        if counting and not seconds:
            self._own.count(key)
        return seconds


class LoggedRequest(Reply):
    method: str
    path: str
    status: int
    duration_ms: float
    timestamp: float
    client_name: str | None
    """Null when no valid token came with it."""


class RequestLog:
    """Each is kept as JSON, beside its caller's name, which takes a fifth of the memory."""

    def __init__(self) -> None:
        self._requests: deque[tuple[str | None, str]] = deque(maxlen=KEPT)

    def add(self, request: LoggedRequest) -> None:
        self._requests.append((request.client_name, request.model_dump_json()))

    def seen_by(self, caller: Caller, limit: int) -> list[LoggedRequest]:
        """The latest, oldest first."""
        everything = caller.may("admin")
        seen = [entry for name, entry in self._requests if everything or name == caller.client_name]
        return [LoggedRequest.model_validate_json(entry) for entry in seen[-limit:]]


def without_secrets(path: str, credential: str | None) -> str:
    """Any long part but a debate's id is left out, since it may be a token pasted in the wrong place."""
    parts = (
        "…" if part == credential or (len(part) > _LONGEST_WORD and not _UUID.fullmatch(part)) else part
        for part in path.split("/")
    )
    return one_line("".join(filter(str.isprintable, "/".join(parts))), 200)


class _TooFastError(LimitError):
    def __init__(self, what: str, limit: int, seconds: int) -> None:
        super().__init__(f"{what} {limit:,} times in a minute, and the limit is {limit:,}. Try again in {seconds} s.")
        self.seconds = seconds


def bearer(scope: Scope) -> str | None:
    scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
    return (token.strip() or None) if scheme.lower() == "bearer" else None


def _address(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


class Guard:
    def __init__(self, app: ASGIApp, host: Host, requests: RequestLog) -> None:
        self._app = app
        self._host = host
        self._log = requests
        self._requests = SharedRate("requests", host.settings.server.requests_per_minute, host.resources.link)
        self._rows = SharedRate("rows", _ROWS_A_REQUEST * self._requests.per_minute, host.resources.link)
        self._readers = SharedRate("readers", self._requests.per_minute, host.resources.link)
        self._failures = SharedRate("failures", host.settings.server.failed_logins_per_minute, host.resources.link)
        self._bodies = Bodies(host.settings.server)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            scope.setdefault("state", {})
            with ExitStack() as held:
                await self._answer(scope, receive, _Outlet(scope, send, self._log), held)

    async def _answer(self, scope: Scope, receive: Receive, outlet: "_Outlet", held: ExitStack) -> None:
        try:
            if scope["path"].startswith(LINKS_PATH):
                await self._check_readers_rate(scope)
            elif scope["path"] not in PUBLIC and not is_console(scope["path"]):
                scope["state"]["caller"] = caller = await self._authenticate(scope)
                await self._check_rate(caller, scope["path"])
                receive = await self._bodies.read(scope, receive, caller, held)
            await self._app(scope, receive, outlet)
        except ClientDisconnect:
            return
        except Exception as error:
            if outlet.started:
                raise
            if not isinstance(error, HemicycleError):
                log.exception("A fault stopped the request for %s.", outlet.path)
                error = ServerError("The server had an internal error. Its log has the cause.")
            headers = {"Retry-After": str(error.seconds)} if isinstance(error, _TooFastError) else {}
            headers |= {"Connection": "close"} if isinstance(error, TooSlowError) else {}
            await refusal(error, headers=headers)(scope, receive, outlet)

    async def _authenticate(self, scope: Scope) -> Caller:
        address = _address(scope)
        try:
            caller = await self._host.authenticate(bearer(scope))
        except AuthenticationError:
            await self._check_failures(address, counting=True)
            if not f"{scope['path']}/".startswith(_SERVED):
                raise no_such_path() from None
            raise
        # A key that someone chose can be guessed, so a right guess must look like a wrong one. A token cannot, so
        # nobody is locked out by a stranger behind the same proxy.
        if caller.auth_type == "bootstrap":
            await self._check_failures(address, counting=False)
        return caller

    async def _check_failures(self, address: str, *, counting: bool) -> None:
        if seconds := await self._failures.wait(address, counting=counting):
            raise _TooFastError("This address has failed to authenticate", self._failures.per_minute, seconds)

    async def _check_readers_rate(self, scope: Scope) -> None:
        if seconds := await self._readers.wait(_address(scope), counting=True):
            raise _TooFastError("This address has opened links", self._readers.per_minute, seconds)

    async def _check_rate(self, caller: Caller, path: str) -> None:
        if caller.may("admin"):
            return
        key = caller.hash_prefix or caller.client_name
        rate = self._rows if path.startswith("/api/v1/batches/") else self._requests
        if seconds := await rate.wait(key, counting=True):
            raise _TooFastError("This token has been used", rate.per_minute, seconds)


class _Outlet:
    """Adds the security headers to a reply, and logs it as it starts, since a stream may last for hours."""

    def __init__(self, scope: Scope, send: Send, requests: RequestLog) -> None:
        self.started = False
        self.path = without_secrets(scope["path"], bearer(scope))
        self._scope = scope
        self._send = send
        self._log = requests
        self._began = time.monotonic()

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.started = True
            message.setdefault("headers", [])
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
            if self._scope["scheme"] == "https":
                headers.setdefault("Strict-Transport-Security", "max-age=31536000")
            self._record(message["status"])
        await self._send(message)

    def _record(self, status: int) -> None:
        # A supervisor's probes would push everything else out of the log.
        if self.path == "/health":
            return
        caller = self._scope["state"].get("caller")
        self._log.add(
            LoggedRequest(
                method=one_line(self._scope["method"], 10),
                path=self.path,
                status=status,
                duration_ms=round((time.monotonic() - self._began) * 1000, 1),
                timestamp=time.time(),
                client_name=caller and caller.client_name,
            )
        )
