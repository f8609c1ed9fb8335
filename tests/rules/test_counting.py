import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.settings import Scoring, StabilityWeights
from hemicycle.core.text import dollars
from hemicycle.core.verdict import Card
from hemicycle.rules.tally import Camps, count, measure, overrules, reading_order, settled, speaking_order, verdict_type


def tally(*rounds, same=(), language="en"):
    ballots = [{seat: answer for seat, answer in zip("abcde", answers, strict=False) if answer} for answers in rounds]
    return count(ballots, Camps(ballots, same, language), Scoring())


def test_the_trajectory_score_follows_its_formula():
    counted = tally(["x", "y", "y"], ["x", "x", "y"], ["x", "x", "y"])
    assert counted.scores == {
        "x": pytest.approx(20 + (20 + 30) / 2 + 40 / 3, abs=0.01),
        "y": pytest.approx(40 + (20 - 25) / 2 + 20 / 3, abs=0.01),
    }
    assert (counted.opening, counted.final, counted.leaders) == ({"y": 2, "x": 1}, {"x": 2, "y": 1}, ["x"])
    assert [(s.participant_id, s.round, s.from_answer, s.to_answer) for s in counted.switches] == [("b", 1, "y", "x")]


def test_an_answer_that_nobody_still_holds_cannot_win():
    counted = tally(["x", "x", "x", "x"], ["x", "x", "x", "x"], ["p", "q", "r", "r"])
    assert max(counted.scores, key=counted.scores.get) == "x"
    assert counted.leaders == ["r"]


def test_a_negation_is_a_switch():
    assert len(tally(["Il faut migrer"] * 2, ["Il faut migrer", "Il ne faut pas migrer"], language="fr").switches) == 1


def test_groups_chain_and_ignore_answers_that_nobody_gave():
    counted = tally(["one", "uno", "un"], same=[["one", "uno"], ["uno", "un", "eins"]])
    assert list(counted.final.values()) == [3]


def test_a_judge_cannot_merge_a_yes_with_a_no_even_through_a_third_answer():
    assert len(tally(["yes", "maybe", "no"], same=[["yes", "maybe"], ["maybe", "no"]]).final) == 2


def test_a_seat_that_missed_a_round_keeps_its_last_answer():
    counted = tally(["x", "y", None], [None, "y", "y"])
    assert (counted.final, counted.switches) == ({"y": 2, "x": 1}, [])


@pytest.mark.parametrize(
    ("answers", "kind"),
    [
        ("xxx", "consensus"),
        ("xxy", "consensus_partiel"),
        ("xxyy", "dissensus"),
        ("xxyz", "dissensus"),
        ("x", "unopposed"),
    ],
)
def test_the_type_of_verdict_is_counted(answers, kind):
    assert verdict_type(tally(answers)) == kind


def test_only_an_answer_against_the_count_overrules_it():
    clear, tied = tally("xxy"), tally("xy")
    assert [overrules(answer, clear) for answer in ("x", "y", None)] == [False, True, True]
    assert [overrules(answer, tied) for answer in ("x", "y", None)] == [False, False, False]


def test_stability_follows_its_formula():
    before = {"a": Card(answer="x", confidence=70, arguments=["Cheap."]), "b": Card(answer="y", confidence=70)}
    after = {"a": Card(answer="X.", confidence=82, arguments=["cheap", "New"]), "b": Card(answer="z", confidence=70)}
    assert measure([before, after], StabilityWeights()).score == pytest.approx(
        0.5 * 0.5 + 0.3 * (1 - 6 / 30) + 0.2 * 0.5
    )


def test_a_split_panel_gets_a_second_round_and_a_unanimous_one_does_not():
    split = {"a": Card(answer="x"), "b": Card(answer="y")}
    united = {"a": Card(answer="z", confidence=0), "b": Card(answer="z", confidence=100)}
    still = measure([split, split], StabilityWeights())
    assert (still.score, settled(still, 1, 0.75), settled(still, 2, 0.75)) == (1, None, "stable")
    assert settled(measure([split, united], StabilityWeights()), 1, 0.75) == "unanimous"


@given(st.integers(0, 2**31), st.integers(1, 20), st.integers(3, 5))
def test_no_two_readers_start_with_the_same_card(seed, round_number, seats):
    labels = list("ABCDE"[:seats])
    orders = {reader: reading_order(labels, reader, seed, round_number) for reader in labels}
    assert sorted(order[0] for order in orders.values()) == labels
    assert all(sorted([reader, *order]) == labels for reader, order in orders.items())


def test_the_first_speaker_rotates():
    assert ["".join(speaking_order("ABC", number)) for number in (1, 2, 3, 4)] == ["ABC", "BCA", "CAB", "ABC"]


def test_a_small_amount_never_prints_as_zero():
    assert [dollars(amount) for amount in (0, 0.00002, 0.0123, 0.5, 1234.5)] == [
        "0.00",
        "0.00002",
        "0.0123",
        "0.50",
        "1,234.50",
    ]
