"""Each shared service by itself."""

import asyncio
import json
import os
import threading

import pytest

from hemicycle import Chamber, InputError, ScriptedModel, StorageError
from hemicycle.core.access import TokenRequest
from hemicycle.core.events import WarningRaised
from hemicycle.core.source import Document
from hemicycle.engine.runners import temporal as runner
from hemicycle.engine.runners.temporal import Work
from hemicycle.server.host import Host
from hemicycle.store import appending
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch, Epoch, Spend, this_month
from hemicycle.store.redis import Link
from hemicycle.tools.search import SharedCache
from tests.loopback.exchange import Act
from tests.server.harness import serving, until
from tests.workbench import QUESTION, AsCaller

pytestmark = pytest.mark.cluster


async def test_replicas_number_events_without_gaps_and_never_reserve_the_same_dollar(bench, postgres, server):
    server.usually = lambda asked: Act(delay=60)
    async with Host() as host:
        made = await host.tokens.create(TokenRequest(client_name="ann", monthly_budget_usd=10))
        ann = AsCaller(host, await host.authenticate(made.raw_token))
        debates = [await ann.create(QUESTION) for _ in range(2)]
        await asyncio.to_thread(server.wait_for, 4)
    stores = [Store(bench.home, os.environ["HEMICYCLE_DATABASE_URL"]) for _ in range(3)]

    def reserve(n):
        note = WarningRaised(code="x", message=str(n))
        batch = Batch({str(n): note}, {str(n): note}, Spend(this_month(), 1.0, reserving=True))
        return stores[n % 3].write(debates[n % 2].id, Epoch(1), batch)

    outcomes = await asyncio.gather(*map(reserve, range(30)), return_exceptions=True)
    assert outcomes.count(None) == 9
    # As after a commit whose confirmation was lost.
    await reserve(outcomes.index(None))
    assert 9 < bench.sql("SELECT usd FROM spending")[0][0] < 10
    for debate in debates:
        assert [event["seq"] for event in bench.events(debate.id)] == list(range(1, len(bench.events(debate.id)) + 1))
    for store in stores:
        await store.database.close()


async def test_a_reply_that_comes_while_postgres_is_down_is_kept(bench, postgres, server):
    server.usually = lambda asked: Act(delay=0.5 * (asked.round == 0))
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION)
        await asyncio.to_thread(server.wait_for, 2)
        await asyncio.to_thread(postgres.stop)
        await asyncio.sleep(1)
        await asyncio.to_thread(postgres.start)
        assert ((await chamber.wait(debate.id)).status, len(server.requests)) == ("completed", 5)


async def test_a_frozen_writer_cannot_hold_its_rows_for_ever(bench, postgres):
    store = Store(bench.home, os.environ["HEMICYCLE_DATABASE_URL"])
    ask = "SHOW idle_in_transaction_session_timeout"
    assert await store.database.write(lambda connection: connection.exec_driver_sql(ask).scalar()) == "10s"
    await store.database.close()


async def test_two_machines_on_one_database_need_temporal(bench, postgres, tmp_path):
    async with Host(), Host():
        with pytest.raises(StorageError, match="HEMICYCLE_TEMPORAL_ADDRESS"):
            await Host(home=tmp_path).__aenter__()
        async with Chamber(home=tmp_path, config=bench.home / "hemicycle.toml") as command:
            with pytest.raises(StorageError, match="HEMICYCLE_TEMPORAL_ADDRESS"):
                await command.create(QUESTION)
            assert (await command.list()).debates == []
        assert (await bench.debate()).status == "completed"


async def test_another_processs_reservations_do_not_count_against_a_new_debate(bench, postgres, server):
    replies = threading.Event()
    server.usually = lambda asked: Act(held_until=replies)
    async with Host() as first, Host() as second:
        made = await first.tokens.create(TokenRequest(client_name="ann", monthly_budget_usd=0.25))
        here, there = [AsCaller(host, await host.authenticate(made.raw_token)) for host in (first, second)]
        debates = [await here.create(QUESTION) for _ in range(5)]
        await asyncio.to_thread(server.wait_for, 4)
        assert (await there.allowance()).spent == pytest.approx(0)
        debates += [await there.create(QUESTION) for _ in range(5)]
        replies.set()
        ended = [await here.wait(debate.id) for debate in debates]
        assert {debate.stop_reason for debate in ended} == {"unanimous"}
        assert (await there.allowance()).spent == pytest.approx(sum(debate.usage.cost_usd for debate in ended))


