import re

import pytest

from hemicycle.core import events as e
from hemicycle.core.details import Claim, Dossier
from hemicycle.core.fold import fold
from hemicycle.core.source import Evidence, Fact
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from tests.cli.terminal.screens import printed
from tests.reports.sourced import FALSE_CLAIM, council, research, trivial

EXPORTS = pytest.mark.parametrize("export", [to_markdown, to_html])


@EXPORTS
def test_a_council_reads_from_the_short_version_down_to_the_ranks(export):
    shown = export(council().debate())
    landmarks = [
        "Held by 1 of 2 opinions",
        "send the notice by registered post",
        "Chaired by Birch.",
        "Clause 12 gives either side a way out",
        "It turns on one contract.",
        "Notice is 90 days.",
        "not shown to the council",
        "Leaving is free.",
        "The amount of the penalty.",
        "Mean rank",
    ]
    assert sorted(landmarks, key=shown.index) == landmarks


@EXPORTS
def test_two_opinions_that_both_come_first_are_not_passed_off_as_ranked(export):
    script = council()
    script.learn(ranks=[rank.model_copy(update={"mean_rank": 1}) for rank in script.details.ranks])
    assert "These ranks mean nothing" in export(script.debate())


def test_roles_that_never_spoke_are_neither_named_nor_counted_as_failed(read):
    shown = read(council())
    assert [word for word in ("Divergent", "Systematist", "never voted", "Stability") if word in shown] == []


def test_a_stand_in_follows_the_turn_that_failed(read):
    shown = read(council())
    assert shown.index("Missed its turn. Timed out.") < shown.index("acme/Damson") < shown.index("Read the annex.")
    assert "No answer was given" not in shown


def test_a_fact_that_is_its_own_quote_is_given_once(read):
    fact = Fact(statement="Rent is due.", evidence=Evidence(source="S1", quote="Rent is due.", verified=True, page=3))
    shown = read(council().learn(dossier=Dossier(facts=[fact])))
    assert "Rent is due. Quote checked [S1 p. 3]" in shown
    assert shown.count("Rent is due.") == 1


def test_a_trivial_question_has_no_vote_and_no_chair(read):
    shown = read(trivial())
    assert "Only one model gave an opinion" in shown
    assert [word for word in ("vote", "chair") if word in shown.lower()] == []


def test_a_council_without_its_short_version_shows_the_verdict_itself(read):
    shown = read(council().learn(short_version=""))
    assert shown.index("Answer") < shown.index("The lease allows an early end.") < shown.index("Send the notice.")


@pytest.mark.parametrize(
    ("language", "approved", "words"),
    [
        ("en", True, ["Approved by the critic.", "Pass 1: not approved, scored 5/10", "Pass 2: approved, scored 8/10"]),
        ("en", False, ["Not approved by the critic.", "6.5/10 (7 needed)", "Stopped at the limit of 2 passes."]),
        ("fr", False, ["Le critique n’a pas approuvé.", "notée 6,5/10", "1 confirmée, 1 incertaine, 1 réfutée"]),
    ],
)
def test_research_gives_its_passes_and_no_vote(read, language, approved, words):
    shown = read(research(language, approved))
    assert [phrase for phrase in words if phrase not in shown] == []
    assert "Vote" not in shown


@pytest.mark.parametrize("script", [trivial(), research()])
def test_nothing_is_drawn_without_a_vote(script):
    assert "<svg" not in to_html(script.debate())


def test_a_refuted_claim_is_never_met_without_that_word_just_before(read):
    note = Fact(statement=FALSE_CLAIM)
    shown = read(research().add(e.SourceRead, source_id="S1", coverage="notes", notes=[note, note]))
    places = [found.start() for found in re.finditer(re.escape(FALSE_CLAIM), shown)]
    assert len(places) == 4
    assert all("REFUTED" in shown[place - 100 : place] for place in places)


def test_a_claim_that_repeats_a_refuted_one_falls_with_it(read):
    script = research()
    again = Claim(id="C5", statement="For nine years the lease renews.", found_in_pass=2)
    shown = read(script.learn(claims=[*script.details.claims, again]))
    assert re.search(r"SET ASIDE, do not rely on it\W+For nine years", shown)


@pytest.mark.parametrize("script", [council("fr"), research("fr")], ids=["council", "research"])
def test_either_can_be_shown_after_any_event(script):
    cuts = [rank + 1 for rank, event in enumerate(script.events) if not isinstance(event, e.SourceAdded | e.SourceRead)]
    for debate in (fold(script.events[:cut]) for cut in cuts):
        assert all("end the lease" in export(debate) for export in (to_markdown, to_html, printed))
