"""Shows viewers one field of a reply while it is being written."""

import asyncio
from typing import Any

from hemicycle.core.events import Chunk
from hemicycle.floor.form import Speech
from hemicycle.floor.journal import Journal
from hemicycle.rules.reply_json import field_so_far

_BATCH_SECONDS = 0.1


class Streamer:
    def __init__(self, journal: Journal, speech: Speech[Any]) -> None:
        self._journal = journal
        self._speech = speech
        self._pieces: list[str] = []
        self._shown = ""
        self._audience: frozenset[object] = frozenset()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        seat = self._speech.seat
        text = field_so_far(self.text, self._speech.form.streamed_field)
        # A viewer who has just come has none of the text so far.
        known, self._audience = self._audience, self._journal.audience
        offset = len(self._shown) if text.startswith(self._shown) and self._audience <= known else 0
        if text[offset:]:
            self._shown = text
            chunk = Chunk(
                participant_id=seat.id,
                role=seat.role,
                turn=self._speech.place,
                round=self._speech.round,
                content=text[offset:],
                offset=offset,
            )
            self._journal.show(chunk)
