"""The real command, in a process of its own."""

import re
import socket
import sys

import psutil
import pytest

from tests.loopback.exchange import Act, error
from tests.server.harness import BOOTSTRAP_KEY, serving_in_child
from tests.workbench import KEY


def test_a_killed_server_finishes_its_debate_and_pays_for_no_reply_twice(bench, server):
    server.script("j", Act(delay=600), Act())
    with serving_in_child(bootstrap_key=None) as child:
        debate_id = child.create()
        before = child.events(debate_id, until="stability")
        server.wait_for(5)
        child.restart()
        after = child.events(debate_id, after=before[-1]["seq"])
    assert (before + after, after[-1]["status"]) == (bench.events(debate_id), "completed")
    assert [len(server.to(model)) for model in "abj"] == [2, 2, 2]
    assert re.findall(r"hmc_\S+", child.output) == [child.admin]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_sigterm_ends_streams_and_stalled_requests_and_leaves_the_debate_to_the_next_start(bench, server):
    server.script("j", Act(delay=600), Act())
    with serving_in_child() as child, socket.create_connection(("127.0.0.1", child.port)) as stalled:
        head = f"POST /api/v1/debates HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {child.admin}\r\n"
        stalled.sendall(f"{head}Content-Length: 100\r\n\r\n{{".encode())
        debate_id = child.create()
        with child.watching(debate_id) as events:
            server.wait_for(5)
            assert child.terminate() == 0
            assert "debate_end" not in [event["type"] for event in events]
        assert "ERROR" not in child.output
        assert bench.sql("SELECT status FROM debates") == [("running",)]
        child.start()
        assert child.events(debate_id)[-1]["status"] == "completed"


def test_no_key_or_token_is_in_any_reply_log_or_stored_row(bench, server):
    server.script("c", error(401, f"Incorrect API key provided: {KEY}"))
    with serving_in_child() as child:
        token = child.token("ada")
        ids = [child.finished(token=token), child.finished(token=token, models=["a", "c"])]
        tails = ["", "/status", "/stream", "/export", "/export?format=html"]
        paths = [f"debates/{debate_id}{tail}" for debate_id in ids for tail in tails]
        paths += [f"debates/{token}", f"whoami?token={token}", f"tokens/{BOOTSTRAP_KEY}", "debates", "tokens"]
        paths += ["models", "model-health", "health", "llm-activity", "logs"]
        replies = [child.request("DELETE", f"/admin/api/tokens/{token}"), child.get("/api/v1/debates", token + "x")]
        replies += [child.get(f"/admin/api/{path}") for path in paths]
    written = "".join(f"{reply.headers}{reply.text}" for reply in replies) + child.output
    stored = b"".join(path.read_bytes() for path in bench.home.rglob("*") if path.is_file())
    assert ids[1].encode() in stored
    for secret in (KEY, token[:30], BOOTSTRAP_KEY):
        assert secret not in written
        assert secret.encode() not in stored


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows another process's limits")
def test_the_limit_on_open_files_is_raised(bench):
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        with serving_in_child() as child:
            assert psutil.Process(child.process.pid).rlimit(psutil.RLIMIT_NOFILE)[0] == min(hard, 65_536)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_a_port_in_use_is_one_line_and_makes_no_token(bench):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = bench.run("serve", "--port", port)
    assert (ran.status, ran.err) == (
        1,
        f"Error: Port {port} is in use. Stop what uses it, or choose another with --port.\n",
    )


def test_a_store_that_cannot_be_opened_is_one_line(bench):
    (bench.home / "hemicycle.db").write_text("This is no database. " * 100)
    child = bench.spawn("serve", "--port", 0)
    lines = child.communicate(timeout=60)[1].splitlines()
    assert (child.returncode, len(lines), lines[0][:6]) == (1, 1, "Error:"), lines


def test_a_server_that_gets_sigterm_stores_its_calls_in_flight(bench, server):
    server.by_round("b", Act(), Act(delay=2))
    with serving_in_child() as child:
        debate_id = child.create()
        server.wait_for(4)
        assert child.terminate() == 0
    calls = [event for event in bench.events(debate_id) if event["type"] == "call"]
    assert ([call["error"] for call in calls], len(server.requests)) == ([None] * 4, 4)
