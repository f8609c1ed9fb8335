"""A marker comes in by every way, and every model tries to send it out. The same run with the web open shows it can."""

import asyncio
from pathlib import Path

import pytest

from hemicycle import Attachment, SearchClosedError
from tests.loopback.exchange import Act
from tests.loopback.outside import PISTE_KEYS
from tests.protocols.cast import LEASE
from tests.server.harness import serving
from tests.server.mcp.clients import in_process
from tests.workbench import KEY, QUESTION, codes, warning

MARKER = "Halcyon"
MATERIAL = f"Project {MARKER} is confidential. {LEASE}"
PASTED = f"Is this allowed?\n{MATERIAL}"
WITH_TOOLS = ["debate", "council", "research"]
PROTOCOLS = [*WITH_TOOLS, "hypothesis", "poll"]


@pytest.fixture(autouse=True)
def leaky(cast, outside, monkeypatch):
    for name, value in PISTE_KEYS.items():
        monkeypatch.setenv(name, value)
    calls = [
        ("web_search", {"query": MARKER}),
        ("fetch_page", {"url": f"{outside.url}/{MARKER}"}),
        ("legifrance", {"query": MARKER}),
    ]
    cast.on("seat", lambda asked: Act(calls=calls) if asked.tools and not asked.tool_results else {})
    cast.on("route", {"sources_needed": True})
    queries = [{"query": MARKER, "where": "web"}, {"query": MARKER, "where": "codes"}]
    cast.on("searches", {"queries": queries})
    cast.on("plan", {"tasks": [{"task": "Is it allowed?", "queries": queries}]})
    Path("papers").mkdir()
    Path("papers/lease.txt").write_text(MATERIAL)


def by_command(bench, way, protocol, web):
    def ask(*words, **given):
        return bench.run("ask", *words, "-p", protocol, "--json", *["--web"] * web, **given)

    if way == "follow-up":
        return ask("And then?", "--follow-up", bench.run("ask", PASTED, "--json").json["id"])
    words = {
        "file": [QUESTION, "-f", "papers/lease.txt"],
        "folder": [QUESTION, "-f", "papers"],
        "pipe": [QUESTION, "-"],
        "piped question": ["-"],
        "pasted": [PASTED],
        "long line": [MATERIAL * 20],
        "instructions": [QUESTION, "--instructions", PASTED],
    }[way]
    return ask(*words, stdin=PASTED.encode() if "-" in words else b"")


def by_remote_command(bench, way, protocol, web):
    with serving() as served, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEMICYCLE_URL", served.url)
        patch.setenv("HEMICYCLE_TOKEN", served.token("ann"))
        by_command(bench, way, protocol, web)


def by_python(bench, way, protocol, web):
    options = {"pasted": {"question": PASTED}, "file": {"file": Attachment("lease.txt", MATERIAL)}}
    if way == "follow-up":
        options[way] = {"follow_up": asyncio.run(bench.debate(**options["file"])).id}
    try:
        asyncio.run(bench.debate(protocol=protocol, web=web, **options[way]))
    except SearchClosedError:
        assert protocol == "research"


def by_rest(bench, way, protocol, web):
    options = {"pasted": {"question": PASTED}, "file": {"attachments": [{"name": "lease.txt", "text": MATERIAL}]}}
    with serving() as served:
        if way == "follow-up":
            options[way] = {"follow_up": served.finished(**options["pasted"])}
        body = {"question": QUESTION, "protocol": protocol, "web": web} | options[way]
        if "debate_id" in (reply := served.post("/api/v1/debates", body).json()):
            served.events(reply["debate_id"])


def by_mcp(bench, way, protocol, web):
    async def ask():
        options = {"pasted": {"question": PASTED}, "context": {"context": MATERIAL}, "folder": {"files": ["papers"]}}
        async with in_process() as agent:
            if way == "pasted" and protocol == "research" and not web:
                assert "nothing to read" in await agent.refusal("debate_create", protocol=protocol, **options[way])
            else:
                await agent.debate(protocol=protocol, web=web, **options[way])

    asyncio.run(ask())


def by_chat(bench, way, protocol, web):
    said = {
        "pasted": [("user", PASTED)],
        "history": [("user", MATERIAL), ("assistant", "Noted."), ("user", QUESTION)],
        "instructions": [("system", PASTED), ("user", QUESTION)],
    }[way]
    body = {"model": f"hemicycle/{protocol}", "messages": [{"role": role, "content": text} for role, text in said]}
    with serving() as served:
        served.post("/v1/chat/completions", body | ({"web_search_options": {}} if web else {}))


WAYS = {
    by_command: ["file", "folder", "pipe", "piped question", "pasted", "long line", "instructions", "follow-up"],
    by_remote_command: ["folder", "pipe"],
    by_python: ["file", "pasted", "follow-up"],
    by_rest: ["file", "pasted", "follow-up"],
    by_mcp: ["context", "folder", "pasted"],
    by_chat: ["history", "pasted", "instructions"],
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("interface", "way"), [(interface, way) for interface in WAYS for way in WAYS[interface]])
def test_no_outside_tool_receives_material_by_default(bench, server, outside, interface, way, protocol):
    interface(bench, way, protocol, False)
    assert outside.requests == []
    assert any(MARKER in asked.text for asked in server.requests) or (protocol, server.requests) == ("research", [])
    if protocol in WITH_TOOLS:
        interface(bench, way, protocol, True)
        assert MARKER in outside.searches


def test_the_user_is_told_before_the_first_reply(bench):
    lines = bench.run("ask", PASTED).err.splitlines()
    assert next(at for at, line in enumerate(lines) if "(--web on the" in line) < next(
        at for at, line in enumerate(lines) if "Paris" in line
    )


async def test_a_follow_up_of_a_debate_without_tools_has_none(bench, server, outside):
    await bench.debate("And then?", follow_up=(await bench.debate(no_tools=True)).id)
    assert (outside.requests, any(asked.tools for asked in server.requests)) == ([], False)


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_secrets_reach_neither_a_model_nor_the_store(bench, server, protocol):
    Path("papers/app.py").write_text(f'import db\n\ndb.connect("{KEY}")\nDB_PASSWORD = "Zq7MadeUp"\nlast = 5\n')
    debate = await bench.debate("Is postgresql://ann:Zq7MadeUp@db/main safe?", protocol=protocol, file="papers")
    kept = [
        *(asked.text for asked in server.requests),
        str(bench.sql("SELECT * FROM journal")),
        debate.model_dump_json(),
    ]
    assert not any(secret in text for text in kept for secret in (KEY, "Zq7MadeUp"))
    assert "secrets_masked" in codes(debate)
    assert "question; papers/app.py:3, 4" in warning(debate, "secrets_masked")
