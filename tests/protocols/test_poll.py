import math

import pytest

from hemicycle import Attachment, Chamber, InputError
from hemicycle.core.calibration import Stage
from tests.lab.calibration.made_up import store
from tests.loopback.exchange import Act, card, error
from tests.workbench import QUESTION, codes

FIVE = "a,b,c,d,e"
DEAR = {"price": {"input": 1000.0, "output": 4000.0}}


def answer(server, **answers):
    for model, said in answers.items():
        server.script(model, Act({"answer": said, "thesis": f"Thesis of {model}.", "analysis": f"Case of {model}."}))


def called(server):
    return "".join(sorted(asked.model for asked in server.requests))


async def polled(bench, **options):
    return await bench.debate(protocol="poll", **options)


async def test_two_makers_who_agree_end_it(bench, server):
    bench.configure(b={"maker": "maker-of-a"})
    debate = await polled(bench, models=FIVE)
    assert (called(server), debate.details.asked, debate.stop_reason) == ("ac", ["a", "c"], "unanimous")
    assert (debate.verdict.type, debate.verdict.trust.calibrated) == ("consensus", False)
    assert not any(asked.tools or "Your angle" in asked.text or "<card" in asked.last for asked in server.requests)
    shown = await bench.shown(debate)
    assert "Seats asked: 2 of 5" in shown
    assert "failed" not in shown


async def test_the_rest_are_asked_if_they_differ_and_each_text_keeps_its_author(bench, server):
    answer(server, a="Lyon", b="Paris", c="paris.")
    verdict = (await polled(bench, models="a,b,c")).verdict
    assert (verdict.answer, verdict.tally.final, verdict.synthesizer_model) == ("Paris", {"Paris": 2, "Lyon": 1}, None)
    assert "b: Thesis of b." in verdict.summary
    assert verdict.report.endswith("reasoning of b alone.\n\nCase of b.")
    assert verdict.dissent.startswith("a argued for “Lyon”")


async def test_an_uncalibrated_tie_has_no_answer(bench, server):
    answer(server, a="Lyon")
    debate = await polled(bench, min_probability=0.8)
    assert (debate.verdict.answer, debate.verdict.type, debate.stop_reason) == (None, "dissensus", "all_asked")
    assert "no_probability" in codes(debate)
    assert "worded_apart" not in codes(debate)


@pytest.mark.parametrize("listed", [False, True])
async def test_a_tie_of_sentences_shows_every_camp_and_says_why_it_may_be_false(bench, server, listed):
    said = ["It is surely Paris", "The capital is Paris"]
    server.script("a", Act({"answer": said[0], "thesis": said[0]}))
    answer(server, b=said[1])
    debate = await polled(bench, **({"choices": said} if listed else {}))
    assert ("worded_apart" in codes(debate)) != listed
    shown = " ".join((await bench.shown(debate)).split())
    assert "The answer “It is surely Paris” is held by a (" in shown
    assert "holds “The capital is Paris”: Thesis of b." in shown


@pytest.mark.parametrize(
    ("lyon", "target", "asked", "reason"),
    [
        ("", None, "ca", "min_probability"),
        ("", 0.98, "cab", "min_probability"),
        ("", 1, "cab", "safe_lead"),
        ("a", None, "cabd", "min_probability"),
        ("ad", None, "cabde", "all_asked"),
    ],
)
async def test_a_calibrated_poll_asks_one_more_at_a_time(bench, server, lyon, target, asked, reason):
    store(bench)
    answer(server, **dict.fromkeys(lyon, "Lyon"))
    debate = await polled(bench, calibration="sums", min_probability=target)
    assert ("".join(debate.details.asked), debate.stop_reason, len(server.requests)) == (asked, reason, len(asked))
    assert (debate.verdict.answer, debate.verdict.trust.probability) == ("Paris", debate.details.probability)
    assert ("below_target" in codes(debate)) == (reason != "min_probability")


async def test_a_strong_model_can_outweigh_two_and_the_verdict_says_so(bench, server):
    store(bench, models="abc", stages=[Stage(weights=[1, 1], none=0), Stage(weights=[1, 0.1, 0.95], none=0)])
    store(bench, "strong", "abc", stages=[Stage(weights=[1, 1], none=0), Stage(weights=[3, 1, 1], none=0)])
    answer(server, a="Lyon")
    assert (await polled(bench, calibration="sums")).verdict.answer == "Paris"
    debate = await polled(bench, calibration="strong", escalate=True, min_probability=0.7)
    assert (debate.verdict.answer, debate.verdict.overruled_vote) == ("Lyon", True)
    assert "did not get the most votes" in await bench.shown(debate)


