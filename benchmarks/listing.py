"""How long a page of the list takes with 10,000 stored debates, against 100.

Two real servers run side by side, each on copies of one real debate with all its events and its journal. They are
asked in turn over HTTP, so that other load on the machine weighs on both alike. One owner has nine debates in ten.

    .venv/bin/python -m benchmarks.listing [--requests N]
"""

import argparse
import os
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from hemicycle.core.debate import DebateSummary
from tests.loopback.server import Loopback
from tests.server.harness import Child, serving_in_child

SIZES = (100, 10_000)
GOAL = 2.0
OWNER = "ada"
_WARM_UP = 20


def stocked(stack: ExitStack, provider: Loopback, size: int) -> tuple[Child, dict[str, str]]:
    """A server with `size` debates, and a token for each kind of caller."""
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    settings = ["[server]\nrequests_per_minute = 1000000", *map(provider.entry, "abcj")]
    (home / "hemicycle.toml").write_text("\n".join(settings))
    server = stack.enter_context(serving_in_child(HEMICYCLE_HOME=str(home), HEMICYCLE_CONFIG=""))
    token = server.token(OWNER)
    assert server.events(server.create(token=token, models=list("abc"), judge="j"))[-1]["status"] == "completed"
    server.terminate()
    multiply(home / "hemicycle.db", size)
    server.start()
    assert server.get("/admin/api/debates").json()["total"] == size
    return server, {"admin": server.admin, "owner": token}


def multiply(database: Path, size: int) -> None:
    with closing(sqlite3.connect(database)) as store, store:
        store.row_factory = sqlite3.Row
        row = dict(store.execute("SELECT * FROM debates").fetchone())
        first = DebateSummary.model_validate_json(row["summary"])
        for number in range(1, size):
            moment = first.created_at - timedelta(minutes=number)
            own = {"id": str(uuid.uuid4()), "owner": OWNER if number % 10 else "another", "created_at": moment}
            summary = first.model_copy(update=own).model_dump_json()
            copy = row | own | {"created_at": f"{moment:%Y-%m-%d %H:%M:%S.%f}", "summary": summary}
            store.execute(f"INSERT INTO debates VALUES ({', '.join(f':{name}' for name in copy)})", copy)
            for table, columns in (("events", "seq, key, body"), ("journal", "key, body")):
                rows = f"SELECT ?, {columns} FROM {table} WHERE debate_id = ?"
                store.execute(f"INSERT INTO {table} (debate_id, {columns}) {rows}", (own["id"], first.id))


def pages(server: Child, token: str, size: int) -> dict[str, dict[str, object]]:
    cursor = server.get("/api/v1/debates", token, params={"limit": size // 4}).json()["next_cursor"]
    return {
        "first page": {},
        "first page of 20": {"limit": 20},
        "a quarter of the way": {"cursor": cursor},
        "?status=completed": {"status": "completed"},
        "?q=capital": {"q": "capital"},
    }


def milliseconds(server: Child, token: str, query: dict[str, object]) -> float:
    began = time.perf_counter()
    reply = server.get("/admin/api/debates", token, params=query)
    taken = time.perf_counter() - began
    assert len(reply.json()["debates"]) == query.get("limit", 50)
    return taken * 1000


def compare(servers: list[tuple[Child, dict[str, str]]], caller: str, requests: int) -> dict[str, float]:
    asked = [
        (one, tokens[caller], pages(one, tokens[caller], n)) for (one, tokens), n in zip(servers, SIZES, strict=True)
    ]
    ratios = {}
    for page in asked[0][2]:
        pairs = [
            [milliseconds(server, token, queries[page]) for server, token, queries in asked]
            for _ in range(_WARM_UP + requests)
        ]
        few, many = map(statistics.median, zip(*pairs[_WARM_UP:], strict=True))
        ratios[page] = many / few
        print(f"{caller:6} {page:22} {few:6.1f} ms {many:6.1f} ms   {many / few:.2f}", flush=True)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=100)
    requests = parser.parse_args().requests
    os.environ.update(HEMICYCLE_LOOPBACK_ONLY="1", LOOPBACK_KEY="made-up-key")
    with Loopback() as provider, ExitStack() as stack:
        servers = [stocked(stack, provider, size) for size in SIZES]
        print(f"Medians of {requests} requests with {SIZES[0]:,} and {SIZES[1]:,} debates. The goal is {GOAL} times.")
        found = [compare(servers, caller, requests) for caller in ("admin", "owner")]
    return int(any(ratio > GOAL for ratios in found for ratio in ratios.values()))


if __name__ == "__main__":
    sys.exit(main())
