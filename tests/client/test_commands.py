"""The commands, against a real server."""

import json
import signal
import subprocess
import sys
from pathlib import Path

from tests.client.front import reply
from tests.client.terminal import on_terminal
from tests.loopback.exchange import Act, card, error
from tests.server.harness import serving_in_child
from tests.workbench import QUESTION


def test_a_debate_is_asked_listed_shown_exported_and_deleted(served, bench, server):
    Path("notes.txt").write_text("Paris is the capital.")
    assert bench.run("ask", QUESTION, "--dry-run", "--json").json["expected"]["calls"] > 0
    assert server.requests == []
    asked = bench.run("ask", QUESTION, "-f", "notes.txt", "--out", "kept", "--json")
    debate_id = asked.json["id"]
    assert (asked.status, asked.json["owner"], asked.json["sources"][0]["title"]) == (0, "ada", "notes.txt")
    assert json.loads(Path(f"kept/{debate_id}.json").read_text()) == asked.json
    assert "Paris" in bench.run("ask", "And Rome?").out

    first = bench.run("debate", "list", "--limit", 1)
    assert "And Rome?" in first.out
    assert debate_id[:8] in bench.run("debate", "list", "--cursor", first.err.split()[-1]).out
    assert bench.run("debate", "list", "-q", "france", "--json").json["total"] == 1
    assert "Paris" in bench.run("debate", "show", debate_id[:8], "-t").out
    assert "<html" in bench.run("debate", "export", debate_id[:8], "--format", "html").out
    assert bench.run("debate", "delete", debate_id[:8], "--json").json == {"deleted": [debate_id]}
    assert bench.run("debate", "show", debate_id).status == 2
    assert bench.run("debate", "import", f"kept/{debate_id}.json").status == 0
    assert list(served.callers_home.iterdir()) == []


def test_exit_statuses_follow_a_debate_through_a_failure_and_a_pause(served, bench, server):
    server.script("a", error(402, "No credit"))
    failed = bench.run("ask", QUESTION)
    assert (failed.status, "debate resume" in failed.err) == (1, True)
    server.by_round("a", Act(), card("Paris", question_for_user="When?"), Act())
    paused = bench.run("debate", "resume", bench.latest_id())
    assert (paused.status, "When?" in paused.out) == (3, True)
    answered = bench.run("debate", "answer", bench.latest_id(), "Now.", "--json")
    assert (answered.status, answered.json["user_answers"][0]["answer"]) == (0, "Now.")


def test_detach_prints_the_id_and_needs_a_server(served, bench, server, monkeypatch):
    server.script("a", Act(delay=60))
    started = bench.run("ask", QUESTION, "--detach")
    assert (started.status, started.out) == (0, f"{bench.latest_id()}\n")
    assert bench.run("debate", "cancel", started.out.strip(), "--json").json["status"] == "cancelled"
    assert bench.run("debate", "watch", started.out.strip()).status == 1
    assert bench.run("ask", QUESTION, "--detach", "--out", "kept").status == 2
    monkeypatch.delenv("HEMICYCLE_URL")
    refused = bench.run("ask", QUESTION, "--detach")
    assert (refused.status, "needs a server" in refused.err) == (2, True)


def test_ctrl_c_says_that_the_debate_goes_on(served, bench, server):
    server.script("a", Act(delay=60))
    child = bench.spawn("ask", QUESTION)
    assert child.stderr.readline()
    child.send_signal(signal.SIGINT)
    said, name = child.communicate()[1], bench.latest_id()[:8]
    assert child.returncode == 130
    assert all(words in said for words in ("may cost money", f"debate watch {name}", f"debate cancel {name}"))
    assert bench.run("debate", "show", name, "--json").json["status"] == "running"


def test_a_terminal_shows_text_as_it_is_written_and_takes_an_answer(served, bench, server):
    slow = Act({"analysis": "Lutetia " * 60, "question_for_user": "Which century?"}, chunk_delay=0.04)
    server.by_round("a", Act(delay=1), slow, Act())
    with on_terminal(bench, "ask", QUESTION) as terminal:
        terminal.expect("Lutetia")
        terminal.expect("Your answer")
        terminal.type("This one.\r")
        terminal.expect("(?i)consensus")
        assert terminal.process.wait(60) == 0
    assert bench.run("debate", "show", bench.latest_id(), "--json").json["user_answers"][0]["answer"] == "This one."


