"""What a run costs when nobody set a budget, and when a provider misreports."""

import asyncio
from pathlib import Path

import pytest

from hemicycle import Chamber, OverLimitError
from tests.loopback.exchange import Act, card
from tests.protocols.cast import Cast
from tests.workbench import QUESTION, codes, warning


def limit(bench, dollars, **changes):
    bench.configure(f'[defaults]\nmodels = ["a", "b"]\njudge = "j"\nspending_limit = {dollars}\n', **changes)


@pytest.mark.parametrize("protocol", ["debate", "council", "hypothesis", "research", "poll"])
async def test_a_dear_run_is_refused_and_the_suggested_budget_works(bench, server, protocol):
    Cast(server)
    limit(bench, 0.001)
    with pytest.raises(OverLimitError, match=r"about \$0\.\d+, over .* Give `budget="):
        await bench.debate(protocol=protocol, no_tools=True)
    assert (server.requests, bench.sql("SELECT id FROM debates") if (bench.home / "hemicycle.db").exists() else []) == (
        [],
        [],
    )
    async with Chamber() as chamber:
        estimate = await chamber.estimate(QUESTION, protocol=protocol, no_tools=True)
    debate = await bench.debate(protocol=protocol, no_tools=True, budget=estimate.suggested_budget_usd)
    assert (estimate.over_limit, debate.status, debate.stop_reason == "budget") == (True, "completed", False)
    assert debate.expected.cost_usd == estimate.expected.cost_usd


async def test_a_run_expected_just_under_the_limit_gets_its_verdict(bench):
    async with Chamber() as chamber:
        limit(bench, (await chamber.estimate(QUESTION)).expected.cost_usd * 1.01)
    assert (await bench.debate()).verdict.answer == "Paris"


@pytest.mark.parametrize("price", [{}, {"price": None}])
async def test_spending_stops_at_the_limit_with_a_verdict(bench, server, price):
    limit(bench, 0.3 if price else 0.08, **dict.fromkeys("abj", price))
    for model in "ab":
        server.script(model, lambda asked: Act({"answer": f"Plan {asked.model}{asked.round}"}, tokens=(1000, 1000)))
    debate = await bench.debate(rounds=20)
    rates = (3, 15) if price else (1, 4)
    assert (debate.usage.input_tokens * rates[0] + debate.usage.output_tokens * rates[1]) / 1e6 <= (
        0.3 if price else 0.08
    )
    assert (debate.status, debate.stop_reason) == ("completed", "budget")
    assert "spending limit of $0." in warning(debate, "spending_limit")


async def test_seats_that_used_up_the_limit_still_give_their_count(bench, server):
    limit(bench, 0.1)
    server.usually = lambda asked: Act(tokens=(1000, 20_000))
    debate = await bench.debate()
    assert (debate.verdict.answer, server.to("j")) == ("Paris", [])
    assert {"spending_limit", "no_judge"} <= set(codes(debate))


def test_an_eval_shows_its_price_and_is_held_to_the_limit(bench, server):
    Path("q.csv").write_text(f"question,answer\n{QUESTION},Paris\nAnd of Italy?,Rome\n")
    limit(bench, 0.01)
    ran = bench.run("eval", "q.csv")
    assert (ran.status, server.requests) == (2, [])
    assert all(words in ran.err for words in ("Expected cost: $", "over the spending limit", "--budget"))
    assert bench.run("eval", "q.csv", "--budget", "5").status == 0


@pytest.mark.parametrize("tokens", [(500, 3_000_000_000), (3_000_000_000, 50)])
async def test_impossible_usage_is_not_believed(bench, server, tokens):
    server.script("j", Act(tokens=tokens))
    debate = await bench.debate(budget=1)
    assert (0 < debate.usage.cost_usd < 0.1, debate.usage.approximate) == (True, True)
    assert "implausible_usage" in codes(debate)


async def test_a_huge_reply_costs_one_turn(bench, server):
    server.script("a", Act(text="word " * 1_000_000))
    debate = await bench.debate(models="a,b,c")
    assert (debate.status, "over 4 MB" in warning(debate, "seat_failed")) == ("completed", True)


async def test_a_cancelled_call_is_in_the_cost_once(bench, server):
    server.usually = lambda asked: Act(delay=60)
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION)
        await asyncio.to_thread(server.wait_for, 2)
        cut = (await chamber.cancel(debate.id)).usage
    assert (cut.cost_usd > 0, cut.approximate) == (True, True)
    server.usually = lambda asked: card("Paris")
    whole = await bench.debate()
    assert (await bench.resume(debate)).usage.output_tokens == whole.usage.output_tokens + cut.output_tokens
