"""Debates a second against the number of workers, and what one debate costs in processor time, rows and bytes.

.venv/bin/python -m benchmarks.cluster
"""

import argparse
import os
import time
from contextlib import ExitStack

from benchmarks.workload import CALLS, OPTIONS, agreeing, processor_seconds, stage
from tests.engine.cluster import servers
from tests.engine.cluster.crew import Crew
from tests.workbench import Workbench

_TABLES = ("debates", "events", "journal")


def hold(bench: Workbench, crew: Crew, count: int) -> float:
    """Seconds from the first request to the last verdict."""
    began = time.monotonic()
    for number in range(count):
        crew.members[0].create(f"Question {number}: which?", **OPTIONS)
    while bench.sql("SELECT count(*) FROM debates WHERE status IN ('created', 'running')")[0][0]:
        time.sleep(0.25)
    assert bench.sql("SELECT DISTINCT status FROM debates") == [("completed",)]
    return time.monotonic() - began


def measure(bench: Workbench, shared: dict[str, servers.Server], workers: int, capacity: int, count: int) -> None:
    for service in shared.values():
        os.environ.update(service.fresh())
    bench.configure(f"[server]\ncapacity = {capacity}\n", **{model: {"max_concurrency": 1000} for model in "abcdej"})
    with Crew(bench.home / "hemicycle.toml") as crew:
        server, hands = crew.server(), [crew.worker() for _ in range(workers)]
        crew.start()
        hold(bench, crew, 2 * workers)
        pids = {"server": [server.process.pid], "workers": [worker.process.pid for worker in hands]}
        pids |= {name: [service.process.pid] for name, service in shared.items()}
        before, calls = {name: processor_seconds(*some) for name, some in pids.items()}, len(bench.server.requests)
        seconds = hold(bench, crew, count)
        used = {name: 1000 * (processor_seconds(*some) - before[name]) / count for name, some in pids.items()}
        assert len(bench.server.requests) - calls == CALLS * count
    print(f"{workers} x {capacity} places: {count / seconds:.2f} debates/s; ms of CPU a debate:", end=" ")
    print(", ".join(f"{name} {milliseconds:.0f}" for name, milliseconds in used.items()), flush=True)


def report_sizes(bench: Workbench, archive: servers.Seaweed) -> None:
    ((count,),) = bench.sql("SELECT count(*) FROM debates")
    for table in _TABLES:
        ((rows, size),) = bench.sql(f"SELECT count(*), pg_total_relation_size('{table}') FROM {table}")
        print(f"{table}: {rows / count:.1f} rows and {size / count / 1000:.1f} kB a debate, indexes included")
    print(f"archive: {len(archive.bucket.get(next(archive.bucket.keys('')), 10**7)) / 1000:.1f} kB a debate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debates", type=int, default=200, help="in the runs that the processor limits")
    count = parser.parse_args().debates
    servers.Postgres.durable = True
    kinds = (servers.Postgres, servers.Temporal, servers.Redis, servers.Seaweed)
    with ExitStack() as stack:
        bench = stack.enter_context(stage(agreeing))
        shared = {kind.__name__: stack.enter_context(kind()) for kind in kinds}
        print("Limited by the workers' places:")
        for workers in (1, 2, 4):
            measure(bench, shared, workers, 2, 8 * workers)
        print("Limited by the processor:")
        for workers in (1, 2):
            measure(bench, shared, workers, 100, count)
        report_sizes(bench, shared["Seaweed"])


if __name__ == "__main__":
    main()
