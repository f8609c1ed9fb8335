"""What one owner can make the server hold."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from hemicycle.core.errors import LimitError
from hemicycle.core.settings import ServerSettings
from hemicycle.documents import attachments
from hemicycle.server.limits import Bodies
from tests.server.harness import serving
from tests.workbench import QUESTION


def test_a_stalled_body_is_timed_out(bench):
    bench.configure("[server]\nbody_seconds = 1\n")
    with serving() as served, closing(HTTPConnection(served.url.removeprefix("http://"), timeout=30)) as connection:
        headers = {"Authorization": f"Bearer {served.token('ann')}", "Content-Length": "1000000"}
        connection.request("POST", "/api/v1/debates", b'{"question": "', headers)
        assert connection.getresponse().status == 408


class Writer:
    def __init__(self, name):
        self.client_name = name

    def require(self, permission):
        assert permission == "write"


async def test_large_bodies_wait_for_room_by_owner_and_in_all():
    bodies, read = Bodies(ServerSettings(body_megabytes=1, body_seconds=1)), []

    async def send(owner, held):
        async def receive():
            read.append(owner)
            return {"type": "http.request", "body": b" " * 1_000_000}

        scope = {"method": "POST", "path": "/mcp", "headers": [(b"content-length", b"1000000")]}
        await bodies.read(scope, receive, Writer(owner), held)

    with ExitStack() as held, ExitStack() as anns:
        await send("ann", anns)
        with pytest.raises(LimitError):
            await send("ann", held)
        for owner in ("bob", "cy", "di"):
            await send(owner, held)
        waiting = asyncio.create_task(send("ed", held))
        await asyncio.sleep(0)
        assert read == ["ann", "bob", "cy", "di"]
        anns.close()
        await waiting
    assert read[-1] == "ed"


@pytest.mark.parametrize(("owners", "most"), [("aaaaaa", 1), ("abcdef", 2)])
def test_attachments_are_read_in_turn(served, monkeypatch, owners, most):
    read_string, reading, seen = attachments.read_string, set(), []

    def slowly(*given):
        reading.add(threading.get_ident())
        time.sleep(0.1)
        seen.append(len(reading))
        reading.remove(threading.get_ident())
        return read_string(*given)

    monkeypatch.setattr(attachments, "read_string", slowly)
    body = {"question": QUESTION, "attachments": [{"name": "a.txt", "text": "Words."}]}
    with ThreadPoolExecutor(6) as pool:
        tokens = [served.token(owner) for owner in owners]
        replies = list(pool.map(lambda token: served.post("/api/v1/debates/estimate", body, token), tokens))
    assert ({reply.status_code for reply in replies}, max(seen) <= most) == ({200}, True)
