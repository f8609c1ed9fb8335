"""The memory and cores that this process may use, a container's limits included."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# Limit, usage and the line of memory.stat that counts reclaimable file cache, in cgroup versions 2 and 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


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
