"""Runs the application under uvicorn, from taking the port to a prompt exit."""

import asyncio
import errno
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import FrameType

import uvicorn
from fastapi import FastAPI

from hemicycle.core import processes
from hemicycle.core.errors import InputError, ServerError
from hemicycle.core.text import one_line

_BACKLOG = 2048
_GRACE_SECONDS = 2
_OPEN_FILES = (65_536, 10_240)
"""The second is the most that macOS grants."""
_KEEP_ALIVE_SECONDS = 75
"""Longer than clients and proxies keep an idle connection, so that none sends a request as the server closes it."""


def listen(host: str, port: int) -> socket.socket:
    try:
        # With the protocol left at 0, asyncio would keep Nagle's delay, which adds 40 ms to each reply.
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError):
        raise InputError(f"{one_line(host, 80)!r} is not a valid address. Give --host one such as 127.0.0.1.") from None
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    listener = socket.socket(family, kind, protocol)
    try:
        # On Windows this option would let two servers share the port.
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise ServerError(f"Port {port} is in use. Stop what uses it, or choose another with --port.") from None
        raise ServerError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). Change --host or --port."
        ) from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def allow_more_open_files() -> None:
    """Each viewer, each call to a model and each debate's lock takes one, and the usual limit is 256 or 1,024."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        with suppress(ValueError, OSError):
            if 0 <= soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))
            return


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            backlog=_BACKLOG,
            # Its access log would print query strings.
            access_log=False,
            log_config=None,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=2 * _GRACE_SECONDS,
        )
        super().__init__(config)
        self._app = app

    async def run_on(self, listener: socket.socket, when_ready: Callable[[], Awaitable[None]]) -> None:
        """The lifespan is entered here, since uvicorn would turn a store that cannot be opened into a traceback."""
        with listener, self.capture_signals():
            async with self._app.router.lifespan_context(self._app):
                await when_ready()
                await self.serve([listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again afterwards, and a clean stop would look like a failure."""
        if sig == signal.SIGTERM and not self.should_exit:
            processes.asked.set()
        else:
            processes.asked.clear()
        self.force_exit = self.should_exit
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.closing.set()
        hanging_up = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._hang_up)
        try:
            await super().shutdown(sockets)
        finally:
            hanging_up.cancel()

    def _hang_up(self) -> None:
        """A connection whose peer reads nothing never closes of itself."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
