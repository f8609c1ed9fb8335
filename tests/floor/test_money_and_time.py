import asyncio
import json
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hemicycle import Chamber, InputError
from tests.loopback.exchange import Act, card, error
from tests.workbench import QUESTION, codes


async def estimate(**options):
    async with Chamber() as chamber:
        return await chamber.estimate(QUESTION, **options)


def dearest(asked):
    """The most that a provider could bill: a token for each byte, and the whole output limit."""
    return len(asked.text.encode()) + len(json.dumps(asked.body.get("response_format"))) // 2, asked.max_tokens


def billed(server, prices):
    return (
        sum(
            asked.billed[0] * prices[asked.model][0] + asked.billed[1] * prices[asked.model][1]
            for asked in server.requests
        )
        / 1e6
    )


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 10**6),
    seats=st.integers(2, 5),
    mode=st.sampled_from(["standard", "parallel", "blitz"]),
    room=st.floats(1, 6),
    interrupt_at=st.none() | st.integers(1, 12),
)
def test_a_budget_is_never_passed(bench, server, seed, seats, mode, room, interrupt_at):
    chance = random.Random(seed)
    prices = {model: (chance.choice([0, 0.5, 15]), chance.choice([0.1, 4, 75])) for model in "abcdej"}
    bench.configure(
        **{model: {"price": {"input": read, "output": written}} for model, (read, written) in prices.items()}
    )

    def unruly(asked):
        draw = random.Random(f"{seed} {asked.model} {len(server.to(asked.model))}")
        fields = {} if asked.judging else {"answer": str(draw.random()), "arguments": ["é" * draw.randrange(2000)]}
        act = draw.choice(
            [Act(fields)] * 6
            + [
                Act(fields | {"challenge": None}),
                Act(text="", finish="length"),
                Act(fields, cut="half"),
                Act(fields, usage=False),
                error(500, "Down"),
            ]
        )
        act.tokens = dearest(asked) if draw.random() < 0.7 else None
        return act

    async def hold():
        options = {"models": list("abcde"[:seats]), "mode": mode, "rounds": 6}
        budget = (await estimate(**options)).minimum_budget_usd * room
        async with Chamber() as chamber:
            debate = await chamber.create(QUESTION, budget=budget, **options)
            while interrupt_at and len(server.requests) < interrupt_at and debate.status in ("created", "running"):
                debate = await chamber.wait(debate.id, timeout=0.002)
        return budget, await bench.resume(await bench.resume(debate))

    server.requests.clear()
    server.usually = unruly
    budget, debate = asyncio.run(hold())
    assert debate.status in ("completed", "error")
    assert 0 < billed(server, prices) <= budget
    assert debate.usage.cost_usd <= budget


async def test_the_smallest_budget_buys_an_opening_and_a_judge_even_at_the_dearest(bench, server):
    server.usually = lambda asked: Act(tokens=dearest(asked))
    least = (await estimate()).minimum_budget_usd
    with pytest.raises(InputError, match=f"can cost up to \\${least}"):
        await bench.debate(budget=least - 0.0001)
    assert server.requests == []

    debate = await bench.debate(budget=least)
    assert (debate.stop_reason, debate.rounds, debate.verdict.synthesizer_model) == ("budget", [], "j")
    assert "budget" in codes(debate)


async def test_a_call_that_was_never_settled_counts_as_spent_until_the_budget_is_raised(bench, server):
    least = (await estimate()).minimum_budget_usd
    server.usually = lambda asked: Act(delay=30)
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION, budget=least)
        await asyncio.to_thread(server.wait_for, 2)
    server.usually = lambda asked: Act()

    debate = await bench.resume(debate)
    assert (debate.status, len(server.requests)) == ("error", 2)
    assert "Resume with a larger budget" in debate.error
    debate = await bench.resume(debate, budget=1)
    assert (debate.status, codes(debate).count("lost_calls")) == ("completed", 1)


