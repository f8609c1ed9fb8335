import csv
import io
import json

import openpyxl
import pytest

from hemicycle.core.errors import InputError
from hemicycle.documents.grids import read_grids
from hemicycle.lab.columns import Record, read_table
from hemicycle.lab.labelled import read_labelled
from tests.documents.samples import REAL

HEADER = ["question", "answer"]
ROWS = [['Who wrote "Émile", the treatise?', "Rousseau"], ["Two lines:\nwhat is 37 / 2?", "18.5"], ["Où ?", "Nîmes"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(**sheets):
    book, raw = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(raw)
    return raw.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="set.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


FORMS = {
    "plain.csv": (delimited([HEADER, *ROWS]), "line 5"),
    "french.csv": (delimited([["Énoncé", " Bonne_Réponse "], *ROWS], ";").encode("cp1252"), "line 5"),
    "declared.csv": ("sep=;\n" + delimited([["Quiz"], [], HEADER, *ROWS, ["", ""]], ";"), "line 8"),
    "unicode.txt": (delimited([HEADER, *ROWS], "\t").encode("utf-16"), "line 5"),
    "joined.csv": (delimited([HEADER, ROWS[0], HEADER, *ROWS[1:]]), "line 6"),
    "fenced.csv": (f"```csv\n{delimited([HEADER, *ROWS])}```\n", "line 6"),
    "headless.tsv": (delimited([["My quiz"], *ROWS], "\t"), "line 5"),
    "list.json": (json.dumps(RECORDS, indent=1), "item 3 (line 10)"),
    "wrapped.json": (json.dumps({"tags": ["x"], "data": {"examples": RECORDS}}), "item 3 (line 1)"),
    "keyed.json": (json.dumps(dict(zip("123", RECORDS, strict=True))), "item 3 (line 1)"),
    "columns.json": (json.dumps({key: dict(enumerate(one[key] for one in RECORDS)) for key in HEADER}), "item 3"),
    "arrays.json": (json.dumps([HEADER, *ROWS]), "item 4 (line 1)"),
    "lines.jsonl": ("\ufeff\n" + lines(*RECORDS).replace('"18.5"', "18.5"), "line 4"),
    "book.xlsx": (workbook(Notes=[["Read me"]], Data=[["Quiz"], [], HEADER, *ROWS]), 'row 6 of sheet "Data"'),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_gives_the_same_items(saved, name):
    content, place = FORMS[name]
    items = read_labelled(saved(content, name))
    assert [[one.id, one.question, one.gold] for one in items] == [[str(n), *row] for n, row in enumerate(ROWS, 1)]
    assert not any(one.choices or one.context for one in items)
    assert items[-1].place == place


@pytest.mark.parametrize("name", ["stock.ods", "stock.xlsx", "stock.xls"])
def test_a_workbook_is_read_as_an_attachment_is_without_what_is_struck(name):
    (grid,) = read_grids(str(REAL / name), frozenset(), lone=False)
    rows = [[" ".join(text.split()) for text in dict(line.cells).values()] for line in grid.lines]
    assert rows[:2] == [["Item", "In", "Out"], ["Crème paper", "40"]]
    assert rows[-2:] == [["Rollers sold", "3"], ["Counted", "2026-03-04", "7.5%"]]
    assert "Gold foil" not in str(rows)


def test_stray_quotation_marks_do_not_join_the_rows_of_a_tsv(saved):
    questions = ['"Big Jim has 3 nails. How many?', "And Ann, with 1,200?", 'Add 2 to a nail of 5"']
    items = read_labelled(saved("".join(f"{one}\t2,125\n" for one in questions), "set.tsv"))
    assert [(one.question, one.gold) for one in items] == [(one, "2,125") for one in questions]


def test_facts_are_context_only_when_named(saved):
    path = saved(json.dumps([{"qid": "x", "question": "Is ice hot?", "answer": False, "facts": ["a", "b"]}]), "s.json")
    (item,) = read_labelled(path)
    assert (item.id, item.gold, item.choices, item.context) == ("x", "no", ["yes", "no"], "")
    assert read_labelled(path, {"context": "facts"})[0].context == "a\nb"


@pytest.mark.parametrize("named", [{"question": "frage", "answer": "Losung"}, {"question": "2", "answer": "1"}])
def test_flags_name_other_columns(saved, named):
    assert [one.gold for one in read_labelled(saved("Lösung,Frage\nBern,Wo?\n"), named)] == ["Bern"]


def test_a_table_may_have_other_fields(saved):
    columns = {"hypothesis": ["hypothèse"], "kind": ["type"], "language": []}
    rows = read_table(saved("Hypothese;Type;language\nIce floats;fact;\n"), columns, ["hypothesis"])
    assert rows == [Record("line 2", {"hypothesis": "Ice floats", "kind": "fact"})]
    rows = read_table(saved("Ice floats on water.\nSalt, in water, dissolves.\n", "h.txt"), columns, ["hypothesis"])
    assert [row.cells["hypothesis"] for row in rows] == ["Ice floats on water.", "Salt, in water, dissolves."]


@pytest.mark.parametrize(
    ("golds", "choices", "settled"),
    [
        (["No", "no."], ["yes", "no"], ["no", "no"]),
        (["FALSE", "TRUE"], ["true", "false"], ["false", "true"]),
        (["non", "Oui"], ["oui", "non"], ["non", "oui"]),
        (["FAUX"], ["vrai", "faux"], ["faux"]),
        (["yes", "Paris"], [], ["yes", "Paris"]),
        (["9 * 2 = 18\n#### 18"], [], ["18"]),
    ],
)
def test_a_column_of_yes_and_no_gives_its_choices(saved, golds, choices, settled):
    items = read_labelled(saved(delimited([HEADER, *(["Well?", gold] for gold in golds)])))
    assert [(one.choices, one.gold) for one in items] == [(choices, gold) for gold in settled]


@pytest.mark.parametrize(
    ("fields", "choices"),
    [
        *(({"choices": one}, ["x y", "z"]) for one in (["x y", "z"], "x y|z", "x y; z", "x y, z", "['x y', 'z']")),
        ({"A": "x y", "Option B": "z", "C": None}, ["x y", "z"]),
        ({"choices": [{"text": "x y", "correct": False}, {"text": "z", "correct": True}]}, ["x y", "z"]),
        ({"A": "x y", "B": "z", "D": "w"}, ["(A) x y", "(B) z", "(D) w"]),
        ({"options": {"B": "z", "A": "x y"}}, ["(B) z", "(A) x y"]),
        ({"choices": {"text": ["x y", "z"], "label": ["A", "B"]}}, ["(A) x y", "(B) z"]),
        ({"question": "Which?\nOptions:\n(A) x y\n(B) z"}, ["(A) x y", "(B) z"]),
        ({"question": "Which?\nA. x y\nB. z\nBe brief."}, ["(A) x y", "(B) z"]),
        ({"question": "Which? (A) x y (B) z"}, ["(A) x y", "(B) z"]),
    ],
)
def test_choices_are_the_same_whichever_is_right(saved, fields, choices):
    for gold, wording in (("A", "x y"), ("(B)", "z"), ("z", "z")):
        (item,) = read_labelled(saved(lines({"question": "Which?", "answer": gold} | fields), "set.jsonl"))
        assert item.choices == choices
        assert item.gold in choices
        assert item.gold.endswith(wording)


def test_long_options_go_by_their_letters_and_parts_of_a_question_are_no_options(saved):
    (long,) = read_labelled(saved(lines({"input": f"Which?\n(A) {'x' * 300}\n(B) z", "target": "z"}), "a.jsonl"))
    assert (long.choices, long.gold) == (["(A)", "(B)"], "(B)")
    assert not read_labelled(saved("question,answer\nAdd (a) 2 eggs and (b) 3 eggs.,5\n"))[0].choices


@pytest.mark.parametrize(
    ("choices", "golds", "settled"),
    [
        ("x|y|z", "021", "xzy"),
        ("x|y|z", "132", "xzy"),
        ("4|2|8", "012", "428"),
        ("4|2|1", "12", "12"),
        ("4|2|8", "CA", "84"),
        ("B|A|O", "AO", "AO"),
    ],
)
def test_the_whole_file_tells_how_answers_point_at_choices(saved, choices, golds, settled):
    items = read_labelled(saved("question,choices,answer\n" + "".join(f"Which?,{choices},{one}\n" for one in golds)))
    assert "".join(one.gold for one in items) == settled


@pytest.mark.parametrize("field", ["question", "context", "choices"])
@pytest.mark.parametrize("column", ["Answer", "2"])
def test_the_column_of_answers_is_never_shown(saved, field, column):
    with pytest.raises(InputError, match=f"would be both the .*--{field}-column"):
        read_labelled(saved("question,answer,label\nWhere?,Paris,geography\n"), {field: column})


CHOICES = "question,choices,answer\n"
REFUSED = {
    "line 3 has no question. Fill": "question,answer\nWhy?,x\n,y\n",
    "line 4 has no answer": 'question,answer\n"Why,\nthen?",x\nHow?\n',
    "line 1 has no answer": "Why is that?\t\nHow?\t2\nWho?\t3\n",
    'line 3 has no answer, only "N/A"': "question,answer\nWhy?,3\nHow?,N/A\n",
    'line 2 has "#REF!"': "question,answer\nWhy?,#REF!\n",
    "line 3 is a total": "question,answer\nHow many?,3\nTotal,3\n",
    "line 3 has 3 cells, and line 1 has 2. Put": "question,answer\nWhy?,x\nWell, why?,y\n",
    "line 3 has 4 cells, and line 1 has 3": "question,answer,context\nWhy?,x,\nWell, why?,y,\nHow?,z,\n",
    'line 3 has the id "a", as line 2 does': "id,question,answer\na,Why?,x\na,How?,y\n",
    'line 2 has the answer "w", which is not among its choices (x | y)': CHOICES + "Which?,x|y,w\n",
    'line 3 has the answer "7"': CHOICES + "Which?,x|y,1\nWhich?,x|y,7\n",
    "count from 0 or from 1": CHOICES + "Which?,x|y|z,1\n",
    "line 2 has only one choice": CHOICES + "Which?,x,x\n",
    'line 2 has the choice "X." twice': CHOICES + "Which?,x|X.,x\n",
    "line 2 has a choice of 201 characters, and the limit is 200": CHOICES + f"Which?,x|{'y' * 201},x\n",
    "line 2 has 51 choices, and the limit is 50": CHOICES + f"Which?,{'|'.join(map(str, range(51)))},7\n",
    "line 2 has a question of 50,001 characters": f"question,answer\n{'x' * 50_001},y\n",
    "line 2 has its right answer as its context": "question,answer,context\nWhere?,Paris,paris\n",
    "keys are not letters": lines({"question": "Where?", "answer": "x", "choices": {"Paris": 1, "Lyon": 0}}),
    "nested data as its context": lines({"question": "Where?", "answer": "x", "context": {"answer": "x"}}),
    "line 1 has 2 answers": lines({"question": "Where?", "answers": ["x", "y"]}),
    "line 2 is not valid JSON (its object": lines(RECORDS[0]) + '{"question": "Why?"\n' + lines(RECORDS[1]),
    "line 3 is not valid JSON (expecting": lines(*RECORDS[:2]) + '{"question": Why}\n',
    "line 2 is not an object": lines(RECORDS[0], "Why?"),
    "nested too deeply": "[" * 100_000,
    'no column for the question or for the answer (line 1 has "Frage", "Lösung")': "Frage,Lösung\nWo?,Bern\n",
    '(its keys are "question", "x"). Give the column\'s name or number with --answer-column': '{"question":1,"x":2}',
    "columns 2 and 3 are both named as the answer": "question,answer,Answer\nWhy?,x,y\n",
    'it holds 2 tables ("One", "Two")': workbook(One=[HEADER, *ROWS], Two=[HEADER, *ROWS]),
    "a header and no rows": "question,answer\n",
    "it holds no rows": "",
    "it is an image. Give a CSV": b"\x89PNG\r\n",
    "20,001 rows, and the limit is 20,000": "question,answer\n" + "a,b\n" * 20_001,
    "over 20,050 rows": "question,answer\n" + "a,b\n" * 500_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_place_and_cause(saved, message):
    with pytest.raises(InputError, match=r"^Cannot read .*set\.csv: ") as refusal:
        read_labelled(saved(REFUSED[message]))
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_missing_column_a_missing_file_a_folder_and_a_huge_file_are_refused(saved, tmp_path):
    with pytest.raises(InputError, match='no column "fats"'):
        read_labelled(saved("question,answer,facts\nWhy?,x,y\n"), {"context": "fats"})
    with pytest.raises(InputError, match="no such file"):
        read_labelled(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_labelled(tmp_path)
    with saved("").open("wb") as file:
        file.truncate(26 * 1024 * 1024)
    with pytest.raises(InputError, match=r"26 MB, and the limit is 25 MB\. Split it, or keep"):
        read_labelled(tmp_path / "set.csv")
