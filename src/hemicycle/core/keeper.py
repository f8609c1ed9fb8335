"""Runs a program, and ends it if Hemicycle dies without the chance to. A script, for POSIX systems.

It must lead a session of its own, in which the program gets no signal from ours.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 2


def kept(command: list[str]) -> list[str]:
    """The command line that runs this one under a keeper."""
    return [sys.executable, "-I", "-S", __file__, str(os.getpid()), *command] if os.name == "posix" else command


def keep(parent: int, command: list[str]) -> int:
    try:
        program = subprocess.Popen(command)
    except OSError as error:
        print(f"{command[0]} cannot be run: {error.strerror}", file=sys.stderr)
        return 126
    # Only the program may hold the pipes, or its crash would not be seen as their end.
    os.close(0)
    os.close(1)
    # The signal goes to the whole group: the program has it too, and this process must outlive it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while program.poll() is None and os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            program.wait(_POLL_SECONDS)
    group = os.getpid()
    os.killpg(group, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        program.wait(_GRACE_SECONDS)
    # A copy kills what is left, so that this process can first pass on the program's exit status.
    if os.fork() == 0:
        while os.getppid() == group:
            time.sleep(0.005)
        os.killpg(group, signal.SIGKILL)
    return 1 if program.returncode is None else program.returncode


if __name__ == "__main__":
    sys.exit(keep(int(sys.argv[1]), sys.argv[2:]))
