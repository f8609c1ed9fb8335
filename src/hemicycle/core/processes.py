"""This process and its children: its SIGTERM, its garbage collector, and a watchdog that ends a child if it dies.

It must lead a session of its own, in which the program gets no signal from ours.
"""

import ctypes
import gc
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

asked = threading.Event()
_sparing = threading.Event()

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 2
_PR_SET_CHILD_SUBREAPER = 36
_YOUNG_OBJECTS = 20_000
_OLDER_GENERATIONS = (3, 2)
"""At Python's 10 and 10, what a debate leaves in cycles would wait for thousands of debates to be collected."""
_OBJECTS_AT_THE_START = 700_000
_M_ARENA_MAX = -8


def kept(command: list[str]) -> list[str]:
    """The command line that runs this one under a keeper."""
    import psutil

    libraries = os.path.dirname(os.path.dirname(psutil.__file__))
    keeper = [sys.executable, "-I", "-S", __file__, str(os.getpid()), libraries]
    return [*keeper, *command] if os.name == "posix" else command


def keep(parent: int, command: list[str]) -> int:
    import psutil

    if sys.platform == "linux":
        # What the program starts and leaves behind then becomes this process's child, and can be found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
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
        _bury_orphans(program.pid)
    group, family = os.getpid(), psutil.Process().children(recursive=True)
    os.killpg(group, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        program.wait(_GRACE_SECONDS)
    for member in (*family, *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            member.kill()
    # A copy kills what is left in the group, so that this process can first pass on the program's exit status.
    if os.fork() == 0:
        while os.getppid() == group:
            time.sleep(0.005)
        os.killpg(group, signal.SIGKILL)
    status = 1 if program.returncode is None else program.returncode
    return status if status >= 0 else 128 - status


def _bury_orphans(program: int) -> None:
    if sys.platform == "linux":
        with suppress(ChildProcessError):
            while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != program:
                os.waitpid(ended.si_pid, 0)


def collect_less_often() -> None:
    """At Python's 700 objects, collections take a tenth of a start and of a busy server's time.

    The first one waits longer still, since imports make little garbage.
    """

    def after_the_first(phase: str, details: object) -> None:
        gc.set_threshold(_YOUNG_OBJECTS, *_OLDER_GENERATIONS)

    gc.set_threshold(_OBJECTS_AT_THE_START)
    gc.callbacks.append(after_the_first)


def keep_memory_flat() -> None:
    """For a process that lasts. glibc gives each thread its own heap, which stays as large as it ever was."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def spare_everything() -> None:
    """For a process about to end, whose last collections would walk every module for nothing."""
    gc.freeze()


def spare_what_is_loaded() -> None:
    """Modules and schemas stay for good, so a full collection need not walk them."""
    _sparing.set()
    gc.collect()
    gc.freeze()


def spare_more() -> None:
    """After a large import, in a process that spares what is loaded. Walking an SDK stops a server for 0.2 s."""
    if _sparing.is_set():
        spare_what_is_loaded()


if __name__ == "__main__":
    sys.path.append(sys.argv[2])
    sys.exit(keep(int(sys.argv[1]), sys.argv[3:]))
