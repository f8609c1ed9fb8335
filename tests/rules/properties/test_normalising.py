import unicodedata

import pytest

from hemicycle.core.text import normalised


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKD"])
@pytest.mark.parametrize(
    "word", ["Vie\u0323\u0302t", "\u1112\u1161\u11ab", "か\u3099", "ｶﾞ", "déjà", "\u0b15\u0b47\u0b3e"]
)
def test_pieces_give_what_the_whole_would(form, word):
    for shift in range(len(word)):
        text = "é" * shift + word * 300
        assert normalised(form, text) == unicodedata.normalize(form, text)


def test_a_flood_of_accents_is_kept_and_does_not_stall():
    assert len(normalised("NFC", "\u0301\u0323" * 500_000)) == 1_000_000
