import pytest

from hemicycle.core import events as e
from hemicycle.core.debate import Usage
from hemicycle.core.details import CouncilDetails, ResearchDetails
from tests.cli.terminal.screens import visible
from tests.cli.terminal.test_watching_a_debate import watch
from tests.reports.debates import Script
from tests.reports.sourced import FALSE_CLAIM, Roles, council, documented, research, source, steeped, trivial

BOTH = pytest.mark.parametrize("terminal", [True, False])


def seen(events, terminal=True):
    return " ".join(visible(watch(events, terminal)).split())


def reading(done):
    script = Script().add(e.SourceAdded, source=source(1)).add(e.PhaseStart, phase="reading")
    script.add(e.SourceRead, source_id="S1", coverage="whole")
    for _ in range(done):
        script.add(e.CallMade, participant_id="reader", model="acme/Elm", round=0, usage=Usage(), error="Slow down.")
        script.add(e.SourceRead, source_id="S1", coverage="notes", sections=400)
    return script


def test_piped_progress_comes_in_tenths_and_a_failing_reader_is_told_once():
    _, title, failure, *steps = watch(reading(400).events, terminal=False).splitlines()
    assert (title, failure) == ("Reading the attachments.", "Reading the attachments: A call failed. Slow down.")
    assert steps == [f"{done} of 400 sections read" for done in range(40, 401, 40)]


def test_a_terminal_counts_sections_in_place_and_keeps_the_last_count():
    assert "123 of 400 sections read ━━━━━━━·" in seen(reading(123).events)
    shown = seen(reading(390).next_round().events)
    assert shown.count("sections read") == 1
    assert "390 of 400 sections read Opening" in shown


@BOTH
def test_tool_calls_show_as_they_are_made(terminal):
    events = documented().events
    shown = seen(events[: next(rank for rank, event in enumerate(events) if isinstance(event, e.TurnEnd))], terminal)
    assert "Alder (A): web_search “lease penalty” → S2–S4" in shown
    assert "failed. The page answered 404." in shown


@BOTH
def test_a_council_is_followed_step_by_step(terminal):
    shown = seen(council().events, terminal)
    landmarks = [
        "Standard question, legal, sources needed.",
        "2 facts with a checked quote, 1 rejected, 1 gap.",
        "Missed its turn. Timed out.",
        "Damson takes over as Adversary (A).",
        "Adversary (A), played by Cedar",
        "Mean ranks: Pragmatist (B) 1.0, Adversary (A) 2.0.",
        "Birch is chairing.",
        "Editor, played by Cedar",
    ]
    assert sorted(landmarks, key=shown.index) == landmarks
    assert [word for word in ("Divergent", "No answer was given") if word in shown] == []
    assert shown.count("takes over") == 1


@BOTH
def test_nobody_chairs_a_trivial_question(terminal):
    assert "chair" not in seen(trivial().events, terminal).lower()


@BOTH
def test_a_claim_stays_on_the_screen_only_as_refuted(terminal):
    shown = seen(research().events, terminal)
    assert shown.count(FALSE_CLAIM) == 1
    assert f"REFUTED by the fact-check, do not rely on it: “{FALSE_CLAIM}”" in shown
    assert shown.index("Not approved, scored 5/10") < shown.index("Approved, scored 8/10")


def test_turns_of_one_role_stream_apart():
    script = Roles(ResearchDetails()).phase("research", 1).start("researcher", "/1").start("researcher", "/2")
    pieces = [("/1", "one", 0), ("/2", "two", 0), ("/1", " more", 3)]
    chunks = [
        e.Chunk(participant_id="researcher", round=1, turn=f"research{turn}", content=text, offset=offset)
        for turn, text, offset in pieces
    ]
    assert seen([*script.events, *chunks]).endswith("one more two")


@pytest.mark.parametrize("failed", [False, True])
def test_the_chair_streams_without_a_turn_and_under_no_failed_models_name(failed):
    script = Roles(CouncilDetails(judge="acme/Birch")).phase("verdict", 1)
    if failed:
        script.add(e.CallMade, participant_id="chair", model="acme/Birch", round=1, usage=Usage(), error="Down.")
    shown = seen([*script.events, e.Chunk(participant_id="chair", round=1, role="chair", content="On balance")])
    assert shown.endswith("On balance")
    assert ("Chair, Birch" in shown) is not failed


@BOTH
def test_only_another_model_is_a_stand_in_for_the_chair(terminal):
    script = Roles(CouncilDetails(judge="acme/Birch")).phase("verdict", 1)
    for model, error in [("acme/Birch", "Down."), ("acme/Alder", None)]:
        script.add(e.CallMade, participant_id="chair", model=model, round=1, usage=Usage(), error=error)
    shown = seen(script.close("completed").events, terminal)
    assert shown.count("takes over") == 1
    assert shown.endswith("A call failed. Down. Alder takes over as chair.")


@BOTH
@pytest.mark.parametrize("protocol", ["council", "research"])
def test_what_tools_and_roles_give_is_inert(protocol, terminal):
    output = watch(steeped(protocol, "[red]x[/nope]\x1b[2J\x1b]0;t\x07").events, terminal)
    assert "[red]x[/nope]" in output
    assert [code for code in ("\x1b[2J", "\x1b]", "\x07") if code in output] == []
