import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.rules.answers import find, on_the_table, plainly_differ, position
from hemicycle.rules.matching import camp, chosen, default_match, is_right, unfit
from tests.rules.properties.texts import ENDLESS, made_of

PIECES = [*" .,!*`'\"«»()-/=$%015abek", "000", "e999", "the ", "yes", "no", " or ", "answer: ", " million", "Mb"]
ANSWERS = made_of(*PIECES, most=7)
LANGUAGES = st.sampled_from([None, "en", "fr"])


@given(st.lists(ANSWERS, min_size=1, max_size=4), LANGUAGES)
def test_every_answer_has_one_wording_on_the_table(answers, language):
    table = on_the_table(answers, language)
    assert len({position(one, language) for one in table}) == len(table)
    for answer in answers:
        assert not plainly_differ(answer, find(answer, table, language), language)
        assert chosen(answer, table, language) in (find(answer, table, language), None)


@given(ANSWERS, ANSWERS, LANGUAGES)
def test_a_gold_is_right_under_the_match_chosen_for_it(answer, gold, language):
    match = default_match([gold], have_choices=False)
    assert (unfit(gold, match) is None) == is_right(gold, gold, match, language=language) == bool(gold.strip())
    if is_right(answer, gold, "exact", language=language):
        assert camp(answer, "exact", language=language) == camp(gold, "exact", language=language)


@given(st.integers(-(10**30), 10**30), st.sampled_from(["{}", "{:,}", "**{}**.", "The total is {:,} km", "x = {}.0"]))
def test_a_number_is_read_to_its_last_digit(number, wording):
    said = wording.format(number)
    assert [is_right(said, str(gold), "numeric") for gold in (number, number + 1)] == [True, False]


@pytest.mark.parametrize("piece", ["!", " !", ".!", "!\n"])
def test_endless_punctuation_is_dropped(piece):
    assert (position("Paris" + piece * ENDLESS), position("5!" + piece * ENDLESS)) == ("paris", "5!")
    assert on_the_table(["Paris" + piece * ENDLESS, "Paris"]) == ["Paris"]
