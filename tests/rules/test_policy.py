from itertools import product

import pytest

from hemicycle.rules.grades import action_for, collective_grade, judges_grade

GRADES = ["CONFIRMED", "NUANCED", "REJECTED", "PENDING"]
C, N, R, P = GRADES


@pytest.mark.parametrize("count", range(6))
def test_the_collective_vote_over_every_case(count):
    for votes in product([*GRADES, None], repeat=count):
        winners = [grade for grade in GRADES if votes.count(grade) > count / 2]
        assert collective_grade(votes) == (winners[0] if winners and None not in votes else P), votes


@pytest.mark.parametrize("votes", [[C, N, R], [C, C, None], [C, C, R, R], [None], []])
def test_a_split_or_a_missing_judgment_is_pending_and_blocks(votes):
    assert (collective_grade(votes), action_for(collective_grade(votes))) == (P, "blocked")


@pytest.mark.parametrize(
    ("repeats", "grade"),
    [([C], C), ([P, N, N], N), ([C, N], P), ([C, N, R], P), ([C, C, N, R], C), ([C, C, None], None), ([], None)],
)
def test_a_judges_repeats_reduce_to_their_most_frequent_grade(repeats, grade):
    assert judges_grade(repeats) == grade


def test_the_action_policy():
    assert list(map(action_for, GRADES)) == ["candidate", "needs_approval", "blocked", "blocked"]
