"""One server under many debates at once."""

import asyncio
import json
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import aiohttp
import psutil

from benchmarks import bare, workload
from benchmarks.workload import CALLS, CALLS_ON_THE_PATH, agreeing, processor_seconds, report, stage
from tests.server.harness import Child, serving_in_child
from tests.workbench import Workbench

_MEGABYTE = 10**6
_BURSTS = 5


@contextmanager
def server(seconds: float, processes: int = 1) -> Iterator[tuple[Workbench, Child]]:
    settings = f"[server]\ncapacity = 1000\nprocesses = {processes}\n"
    with stage(lambda asked: agreeing(asked, 0), settings) as bench, serving_in_child() as served:
        # Unlike the bootstrap key, a token is looked up in the store.
        served.admin = served.token("load", ["admin"])
        hold(served, 2 * processes)
        bench.server.usually = lambda asked: agreeing(asked, seconds)
        yield bench, served


def hold(served: Child, count: int, *, over: float = 0.0, tokens: bool = False) -> list[float]:
    """Each debate's seconds from its request to its stored verdict. Each has a viewer, who may want `tokens`."""

    async def one(http: aiohttp.ClientSession, number: int) -> float:
        await asyncio.sleep(over * number / count)
        began, query = time.time(), "?tokens=1" * tokens
        body = {"question": f"{workload.QUESTION} ({number})", **workload.OPTIONS}
        async with http.post(f"/api/v1/debates{query}", json=body) as reply:
            debate_id = (await reply.json())["debate_id"]
        async with http.get(f"/api/v1/debates/{debate_id}/stream{query}") as reply:
            end = json.loads((await reply.read()).splitlines()[-1])
        assert end["status"] == "completed", end
        return datetime.fromisoformat(end["timestamp"]).timestamp() - began

    async def every() -> list[float]:
        unlimited = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(served.url, headers=served.headers(), connector=unlimited) as http:
            return await asyncio.gather(*(one(http, number) for number in range(count)))

    return asyncio.run(every())


def megabytes(served: Child) -> float:
    return float(psutil.Process(served.process.pid).memory_info().rss / _MEGABYTE)


def peak_megabytes(served: Child) -> float:
    """Of the server and its helpers together. Linux only."""
    first = psutil.Process(served.process.pid)
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in (first, *first.children())]
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / _MEGABYTE


def fifty(processes: int) -> None:
    with server(1.0, processes) as (bench, served):
        alone = statistics.median(hold(served, 1)[0] for _ in range(3))
        for tokens, viewer in ((False, "no token viewer"), (True, "each with a token viewer")):
            bench.server.requests.clear()
            before = processor_seconds(served.process.pid)
            times = [seconds for _ in range(_BURSTS) for seconds in hold(served, 50, tokens=tokens)]
            used = processor_seconds(served.process.pid) - before
            assert len(bench.server.requests) == CALLS * len(times)
            slowdown, each = statistics.median(times) / alone, 1000 * used / (CALLS * len(times))
            report(f"50 at once, {viewer}: median time over one alone", slowdown, goal=2 if tokens else 1.5)
            report(f"50 at once, {viewer}: server CPU a call", each, " ms")
            if not tokens and processes == 1:
                least = 1000 * bare.seconds_a_call(f"{bench.server.url}/v1", list(bench.server.requests))
                report("The same requests through pydantic-ai and the SDK alone: CPU a call", least, " ms")


def five_hundred(processes: int) -> None:
    with server(10.0, processes) as (_, served):
        times = hold(served, 500, over=10.0)
        late = statistics.quantiles(times, n=20)[-1] / (10.0 * CALLS_ON_THE_PATH)
        report("500 started within 10 s, with 10 s calls: finished", len(times), goal=500, at_least=True)
        report("500 started within 10 s: p95 over the critical path", late, goal=1.3)
        report("500 started within 10 s: the server's peak memory", peak_megabytes(served), " MB", goal=1000)


def endurance() -> None:
    with server(0.0) as (bench, served):
        sizes = []
        for batch in range(1, 201):
            hold(served, 20)
            bench.server.requests.clear()
            if batch in (10, 50, 100, 200):
                sizes.append(megabytes(served))
                report(f"The server's memory after {20 * batch:,} debates", sizes[-1], " MB")
        report("Memory after 4,000 debates, over that after 200", sizes[-1] / sizes[0], goal=1.05)


def main() -> None:
    for processes in sorted({1, os.cpu_count() or 1}):
        print(f"With processes = {processes}:")
        fifty(processes)
        five_hundred(processes)
    print("With processes = 1, over a long run:")
    endurance()
