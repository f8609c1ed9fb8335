import pytest
from rich.cells import cell_len

from hemicycle.cli.terminal.live import LiveView
from hemicycle.core import events as e
from hemicycle.core.debate import Usage
from tests.cli.terminal.screens import console, visible
from tests.reports.debates import JUDGE, SEATS, Script, opened, saturated, split

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def watch(events, terminal=True, **size):
    """The output up to the last event, with the live region if there still is one."""
    screen = console(terminal, **size)
    with LiveView(screen) as view:
        for event in events:
            view.show(event)
        # Any print redraws the region, so there is no frame to wait for.
        screen.print(end="")
        return screen.file.getvalue()


def chunk(letter, content, offset=0):
    return e.Chunk(participant_id=SEATS[letter].id, round=0, content=content, offset=offset)


def writing(seats):
    script = Script(seats=seats).next_round()
    for letter in seats:
        script.begin(letter)
    return script.events


def cursor_is_shown(output):
    return output.rfind(SHOW_CURSOR) > output.rfind(HIDE_CURSOR)


def test_only_a_terminal_wants_tokens():
    assert [LiveView(console(terminal)).wants_tokens for terminal in (True, False)] == [True, False]


def test_a_log_has_a_plain_line_for_each_notable_event():
    script = Script(seats="AB").next_round().turn("A", "Yes").end("B", error="Timed out.").next_round()
    script.turn("A", "No", 60).stability(0.4).add(e.ErrorRaised, error="Too few seats.").close("error")
    assert watch(script.events, terminal=False).splitlines() == [
        "Debate 3f9a1c2e: Alder (A), Birch (B)",
        "Opening, Alder (A): Yes, stated confidence 70/100",
        "Opening, Birch (B): Missed its turn. Timed out.",
        "Round 1, Alder (A): No, stated confidence 60/100, changed from “Yes”",
        "Stability 0.40 (threshold 0.75)",
    ]


@pytest.mark.parametrize(("width", "side_by_side"), [(80, True), (50, False)])
def test_seats_are_side_by_side_when_there_is_room(width, side_by_side):
    shown = visible(watch([*writing("ABC"), chunk("A", "first"), chunk("C", "third")], width=width))
    assert "thinking" in shown
    assert any("first" in line and "third" in line for line in shown.splitlines()) is side_by_side


@pytest.mark.parametrize(("seats", "width", "height"), [("AB", 80, 10), ("ABCDE", 140, 24), ("ABCDE", 60, 16)])
def test_the_end_of_each_text_shows_and_fits_the_screen(seats, width, height):
    chunks = [chunk(letter, "word 中文 " * 900 + f"end{letter}") for letter in seats]
    shown = visible(watch([*writing(seats), *chunks], width=width, height=height))
    assert all(f"end{letter}" in shown and f"({letter})" in shown for letter in seats)
    region = shown.partition("\n\n")[2].splitlines()
    assert len(region) < height
    assert max(map(cell_len, region)) <= width


@pytest.mark.parametrize(
    ("chunks", "text"),
    [
        ([("a first try", 0), ("again", 0), (" now", 5)], "again now"),
        ([("late", 400), (" comer", 404)], "late comer"),
        ([("ab\x1b[", 0), ("2J[red]", 4)], "ab[red]"),
    ],
)
def test_chunks_go_where_their_offset_says(chunks, text):
    shown = visible(watch([*writing("AB"), *(chunk("A", *piece) for piece in chunks)]))
    assert shown.splitlines()[-1] == text


def test_finished_rounds_stay_and_the_region_goes():
    output = watch(split().events)
    shown = visible(output)
    assert cursor_is_shown(output)
    assert "Birch (B)  Postgres, stated confidence 60/100, changed from “Redis”" in shown
    assert "Challenges Cedar (C)" in shown
    assert shown.endswith("Stability 0.86 (threshold 0.75)")
    assert shown.count("Round 1") == 1


def test_a_pause_frees_the_terminal_and_a_replay_repeats_nothing():
    events = split().events
    paused = events[: 1 + next(rank for rank, event in enumerate(events) if isinstance(event, e.DebatePaused))]
    assert cursor_is_shown(watch(paused))
    assert not cursor_is_shown(watch([*paused, *events[:-2]]))
    assert visible(watch([*paused, *events])) == visible(watch(events))


def test_a_failed_turn_is_shown_again_when_a_resume_mends_it():
    script = Script(seats="AB").next_round().turn("A", "Yes").end("B", error="Timed out.").close("error")
    shown = visible(watch(script.add(e.DebateResumed).turn("B", "No").verdict("No").events))
    assert shown.index("Timed out.") < shown.index("Resumed.") < shown.index("Birch (B)  No, stated")
    assert shown.count("Alder (A)  Yes") == 1


def test_the_judge_that_really_writes_is_the_one_shown():
    script = opened().add(e.PhaseStart, phase="verdict")
    script.add(e.CallMade, participant_id=JUDGE, model=JUDGE, round=0, usage=Usage(calls=1), error="Overloaded.")
    text = e.Chunk(participant_id=SEATS["A"].id, round=0, role="judge", content="On balance")
    scrollback, _, region = visible(watch([*script.events, text])).partition("Verdict\n")
    assert "Overloaded." in scrollback
    assert region.startswith("Alder (A)")
    assert region.endswith("On balance")


@pytest.mark.parametrize("terminal", [True, False])
def test_model_text_is_inert_while_it_streams(terminal):
    output = watch(saturated("[red]x[/nope]\x1b[2J\x1b]0;t\x07").events, terminal)
    assert "[red]x[/nope]" in output
    assert [code for code in ("\x1b[2J", "\x1b]", "\x07") if code in output] == []


def test_the_cursor_comes_back_after_an_interruption():
    screen = console(terminal=True)

    def interrupted():
        with LiveView(screen) as view:
            for event in opened().events:
                view.show(event)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert cursor_is_shown(screen.file.getvalue())
    assert "Cedar (C)  Redis" in visible(screen.file.getvalue())


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize(("language", "words"), [("en", "Alder (A) takes over"), ("fr", "Alder (A) remplace le juge")])
def test_a_stand_in_judge_is_named_once(terminal, language, words):
    script, stand_in = opened(language).add(e.PhaseStart, phase="verdict"), SEATS["A"].id
    for judge, error in [(JUDGE, "Overloaded."), (JUDGE, "Overloaded."), (stand_in, None), (stand_in, None)]:
        script.add(e.CallMade, participant_id=judge, model=judge, round=0, usage=Usage(calls=1), error=error)
    shown = visible(watch(script.close("completed").events, terminal))
    assert (shown.count("Overloaded."), shown.count(words)) == (1, 1)