def test_a_watcher_loses_and_doubles_nothing_when_the_server_is_killed(bench, server, caller):
    server.script("a", Act(), Act(delay=60), Act())
    with serving_in_child(HEMICYCLE_HOME=str(bench.home)) as child:
        caller(child)
        asker = bench.spawn("ask", QUESTION, "--json")
        assert asker.stderr.readline()
        watcher = bench.spawn("debate", "watch", bench.latest_id()[:8], "--json")
        lines = [watcher.stdout.readline()]
        server.wait_for(4)
        child.kill()
        child.start()
        lines += watcher.stdout
        verdict, said = asker.communicate()

    stored = [(event["seq"], event["type"]) for event in bench.events(bench.latest_id())]
    assert [(event["seq"], event["type"]) for event in map(json.loads, lines)] == stored
    assert "debate_resumed" in dict(stored).values()
    assert (watcher.wait(), asker.returncode, json.loads(verdict)["status"]) == (0, 0, "completed")
    assert "is lost" in said


def test_a_token_made_in_the_store_is_used_and_then_revoked_from_afar(served, bench, monkeypatch):
    with monkeypatch.context() as local:
        local.delenv("HEMICYCLE_URL")
        local.setenv("HEMICYCLE_HOME", str(bench.home))
        raw = bench.run("token", "create", "root", "--permissions", "admin").out.strip()
        assert bench.run("token", "revoke", bench.run("token", "create", "x", "--json").json["hash"]).status == 0
        assert "revoked" in bench.run("token", "list").out
        assert bench.run("whoami", "--json").json["auth_type"] == "local"
        assert bench.run("health", "--json").json["status"] == "ok"
    assert bench.run("token", "list").status == 1

    monkeypatch.setenv("HEMICYCLE_TOKEN", raw)
    assert "root" in bench.run("whoami").out
    made = bench.run("token", "create", "bob", "--monthly-budget", 2.5, "--email", "bob@example.org", "--json").json
    assert (made["permissions"], made["monthly_budget_usd"]) == (["read", "write"], 2.5)
    assert bench.run("token", "create", "bob", "--permissions", "all").status == 2
    assert bench.run("token", "revoke", made["hash_prefix"]).status == 0
    listed = bench.run("token", "list", "--json")
    assert (listed.json["tokens"][-1]["revoked"], made["raw_token"] in listed.out) == (True, False)

    monkeypatch.setenv("HEMICYCLE_TOKEN", made["raw_token"])
    assert (bench.run("whoami").status, "revoked" in bench.run("doctor").out) == (1, True)


def test_health_models_and_doctor_describe_the_server(served, bench):
    assert served.url in bench.run("health").out
    assert "debate_create" in bench.run("health", "--json").json["tools"]
    assert "maker-of-a" in bench.run("models").out
    assert bench.run("models", "--json").json["total"] > 6
    checks = bench.run("doctor", "-m", "a,nobody", "--json").json["checks"]
    assert [check["name"] for check in checks if not check["ok"]] == ["nobody"]
    assert (bench.run("doctor").status, bench.run("doctor", "--live").status) == (0, 2)
    assert "not to the server" in bench.run("models", "pull", "nobody").err


def test_a_servers_text_stays_inert(front, bench, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_URL", front.url)
    text = "marker\x1b]0;title\x07"
    token = {"client_name": text, "permissions": ["read"], "hash_prefix": text, "created_at": "2026-01-01T00:00:00Z"}
    said = {"status": text, "version": text, "service": text, "auth_type": "token", **token}
    front.usual = reply(200, said | {"models": [{"id": text, "ready": False, "needs": text}], "tokens": [token]})
    for command in ("health", "whoami", "models", "token list", "doctor"):
        ran = bench.run(*command.split())
        assert "marker" in ran.out
        assert not {"\x1b", "\x07"} & set(ran.out + ran.err)


def test_a_remote_debate_loads_nothing_of_the_engine(served):
    Path("notes.txt").write_text("Paris is the capital.")
    command = [sys.executable, "-X", "importtime", "-m", "hemicycle", "ask", QUESTION, "-f", "notes.txt"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "hemicycle.client.client" in imported
    assert not imported & {"hemicycle.engine.service", "hemicycle.chamber", "sqlalchemy", "pydantic_ai", "fastapi"}
    assert not imported & {"hemicycle.floor.floor", "hemicycle.protocols.debate.run", "jinja2", "opentelemetry"}
