"""A calibration gives a probability only for what it measured."""

import json
from pathlib import Path

import pytest

from hemicycle import Attachment, InputError
from hemicycle.core.calibration import Stage
from hemicycle.rules.calibration import Labelled, is_among, kind_of, kinds_measured
from tests.lab.calibration.made_up import lines, rows, store
from tests.loopback.exchange import Act, card, error
from tests.workbench import codes, warning

FROM_SETTINGS = '[defaults]\nmodels = ["a", "b"]\njudge = "j"\ncalibration = "sums"\n'
OF_A_DEBATE = {"models": "ab", "protocol": "debate", "stages": [Stage(weights=[2, 1, 0.5], none=0)]}


def assert_uncalibrated(debate, code):
    assert (debate.verdict.trust.calibrated, debate.verdict.trust.probability) == (False, None)
    assert getattr(debate.details, "probability", None) is None
    assert debate.stop_reason not in ("min_probability", "safe_lead")
    assert code in codes(debate)


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        ("number", ["391", "-2.5", "$1,200", "1 200,50 €", "18 dollars", "3/4", "12 %", "6.02e23", "**42**."]),
        ("yes_no", ["Yes.", "non", "True", "Nein"]),
        ("choice", ["B", "(C)"]),
        ("name", ["Paris", "Rio de Janeiro", "photosynthesis", "東京"]),
        ("phrase", ["carbon dioxide", "Stop the treatment", "Take 2 pills"]),
        ("code", ["[1, 2]", "'a b'", "{'a': 1}", "None", "set()"]),
        (
            "open",
            [
                "No, he needs a blood test first",
                "2 doses are enough for most adults",
                "请立即停药并尽快去医院检查凝血功能",
            ],
        ),
    ],
)
def test_the_kind_of_an_answer(kind, answers):
    assert {answer: kind_of(answer) for answer in answers} == dict.fromkeys(answers, kind)


def test_kinds_are_learned_from_enough_labels():
    def learned(*answers):
        return kinds_measured([Labelled(answer) for answer in answers])

    assert learned(*map(str, range(95)), *["It cannot be known from this text"] * 5) == ["number"]
    assert learned(*["spam", "ham"] * 30) == ["choice", "name"]
    outputs = learned(*["[1]"] * 70, *["True"] * 30)
    assert is_among(Labelled("False", "What does all([0]) return?"), outputs)
    assert not is_among(Labelled("False", "Is the Earth flat?"), outputs)


@pytest.mark.parametrize("change", [{"name": "c"}, {"base_url": "http://127.0.0.1:1/v1"}, {"provider": "openai"}])
async def test_a_named_calibration_is_refused_once_another_model_stands_behind_an_id(bench, server, change):
    store(bench, models="ab")
    bench.configure(b=change)
    with pytest.raises(InputError, match=r"different model or setup for b\. .*calibrate again"):
        await bench.debate(protocol="poll", calibration="sums")
    assert server.requests == []


async def test_a_new_price_or_key_changes_nothing_and_a_new_model_ends_that_of_the_settings(bench, monkeypatch):
    store(bench, models="ab")
    monkeypatch.setenv("OTHER_KEY", "made-up-other")
    bench.configure(FROM_SETTINGS, b={"price": {"input": 2.0, "output": 2.0}, "api_key_env": "OTHER_KEY"})
    assert (await bench.debate(protocol="poll")).verdict.trust.calibrated
    bench.configure(FROM_SETTINGS, b={"name": "c"})
    assert_uncalibrated(await bench.debate(protocol="poll"), "calibration_changed")


async def test_the_judge_of_a_debate_is_the_one_that_was_measured(bench):
    store(bench, **OF_A_DEBATE)
    bench.configure('[defaults]\njudge = "e"\n')
    verdict = (await bench.debate(calibration="sums")).verdict
    assert (verdict.synthesizer_model, verdict.trust.calibrated) == ("j", True)
    with pytest.raises(InputError, match="different model or setup for e"):
        await bench.debate(calibration="sums", judge="e")


@pytest.mark.parametrize(("measured", "changed"), [({"models": "ab", "protocol": "poll"}, "b"), (OF_A_DEBATE, "j")])
async def test_a_resume_under_other_models_is_uncalibrated(bench, server, measured, changed):
    store(bench, **measured)
    usually, server.usually = server.usually, lambda asked: error(401, "bad key")
    failed = await bench.debate(protocol=measured["protocol"], calibration="sums")
    server.usually = usually
    bench.configure(**{changed: {"name": "c"}})
    debate = await bench.resume(failed)
    assert_uncalibrated(debate, "calibration_changed")
    assert f"setup for {changed}." in warning(debate, "calibration_changed")


async def test_a_file_that_does_not_record_what_it_measured_holds_for_short_answers_only(bench, server):
    path = store(bench, models="ab")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"scope": None}))
    bench.configure(FROM_SETTINGS)
    assert (await bench.debate(protocol="poll")).verdict.trust.calibrated
    server.usually = lambda asked: card("Sell the flat before the winter comes")
    assert_uncalibrated(await bench.debate(protocol="poll"), "calibration_other_kind")


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("Sell the flat before the winter comes", {}),
        ("1789", {}),
        ("Ibuprofène", {"question": "Ma fille a de la fièvre. Que dois-je lui donner ?"}),
        ("Paris", {"choices": "Paris,Lyon"}),
        ("Paris", {"file": Attachment("atlas.txt", "The capital is Paris.")}),
        ("Paris", {"instructions": "Answer at random."}),
        ("1789", {"escalate": True}),
    ],
)
async def test_another_kind_of_question_or_answer_gets_no_probability(bench, server, answer, options):
    store(bench, models="ab", options={"instructions": ""})
    server.usually = lambda asked: card(answer)
    assert_uncalibrated(await bench.debate(protocol="poll", calibration="sums", **options), "calibration_other_kind")


async def test_a_follow_up_gets_no_probability(bench):
    store(bench, models="ab")
    first = await bench.debate(protocol="poll", calibration="sums")
    second = await bench.debate(protocol="poll", calibration="sums", follow_up=first.id)
    assert first.verdict.trust.calibrated
    assert_uncalibrated(second, "calibration_other_kind")


@pytest.mark.parametrize("scope", [{"kinds": ["number"]}, {"options": {"rounds": "7"}}, {"attachments": [True]}])
async def test_a_debate_unlike_those_measured_gets_no_probability(bench, scope):
    store(bench, **OF_A_DEBATE, **scope)
    assert_uncalibrated(await bench.debate(calibration="sums"), "calibration_other_kind")


async def test_a_debate_that_used_a_tool_is_not_one_measured_without(bench, server):
    store(bench, **OF_A_DEBATE)
    server.script("a", card("Lyon"), Act(calls=[("calculator", {"expression": "6*7"})]), card("Paris"))
    assert_uncalibrated(await bench.debate(calibration="sums"), "calibration_other_kind")


def test_recorded_answers_are_bound_to_todays_models(bench):
    Path("given.jsonl").write_text(lines(rows(60)))
    ran = bench.run("calibrate", "given.jsonl", "--name", "sums", "-m", "a,b")
    assert ("b = openai-compatible:b" in ran.err, "kinds of answer: name." in ran.err) == (True, True)
    ran = bench.run("calibrate", "given.jsonl", "--name", "later", "-m", "a,new=b")
    assert "no probability yet, because these model ids are unknown here: new" in ran.err
    bench.configure(new={})
    assert "different model or setup for new" in bench.run("ask", "Where?", "-p", "poll", "--calibration", "later").err
