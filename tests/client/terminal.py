"""The command on a real pseudo-terminal."""

import os
import pty
import re
import select
import time
from contextlib import contextmanager, suppress

PATIENCE = 60


class Terminal:
    def __init__(self, master, process):
        self._master, self.process = master, process
        self.screen, self._seen = "", 0

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, pattern):
        """Wait for text that comes after the last that was expected."""
        limit = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, self._plain()[self._seen :])):
            assert time.monotonic() < limit, f"{pattern!r} never came: {self._plain()[-2000:]}"
            if select.select([self._master], [], [], 0.1)[0]:
                with suppress(OSError):
                    self.screen += os.read(self._master, 1 << 16).decode(errors="replace")
        self._seen += found.end()
        return found

    def _plain(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.screen)


@contextmanager
def on_terminal(bench, *arguments):
    master, slave = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "PROMPT_TOOLKIT_NO_CPR": "1"}
    try:
        process = bench.spawn(*arguments, stdin=slave, stdout=slave, stderr=slave, env=environment)
        yield Terminal(master, process)
    finally:
        os.close(slave)
        os.close(master)
