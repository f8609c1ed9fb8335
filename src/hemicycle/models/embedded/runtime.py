"""Serves local models on loopback ports, each by llama.cpp in a child process, within the memory and the cores."""

import asyncio
import json
import math
import os
import re
import secrets
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

import psutil

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded.weights import Header, in_words, locate, on_hub, read_header

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# Limit, usage and the line of memory.stat that counts reclaimable file cache, in cgroup versions 2 and 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)

# The interpreter, the vocabulary and llama.cpp's work buffers.
_OVERHEAD = 300_000_000
# Left to the user's other programs before a second model is kept.
_HEADROOM = 1_000_000_000
_BYTES_PER_CACHED_VALUE = 2

_CHILD = Path(__file__).with_name("child.py")
_LOAD_TIMEOUT = 300
# A list of what to pass, not of what to hide: provider keys go by any name.
_INHERITED = re.compile(
    r"PATH|HOME|USERPROFILE|APPDATA|LOCALAPPDATA|SYSTEMROOT|TMPDIR|TEMP|TMP|LANG|LC_\w+|PYTHON(PATH|HOME|USERBASE)"
    r"|(LD|DYLD)_LIBRARY_PATH|(CUDA|HIP)_VISIBLE_DEVICES|(GGML|OMP|GOMP)_\w+"
)
_TUNING = {
    # By default a waiting thread spins for so long that one other busy program makes generation four times slower.
    "GOMP_SPINCOUNT": "1000",
    # Each token reads all the weights, which is faster from huge pages. Only glibc 2.35 and later act on this.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
_LOGGED_ERROR = re.compile(r"[\d.]+ E (.+)")


@dataclass(frozen=True)
class Memory:
    total: int
    available: int


def measure_memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> Memory:
    system = psutil.virtual_memory()
    total, available = system.total, system.available
    for folder in _groups("memory", cgroups, membership):
        for limit_file, usage_file, cache_lines in _MEMORY_FILES:
            limit, usage = _numbers(folder / limit_file), _numbers(folder / usage_file)
            if limit and usage:
                words = _text(folder / "memory.stat").split()
                cache = sum(int(words[words.index(line) + 1]) for line in cache_lines if line in words)
                total = min(total, limit[0])
                available = min(available, max(0, limit[0] - usage[0] + cache))
    return Memory(total, available)


def count_cores(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """Physical cores within reach. llama.cpp's threads wait for each other, so one too many slows them all."""
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    for folder in _groups("cpu", cgroups, membership):
        match _numbers(folder / "cpu.max", folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"):
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def _groups(controller: str, cgroups: Path, membership: Path) -> Iterator[Path]:
    """This process's control group and those above it, since any of them may set the limit."""
    for line in _text(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (cgroups / controllers / part for part in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in these files, without the "max" or "-1" that stands for no limit."""
    return [int(word) for file in files for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def least_footprint(file_size: int) -> int:
    """Bytes that a model takes before any context, which is all that is known before it is downloaded."""
    return file_size + _OVERHEAD


def footprint(header: Header, context_window: int) -> int:
    """Bytes that a loaded model takes."""
    return least_footprint(header.file_size) + header.cached_values_per_token * context_window * _BYTES_PER_CACHED_VALUE


def how_many_to_unload(needed: int, loaded: Sequence[int], available: int) -> int:
    """How many of the `loaded` footprints, counted from the first, must go to make room for `needed` bytes."""
    for count, size in enumerate(loaded):
        if available >= needed + _HEADROOM:
            return count
        available += size
    return len(loaded)


@dataclass(eq=False)
class _Ticket:
    model: object
    slots: int
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class Turns:
    """One model at a time, since it uses every core. First come, first served.

    A model with several slots also takes later calls while it is busy, as they share each reading of its weights.
    """

    def __init__(self) -> None:
        self._tickets: list[_Ticket] = []

    @asynccontextmanager
    async def of(self, model: object, slots: int) -> AsyncIterator[None]:
        ticket = _Ticket(model, slots)
        self._tickets.append(ticket)
        try:
            self._admit()
            await ticket.admitted.wait()
            yield
        finally:
            self._tickets.remove(ticket)
            self._admit()

    def _admit(self) -> None:
        active = [ticket for ticket in self._tickets if ticket.admitted.is_set()]
        for ticket in self._tickets:
            if ticket not in active and (
                not active or (ticket.model == active[0].model and len(active) < ticket.slots)
            ):
                ticket.admitted.set()
                active.append(ticket)


class ServerProcess:
    """Starts loading at once; `wait_until_ready` gives the address."""

    def __init__(self, source: str, path: Path, context_window: int, slots: int = 1) -> None:
        self.source = source
        self.context_window = context_window
        self.slots = slots
        self.api_key = secrets.token_urlsafe(32)
        self.address = ""
        self._log: deque[str] = deque(maxlen=50)
        self._process = _spawn(source)
        self._log_reader = threading.Thread(target=self._keep_log, daemon=True)
        self._log_reader.start()
        order = {
            "path": str(path.absolute()),
            "api_key": self.api_key,
            "context_window": context_window,
            "slots": slots,
            "threads": count_cores(),
        }
        # A child that is already dead is reported, with its log, by wait_until_ready.
        with suppress(OSError):
            cast(IO[bytes], self._process.stdin).write(json.dumps(order).encode() + b"\n")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def wait_until_ready(self) -> None:
        try:
            self.address = await asyncio.wait_for(asyncio.to_thread(self._read_address), _LOAD_TIMEOUT)
        except TimeoutError:
            raise LocalModelError(
                f"{self.source} did not load within {_LOAD_TIMEOUT} s. Free some memory or choose a smaller model."
            ) from None
        if not self.address:
            raise LocalModelError(await asyncio.to_thread(self._explain_failure))

    def kill(self) -> None:
        """The server holds nothing worth saving, and a polite stop would wait for the generation to end."""
        self._process.kill()

    async def wait_until_gone(self) -> None:
        """Return once the process has ended and its memory is free."""
        await asyncio.to_thread(self._log_reader.join)

    def _read_address(self) -> str:
        with cast(IO[bytes], self._process.stdout) as pipe:
            return pipe.readline().decode().strip()

    def _keep_log(self) -> None:
        """Runs for as long as the child does, then reaps it, whether it was stopped or crashed."""
        with cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stderr) as log:
            for line in log:
                self._log.append(" ".join(line.decode(errors="replace").split()))
            self._process.wait()

    def _explain_failure(self) -> str:
        self._log_reader.join()
        failed = f"Could not load {self.source}"
        if self._process.returncode == -signal.SIGILL:
            return f"{failed}: this processor lacks instructions that xllamacpp needs. Build xllamacpp from source."
        if self._process.returncode == -9:
            return f"{failed}: its process was killed, probably for lack of memory. Free some or use a smaller model."
        lines = [line for line in self._log if line]
        if lines and lines[-1].startswith(("ImportError", "ModuleNotFoundError")):
            # The Linux wheel links to the system's OpenMP library, which slim container images leave out.
            remedy = "Install it (libgomp1 on Debian and Ubuntu)" if "libgomp" in lines[-1] else "Reinstall xllamacpp"
            return f"{failed}: {lines[-1][:300].rstrip('.')}. {remedy}."
        errors = [match[1] for line in lines if (match := _LOGGED_ERROR.fullmatch(line))]
        # llama.cpp's first error is the cause, and the later ones its consequences; a traceback ends with its cause.
        cause = (errors[:1] or lines[-1:] or [f"exit status {self._process.returncode}"])[0]
        return f"{failed}: {cause[:300].rstrip('.')}. Delete the file and fetch it again, or choose another model."


def _spawn(source: str) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            # -P keeps the modules beside child.py from shadowing others of the same name.
            [sys.executable, "-P", str(_CHILD)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=_TUNING | {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
            # Ctrl-C is for the parent alone: a new session on POSIX, a new group on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError as error:
        raise LocalModelError(
            f"Could not start a process for {source}: {error.strerror}. Close other programs and try again."
        ) from error


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-style API. `base_url` ends in /v1."""

    base_url: str
    api_key: str = field(repr=False)


@dataclass(frozen=True)
class _Loaded:
    server: ServerProcess
    footprint: int


class Runtime:
    """The loaded models of one event loop. It starts nothing until the first call, and cannot be used once closed."""

    def __init__(self) -> None:
        self._turns = Turns()
        self._loading = asyncio.Lock()
        self._loaded: dict[str, _Loaded] = {}  # Least recently used first.
        self._closed = False

    @asynccontextmanager
    async def serve(self, source: str, context_window: int, slots: int = 1) -> AsyncIterator[Endpoint]:
        """Wait for a turn, load the model if need be, and lend its endpoint for one call. Never downloads."""
        async with self._turns.of((source, context_window, slots), slots):
            async with self._loading:
                self._refuse_if_closed()
                server = await self._reuse(source, context_window, slots) or await self._load(
                    source, context_window, slots
                )
            yield Endpoint(f"{server.address}/v1", server.api_key)

    async def close(self) -> None:
        """Stop every model at once. A call in progress loses its connection; waiting calls raise LocalModelError."""
        self._closed = True
        await self._unload(*self._loaded)

    async def _reuse(self, source: str, context_window: int, slots: int) -> ServerProcess | None:
        loaded = self._loaded.get(source)
        if loaded is None:
            return None
        if not loaded.server.alive or loaded.server.context_window < context_window or loaded.server.slots < slots:
            await self._unload(source)
            return None
        self._loaded[source] = self._loaded.pop(source)
        return loaded.server

    async def _load(self, source: str, context_window: int, slots: int) -> ServerProcess:
        path = locate(source)
        if path is None:
            raise LocalModelError(_missing(source))
        needed = footprint(await asyncio.to_thread(read_header, path, source), context_window * slots)
        await self._make_room(source, needed)
        self._refuse_if_closed()
        server = ServerProcess(source, path, context_window, slots)
        # Listed before it is ready, so that close() can stop a load.
        self._loaded[source] = _Loaded(server, needed)
        try:
            await server.wait_until_ready()
        except BaseException as error:
            await self._unload(source)
            if isinstance(error, LocalModelError):
                self._refuse_if_closed()
            raise
        return server

    async def _make_room(self, source: str, needed: int) -> None:
        await self._unload(*(name for name, loaded in self._loaded.items() if not loaded.server.alive))
        memory = measure_memory()
        if needed > memory.total:
            raise LocalModelError(
                f"{source} needs {in_words(needed)} of memory and this machine has {in_words(memory.total)}. "
                "Choose a smaller model or a smaller context window or `max_concurrency`."
            )
        count = how_many_to_unload(needed, [loaded.footprint for loaded in self._loaded.values()], memory.available)
        await self._unload(*list(self._loaded)[:count])

    async def _unload(self, *sources: str) -> None:
        servers = [self._loaded.pop(source).server for source in sources if source in self._loaded]
        # All are killed before the first await, so that a cancellation leaves none running.
        for server in servers:
            server.kill()
        for server in servers:
            await server.wait_until_gone()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise LocalModelError("The embedded models were shut down. Resume the debate to go on.")


def _missing(source: str) -> str:
    if on_hub(source) is None:
        return f"There is no model file at {source}. Correct the path, or fetch a model with `hemicycle models pull`."
    return f"The model {source} is not downloaded. Fetch it with `hemicycle models pull`."
