"""A batch of 10,000 rows, polled by two seats and a third where they differ: its time, its memory, and two kills."""

import csv
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.workload import prose, report, stage
from tests.engine.cluster import servers
from tests.engine.cluster.crew import Crew
from tests.loopback.exchange import Act, Asked
from tests.workbench import Workbench

ROWS, AT_ONCE = 10_000, 100
SETTINGS = '[defaults]\nmodels = ["a", "b", "c"]\nspending_limit = 100\n[cluster]\nheartbeat_seconds = 20\n'


def number_in(asked: Asked) -> int:
    return int(re.findall(r"Ticket (\d+)", asked.last)[-1])


def labelling(asked: Asked, seconds: float) -> Act:
    """Even rows are "yes". On every tenth, b says otherwise."""
    number = number_in(asked)
    answer = "yes" if (number % 2 == 0) != (asked.model == "b" and number % 10 == 0) else "no"
    return Act({"answer": answer, "analysis": prose(400)}, delay=seconds)


def begin(bench: Workbench, rows: int) -> "subprocess.Popen[str]":
    if not (table := bench.home / "tickets.csv").exists():
        table.write_text("id,body\n" + "".join(f"{n},Ticket {n}: {prose(400)}\n" for n in range(1, rows + 1)))
    flags = ("--choices", "yes,no", "--concurrency", AT_ONCE, "-o", bench.home / "out.csv")
    return bench.spawn("batch", table, "Is this about billing? {body}", *flags, stderr=subprocess.DEVNULL)


def to_the_end(bench: Workbench, rows: int) -> tuple[float, float]:
    """Its seconds, and the most memory that its processes held together, in MB."""
    began, child, peak = time.monotonic(), begin(bench, rows), 0
    while child.poll() is None:
        with suppress(psutil.Error):
            family = [own := psutil.Process(child.pid), *own.children()]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.5)
    seconds = time.monotonic() - began
    with Path(bench.home, "out.csv").open() as written:
        got = [(row["id"], row["answer"]) for row in csv.DictReader(written)]
    assert got == [(str(n), "no" if n % 2 else "yes") for n in range(1, rows + 1)], "the rows are not all right"
    return seconds, peak / 2**20


def repeated(bench: Workbench) -> int:
    assert bench.sql("SELECT status, count(*) FROM debates GROUP BY 1") == [("completed", ROWS)]
    return sum(times - 1 for times in Counter((number_in(one), one.model) for one in bench.server.requests).values())


def in_flight(bench: Workbench) -> int:
    """The requests that a killed process had noted as sent, and whose replies it never stored."""
    sent, replies = (
        bench.sql("SELECT count(*) FROM journal WHERE key LIKE ?", like)[0][0] for like in ("%/sent/%", "%/request/_")
    )
    return int(sent - replies)


def main() -> None:
    with stage(lambda asked: labelling(asked, 1.0), SETTINGS) as bench:
        _, fewer = to_the_end(bench, ROWS // 10)
    with stage(lambda asked: labelling(asked, 1.0), SETTINGS) as bench:
        seconds, memory = to_the_end(bench, ROWS)
        # The first two seats speak at once, and the third after them.
        providers = (ROWS + len(bench.server.to("c"))) / AT_ONCE
        report("Calls of 1 s, 100 rows at once, from start to exit", seconds, " s")
        report("Over the providers' own time", seconds / providers, "x", 1.5)
        report("Memory at 10,000 rows", memory, " MB")
        report("Over that at 1,000", memory / fewer, "x", 1.3)
        report("The same command again, which calls nothing", to_the_end(bench, ROWS)[0], " s")
        assert not repeated(bench)
    with stage(lambda asked: labelling(asked, 0.2), SETTINGS) as bench:
        for calls in (6000, 14_000):
            child = begin(bench, ROWS)
            bench.server.wait_for(calls, 600)
            child.kill()
            child.wait()
        to_the_end(bench, ROWS)
        report("Killed twice: calls repeated, against those in flight", repeated(bench), "", in_flight(bench))


def on_a_cluster() -> None:
    with stage(lambda asked: labelling(asked, 0.2), SETTINGS) as bench, ExitStack() as stack:
        for kind in (servers.Postgres, servers.Redis, servers.Temporal):
            os.environ.update(stack.enter_context(kind()).fresh())
        crew = stack.enter_context(Crew(bench.home / "hemicycle.toml"))
        server, doomed, _ = crew.server(), crew.worker(), crew.worker()
        crew.start()
        os.environ.update(HEMICYCLE_URL=server.url, HEMICYCLE_TOKEN=server.admin)
        began, child = time.monotonic(), begin(bench, ROWS)
        bench.server.wait_for(6000, 1200)
        doomed.kill()
        assert child.wait() == 0
        report("A server and two workers, one of them killed", time.monotonic() - began, " s")
        to_the_end(bench, ROWS)
        report("Calls repeated, against those in flight", repeated(bench), "", in_flight(bench))


if __name__ == "__main__":
    on_a_cluster() if sys.argv[1:] == ["--cluster"] else main()
