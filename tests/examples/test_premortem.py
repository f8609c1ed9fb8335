"""The example protocol, installed by pip beside Hemicycle. Only child processes have it."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.console.conftest import browser, open_tab  # noqa: F401
from tests.loopback.exchange import Act
from tests.reports.displays import displays
from tests.server.harness import serving_in_child
from tests.server.mcp.clients import over_stdio
from tests.workbench import QUESTION, Ran

EXAMPLE = Path(__file__).parents[2] / "examples/premortem"
ASK = ["ask", QUESTION, "-p", "premortem"]
RISKS = ["The seat of government may move", "The question may mean Texas"]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check", "--quiet"]
    source = shutil.copytree(EXAMPLE, folder / "source")
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", source], check=True)
    return folder / "site"


def asks_for_risks(asked):
    return "likeliest reasons" in asked.text


@pytest.fixture
def run(bench, server, packages, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(packages))
    server.usually = lambda asked: Act(text=json.dumps({"risks": RISKS})) if asks_for_risks(asked) else Act()

    def ran(*arguments):
        child = bench.spawn(*arguments)
        out, err = child.communicate(timeout=60)
        return Ran(child.returncode, out, err)

    return ran


def test_it_is_in_the_help_takes_its_own_option_and_is_priced(run, server):
    helped = " ".join(run("ask", "--help").out.split())
    assert "premortem (seats say how their answers could fail)." in helped
    assert "--risks" in helped
    few, many = (run(*ASK, "--risks", count, "--dry-run", "--json").json for count in (2, 9))
    assert few["worst"]["cost_usd"] < many["worst"]["cost_usd"]
    assert "premortem" in run(*ASK, "--dry-run").out
    assert server.requests == []

    debate = run(*ASK, "--risks", 2, "--json").json
    assert (debate["verdict"]["answer"], list(debate["details"]["risks"].values())) == ("Paris", [RISKS, RISKS])
    assert debate["usage"]["calls"] == few["expected"]["calls"] == 5
    assert sum("the 2 likeliest" in asked.text for asked in server.requests) == 2

    for refused in (run(*ASK, "--risks", 10), run("ask", QUESTION, "--risks", 2)):
        assert (refused.status, "--risks" in refused.err) == (2, True)
    assert len(server.requests) == 5


def test_it_survives_a_kill_and_pays_for_no_stored_reply_twice(run, bench, server):
    judged = Event()
    server.script("j", Act(held_until=judged))
    child = bench.spawn(*ASK)
    server.wait_for(5)
    child.kill()
    child.wait()
    judged.set()
    debate = run("debate", "resume", bench.latest_id(), "--json").json
    assert (debate["status"], list(debate["details"]["risks"].values())) == ("completed", [RISKS, RISKS])
    assert sorted(asked.model for asked in server.requests) == [*"aabbjj"]


def test_it_obeys_a_budget(run, server):
    least = run(*ASK, "--dry-run", "--json").json["minimum_budget_usd"]
    assert (run(*ASK, "--budget", least / 2).status, server.requests) == (2, [])

    def longest(asked):
        """Every reply is as long as it may be, and the risks must be asked for again."""
        text = "No." if asks_for_risks(asked) else None
        return Act(text=text, tokens=(len(asked.text) // 4, asked.max_tokens))

    server.usually = longest
    free = run(*ASK, "--json").json
    held = run(*ASK, "--budget", least, "--json").json
    assert held["usage"]["cost_usd"] <= least < free["usage"]["cost_usd"]
    assert held["verdict"]["answer"] == "Paris"


def test_it_is_asked_in_the_console_and_shown_in_every_display(run, bench, server, open_tab):  # noqa: F811
    with serving_in_child() as served:
        page = open_tab(served).sign_in(path="/new")
        page.get_by_label("Question", exact=True).fill(QUESTION)
        page.get_by_role("radio", name="premortem").check()
        page.get_by_role("button", name="Options").click()
        page.get_by_label("risks").fill("2")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("region", name="Verdict")).to_contain_text("Paris")
        shown = displays(bench, served, open_tab, bench.latest_id())
    assert sum("the 2 likeliest" in asked.text for asked in server.requests) == 2
    wanted = ["paris", "how it could be wrong", *map(str.lower, RISKS)]
    assert [(name, one) for name, text in shown.items() for one in wanted if one not in text.lower()] == []


def test_an_agent_can_ask_for_it(run):
    async def asked():
        async with over_stdio() as agent:
            assert "`risks`" in await agent.refusal("debate_create", question=QUESTION, risks=2)
            return await agent.debate(protocol="premortem", risks=2)

    # The browser of this module holds the thread's own event loop.
    with ThreadPoolExecutor() as threads:
        ended = threads.submit(asyncio.run, asked()).result()
    assert RISKS[1] in ended["verdict"]["details"]["How it could be wrong"]


def test_its_seats_are_shown_the_attachments(run, server, tmp_path):
    (tmp_path / "atlas.txt").write_text("The government sits by the Seine.")
    run(*ASK, "-f", tmp_path / "atlas.txt")
    assert ["by the Seine" in asked.text for asked in server.requests if asks_for_risks(asked)] == [True, True]


def test_its_debates_still_open_once_it_is_removed(run, bench, server, monkeypatch):
    debate_id = run(*ASK, "--json").json["id"]
    server.script("j", Act(status=401, message="No."))
    server.script("a", Act(status=401, message="No."))
    run(*ASK)
    stopped = bench.latest_id()

    monkeypatch.delenv("PYTHONPATH")
    shown = run("debate", "show", debate_id).out
    assert ("Answer: Paris" in shown, "premortem cannot be shown" in shown) == (True, True)
    assert RISKS[0] in run("debate", "export", debate_id, "--format", "json").out
    refused = run("debate", "resume", stopped)
    assert refused.status == 2
    assert "no protocol 'premortem' here. Install its package" in refused.err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import missing_library", "missing_library"),
        ("PROTOCOL = 3", "must be a Protocol"),
        ("from hemicycle_premortem import *\nPROTOCOL = type('Twin', (Premortem,), {'name': 'twin'})()", "named risks"),
    ],
)
def test_a_faulty_package_costs_a_warning_and_stops_no_other(run, tmp_path, monkeypatch, source, cause):
    (tmp_path / "twin.py").write_text(source)
    (tmp_path / "twin-1.dist-info").mkdir()
    (tmp_path / "twin-1.dist-info/METADATA").write_text("Name: twin\nVersion: 1\n")
    (tmp_path / "twin-1.dist-info/entry_points.txt").write_text("[hemicycle.protocols]\ntwin = twin:PROTOCOL\n")
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"] + os.pathsep + str(tmp_path))
    ran = run(*ASK)
    assert (ran.status, "Answer: Paris" in ran.out) == (0, True)
    assert "The protocol twin is left out" in ran.err
    assert cause in ran.err
