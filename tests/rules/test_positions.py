import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.locale import detect
from hemicycle.rules.answers import on_the_table, plainly_differ, position


@pytest.mark.parametrize(
    ("first", "second", "language"),
    [
        ("Paris.", "paris", "en"),
        ("1,000", "1000", "en"),
        ("1,000", "1000", "fr"),
        ("1\u202f000 000", "1000000", "fr"),
        ("3,5", "3.5", "fr"),
        ("3,5 %", "3.5%", "fr-CA"),
        ("1.234,5", "1234.5", "de"),
        ("5.0", "5", "en"),
        ("−5", "-5", "en"),
        ("**A monolith**", "monolith", "en"),
        ("« L’avion »", "avion", "fr"),
        ("Cafe\u0301", "café", "fr"),
        ("Oui !", "oui", "fr"),
        ("北京。", "北京", "zh"),
        ("４２", "42", "ja"),
    ],
)
def test_spelling_does_not_change_a_position(first, second, language):
    assert position(first, language) == position(second, language)


@pytest.mark.parametrize(
    "answers",
    [
        ["C", "C++", "C#"],
        ["5", "-5", "5!", ".5", "5%", "$5", "0.5", "50"],
        ["Il faut migrer", "Il ne faut pas migrer"],
        ["3.1", "3.10", "31"],
        ["10²", "102"],
        ["A and B", "and B", "B", "A"],
        ["x < 3", "x > 3"],
        [".NET", "NET"],
        ["1,5", "15"],
        ["10 MB", "10 Mb", "10 mW", "10 MW"],
        ["?", "!", "..."],
    ],
)
def test_different_answers_stay_apart(answers):
    assert len({position(answer, "en") for answer in answers}) == len(answers)


def test_a_french_decimal_is_not_a_thousand():
    assert position("3,142", "fr") == position("3.142", "fr") != position("3142", "fr")


@given(st.text(min_size=1).filter(str.strip))
def test_no_answer_is_lost_in_normalising(answer):
    assert position(answer) or not answer.strip("\u200b\ufeff").strip()


def test_the_table_is_sorted_and_shows_each_position_once_in_its_tidiest_wording():
    assert on_the_table(["paris.", "Lyon", "Paris", "PARIS"]) == ["Lyon", "Paris"]


def test_numbers_and_opposites_can_never_be_grouped():
    assert plainly_differ("41", "42")
    assert plainly_differ("Yes, migrate", "No, migrate later")
    assert not plainly_differ("42", "forty-two")
    assert not plainly_differ("No", "Non")


@pytest.mark.parametrize(
    ("question", "language"),
    [
        ("Capital of France?", "en"),
        ("Tabs or spaces?", "en"),
        ("Is a café's résumé worth it?", "en"),
        ("Faut-il migrer ?", "fr"),
        ("Quelle est la capitale du Canada ?", "fr"),
        ("Postgres ou Redis pour une file de tâches", "fr"),
        ("Que vaut ce code ?\n\n```\nif the value is in the list and it is not the end\n```", "fr"),
        ("初创公司应该使用微服务还是 monolith？", "zh"),
        ("What does 微服务 mean in the manual?", "en"),
        ("東京は日本の首都ですか", "ja"),
        ("¿Cuál es la capital de España?", "es"),
        ("Was ist die Hauptstadt von Bayern?", "de"),
        ("17 * 6", None),
    ],
)
def test_a_questions_language_is_told(question, language):
    assert detect(question) == language