async def test_a_model_of_unknown_price_cannot_run_under_a_budget(bench, server):
    bench.configure(b={"price": None})
    assert (await estimate()).expected.cost_usd is None
    with pytest.raises(InputError, match="b has no known price"):
        await bench.debate(budget=100)
    server.script("b", error(500, "Down"))
    with pytest.raises(InputError, match="b has no known price"):
        await bench.resume(await bench.debate(), budget=100)


async def test_a_dry_run_calls_nothing_and_its_worst_case_holds(bench, server):
    forecast = await estimate(models="a,b,c", no_tools=True)
    assert (server.requests, forecast.expected.calls, forecast.worst.calls) == ([], 10, 26)
    assert not (bench.home / "hemicycle.db").exists()

    def wasteful(asked):
        again = "could not be accepted" in asked.last
        fields = {} if asked.judging else {"answer": f"{asked.model}{asked.round}", "analysis": "word " * 900}
        return Act(fields, text=None if again else "", tokens=(len(asked.text) // 4, asked.max_tokens))

    server.usually = wasteful
    usage = (await bench.debate(models="a,b,c", no_tools=True)).usage
    assert usage.calls == forecast.worst.calls
    assert forecast.expected.cost_usd < usage.cost_usd <= forecast.worst.cost_usd


async def test_a_deadline_goes_to_the_verdict_with_whoever_has_spoken(bench, server):
    server.by_round("c", card("Lyon"), Act(delay=60))
    debate = await bench.debate(models="a,b,c", deadline=4)
    assert (debate.stop_reason, debate.verdict.synthesizer_model) == ("deadline", "j")
    assert debate.verdict.tally.final == {"Paris": 2, "Lyon": 1}
    assert "deadline" in codes(debate)


async def test_a_judge_too_slow_for_the_deadline_leaves_the_count(bench, server):
    server.script("j", Act(delay=60))
    debate = await bench.debate(deadline=2)
    assert (debate.verdict.answer, debate.verdict.synthesizer_model, debate.verdict.type) == (
        "Paris",
        None,
        "consensus",
    )
    assert "no_judge" in codes(debate)


async def test_a_deadline_that_no_opening_met_can_be_replaced_on_resume(bench, server):
    server.script("a", Act(delay=60), Act())
    debate = await bench.debate(deadline=1)
    assert "Resume with a larger deadline" in debate.error
    assert (await bench.resume(debate, deadline=60)).status == "completed"


async def test_calls_made_at_an_unknown_price_count_once_it_is_known(bench, server):
    bench.configure(a={"price": None})
    server.script("a", Act(tokens=(100_000, 10)))
    server.script("b", error(400, "Once"), Act())
    debate = await bench.debate()
    bench.configure()
    server.requests.clear()
    assert ((await bench.resume(debate, budget=0.09)).status, server.requests) == ("error", [])


async def test_a_budget_that_cannot_pay_a_judge_closes_no_debate(bench, server):
    server.usually = lambda asked: error(500, "Down") if asked.judging else Act()
    debate = await bench.debate()
    server.usually = lambda asked: Act()
    assert "Resume with a larger budget" in (await bench.resume(debate, budget=0.01)).error
    assert (await bench.resume(debate, budget=1)).verdict.synthesizer_model == "j"


async def test_a_wait_that_would_pass_the_deadline_goes_to_the_verdict(bench, server):
    server.by_round("b", Act(), error(429, "Slow down", Retry_After="30"))
    debate = await bench.debate(deadline=20)
    assert (debate.status, debate.stop_reason) == ("completed", "deadline")


async def test_time_spent_in_an_interrupted_call_is_not_given_back(bench, server):
    server.usually = lambda asked: Act(delay=60)
    async with Chamber() as chamber:
        await chamber.create(QUESTION)
        await asyncio.to_thread(server.wait_for, 2)
        await asyncio.sleep(1)
    assert bench.sql("SELECT running_seconds >= 1 FROM debates") == [(1,)]
