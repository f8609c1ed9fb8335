"""Strategies for text that is close enough to a parser's language to reach its inner parts."""

from hypothesis import strategies as st

ODD = ["\0", "\ud83d", "\u200b", "\ufeff", "\u0301", "\u00a0", "\u2028", "\x1c", "İ", "ß", "ﬁ", "٣", "²", "😀", "不"]
ENDLESS = 300_000
"""Repeats of one piece, as from a model that is stuck. A parser that is quadratic in them would run for hours."""


def made_of(*pieces, most=14, odd=ODD):
    return st.lists(st.sampled_from([*pieces, *odd]), max_size=most).map("".join)


def json_of(leaves, keys):
    return st.recursive(
        st.none() | st.booleans() | leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=3),
        max_leaves=8,
    )
