import math
import random
from dataclasses import replace
from itertools import product
from statistics import fmean

import pytest

from benchmarks.recorded import replay
from hemicycle.core.calibration import Stage
from hemicycle.lab.calibrating import calibrate, cross_validate, effective_voters, fit_stage, pattern_of
from hemicycle.lab.recorded import Record, RecordedItem, read_recorded
from hemicycle.rules.calibration import decide, probabilities
from tests.lab.calibration.made_up import POLL_STAGES, lines, rows


def record_of(given):
    return read_recorded(lines(given), "made-up.jsonl", [])


def test_the_softmax_has_known_values():
    stage = Stage(weights=[math.log(4), math.log(2), math.log(3)], none=0, split=math.log(2))
    assert probabilities(stage, ["x", "x", None]) == pytest.approx({"x": 8 / 9})
    assert probabilities(stage, ["x", "y", "y"]) == pytest.approx({"x": 4 / 12, "y": 6 / 12})


def test_a_fit_finds_the_numbers_that_made_its_data():
    truth, draws, patterns = Stage(weights=[2, 0.5, 1], none=0.5, split=-1), random.Random(1), []
    for _ in range(20_000):
        answers = draws.choices(["x", "y", "z", None], [6, 2, 1, 1], k=3)
        chances = probabilities(truth, answers)
        right = draws.choices([*chances, "none"], [*chances.values(), 1 - sum(chances.values())])
        patterns.append(pattern_of(answers, frozenset(right)))
    found = fit_stage(patterns, 3)
    assert [*found.weights, found.none, found.split] == pytest.approx([2, 0.5, 1, 0.5, -1], abs=0.2)


@pytest.mark.parametrize("weights", [[1.6, 1.4, 1.3, 1.2, 1.1], [4, 1, 0.5, -0.8, 0.3]])
def test_a_safe_lead_is_the_answer_that_the_whole_panel_would_give(weights):
    stages, stopped = [Stage(weights=weights[:seats], none=3) for seats in (2, 3, 4, 5)], 0
    for answers, asked in product(product(["x", "y", "z", None], repeat=5), (2, 3, 4)):
        if (early := decide(answers[:asked], 5, stages, 1)).end == "safe_lead":
            assert early.answer == decide(answers, 5, stages, 1).answer
            stopped += 1
    assert stopped


def test_no_poll_stops_on_one_answer():
    assert decide(["x", None], 5, POLL_STAGES, 0.1).more == 1
    assert decide(["x", None], 2, POLL_STAGES[:1], 0.1).answer is None


def test_probabilities_hold_on_models_that_share_their_mistakes():
    calibration = calibrate(record_of(rows(3000)), "x", 0.9)
    figures = calibration.figures
    assert calibration.models == list("bcaed")
    assert figures.calibration_error < 0.03
    assert figures.accuracy >= figures.best_member - 0.005
    assert figures.calls < 3
    assert 1.5 < figures.effective_voters < 3


def test_a_questions_own_label_never_reaches_its_fit():
    record = record_of(rows(60))
    marked = replace(record.items[0], verdict="marked")
    fits = [
        next(
            one.fit for one in cross_validate(replace(record, items=[item, *record.items[1:]]), 0.9) if one.item.verdict
        )
        for item in (marked, replace(marked, right=frozenset(["trap"])))
    ]
    assert fits[0] == fits[1]


def test_guessing_models_do_not_look_better_than_chance():
    """Choosing the best member on all the questions would give about 58%."""
    draws, found = random.Random(0), []
    for _ in range(30):
        items = [RecordedItem({model: draws.choice("01") for model in "abcde"}, frozenset("1")) for _ in range(50)]
        found.append(calibrate(Record("coins", "poll", list("abcde"), items), "x", 0.9).figures.best_member)
    assert fmean(found) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("answers", "worth"), [(["11", "00"], 1), (["11", "10", "01", "00"], 2), (["10", "11"], None)])
def test_effective_voters_run_from_one_to_all(answers, worth):
    items = [RecordedItem(dict(zip("ab", pair, strict=True)), frozenset("1")) for pair in answers]
    assert effective_voters(Record("", "poll", ["a", "b"], items)) == pytest.approx(worth)


async def test_the_real_protocol_makes_the_decisions_that_are_counted():
    assert await replay(record_of(rows(50))) == 0
