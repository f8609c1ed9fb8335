"""Kills, Ctrl-C, a second process and a full disk, all against the real command."""

import json
import random
import resource
import signal
import time
from collections import Counter

import pytest

from tests.loopback.exchange import Act, card
from tests.workbench import QUESTION

ASK = ["ask", QUESTION, "-m", "a,b,c", "--seed", "7", "--json"]
CALLS = 13


def moving_panel(asked):
    """Three rounds in which seats change their minds, and finish in no fixed order."""
    delay = random.uniform(0, 0.06)
    if asked.judging:
        return Act({"answer": "y"}, delay=delay)
    answer = {"a": "xyxy", "b": "yxyy", "c": "zzxx"}[asked.model][asked.round]
    return Act({"answer": answer, "thesis": f"{asked.model} in {asked.round}"}, delay=delay)


def substance(debate):
    """All of a debate but its id and its clock."""
    turns = debate["opening_turns"] + [turn for held in debate["rounds"] for turn in held["turns"]]
    said = [(turn["participant_id"], turn["round_number"], turn["position"]) for turn in turns]
    return debate["verdict"] | {"duration_ms": 0}, said, debate["usage"]["calls"], debate["stats"]["stability_history"]


def kinds(events):
    return Counter(
        (e["type"], e.get("round"), e.get("participant_id"), e.get("participant", {}).get("id"), e.get("code"))
        for e in events
    )


@pytest.mark.parametrize(("seed", "mode"), [(1, "parallel"), (3, "standard")])
def test_killed_at_many_points_a_debate_resumes_to_the_same_verdict(bench, server, seed, mode):
    server.usually = moving_panel
    ask = [*ASK, "--mode", mode, "--rounds", "3"]
    untouched = bench.run(*ask).json
    prompts = {asked.text for asked in server.requests}
    assert len(server.requests) == CALLS
    server.requests.clear()

    chance, kills, in_flight, stored = random.Random(seed), 0, 0, set()
    child = bench.spawn(*ask)
    server.wait_for(1)
    debate_id = bench.latest_id()
    while True:
        time.sleep(chance.uniform(0, 0.13))
        child.kill()
        child.wait()
        kills += 1
        time.sleep(0.05)
        sent = len(server.requests)
        stored = {
            (e["model"], None if e["model"] == "j" else e["round"])
            for e in bench.events(debate_id)
            if e["type"] == "call" and not e["error"]
        }
        # The opening is held at once in every mode.
        in_flight += 3 if mode == "parallel" or sum(number == 0 for _, number in stored) < 3 else 1
        if kills == 7 or len(stored) == CALLS:
            break
        child = bench.spawn("debate", "resume", debate_id, "--json")
        server.wait_for(sent + 1)
        assert not stored & {(asked.model, asked.round) for asked in server.requests[sent:]}

    resumed = bench.run("debate", "resume", debate_id[:8], "--json")
    assert not stored & {(asked.model, asked.round) for asked in server.requests[sent:]}
    assert (resumed.status, substance(resumed.json)) == (0, substance(untouched))
    assert {asked.text for asked in server.requests} == prompts
    assert len(server.requests) <= CALLS + in_flight + 2
    events = bench.events(debate_id)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    own = [event for event in events if event["type"] != "debate_resumed" and event.get("code") != "lost_calls"]
    own = [event for event in own if not event.get("error")]
    assert kinds(own) == kinds(bench.events(untouched["id"]))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_stops_within_two_seconds_and_prints_how_to_resume(bench, server, stop):
    server.by_round("b", Act(), Act(delay=60))
    child = bench.spawn("ask", QUESTION)
    server.wait_for(4)
    time.sleep(0.3)
    child.send_signal(stop)
    _, err = child.communicate(timeout=2)

    assert child.returncode == 130
    command = err.splitlines()[-1].partition("Go on with: hemicycle ")[2].split()
    stopped = bench.run("debate", "show", bench.latest_id(), "--json").json
    assert (stopped["status"], stopped["warnings"][-1]["code"]) == ("interrupted", "lost_calls")
    server.by_round("b", Act())
    assert bench.run(*command).status == 0
    assert [asked.model for asked in server.requests[4:]] == ["b", "j"]


