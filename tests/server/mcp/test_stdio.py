"""`hemicycle mcp`, byte by byte, and in front of a server."""

import json
import os
import subprocess

from tests.loopback.exchange import Act
from tests.protocols.cast import LEASE
from tests.server.mcp.clients import over_stdio

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Pipe:
    def __init__(self, bench, **variables):
        self.process = bench.spawn("mcp", stdin=subprocess.PIPE, text=False, env=os.environ | variables)
        self.ask("initialize", HELLO)
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, params):
        self.send({"id": 1, "method": method, "params": params})
        return json.loads(self.process.stdout.readline().decode("utf-8"))["result"]

    def call(self, tool, **arguments):
        return self.ask("tools/call", {"name": tool, "arguments": arguments})["structuredContent"]


def test_it_speaks_utf8_in_any_code_page_and_prints_nothing_else(bench, server):
    question = "法国的首都是哪里？ Réponds vite 🙂"
    pipe = Pipe(bench, PYTHONIOENCODING="cp1252", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0", LC_ALL="C")
    created = pipe.call("debate_create", question=question)
    ended = pipe.call("debate_wait", debate_id=created["debate_id"])
    assert (ended["question"], ended["status"], "stream_url" in created) == (question, "completed", False)
    assert question in server.requests[0].text
    assert (*pipe.process.communicate(timeout=60), pipe.process.returncode) == (b"", b"", 0)


def test_sigterm_ends_it_while_its_input_is_open_and_keeps_the_debate(bench, server):
    server.script("a", Act(delay=600))
    pipe = Pipe(bench)
    pipe.call("debate_create", question="Is Pluto a planet?")
    server.wait_for(2)
    pipe.process.terminate()
    assert pipe.process.wait(60) == 130
    assert pipe.process.communicate() == (b"", b"")
    assert bench.sql("SELECT status FROM debates") == [("running",)]


async def test_with_a_url_the_debates_are_the_servers_and_files_are_sent_to_it(served, server, tmp_path):
    (tmp_path / "lease.txt").write_text(LEASE)
    token = served.token("alice")
    variables = {"HEMICYCLE_URL": served.url, "HEMICYCLE_TOKEN": token, "HEMICYCLE_HOME": str(tmp_path / "home")}
    async with over_stdio(**variables) as agent:
        ended = await agent.debate("May I sublet?", files=[str(tmp_path / "lease.txt")], context="I pay on time.")
        assert (await agent.call("debate_list"))["total"] == 1
        assert (await agent.call("provider_list"))["categories"]["openai-compatible"]["models"][0]["id"] == "a"
        assert (await agent.call("system_health"))["status"] == "ok"
        served.stop()
        assert (await agent.call("system_health"))["status"] == "degraded"
        assert "HEMICYCLE_URL" in await agent.refusal("debate_status", debate_id=ended["id"])
    assert (ended["status"], len(ended["sources"])) == ("completed", 2)
    assert LEASE in server.requests[0].text
    assert not (tmp_path / "home/hemicycle.db").exists()
