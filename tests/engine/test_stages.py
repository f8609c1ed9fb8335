"""A resume goes on from the stage that the debate had reached."""

import asyncio

import pytest

from hemicycle import Attachment, Chamber
from tests.loopback.exchange import Act, error
from tests.protocols.cast import LEASE, Cast


@pytest.mark.parametrize("how", ["cancelled", "error"])
@pytest.mark.parametrize(
    ("protocol", "step", "stage"),
    [("council", "route", "routing"), ("council", "opinion", "opinions"), ("research", "analyse", "analysis")],
)
async def test_no_stage_goes_backwards(bench, server, protocol, step, stage, how):
    cast = Cast(server)
    cast.on(step, Act(delay=60) if how == "cancelled" or step == "route" else error(400, "No"))
    async with Chamber() as chamber:
        debate = await chamber.create("May I sublet?", protocol=protocol, file=Attachment("a.txt", LEASE))
        if how == "cancelled" or step == "route":
            while not cast.asked(step):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            await chamber.cancel(debate.id)
        assert (await chamber.wait(debate.id)).verdict is None
        cast.on(step, {})
        assert (await chamber.resume(debate.id)).phase == stage
        assert (await chamber.wait(debate.id)).status == "completed"
    phases = [event["phase"] for event in bench.events(debate.id) if event["type"] in ("phase", "debate_resumed")]
    assert phases == sorted(phases, key=phases.index)
