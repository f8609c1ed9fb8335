"""Watches the bytes of one reply, for what pydantic-ai does not pass on: silence, size, headers and a raw error."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

import httpx2

from hemicycle.models.bounds import MOST_BYTES, Silence, TooLargeError, unless_silent

_MOST_STREAMED_BYTES = 48_000_000
"""A stream wraps each token in some hundreds of bytes."""
_KEPT_BYTES = 200_000

_current: ContextVar["Watch"] = ContextVar("watch")


class Watch:
    def __init__(self) -> None:
        self.silence = Silence(math.inf)
        self.status: int | None = None
        self.headers = httpx2.Headers()
        self.body = b""
        """The start of a reply that is no stream of events."""
        self._written = 0

    @asynccontextmanager
    async def during(self, seconds_of_silence: float) -> AsyncIterator[None]:
        _current.set(self)
        async with unless_silent(seconds_of_silence) as self.silence:
            yield

    @property
    def from_cache(self) -> bool:
        """OmniRoute says X-OmniRoute-Cache: HIT. Other gateways' headers differ only by name."""
        return any("cache" in name and value.upper().startswith("HIT") for name, value in self.headers.items())

    @property
    def cost(self) -> float | None:
        """OmniRoute's. Zero may mean that it has no price."""
        with suppress(ValueError):
            return float(self.headers.get("x-omniroute-response-cost", "")) or None
        return None

    def counting(self, on_text: Callable[[str], None] | None) -> Callable[[str], None]:
        """Holds a stream's text to the size of a whole reply."""

        def add(text: str) -> None:
            self._written += len(text)
            if self._written > MOST_BYTES:
                raise TooLargeError(MOST_BYTES)
            if on_text:
                on_text(text)

        return add


async def hook(response: httpx2.Response) -> None:
    """For the HTTP client. It counts after decompression, and every way of reading goes through it."""
    watch = _current.get(None) or Watch()
    watch.status, watch.headers, watch.body = response.status_code, response.headers, b""
    watch.silence.broken()
    events = "event-stream" in response.headers.get("content-type", "")
    most, unwatched = _MOST_STREAMED_BYTES if events else MOST_BYTES, response.aiter_bytes

    async def watched(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        read = 0
        async for chunk in unwatched(chunk_size):
            watch.silence.broken()
            if not events and read < _KEPT_BYTES:
                watch.body = watch.body[:read] + chunk
            if (read := read + len(chunk)) > most:
                await response.aclose()
                raise TooLargeError(most)
            yield chunk

    response.aiter_bytes = watched  # type: ignore[method-assign, assignment]
