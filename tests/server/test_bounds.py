"""What keeps one caller from taking the whole server."""

import asyncio
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from hemicycle.archives import json_files
from hemicycle.client.client import Client
from hemicycle.core import concurrency
from hemicycle.core.data import now
from hemicycle.core.errors import InputError
from hemicycle.server.limits import MOST_VALUES, SMALL_BYTES, has_more_values
from hemicycle.store import database, sqlite
from tests.loopback.exchange import Act
from tests.server.harness import PATIENCE, refused, serving, until
from tests.server.test_limits import JSON, unfinished_post
from tests.workbench import QUESTION

TAKE_FILES = [
    "/api/v1/debates",
    "/admin/api/debates/estimate",
    "/api/v1/debates/import",
    "/mcp",
    "/v1/chat/completions",
]


def test_only_writers_send_large_bodies_and_only_where_files_go(served):
    large = {"Content-Length": str(SMALL_BYTES + 1)}
    reader = served.headers(served.token("ada", ["read"]))
    assert {unfinished_post(served, path, large | reader)[0] for path in TAKE_FILES} == {403}
    assert {unfinished_post(served, path, large)[0] for path in ("/admin/api/tokens", "/api/v1/debates/0/answer")} == {
        413
    }


def test_too_many_values_are_refused_but_not_a_long_string(served):
    junk = b"[" + b"[]," * MOST_VALUES + b"[]]"
    for path in TAKE_FILES:
        assert refused(served.request("POST", path, headers=JSON, content=junk), 413, "too_large", "500,000")
    body = {"question": QUESTION, "attachments": [{"name": "a.csv", "text": '"a",[{,\\\n' * (MOST_VALUES // 3)}]}
    assert served.post("/api/v1/debates/estimate", body).status_code == 200


@pytest.mark.parametrize(
    ("body", "over"),
    [
        (json.dumps(['",[{\\' * 50] * 9).encode(), False),
        (json.dumps(["\\", *[0] * 10]).encode(), True),
        (json.dumps(["\u2200", *[0] * 10], ensure_ascii=False).encode("utf-16"), True),
        (b'{"open\n' + b"[]," * 10, True),
        (b'""' * 50, True),
        (b"\n" * 50, True),
    ],
)
def test_values_are_counted_outside_strings(body, over):
    assert has_more_values(body, 10) is over


def test_an_import_stops_reading_at_its_second_value(monkeypatch):
    values = iter([(1, {})] * 10)
    monkeypatch.setattr(json_files, "_values", lambda text: values)
    with pytest.raises(InputError, match="several"):
        json_files.only_debate(b"")
    assert len(list(values)) == 8


def test_a_token_is_checked_while_the_default_threads_are_busy(served):
    free = threading.Event()

    async def occupy():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, free.wait)

    served.call(occupy())
    try:
        assert served.get("/admin/api/whoami").status_code == 200
    finally:
        free.set()


def test_imports_and_exports_wait_their_turn(served):
    path = f"/api/v1/debates/{served.finished()}"

    async def take_all():
        turns = concurrency.heavy_work()
        for _ in range(concurrency.AT_ONCE):
            await turns.acquire()
        return turns

    async def give_one():
        turns.release()

    turns = served.call(take_all())
    with ThreadPoolExecutor(2) as pool:
        replies = [
            pool.submit(served.get, f"{path}/export"),
            pool.submit(served.post, "/api/v1/debates/import", served.get(path).json()),
        ]
        until(lambda: len(turns._waiters or ()) == 2)
        served.call(give_one())
        assert [reply.result(PATIENCE).status_code for reply in replies] == [200, 200]


def test_an_import_is_bounded(served):
    real = served.get(f"/api/v1/debates/{served.finished()}").json()

    def with_persona(characters):
        members = [member | {"persona_description": "x" * characters} for member in real["participants"]]
        return {"participants": members, "opening_turns": real["opening_turns"][:1] * 400}

    for change, words in [
        (with_persona(100_000), "20,000"),
        (with_persona(19_000), "to store"),
        ({"warnings": [{"code": "x", "message": ""}] * 5001}, "5,001 warnings"),
        ({"created_at": "2999-01-01T00:00:00Z"}, "future"),
    ]:
        assert refused(served.post("/api/v1/debates/import", real | change), 400, "input", words)
    fair = real | with_persona(2000) | {"created_at": (now() + timedelta(hours=14)).isoformat()}
    assert served.post("/api/v1/debates/import", fair, served.token("ada")).status_code == 200


def test_an_option_misplaced_in_config_is_refused(served):
    body = {"question": QUESTION, "config": {"budget": 0.01, "private": True}}
    assert refused(served.post("/api/v1/debates", body), 400, "input", "`config`", "`budget`, `private`", "top level")
    body["config"] = {"mode": None, "unknown": 1}
    assert served.post("/api/v1/debates/estimate", body).status_code == 200


@pytest.mark.parametrize("again", [0.01, 3600])
def test_a_reader_puts_the_scrub_off_until_later_or_the_close(bench, monkeypatch, again):
    monkeypatch.setattr(database, "_SCRUB_AGAIN_SECONDS", again)
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 2 * PATIENCE)
    log = bench.home / "hemicycle.db-wal"
    with serving() as served, closing(sqlite3.connect(bench.home / "hemicycle.db", isolation_level=None)) as outsider:
        debate_id = served.finished("Is the safe behind the painting?")
        outsider.execute("BEGIN")
        outsider.execute("SELECT count(*) FROM events").fetchall()
        assert served.request("DELETE", f"/api/v1/debates/{debate_id}").status_code == 200
        assert b"behind the painting" in log.read_bytes()
        outsider.execute("ROLLBACK")
        if again > PATIENCE:
            served.stop()
        until(lambda: b"behind the painting" not in log.read_bytes())


def test_whoami_gives_the_budget_and_the_spending(served, bench, monkeypatch):
    token = served.token("ada", monthly_budget_usd=5)
    served.finished(token=token)
    monkeypatch.setenv("HEMICYCLE_URL", served.url)
    monkeypatch.setenv("HEMICYCLE_TOKEN", token)

    async def ask():
        async with Client() as client:
            return await client.whoami()

    me = asyncio.run(ask())
    assert 0 < me.spent_this_month_usd < me.monthly_budget_usd == 5
    assert bench.run("whoami", "--json").json["monthly_budget_usd"] == 5
    assert all(words in bench.run("whoami").out for words in ("$5.00", "Spent this month"))


def test_an_owners_open_streams_are_capped(bench, server):
    bench.configure("[server]\nstreams_per_owner = 1")
    server.usually = lambda asked: Act(delay=600)
    chat = {"model": "hemicycle/debate", "messages": [{"role": "user", "content": QUESTION}]}
    with serving() as served:
        ada, bob = served.token("ada"), served.token("bob")
        hers, his = served.create(token=ada), served.create(token=bob)
        with served.watching(hers, ada), served.watching(his, bob), served.watching(hers), served.watching(hers):
            assert refused(served.get(f"/api/v1/debates/{hers}/stream", ada), 429, "limit", "1 streams open")
            assert refused(served.post("/v1/chat/completions", chat, ada), 429, "limit", "1 streams open")
        until(lambda: not served.app.state.open_streams.total())
        assert served.events(hers, ada, until="debate_start")
