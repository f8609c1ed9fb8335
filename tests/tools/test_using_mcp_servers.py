import asyncio
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.call import ToolCall
from hemicycle.core.settings import BUILT_IN
from hemicycle.tools.mcp import RESULT_CHARACTERS, _coerced, public_names, server_of
from tests.loopback.outside import Page
from tests.tools.conftest import until, use

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
NOTES = {"command": sys.executable, "args": [SCRIPT]}
TOKEN = "made-up-notes-token"


async def said(box, tool, **arguments):
    output = await use(box, tool, **arguments)
    assert output.error is None
    return output.documents[0].text


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def served_over_http(listener):
    command = [sys.executable, SCRIPT, str(listener.fileno())]
    with subprocess.Popen(command, env={"NOTES_TOKEN": TOKEN}, pass_fds=[listener.fileno()]) as process:
        try:
            yield
        finally:
            process.kill()


async def test_a_servers_tools_are_offered_and_their_results_become_documents(toolbox):
    box = toolbox(mcp={"notes": NOTES})
    offer = await box.offer(["notes"])
    lookup = next(tool for tool in offer.tools if tool.name == "notes_lookup")
    assert (offer.problems, lookup.outside, lookup.description) == ([], "notes", "Find the note on a topic.")
    assert lookup.parameters["required"] == ["topic"]

    (document,) = (await use(box, "notes_lookup", topic=1932)).documents
    assert (document.kind, document.address) == ("tool", "notes_lookup")
    assert document.text == "The note on 1932 says that the bridge opened in 1932."
    assert await said(box, "notes_text_repeat", text="ab", times=None) == "ab"
    (long,) = (await use(box, "notes_text_repeat", text="ab", times="200000")).documents
    assert (len(long.text), "400,000" in long.caveats[0]) == (RESULT_CHARACTERS, True)
    assert "not read" in (await use(box, "notes_picture")).documents[0].caveats[0]

    assert "`topic` is missing" in (await use(box, "notes_lookup")).error
    assert "times" in (await use(box, "notes_text_repeat", text="a", times="many")).error
    assert "object of: topic" in (await box.call(ToolCall(name="notes_lookup", malformed="{topic"))).error
    assert "Did you mean notes_lookup?" in (await use(box, "notes_look_up")).error


async def test_only_the_servers_asked_for_start_and_each_once_for_all_tasks(toolbox, tmp_path):
    box = toolbox(mcp={name: NOTES | {"env": {"NOTES_STARTS": str(tmp_path / name)}} for name in ("notes", "other")})
    assert [tool.name for tool in (await box.offer(["calculator"])).tools] == ["calculator"]
    cancelled = asyncio.create_task(box.offer(["notes"]))
    await until((tmp_path / "notes").exists)
    cancelled.cancel()
    pids = await asyncio.gather(*(said(box, "notes_pid") for _ in range(4)))
    assert set(pids) == {(tmp_path / "notes").read_text().strip()}
    assert not (tmp_path / "other").exists()
    await asyncio.create_task(box.close())
    assert gone(int(pids[0]))


async def test_a_tool_that_the_settings_leave_out_cannot_be_called(toolbox):
    box = toolbox(mcp={"notes": NOTES | {"tools": ["lookup", "pictur"]}})
    offer = await box.offer(["notes"])
    assert [tool.name for tool in offer.tools] == ["notes_lookup"]
    assert "no tool named pictur. Did you mean picture?" in offer.problems[0]
    assert "no tool named notes_crash" in (await use(box, "notes_crash")).error


