from tests.loopback.exchange import Act, card, error
from tests.workbench import codes, warning


async def test_three_of_four_seats_timing_out_gives_no_verdict_and_can_be_resumed(bench, server):
    bench.configure(**{model: {"timeout": 0.2} for model in "bcd"})
    for model in "bcd":
        server.script(model, Act(delay=30))
    debate = await bench.debate(models="a,b,c,d")

    assert (debate.status, debate.verdict) == ("error", None)
    assert all(f"{model}: the call timed out (no reply in 0.2 s)" in debate.error for model in "bcd")

    bench.configure()
    for model in "bcd":
        server.script(model, Act())
    debate = await bench.resume(debate)
    assert (debate.status, debate.stats.errors_count, debate.verdict.tally.final) == ("completed", 0, {"Paris": 4})
    assert [asked.round for asked in server.to("a")] == [0, 1]


async def test_a_seat_is_dropped_after_three_failures_in_a_row(bench, server):
    server.usually = lambda asked: Act() if asked.judging else card(f"{asked.model} {asked.round}")
    down = error(400, "Bad day")
    server.by_round("c", down, down, card("c"), down, down, down, card("never"))
    debate = await bench.debate(models="a,b,c", rounds=7)

    assert [asked.round for asked in server.to("c")] == [0, 1, 2, 3, 4, 5]
    assert codes(debate).count("seat_failed") == 4
    assert "round 5" in warning(debate, "seat_dropped")
    assert debate.participants[2].active is False


async def test_resume_retries_only_the_step_that_stopped_the_debate(bench, server):
    down = error(400, "Bad day")
    server.by_round("b", Act(), down)
    server.by_round("c", down)
    debate = await bench.debate(models="a,b,c")
    assert debate.status == "error"

    server.requests.clear()
    server.by_round("b", Act())
    server.by_round("c", Act())
    debate = await bench.resume(debate)
    assert sorted((asked.model, asked.round) for asked in server.requests) == [("b", 1), ("c", 1), ("j", None)]
    assert debate.opening_turns[2].error


async def test_a_corrected_setting_takes_effect_on_resume(bench, server):
    bench.configure(b={"name": "retired"})
    server.script("retired", error(404, "No such model"))
    debate = await bench.debate()
    bench.configure()
    assert (await bench.resume(debate)).status == "completed"


async def test_a_dissenter_who_missed_a_round_keeps_the_panel_split(bench, server):
    server.by_round("c", card("Lyon"), error(400, "Bad day"), card("Lyon"))
    debate = await bench.debate(models="a,b,c")
    assert (len(debate.rounds), debate.stop_reason) == (2, "stable")


async def test_a_model_removed_from_the_settings_is_not_called_on_resume(bench, server):
    bench.configure(gone={})
    server.script("gone", error(400, "Bad day"))
    server.script("b", error(400, "Bad day"), Act())
    debate = await bench.debate(models="a,b,gone")
    bench.configure()
    debate = await bench.resume(debate)
    assert (debate.status, len(server.to("gone"))) == ("completed", 1)
    assert "can no longer be called" in warning(debate, "seat_dropped")


async def test_a_counted_summary_includes_the_seat_that_failed(bench, server):
    server.script("a", error(401, "Invalid API key"))
    debate = await bench.debate(protocol="poll", models="a,b,c")
    assert debate.verdict.summary.startswith("2 of 3 seats hold this answer; 1 failed")
