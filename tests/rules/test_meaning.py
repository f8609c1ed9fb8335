import pytest

from hemicycle.core.settings import Scoring
from hemicycle.rules.matching import default_match, is_right
from hemicycle.rules.tally import Camps, camps_of, count


def camps_after_grouping(answers, question="", language="en"):
    camps = Camps([dict(zip("abcd", answers, strict=False))], [answers], language, question=question)
    return {camps.name(answer) for answer in answers}


@pytest.mark.parametrize(
    "answers",
    [
        ["-d", "-D"],
        ["git branch -d old", "Use `-D`"],
        ["cd ..", "cd .", "cd"],
        ["'hello'", "'HELLO'"],
        ["getElementById", "getElementByID"],
        ["18 days", "30 days", "90 days", "30 months"],
        ["thirty days", "within 90 days"],
        ["$100", "$500", "€100", "-$100"],
        ["The cap is €1.2M", "€1.25M"],
        ["1,200,000 dollars", "900,000 dollars"],
        ["Python 3.1", "Python 3.10"],
        ["5%", "6", "$5"],
        ["7B", "7"],
        ["01234", "1234"],
        ["Thirty days' notice", "Ninety days' notice", "eighteen days", "forty-five days"],
        ["$100 per month", "$100 per year"],
        ["5 MB", "5 GB"],
        ["10 miles", "10 km"],
        ["100 CHF", "100 CAD"],
        ["> 5", "< 5"],
        ["2024-03-04", "2024-04-03"],
        ["git reset --soft", "git reset --hard"],
        ["It is safe", "It is not safe"],
    ],
)
def test_a_judge_cannot_merge_answers_that_differ(answers):
    assert len(camps_after_grouping(answers)) == len(answers)


@pytest.mark.parametrize(
    "answers",
    [
        ["30 days", "within 30 days", "a month"],
        ["one year", "After 12 months"],
        ["-D", "--delete --force"],
        ["Yes, within 30 days", "Yes, under clause 4"],
        ["30 days (clause 4)", "30 days"],
        ["50%", "0.5"],
        ["About 2.5", "About 2.50"],
        ["rm -rf x", "rm -fr x"],
        ["forty-five days", "45 days"],
    ],
)
def test_a_judge_can_merge_wordings(answers):
    assert len(camps_after_grouping(answers)) == 1


@pytest.mark.parametrize(
    ("answers", "language"),
    [
        (["2.5", "2.50", "2.500"], "en"),
        (["$1.2M", "1200000", "1.2 million dollars", "USD 1,200,000.00", "$1200k"], "en"),
        (["1,2 M€", "1 200 000 euros", "1,2 million d’euros"], "fr"),
        (["2.5 GB", "2.50 GB"], "en"),
        (["1.2B", "1200000000"], "en"),
        (["$1.2MM", "$1.2M"], "en"),
        (["0.5 litres", "500 ml"], "en"),
        (["2 hours", "120 minutes", "2h"], "en"),
    ],
)
def test_equal_amounts_are_one_answer_without_a_judge(answers, language):
    assert len(set(map(camps_of(answers, "How much?", language).name, answers))) == 1


def test_a_bare_figure_bridges_no_two_units():
    answers = ["$100", "100", "€100"]
    assert len(set(map(camps_of(answers, "How much?", "en").name, answers))) == 3


def test_versions_are_not_amounts():
    assert len(camps_after_grouping(["3.1", "3.10"], "Which Python version brought match?")) == 2
    assert len(camps_after_grouping(["3.1", "3.10"], "Which Python should we target?")) == 2
    assert len(camps_after_grouping(["2.5", "2.50"], "What cap does section 9 set?")) == 1
    assert not is_right("3.1", "3.10", "numeric", question="Which Python brought match?")


def test_a_group_goes_by_the_wording_that_the_judge_chose():
    ballots = [{"a": "Postgres", "b": "Postgres", "c": "PostgreSQL, managed"}]
    camps = Camps(ballots, [["Postgres", "PostgreSQL, managed"]], chosen="PostgreSQL, managed")
    assert count(ballots, camps, Scoring()).final == {"PostgreSQL, managed": 3}


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("1200000", "$1.2M", "1.2 m"),
        ("'hello'", "'hello'", "'HELLO'"),
        ("-D", "`-D`", "-d"),
        ("cd ..", "`cd ..`.", "cd ."),
        ("$100", "100.00 dollars", "€100"),
        ("2 hours", "120 minutes", "2 days"),
    ],
)
def test_an_eval_grades_by_the_same_rule(gold, right, wrong):
    match = default_match([gold], have_choices=False)
    assert [is_right(answer, gold, match, language="en") for answer in (right, wrong)] == [True, False]