@pytest.mark.parametrize(("act", "calibrated"), [(Act(text="no card"), True), (error(401, "bad key"), False)])
async def test_only_a_models_own_failure_keeps_the_calibration(bench, server, act, calibrated):
    store(bench)
    server.script("c", act)
    debate = await polled(bench, calibration="sums")
    assert (debate.details.asked, debate.verdict.trust.calibrated) == (list("cab"), calibrated)
    assert ("calibration_lapsed" in codes(debate)) != calibrated


async def test_one_answer_is_no_verdict_and_a_resume_needs_no_file_and_wastes_no_card(bench, server):
    path = store(bench, models="abc")
    for model in "ab":
        server.script(model, error(400, "refused"), Act())
    failed = await polled(bench, calibration="sums")
    assert (failed.verdict, "a poll needs 2" in failed.error) == (None, True)
    path.unlink()
    verdict = (await bench.resume(failed)).verdict
    assert (called(server), verdict.tally.final, verdict.trust.calibrated) == ("aabbc", {"Paris": 3}, True)


async def test_an_escalated_poll_pays_once_for_its_opening_and_claims_no_probability(bench, server):
    store(bench, models="abc")
    server.script("j", error(400, "refused"), Act())
    for model in "ac":
        server.script(model, lambda asked: error(400, "refused") if asked.judging else Act())
    server.script("b", lambda asked: error(400, "no") if asked.judging else card("Paris" if asked.round else "Lyon"))
    debate = await bench.resume(await polled(bench, calibration="sums", escalate=True))
    assert [asked.round for asked in server.requests if not asked.judging] == [0, 0, 0, 1, 1, 1]
    assert (debate.details.escalated, debate.verdict.synthesizer_model) == (True, "j")
    assert (debate.details.probability < 0.9, debate.verdict.trust.probability) == (True, None)
    assert (debate.verdict.tally.opening, debate.verdict.tally.final) == ({"Paris": 2, "Lyon": 1}, {"Paris": 3})
    assert "became a debate" in " ".join((await bench.shown(debate)).split())


@pytest.mark.parametrize(("second", "calls"), [("Paris", "ab"), ("Lyon", "aabbj")])
async def test_an_uncalibrated_poll_escalates_only_when_split(bench, server, second, calls):
    answer(server, b=second)
    await polled(bench, escalate=True, rounds=1)
    assert called(server) == calls


@pytest.mark.parametrize("limit", [{"budget": 0.2}, {"deadline": 1.5}])
async def test_a_limit_ends_it_with_the_probability_of_those_who_spoke(bench, server, limit):
    bench.configure(c=DEAR)
    store(bench, models="abc")
    answer(server, b="Lyon")
    server.script("c", Act(delay=600))
    debate = await polled(bench, calibration="sums", **limit)
    assert (debate.stop_reason, debate.verdict.answer) == (*limit, "Paris")
    assert debate.verdict.trust.probability == pytest.approx(math.exp(1.6) / (math.exp(1.6) + math.exp(1.4) + 1))


async def test_the_estimate_runs_from_two_seats_to_all_and_its_least_budget_is_enough(bench):
    async with Chamber() as chamber:
        plain = await chamber.estimate(QUESTION, protocol="poll", models=FIVE)
        escalating = await chamber.estimate(QUESTION, protocol="poll", models=FIVE, escalate=True)
    assert (plain.expected.calls, plain.worst.calls, plain.judge, plain.tools) == (2, 10, "", [])
    assert (escalating.judge, escalating.worst.calls) == ("j", 42)
    assert (await polled(bench, models=FIVE, budget=plain.minimum_budget_usd)).stop_reason == "unanimous"
    with pytest.raises(InputError, match="two seats can cost up to"):
        await polled(bench, budget=plain.minimum_budget_usd / 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"judge": "j"}, "add `escalate`"),
        ({"rounds": 2}, "add `escalate`"),
        ({"persona": {"a": "innovator"}}, "not for poll"),
        ({"min_probability": 90}, "less than or equal to 1"),
        ({"models": "a"}, "poll takes 2 to 5"),
        ({"protocol": "debate", "escalate": True}, "is for poll"),
    ],
)
async def test_options_that_cannot_apply_are_refused(bench, options, words):
    with pytest.raises(InputError, match=words):
        await bench.debate(**{"protocol": "poll"} | options)


async def test_it_reads_attachments_and_can_be_followed_up(bench, server):
    quoting = Act({"evidence": [{"source": "S1", "quote": "The capital is Paris"}]})
    server.script("a", quoting)
    first = await polled(bench, models="a,c", file=Attachment("note.txt", "The capital is Paris, they say."))
    assert [quote.verified for quote in first.verdict.evidence] == [True]
    second = await bench.debate("And why?", follow_up=first.id)
    third = await polled(bench, follow_up=second.id)
    assert (second.verdict.synthesizer_model, third.details.asked) == ("j", ["a", "c"])
    assert "they say" in server.requests[-1].text
