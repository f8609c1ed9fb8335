"""A report on its way to a chat while it is written: whole paragraphs, each made inert, and then the rest."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import takewhile

from hemicycle.core.debate import Debate
from hemicycle.core.events import Chunk, Event
from hemicycle.core.locale import Locale, say
from hemicycle.protocols.fuse.prose import paragraphs_of
from hemicycle.protocols.registry import display_of
from hemicycle.reports.markdown import after_the_report, in_a_chat, to_chat_message
from hemicycle.rules.citations import CITATION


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
        report = debate.verdict.report
        spans = paragraphs_of(report)
        if [self._key(report[start:end]) for start, end in spans[: len(self._sent)]] != self._sent:
            return self._begun_again() + to_chat_message(debate)
        unsent = report[spans[len(self._sent) - 1][1] :]
        return (in_a_chat(unsent) if unsent.strip() else "") + after_the_report(debate)

    def _begun_again(self) -> str:
        return f"***\n\n*{Locale(self._language).say('fuse_begun_again')}*\n\n"

    def _fresh(self) -> str:
        """The last paragraph may grow, and an unfinished line may yet join the one before it."""
        whole_lines = (self._display.report_so_far(self._written) or "").rpartition("\n")[0]
        paragraphs, text = list(takewhile(_stands_alone, _paragraphs(whole_lines)[:-1])), ""
        keys = list(map(self._key, paragraphs))
        if any(sent != now for sent, now in zip(self._sent, keys, strict=False)):
            self._sent, text = [], self._begun_again()
        text += "".join(map(in_a_chat, paragraphs[len(self._sent) :]))
        self._sent += keys[len(self._sent) :]
        return text

    def _key(self, paragraph: str) -> str:
        """The same before and after its citations are checked."""
        return re.sub(r"\W", "", CITATION.sub("", paragraph.replace(say("quotation_not_found", self._language), "")))


def _paragraphs(text: str) -> list[str]:
    return [text[start:end] for start, end in paragraphs_of(text)]


def _stands_alone(paragraph: str) -> bool:
    """A link by reference must be sent with its definition."""
    return paragraph.startswith("```") or not re.search(r"\]\[(?!S\d)|^\[[^\]\n]{1,99}\]: ", paragraph)
