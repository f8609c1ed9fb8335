import pytest

import hemicycle
from hemicycle import Chamber, Client, InputError
from tests.loopback.exchange import Act, error
from tests.protocols.cast import Cast
from tests.server.harness import serving
from tests.workbench import codes, warning

CLAIM = "Sharding makes every database faster."


@pytest.fixture
def cast(bench, server):
    return Cast(server)


async def tried(bench, **options):
    return await bench.debate(CLAIM, protocol="hypothesis", **options)


async def test_two_sides_argue_six_rounds_and_a_blind_judge_grades(bench, cast):
    bench.configure(**{"zephyr-9": {}})
    cast.on("seat", lambda asked: {"thesis": f"I, {asked.model}, say so."})
    debate = await tried(bench, models="zephyr-9,b")
    seats, (judge,) = cast.asked("seat"), cast.asked("grade")
    assert (len(seats), len(debate.rounds), debate.stop_reason) == (14, 6, "max_rounds")
    assert all(CLAIM in asked.last and asked.body["temperature"] == 0.7 and not asked.tools for asked in seats)
    assert not any("<card" in asked.last for asked in seats[:2])
    assert (judge.body["temperature"], "zephyr" in judge.text) == (0, False)
    assert [seat.persona_id for seat in debate.participants] == ["empiricist", "rationalist"]
    ruling = debate.verdict.ruling
    assert (debate.verdict.answer, ruling.confidence, ruling.action) == ("CONFIRMED", 0.9, "candidate")
    assert (debate.opening_turns[0].temperature, ruling.votes[0].temperature) == (0.7, 0)
    async with Chamber() as chamber:
        assert (await chamber.estimate(CLAIM, protocol="hypothesis")).expected.calls == debate.usage.calls


@pytest.mark.parametrize(
    "pair",
    [
        ({"maker": "Acme Inc"}, {"maker": "acme-inc"}),
        ({"provider": "openrouter", "name": "anthropic/claude-x", "maker": None}, {"wire": "anthropic", "maker": None}),
        ({"provider": "omniroute", "name": "kiro/claude-x", "maker": None}, {"name": "claude-y", "maker": "acme"}),
        ({"provider": "omniroute", "name": "one/newcomer"}, {"provider": "openrouter", "name": "other/newcomer"}),
    ],
)
async def test_two_seats_from_one_maker_are_refused_before_any_call(bench, server, pair):
    bench.configure(a=pair[0], b=pair[1])
    with pytest.raises(InputError, match="needs two makers"):
        await tried(bench, models="a,b")
    assert server.requests == []


async def test_a_seat_that_became_the_others_maker_stops_a_resume(bench, cast):
    cast.on("seat", error(400, "refused"))
    failed = await tried(bench)
    bench.configure(b={"maker": "maker-of-a"})
    assert ("two makers" in (await bench.resume(failed)).error, len(cast.steps)) == (True, 2)


async def test_the_default_panel_gives_its_first_two_makers(bench, cast):
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\n', b={"maker": "maker-of-a"})
    assert [seat.id for seat in (await tried(bench, rounds=1)).participants] == ["a", "c"]


@pytest.mark.parametrize(
    ("grades", "grade", "status"),
    [
        ("CONFIRMED CONFIRMED REJECTED", "CONFIRMED", 0),
        ("NUANCED NUANCED NUANCED", "NUANCED", 10),
        ("REJECTED PENDING REJECTED", "REJECTED", 11),
        ("CONFIRMED NUANCED REJECTED", "PENDING", 11),
        ("CONFIRMED CONFIRMED unreadable", "PENDING", 11),
    ],
)
def test_the_judges_majority_becomes_the_exit_status(bench, cast, grades, grade, status):
    given = dict(zip("cde", grades.split(), strict=True))
    cast.on("grade", lambda asked: {"grade": given[asked.model], "reasoning": "This cannot be REJECTED."})
    ran = bench.run("ask", CLAIM, "-p", "hypothesis", "-r", "1", "--judge", "c,d,e", "--gate", "--json")
    assert (ran.status, ran.json["verdict"]["ruling"]["grade"]) == (status, grade)
    assert {asked.model for asked in cast.asked("grade")} == set("cde")
    assert bench.run("debate", "resume", ran.json["id"], "--gate").status == status
    shown = bench.run("debate", "show", ran.json["id"])
    assert (shown.status, f"Grade: {grade}" in shown.out) == (0, True)


async def test_no_model_stands_in_for_a_failed_judge(bench, cast):
    cast.on("grade", error(400, "refused"))
    debate = await tried(bench, rounds=1)
    assert (debate.verdict.ruling.action, [asked.model for asked in cast.asked("grade")]) == ("blocked", ["j"])
    assert "refused" in debate.verdict.caveat


async def test_repeats_are_reduced_and_a_temperature_that_was_not_sent_is_recorded(bench, cast):
    bench.configure(j={"wire": "anthropic"})
    grades = iter(["PENDING", "NUANCED", "NUANCED"])
    cast.on("grade", lambda asked: {"grade": next(grades), "confidence": 20})
    debate = await tried(bench, rounds=1, repeats=3)
    ruling = debate.verdict.ruling
    assert (ruling.grade, ruling.confidence, ruling.votes[0].temperature) == ("NUANCED", 0.5, None)
    assert ("j" in warning(debate, "temperature_unsent"), "PENDING" in debate.verdict.dissent) == (True, True)
    assert "Acting on it needs approval" in hemicycle.to_markdown(debate)
    assert "| Answer | Opening |" in hemicycle.to_markdown(debate)
    assert "needs approval" in hemicycle.to_html(debate)


async def test_the_smallest_budget_pays_for_every_judge(bench, cast):
    cast.on("seat", Act({"answer": "true"}, tokens=(900, 2000)))
    async with Chamber() as chamber:
        least = (await chamber.estimate(CLAIM, protocol="hypothesis", judge="c,d,e")).minimum_budget_usd
    debate = await tried(bench, judge="c,d,e", budget=least)
    assert (debate.verdict.answer, "budget_steps" in codes(debate)) == ("CONFIRMED", True)
    assert debate.usage.cost_usd <= least


async def test_it_runs_on_a_server_and_comes_back_whole_from_an_export(cast):
    with serving() as served:
        async with Client(served.url, served.admin) as client:
            debate = await client.wait((await client.create(CLAIM, protocol="hypothesis", rounds=1, repeats=2)).id)
            await client.delete(debate.id)
            imported = await client.import_debate(debate)
            following = await client.wait((await client.create("So?", follow_up=imported.id)).id)
    assert (debate.verdict.ruling.votes[0].grades, imported.verdict) == (["CONFIRMED"] * 2, debate.verdict)
    assert following.status == "completed"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["-m", "a,b,c"], "takes 2 models"),
        (["--choices", "x,y"], "--choices is for"),
        (["-p", "debate", "--gate"], "--gate"),
    ],
)
def test_options_that_do_not_fit_are_refused(bench, flags, said):
    ran = bench.run("ask", CLAIM, "-p", "hypothesis", *flags)
    assert (ran.status, said in ran.err) == (2, True)
