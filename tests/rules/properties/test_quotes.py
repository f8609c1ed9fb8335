import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.rules.citations import mark_unknown
from hemicycle.rules.quotes import Quotable
from tests.rules.properties.texts import ENDLESS, made_of

TEXTS = made_of(*" \n-−.,'\"*$015ab…œé", "**", "not ", "000", "rent ", "\u00ad")
WORDS = st.lists(st.sampled_from(["rent", "Œuvre", "ﬁrst", "été", "Straße", "flat", "due"]), min_size=1, max_size=6)


def digits(text):
    return re.sub("[^0-9]", "", text)


@given(TEXTS, TEXTS, TEXTS, st.integers(1985, 2000), st.floats(0, 1))
def test_a_quote_is_placed_only_where_its_digits_stand(before, quote, after, padding, near):
    text = " " * padding + before + quote + after
    if found := Quotable(text).locate(quote, int(near * len(text))):
        start, end = found
        assert padding <= start < end <= len(text)
        assert digits(text[start:end]) == digits(quote)


@given(WORDS, st.sampled_from([" ", "\n", " \u00a0", "\r\n\t"]), st.integers(1970, 2000))
def test_whole_words_are_found_in_any_case_and_spacing_unless_denied(words, space, padding):
    passage, quote = space.join(words), " ".join(words).upper()
    assert Quotable(f"{'.' * padding} {passage}.").locate(quote) == (padding + 1, padding + 1 + len(passage))
    assert Quotable(f"{'.' * padding} not {passage}.").locate(quote) is None


@given(made_of("[S1", "[S9", "]", "]", "?", " p. ", "2", "7", "; S9", "`", "(", " ", "-", "\n", odd=["٣"]))
def test_a_citation_is_marked_once(text):
    marked, unknown = mark_unknown(text, {"S1": 3})
    assert all(f"{name}?" in marked for name in unknown)
    assert mark_unknown(marked, {"S1": 3})[1] >= unknown
    assert marked.count("??") <= text.count("?")


@pytest.mark.parametrize("piece", ["\n", "\n "])
def test_a_quote_is_found_across_endless_blank_lines(piece):
    text = "The rent" + piece * ENDLESS + "is due"
    assert Quotable(text).locate("The rent is due") == (0, len(text))
