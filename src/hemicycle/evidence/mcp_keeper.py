"""Runs an MCP server, and ends it if Hemicycle dies without the chance to. A script, for POSIX systems.

A server should end when its input closes, but not all do, and in a session of its own it gets no signal from ours.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 2


def keep(parent: int, command: list[str]) -> None:
    server = subprocess.Popen(command)
    # Only the server may hold the pipes, or its crash would not be seen as their end.
    os.close(0)
    os.close(1)
    # The signal goes to the whole group: the server has it too, and this process must outlive it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while server.poll() is None and os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
    # The SDK made this process the leader of a new group, which holds only the server and what it started.
    os.killpg(os.getpid(), signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        server.wait(_GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2:])
