import json
import sys

import pytest

from hemicycle import Chamber
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import LEASE
from tests.tools import mcp_server
from tests.workbench import QUESTION, codes, warning

SEARCH = ("web_search", {"query": "sublet"})
SUM = ("calculator", {"expression": "6*7"})


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini"])
async def test_a_seat_searches_opens_a_page_and_quotes_it(bench, server, outside, wire, streamed):
    bench.configure(outside.settings(), a={"wire": wire})
    quote = {"source": "S2", "quote": "Subletting needs the landlord's written consent."}
    fetch = ("fetch_page", {"url": f"{outside.url}/guide"})
    server.script("a", Act(calls=[SEARCH, SUM], reasoning="Hm."), Act(calls=[fetch]), card("No", evidence=[quote]))
    debate = await bench.debate(streamed=streamed)

    turn = debate.opening_turns[0]
    assert [call.name for call in turn.tool_calls] == ["web_search", "calculator", "fetch_page"]
    assert [(result.sources, result.error) for result in turn.tool_results] == [
        (["S1"], None),
        ([], None),
        (["S2"], None),
    ]
    assert "42" in server.to("a")[1].tool_results[1]
    assert [(source.id, source.kind) for source in debate.sources] == [("S1", "search_result"), ("S2", "page")]
    assert turn.position.evidence[0].verified
    assert (debate.stats.tool_calls_count, debate.usage.calls) == (3, len(server.requests))
    assert "written consent" not in server.to("b")[0].text
    assert "written consent" in server.to("j")[0].text


async def test_a_turn_has_ten_calls_at_most(bench, server):
    server.script("a", lambda asked: Act() if asked.tools_closed or asked.round else Act(calls=[SUM] * 4))
    async with Chamber() as chamber:
        worst = (await chamber.estimate(QUESTION)).worst
    debate = await bench.debate()
    assert (len(debate.opening_turns[0].tool_calls), debate.opening_turns[0].position.answer) == (10, "Paris")
    assert "was not made" in server.to("a")[3].tool_results[-1]
    assert worst.calls == 2 * 4 * 12 + 2


async def test_a_model_that_never_stops_calling_tools_loses_its_turn(bench, server):
    server.script("c", Act(calls=[SUM]))
    debate = await bench.debate(models="a,b,c")
    assert (debate.status, debate.opening_turns[2].position) == ("completed", None)
    assert len(server.to("c")) == 2 * 12


async def test_a_throttled_search_could_not_verify_and_the_debate_goes_on(bench, server, outside):
    outside.throttle()
    server.script("a", Act(calls=[SEARCH]), Act())
    debate = await bench.debate()
    assert server.to("a")[1].tool_results[0].startswith("Could not verify")
    assert (debate.status, "web_search" in warning(debate, "could_not_verify")) == ("completed", True)


async def test_a_resume_repeats_no_tool_call_and_a_second_debate_no_search(bench, server, outside):
    clock = ("datetime", {})
    server.script("a", Act(calls=[SEARCH, clock]), Act())
    server.script("b", error(401, "Incorrect API key"), Act())
    failed = await bench.debate()
    debate = await bench.resume(failed)
    assert (debate.status, debate.opening_turns[0]) == ("completed", failed.opening_turns[0])
    server.script("a", Act(calls=[SEARCH]), Act())
    assert (await bench.debate()).opening_turns[0].tool_results[0].cached
    assert outside.searches == ["sublet"]


async def test_read_document_reads_the_sources_and_nothing_else(bench, server, lease):
    asks = [
        {"source": "S1", "query": "rent"},
        {"source": "S1", "part": 1},
        {"source": "lease.txt"},
        {"part": "9"},
        "[1",
    ]
    server.script("a", Act(calls=[("read_document", arguments) for arguments in asks]), Act())
    debate = await bench.debate(file=lease)
    assert [LEASE in result for result in server.to("a")[1].tool_results] == [True, True, False, False, False]
    assert [result.error is None for result in debate.opening_turns[0].tool_results] == [True] * 2 + [False] * 3
    assert "900 euros" not in debate.model_dump_json()


@pytest.mark.parametrize("options", [{"no_tools": True}, {"mode": "blitz"}])
async def test_no_tools_and_blitz_offer_none_and_run_none(bench, server, outside, options):
    server.script("a", Act(calls=[SEARCH]), Act())
    await bench.debate(**options)
    assert ([asked.tools for asked in server.requests if asked.tools], outside.requests) == ([], [])


async def test_a_model_that_takes_no_tools_debates_without(bench, server):
    server.script("a", lambda asked: error(400, "this model does not support tools") if asked.tools else Act())
    debate = await bench.debate()
    assert (debate.status, "without tools" in warning(debate, "request_adjusted")) == ("completed", True)


@pytest.mark.parametrize("times", [1, 3, 8, 20])
async def test_tools_never_pass_a_budget_nor_cost_a_debate_its_verdict(bench, server, outside, times):
    def greedy(asked):
        spent = (len(asked.text) // 3, asked.max_tokens // 3)
        return Act(calls=[SEARCH] if asked.tools and not asked.tools_closed else [], tokens=spent)

    server.usually = greedy
    async with Chamber() as chamber:
        budget = times * (await chamber.estimate(QUESTION)).minimum_budget_usd
    debate = await bench.debate(budget=budget)
    assert (debate.status, debate.usage.cost_usd <= budget) == ("completed", True)
    assert times > 1 or "tools_withheld" in codes(debate)
    assert times < 3 or debate.stats.tool_calls_count


async def test_results_are_cut_to_a_small_window(bench, server, outside):
    outside.pages["/long"] = "<html><body><p>" + "Many words on a page. " * 20_000 + "</p></body></html>"
    bench.configure(outside.settings(), a={"context_window": 8192})
    fetch = ("fetch_page", {"url": f"{outside.url}/long"})
    server.script("a", lambda asked: Act(calls=[fetch] * 3 if asked.tools and not asked.tools_closed else []))
    debate = await bench.debate()
    assert debate.opening_turns[0].position
    assert debate.opening_turns[0].tool_calls
    assert all(len(asked.text) // 3 + asked.max_tokens <= 8192 for asked in server.to("a"))


async def test_a_seat_calls_an_mcp_server_that_privacy_never_starts(bench, server):
    command = f"[mcp.notes]\ncommand = {json.dumps(sys.executable)}\nargs = [{json.dumps(mcp_server.__file__)}]\n"
    bench.configure(command, a={"residency": "local"}, b={"residency": "local"})
    server.script("a", lambda asked: Act(calls=[] if asked.tool_results else [("notes_lookup", {"topic": "rent"})]))
    assert (await bench.debate(private=True)).sources == []
    assert not any("notes_lookup" in asked.tools for asked in server.requests)
    assert [source.kind for source in (await bench.debate(private=True, allow=["notes"])).sources] == ["tool"]


async def test_an_mcp_server_that_hangs_does_not_use_up_the_deadline(bench):
    bench.configure(
        f'[mcp.slow]\ncommand = {json.dumps(sys.executable)}\nargs = ["-c", "import time; time.sleep(60)"]\n'
    )
    debate = await bench.debate(deadline=8)
    assert (debate.status, "slow" in warning(debate, "tool_unavailable")) == ("completed", True)
