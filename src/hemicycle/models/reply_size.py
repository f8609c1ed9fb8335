"""Stops reading a provider's reply once it is larger than any model could have written."""

from collections.abc import AsyncIterator, Callable

import httpx2

_MOST_BYTES = 4_000_000
_MOST_STREAMED_BYTES = 48_000_000
"""A stream wraps each token in some hundreds of bytes."""


class TooLargeError(Exception):
    def __init__(self, most: int) -> None:
        super().__init__(f"it was over {most // 1_000_000} MB")


async def bound(response: httpx2.Response) -> None:
    """A hook of the HTTP client. It counts after decompression, and every way of reading goes through it."""
    most = _MOST_STREAMED_BYTES if "event-stream" in response.headers.get("content-type", "") else _MOST_BYTES
    unbounded = response.aiter_bytes

    async def bounded(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        read = 0
        async for chunk in unbounded(chunk_size):
            if (read := read + len(chunk)) > most:
                await response.aclose()
                raise TooLargeError(most)
            yield chunk

    response.aiter_bytes = bounded  # type: ignore[method-assign, assignment]


def counting(on_text: Callable[[str], None]) -> Callable[[str], None]:
    """Holds a stream's text to the size of a whole reply."""
    written = 0

    def add(text: str) -> None:
        nonlocal written
        if (written := written + len(text)) > _MOST_BYTES:
            raise TooLargeError(_MOST_BYTES)
        on_text(text)

    return add


def too_large_in(error: BaseException | None) -> TooLargeError | None:
    """SDKs wrap it in errors of their own."""
    while error and not isinstance(error, TooLargeError):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, TooLargeError) else None
