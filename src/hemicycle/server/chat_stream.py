"""A report on its way to a chat while it is written: whole paragraphs, each made inert, and then the rest."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from hemicycle.core.debate import Debate
from hemicycle.core.events import Chunk, Event
from hemicycle.core.locale import Locale, say
from hemicycle.protocols.fuse.prose import paragraphs_of
from hemicycle.protocols.registry import display_of
from hemicycle.reports.markdown import after_the_report, in_a_chat, to_chat_message


class ReportStream:
    def __init__(self, debate: Debate) -> None:
        self._display, self._language = display_of(debate.protocol), debate.language
        self._written: dict[str, str] = {}
        self._sent: list[str] = []
        self.texts: asyncio.Queue[str] = asyncio.Queue()

    @property
    def is_live(self) -> bool:
        return self._display.report_so_far({}) is not None

    async def follow(self, events: AsyncGenerator[Event, None]) -> None:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Chunk):
                    before = self._written.get(event.turn, "")
                    if event.offset > len(before):
                        # Some was missed. The verdict will bring it.
                        return
                    self._written[event.turn] = before[: event.offset] + event.content
                    if "\n" in event.content and (text := self._fresh()):
                        self.texts.put_nowait(text)

    def rest(self, debate: Debate) -> str:
        if not (self._sent and debate.verdict):
            return to_chat_message(debate)
        # A repair may have put words inside a paragraph, which is then sent again.
        unsent = [one for one in _paragraphs(debate.verdict.report) if self._key(one) not in self._sent]
        return "".join(map(in_a_chat, unsent)) + after_the_report(debate)

    def _fresh(self) -> str:
        """The last paragraph may grow, and an unfinished line may yet join the one before it."""
        whole_lines = (self._display.report_so_far(self._written) or "").rpartition("\n")[0]
        paragraphs, text = _paragraphs(whole_lines)[:-1], ""
        keys = list(map(self._key, paragraphs))
        if any(sent != now for sent, now in zip(self._sent, keys, strict=False)):
            self._sent, text = [], f"***\n\n*{Locale(self._language).say('fuse_begun_again')}*\n\n"
        text += "".join(map(in_a_chat, paragraphs[len(self._sent) :]))
        self._sent += keys[len(self._sent) :]
        return text

    def _key(self, paragraph: str) -> str:
        """The same before and after its citations are checked."""
        return re.sub(r"\W", "", paragraph.replace(say("quotation_not_found", self._language), ""))


def _paragraphs(text: str) -> list[str]:
    return [text[start:end] for start, end in paragraphs_of(text)]
