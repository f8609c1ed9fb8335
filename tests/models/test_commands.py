"""Seats that are local programs: stand-ins written here, and `llm` pointed at the loopback provider."""

import asyncio
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hemicycle import Chamber, InputError
from tests.deploy.programs import program
from tests.models.line import answer
from tests.server.harness import serving, until
from tests.server.mcp.clients import in_process
from tests.workbench import KEY, QUESTION

CARD = json.dumps({"answer": "Paris", "thesis": "Bien sûr.", "confidence": 80})
SPAWNS = """
import os, subprocess, sys, time
sleep = [sys.executable, "-c", "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(600)"]
children = [subprocess.Popen(sleep, start_new_session=bool(apart)).pid for apart in sys.argv[2:]]
open(sys.argv[1] + ".part", "w").write(" ".join(map(str, [os.getpid(), *children])))
os.rename(sys.argv[1] + ".part", sys.argv[1])
"""


def entry(code, *arguments, **more):
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return {"provider": "command", "command": line, "base_url": None, "api_key_env": None, "price": None} | more


def printing(text, status=0, **more):
    return entry(f"import sys; sys.stdin.read(); print({text!r}); sys.exit({status})", **more)


def alive(file):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in map(int, file.read_text().split()) if runs(pid)]


async def test_it_runs_with_no_shell_in_an_empty_folder_and_sees_no_key(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("WANTED", "yes")
    seen = "[sys.stdin.read(), sys.argv[2:], os.getcwd(), os.listdir(), dict(os.environ)]"
    code = f"import json, os, sys; json.dump({seen}, open(sys.argv[1], 'w')); print({CARD!r})"
    bench.configure(a=entry(code, tmp_path / "seen", "$(id); *", "", pass_env=["WANTED"], env={"SET": "1"}))
    debate = await bench.debate(f"{QUESTION} $HOME `id` é", protocol="poll")

    prompt, arguments, folder, files, variables = json.loads((tmp_path / "seen").read_text())
    assert (debate.verdict.answer, debate.opening_turns[0].position.thesis) == ("Paris", "Bien sûr.")
    assert ("$HOME `id` é" in prompt, "You hold seat" in prompt, arguments) == (True, True, ["$(id); *", ""])
    assert (files, Path(folder).exists()) == ([], False)
    assert (variables["WANTED"], variables["SET"], [name for name in variables if "KEY" in name]) == ("yes", "1", [])
    assert (debate.usage.cost_usd, debate.participants[0].provider) == (None, "command")


def lines(*events):
    return "\n".join(map(json.dumps, events))


SAID = {"type": "item.completed", "item": {"type": "agent_message", "text": CARD}}
DONE = {"type": "turn.completed", "usage": {"input_tokens": 900, "cached_input_tokens": 800, "output_tokens": 70}}
COUNTS = {"input_tokens": 100, "cache_read_input_tokens": 800, "output_tokens": 70}


@pytest.mark.parametrize(
    ("prints", "text"),
    [
        ("claude-json", lines({"subtype": "success", "is_error": False, "result": CARD, "usage": COUNTS})),
        ("codex-json", lines({"type": "error", "message": "Reconnecting"}, SAID, DONE)),
    ],
)
async def test_the_json_of_claude_code_and_codex_is_read_with_its_counts(line, prints, text):
    line.open(**printing(text, prints=prints))
    reply = await line.send()
    assert (answer(reply), reply.tokens.input, reply.tokens.cached, reply.tokens.output) == ("Paris", 900, 800, 70)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (printing(CARD, 3), "exit status 3"),
        (entry("import sys; sys.exit('Sign in first')"), "Sign in first"),
        (entry("pass"), "printed nothing"),
        (entry("while True: print('x' * 9999)"), "over 4 MB"),
        (entry("import time; time.sleep(60)", timeout=0.3), "timed out"),
        (printing("Hello", prints="claude-json"), "not what"),
        (
            printing(lines({"subtype": "success", "is_error": True, "result": "Limit hit"}), prints="claude-json"),
            "Limit hit",
        ),
        (printing(lines({"subtype": "error_max_turns", "errors": ["Too long"]}), 1, prints="claude-json"), "Too long"),
        (
            printing(lines(SAID, {"type": "turn.failed", "error": {"message": "No plan"}}), prints="codex-json"),
            "No plan",
        ),
        (
            printing(lines({"type": "item.started", "item": {"type": "web_search"}}, SAID, DONE), prints="codex-json"),
            "used a tool",
        ),
    ],
)
async def test_a_program_that_fails_casts_no_vote_and_says_why(line, given, words):
    line.open(**given)
    assert words in (await line.send()).message


