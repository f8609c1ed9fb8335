"""Follows a debate's events over a connection that may break."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx2

from hemicycle.client.connection import Connection, LostError, Outage, json_object

_ENDED = ("completed", "error", "cancelled", "interrupted")


def watching_advice(debate_id: str) -> str:
    return f"The debate is kept there. Follow it again with: hemicycle debate watch {debate_id[:8]}"


async def follow(
    connection: Connection, debate_id: str, *, after: int, tokens: bool
) -> AsyncGenerator[dict[str, Any], None]:
    """Each line after `after` once and in order, up to the debate's end."""
    outage, ended = Outage(connection.url, watching_advice(debate_id)), False
    while True:
        try:
            async with aclosing(_lines(connection, debate_id, after, tokens)) as lines:
                async for line in lines:
                    outage.end()
                    if isinstance(seq := line.get("seq"), int) and seq:
                        if seq <= after:
                            continue
                        after = seq
                    yield line
                    if line.get("type") == "debate_end":
                        return
            if ended:
                return
            # Either `after` is past the end, or the server is shutting down. If the debate has ended, one more
            # stream gives whatever it wrote in between.
            standing = (await connection.get(f"/api/v1/debates/{debate_id}/status")).get("debate")
            if ended := isinstance(standing, dict) and standing.get("status") in _ENDED:
                continue
        except LostError:
            if not connection.reached:
                raise
        await outage.sit_out()


async def _lines(
    connection: Connection, debate_id: str, after: int, tokens: bool
) -> AsyncGenerator[dict[str, Any], None]:
    path = f"/api/v1/debates/{debate_id}/stream"
    response = await connection.open_stream(path, after=max(after, 0), tokens=1 if tokens else None)
    rest = b""
    try:
        # Not `aiter_lines`, which also splits at U+2028, and would give a line that the break had cut short.
        async with aclosing(response.aiter_bytes()) as blocks:
            async for block in blocks:
                *whole, rest = (rest + block).split(b"\n")
                for line in filter(None, map(json_object, whole)):
                    yield line
    except httpx2.HTTPError:
        raise LostError(f"The stream from {connection.url} broke.") from None
    finally:
        await response.aclose()
