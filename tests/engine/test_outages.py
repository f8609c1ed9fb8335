"""A provider that is away for a while leaves no lasting damage."""

import pytest

from hemicycle.core.settings import Calls
from tests.evidence.cast import Cast
from tests.loopback.exchange import Act, error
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
    assert f"j was busy or down (HTTP {status})" in ran.err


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
