"""A batch pays once for each row, stays within its money, and runs on a server as it does here."""

import asyncio
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from PIL import Image

import hemicycle
from hemicycle import Chamber, Client, InputError, NotFoundError, OverLimitError, ScriptedModel
from tests.batches.conftest import ASKING, QUESTION, asked_about, label, number_in, tickets, write_tickets
from tests.batches.test_tables import rows_in
from tests.lab.calibration.made_up import store
from tests.loopback.exchange import card, error
from tests.server.harness import serving, serving_in_child, until


def billed(server):
    return sum(read * 1e-6 + written * 4e-6 for read, written in (asked.billed for asked in server.requests))


def test_the_same_batch_again_pays_only_for_rows_that_are_new_or_changed(bench, server):
    first = hemicycle.batch(tickets(5), QUESTION, limit=3)
    server.requests.clear()
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\n', a={"price": {"input": 1.0, "output": 4.0}, "timeout": 9})
    rows = [{"id": "other", "body": "ticket 3"}, {"id": 2, "body": "ticket 22"}, *tickets(4), {"body": "ticket 4"}]
    again = hemicycle.batch(rows, QUESTION, budget=5)
    assert (asked_about(server), len(server.requests), again[0]["debate_id"]) == ([4, 22], 4, first[2]["debate_id"])
    assert (again.summary.cost_now_usd, again[-1]["cost_usd"]) == (pytest.approx(billed(server)), 0)


@pytest.mark.parametrize("change", [{"models": ["a", "c"]}, {"choices": ["yes", "no"]}, {"file": "rules.txt"}])
def test_another_panel_option_or_attachment_is_another_batch(server, change):
    Path("rules.txt").write_text("Refunds are billing.")
    before = hemicycle.batch(tickets(1), QUESTION).summary.batch_id
    assert (hemicycle.batch(tickets(1), QUESTION, **change).summary.batch_id != before, len(server.requests)) == (
        True,
        4,
    )
    assert ("Refunds are billing." in server.requests[-1].text) == ("file" in change)


def test_killed_twice_every_row_is_answered_once_and_only_calls_in_flight_are_repeated(bench, server):
    write_tickets(150)
    command, in_flight = (*ASKING, "-o", "out.csv", "--concurrency", 8), Counter()
    stored = "SELECT count(*) FROM journal WHERE key LIKE '%/request/0'"
    for reached in (80, 200):
        gate = threading.Event()
        server.usually = lambda asked, gate=gate, reached=reached: replace(
            label(asked), held_until=gate if len(server.requests) > reached else None
        )
        child = bench.spawn(*command)
        server.wait_for(reached + 8)
        # Every reply that has left is then stored.
        until(lambda: bench.sql(stored)[0][0] == sum(asked.answered_at is not None for asked in server.requests))
        child.kill()
        child.wait()
        in_flight.update((number_in(asked), asked.model) for asked in server.requests[reached:])
        server.requests[reached:] = []
        gate.set()
    server.usually = label
    assert bench.run(*command).status == 0
    rows = rows_in(Path("out.csv").read_text())
    assert [(row["id"], row["answer"]) for row in rows] == [(str(n), "no" if n % 2 else "yes") for n in range(1, 151)]
    made = Counter((number_in(asked), asked.model) for asked in server.requests)
    assert ({call for call, times in made.items() if times > 1} <= set(in_flight), len(made)) == (True, 315)
    assert bench.sql("SELECT status, count(*) FROM debates GROUP BY status") == [("completed", 150)]


def test_a_budget_covers_all_rows_and_all_runs_and_is_never_passed(bench, server):
    server.usually = lambda asked: replace(label(asked), tokens=(1000, asked.max_tokens))
    result = hemicycle.batch(tickets(30), QUESTION, budget=0.2)
    assert (0.15 < billed(server) <= 0.2, result.summary.failed, result.summary.not_asked > 0) == (True, 0, True)
    assert (result[-1]["needs_review"], result[-1]["error"][:29]) == (True, "Not asked. Too little is left")
    assert hemicycle.batch(tickets(30), QUESTION, budget=0.2).summary.cost_now_usd == 0
    assert (hemicycle.batch(tickets(30), QUESTION, budget=1).summary.answered, len(server.requests)) == (30, 63)


