"""What only a Client meets: addresses, tokens, a bad network, and servers that are newer or are none."""

import asyncio
import json
import os
import socket
from pathlib import Path

import pytest

import hemicycle
from hemicycle import AccessError, Attachment, Client, InputError, LimitError, ScriptedModel, ServerError, SettingsError
from hemicycle.client import connection, uploads
from hemicycle.reports.markdown import to_markdown
from tests.client.front import reply
from tests.documents.samples import pdf
from tests.loopback.exchange import Act, card
from tests.loopback.outside import Page, html
from tests.workbench import QUESTION, warning

SECRET = "made-up-token-0123456789"


def test_an_address_never_comes_from_the_working_folder(monkeypatch):
    Path(".env").write_text("HEMICYCLE_URL=http://127.0.0.1:1\nADVICEROOM_URL=http://127.0.0.1:1\n")
    with pytest.raises(SettingsError, match="Set HEMICYCLE_URL"):
        Client()
    monkeypatch.setenv("ADVICEROOM_URL", "http://127.0.0.1:2/admin/")
    assert Client().url == "http://127.0.0.1:2"
    monkeypatch.setenv("HEMICYCLE_URL", "http://127.0.0.1:3/debates")
    assert repr(Client(token=SECRET)) == "Client('http://127.0.0.1:3/debates')"


@pytest.mark.parametrize(
    ("url", "token", "words"),
    [
        (SECRET, None, "address cannot be used"),
        (f"http://ada:{SECRET}@127.0.0.1", None, "no password"),
        ("http://127.0.0.1:port", None, "address cannot be used"),
        ("https://debates.invalid", None, "HEMICYCLE_LOOPBACK_ONLY"),
        ("http://127.0.0.1:1", f"{SECRET}’", "Copy it again"),
        ("http://127.0.0.1:1", f"{SECRET}\nmore", "Copy it again"),
    ],
)
def test_unusable_settings_are_refused_without_being_quoted(url, token, words):
    with pytest.raises(SettingsError, match=words) as raised:
        Client(url, token)
    assert SECRET not in str(raised.value)


async def test_advicerooms_token_goes_only_to_advicerooms_address(served, monkeypatch):
    monkeypatch.setenv("ADVICEROOM_TOKEN", os.environ["HEMICYCLE_TOKEN"])
    monkeypatch.delenv("HEMICYCLE_TOKEN")
    monkeypatch.setenv("ADVICEROOM_URL", f"{served.url}/")
    async with Client() as client:
        assert (await client.whoami()).client_name == "ada"
    monkeypatch.setenv("ADVICEROOM_URL", f"{served.url}0")
    async with Client() as client:
        with pytest.raises(AccessError, match="A token is needed"):
            await client.whoami()


async def test_what_is_no_server_gets_a_clear_error_without_the_token(front):
    answers = {
        "not a Hemicycle server": reply(200, "<html>Welcome</html>", "text/html"),
        "is not a Hemicycle": reply(404, {"detail": "Not Found"}),
        "redirect": reply(302, Location=f"{front.url}/login?{SECRET}"),
        "502 Bad Gateway": reply(502, f"<html>{SECRET}</html>", "text/html"),
        "403 Forbidden.*proxy": reply(403, "<html>Blocked</html>", "text/html"),
        r"Bad \[token\]": reply(500, {"status": "error", "message": f"Bad {SECRET}\x1b[2J"}),
    }
    for words, front.usual in answers.items():
        async with Client(front.url, SECRET) as client:
            for step in (client.health(), client.create(QUESTION), anext(client.watch("abc"))):
                with pytest.raises(ServerError, match=words) as raised:
                    await step
                assert SECRET not in str(raised.value)
                assert str(raised.value).isprintable()


async def test_a_server_that_was_never_there_is_not_waited_for():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with Client(f"http://127.0.0.1:{closed.getsockname()[1]}") as client:
            for step in (client.create(QUESTION), client.wait("abc"), anext(client.watch("abc"))):
                with pytest.raises(ServerError, match="cannot be reached"):
                    await step


async def test_a_create_whose_reply_is_lost_is_paid_for_once(front, server):
    front.faults = [lambda seen: "cut", reply(502, "<html>Bad Gateway</html>", "text/html"), lambda seen: "cut"]
    async with Client(front.url) as client:
        debate = await client.wait((await client.create(QUESTION)).id)
        assert (await client.list()).total == 1
    assert sum(request.startswith(b"POST") for request in front.requests) == 4
    assert debate.usage.calls == len(server.requests)


async def test_a_change_whose_reply_is_lost_is_not_sent_again(front, served):
    front.faults = [lambda seen: "cut"]
    async with Client(front.url, served.admin) as client:
        with pytest.raises(ServerError, match="may have been carried out"):
            await client.create_token("bob")
        assert [token.client_name for token in await client.list_tokens()].count("bob") == 1


@pytest.mark.parametrize("fault", ["cut", "mute"])
async def test_a_stream_that_breaks_or_falls_silent_goes_on_where_it_stopped(front, served, monkeypatch, fault):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.5)
    stored = served.events(debate_id := served.create(token=os.environ["HEMICYCLE_TOKEN"]))
    front.faults = [lambda seen: fault if len(seen) > 3500 else None] * 2
    async with Client(front.url) as client:
        assert [event.seq async for event in client.watch(debate_id)] == [event["seq"] for event in stored]
    assert len(front.requests) >= 3


async def test_a_server_that_stays_away_is_given_up_after_the_stated_time(front, served, server, monkeypatch):
    monkeypatch.setattr(connection, "RECONNECT_SECONDS", 0.3)
    server.script("a", Act(delay=60))
    debate_id = served.create(token=os.environ["HEMICYCLE_TOKEN"])
    front.faults, front.usual = [lambda seen: "cut" if b"turn_start" in seen else None], reply(503, "", "text/html")
    async with Client(front.url) as client:
        with pytest.raises(ServerError, match=rf"within 0.3 seconds.*watch\('{debate_id[:8]}"):
            await client.wait(debate_id)


