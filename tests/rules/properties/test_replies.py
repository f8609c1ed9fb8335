import json
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from hemicycle.core.call import Flag, Group, ListOf, Maybe, OneOf, Percent, Prose, Score, json_schema
from hemicycle.core.text import storable
from hemicycle.rules import reply_json
from hemicycle.rules.replies import UnreadableReplyError, read_card, read_opinion, read_shaped
from hemicycle.rules.reply_json import field_so_far, find_object
from tests.rules.properties.texts import ENDLESS, json_of, made_of

PIECES = [*'{}[]",:\\ \nu1x', '{"answer":', '"x"', '"x"}', '\\"', "\\u", "\\ud83d", "None", "<think>", "</think>"]
NOISE = made_of(*PIECES)
WORDS = made_of("yes", "no", "7", "11", "/10", ".", ",", "%", "-", " ", most=3)
ITEM = Group({"label": OneOf(("yes", "no")), "score": Score()})
SHAPE = Group({"answer": Prose(), "items": ListOf(ITEM), "best": Maybe(ITEM), "sure": Percent(), "flag": Flag()})
VALUES = json_of(WORDS | st.floats() | st.integers(), ["label", "score", "quote"])


def objects(*names):
    first, *others = names
    return st.fixed_dictionaries({first: VALUES}, optional=dict.fromkeys(others, VALUES)).map(json.dumps)


@given(NOISE, NOISE, NOISE)
def test_any_reply_gives_a_storable_card_or_a_refusal(before, answer, after):
    with suppress(UnreadableReplyError):
        card = read_card(f'{before}{{"answer": "x{answer}"}}{after}')
        assert card.answer == storable(card.answer).strip() != ""


@given(NOISE, st.sampled_from(["{}", "```json\n{}\n```", '<think>{"answer": 1}</think>{}', 'A {"answer": 1} B {}.']))
def test_an_object_is_found_unchanged_whatever_its_strings_hold(text, wrapping):
    fields = {"analysis": text, "answer": [text]}
    assert find_object(wrapping.replace("{}", json.dumps(fields)), "answer") == fields


@given(NOISE)
def test_a_reply_that_is_cut_short_never_gives_its_draft(text):
    reply = json.dumps({"answer": "real", "analysis": text.replace("}", "").replace("</think>", "")})
    for end in range(2, len(reply)):
        assert find_object('{"answer": "draft"} ' + reply[:end], "answer") is None


@given(made_of(*"\\\\\\nuxd8 ", "\\\\", "\\ud83d", "\\ude00", "\\u00e9", '\\"', "\\" * 19, "x" * 17, odd=["é"]))
def test_a_streamed_field_only_grows_however_it_is_escaped(body):
    seen = ""
    for end in range(len(body) + 1):
        text = field_so_far('{"analysis": "' + body[:end], "analysis")
        assert text.startswith(seen)
        seen = text


def test_a_long_run_of_backslashes_is_streamed_as_it_is_written():
    head = '{"analysis": "' + "\\\\" * 30
    assert [field_so_far(head + tail, "analysis") for tail in ("\\u0", "\\u00e9")] == ["\\" * 30, "\\" * 30 + "é"]


@given(objects("summary", "answer", "confidence", "same_answers", "evidence"))
def test_an_opinion_names_an_answer_on_the_table_or_none(reply):
    with suppress(UnreadableReplyError):
        opinion = read_opinion(reply, answers=["yes", "no"])
        assert (opinion.answer in ("yes", "no", None), 0 <= opinion.confidence <= 100) == (True, True)
        assert storable(opinion.summary) == opinion.summary != ""


@given(objects(*SHAPE.fields))
def test_any_object_is_read_into_its_shape(reply):
    Draft202012Validator(json_schema(SHAPE)).validate(read_shaped(reply, SHAPE, "answer"))


@pytest.mark.parametrize("end", ["", "}"])
def test_a_string_of_endless_escapes_is_refused(end):
    assert find_object('{"answer": "' + '\\"' * ENDLESS + end, "answer") is None


@pytest.mark.parametrize("piece", ['{"', '{"\\"', '{"a":"\\"'])
def test_a_long_reply_of_broken_objects_is_read_only_a_few_times(piece):
    with patch.object(reply_json, "closing_brace", wraps=reply_json.closing_brace) as reading:
        assert find_object(piece * (40_000 // len(piece)) + "}", "answer") is None
    assert reading.call_count < 12


def test_the_real_object_is_found_after_many_broken_ones():
    assert find_object('{"a": b ' * 150 + '{"answer": 1}', "answer") == {"answer": 1}
