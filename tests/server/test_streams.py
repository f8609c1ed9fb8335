import asyncio
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from hemicycle.core import wire
from hemicycle.core.events import PhaseStart
from hemicycle.server import debates
from tests.loopback.exchange import Act
from tests.server.harness import expire, refused, serving, until


def test_a_stream_replays_from_the_start_or_from_a_seq(served, bench):
    debate_id = served.create()
    live = served.events(debate_id)
    assert live == served.events(debate_id) == bench.events(debate_id)
    assert served.events(debate_id, after=5) == live[5:]
    assert served.events(debate_id, after=len(live)) == []
    assert served.get(f"/api/v1/debates/{debate_id}/stream").headers["content-type"] == "application/x-ndjson"
    assert refused(served.get(f"/api/v1/debates/{debate_id}/stream?after={10**30}"), 400, "input", "`after`")


def test_many_viewers_get_every_event_through_a_pause_and_chunks_if_they_ask(served, bench, asking):
    debate_id = served.paused()
    with ExitStack() as stack:
        viewers = [stack.enter_context(served.watching(debate_id, tokens=number % 2)) for number in range(20)]
        firsts = [next(viewer) for viewer in viewers]
        served.post(f"/api/v1/debates/{debate_id}/answer", {"answer": "In 1789"})
        seen = [[first, *viewer] for first, viewer in zip(firsts, viewers, strict=True)]
    for number, events in enumerate(seen):
        assert [event for event in events if "seq" in event] == bench.events(debate_id)
        assert {event["type"] for event in events if "seq" not in event} == ({"chunk"} if number % 2 else set())


def test_line_separators_in_a_text_split_no_event(served):
    question = "One\u2028two\x85three\rfour?"
    assert served.events(served.create(question))[0]["question"] == question


def test_silence_is_filled_with_pings(served, asking, monkeypatch):
    monkeypatch.setattr(wire, "PING_SECONDS", 0.05)
    debate_id = served.paused()
    with served.watching(debate_id, after=1000) as events:
        assert [next(events), next(events)] == [{"type": "ping"}] * 2


@pytest.mark.parametrize(("cause", "status"), [("revoked", 401), ("expired", 401), ("deleted", 404)])
def test_a_stream_ends_when_its_viewer_may_no_longer_see_it(served, bench, asking, cause, status):
    token = served.token("ada")
    debate_id = served.paused(token)
    with served.watching(debate_id, token) as events:
        next(events)
        if cause == "deleted":
            served.request("DELETE", f"/api/v1/debates/{debate_id}")
        else:
            served.revoke(token) if cause == "revoked" else expire(bench, token)
        assert "debate_end" not in [event["type"] for event in events]
    assert served.get(f"/api/v1/debates/{debate_id}/stream", token).status_code == status


def test_a_viewer_that_left_is_forgotten_and_the_debate_goes_on(served, server):
    server.script("j", Act(delay=600))
    debate_id, live = served.create(), served.host.resources.store.live
    with served.watching(debate_id, tokens=1) as events:
        next(events)
        assert live.wants_tokens(debate_id)
    until(lambda: not live.wants_tokens(debate_id))
    server.wait_for(5)
    assert served.get(f"/api/v1/debates/{debate_id}").json()["status"] == "running"


def test_a_stalled_viewer_holds_up_neither_the_debate_nor_other_viewers_nor_the_exit(bench, asking, caplog):
    with socket.socket() as stalled, serving() as served:
        # The question alone overflows what the two sockets and uvicorn hold between them.
        debate_id = served.create("Why? " + "€" * 49_000, ask_user=True)
        served.events(debate_id, until="debate_paused")
        served.uvicorn.servers[0].sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", int(served.url.rpartition(":")[2])))
        request = f"GET /api/v1/debates/{debate_id}/stream?tokens=1 HTTP/1.1\r\nHost: x\r\n"
        stalled.sendall(f"{request}Authorization: Bearer {served.admin}\r\n\r\n".encode())
        until(lambda: any(peer.flow.write_paused for peer in list(served.uvicorn.server_state.connections)))
        served.post(f"/api/v1/debates/{debate_id}/answer", {"answer": "In 1789"})
        assert served.events(debate_id)[-1]["status"] == "completed"
    assert caplog.text == ""


async def test_nothing_piles_up_for_a_viewer_that_reads_nothing_and_it_is_dropped(monkeypatch):
    monkeypatch.setattr(debates, "STALLED_SECONDS", 0.01)
    taken = []

    async def endless():
        try:
            while True:
                taken.append("event")
                yield PhaseStart(phase="debate")
        finally:
            taken.append("closed")

    async def never(*_):
        await asyncio.Event().wait()

    async def send(message):
        if message["type"] == "http.response.body":
            await never()

    state = SimpleNamespace(
        host=SimpleNamespace(token_watch=SimpleNamespace(until_refused=never)), closing=asyncio.Event()
    )
    await debates.EventStream(endless())({"app": SimpleNamespace(state=state), "headers": []}, never, send)
    assert taken == ["event", "closed"]
