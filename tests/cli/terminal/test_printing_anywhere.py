import io
import sys

import pytest

from hemicycle.cli.terminal.layout import err, out
from hemicycle.cli.terminal.tables import print_estimate, print_list
from hemicycle.cli.terminal.verdict import print_transcript, print_verdict
from hemicycle.core.debate import DebateList, Download, Estimate, Usage
from hemicycle.core.fold import first_summary
from tests.cli.terminal.screens import console, printed, visible
from tests.reports.debates import JUDGE, Script, opened, saturated, split


@pytest.fixture
def stream(monkeypatch):
    def replace(name="stdout", encoding="utf-8", terminal=False):
        written = io.BytesIO()
        written.isatty = lambda: terminal
        monkeypatch.setattr(sys, name, io.TextIOWrapper(written, encoding=encoding, newline=""))
        return lambda: written.getvalue().decode(encoding)

    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return replace


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize(("encoding", "answer"), [("cp1252", "Réponse"), ("ascii", "Reponse")])
def test_a_narrow_encoding_degrades_and_never_fails(stream, encoding, answer, terminal):
    written = stream(encoding=encoding, terminal=terminal)
    for script in (split("fr"), saturated("中文 🙂 1≠2 \udc80")):
        print_verdict(out(), script.debate())
        print_transcript(out(), script.debate())
    assert answer in written()
    assert "???? ?? 1?2" in written()


def test_a_pipe_gets_a_verdict_that_can_be_pasted(stream, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    written = stream()
    print_verdict(out(), split().debate())
    lines = written().splitlines()
    assert (lines[0], lines[-1]) == ("Answer: Postgres", "Debate 3f9a1c2e")
    assert [line for line in lines if "\x1b" in line or line.endswith(" ") or len(line) > 80] == []


def test_a_plain_string_is_printed_as_it_is(stream):
    written = stream("stderr", terminal=True)
    err().print("[red]12[/] :smile: /tmp/x")
    assert written() == "[red]12[/] :smile: /tmp/x\n"


@pytest.mark.parametrize(("no_color", "yellow"), [("", True), ("1", False)])
def test_no_color_is_respected(stream, monkeypatch, no_color, yellow):
    monkeypatch.setenv("NO_COLOR", no_color)
    written = stream(terminal=True)
    print_verdict(out(), split().debate())
    assert ("33m" in written()) is yellow


def test_model_text_cannot_act_on_a_terminal():
    text = "[red]x[/nope] \x1b[2J\x1b]0;t\x07&#x202e; ![i](a.png) [bank](https://example.org) <script>"
    output = printed(saturated(text).debate(), terminal=True)
    assert [code for code in ("\x1b[2J", "\x1b]", "\x07", "\u202e") if code in output] == []
    assert "[red]x[/nope] i (a.png) bank (https://example.org) <script>" in " ".join(visible(output).split())


def test_a_long_word_is_folded_and_never_cut():
    debate = opened().verdict("Redis", dissent="§" * 150, report=f"| a | b |\n|-|-|\n| {'§' * 150} | c |").debate()
    assert printed(debate).count("§") == 300


def test_a_report_that_opens_with_a_list_is_whole():
    assert "report\n\n • first" in visible(printed(opened().verdict("Redis", report="- first\n- second").debate()))


def test_a_list_gives_each_debate_one_line():
    summary = first_summary(Script("Is [red] \x1b[2J\nsafe? " * 20).events[0]).model_copy(update={"cost_usd": None})
    screen = console()
    print_list(screen, DebateList(debates=[summary], total=41))
    _, row, count = screen.file.getvalue().splitlines()
    assert row.startswith("3f9a1c2e")
    assert "unknown  created  Is [red] safe?" in row
    assert (len(row), count) == (80, "1 of 41 debates.")


def test_an_empty_list_says_so():
    screen = console()
    print_list(screen, DebateList(debates=[], total=0))
    assert screen.file.getvalue() == "No debates.\n"


def test_an_estimate_gives_the_expected_and_the_worst():
    estimate = Estimate(
        mode="parallel",
        max_rounds=3,
        participants=opened().debate().participants,
        judge=JUDGE,
        expected=Usage(calls=10, input_tokens=20_000, cost_usd=0.04, approximate=True),
        worst=Usage(calls=26, input_tokens=90_000, cost_usd=None),
        minimum_budget_usd=0.12,
        downloads=[Download(model="embedded/tiny", size=1_200_000_000, disk_size=400_000_000)],
    )
    screen = console()
    print_estimate(screen, estimate)
    shown = " ".join(screen.file.getvalue().split())
    assert "Expected 10 20,000 about $0.04 At worst 26 90,000 unknown “At worst” means every round" in shown
    assert "Panel Alder (A)" in shown
    assert "minimum is $0.12" in shown
    assert "up to 1.2 GB, 400 MB kept on disk" in shown