def test_on_sigterm_a_call_in_flight_is_stored_and_no_other_is_made(bench, server):
    server.by_round("b", Act(), Act(delay=2))
    child = bench.spawn("ask", QUESTION)
    server.wait_for(4)
    child.terminate()
    _, err = child.communicate(timeout=30)
    assert (child.returncode, "Go on with: hemicycle debate resume" in err) == (130, True)
    stopped = bench.run("debate", "show", bench.latest_id(), "--json").json
    assert (stopped["status"], stopped["usage"]["calls"], len(server.requests)) == ("interrupted", 4, 4)
    assert bench.run("debate", "resume", stopped["id"]).status == 0
    assert [asked.model for asked in server.requests[4:]] == ["j"]


def test_on_sigterm_a_call_that_outlasts_the_grace_is_dropped(bench, server):
    settings = bench.home / "hemicycle.toml"
    settings.write_text(settings.read_text().replace("[calls]\n", "[calls]\ngrace_seconds = 0.2\n"))
    server.by_round("b", Act(), Act(delay=60))
    child = bench.spawn("ask", QUESTION)
    server.wait_for(4)
    child.terminate()
    child.communicate(timeout=30)
    stopped = bench.run("debate", "show", bench.latest_id(), "--json").json
    assert (child.returncode, stopped["status"], stopped["warnings"][-1]["code"]) == (130, "interrupted", "lost_calls")


def test_ctrl_c_while_the_sdks_load_is_as_quick_and_quiet(bench, server):
    bench.configure(a={"wire": "anthropic"}, b={"wire": "gemini"})
    child = bench.spawn("ask", QUESTION)
    assert "Debate" in child.stderr.readline()
    child.send_signal(signal.SIGINT)
    _, err = child.communicate(timeout=2)
    assert (child.returncode, "Traceback" in err, server.requests) == (130, False, [])


def test_two_processes_never_run_the_same_debate(bench, server):
    server.usually = lambda asked: Act(delay=60)
    first = bench.spawn("ask", QUESTION)
    server.wait_for(2)
    debate_id = bench.latest_id()
    refused = bench.run("debate", "resume", debate_id)
    assert (refused.status, "already running in another process" in refused.err) == (1, True)

    first.kill()
    first.wait()
    assert all("debate resume" in bench.run("debate", command, debate_id).err for command in ("watch", "show"))
    server.usually = lambda asked: Act(delay=0.5)
    rivals = [bench.spawn("debate", "resume", debate_id) for _ in range(3)]
    assert 0 in [rival.wait() for rival in rivals]
    assert len(server.requests) == 2 + 5


@pytest.mark.parametrize("command", ["cancel", "delete"])
def test_another_process_can_stop_a_debate(bench, server, command):
    server.usually = lambda asked: Act(delay=60)
    child = bench.spawn("ask", QUESTION)
    server.wait_for(2)
    assert bench.run("debate", command, bench.latest_id()).status == 0
    _, err = child.communicate(timeout=20)
    assert (child.returncode, "Traceback" in err, len(server.requests)) == (1, False, 2)


def test_a_viewer_in_another_process_gets_every_event(bench, server):
    server.usually = lambda asked: Act(delay=0.4)
    bench.spawn("ask", QUESTION)
    server.wait_for(1)
    watched = bench.run("debate", "watch", bench.latest_id(), "--json")
    assert [json.loads(line) for line in watched.out.splitlines()] == bench.events(bench.latest_id())
    assert watched.status == 0


@pytest.mark.parametrize("room", [0, 100_000, 300_000])
def test_a_full_disk_is_one_line_and_loses_nothing(bench, server, room):
    earlier = bench.run(*ASK).json
    server.requests.clear()
    server.usually = lambda asked: Act() if asked.judging else card("Paris", analysis="word " * 2000)

    child = bench.spawn(*ASK, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    _, err = child.communicate(timeout=60)
    assert (child.returncode, "Traceback" in err) == (1, False)
    assert "is full" in err.splitlines()[-1]
    assert "Free some space" in err.splitlines()[-1]

    assert bench.run("debate", "show", earlier["id"], "--json").json == earlier
    if server.requests:
        assert f"debate resume {bench.latest_id()[:8]}" in err.splitlines()[-1]
        assert bench.run("debate", "resume", bench.latest_id(), "--json").json["usage"]["calls"] == 7
        assert len(server.requests) <= 7 + 3
