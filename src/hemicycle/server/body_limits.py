"""How large a request's body may be, by its route and its caller. It is checked before anything parses it."""

import asyncio
import re
from collections import deque

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from hemicycle.core.access import Caller
from hemicycle.core.wire import TooLargeError
from hemicycle.server.json_size import has_more_values

SMALL_BYTES = 256 * 1024
MOST_VALUES = 500_000
_TAKES_FILES = re.compile(r"/(admin/api|api/v1)/debates(/estimate|/import)?|/mcp/?|/v1/chat/completions")


async def limited(scope: Scope, receive: Receive, caller: Caller, megabytes: int) -> Receive:
    """A body that may prove too large is read here, since an application could mistake an error raised as it reads."""
    takes_files = scope["method"] == "POST" and _TAKES_FILES.fullmatch(scope["path"])

    def check(size: int, about: str) -> None:
        if size <= SMALL_BYTES:
            return
        has = f"The request has {about}{size:,} bytes"
        if not takes_files:
            raise TooLargeError(f"{has} and the limit on this route is {SMALL_BYTES:,}. Send less.")
        caller.require("write")
        if size > (most := megabytes * 1024 * 1024):
            raise TooLargeError(f"{has} and the limit is {most:,} ({megabytes} MB). Send fewer or smaller attachments.")

    headers = Headers(scope=scope)
    if "transfer-encoding" not in headers and "content-length" in headers:
        check(size := int(headers["content-length"]), "")
        if size <= SMALL_BYTES:
            return receive
    read, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        read += message.get("body", b"")
        more = message.get("more_body", False)
        check(len(read), "at least ")
    body = bytes(read)
    if len(body) > SMALL_BYTES and await asyncio.to_thread(has_more_values, body, MOST_VALUES):
        raise TooLargeError(f"The request has more than {MOST_VALUES:,} JSON values, which is the limit. Send fewer.")
    return _replaying(body, receive)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: deque[Message] = deque([{"type": "http.request", "body": body, "more_body": False}])

    async def replay() -> Message:
        return unread.popleft() if unread else await receive()

    return replay
