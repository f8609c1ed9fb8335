"""Who may call each tool at /mcp, and from where."""

import asyncio
import json

import pytest

from hemicycle.core.data import now
from hemicycle.store.tokens import digest
from tests.loopback.exchange import Act, card
from tests.server.mcp.clients import over_http
from tests.workbench import QUESTION

ACCEPT = {"Accept": "application/json, text/event-stream"}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ITS_ID = {"debate_id": "of Alice's paused debate"}
TOOLS = {
    "debate_create": ("write", {"question": "Is Pluto a planet?"}),
    "debate_status": ("read", ITS_ID),
    "debate_wait": ("read", ITS_ID),
    "debate_report": ("read", ITS_ID),
    "debate_answer": ("write", ITS_ID | {"answer": "In 1789"}),
    "debate_cancel": ("write", ITS_ID),
    "debate_resume": ("write", ITS_ID),
    "debate_rejudge": ("write", ITS_ID | {"judge": "e"}),
    "debate_list": ("read", {}),
    "provider_list": ("read", {}),
    "system_health": ("read", {}),
    "system_about": ("read", {}),
}


def call(served, token, tool, arguments):
    """The HTTP status, and the tool's result if it was reached."""
    body = PING | {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    reply = served.post("/mcp", body, token, headers=ACCEPT)
    found = [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")]
    return reply.status_code, found[-1]["result"] if found else None


def revoke(served, token):
    assert served.request("DELETE", f"/admin/api/tokens/{digest(token)}").status_code == 200


async def test_the_walk_below_covers_every_tool(served):
    async with over_http(served.url, served.admin) as agent:
        assert {tool.name for tool in (await agent.client.list_tools()).tools} == set(TOOLS)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_with_each_kind_of_token(bench, served, server, tool):
    needs, arguments = TOOLS[tool]
    writer, revoked, expired = (served.token("alice") for _ in range(3))
    reader, stranger = served.token("alice", "read"), served.token("bob")
    revoke(served, revoked)
    expire = "UPDATE tokens SET body = json_set(body, '$.expires_at', ?) WHERE hash = ?"
    bench.sql(expire, now().isoformat(), digest(expired))
    server.by_round("a", Act(), card("Paris", question_for_user="In which year?"), Act())
    debate_id = served.create(QUESTION, writer, ask_user=True)
    served.events(debate_id, until="debate_paused")
    on_a_debate, before = "debate_id" in arguments, bench.events(debate_id)
    arguments = arguments | ({"debate_id": debate_id} if on_a_debate else {})

    for token in ("", "hmc_made-up", revoked, expired):
        assert call(served, token, tool, arguments) == (401, None)

    _, result = call(served, reader, tool, arguments)
    assert result["isError"] == (needs == "write") == ("`write` permission" in json.dumps(result))
    assert len(bench.sql("SELECT id FROM debates")) == 1

    _, result = call(served, stranger, tool, arguments)
    assert result["isError"] == on_a_debate == ("No debate has" in json.dumps(result))
    assert QUESTION not in json.dumps(result)
    assert bench.events(debate_id) == before

    if tool == "debate_rejudge":
        arguments["debate_id"] = served.finished(token=writer)
    assert call(served, writer, tool, arguments)[1]["isError"] is False


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_token_revoked_during_a_wait_is_told_nothing_more(served, server, mode):
    server.script("a", Act(delay=600))
    token = served.token("alice")

    async def at_first_progress(*_):
        revoke(served, token)
        served.post(f"/api/v1/debates/{debate_id}/cancel")

    async with over_http(served.url, token, mode) as agent:
        await agent.client.list_tools()
        debate_id = await agent.start()
        asked = {"debate_id": debate_id}
        result = await agent.client.call_tool("debate_wait", asked, progress_callback=at_first_progress)
    assert (result.is_error, "was revoked" in result.content[0].text) == (True, True)


async def test_a_server_that_stops_ends_a_wait_with_what_to_do(served, server):
    server.script("a", Act(delay=600))
    waiting = asyncio.Event()

    async def progress(*_):
        waiting.set()

    async with over_http(served.url, served.admin) as agent:
        asked = {"debate_id": await agent.start()}
        wait = asyncio.create_task(agent.client.call_tool("debate_wait", asked, progress_callback=progress))
        await waiting.wait()
        await asyncio.to_thread(served.stop)
        assert "once it is back" in (await wait).content[0].text


async def test_a_remote_caller_names_no_path_and_no_model_outside_the_catalogue(served, server, bench):
    async with over_http(served.url, served.admin) as agent:
        create = (await agent.client.list_tools()).tools[0]
        assert {"context", "files"} & set(create.input_schema["properties"]) == {"context"}
        files = [str(bench.home / "hemicycle.toml")]
        assert "`context`" in await agent.refusal("debate_create", question=QUESTION, files=files)
        assert "provider_list" in await agent.refusal("debate_create", question=QUESTION, models=["a", "ollama:x"])
        assert server.requests == []
        created = await agent.call("debate_create", question=QUESTION)
    assert served.get(created["stream_url"]).text.count('"debate_end"') == 1


async def test_a_context_may_be_longer_than_the_sdks_own_limit_on_a_body(served):
    async with over_http(served.url, served.admin) as agent:
        refusal = await agent.refusal("debate_create", question=QUESTION, context="word " * 1_100_000)
    assert "5,000,000" in refusal


def test_any_host_name_is_served_and_only_the_servers_own_origin(served):
    proxied = {"Host": "debates.example.org"}
    cases = [
        ("/mcp", {}, 200),
        ("/mcp/", {}, 200),
        ("/mcp", proxied, 200),
        ("/mcp", proxied | {"Origin": "https://debates.example.org"}, 200),
        ("/mcp", {"Origin": served.url}, 200),
        ("/mcp", {"Origin": "https://elsewhere.example"}, 403),
        ("/mcp", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/mcp", {"Origin": "null"}, 403),
        ("/mcp", {"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ("/mcp/more", {}, 404),
    ]
    replies = [served.post(path, PING, headers=ACCEPT | headers) for path, headers, _ in cases]
    assert [reply.status_code for reply in replies] == [status for _, _, status in cases]
    assert "mcp-session-id" not in replies[0].headers
    assert served.get("/mcp", headers=ACCEPT).status_code == 405
    assert served.request("POST", "/mcp", headers=ACCEPT | {"Content-Type": "application/json"}).status_code == 400
