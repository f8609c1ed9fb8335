"""What every front end of a server gets from the Host."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from hemicycle import Attachment, Chamber, InputError, LimitError, NotFoundError, ScriptedModel, StateError
from hemicycle.core.access import LOCAL_CALLER, TokenRequest
from hemicycle.core.errors import ForbiddenError
from hemicycle.server import host as hosting
from hemicycle.server.host import Host
from hemicycle.store import migrations
from tests.loopback.exchange import Act, card, error
from tests.server.harness import serving
from tests.workbench import QUESTION, AsCaller, codes


@pytest.fixture(autouse=True)
def quick_sweeps(bench, either_database, monkeypatch):
    monkeypatch.setattr(hosting, "_SWEEP_SECONDS", 0.05)


async def desk(host, name="ann", **token):
    made = await host.tokens.create(TokenRequest(client_name=name, **token))
    return AsCaller(host, await host.authenticate(made.raw_token))


async def finished(chamber, question=QUESTION, **options):
    return await chamber.wait((await chamber.create(question, **options)).id)


async def requests_came(server, count):
    await asyncio.to_thread(server.wait_for, count)


async def test_owners_see_only_their_own_and_a_reader_changes_nothing(server):
    async with Host() as host:
        ann, bob, reader = await desk(host), await desk(host, "bob"), await desk(host, permissions=["read"])
        debate = await finished(ann)
        assert (debate.owner, (await bob.list()).total, (await reader.get(debate.id[:4])).id) == ("ann", 0, debate.id)
        for act in (bob.get, bob.wait, bob.resume, bob.cancel, bob.delete, lambda id: bob.create("?!x", follow_up=id)):
            with pytest.raises(NotFoundError):
                await act(debate.id)
        for act in (reader.resume, reader.cancel, reader.delete, reader.create, reader.estimate):
            with pytest.raises(ForbiddenError):
                await act(debate.id)
        assert (await (await desk(host, "root", permissions=["admin"])).get(debate.id)).owner == "ann"


@pytest.mark.parametrize("options", [{"models": "a,openai:gpt-4o"}, {"judge": "local:/x.gguf"}, {"file": "/etc/hosts"}])
async def test_a_remote_caller_names_no_path_address_or_unlisted_model(options):
    async with Host() as host:
        with pytest.raises(InputError, match="server"):
            await (await desk(host, permissions=["admin"])).create(QUESTION, **options)


async def test_debates_past_the_capacity_wait_their_turn_and_can_be_cancelled(bench, server):
    bench.configure("[server]\ncapacity = 1\nrunning_per_owner = 3\n")
    server.usually = lambda asked: Act(delay=60 if "Slowly?" in asked.text else 0)
    async with Host() as host:
        ann = await desk(host)
        made = await asyncio.gather(ann.create("Slowly?"), return_exceptions=True)
        made += await asyncio.gather(*(ann.create(f"later {n}") for n in range(3)), return_exceptions=True)
        first, second, third = (debate for debate in made if not isinstance(debate, LimitError))
        await requests_came(server, 2)
        assert ((await ann.get(second.id)).status, host.resources.runner.queued) == ("created", 2)
        await ann.cancel(second.id)
        await ann.cancel(first.id)
        assert (await ann.wait(third.id)).status == "completed"
        assert not any(second.question in asked.text for asked in server.requests)


async def test_one_idempotency_key_starts_one_debate_for_each_owner(server):
    options = {"file": Attachment("a.txt", b"Some text.")}
    async with Host() as host:
        ann, bob = await desk(host), await desk(host, "bob")
        burst = await asyncio.gather(*(ann.create_once("key", QUESTION, options) for _ in range(5)))
        await ann.wait(burst[0].id)
        assert (len({debate.id for debate in burst}), len(server.requests)) == (1, 5)
        assert (await bob.create_once("key", QUESTION, options)).id != burst[0].id
        with pytest.raises(StateError, match="another request"):
            await ann.create_once("key", QUESTION, {"file": Attachment("a.txt", b"Other text.")})


async def test_a_monthly_budget_holds_across_debates_at_once_and_deletions(server, monkeypatch):
    server.usually = lambda asked: Act(tokens=(len(asked.text) // 3, asked.max_tokens), delay=0.05)
    async with Host() as host:
        ann = await desk(host, monthly_budget_usd=0.2)
        made = await asyncio.gather(*(ann.create(QUESTION) for _ in range(8)), return_exceptions=True)
        debates = [await ann.wait(debate.id) for debate in made if not isinstance(debate, LimitError)]
        cost = sum(debate.usage.cost_usd for debate in debates)
        assert 0.1 < cost <= 0.2
        assert any("monthly budget" in (debate.error or "") for debate in debates)
        for debate in debates:
            await ann.delete(debate.id)
        assert (await ann.allowance()).spent == pytest.approx(cost)
        with pytest.raises(LimitError, match=r"monthly budget of \$0.20"):
            await finished(await desk(host), length="long", models="a,b,c,d,e")
        assert (await finished(await desk(host, "bob"))).status == "completed"
        monkeypatch.setattr("hemicycle.store.debates.this_month", lambda: "2999-01")
        assert (await ann.allowance()).spent == 0


async def test_a_model_of_unknown_price_is_refused_under_a_monthly_budget(bench):
    bench.configure(a={"price": None})
    async with Host() as host:
        with pytest.raises(LimitError, match="unknown price"):
            await (await desk(host, monthly_budget_usd=5)).create(QUESTION)


async def test_the_next_host_takes_up_what_was_running_and_nothing_that_was_stopped(bench, server):
    server.script("a", error(401, "Incorrect API key"), Act())
    failed = await bench.debate()
    server.script("j", Act(delay=60))
    async with Chamber() as chamber:
        interrupted = await chamber.create(QUESTION)
    server.requests.clear()
    async with Host() as host:
        running = await (await desk(host)).create(QUESTION)
        await requests_came(server, 5)
    server.script("j", Act())
    async with Host() as host:
        chamber = AsCaller(host, LOCAL_CALLER)
        assert (await chamber.wait(running.id)).status == "completed"
        assert [(await chamber.get(debate.id)).status for debate in (failed, interrupted)] == ["error", "interrupted"]
    assert [asked.model for asked in server.requests[4:]] == ["j", "j"]


async def test_a_host_leaves_alone_what_is_not_its_to_run(bench, server):
    server.script("j", Act(delay=60))
    async with Host() as host:
        theirs = await (await desk(host)).create(QUESTION)
        await requests_came(server, 5)
    async with Host(local=True):
        await asyncio.sleep(0.3)
    assert not any(event["type"] == "debate_resumed" for event in bench.events(theirs.id))

    bench.configure("[debate]\nquestion_timeout = 0.01\n")
    server.script("a", card("Paris", question_for_user="Why?"))
    paused = await bench.debate(no_questions=False)
    async with Host() as host:
        await requests_came(server, 10)
        await asyncio.sleep(0.3)
        assert (await AsCaller(host, LOCAL_CALLER).get(paused.id)).status == "paused"


async def test_a_question_expires_by_itself_on_a_server(bench, server):
    bench.configure("[debate]\nquestion_timeout = 0.5\n")
    server.by_round("a", card("Paris"), card("Paris", question_for_user="Which year?"))
    async with Host() as host:
        ann = await desk(host)
        debate = await finished(ann, no_questions=False)
        kinds = [event.type async for event in ann.watch(debate.id)]
        assert ("debate_paused" in kinds, "question_expired" in codes(await ann.get(debate.id))) == (True, True)


async def test_the_first_admin_token_is_made_once_and_never_beside_a_bootstrap_key(monkeypatch):
    monkeypatch.setenv("HEMICYCLE_BOOTSTRAP_KEY", "a-made-up-bootstrap-key")
    async with Host() as host:
        assert await host.first_admin_token() is None
        assert (await host.authenticate("a-made-up-bootstrap-key")).auth_type == "bootstrap"
    monkeypatch.delenv("HEMICYCLE_BOOTSTRAP_KEY")
    async with Host() as host:
        assert (await host.authenticate((await host.first_admin_token()).raw_token)).may("admin")
        assert await host.first_admin_token() is None


async def test_a_list_is_searched_without_case_or_accents_and_paged_without_gaps(bench):
    models = [ScriptedModel(name) for name in "xy"]
    questions = ["Été à Paris ?", "100% sûr ?", "ETE à Lyon ?", "Hiver ?", "Un été_chaud ?"]
    async with Chamber() as chamber:
        for question in questions:
            await finished(chamber, question, models=models)
        assert [(await chamber.list(q=q)).total for q in ("ete", "PARIS été", "%", "_", "nothing")] == [3, 1, 1, 1, 0]
        first = await chamber.list(limit=2)
        await chamber.delete(first.debates[-1].id)
        second = await chamber.list(limit=2, cursor=first.next_cursor)
        third = await chamber.list(limit=2, cursor=second.next_cursor)
        assert [one.question for page in (first, second, third) for one in page.debates] == questions[::-1]
        assert third.next_cursor is None
        with pytest.raises(InputError, match="cursor"):
            await chamber.list(cursor="nonsense")


@pytest.mark.parametrize("either_database", ["sqlite"])
async def test_a_store_of_the_first_schema_opens_whole(bench, tmp_path):
    debate = await bench.debate("Où est Paris ?")
    engine, config = sa.create_engine(f"sqlite:///{tmp_path / 'hemicycle.db'}"), Config()
    config.set_main_option("script_location", migrations.__path__[0])
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
    engine.dispose()
    with closing(sqlite3.connect(tmp_path / "hemicycle.db")) as old, old:
        old.execute("ATTACH ? AS new", (str(bench.home / "hemicycle.db"),))
        for table in ("debates", "events", "journal"):
            columns = ", ".join(row[1] for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
    async with Chamber(home=tmp_path) as chamber:
        assert (await chamber.get(debate.id), (await chamber.list(q="ou est")).total) == (debate, 1)
    with closing(sqlite3.connect(tmp_path / "hemicycle.db")) as migrated:
        assert migrated.execute("SELECT archive_due FROM debates").fetchall() == [(0,)]


async def test_reservations_in_flight_are_waited_for_and_fail_no_debate(server):
    server.usually = lambda asked: Act(delay=0.05)
    async with Host() as host:
        ann = await desk(host, monthly_budget_usd=0.25)
        debates = await asyncio.gather(*(finished(ann) for _ in range(10)))
        assert [(debate.status, debate.stop_reason) for debate in debates] == [("completed", "unanimous")] * 10


async def test_a_monthly_budget_keeps_the_verdicts_share_back(server):
    server.usually = lambda asked: Act(
        {} if asked.judging else {"answer": f"{asked.model}{asked.round}"}, tokens=(900, 2000)
    )
    async with Host() as host:
        debate = await finished(await desk(host, monthly_budget_usd=0.06), no_tools=True)
    assert (debate.status, "monthly_budget" in codes(debate), debate.usage.cost_usd <= 0.06) == (
        "completed",
        True,
        True,
    )


async def test_no_revocation_lifts_a_monthly_budget():
    async with Host() as host:
        caps = []
        for budget in (50, "unlimited", 1, None):
            ann = await desk(host, monthly_budget_usd=budget)
            caps.append((await ann.allowance()).cap)
        for token in await host.tokens.list():
            caps.append((await host.tokens.revoke(token.hash_prefix)).monthly_budget_usd)
        assert [*caps, (await (await desk(host)).allowance()).cap] == [50, None, 1, 1, 1, 1, 1, 1, 1]
        with pytest.raises(InputError, match="another name"):
            await desk(host, "admin")


@pytest.mark.parametrize("remote", [False, True])
def test_an_admin_changes_or_removes_a_monthly_budget_on_purpose(bench, monkeypatch, remote):
    with serving() as served:
        if remote:
            monkeypatch.setenv("HEMICYCLE_URL", served.url)
            monkeypatch.setenv("HEMICYCLE_TOKEN", served.admin)

        def cap_after(*flags):
            token = bench.run("token", "create", "ann", *flags).out.strip()
            return served.get("/admin/api/whoami", token).json()["monthly_budget_usd"]

        steps = [["--monthly-budget", "5"], [], ["--monthly-budget", "9"], ["--monthly-budget", "unlimited"], []]
        assert [cap_after(*flags) for flags in steps] == [5, 5, 9, None, None]
        for wrong in ("0", "1,50", "inf", "none"):
            assert bench.run("token", "create", "ann", "--monthly-budget", wrong).status == 2


async def test_a_plan_that_cannot_be_read_keeps_no_other_debate_waiting(bench, server):
    server.script("j", Act(delay=60))
    async with Host() as host:
        ann = await desk(host)
        broken, sound = await ann.create(QUESTION), await ann.create(QUESTION)
        await requests_came(server, 10)
    bench.sql("UPDATE journal SET body = '{}' WHERE debate_id = ? AND key = 'plan'", broken.id)
    server.script("j", Act())
    async with Host() as host:
        ended = [await AsCaller(host, LOCAL_CALLER).wait(debate.id) for debate in (broken, sound)]
    assert [debate.status for debate in ended] == ["error", "completed"]