async def test_a_short_retry_after_is_waited_for_and_a_long_one_is_not(front):
    slow_down = {"status": "error", "code": "limit", "message": "Too many requests."}
    front.faults = [reply(429, slow_down, Retry_After=3600), reply(429, slow_down, Retry_After=0)]
    async with Client(front.url) as client:
        with pytest.raises(LimitError, match="Too many"):
            await client.whoami()
        assert (await client.whoami()).client_name == "ada"


async def test_a_newer_server_is_understood_as_far_as_it_can_be(front, served):
    events = served.events(debate_id := served.create())
    debate = served.get(f"/api/v1/debates/{debate_id}").json()
    debate |= {"protocol": "duel", "details": {"protocol": "duel"}, "phase": "salute", "stop_reason": "touch", "new": 1}
    debate["verdict"]["type"] = debate["opening_turns"][0]["phase"] = debate["request"]["length"] = "novel"
    events[1] |= {"phase": "salute", "new": 1}
    events[2] = {"type": "applause", "seq": 3}
    events[-1]["status"] = "archived"
    front.faults = [
        reply(200, debate),
        reply(200, "".join(json.dumps(event) + "\n" for event in events), "application/x-ndjson"),
        reply(409, {"status": "error", "code": "archived", "message": "It is archived."}),
    ]
    async with Client(front.url) as client:
        read = await client.get(debate_id)
        seen = [event.seq async for event in client.watch(debate_id)]
        with pytest.raises(hemicycle.StateError, match="archived"):
            await client.cancel(debate_id)
    assert (read.protocol, "phase salute" in warning(read, "newer_server")) == ("duel", True)
    assert read.verdict.answer in to_markdown(read)
    assert seen == [1, 2, *range(4, len(events) + 1)]


async def test_tokens_are_made_and_revoked_and_a_revocation_ends_a_wait(served, server):
    server.script("a", Act(delay=60))
    async with Client(token=served.admin) as admin:
        made = await admin.create_token("bob", monthly_budget_usd=5, expires_in_days=0)
        assert made.raw_token not in repr(made)
        async with Client(token=made.raw_token) as bob:
            assert {model.id for model in await bob.models() if model.ready} >= {"a", "b"}
            with pytest.raises(AccessError, match="`admin` permission"):
                await bob.list_tokens()
            waiting = asyncio.create_task(bob.wait((await bob.create(QUESTION)).id))
            with pytest.raises(InputError, match="token's hash"):
                await admin.revoke_token(made.raw_token)
            await admin.revoke_token(made.hash_prefix)
            with pytest.raises(AccessError, match="revoked"):
                await waiting


async def test_a_url_is_fetched_on_the_callers_side(served, outside):
    (served.callers_home / "hemicycle.toml").write_text(outside.settings())
    outside.pages = {
        "/lease": html("Lease", "The tenant may not sublet the flat."),
        "/get.php": Page(pdf(["First page.", "Second page."]), "application/pdf"),
    }
    urls = [outside.url + path for path in outside.pages]
    async with Client() as client:
        sources = (await client.estimate(QUESTION, file=urls)).sources
        with pytest.raises(InputError, match=r"Could not fetch.*404"):
            await client.estimate(QUESTION, file=f"{outside.url}/gone")
    assert [(source.address, source.pages) for source in sources] == [(urls[0], None), (urls[1], 2)]


async def test_a_large_folder_and_a_pipe_reach_the_server_whole(served, server, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for number in range(30):
        (folder / f"{number}.md").write_text(f"Remark number {number}.")
    (folder / "lease.pdf").write_bytes(pdf(["One.", "Two."]))
    reading, writing = os.pipe()
    os.write(writing, b"A piped remark.")
    os.close(writing)
    async with Client() as client:
        debate = await client.wait((await client.create(QUESTION, file=[folder, f"/dev/fd/{reading}"])).id)
    os.close(reading)
    assert (len(debate.sources), debate.sources[-1].title) == (32, "piped input")
    assert [source.pages for source in debate.sources if source.title == "lease.pdf"] == [2]
    assert all(text in server.requests[0].text for text in ["A piped remark.", *(f"number {n}." for n in range(30))])


async def test_files_larger_than_a_request_are_sent_as_their_text(served):
    padded = [Attachment(f"{name}.pdf", pdf([name]) + b"\n%" + b" " * 16_000_000) for name in ("one", "two")]
    async with Client() as client:
        assert [source.pages for source in (await client.estimate(QUESTION, file=padded)).sources] == [1, 1]


async def test_what_a_server_cannot_take_is_refused_before_it_is_sent(front, monkeypatch):
    monkeypatch.setattr(uploads, "_ROOM", 100)
    async with Client(front.url) as client:
        with pytest.raises(InputError, match="limit is 40 MB"):
            await client.create(QUESTION, file=Attachment("a.txt", "word " * 100))
        with pytest.raises(InputError, match="model a exists only in this program"):
            await client.create(QUESTION, models=[ScriptedModel("a"), "b"])
    assert front.requests == []


def test_ask_uses_the_server_unless_a_home_is_given(served, bench, server):
    server.by_round("a", Act(), card("Paris", question_for_user="When?"), Act())
    remote = hemicycle.ask(QUESTION, on_question=lambda asked: "Now.")
    assert (remote.owner, remote.user_answers[0].answer) == ("ada", "Now.")
    assert list(served.callers_home.iterdir()) == []
    assert hemicycle.ask(QUESTION, home=bench.home).owner is None
