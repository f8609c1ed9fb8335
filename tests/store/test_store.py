import asyncio
import os
import threading
from base64 import urlsafe_b64encode

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from hemicycle import Chamber, InputError, StateError, StorageError
from hemicycle.core.data import now
from hemicycle.core.events import DebateResumed, WarningRaised
from hemicycle.floor import journal
from hemicycle.server.host import Host
from hemicycle.store.debates import Store
from hemicycle.store.postgres import Postgres
from hemicycle.store.records import Batch, Epoch, FencedError
from hemicycle.store.sqlite import SQLite
from hemicycle.store.tables import REVISION, metadata
from tests.loopback.exchange import Act
from tests.workbench import QUESTION, AsCaller

pytestmark = pytest.mark.usefixtures("either_database")


def store_of(bench):
    return Store(bench.home, os.environ.get("HEMICYCLE_DATABASE_URL"))


async def test_the_migrations_build_exactly_the_declared_schema(bench, either_database):
    await bench.debate()
    database = store_of(bench).database
    differences = await database.read(lambda link: compare_metadata(MigrationContext.configure(link), metadata))
    await database.close()
    assert [index.name for _, index in differences] == ["debates_by_words"] * (either_database != "sqlite")
    assert bench.sql("SELECT version_num FROM alembic_version") == [(REVISION,)]
    assert either_database != "sqlite" or bench.sql("PRAGMA journal_mode") == [("wal",)]


async def test_a_store_from_a_newer_release_is_refused_untouched(bench):
    await bench.debate()
    bench.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer Hemicycle"):
        await bench.debate()
    assert bench.sql("SELECT count(*) FROM debates") == [(1,)]


def test_processes_that_start_together_share_one_new_store(bench):
    children = [bench.spawn("debate", "list") for _ in range(4)]
    assert [child.communicate(timeout=60) for child in children] == [("No debates.\n", "")] * 4


async def test_a_run_that_was_taken_over_writes_nothing_and_pays_for_nothing_more(bench, server):
    bench.configure(a={"max_concurrency": 1}, b={"max_concurrency": 1})
    taken_over = threading.Event()
    server.usually = lambda asked: Act(held_until=taken_over)
    store = store_of(bench)
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION)
        await asyncio.to_thread(server.wait_for, 2)
        await store.claim(debate.id, Epoch(1, 1), lambda standing: Batch())
        before = bench.events(debate.id)
        taken_over.set()
        with pytest.raises(StateError, match="is gone"):
            await chamber.wait(debate.id)
    assert (bench.events(debate.id), len(server.requests)) == (before, 2)

    with pytest.raises(StateError):
        await store.claim(debate.id, Epoch(1, 0), lambda standing: Batch())
    batch = Batch(events={"once": WarningRaised(code="x", message="x")})
    with pytest.raises(FencedError):
        await store.write(debate.id, Epoch(1, 0), batch)
    for _ in range(2):
        await store.write(debate.id, Epoch(1, 1), batch)
    assert len(bench.events(debate.id)) == len(before) + 1
    await store.database.close()


async def test_a_crash_at_every_commit_resumes_to_the_same_debate(bench, server, monkeypatch):
    """The kills of test_surviving land where chance puts them; this visits each gap between two writes."""
    server.by_round("a", Act({"answer": "Lyon"}), Act({"challenge": None}))
    whole = await bench.debate(seed=1)
    calls, commit = len(server.requests), journal.Journal.commit

    for crash_at in range(1, 100):
        count = 0

        async def crashing(self, *batch, **named):
            nonlocal count
            count += 1
            if count >= crash_at:  # noqa: B023
                raise StorageError("Crash")
            await commit(self, *batch, **named)

        server.requests.clear()
        with monkeypatch.context() as patched:
            patched.setattr(journal.Journal, "commit", crashing)
            debate = await bench.debate(seed=1)
        if debate.status == "completed":
            break
        debate = await bench.resume(debate)
        assert (debate.verdict.tally, debate.usage.calls) == (whole.verdict.tally, whole.usage.calls)
        if any(notice.code == "lost_calls" for notice in debate.warnings):
            assert (debate.usage.cost_usd > whole.usage.cost_usd, debate.usage.approximate) == (True, True)
        else:
            assert debate.usage == whole.usage
        assert [turn.position for turn in debate.rounds[0].turns] == [turn.position for turn in whole.rounds[0].turns]
        assert len(server.requests) <= calls + 2
    assert 25 < crash_at < 99