async def test_a_program_is_told_what_no_worker_will_run(bench, postgres, temporal, monkeypatch, caplog):
    monkeypatch.setattr(runner, "_GRACE_SECONDS", 0)
    bench.configure('[cluster]\ntask_queue = "unserved"\n')
    async with Chamber() as chamber:
        with pytest.raises(InputError, match="HEMICYCLE_TEMPORAL_ADDRESS"):
            await chamber.create(QUESTION, models=[ScriptedModel(name, [{"answer": "yes"}]) for name in ("x", "y")])
        assert (await chamber.list()).debates == []
        waiting = asyncio.create_task(chamber.wait((await chamber.create(QUESTION)).id))
        await asyncio.to_thread(until, lambda: "hemicycle worker" in caplog.text)
        waiting.cancel()


async def test_a_worker_waits_for_the_store_within_one_attempt(bench, postgres, server, monkeypatch):
    monkeypatch.setattr("hemicycle.store.postgres.PATIENCE_SECONDS", 0)
    server.usually = lambda asked: Act(delay=60)
    async with Chamber() as chamber:
        debate, engine = await chamber.create(QUESTION), chamber._service.resources
        await asyncio.to_thread(server.wait_for, 2)
        await asyncio.to_thread(postgres.stop)
        claiming = asyncio.create_task(Work(engine.store, None, None, None)._claim(debate.id, Epoch(1, 1)))
        await asyncio.sleep(1)
        await asyncio.to_thread(postgres.start)
        assert (await claiming)[:2] == (1, 1)


def test_tokens_and_the_doctor_use_the_database_and_the_lab_does_not(bench, postgres):
    assert bench.run("token", "create", "ann").status == 0
    assert bench.run("eval", "--example", "--limit", "1", "--arms", "vote").status == 0
    assert (bench.sql("SELECT owner FROM tokens"), bench.sql("SELECT id FROM debates")) == ([("ann",)], [])
    said = bench.run("doctor").out
    assert ("PostgreSQL at 127.0.0.1" in said, "made-up-password" in said) == (True, False)
    assert not (bench.home / "hemicycle.db").exists()


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("DATABASE_URL", "mysql://ann:secret@127.0.0.1/x", "postgresql://"),
        ("DATABASE_URL", "postgresql://ann:secret@127.0.0.1:port/x", "not a valid URL"),
        ("DATABASE_URL", "postgresql://ann:a@secret@127.0.0.1/x", "%40"),
        ("REDIS_URL", "127.0.0.1:6379", "redis://"),
        ("REDIS_URL", "redis://:secret@127.0.0.1:6379?ssl=true", "rediss://"),
        ("TEMPORAL_ADDRESS", "http://127.0.0.1:7233", "host:7233"),
        ("TEMPORAL_ADDRESS", "127.0.0.1:7233", "HEMICYCLE_DATABASE_URL"),
        ("S3_BUCKET", "s3://mine", "bare name"),
        ("S3_SECRET_KEY", "secret", "Set both"),
    ],
)
def test_a_wrong_address_is_refused_without_showing_its_password(bench, monkeypatch, name, value, said):
    monkeypatch.setenv(f"HEMICYCLE_{name}", value)
    ran = bench.run("debate", "list")
    assert (ran.status, said in ran.err, "secret" in ran.err) == (2, True, False)


