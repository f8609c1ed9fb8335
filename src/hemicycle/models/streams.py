"""Joins the pieces of a streamed reply that have arrived together, before the SDK reads them.

An SDK and pydantic-ai take far longer over an event than over its text. A process that keeps up sees each event as it
comes. One that falls behind joins those that are waiting, and so has less to do the busier it is.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

_MOST_WAITING = 256_000
_TEXT_FIELDS = ("content", "reasoning", "reasoning_content", "text", "thinking", "partial_json")
_LABELS = ("role", "type")
_VARYING = ("created", "obfuscation", "sequence_number")
"""They differ from one event to the next, and nothing reads them."""


class Gathered(httpx2.AsyncByteStream):
    """Reads a body as fast as it arrives, and hands over all that is waiting at once.

    A second iteration goes on where the first was. OpenAI's SDK starts one to drain a stream after its last event.
    """

    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body
        self._waiting = bytearray()
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._reading: asyncio.Task[Exception | None] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """An error of the body is raised after all that came before it."""
        self._reading = self._reading or asyncio.create_task(self._read())
        while self._waiting or not self._reading.done():
            if self._waiting:
                block, self._waiting = bytes(self._waiting), bytearray()
                self._taken.set()
                yield block
            else:
                self._arrived.clear()
                await self._arrived.wait()
        if not self._reading.cancelled() and (error := self._reading.result()):
            raise error

    async def aclose(self) -> None:
        if self._reading and self._reading.cancel():
            await asyncio.wait([self._reading])
        await self._body.aclose()

    async def _read(self) -> Exception | None:
        try:
            async for chunk in self._body:
                self._waiting += chunk
                self._arrived.set()
                if len(self._waiting) > _MOST_WAITING:
                    self._taken.clear()
                    await self._taken.wait()
        except Exception as error:
            return error
        finally:
            self._arrived.set()
        return None


@dataclass
class _Piece:
    """An event that only adds text. `holder[field]`, inside `data`, is left empty, and the text is in `texts`."""

    head: bytes
    data: dict[str, Any]
    holder: dict[str, Any]
    field: str
    texts: list[str]

    def continues(self, earlier: "_Piece") -> bool:
        alike = (self.head, self.field, self.data.keys()) == (earlier.head, earlier.field, earlier.data.keys())
        return alike and all(name in _VARYING or value == earlier.data[name] for name, value in self.data.items())

    def event(self) -> bytes:
        self.holder[self.field] = "".join(self.texts)
        return self.head + b"data: " + json.dumps(self.data).encode()


def joined(block: bytes) -> bytes:
    """The same server-sent events, with each run of those that differ only by their text made into one."""
    if block.count(b"\n\n") < 3:
        return block
    # The first may have begun in the block before, and the last may end in the next.
    first, *whole, last = block.split(b"\n\n")
    events: list[bytes | _Piece] = [first]
    for event in whole:
        piece, earlier = _piece(event), events[-1]
        if piece and isinstance(earlier, _Piece) and piece.continues(earlier):
            earlier.texts += piece.texts
        else:
            events.append(piece or event)
    return b"\n\n".join([*(one if isinstance(one, bytes) else one.event() for one in events), last])


def _piece(event: bytes) -> _Piece | None:
    """In the formats of Chat Completions, Responses and Anthropic. Gemini's and Bedrock's pieces are long already."""
    head, _, payload = event.partition(b"data: ")
    if b"\n" in payload or b"\r" in event or (head and not (head.startswith(b"event:") and head.endswith(b"\n"))):
        return None
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        data = json.loads(payload.decode())
        if data.get("usage") or data.get("logprobs") or data.get("error"):
            return None
        if data.get("type") == "response.output_text.delta":
            holder, field = data, "delta"
        else:
            (choice,) = data.get("choices", [data])
            holder = choice["delta"]
            (field,) = (name for name, value in holder.items() if value and name not in _LABELS)
            if field not in _TEXT_FIELDS or choice.get("finish_reason") or choice.get("logprobs"):
                return None
        if isinstance(text := holder[field], str):
            holder[field] = ""
            return _Piece(head, data, holder, field, [text])
    return None
