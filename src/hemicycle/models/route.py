"""How one call reaches its model, and its bounds on silence and on size. It holds secrets, so it is never stored."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from hemicycle.core.call import Quirks
from hemicycle.core.models import ModelEntry, ModelSpec
from hemicycle.models.keys import Keys

MOST_BYTES = 4_000_000
LONGEST_CALL = 12
"""In time-outs. Some gateways send blanks for ever to keep a dead call's connection open."""

_SHORTEST_SECRET = 6
"""A key of a few letters is a placeholder, and a common word."""


class ReplyTooLargeError(Exception):
    def __init__(self, most: int) -> None:
        super().__init__(f"it was over {most // 1_000_000} MB")


class Silence:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._clock = asyncio.get_running_loop().time
        self._began = self._heard = self._clock()

    def broken(self) -> None:
        self._heard = self._clock()

    @property
    def deadline(self) -> float:
        return min(self._heard + self._seconds, self._began + self._seconds * LONGEST_CALL)

    def __str__(self) -> str:
        if self.deadline < self._heard + self._seconds:
            return f"the reply was not over after {self._seconds * LONGEST_CALL:g} s"
        return f"{'no reply' if self._heard == self._began else 'nothing more'} in {self._seconds:g} s"


@asynccontextmanager
async def unless_silent(seconds: float) -> AsyncIterator[Silence]:
    """Raises TimeoutError once the silence has not been broken for so long."""
    loop, silence = asyncio.get_running_loop(), Silence(seconds)

    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if loop.time() < silence.deadline:
            timer = loop.call_at(silence.deadline, look)
        else:
            timeout.reschedule(0)

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_at(silence.deadline, look)
        try:
            yield silence
        finally:
            timer.cancel()


@dataclass(frozen=True, repr=False)
class Endpoint:
    spec: ModelSpec
    entry: ModelEntry
    keys: Keys
    base_url: str
    key: str | None
    quirks: Quirks
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def url(self) -> str:
        return self.base_url + "/v1" * self.quirks.with_v1

    def hide(self, text: str) -> str:
        """Some servers quote the key that they refuse."""
        named = self.keys.secrets() if self.spec.provider in ("bedrock", "command") else []
        words = " ".join((*self.headers.values(), *self.entry.env.values())).split()
        written = [word for word in words if len(word) >= 8 and not word.startswith("/")]
        for secret in filter(None, (self.key, *map(self.keys.key, self.entry.variables), *named, *written)):
            text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST_SECRET else text
        return text
