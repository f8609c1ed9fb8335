import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.rules.replies import UnreadableReplyError, read_card, read_confidence, read_opinion
from hemicycle.rules.reply_json import field_so_far

CARD = '{"analysis": "Use {braces} and \\"quotes\\".", "answer": "Paris", "confidence": 85}'


@pytest.mark.parametrize(
    "text",
    [
        CARD,
        f"```json\n{CARD}\n```",
        f"Sure {{ here it is: {CARD} and that is all }}",
        f'<think>{{"answer": "Lyon"}}</think>{CARD}',
        f'[THINK]{{"answer": "Lyon"}}[/THINK]{CARD}',
        f'A draft: {{"answer": "Lyon"}}. The real one: {CARD}',
        f'{{"card": {CARD}}}',
        f"[{CARD}]",
        CARD.replace("85}", '85, "flags": [], "question_for_user": None,}'),
        CARD.replace("Use", "Use\n\\(x\\) in C:\\Users"),
        CARD.replace('"answer"', '"Answer"'),
    ],
)
def test_a_card_is_found_however_it_is_wrapped(text):
    card = read_card(text)
    assert (card.answer, card.confidence) == ("Paris", 85)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Paris",
        CARD[:-20],
        'Draft: {"answer": "Lyon"}. No: ' + CARD[:-20],
        f"<think>{CARD}",
        '{"answer": ""}',
        '{"answer": null}',
        '{"a":' * 5000,
    ],
)
def test_half_a_card_is_no_card(text):
    with pytest.raises(UnreadableReplyError):
        read_card(text)


@pytest.mark.parametrize(
    ("value", "confidence"),
    [(85, 85), ("85", 85), ("85%", 85), ("85 %", 85), (0.85, 85), ("0,85", 85), (85.0, 85), ("8.5/10", 85)]  # noqa: RUF005
    + [(1, 1), (1.0, 100), ("0.5%", 1), (250, 100), (-3, 0), ("high", None), (True, None), (float("nan"), None)],
)
def test_confidence_is_read_in_its_usual_spellings(value, confidence):
    assert read_confidence(value) == confidence


def test_an_answer_is_held_to_the_choices_and_takes_their_wording():
    assert read_card('{"answer": "postgres."}', choices=["Postgres", "Redis"]).answer == "Postgres"
    with pytest.raises(UnreadableReplyError, match=r"Postgres \| Redis"):
        read_card('{"answer": "not Postgres"}', choices=["Postgres", "Redis"])


@pytest.mark.parametrize(
    ("target", "kept"), [("B", "B"), ("Seat b", "B"), ("D", None), ("Bob", None), ("a claim by C", "C"), (None, None)]
)
def test_a_challenge_must_name_a_peer(target, kept):
    card = read_card(json.dumps({"answer": 0, "challenge": {"target": target, "reason": "x"}}), peers=["A", "B", "C"])
    assert (card.answer, card.challenge and card.challenge.target) == ("0", kept)


def test_only_the_judges_typed_field_decides():
    text = json.dumps({"summary": "Yes is not approved. This cannot be rejected: no wins.", "answer": "yes"})
    assert read_opinion(text, answers=["no", "yes"]).answer == "yes"
    with pytest.raises(UnreadableReplyError):
        read_opinion('{"summary": "The answer is yes."}', answers=["no", "yes"])


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["target", "point", "reason", "quote"]), inner),
    max_leaves=6,
)
FIELDS = ["analysis", "thesis", "confidence", "arguments", "evidence", "flags", "challenge", "question_for_user"]


@given(st.fixed_dictionaries({"answer": JSON}, optional=dict.fromkeys(FIELDS, JSON)))
def test_any_json_gives_a_storable_card_or_a_clear_refusal(fields):
    with suppress(UnreadableReplyError):
        card = read_card(json.dumps(fields), peers=["B"])
        assert card.answer
        assert 0 <= card.confidence <= 100
        assert card.model_dump_json()


@given(st.text(st.sampled_from('ab \\"\n/uD83é😀'), max_size=70), st.booleans())
def test_a_streamed_field_only_grows_and_ends_whole(analysis, escaped):
    reply = json.dumps({"analysis": analysis, "answer": "x"}, ensure_ascii=escaped)
    seen = [field_so_far(reply[:end], "analysis") for end in range(len(reply) + 1)]
    assert all(analysis.startswith(text) for text in seen)
    assert seen[-1] == analysis


def test_latex_keeps_its_backslashes_whether_escaped_or_not():
    card = read_card(r'{"answer": "\frac{1}{2} \times \\beta", "analysis": "One\ntwo\tthree"}')
    assert (card.answer, card.analysis) == (r"\frac{1}{2} \times \beta", "One\ntwo\tthree")
