"""What the command prints of the engine's own events, which no script of a test can get out of step with."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from hemicycle.cli.terminal.live import LiveView
from hemicycle.core import events as e
from hemicycle.core.data import now
from hemicycle.core.locale import sentence
from tests.cli.terminal.screens import console, visible
from tests.documents.samples import pdf
from tests.loopback.exchange import Act
from tests.loopback.outside import Outside, html
from tests.protocols.cast import LEASE, Cast, letters
from tests.reports.debates import Script

ASK = ("ask", "May I sublet?")


@pytest.fixture
def cast(server, bench):
    with Outside() as world:
        world.pages["/guide"] = html("A guide", "Subletting needs consent. " + "More text. " * 40)
        bench.configure(world.settings())
        yield Cast(server)


def flat(text):
    return " ".join(text.split())


def test_a_level_set_by_the_user_has_a_label(bench, cast):
    lines = bench.run(*ASK, "-p", "council", "--level", "complex").err.splitlines()
    assert lines[1].startswith("Expected cost: $")
    assert lines[2] == "Routing: Complex question. You set the level."


def test_a_cause_starts_a_sentence(bench, server):
    server.usually = lambda asked: Act(delay=5 if asked.model == "c" else 0)
    ran = bench.run(*ASK, "-m", "a", "-m", "b", "-m", "c", "--deadline", 3)
    assert "Missed its turn. No reply before the deadline." in ran.err
    assert [sentence(text) for text in ("gpt-5 is down.", "a.org: down", "")] == ["gpt-5 is down.", "a.org: down", ""]


def test_a_pdf_with_a_blank_page_is_not_said_to_be_read_whole(bench):
    Path("a.pdf").write_bytes(pdf([LEASE, ""]))
    shown = flat(bench.run(*ASK, "-f", "a.pdf").out)
    assert "All of its text was read. Pages read: 1. Pages with no text: 2." in shown


def test_a_checked_quote_does_not_pass_for_a_fact_check(bench, cast):
    shown = flat(bench.run(*ASK, "-p", "research", "--web", "--no-fact-check").out)
    assert "Not fact-checked: Subletting needs consent. Quote checked [S2]" in shown


def test_two_versions_of_a_file_have_their_dates(bench):
    Path("lease.txt").write_text(LEASE)
    bench.run(*ASK, "-f", "lease.txt")
    Path("lease.txt").write_text(LEASE + " Pets are allowed.")
    follow_up = (*ASK, "-f", "lease.txt", "--follow-up", bench.latest_id())
    for ran in (bench.run(*follow_up, "--dry-run"), bench.run(*follow_up)):
        assert len(re.findall(r"lease.txt \([^)]*\d\d:\d\d(?::\d\d)? UTC\)", flat(ran.out))) == 2, ran


def test_the_worst_case_tells_of_tool_calls_if_there_are_any(bench, cast):
    assert "every tool call" in flat(bench.run(*ASK, "--web", "--dry-run").out)
    assert "every step at full length; retries" in flat(bench.run(*ASK, "-p", "council", "--dry-run").out)


def test_the_list_marks_a_verdict_with_a_caveat(bench, cast):
    bench.run(*ASK)
    assert "!" not in bench.run("debate", "list").out
    cast.on("criticise", {"score": 2})
    bench.run(*ASK, "-p", "research", "--web")
    _, marked, plain, legend = bench.run("debate", "list").out.splitlines()
    assert ("! No" in marked, "!" in plain) == (True, False)
    assert legend.startswith("! marks a verdict with a caution")


@pytest.mark.parametrize("command", [("show", "-t"), ("export",), ("export", "--format", "html")])
def test_searches_stand_ins_and_reviews_read_well(bench, cast, command):
    cast.on("dossier", lambda asked: Act(status=400) if asked is cast.asked("dossier")[0] else {})
    cast.on("review", lambda asked: {"weaknesses": [{"card": one, "weakness": "Thin."} for one in letters(asked)]})
    bench.run(*ASK, "-p", "council", "--level", "complex", "--web")
    shown = flat(re.sub(r"<[^>]+>|[#*,]", " ", bench.run("debate", *command, bench.latest_id()).out))
    assert re.search(r"Dossier Empiricist b (Tools )?(- )?web_search “lease sublet” → S1", shown)
    assert "Empiricist j j takes over as Empiricist." in shown
    assert len(re.findall(r"Ranking best first: \w+ \([A-D]\) \w+ \([A-D]\) \w+ \([A-D]\)\.", shown)) == 4
    assert len(re.findall(r"\w \([A-D]\): Thin\.", shown)) == 12
    assert "Mean rank" in shown


def resumed(script, terminal, since):
    """What is seen when a script that stopped an hour ago goes on."""
    past = [event.model_copy(update={"timestamp": now() - timedelta(hours=1)}) for event in script.events]
    screen = console(terminal)
    with LiveView(screen, since) as view:
        for event in [*past, e.DebateResumed()]:
            view.show(event)
        screen.print(end="")
        return visible(screen.file.getvalue())


@pytest.mark.parametrize("since", [None, now() - timedelta(minutes=1)])
def test_the_spinner_does_not_count_the_time_spent_stopped(since):
    script = Script(seats="AB").next_round().turn("A", "Yes")
    script.begin("B")
    assert re.search(r"thinking, \d s", resumed(script, True, since))


@pytest.mark.parametrize("terminal", [True, False])
def test_a_resume_sums_up_what_is_stored(bench, server, terminal):
    server.usually = lambda asked: Act(status=400) if asked.model == "b" else Act()
    bench.run(*ASK)
    server.usually, since, screen = lambda asked: Act(), now(), console(terminal)
    bench.run("debate", "resume", bench.latest_id())
    with LiveView(screen, since) as view:
        for (body,) in bench.sql("SELECT body FROM events ORDER BY seq"):
            view.show(e.read_event(body))
    shown = visible(screen.file.getvalue())
    assert shown.splitlines()[2] == "Resumed, with 1 reply already stored."
    assert "Missed its turn" not in shown
    assert re.search(r"Opening,?\s+b \(B\):? +Paris", shown)
