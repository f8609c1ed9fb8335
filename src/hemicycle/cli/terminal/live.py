"""Shows a debate while it runs."""

from contextlib import nullcontext
from datetime import datetime
from typing import Self

from rich.console import Console
from rich.text import Text

from hemicycle.cli.terminal.log import Log
from hemicycle.cli.terminal.screen import Screen
from hemicycle.core import events as e
from hemicycle.reports.safe import inert_line


class LiveView:
    """Streams the seats side by side on a terminal; elsewhere, prints a line for each notable event.

    The verdict, the warnings, pending questions and the final error are left to the caller.
    What happened before `since` is not shown again: the line that tells of the resume counts it.
    """

    def __init__(self, console: Console, since: datetime | None = None) -> None:
        self.wants_tokens = console.is_terminal and not console.is_dumb_terminal
        self._display = Screen(console) if self.wants_tokens else Log(console)
        self._console = console
        self._last_seq = 0
        self._since = since

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._display.close()

    def remark(self, line: str) -> None:
        """A line that is no event. It is printed through the console, so that the live region makes room for it."""
        with self._display.region.lock if isinstance(self._display, Screen) else nullcontext():
            self._console.print(Text(inert_line(line), "yellow"), soft_wrap=True)

    def show(self, event: e.Event) -> None:
        if not isinstance(event, e.Chunk) and event.seq:
            # After a resume, the stream starts again from the first event.
            if event.seq <= self._last_seq:
                return
            self._last_seq = event.seq
        if self._since and not isinstance(event, e.DebateStart):
            if isinstance(event, e.Chunk) or event.timestamp >= self._since:
                self._since = None
                self._display.unmute()
            else:
                self._display.mute()
        self._display.show(event)
