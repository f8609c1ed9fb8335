import math

import pytest

from hemicycle import InputError, to_html, to_markdown
from hemicycle.core.calibration import Stage
from tests.lab.calibration.made_up import store
from tests.loopback.exchange import card, error
from tests.protocols.cast import Cast
from tests.workbench import codes, warning

FROM_SETTINGS = '[defaults]\nmodels = ["a", "b"]\njudge = "j"\ncalibration = "sums"\n'


@pytest.fixture
def of_a_debate(bench):
    store(bench, models="ba", protocol="debate", stages=[Stage(weights=[2, 1, 0.5], none=0)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"protocol": "debate"}, "is for poll, not for debate"),
        ({"models": "a,b"}, "is for the models c, a, b, d, e"),
        ({"calibration": "other"}, "Use one of: sums"),
        ({"calibration": "../calibrations/sums"}, "cannot name a calibration"),
        ({"protocol": "hypothesis"}, "not for hypothesis"),
    ],
)
async def test_a_named_calibration_that_does_not_fit_is_refused_before_any_call(bench, server, options, words):
    store(bench)
    with pytest.raises(InputError, match=words):
        await bench.debate(**{"protocol": "poll", "calibration": "sums"} | options)
    assert server.requests == []


async def test_that_of_the_settings_is_used_only_where_it_fits(bench):
    bench.configure(FROM_SETTINGS)
    assert "no calibration named sums" in warning(await bench.debate(protocol="poll"), "calibration_unread")
    store(bench, models="ba")
    assert (await bench.debate(protocol="poll")).verdict.trust.calibrated
    for unfit in (await bench.debate(), await bench.debate(protocol="poll", models="a,c")):
        assert (unfit.verdict.trust.calibrated, "calibration_unfit" in codes(unfit)) == (False, True)


async def test_a_debates_probability_is_that_of_its_verdict_given_the_opening(bench, server, of_a_debate):
    server.by_round("b", card("Lyon"), card("Paris"))
    server.script("j", card("Paris"))
    verdict = (await bench.debate(calibration="sums")).verdict
    assert verdict.answer == "Paris"
    assert verdict.trust.probability == pytest.approx(math.exp(1.5) / (math.exp(1.5) + math.exp(2) + 1))


async def test_a_debate_that_lost_its_judge_is_uncalibrated(bench, server, of_a_debate):
    server.script("j", error(401, "bad key"))
    debate = await bench.debate(calibration="sums")
    assert (debate.verdict.trust.probability, "calibration_lapsed" in codes(debate)) == (None, True)


@pytest.mark.parametrize("protocol", ["council", "research"])
async def test_a_protocol_of_roles_has_its_measured_accuracy(bench, server, protocol):
    Cast(server)
    stages = [Stage(weights=[math.log(3)], none=0)]
    store(bench, models="ab", protocol=protocol, stages=stages, kinds=["name", "yes_no"])
    debate = await bench.debate(protocol=protocol, calibration="sums", no_tools=True)
    assert debate.verdict.trust.probability == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("language", "said"), [("en", ["a 99% probability", "1,200 questions of"]), ("fr", ["99 % de", "questions de"])]
)
async def test_every_display_gives_the_probability_and_what_measured_it(bench, language, said):
    store(bench, models="ab", stages=[Stage(weights=[5, 5], none=0)])
    debate = await bench.debate(protocol="poll", calibration="sums", language=language)
    for shown in (to_markdown(debate), to_html(debate), await bench.shown(debate)):
        assert all(words in " ".join(shown.split()) for words in [*said, "sums.csv"])
