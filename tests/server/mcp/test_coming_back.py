"""The official client starts a debate and leaves, the server is killed, and the client comes back for the verdict."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.loopback.exchange import Act, card
from tests.server.harness import serving_in_child
from tests.server.mcp.clients import over_http, over_stdio

ASKING = card("Paris", question_for_user="In which year?")
CALLS_WHEN_HELD = 4


@pytest.fixture(autouse=True)
def held_in_round_one(bench, server):
    """Both openings are paid for, and both calls of round 1 hang until the next process makes them again."""
    server.script("a", Act(), Act(delay=600), ASKING, Act())
    server.script("b", Act(), Act(delay=600), Act())


async def come_back(agent, server):
    (found,) = (await agent.call("debate_list"))["debates"]
    debate_id = found["debate_id"]
    paused = await agent.call("debate_wait", debate_id=debate_id)
    assert (paused["status"], paused["pending_questions"][0]["question"]) == ("paused", "In which year?")
    assert "debate_answer" in paused["next"]
    await agent.call("debate_answer", debate_id=debate_id, answer="In 1789")
    ended = await agent.call("debate_wait", debate_id=debate_id)
    assert (ended["status"], ended["verdict"]["answer"]) == ("completed", "Paris")
    assert "In 1789" in server.to("j")[0].text
    assert [asked.round for asked in server.requests].count(0) == 2
    return debate_id


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http(server, mode):
    with serving_in_child() as child:
        token = child.token("alice")
        async with over_http(child.url, token, mode) as agent:
            debate_id = await agent.start(ask_user=True)
        await asyncio.to_thread(server.wait_for, CALLS_WHEN_HELD)
        assert child.kill() == -signal.SIGKILL
        child.start()
        async with over_http(child.url, token, mode) as agent:
            assert await come_back(agent, server) == debate_id


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "closed"])
async def test_over_stdio(bench, server, tmp_path, killed):
    # The client does not tell which process it started, so the process says so itself.
    note = f"import os; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))"
    command = [sys.executable, "-c", f"{note}; from hemicycle.cli.main import run; run()", "mcp"]
    async with over_stdio(command) as agent:
        debate_id = await agent.start(ask_user=True)
        await asyncio.to_thread(server.wait_for, CALLS_WHEN_HELD)
        pid = int((tmp_path / "pid").read_text())
        if killed:
            os.kill(pid, signal.SIGKILL)
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    assert bench.sql("SELECT status FROM debates") == [("running",)]
    async with over_stdio(mode="legacy") as agent:
        assert await come_back(agent, server) == debate_id