def test_without_a_budget_the_spending_limit_refuses_a_dear_batch_and_stops_one_that_turns_out_dear(bench, server):
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\nspending_limit = 0.2\n')
    with pytest.raises(OverLimitError, match=r"Nothing was sent. Give `budget="):
        hemicycle.batch(tickets(500), QUESTION)
    server.usually = lambda asked: replace(label(asked), tokens=(1000, asked.max_tokens))
    summary = hemicycle.batch(tickets(25), QUESTION, concurrency=1).summary
    assert (summary.stopped[:28], billed(server) < 0.22) == ("The spending limit of $0.20 ", True)


def test_a_dry_run_prices_what_is_left_and_calls_nothing(bench, server):
    write_tickets(40)
    bench.run(*ASKING, "--limit", 10)
    estimate = bench.run(*ASKING, "--dry-run", "--json").json
    assert ([estimate[name] for name in ("rows", "answered", "to_ask", "calls")], len(server.requests)) == (
        [40, 10, 30, 60],
        21,
    )


def test_a_model_that_is_away_stops_the_batch_and_its_rows_are_taken_up_later(bench, server):
    bench.configure()
    server.script("b", error(401, "Wrong key"))
    summary = hemicycle.batch(tickets(39), QUESTION, concurrency=1).summary
    assert (summary.failed, summary.not_asked, "Wrong key" in summary.stopped) == (10, 29, True)
    server.script("b", label)
    assert (hemicycle.batch(tickets(39), QUESTION).summary.answered, len(server.to("a"))) == (39, 39)


def test_a_row_needs_review_if_a_seat_failed_or_its_probability_is_short(bench, server):
    server.script("a", lambda asked: card("perhaps") if number_in(asked) == 1 else label(asked))
    result = hemicycle.batch(tickets(2), QUESTION, choices=["yes", "no"])
    assert ([row["needs_review"] for row in result], result.summary.doubts) == ([True, False], {"seat_failed": 1})
    store(bench, models="bc", kinds=["yes_no"])
    for target, doubted in ((0.9, False), (0.99, True)):
        (row,) = hemicycle.batch(tickets(1), QUESTION, calibration="sums", min_probability=target)
        assert (row["probability"], row["needs_review"]) == (0.9525, doubted)


async def test_rows_bury_no_debate_and_can_be_listed_and_deleted(bench, server):
    async with Chamber() as chamber:
        own = await chamber.wait((await chamber.create("What of ticket 1?", protocol="poll")).id)
        first, second = [await chamber.batch(tickets(3), question) for question in (QUESTION, "Spam? {body}")]
        assert [one.id for one in (await chamber.list()).debates] == [own.id]
        assert [(await chamber.list(batch=name)).total for name in (first.summary.batch_id, "all")] == [3, 6]
        assert await chamber.delete_batch(first.summary.batch_id) == 3
        assert (await chamber.get(second[0]["debate_id"])).batch == second.summary.batch_id
        assert (await chamber.delete_batch("all"), (await chamber.list()).total) == (3, 1)


async def test_on_a_server_a_batch_keeps_to_its_owners_limits_and_leaves_them_room_to_ask(bench, server):
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\n[server]\nrunning_per_owner = 3\nrequests_per_minute = 30\n')
    server.usually = lambda asked: replace(label(asked), delay=0.02)
    Path("rules.txt").write_text("Refunds are billing.")
    with serving() as served:
        async with Client(served.url, served.token("ada")) as ada, Client(served.url, served.token("bob")) as bob:
            result = await ada.batch(tickets(40), QUESTION, concurrency=50, budget=5, file="rules.txt")
            assert (result.summary.answered, server.most_at_once["a"] <= 3, (await ada.list()).total) == (40, True, 0)
            assert (await ada.whoami()).spent_this_month_usd == pytest.approx(result.summary.cost_usd)
            assert (await bob.estimate_batch(tickets(40), QUESTION, file="rules.txt")).answered == 0
            assert await bob.delete_batch(result.summary.batch_id) == 0
            with pytest.raises(NotFoundError):
                await bob.get(result[0]["debate_id"])


