"""debate_resume is advised where it works, and only there."""

import asyncio
import json
import uuid

import pytest

from hemicycle import Chamber
from hemicycle.core.debate import Remedy
from hemicycle.server.mcp import replies
from tests.loopback.exchange import Act
from tests.server.mcp.clients import in_process, over_stdio
from tests.workbench import QUESTION


@pytest.mark.parametrize("status", ["error", "cancelled", "interrupted", "running"])
async def test_an_imported_debate_is_not_to_be_resumed(bench, status):
    error = "The budget ran out. Resume with a larger --budget." if status == "error" else None
    changes = {"id": str(uuid.uuid4()), "status": status, "error": error, "verdict": None}
    async with Chamber() as chamber:
        imported = await chamber.import_debate((await bench.debate()).model_copy(update=changes))
    async with in_process() as agent:
        reply = await agent.call("debate_wait", debate_id=imported.id)
    assert "imported" in reply["next"]
    assert "resume" not in reply["next"].lower()


async def test_nor_is_one_whose_error_says_that_it_cannot_help(bench):
    failed = (await bench.debate()).model_copy(
        update={"status": "error", "error": "Ask again.", "remedy": Remedy(resumable=False)}
    )
    assert "debate_resume" not in json.dumps(replies.standing(failed))


async def test_a_wait_tells_that_the_command_which_ran_the_debate_was_killed(bench, server):
    server.script("a", Act(delay=600), Act())
    asking = bench.spawn("ask", QUESTION)
    await asyncio.to_thread(server.wait_for, 2)
    debate_id = bench.latest_id()
    async with over_stdio() as agent:
        assert (await agent.call("debate_wait", debate_id=debate_id, seconds=0))["status"] == "running"
        asyncio.get_running_loop().call_later(0.5, asking.kill)
        for seconds in (45, 0):
            said = await agent.refusal("debate_wait", debate_id=debate_id, seconds=seconds)
            assert said == "The process that ran this debate is gone. Go on with debate_resume."
        await agent.call("debate_resume", debate_id=debate_id)
        assert (await agent.call("debate_wait", debate_id=debate_id))["status"] == "completed"
