"""The dashboard with 10,000 stored debates of 20 owners, against 1,000: its totals, and its time.

Each store holds copies of five real debates, spread over the month's days and written by the store's own code. Two
real servers are then asked in turn for all that the page loads, and the page itself is timed in Chromium.

    .venv/bin/python -m benchmarks.dashboard
"""

import asyncio
import json
import os
import shutil
import sqlite3
import statistics
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from decimal import Decimal
from pathlib import Path

from playwright.sync_api import sync_playwright

from hemicycle.core.data import now
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch
from tests.loopback.exchange import Act, card
from tests.loopback.server import Loopback
from tests.server.harness import Child, serving_in_child

SIZES = (1000, 10_000)
OWNERS = 20
PANELS = ("ab", "abc", "cd", "bd", "acd")
LOADED = ("counts", "spending", "debates?limit=30", "debates/active?limit=5", "model-health", "uploads", "whoami")
_ROUNDS, _PAGES, _AT_ONCE = 100, 15, 200


def stocked(stack: ExitStack, provider: Loopback, size: int) -> tuple[Child, Path]:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    prices = {model: {"input": 1.37 * rank, "output": 7.3 * rank} for rank, model in enumerate("abcdj", 1)}
    (home / "hemicycle.toml").write_text("\n".join(provider.entry(model, price=prices[model]) for model in prices))
    server = stack.enter_context(serving_in_child(HEMICYCLE_HOME=str(home), HEMICYCLE_CONFIG=""))
    originals = [server.finished(models=list(panel), judge="j", rounds=1) for panel in PANELS]
    asyncio.run(multiply(home, originals, size))
    server.restart()
    return server, home / "hemicycle.db"


async def multiply(home: Path, originals: list[str], size: int) -> None:
    store = Store(home)
    told = [await store.keyed_events(debate_id) for debate_id in originals]

    async def copy(number: int) -> None:
        moment = now().replace(day=1 + number % 29 % now().day)
        own = {"debate_id": str(uuid.uuid4()), "owner": f"owner {number % 61 % (OWNERS - 1)}", "timestamp": moment}
        events = {
            key: event.model_copy(update={name: own[name] for name in own if name in type(event).model_fields})
            for key, event in told[number % len(told)].items()
        }
        start = events.pop("start")
        await store.write(start.debate_id, await store.create(start, Batch()), Batch(events=events))

    for first in range(len(originals), size, _AT_ONCE):
        await asyncio.gather(*map(copy, range(first, min(size, first + _AT_ONCE))))
    await store.database.close()


def check_totals(server: Child, database: Path, size: int) -> Decimal:
    """Against the exact sum of every stored call, and against each debate's own cost."""
    stored: Counter[tuple[str, str]] = Counter()
    with closing(sqlite3.connect(database)) as store:
        calls = "SELECT owner, body FROM events JOIN debates ON id = debate_id WHERE body ->> 'type' = 'call'"
        for owner, body in store.execute(calls):
            call = json.loads(body, parse_float=Decimal)
            for key in (("by_owner", owner), ("by_model", call["model"]), ("by_day", call["timestamp"][:10])):
                stored[key] += call["usage"]["cost_usd"]
        total = sum(
            json.loads(one, parse_float=Decimal)["cost_usd"] for (one,) in store.execute("SELECT summary FROM debates")
        )
    spending = server.get("/admin/api/spending").json()
    shown = {(by, one["name"]): one["cost_usd"] for by in ("by_owner", "by_model", "by_day") for one in spending[by]}
    assert (shown.keys(), len(spending["by_owner"])) == (stored.keys(), OWNERS)
    gap = max(
        abs(spending["total"]["cost_usd"] - float(total)), *(abs(shown[key] - float(stored[key])) for key in shown)
    )
    assert gap < 0.005
    assert server.get("/admin/api/counts").json()["debates"] == size
    print(f"  {size:,} debates cost ${total:,.2f}. The widest gap in {len(shown) + 1} totals is ${gap:.8f}.")
    return total


def request_milliseconds(server: Child, path: str) -> float:
    began = time.perf_counter()
    server.get(f"/admin/api/{path}").raise_for_status()
    return 1000 * (time.perf_counter() - began)


def page_milliseconds(servers: list[Child], totals: list[Decimal]) -> list[float]:
    """From the address to the month's total on screen."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        page, times = browser.new_page(locale="en-US"), [[] for _ in servers]
        page.add_init_script(f"localStorage.setItem('hemicycle.token', {json.dumps(servers[0].admin)})")
        for _ in range(_PAGES):
            for server, total, own in zip(servers, totals, times, strict=True):
                page.goto(f"{server.url}/admin", wait_until="commit")
                shown = "(total) => document.querySelector('dd')?.textContent === total && performance.now()"
                own.append(page.wait_for_function(shown, arg=f"${total:,.2f}").json_value())
    return list(map(statistics.median, times))


def main() -> None:
    os.environ.update(HEMICYCLE_LOOPBACK_ONLY="1", LOOPBACK_KEY="made-up-key")
    with Loopback() as provider, ExitStack() as stack:
        provider.usually = lambda asked: card("Lyon") if asked.model == "c" else Act()
        servers, databases = zip(*(stocked(stack, provider, size) for size in SIZES), strict=True)
        totals = list(map(check_totals, servers, databases, SIZES))
        rows = {}
        for path in LOADED:
            pairs = [[request_milliseconds(server, path) for server in servers] for _ in range(_ROUNDS)]
            rows[path] = list(map(statistics.median, zip(*pairs, strict=True)))
        rows["all of those requests"] = list(map(sum, zip(*rows.values(), strict=True)))
        rows["the page, in Chromium"] = page_milliseconds(list(servers), totals)
        for name, (few, many) in rows.items():
            print(f"  {name:24} {few:7.1f} ms {many:7.1f} ms   {many / few:.2f}")


if __name__ == "__main__":
    main()
