from pathlib import Path

import pytest

from hemicycle import Client
from tests.lab.calibration.made_up import store
from tests.loopback.exchange import card
from tests.server.harness import serving
from tests.server.mcp.clients import in_process
from tests.workbench import QUESTION


@pytest.fixture(autouse=True)
def stored(bench):
    store(bench, models="ab")


@pytest.mark.parametrize(("more", "said"), [([], "No seat was left"), (["--escalate"], "became a debate")])
def test_the_command_runs_exports_and_imports_a_poll(bench, server, more, said):
    server.by_round("b", card("Lyon"), card("Paris"))
    asking = ("ask", QUESTION, "-p", "poll", "--calibration", "sums", *more)
    assert "poll: seats are asked in" in bench.run(*asking, "--dry-run").out
    ran = bench.run(*asking)
    assert (said in " ".join(ran.out.split()), "is judging" in ran.err) == (True, bool(more))
    held = bench.run("debate", "show", bench.latest_id(), "--json")
    Path("poll.json").write_text(held.out)
    bench.run("debate", "delete", bench.latest_id())
    assert bench.run("debate", "import", "poll.json").status == 0
    again = bench.run("debate", "show", bench.latest_id(), "--json").json
    assert "imported" in again["metadata"]
    assert all(again[name] == held.json[name] for name in ("verdict", "details", "stop_reason", "opening_turns"))


async def test_a_servers_callers_name_its_calibrations(bench):
    with serving() as served:
        token = served.token("bob")
        assert [one["name"] for one in served.get("/api/v1/calibrations", token).json()["calibrations"]] == ["sums"]
        async with Client(served.url, token) as client:
            debate = await client.create(QUESTION, protocol="poll", calibration="sums", min_probability=0.5)
            debate = await client.wait(debate.id)
        assert (debate.verdict.trust.sample_size, debate.details.min_probability) == (1200, 0.5)
        for name in ("other", str(bench.home / "calibrations" / "sums")):
            reply = served.post("/api/v1/debates", {"question": "?", "protocol": "poll", "calibration": name}, token)
            assert reply.status_code == 400


def test_a_chat_client_gets_the_settings_calibration(bench):
    bench.configure('[defaults]\nmodels = ["a", "b"]\ncalibration = "sums"\n')
    with serving() as served:
        body = {"model": "hemicycle/poll", "messages": [{"role": "user", "content": QUESTION}]}
        reply = served.post("/v1/chat/completions", body).json()
    assert "a 95% probability" in reply["choices"][0]["message"]["content"]


async def test_an_agent_is_told_the_probability_and_what_measured_it():
    async with in_process() as agent:
        ended = await agent.debate(protocol="poll", calibration="sums", min_probability=0.8, escalate=True)
    trust = ended["verdict"]["trust"]
    assert (round(trust["probability"], 2), trust["dataset"], trust["sample_size"]) == (0.95, "sums.csv", 1200)
    assert ended["poll"] == {"asked": ["a", "b"]}
