import csv
import io
import json
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.errors import InputError
from hemicycle.core.text import storable
from hemicycle.lab.labelled import read_labelled
from hemicycle.lab.recorded import read_recorded
from tests.rules.properties.texts import ENDLESS, json_of, made_of

pytestmark = pytest.mark.filterwarnings("error")
CELLS = made_of(*"aAB12|,' []{}:\\\n", "(A) ", "(B) ", "yes", "Why?", "#### ", most=6)
KEYS = ["question", "answer", "choices", "id", "A", "B", "text", "label", "data"]
VALUES = json_of(CELLS | st.integers(0, 2), KEYS)
PAIRS = st.lists(VALUES, min_size=2, max_size=2)
CHOICES = VALUES | VALUES.map(repr) | st.fixed_dictionaries({"text": PAIRS, "label": PAIRS})
RECORDS = st.fixed_dictionaries({"question": st.just("Why?") | VALUES, "answer": CELLS}, optional={"choices": CHOICES})


def read(text, name="set.json"):
    Path(name).write_bytes(text.encode(errors="replace"))
    return read_labelled(name)


def with_choices(choices, answer="B"):
    return read(json.dumps([{"question": "Why?", "answer": answer, "choices": choices}]))[0]


def check(text, name):
    """The file gives questions that can be asked and graded, or is refused in one printable line."""
    try:
        items = read(text, name)
    except InputError as error:
        said = [str(error)]
        assert "\n" not in said[0]
    else:
        assert len({item.id for item in items}) == len(items) > 0
        assert all(item.question and item.gold in (item.choices or [item.gold or None]) for item in items)
        said = [text for item in items for text in (item.id, item.question, item.gold, *item.choices)]
    assert list(map(storable, said)) == said


@given(
    st.sampled_from(["", "question,answer\n", "question\tanswer\tchoices\n", "sep="]),
    made_of(*',,;\t\n\n"\\ |1a[{', "Why?", "Why?,a\n", "answer", "```", odd=["\0", "\ufeff", "\r", "é", "\u200b"]),
    st.sampled_from(["set.csv", "set.tsv", "set.txt"]),
)
def test_any_delimited_text_is_read_or_refused(header, rows, name):
    check(header + rows, name)


@given(st.lists(RECORDS | VALUES, min_size=1, max_size=2), st.booleans())
def test_any_json_is_read_or_refused(values, as_lines):
    check("\n".join(map(json.dumps, values)) if as_lines else json.dumps(values), "set.json")


@given(st.lists(made_of(*",;|\t\n\"'\\ é", most=5, odd=()), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(middles, delimiter):
    rows, text = [[f"Why {middle} so?", f"a{middle}z"] for middle in middles], io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["question", "answer"], *rows])
    assert [[item.question, item.gold] for item in read(text.getvalue(), "set.csv")] == rows


@given(st.dictionaries(CELLS, CELLS | VALUES, min_size=2, max_size=3), VALUES, VALUES)
def test_any_recorded_answers_are_read_or_refused(answers, gold, name):
    with suppress(InputError):
        record = read_recorded(json.dumps({"id": name, "gold": gold, "answers": answers}), "set.jsonl", [])
        assert list(record.items[0].answers) == record.models == list(map(storable, answers))


@pytest.mark.parametrize("labels", [[["A"], ["B"]], [{}, {}], ["A", "A"], [None, None]])
def test_labels_that_cannot_tell_choices_apart_are_ignored(labels):
    item = with_choices({"text": ["Lyon", "Paris"], "label": labels})
    assert (item.choices, item.gold) == (["Lyon", "Paris"], "Paris")


def test_a_backslash_in_a_python_list_is_kept_without_a_warning():
    assert with_choices(r"['\d', '\sqrt 2']").choices == [r"\d", r"\sqrt 2"]


@pytest.mark.parametrize("number", ["0x" + "f" * 5000, "9" * 400 + "+1j"], ids=["hexadecimal", "complex"])
def test_a_number_that_python_cannot_convert_is_too_long_a_choice(number):
    with pytest.raises(InputError, match="has a choice of"):
        with_choices(f"['a', {number}]")


@pytest.mark.parametrize("shape", ['[{"question": "Why?", "answer": %s}]', '{"data": [{"question": %s}]}', "[%s]"])
def test_json_is_refused_at_every_depth_near_the_interpreters_limit(shape):
    for depth in range(sys.getrecursionlimit() - 150, sys.getrecursionlimit(), 2):
        with pytest.raises(InputError):
            read(shape % ("[" * depth + "]" * depth))


def test_a_recorded_name_is_made_storable():
    record = read_recorded(r'{"gold": 1, "answers": {"a\ud83d": 1, "b\u0000": 2}}', "set.jsonl", [])
    assert record.items[0].answers == {"a\ufffd": "1", "b\ufffd": "2"}


def test_a_recording_of_endless_models_is_refused():
    row = {"gold": 1, "answers": dict.fromkeys(range(ENDLESS // 3))}
    with pytest.raises(InputError, match=f"got {ENDLESS // 3}"):
        read_recorded(json.dumps(row), "set.jsonl", [])
