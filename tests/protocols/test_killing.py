"""SIGKILL at many points of the real command."""

import random
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.protocols.cast import LEASE, first_fact


def substance(debate):
    verdict = debate["verdict"] | {"duration_ms": 0}
    sources = [(source["id"], source["sha256"], source["notes"]) for source in debate["sources"]]
    return verdict, debate["details"], sources, debate["usage"]["calls"]


def kinds(events):
    return Counter(
        (event["type"], event.get("turn"), event.get("phase"), event.get("code"))
        for event in events
        if event["type"] != "debate_resumed" and event.get("code") != "lost_calls" and not event.get("error")
    )


@pytest.mark.parametrize("protocol", ["council", "research"])
def test_killed_at_many_points_it_resumes_to_the_same_verdict(bench, server, cast, outside, protocol):
    bench.configure(outside.settings(), **{model: {"context_window": 16_000} for model in "abj"})
    Path("lease.txt").write_text("".join(f"Clause {number} binds. {LEASE}\n\n" for number in range(600)))
    cast.on("notes", lambda asked: {"facts": first_fact(asked)})
    cast.on("route", {"level": "complex", "sources_needed": True})
    cast.on("criticise", {"score": 3, "instructions": ["Look again."]})
    server.usually = lambda asked: replace(cast.act(asked), delay=random.uniform(0.01, 0.06))
    ask = ["ask", "May I sublet?", "-p", protocol, "-f", "lease.txt", "--web", "--seed", "7", "--json"]
    untouched = bench.run(*ask).json
    prompts, pages = {asked.text for asked in server.requests}, len(outside.to("/guide"))
    calls = len(server.requests)
    server.requests.clear()

    def stored(kind):
        return sum(event["type"] == kind and not event.get("error") for event in bench.events(debate_id))

    chance, lost, kills = random.Random(protocol), 0, 0
    child = bench.spawn(*ask)
    server.wait_for(1)
    debate_id = bench.latest_id()
    while kills < 5 and stored("call") < calls - 5:
        server.wait_for(len(server.requests) + chance.randint(1, 3))
        time.sleep(chance.uniform(0, 0.06))
        child.kill()
        child.wait()
        time.sleep(0.1)
        kills, lost = kills + 1, len(server.requests) - stored("call")
        child = bench.spawn("debate", "resume", debate_id)
    assert child.wait(timeout=120) == 0

    resumed = bench.run("debate", "show", debate_id, "--json").json
    assert (kills >= 2, substance(resumed)) == (True, substance(untouched))
    assert ({asked.text for asked in server.requests}, len(server.requests)) == (prompts, calls + lost)
    assert len(outside.to("/guide")) <= 2 * pages + kills
    assert kinds(bench.events(debate_id)) == kinds(bench.events(untouched["id"]))