def test_a_database_that_is_not_there_is_reported_at_once(bench, postgres, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_DATABASE_URL", postgres.url("absent"))
    ran = bench.run("debate", "list")
    assert (ran.status, "does not exist" in ran.err, "made-up-password" in ran.err) == (1, True, False)
    assert "A worker needs" in bench.run("worker").err


def test_a_rate_limit_holds_across_replicas_and_for_each_while_redis_is_away(bench, redis):
    bench.configure("[server]\nrequests_per_minute = 4\n")
    with serving() as first, serving() as second:
        token = first.token("ann")
        assert [at.get("/api/v1/debates", token).status_code for at in [first, second] * 3] == [200] * 4 + [429] * 2
        redis.stop()
        assert [first.get("/api/v1/debates", token).status_code for _ in range(3)] == [200, 200, 429]


async def test_a_models_concurrency_holds_across_processes_and_nothing_waits_for_a_dead_redis(bench, redis, server):
    bench.configure(a={"max_concurrency": 2})
    crowd = server.crowd(a=2, b=5)
    server.usually = lambda asked: Act(delay=0.1, held_until=crowd)
    await asyncio.gather(*(bench.debate() for _ in range(5)))
    assert (server.most_at_once["a"], server.most_at_once["b"]) == (2, 5)
    redis.stop()
    assert (await bench.debate()).status == "completed"


async def test_replicas_share_searches_until_they_expire(redis):
    links = [Link(os.environ["HEMICYCLE_REDIS_URL"]) for _ in range(2)]
    found = [Document(kind="search_result", title="A", address="https://a.example/", text="Text.")]
    await SharedCache(links[0], 1).keep("query", found)
    assert await SharedCache(links[1], 1).find("query") == found
    assert 3500 < await links[1].client.ttl("hemicycle:search:query") <= 3600
    redis.stop()
    assert await SharedCache(links[1], 1).find("query") == []
    await asyncio.gather(*(link.close() for link in links))


@pytest.mark.parametrize("signature", ["v4", "v2"])
def test_a_debate_is_archived_restored_to_its_owner_and_deleted_everywhere(bench, s3, monkeypatch, tmp_path, signature):
    bench.configure(f'[cluster]\ns3_signature = "{signature}"\n')
    with serving() as served:
        debate_id = served.finished(token=served.token("ann"))
        key = f"debates/{debate_id}.json"
        until(lambda: s3.bucket.has(key))
        original = s3.bucket.get(key, 10**7)
        assert json.loads(original) == served.get(f"/api/v1/debates/{debate_id}").json()
        assert served.get("/admin/api/health").json()["s3_status"] == "ok"
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("HEMICYCLE_HOME", str(tmp_path))
            assert bench.run("debate", "import", f"s3://{s3.bucket.name}/debates/").status == 0
            restored = bench.run("debate", "show", debate_id, "--json").json
            assert (restored["owner"], restored["verdict"]) == ("ann", json.loads(original)["verdict"])
            assert "Cannot use the bucket" in bench.run("debate", "import", "s3://no-such-bucket").err
        assert s3.bucket.get(key, 10**7) == original
        s3.bucket.delete(key)
        bench.sql("UPDATE debates SET archive_due = 0 WHERE archived")
        until(lambda: s3.bucket.has(key) and bench.sql("SELECT archive_due FROM debates") == [(None,)])
        assert served.request("DELETE", f"/api/v1/debates/{debate_id}").json()["deleted_from"] == ["store", "s3"]
    assert list(s3.bucket.keys("")) == []
    assert s3.bucket.has(f"debates/{bench.run('ask', QUESTION, '--json').json['id']}.json")


@pytest.mark.parametrize("original_is_archived", [True, False])
def test_two_stores_on_one_bucket_leave_each_others_copies(bench, s3, monkeypatch, tmp_path, original_is_archived):
    def run_in(home, *words):
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("HEMICYCLE_HOME", str(tmp_path / home))
            assert bench.run("debate", *words).status == 0

    asked = bench.run("ask", QUESTION, "--json")
    debate_id, export = asked.json["id"], tmp_path / "export.json"
    key = f"debates/{debate_id}.json"
    export.write_text(asked.out)
    if not original_is_archived:
        s3.bucket.delete(key)
    run_in("first", "import", export)
    copy = s3.bucket.get(key, 10**7)
    run_in("second", "import", export)
    run_in("second", "delete", debate_id)
    assert s3.bucket.get(key, 10**7) == copy
    run_in("first", "delete", debate_id)
    assert s3.bucket.has(key) is original_is_archived


async def test_a_copy_that_lands_after_the_delete_is_removed_too(bench, either_database, s3, monkeypatch):
    monkeypatch.setattr(appending, "_LEASE_SECONDS", 0.5)
    began, go_on = threading.Event(), threading.Event()
    async with Chamber() as chamber:
        debate = await chamber.wait((await chamber.create(QUESTION)).id)
        archivist = chamber._service.resources.archivist
        put = archivist.bucket.put
        archivist.bucket.put = lambda *given: (began.set(), go_on.wait(), put(*given))
        copying = asyncio.create_task(archivist.catch_up())
        await asyncio.to_thread(began.wait)
        await chamber.delete(debate.id)
        go_on.set()
        await copying
        assert (list(s3.bucket.keys("")), bench.sql("SELECT * FROM deletions")) == ([], [])
