import pytest

from hemicycle.core import events as e
from hemicycle.core.fold import fold
from hemicycle.core.verdict import Trust
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from tests.reports.debates import Script, opened, split


def test_the_outcome_comes_in_order_and_before_the_transcript(show):
    shown = show(split())
    landmarks = [
        "Held by 2 of 3 seats",
        "Alder (A), Birch (B)",
        "Birch (B) went from “Redis” to “Postgres” in round 1",
        "$0.018 (9 calls, 10,800 tokens,",
        "uncalibrated",
        "82/100, is not a probability",
        "Why Postgres",
        "No job may be lost",
        "Challenges Birch (B) on “Polling adds load”",
        "Was asked to challenge another seat",
        "You answered: About 200.",
        "Stability 0.86 (threshold 0.75)",
    ]
    first = ["Cedar (C) holds “Redis”: Bursts will bloat", "No source was consulted"]
    assert sorted(landmarks, key=shown.index) == landmarks
    lead = ["Held by 2 of 3 seats", *first, "Why Postgres"]
    assert sorted(lead, key=shown.index) == lead


@pytest.mark.parametrize(("language", "words"), [("fr-CA", "0,018 $ (9 appels, 10 800 tokens"), ("zh", "9 calls")])
def test_fixed_text_is_french_or_else_english(show, language, words):
    assert words in show(split(language))


@pytest.mark.parametrize(("turn", "price"), [({"cost": None}, "unknown (3"), ({"approximate": True}, "about $0.006")])
def test_a_price_is_no_surer_than_it_is_known(show, turn, price):
    assert price in show(opened(**turn).verdict("Redis"))


def test_only_a_calibration_gives_a_probability(show):
    assert "83%" not in show(opened().verdict("Redis", trust=Trust(probability=0.83)))
    shown = show(opened().verdict("Redis", trust=Trust(calibrated=True, probability=0.83, sample_size=200)))
    assert "83% probability of being right. Measured on 200 questions" in shown
    assert "uncalibrated" not in shown


def test_a_sparse_verdict_has_no_empty_section_and_no_repeat(show):
    script = Script().next_round().turn("A", "Paris").turn("B", "Paris")
    shown = show(script.verdict("Paris", summary="It is Paris.", recommendation="it is Paris", report="It is Paris.\n"))
    assert shown.lower().count("it is paris") == 1
    assert [title for title in ("Advice", "Dissent", "Warnings", "s report", "Points of") if title in shown] == []


def test_a_tie_without_a_judge_shows_every_side(show):
    shown = show(Script().next_round().turn("A", "Yes").turn("B", "No").verdict(None, stop="budget", judge=None))
    assert "No answer was chosen" in shown
    assert "Stopped by the budget after the opening. Decided by the vote alone, with no judge." in shown
    assert all(side in shown for side in ("Yes", "Alder (A)", "Birch (B)"))
    assert "holds “" not in shown


def test_a_new_wording_that_the_judge_grouped_is_not_a_switch(show):
    script = opened().next_round().turn("A", "PostgreSQL")
    assert "changed from “Postgres”" in show(script)
    assert "changed from" not in show(script.verdict("Redis", same=[["Postgres", "PostgreSQL"]]))


def test_a_confidence_that_was_never_stated_is_not_shown(show):
    shown = show(Script().next_round().turn("A", "Yes", 50, flags=["no_confidence"]))
    assert "Stated no confidence" in shown
    assert "50/100" not in shown


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (Script(), "Not started"),
        (opened(), "Running"),
        (opened().pause("B", "Which version?"), "Birch (B) asks: Which version?"),
        (opened().add(e.ErrorRaised, error="The key was refused.").close("error"), "The key was refused."),
        (Script().next_round().end("A", error="Timed out.").close("error"), "Missed its turn. Timed out."),
        (opened().close("cancelled"), "Cancelled"),
        (opened().close("interrupted"), "Interrupted"),
    ],
)
def test_a_debate_without_a_verdict_says_where_it_stands(show, script, words):
    assert words in show(script)


@pytest.mark.parametrize("export", [to_markdown, to_html])
def test_a_debate_can_be_exported_after_any_event(export):
    events = split().events
    assert all("job queue" in export(fold(events[:count])) for count in range(1, len(events) + 1))
