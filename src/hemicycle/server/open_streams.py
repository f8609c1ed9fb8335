"""Caps the replies that one owner keeps open."""

from collections import Counter
from collections.abc import AsyncIterator

from fastapi import Depends, Request

from hemicycle.core.errors import LimitError
from hemicycle.server.callers import TheCaller, TheHost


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
