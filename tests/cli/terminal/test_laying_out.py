import pytest

from hemicycle.cli.terminal.tables import print_list
from hemicycle.cli.terminal.verdict import print_verdict
from hemicycle.core.data import now
from hemicycle.core.debate import DebateList
from hemicycle.core.fold import first_summary
from tests.cli.terminal.screens import console, visible
from tests.reports.debates import Script, opened, split, wordy


def lines(script, terminal=False, width=80):
    screen = console(terminal, width)
    print_verdict(screen, script.debate())
    return visible(screen.file.getvalue()).splitlines()


@pytest.mark.parametrize(
    ("script", "last"),
    [
        (split(), "Debate 3f9a1c2e · Answer: Postgres"),
        (opened("fr").verdict("Redis", key_insights=["Vite."]), "Débat 3f9a1c2e · Réponse\u00a0: Redis"),
        (opened().verdict("Redis", summary="Fast."), "Debate 3f9a1c2e"),
    ],
)
def test_the_answer_comes_again_only_after_a_report(script, last):
    assert lines(script, terminal=True)[-1] == last


def test_a_plain_vote_takes_two_lines():
    shown = lines(Script(seats="AB").next_round().turn("A", "Paris").turn("B", "Paris").verdict("Paris"))
    assert shown[3].split() == ["Vote", "2", "votes", "Paris:", "Alder", "(A),", "Birch", "(B)"]
    assert shown[5].startswith("Cost")


def test_a_long_answer_hangs_beside_its_votes():
    first, second = lines(wordy())[3:5]
    assert "1 → 2 votes  #1 Keep" in first
    assert len(second) - len(second.lstrip()) == first.index("#1")


@pytest.mark.parametrize("width", range(44, 84, 3))
def test_french_punctuation_is_never_stranded(width):
    script = opened("fr").next_round().turn("B", "Postgres").verdict("Redis", summary="Il dit « oui » vite. " * 9)
    shown = [line.strip() for line in lines(script, width=width)]
    assert [line for line in shown if line.endswith("«") or line.startswith(("»", ":"))] == []


@pytest.mark.parametrize("width", [30, 45, 60, 80])
def test_a_list_fits_the_width_and_gives_the_time_for_today(width):
    old, moment = first_summary(Script().events[0]), now()
    screen = console(width=width)
    print_list(screen, DebateList(debates=[old.model_copy(update={"created_at": moment}), old], total=2))
    _, today, earlier = shown = screen.file.getvalue().splitlines()
    assert max(map(len, shown)) <= width
    assert today.startswith("3f9a1c2e")
    assert "Should our job" in today
    if width >= 60:
        assert f"today {moment.astimezone():%H:%M}" in today
        assert "2026-03-0" in earlier
