import pytest

from hemicycle.core.locale import say
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from tests.reports.debates import JUDGE, LONG, SEATS, Script, opened, split, wordy


def pair(first, second, language="en", **script):
    return Script(language=language, seats="AB", **script).next_round().turn("A", first).turn("B", second)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "The judge chose this against the vote. The seats preferred “Lyon” (2 of 2)."),
        ("fr", "Le juge a retenu cette réponse contre le vote. Les sièges préféraient « Lyon » (2 sur 2)."),
    ],
)
def test_an_answer_that_overrules_a_consensus_is_not_called_one(show, language, words):
    shown = show(pair("Lyon", "Lyon", language).verdict("Paris"))
    assert words in shown
    assert "Consensus" not in shown


def test_a_judge_may_overrule_with_no_answer_or_against_a_tie(show):
    assert "The judge did not follow the vote. The seats preferred “Redis” (2 of 3)." in show(opened().verdict(None))
    assert "tied between “No” (1 of 2), “Yes” (1 of 2)." in show(pair("Yes", "No").verdict("Maybe"))


@pytest.mark.parametrize(
    ("language", "words"),
    [("en", "Held by 2 of 4 seats. 2 seats failed"), ("fr", "2 sur 4. 2 sièges ont échoué")],
)
def test_seats_that_never_spoke_are_counted_in_the_headline(show, language, words):
    script = Script(language=language, seats="ABCD").next_round().turn("A", "Yes").turn("B", "Yes")
    assert words in show(script.end("C", error="Down.").end("D", error="Down.").verdict("Yes"))


@pytest.mark.parametrize(
    ("language", "words"),
    [("en", "Alder (A) first held “Postgres”: Use"), ("fr", "Alder (A) soutenait d’abord « Postgres » : Use")],
)
def test_a_consensus_after_a_split_opening_keeps_its_dissent(show, language, words):
    assert words in show(opened(language).next_round().turn("A", "Redis").verdict("Redis"))


@pytest.mark.parametrize("language", ["en", "fr"])
@pytest.mark.parametrize("last", ["Postgres", "Redis"])
def test_a_seat_that_the_dissent_quotes_is_not_quoted_again(show, language, last):
    quote = say("seats_dissent", language, model=SEATS["A"].id, answer="Postgres", when="then", case="One backup.")
    shown = show(opened(language).next_round().turn("A", last, thesis="Fewer parts.").verdict("Redis", dissent=quote))
    assert " ".join(quote.split()) in shown
    assert shown.count("Fewer parts.") == 1


@pytest.mark.parametrize(
    ("language", "answers", "chosen", "words"),
    [
        ("en", ("Yes", "No"), "No", f"Tie, broken by {JUDGE}."),
        ("fr", ("Oui", "Non"), "Non", f"Égalité, départagée par {JUDGE}."),
        ("en", ("Yes", "No"), None, f"Tie, which {JUDGE} did not break."),
        ("en", ("No", "No"), "No", "Decided by the vote"),
    ],
)
def test_a_vote_says_who_settled_it(show, language, answers, chosen, words):
    assert words in show(pair(*answers, language, decide="vote").verdict(chosen))


def test_exports_give_each_answer_a_row():
    assert "| Postgres | 1 | 2 | Alder (A), Birch (B) |\n| Redis | 2 | 1 | Cedar (C) |" in to_markdown(split().debate())
    assert "Redis</th><td>2</td><td>1</td><td>Cedar (C)</td>" in to_html(split("fr").debate())


@pytest.mark.parametrize(("language", "words"), [("en", "#2 to #1 in round 1"), ("fr", "de n° 2 à n° 1 au tour 1")])
def test_long_answers_are_given_once_and_then_called_by_number(show, language, words):
    shown = show(wordy(language))
    assert words in shown
    assert shown.partition("Vote")[2].partition("0.008" if language == "en" else "0,008")[0].count(LONG[1][:30]) == 1


@pytest.mark.parametrize(("language", "words"), [("en", "Same error as before."), ("fr", "Même erreur")])
def test_a_failing_seat_is_named_once_and_its_error_given_once(show, language, words):
    error = f"{SEATS['B'].id}: the reply was a web page."
    script = Script(language=language).next_round().end("B", error=error).next_round().end("B", error=error)
    shown = show(script)
    assert (shown.count("was a web page"), shown.count(words), shown.count(SEATS["B"].id)) == (1, 1, 0)
