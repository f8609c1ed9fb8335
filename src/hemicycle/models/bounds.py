"""How long a model may keep silent, and how much it may write."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

MOST_BYTES = 4_000_000
LONGEST_CALL = 12
"""In time-outs. Some gateways send blanks for ever to keep a dead call's connection open."""


class TooLargeError(Exception):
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
