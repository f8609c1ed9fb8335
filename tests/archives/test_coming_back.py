"""Hemicycle's own debates, exported and then imported."""

import asyncio
import json

import pytest

from hemicycle import Chamber, InputError, StateError
from tests.archives.made_up import saved
from tests.loopback.exchange import Act, card, error
from tests.workbench import codes


async def run(bench, *arguments):
    return await asyncio.to_thread(bench.run, "debate", *arguments)


async def moved(debate):
    async with Chamber() as chamber:
        await chamber.delete(debate.id)
        return await chamber.import_debate(debate)


async def assert_comes_back_the_same(bench, debate):
    exports = [("export", debate.id, "--format", form) for form in ("markdown", "html")]
    views = [("list", "--json"), ("show", debate.id, "-t"), *exports]
    before = [(await run(bench, *view)).out for view in views]
    exported = (await run(bench, "export", debate.id, "--json")).json
    await run(bench, "delete", debate.id)

    assert (await run(bench, "import", saved(exported))).status == 0
    mark = {"imported": {"from": "hemicycle", "id": debate.id}}
    assert (await run(bench, "export", debate.id, "--json")).json == exported | {"metadata": mark}
    assert [(await run(bench, *view)).out for view in views] == before
    assert debate.id[:8] in (await run(bench, "watch", debate.id)).out
    end = json.loads((await run(bench, "watch", debate.id, "--json")).out.splitlines()[-1])
    assert (end["type"], end["rounds"], end["total_tokens"]) == ("debate_end", len(debate.rounds), debate.total_tokens)


@pytest.mark.parametrize("protocol", ["debate", "council", "research"])
async def test_every_protocol_comes_back_the_same(bench, cast, outside, lease, protocol):
    cast.on("seat", lambda asked: Act(calls=[] if asked.tool_results else [("calculator", {"expression": "6*7"})]))
    cast.on("route", {"sources_needed": True, "level": "complex"})
    debate = await bench.debate(protocol=protocol, file=lease, web=True)
    assert debate.status == "completed"
    assert debate.stats.tool_calls_count
    await assert_comes_back_the_same(bench, debate)


async def test_so_does_one_with_an_answer_and_a_dropped_seat(bench, server):
    server.by_round("a", Act(), card("Paris", question_for_user="In which year?"), Act())
    server.script("c", error(401, "No such key"))
    paused = await bench.debate(models="a,b,c", no_questions=False)
    async with Chamber() as chamber:
        await chamber.answer(paused.id, "In 1789")
        debate = await chamber.wait(paused.id)
    assert debate.user_answers
    assert not debate.participants[2].active
    await assert_comes_back_the_same(bench, debate)


async def test_so_does_one_that_failed(bench, server):
    server.usually = lambda asked: error(401, "No such key")
    debate = await bench.debate()
    assert debate.status == "error"
    await assert_comes_back_the_same(bench, debate)


async def test_an_unfinished_debate_comes_in_stopped_and_cannot_go_on(bench, server):
    server.by_round("a", card("Paris", question_for_user="In which year?"))
    debate = await moved(await bench.debate(no_questions=False))
    assert (debate.status, debate.metadata["imported"]["status"]) == ("interrupted", "paused")
    with pytest.raises(StateError, match="imported unfinished and cannot go on"):
        await bench.resume(debate)
    with pytest.raises(StateError, match="imported with no verdict"):
        await bench.debate("And then?", follow_up=debate.id)


async def test_a_follow_up_has_the_same_panel_and_the_earlier_verdict(bench, server):
    earlier = await moved(await bench.debate(models="c,d"))
    debate = await bench.debate("And of Spain?", follow_up=earlier.id)
    assert (debate.status, debate.parent_id) == ("completed", earlier.id)
    assert [seat.id for seat in debate.participants] == ["c", "d"]
    assert "The report of j." in server.to("c")[-1].text


@pytest.fixture
def searching(cast):
    cast.on("seat", lambda asked: Act(calls=[] if asked.tool_results else [("web_search", {"query": "q"})]))


@pytest.mark.parametrize("protocol", ["debate", "council", "research"])
async def test_attachments_keep_the_outside_closed_in_every_follow_up(bench, outside, lease, searching, protocol):
    earlier = await moved(await bench.debate(file=lease))
    debate = await bench.debate("And then?", protocol=protocol, follow_up=earlier.id)
    assert (debate.status, "attachments_not_imported" in codes(debate)) == ("completed", True)
    later = await bench.debate("And after that?", follow_up=debate.id)
    assert outside.requests == []

    await bench.debate("And on the web?", follow_up=later.id, web=True)
    assert outside.requests


async def test_missing_attachments_do_not_pass_for_required_sources(bench, lease):
    earlier = await moved(await bench.debate(file=lease))
    with pytest.raises(InputError, match="nothing is attached"):
        await bench.debate("And then?", protocol="research", follow_up=earlier.id, require_sources=True)


async def test_a_follow_up_stays_private_or_restricted(bench, outside, searching):
    bench.configure(outside.settings(), a={"residency": "local"}, b={"residency": "local"})
    private = await moved(await bench.debate(private=True))
    assert (await bench.debate("And then?", follow_up=private.id)).private
    with pytest.raises(InputError, match="private"):
        await bench.debate("And then?", follow_up=private.id, models="a,c")

    restricted = await moved(await bench.debate(allow="fetch_page"))
    await bench.debate("And then?", follow_up=restricted.id)
    assert outside.requests == []
