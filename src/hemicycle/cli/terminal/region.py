"""A region at the bottom of the terminal that redraws itself."""

import threading

from rich.console import Console, RenderableType
from rich.live import Live

_SECONDS_BETWEEN_FRAMES = 1 / 6


class Region:
    """Hold `lock` to change the content or to print above it.

    Rich's own refresh thread takes no such lock, and a print that crosses a frame leaves stray lines.
    """

    def __init__(self, console: Console, content: RenderableType) -> None:
        self.lock = threading.RLock()
        self._console = console
        self._content = content
        self._running: tuple[Live, threading.Event] | None = None

    def start(self) -> None:
        with self.lock:
            if self._running:
                return
            live = Live(
                self._content,
                console=self._console,
                auto_refresh=False,
                transient=True,
                # Standard output may be a file while this region is on standard error.
                redirect_stdout=False,
                redirect_stderr=self._console.stderr,
            )
            self._running = live, threading.Event()
            live.start(refresh=True)
            threading.Thread(target=self._redraw, args=self._running, daemon=True).start()

    def stop(self) -> None:
        with self.lock:
            if self._running:
                (live, stopped), self._running = self._running, None
                stopped.set()
                live.stop()

    def _redraw(self, live: Live, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_BETWEEN_FRAMES):
            with self.lock:
                if not stopped.is_set():
                    live.refresh()