def test_a_batch_outlasts_a_server_that_is_killed(bench, server, monkeypatch):
    write_tickets(60)
    server.usually = lambda asked: replace(label(asked), delay=0.1)
    with serving_in_child() as served:
        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.token("ada"))
        child = bench.spawn(*ASKING, "--concurrency", 5)
        server.wait_for(40)
        served.restart()
        out, err = child.communicate(timeout=120)
    assert [row["answer"] for row in rows_in(out)] == ["no", "yes"] * 30, err
    assert len(server.requests) <= 126 + 2 * 5


def test_a_large_batch_is_spread_over_processes_that_end_with_it(bench, server):
    bench.configure(**{model: {"max_concurrency": 64} for model in "ab"})
    write_tickets(500)
    command, gate = (*ASKING, "--concurrency", 64), threading.Event()
    server.usually = lambda asked: replace(label(asked), held_until=gate if len(server.requests) > 700 else None)
    child = bench.spawn(*command)
    server.wait_for(700 + 64)
    helpers = psutil.Process(child.pid).children()
    assert (len(helpers), server.most_at_once["a"] <= 64) == (2, True)
    child.kill()
    until(lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in helpers))
    gate.set()
    ran = bench.run(*command)
    assert (ran.status, len(rows_in(ran.out))) == (0, 500)
    assert len(server.requests) <= 2 * (500 + 2 * 64)


def test_a_private_run_or_another_image_is_another_batch(bench):
    bench.configure(**{model: {"residency": "local", "images": True} for model in "ab"})

    def batch_id(colour, **more):
        Image.new("RGB", (40, 40), colour).save("sample.png")
        return hemicycle.batch([], QUESTION, file="sample.png", **more).summary.batch_id

    assert len({batch_id("red"), batch_id("red"), batch_id("blue"), batch_id("red", private=True)}) == 3


@pytest.mark.parametrize("first_run", ["unpriced", "cut short"])
async def test_a_budget_counts_calls_whose_cost_was_not_known(bench, server, first_run):
    bench.configure(**{model: {"price": None} for model in "ab" if first_run == "unpriced"})
    gate = threading.Event()
    server.usually = lambda asked: replace(label(asked), tokens=(400, asked.max_tokens), held_until=gate)
    async with Chamber() as chamber:
        running = asyncio.create_task(chamber.batch(tickets(4), QUESTION))
        await asyncio.to_thread(server.wait_for, 8)
        running.cancel() if first_run == "cut short" else gate.set()
        await asyncio.wait([running])
    gate.set()
    bench.configure()
    for _ in range(3):
        await asyncio.to_thread(hemicycle.batch, tickets(29), QUESTION, budget=0.15)
    assert 0.1 < billed(server) <= 0.15


def test_a_row_that_missed_its_deadline_is_asked_again_without_one(server):
    server.usually = lambda asked: replace(label(asked), delay=5)
    assert hemicycle.batch(tickets(1), QUESTION, deadline=0.3).summary.failed == 1
    server.usually = label
    assert hemicycle.batch(tickets(1), QUESTION).summary.answered == 1


def test_a_budget_too_small_for_one_row_is_refused_unless_nothing_is_left_to_ask(server):
    with pytest.raises(InputError, match="one row needs at least"):
        hemicycle.batch(tickets(1), QUESTION, budget=0.001)
    hemicycle.batch(tickets(1), QUESTION)
    assert (hemicycle.batch(tickets(1), QUESTION, budget=0.001).summary.answered, len(server.requests)) == (1, 2)


def test_new_scripted_models_are_not_given_the_answers_of_old_ones():
    for said in ("yes", "no"):
        models = [ScriptedModel(name, [{"answer": said}]) for name in "pq"]
        assert hemicycle.batch(tickets(1), QUESTION, models=models)[0]["answer"] == said
