"""Reads a file in a child process with caps on its memory and its silence, so that a bad file costs only itself."""

import atexit
import json
import logging
import os
import queue
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import IO, Any

import psutil

from hemicycle.core.text import one_line
from hemicycle.documents.content import UnreadableError, megabytes

MOST_MEMORY = 2 * 1024**3
MOST_SECONDS = 120.0
"""For a file, and again for each page that is read by OCR."""
_IDLE_SECONDS = 20.0
_LOOK_SECONDS = 0.05
_KEPT_MEMORY = 300 * 1024**2
_INHERITED = re.compile(r"PATH|HOME|LANG|LC_\w+|TMPDIR|TEMP|TMP|SYSTEMROOT|PYTHON\w+|(DY)?LD_LIBRARY_PATH", re.I)
_SMALLER = "Attach only the part that matters, or save it again as a PDF"

abandoned: ContextVar[threading.Event] = ContextVar("abandoned")
"""Set once nobody waits for the file any more."""
log = logging.getLogger("hemicycle.documents")


class _Child:
    def __init__(self) -> None:
        # It reads what strangers wrote, so it is given no key.
        env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from hemicycle.documents.readers import serve; serve({os.getpid()})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=env | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._said: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[self.process.stdout], name="hemicycle-reader", daemon=True).start()

    def ask(self, job: dict[str, Any], raw: bytes, progress: Callable[[int, int], None]) -> Any:
        assert self.process.stdin
        with suppress(OSError):
            left = memoryview(json.dumps(job | {"size": len(raw)}).encode() + b"\n" + raw)
            while left:
                left = left[self.process.stdin.write(left) :]
        while "progress" in (answer := self._next()):
            progress(*answer["progress"])
        return answer

    def _next(self) -> Any:
        began = time.monotonic()
        while True:
            with suppress(queue.Empty):
                line = self._said.get(timeout=_LOOK_SECONDS)
                if not line:
                    raise UnreadableError(
                        "it crashed the program that reads its format, so it is likely corrupt", _SMALLER
                    )
                return json.loads(line)
            if self.memory > MOST_MEMORY:
                raise UnreadableError(
                    f"reading it takes over the limit of {megabytes(MOST_MEMORY)} of memory", _SMALLER
                )
            if time.monotonic() - began > MOST_SECONDS:
                raise UnreadableError(f"reading it takes over the limit of {MOST_SECONDS:g} seconds", _SMALLER)
            if (given_up := abandoned.get(None)) and given_up.is_set():
                raise UnreadableError("reading was interrupted", "Try again")

    @property
    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss
        return 0

    def _listen(self, output: IO[bytes]) -> None:
        line = bytearray()
        with output:
            while chunk := output.read(1 << 20):
                *whole, rest = chunk.split(b"\n")
                for end in whole:
                    self._said.put(bytes(line + end))
                    line.clear()
                line += rest
        self._said.put(b"")

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin and self.process.stdin.close()


class _Spare:
    """One child waits a little for the next file, since starting one takes longer than reading most."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: _Child | None = None
        self._timer: threading.Timer | None = None

    def swap(self, child: _Child | None = None) -> _Child | None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            before, self._child = self._child, child
            self._timer = threading.Timer(_IDLE_SECONDS, self.keep) if child else None
            if self._timer:
                self._timer.daemon = True
                self._timer.start()
        return before

    def keep(self, child: _Child | None = None) -> None:
        if before := self.swap(child):
            before.end()


_spare = _Spare()
dismiss = _spare.keep
atexit.register(dismiss)


def in_a_child(name: str, raw: bytes, **job: Any) -> Any:
    """What `child.work` gives for this job, through JSON."""

    def progress(done: int, total: int) -> None:
        log.info("Reading %s by OCR%s.", one_line(name, 80), f": page {done + 1} of {total}" if total > 1 else "")

    child = _spare.swap()
    child = child if child and child.process.poll() is None else _Child()
    try:
        answer = child.ask(job | {"name": name}, raw, progress)
    except BaseException:
        child.end()
        raise
    _spare.keep(child) if child.memory < _KEPT_MEMORY or "ocr" in answer else child.end()
    if "cause" in answer:
        kinds = {kind.__name__: kind for kind in UnreadableError.__subclasses__()}
        raise kinds.get(answer["kind"], UnreadableError)(answer["cause"], answer["remedy"])
    return answer["result"]
