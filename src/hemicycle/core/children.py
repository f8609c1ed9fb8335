"""A child process that runs one of our modules, and the messages between it and its parent: pickles, through pipes."""

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from hemicycle.core import processes
from hemicycle.core.concurrency import in_background

_LENGTH_BYTES = 4


class Child:
    """The parent's end."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._process, self._to, self._from = process, process.stdin, process.stdout

    def send(self, message: object) -> None:
        if not self._to.is_closing():
            self._to.write(pickle.dumps(message))

    async def messages(self) -> AsyncIterator[Any]:
        """They end when the child does."""
        with suppress(asyncio.IncompleteReadError):
            while True:
                length = int.from_bytes(await self._from.readexactly(_LENGTH_BYTES))
                yield pickle.loads(await self._from.readexactly(length))

    def ask_to_end(self) -> None:
        self._to.close()

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()


@asynccontextmanager
async def child_running(module: str, *arguments: str) -> AsyncIterator[Child]:
    """The child ends when its input does, so it never outlives this process, however that dies."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module, *arguments),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    child = Child(process)
    try:
        yield child
    finally:
        child.ask_to_end()
        await process.wait()


class Parent:
    """The child's end. It takes over standard input and output, and leaves signals to the parent."""

    def __init__(self) -> None:
        self._to = open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(2, 1)
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                # Not SIG_IGN, which the programs that it starts would inherit.
                signal.signal(getattr(signal, name), lambda *_: None)
        processes.collect_less_often()

    def send(self, message: object) -> None:
        raw = pickle.dumps(message)
        with suppress(OSError):
            self._to.write(len(raw).to_bytes(_LENGTH_BYTES) + raw)
            self._to.flush()

    def receive(self) -> Any:
        return pickle.load(sys.stdin.buffer)

    async def listen(self, handle: Callable[[Any], None]) -> None:
        """Hand each message to the event loop, until the parent closes the pipe or dies."""
        loop = asyncio.get_running_loop()

        def read() -> None:
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    loop.call_soon_threadsafe(handle, self.receive())

        await in_background(read)

    def close(self) -> None:
        with suppress(OSError):
            self._to.close()