async def test_a_server_gets_only_the_keys_named_for_it_and_cannot_repeat_them(toolbox, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-provider-key")
    box = toolbox({"NOTES_KEY": TOKEN}, mcp={"notes": NOTES | {"pass_env": ["NOTES_KEY"], "env": {"SHELF": "top"}}})
    lines = (await said(box, "notes_environment")).splitlines()
    assert {"SHELF=top", "NOTES_KEY=[hidden]", "HEMICYCLE_LOOPBACK_ONLY=1"} <= set(lines)
    assert not [line for line in lines if line.startswith(("OPENAI", "LOOPBACK_KEY"))]
    assert "the key [hidden] has expired" in (await use(box, "notes_refuse")).error
    assert capfd.readouterr() == ("", "")


async def test_a_crashed_server_is_restarted_at_the_next_call(toolbox):
    box = toolbox(mcp={"notes": NOTES})
    first = await said(box, "notes_pid")
    assert "stopped during the call" in (await use(box, "notes_crash")).error
    second = await said(box, "notes_pid")
    psutil.Process(int(second)).kill()
    await until(lambda: gone(int(second)))
    (third,) = set(await asyncio.gather(said(box, "notes_pid"), said(box, "notes_pid")))
    assert len({first, second, third}) == 3


async def test_a_slow_call_ends_at_the_timeout_and_a_frozen_server_is_replaced(toolbox):
    box = toolbox(mcp={"notes": NOTES})
    first = await said(box, "notes_pid")
    # Shortened only now, so that a busy machine has the time to start the server.
    settings = vars(box._settings.mcp["notes"])
    settings["timeout"] = 2
    assert "did not answer within 2 seconds" in (await use(box, "notes_stall")).error
    settings["timeout"] = 60
    assert await said(box, "notes_pid") == first
    psutil.Process(int(first)).suspend()
    settings["timeout"] = 2
    asyncio.get_running_loop().call_later(1, settings.update, {"timeout": 60})
    assert await said(box, "notes_pid") != first
    await until(lambda: gone(int(first)))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"command": "no-such-command-here"}, "was not found"),
        ({"command": sys.executable, "args": ["-c", "raise SystemExit('bad')"]}, "Run its command in a terminal"),
        ({"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"], "timeout": 0.3}, "0.3 seconds"),
        (NOTES | {"pass_env": ["NOTES_KEY"]}, "NOTES_KEY is not set"),
    ],
)
async def test_a_server_that_cannot_start_is_a_problem_line(toolbox, settings, cause):
    box = toolbox(mcp={"notes": settings})
    offer = await box.offer(["notes", "datetime"])
    assert [tool.name for tool in offer.tools] == ["datetime"]
    assert re.match(f"The MCP server notes cannot be used: .*{cause}", offer.problems[0])
    assert cause in (await use(box, "notes_lookup", topic="x")).error


async def test_closing_ends_a_server_that_is_still_starting(toolbox, tmp_path):
    program = "import os, time; open('started', 'w').write(str(os.getpid())); time.sleep(300)"
    box = toolbox(mcp={"notes": {"command": sys.executable, "args": ["-c", program]}})
    offering = asyncio.create_task(box.offer(["notes"]))
    await until(lambda: (tmp_path / "started").exists() and (tmp_path / "started").read_text())
    await box.close()
    assert "closed while it started" in (await offering).problems[0]
    assert gone(int((tmp_path / "started").read_text()))


async def test_streamable_http_with_a_token_survives_the_servers_restart(toolbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        notes = {"notes": {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", "token_env": "NOTES_TOKEN"}}
        box = toolbox({"NOTES_TOKEN": TOKEN}, mcp=notes)
        with served_over_http(listener):
            first = await said(box, "notes_pid")
            (problem,) = (await toolbox({"NOTES_TOKEN": "made-up-wrong-token"}, mcp=notes).offer(["notes"])).problems
            assert "refused access (401)" in problem
        with served_over_http(listener):
            assert await said(box, "notes_pid") != first
            await box.close()


async def test_an_address_that_is_no_mcp_server_is_a_problem_line(toolbox, outside):
    outside.pages["/mcp"] = Page("<p>Welcome</p>")
    (problem,) = (await toolbox(mcp={"notes": {"url": f"{outside.url}/mcp", "timeout": 20}}).offer(["notes"])).problems
    assert "answered 200, and not as Streamable HTTP does" in problem


HOLDER = """
import asyncio, pathlib, sys
from hemicycle.core.settings import ToolSettings
from hemicycle.core.call import ToolCall
from hemicycle.tools.toolbox import Toolbox

async def main():
    notes = {"command": sys.executable, "args": [sys.argv[1]], "env": {"NOTES_UNRULY": "1"}}
    box = Toolbox(ToolSettings(mcp={"notes": notes}), pathlib.Path.cwd(), {}.get)
    print((await box.call(ToolCall(name="notes_pid"))).documents[0].text, flush=True)
    sys.stdin.read()

asyncio.run(main())
"""


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "never closed"])
async def test_an_unruly_server_is_silent_and_ends_with_hemicycle(killed):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    holder = await asyncio.create_subprocess_exec(sys.executable, "-c", HOLDER, SCRIPT, **pipes)
    pid = int(await holder.stdout.readline())
    if killed:
        holder.kill()
    holder.stdin.close()
    assert await holder.communicate() == (b"", b"")
    await until(lambda: gone(pid))


@given(st.lists(st.text("ab_.é", max_size=4) | st.text(max_size=90) | st.just("search"), max_size=12))
def test_names_are_valid_unique_and_lead_back_to_their_server(tools):
    servers = ["a", "a_b", "a-b", "web", "x" * 32]
    names = [(name, server) for server in servers for name in public_names(server, tools, servers)]
    assert len(dict(names)) == len(servers) * len(set(tools))
    for name, server in names:
        assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name)
        assert (server_of(name, servers), name in BUILT_IN) == (server, False)


@pytest.mark.parametrize(
    ("value", "kind", "sent"),
    [("3", "integer", 3), ("True", "boolean", True), ("[1]", "array", [1]), ("a", "array", ["a"]), (3, "string", "3")],
)
def test_arguments_take_the_type_that_the_server_declares(value, kind, sent):
    assert _coerced(value, {"type": kind}) == sent
