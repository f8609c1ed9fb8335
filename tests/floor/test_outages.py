"""A provider that is away for a while leaves no lasting damage."""

import pytest

from hemicycle import Attachment
from hemicycle.core.settings import Calls
from tests.loopback.exchange import Act, error
from tests.protocols.cast import LEASE, Cast
from tests.workbench import QUESTION, codes


@pytest.fixture
def cast(bench, server):
    return Cast(server)


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(("failures", "judge"), [(8, "j"), (9, "a")])
def test_a_minute_of_refusals_is_outwaited(bench, server, status, failures, judge):
    """A hundred times faster: the pauses before the ninth try stand for 79 seconds."""
    settings = bench.home / "hemicycle.toml"
    settings.write_text(settings.read_text().replace("backoff = 0.0", "backoff = 0.01"))
    server.script("j", *[error(status, "Busy")] * failures, Act())
    ran = bench.run("ask", QUESTION, "--json")
    assert ran.json["verdict"]["synthesizer_model"] == judge
    assert f"j is busy or down (HTTP {status})" in ran.err


def test_settings_that_give_the_tries_get_no_more():
    assert (Calls().patience, Calls(tries=2).patience, Calls(tries=2, patience=30).patience) == (75, 0, 30)


async def test_a_hypothesis_whose_judge_was_away_is_resumed_to_a_ruling(bench, cast, server):
    cast.on("grade", lambda asked: error(503, "Away") if asked.model == "j" else {})
    debate = await bench.debate("It holds.", protocol="hypothesis", rounds=1, judge="j,c")
    assert (await bench.resume(debate)).verdict.answer == "PENDING"

    cast.on("grade", {})
    server.requests.clear()
    debate = await bench.resume(debate)
    assert (debate.verdict.ruling.action, debate.verdict.caveat, codes(debate)) == ("candidate", "", ["no_sources"])
    assert await bench.resume(debate) == debate
    assert [asked.model for asked in server.requests] == ["j"]


@pytest.mark.parametrize(
    ("step", "change", "made"),
    [
        ("editor", {}, ["editor"]),
        ("route", {}, ["route"]),
        ("review", {"weaknesses": [{"card": "A", "point": "It is vague."}]}, ["review", "review", "chair"]),
    ],
)
async def test_a_skipped_step_is_made_good_with_only_what_it_changes(bench, cast, server, step, change, made):
    cast.on(step, error(503, "Away"))
    cast.on("searches", {"sources_needed": False})
    debate = await bench.debate(protocol="council", no_tools=True)
    assert {"step_skipped", "steps_owed"} <= set(codes(debate))

    cast.on(step, change)
    server.requests.clear()
    debate = await bench.resume(debate)
    assert (debate.status, cast.steps, debate.details.short_version_by) == ("completed", made, "editor")
    assert not {"step_skipped", "steps_owed"} & set(codes(debate))


async def test_a_resume_that_is_short_of_money_leaves_the_step_owed(bench, cast):
    cast.on("grade", error(503, "Away"))
    debate = await bench.debate("It holds.", protocol="hypothesis", rounds=1)
    cast.on("grade", {})
    assert "steps_owed" in codes(await bench.resume(debate, budget=0.005))
    assert (await bench.resume(debate, budget=5)).verdict.answer == "CONFIRMED"


async def test_a_section_that_an_outage_left_unread_is_read_on_resume(bench, cast):
    bench.configure(**{model: {"context_window": 16_000} for model in "abj"})
    cast.on("notes", lambda asked: error(503, "Away") if "Clause 400 " in asked.text else {})
    lease = Attachment("lease.txt", "".join(f"Clause {number} binds. {LEASE}\n\n" for number in range(600)))
    debate = await bench.debate("It holds.", protocol="hypothesis", rounds=1, file=lease)
    assert debate.verdict.ruling.flaws == ["unread"]
    cast.on("notes", {})
    debate = await bench.resume(debate)
    assert (debate.verdict.ruling.action, "sections_unread" in codes(debate)) == ("candidate", False)
    assert debate.sources[0].characters_read == debate.sources[0].characters


async def test_a_verdict_keeps_its_warnings_until_another_replaces_it(bench, cast):
    cast.on("review", error(503, "Away"))
    first = await bench.debate(protocol="council", no_tools=True)
    cast.on("review", {"weaknesses": [{"card": "A", "point": "It is vague."}]})
    cast.on("chair", error(503, "Away"))
    failed = await bench.resume(first)
    assert (failed.status, failed.verdict, failed.warnings) == ("error", first.verdict, first.warnings)
    cast.on("chair", {})
    assert "step_skipped" not in codes(await bench.resume(first))


async def test_a_critic_that_approves_on_resume_lifts_the_warning(bench, cast):
    cast.on("criticise", error(503, "Away"))
    debate = await bench.debate(protocol="research", file=Attachment("lease.txt", LEASE))
    assert "never_approved" in codes(debate)
    cast.on("criticise", {})
    debate = await bench.resume(debate)
    assert (debate.details.approved, "never_approved" in codes(debate)) == (True, False)