async def test_a_write_whose_commit_went_unconfirmed_is_made_again_to_no_effect(bench, server, monkeypatch):
    for backend in (SQLite, Postgres):

        def twice(self, change, write=backend.write):
            write(self, change)
            return write(self, change)

        monkeypatch.setattr(backend, "write", twice)
    server.script("j", Act(delay=600), Act())
    async with Host() as host:
        made = await host.first_admin_token()
        chamber = AsCaller(host, await host.authenticate(made.raw_token))
        debate = await chamber.create(QUESTION)
        await asyncio.to_thread(server.wait_for, 5)
        assert (await chamber.cancel(debate.id)).status == "cancelled"
        await chamber.resume(debate.id)
        assert ((await chamber.wait(debate.id)).status, len(server.requests)) == ("completed", 6)
    assert [event["type"] for event in bench.events(debate.id)].count("debate_resumed") == 1


async def test_a_claim_that_was_rolled_back_does_not_take_a_rivals_for_its_own(bench, monkeypatch):
    debate, store, rival = await bench.debate(), store_of(bench), store_of(bench)
    backend = store.database._backend
    write = backend.write

    def claim(store):
        return store.claim(debate.id, Epoch(2), lambda _: Batch(events={"resumed/2": DebateResumed()}))

    def overtaken(change):
        write(lambda connection: (change(connection), connection.connection.rollback()))
        asyncio.run(claim(rival))
        return write(change)

    monkeypatch.setattr(backend, "write", overtaken)
    with pytest.raises(StateError, match="another process"):
        await claim(store)
    for one in (store, rival):
        await one.database.close()


async def test_an_ambiguous_prefix_is_refused(bench):
    async with Chamber() as chamber:
        ids = [(await chamber.create(QUESTION)).id for _ in range(17)]
        shared = next(one[0] for one in ids if sum(other[0] == one[0] for other in ids) > 1)
        with pytest.raises(InputError, match="Give more of the id"):
            await chamber.get(shared)
        listed = await chamber.list(limit=3)
    assert ([summary.id for summary in listed.debates], listed.total) == (ids[:-4:-1], 17)


async def test_a_deleted_debates_run_cannot_write_into_a_new_one_with_its_id(bench):
    store = store_of(bench)
    start = (await store.events((await bench.debate()).id))[0]
    await store.delete(start.debate_id)
    old = await store.create(start, Batch())
    await store.delete(start.debate_id)
    new = await store.create(start.model_copy(update={"timestamp": now()}), Batch())
    for attempt in (store.check(start.debate_id, old), store.write(start.debate_id, old, Batch())):
        with pytest.raises(FencedError):
            await attempt
    with pytest.raises(StateError):
        await store.claim(start.debate_id, old._replace(run=2), lambda standing: Batch())
    await store.check(start.debate_id, new)
    await store.database.close()


async def test_a_forged_cursor_is_bad_input():
    async with Chamber() as chamber:
        with pytest.raises(InputError, match="cursor"):
            await chamber.list(cursor=urlsafe_b64encode(b"2030-01-01T00:00:00+00:00 a\0").decode())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
async def test_a_new_home_folder_is_for_its_owner_alone(tmp_path):
    store = Store(tmp_path / "new")
    await store.database.verify()
    await store.database.close()
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700
