"""How large and how slow a request may be, and how many may be open at once."""

import asyncio
import re
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import ExitStack

from fastapi import Depends, Request
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from hemicycle.core.access import Caller
from hemicycle.core.errors import LimitError, TooLargeError, TooSlowError
from hemicycle.core.settings import ServerSettings
from hemicycle.server.requests import TheCaller, TheHost

_MARKS = (b",", b"[", b"{")
_IRRELEVANT = bytes(set(range(256)) - set(b'",[{\n'))
# No string holds a line break, and in JSON Lines one that is left open must not hide the next line.
_STRING = re.compile(rb'"[^"\n]*"?')

SMALL_BYTES = 256 * 1024
MOST_VALUES = 500_000
_LARGEST_AT_ONCE = 4
_LEAST_BYTES_A_SECOND = 50_000
_TAKES_FILES = re.compile(
    r"/(admin/api|api/v1)/(debates(/estimate|/import)?|uploads(/estimate|/preview)?)"
    r"|/api/v1/batches(/\w+/rows)?|/mcp/?|/v1/chat/completions"
)


def has_more_values(body: bytes, most: int) -> bool:
    """Roughly: each value but the first follows a comma or an opening bracket that is outside any string."""
    if body.count(b"\n") > 2 * most:
        return True
    # In UTF-16 and UTF-32, which have zeros, a quote's byte may be part of another character. All marks count there.
    if b"\0" not in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _IRRELEVANT)
        # A value and its key have four quotes at most.
        if body.count(b'"') > 4 * most:
            return True
        body = _STRING.sub(b"", body)
    return sum(map(body.count, _MARKS)) > most


class Bodies:
    """Holds each owner to one largest body's worth of large requests at a time, and the server to a few."""

    def __init__(self, settings: ServerSettings) -> None:
        self._megabytes = settings.body_megabytes
        self._most = settings.body_megabytes * 1024 * 1024
        self._seconds = settings.body_seconds
        self._held: Counter[str] = Counter()
        self._freed = asyncio.Event()

    async def read(self, scope: Scope, receive: Receive, caller: Caller, held: ExitStack) -> Receive:
        """It is read here, since an application could mistake an error raised as it reads. `held` frees its room."""
        headers = Headers(scope=scope)
        size = None if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        if size == 0:
            return receive
        _check(scope, caller, self._megabytes, size or 0, "")
        if has_room := (size or 0) > SMALL_BYTES:
            await self._take_room(caller.client_name, size or 0, held)
        read, more, began = bytearray(), True, time.monotonic()
        while more:
            behind = time.monotonic() - began - len(read) / _LEAST_BYTES_A_SECOND
            message = await self._next(receive, self._seconds - max(0, behind))
            read += message.get("body", b"")
            more = message.get("more_body", False)
            _check(scope, caller, self._megabytes, len(read), "at least ")
            if len(read) > SMALL_BYTES and not has_room:
                await self._take_room(caller.client_name, self._most, held)
                has_room, began = True, time.monotonic()
        body = bytes(read)
        if len(body) > SMALL_BYTES and await asyncio.to_thread(has_more_values, body, MOST_VALUES):
            raise TooLargeError(
                f"The request has more than {MOST_VALUES:,} JSON values, which is the limit. Send fewer."
            )
        return _replaying(body, receive)

    async def _next(self, receive: Receive, seconds: float) -> Message:
        try:
            async with asyncio.timeout(seconds):
                message = await receive()
        except TimeoutError:
            raise TooSlowError("The request's body stalled, or came too slowly. Send it again.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message

    async def _take_room(self, owner: str, size: int, held: ExitStack) -> None:
        """A request that waits is not being read, and takes next to no memory."""
        try:
            async with asyncio.timeout(self._seconds):
                while (
                    self._held[owner] + size > self._most or self._held.total() + size > _LARGEST_AT_ONCE * self._most
                ):
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise LimitError("Too many large requests are under way. Send this one when they have ended.") from None
        self._held[owner] += size
        held.callback(self._free, owner, size)

    def _free(self, owner: str, size: int) -> None:
        self._held -= Counter({owner: size})
        self._freed.set()


def _check(scope: Scope, caller: Caller, megabytes: int, size: int, about: str) -> None:
    if size <= SMALL_BYTES:
        return
    has = f"The request has {about}{size:,} bytes"
    if scope["method"] != "POST" or not _TAKES_FILES.fullmatch(scope["path"]):
        raise TooLargeError(f"{has} and the limit on this route is {SMALL_BYTES:,}. Send less.")
    caller.require("write")
    if size > (most := megabytes * 1024 * 1024):
        raise TooLargeError(f"{has} and the limit is {most:,} ({megabytes} MB). Send fewer or smaller attachments.")


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: deque[Message] = deque([{"type": "http.request", "body": body, "more_body": False}])

    async def replay() -> Message:
        return unread.popleft() if unread else await receive()

    return replay


async def _counted(request: Request, caller: TheCaller, host: TheHost) -> AsyncIterator[None]:
    held: Counter[str] = request.app.state.open_streams
    owner, most = caller.client_name, host.settings.server.streams_per_owner
    if caller.may("admin"):
        yield
        return
    if held[owner] >= most:
        raise LimitError(f"You have {held[owner]:,} streams open and the limit is {most:,}. Close one.")
    held[owner] += 1
    try:
        yield
    finally:
        held[owner] -= 1


COUNTED_AS_STREAM = Depends(_counted, scope="request")
"""For a route whose reply lasts as long as a debate. The place is held until the reply has ended."""
