import random
from math import comb, exp, factorial, nan

import pytest

from hemicycle.lab.statistics import Interval, accuracy, calibration_error, differs, paired_difference, reliability


def credits(right, count):
    return [1] * right + [0] * (count - right)


def arms(wins, losses, count):
    ties = [1] * (count - wins - losses)
    return [1] * wins + [0] * losses + ties, [0] * wins + [1] * losses + ties


@pytest.mark.parametrize(
    ("right", "count", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611)],
)
def test_an_accuracy_has_the_bounds_that_solve_the_score_equation(right, count, low, high):
    found = accuracy(credits(right, count))
    assert found == pytest.approx((right / count, low, high), abs=5e-5)
    for bound in filter(None, (found.low, found.high)):
        assert (right - count * bound) ** 2 == pytest.approx(3.841459 * count * bound * (1 - bound), abs=1e-4)


@pytest.mark.parametrize("wrong", [1, 2, 3])
def test_with_very_few_errors_the_bound_is_poissons(wrong):
    mean = 200 * (1 - accuracy(credits(200 - wrong, 200)).high)
    assert sum(exp(-mean) * mean**fewer / factorial(fewer) for fewer in range(wrong)) == pytest.approx(0.95)


def test_a_difference_matches_the_formula_worked_on_paper():
    # With one win added to each side: (2 - 8) / 23, give or take 1.96 * sqrt(10 - 36 / 23) / 23.
    assert paired_difference(*arms(1, 7, 21)) == pytest.approx((-6 / 21, -0.508, -0.013), abs=5e-4)
    assert paired_difference(*arms(7, 1, 21)) == pytest.approx((6 / 21, 0.013, 0.508), abs=5e-4)


@pytest.mark.parametrize("count", [1, 10, 1000])
@pytest.mark.parametrize("credit", [0, 0.5, 1])
def test_no_interval_is_without_width(count, credit):
    alone, paired = accuracy([credit] * count), paired_difference([credit] * count, [credit] * count)
    assert 0 <= alone.low <= credit <= alone.high <= 1
    assert alone.low < alone.high
    assert -1 <= paired.low < 0 < paired.high <= 1


@pytest.mark.parametrize(
    ("wins", "losses", "count", "expected"),
    [(3, 0, 3, False), (4, 0, 100, False), (8, 2, 10, False), (6, 0, 100, True), (5, 20, 100, True)],
)
def test_a_few_wins_are_no_measurable_difference(wins, losses, count, expected):
    assert differs(paired_difference(*arms(wins, losses, count))) is expected


@pytest.mark.parametrize("truth", [0.5, 0.8, 0.97])
@pytest.mark.parametrize("count", [10, 18, 30, 100, 300, 1000])
def test_an_accuracy_is_covered_about_95_times_in_100(count, truth):
    chances = {right: comb(count, right) * truth**right * (1 - truth) ** (count - right) for right in range(count + 1)}
    intervals = {right: accuracy(credits(right, count)) for right, chance in chances.items() if chance > 1e-6}
    assert 0.93 <= sum(chances[right] for right, one in intervals.items() if one.low <= truth <= one.high) <= 0.999


@pytest.mark.parametrize("count", [10, 100, 1000])
@pytest.mark.parametrize(
    "chances",
    [
        {(1, 0): 0.25, (0, 1): 0.25, (1, 1): 0.5},
        {(1, 0): 0.01, (0, 1): 0.01, (1, 1): 0.98},
        {(1, 0): 0.3, (0, 1): 0.1, (0, 0): 0.6},
        {(1, 0): 0.02, (0, 1): 0.002, (1, 1): 0.978},
        {(1, 0.5): 0.2, (0, 0.5): 0.2, (1, 1): 0.6},
        {(1, 1 / 3): 0.2, (0, 0.5): 0.05, (1, 1): 0.75},
    ],
)
def test_a_difference_is_covered_and_equal_arms_seldom_differ(count, chances):
    draw, trials = random.Random(1), 300 if count == 1000 else 1500
    truth = sum((one - other) * chance for (one, other), chance in chances.items())
    samples = (draw.choices(list(chances), list(chances.values()), k=count) for _ in range(trials))
    found = [paired_difference(*zip(*sample, strict=True)) for sample in samples]
    assert sum(one.low <= truth <= one.high for one in found) / trials >= 0.92
    if not truth:
        assert sum(map(differs, found)) / trials <= 0.07


def test_bins_are_of_equal_width_and_empty_ones_are_left_out():
    probabilities, correct = [0.0, 0.3, 0.35, 0.9, 1.0], [False, True, False, True, True]
    bins = reliability(probabilities, correct)
    assert [(one.low, one.high, one.count) for one in bins] == [(0, 0.1, 1), (0.3, 0.4, 2), (0.9, 1, 2)]
    assert (bins[1].mean_probability, bins[1].accuracy) == (pytest.approx(0.325), accuracy([1, 0]))
    assert calibration_error(probabilities, correct) == pytest.approx((2 * 0.175 + 2 * 0.05) / 5)
    assert reliability([0.29], [1], bins=100)[0].low == 0.29


def test_honest_probabilities_have_a_small_error_and_boastful_ones_a_large():
    draw = random.Random(2)
    probabilities = [draw.random() for _ in range(20_000)]
    correct = [draw.random() < probability for probability in probabilities]
    assert calibration_error(probabilities, correct) < 0.015
    assert calibration_error([1.0] * len(correct), correct) == pytest.approx(0.5, abs=0.015)


def test_no_answers_say_nothing():
    assert accuracy([]) == Interval(0, 0, 1)
    assert not differs(paired_difference([], []))
    assert (reliability([], []), calibration_error([], [])) == ([], 0)


@pytest.mark.parametrize("value", [-0.1, 85, nan])
def test_a_value_that_is_no_share_is_refused(value):
    with pytest.raises(ValueError, match="between 0 and 1"):
        accuracy([value])
    with pytest.raises(ValueError, match="between 0 and 1"):
        calibration_error([value], [1])
