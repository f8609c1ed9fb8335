"""A new verdict on a stored transcript."""

import asyncio
from pathlib import Path

import pytest

from hemicycle import Chamber, Client, InputError, StateError
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import LEASE, QUOTE
from tests.protocols.conftest import cast
from tests.server.harness import serving
from tests.server.mcp.clients import in_process
from tests.workbench import QUESTION, codes, warning

__all__ = ["cast"]


async def rejudged(debate, judge="e", **more):
    async with Chamber() as chamber:
        return await chamber.wait((await chamber.rejudge(debate.id, judge, **more)).id)


def said(debate):
    return [turn for turn in debate.turns if turn.phase != "editing"]


@pytest.mark.parametrize("protocol", ["debate", "council", "hypothesis", "fuse"])
async def test_only_the_new_judge_is_paid_and_it_reads_what_the_first_did(bench, server, request, protocol):
    if protocol == "council":
        request.getfixturevalue("cast")
    elif protocol == "hypothesis":
        server.usually = lambda asked: Act({"answer": "true", "grade": "CONFIRMED"})
    Path("lease.txt").write_text(LEASE)
    first = await bench.debate(protocol=protocol, file="lease.txt", models=["a", "b"], judge="j")
    read = [asked.text for asked in server.to("j")]
    server.requests.clear()
    second = await rejudged(first)
    assert (second.status, second.parent_id, second.verdict.synthesizer_model) == ("completed", first.id, "e"), (
        second.error
    )
    assert ({asked.model for asked in server.requests}, second.usage.calls) == ({"e"}, len(server.requests))
    assert server.requests[0].text in read
    assert (said(second), second.sources, second.details.judge) == (said(first), first.sources, "e")
    assert (set(codes(second)) - set(codes(first)), second.expected.calls < first.expected.calls) == (
        {"rejudged"},
        True,
    )
    async with Chamber() as chamber:
        assert await chamber.get(first.id) == first
        await chamber.delete(first.id)
    assert (await rejudged(second, "d")).verdict.synthesizer_model == "d"
    assert "Hemicycle" not in await bench.shown(second)


async def test_the_new_verdict_may_differ_and_names_the_first(bench, server):
    server.by_round("b", card("Lyon"))
    first = await bench.debate()
    server.script("e", card("Paris"))
    ran = await asyncio.to_thread(bench.run, "debate", "rejudge", first.id[:8], "--judge", "e", "--json")
    assert (first.verdict.answer, ran.json["verdict"]["answer"], ran.json["stop_reason"]) == (
        "Lyon",
        "Paris",
        first.stop_reason,
    )
    assert (
        f"Debate {first.id[:8]} was judged again. The first time, j answered “Lyon”"
        in ran.json["warnings"][0]["message"]
    )


async def test_failed_turns_tool_results_and_the_users_answers_are_replayed_not_made_again(bench, server):
    asking = card("Paris", question_for_user="In which year?")
    server.script("a", Act(calls=[("calculator", {"expression": "6*7"})]), Act(), asking, Act())
    server.script("c", error(401, "Wrong key"))
    first = await bench.debate(models=list("abc"), no_questions=False)
    async with Chamber() as chamber:
        await chamber.answer(first.id, "In 1789")
        first = await chamber.wait(first.id)
    server.requests.clear()
    second = await rejudged(first)
    assert ([asked.model for asked in server.requests], "In 1789" in server.requests[0].text) == (["e"], True)
    assert (second.turns, second.user_answers, second.participants) == (
        first.turns,
        first.user_answers,
        first.participants,
    )
    assert codes(second).count("seat_dropped") == 1


async def test_a_long_attachment_is_not_read_again(bench, server):
    bench.configure(**{model: {"context_window": 8000} for model in "abej"})
    server.usually = lambda asked: Act({"facts": [{"statement": "No subletting.", "quote": QUOTE}]})
    Path("lease.txt").write_text(f"{LEASE}\n\n" * 400)
    first = await bench.debate(file="lease.txt")
    second = await rejudged(first)
    assert ("read_in_sections" in codes(first), second.usage.calls, "No subletting." in server.to("e")[0].text) == (
        True,
        1,
        True,
    )


async def test_a_judge_that_fails_is_not_replaced_by_the_first_and_can_be_resumed(bench, server):
    first = await bench.debate()
    server.script("e", error(401, "Wrong key"), Act())
    second = await rejudged(first)
    assert (second.status, len(server.to("j"))) == ("error", 1)
    assert "The first time, j answered" in warning(await bench.resume(second), "rejudged")
    assert len(server.requests) == first.usage.calls + 2


async def test_what_cannot_be_judged_again_is_refused_unpaid(bench, server):
    bench.configure(**{model: {"residency": "local"} for model in "abj"})
    poll, private = await bench.debate(protocol="poll"), await bench.debate(private=True)
    server.script("a", error(401, "Wrong key"))
    failed = await bench.debate()
    server.requests.clear()
    for debate, more, kind, cause in [
        (poll, {}, InputError, "had no judge"),
        (private, {}, InputError, "cannot join a private debate"),
        (private, {"judge": "a", "budget": 1e-6}, InputError, "too small"),
        (private, {"judge": []}, InputError, "Name the new judge"),
        (failed, {}, StateError, "no verdict yet"),
    ]:
        with pytest.raises(kind, match=cause):
            await rejudged(debate, **more)
    assert server.requests == []


async def test_a_servers_callers_and_agents_can_ask_for_it(bench):
    with serving() as served:
        async with Client(served.url, served.token("ada")) as client:
            first = await client.wait((await client.create(QUESTION)).id)
            second = await client.wait((await client.rejudge(first.id, "e")).id)
            assert (second.owner, second.verdict.synthesizer_model) == ("ada", "e")
            with pytest.raises(InputError, match="This server has no model"):
                await client.rejudge(first.id, "ollama:anything")
    async with in_process() as agent:
        begun = await agent.call("debate_rejudge", debate_id=(await agent.debate())["id"], judge="e")
        assert (await agent.call("debate_wait", debate_id=begun["debate_id"]))["verdict"]["synthesizer_model"] == "e"


@pytest.mark.parametrize("how", ["an escalated poll", "a deadline"])
async def test_the_first_debates_course_stands(bench, server, how):
    server.by_round("b", card("Lyon"), Act(delay=30 * (how == "a deadline")))
    first = await bench.debate(**{"deadline": 3} if how == "a deadline" else {"protocol": "poll", "escalate": True})
    second = await rejudged(first)
    assert (second.usage.calls, second.stop_reason, second.verdict.tally) == (1, first.stop_reason, first.verdict.tally)
    assert sorted(codes(second)) == sorted([*codes(first), "rejudged"])