async def test_a_cancel_kills_it_with_its_children(bench, tmp_path):
    bench.configure(a=entry(SPAWNS + "time.sleep(600)", tmp_path / "pids", "", "apart"))
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION)
        await asyncio.to_thread(until, (tmp_path / "pids").exists)
        assert len(alive(tmp_path / "pids")) == 3
        await chamber.cancel(debate.id)
        await asyncio.to_thread(until, lambda: not alive(tmp_path / "pids"))


async def test_one_that_is_cancelled_as_it_starts_is_killed_with_its_children(line, tmp_path, monkeypatch):
    line.open(**entry(SPAWNS + "time.sleep(600)", tmp_path / "pids", "", "apart"))
    start = subprocess.Popen

    def start_on_a_stalled_loop(*arguments, **options):
        process = start(*arguments, **options)
        until((tmp_path / "pids").exists)
        sending.cancel()
        return process

    monkeypatch.setattr(subprocess, "Popen", start_on_a_stalled_loop)
    sending = asyncio.create_task(line.send())
    await asyncio.wait([sending], timeout=20)
    assert (sending.cancelled(), alive(tmp_path / "pids")) == (True, [])


async def test_a_child_that_it_leaves_behind_holds_nothing_up(line, tmp_path):
    line.open(**entry(SPAWNS + f"print({CARD!r})", tmp_path / "pids", "", "apart"))
    assert answer(await line.send()) == "Paris"
    until(lambda: not alive(tmp_path / "pids"))


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_it_does_not_outlive_hemicycle(bench, tmp_path, sign):
    bench.configure(a=entry(SPAWNS + "time.sleep(600)", tmp_path / "pids", "", "apart"))
    child = bench.spawn("ask", QUESTION)
    until((tmp_path / "pids").exists)
    assert len(alive(tmp_path / "pids")) == 3
    child.send_signal(sign)
    until(lambda: not alive(tmp_path / "pids"))


def test_doctor_runs_it_only_when_it_is_named(bench):
    bench.configure(mine=printing(CARD))
    assert "mine" not in [check["name"] for check in bench.run("doctor", "--live", "--json").json["checks"]]
    assert "took a real turn" in bench.run("doctor", "--live", "-m", "mine").out


async def test_it_is_never_chosen_by_default(bench):
    bench.configure("[defaults]", a=printing(CARD, tier="strong"))
    async with Chamber() as chamber:
        for protocol in ("debate", "council"):
            estimate = await chamber.estimate(QUESTION, protocol=protocol)
            assert "a" not in [estimate.judge, *(seat.model_id for seat in estimate.participants)]


@pytest.mark.parametrize(
    ("given", "models", "words"),
    [
        ({}, "b,command:echo", "only in the settings"),
        (entry("", command="llm -m x"), "a,b", "as a list"),
        (entry("", command=["./seat"]), "a,b", "not found"),
        (entry("", command=None), "a,b", "should have a `command`"),
    ],
)
async def test_it_comes_only_from_the_settings(bench, given, models, words):
    Path("seat").write_text("#!/bin/sh\n")
    Path("seat").chmod(0o755)
    bench.configure(a=given)
    with pytest.raises(InputError, match=words):
        await bench.debate(models=models)


async def test_no_server_offers_or_runs_it(bench, tmp_path):
    bench.configure(mine=entry("import sys; open(sys.argv[1], 'w')", tmp_path / "ran"))
    assert "mine" in (await asyncio.to_thread(bench.run, "models")).out
    with serving() as served:
        assert not any("mine" in served.get(path).text for path in ("/api/v1/providers", "/admin/api/models"))
        for field in ("models", "judge"):
            refused = served.post("/api/v1/debates", {"question": QUESTION, field: ["mine", "b"]})
            assert (refused.status_code, "has no model" in refused.text) == (400, True), refused.text
    async with in_process() as agent:
        assert "mine" not in json.dumps(await agent.call("provider_list"))
    assert not (tmp_path / "ran").exists()


async def test_the_docs_recipe_for_llm_holds_a_seat(bench, server, tmp_path):
    page = (Path(__file__).parents[2] / "docs/providers.md").read_text("utf-8")
    recipe = json.loads(re.search(r'command = (\["llm".*\])', page)[1])
    recipe[0] = program("llm")
    model = {"model_id": recipe[recipe.index("-m") + 1], "model_name": "behind", "api_base": f"{server.url}/v1"}
    (tmp_path / "extra-openai-models.yaml").write_text(json.dumps([model]))
    bench.configure(a=entry("", command=recipe, env={"LLM_USER_PATH": str(tmp_path), "NO_PROXY": "*", "no_proxy": "*"}))
    debate = await bench.debate(rounds=1)

    assert (debate.status, debate.stats.errors_count, len(server.to("behind"))) == ("completed", 0, 2)
    assert debate.rounds[0].turns[0].position.challenged == "b"
    assert KEY not in str(server.to("behind")[0].headers)
