"""A real server on a loopback port, in a thread or as a child process. Both use HEMICYCLE_HOME."""

import asyncio
import json
import os
import queue
import re
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager

import httpx2

from hemicycle.core.access import TokenRequest
from hemicycle.server.app import build_app
from hemicycle.server.host import Host
from hemicycle.server.listening import Server, listen, url_of
from hemicycle.store.tokens import digest

BOOTSTRAP_KEY = "made-up-bootstrap-key-0123456789"
PATIENCE = 60


class Served:
    """`url`, and `admin`, a raw admin key. Requests go as the admin unless `token` is another, or "" for none."""

    url = admin = None

    def __init__(self):
        self.http = httpx2.Client(trust_env=False, timeout=PATIENCE, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))

    def headers(self, token=None):
        token = self.admin if token is None else token
        return {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method, path, token=None, headers=None, **more):
        return self.http.request(method, self.url + path, headers=self.headers(token) | (headers or {}), **more)

    def get(self, path, token=None, **more):
        return self.request("GET", path, token, **more)

    def post(self, path, body=None, token=None, **more):
        return self.request("POST", path, token, json=body, **more)

    def token(self, name, permissions=("read", "write"), **more):
        """A new raw token. `permissions` is a list, or "read,write"."""
        reply = self.post("/admin/api/tokens", {"client_name": name, "permissions": permissions, **more})
        assert reply.status_code == 201, reply.text
        return reply.json()["raw_token"]

    def revoke(self, raw_token):
        assert self.request("DELETE", f"/admin/api/tokens/{digest(raw_token)[:8]}").status_code == 200

    def create(self, question="What is the capital of France?", token=None, **options):
        """Start a debate, and give its id."""
        reply = self.post("/api/v1/debates", {"question": question, **options}, token)
        assert reply.status_code == 200, reply.text
        return reply.json()["debate_id"]

    def paused(self, token=None):
        """The id of a debate that waits for an answer. It needs the `asking` fixture."""
        debate_id = self.create(token=token, ask_user=True)
        assert self.events(debate_id, token, until="debate_paused")[-1]["type"] == "debate_paused"
        return debate_id

    def finished(self, *question, token=None, **options):
        """The id of a debate that has ended."""
        debate_id = self.create(*question, token=token, **options)
        assert self.events(debate_id, token)[-1]["type"] == "debate_end"
        return debate_id

    @contextmanager
    def watching(self, debate_id, token=None, **query):
        """An iterator over the stream's events, which is already open."""
        url = f"{self.url}/api/v1/debates/{debate_id}/stream"
        with self.http.stream("GET", url, headers=self.headers(token), params=query) as reply:
            assert reply.status_code == 200, reply.read()
            yield map(json.loads, reply.iter_lines())

    def events(self, debate_id, token=None, until=None, **query):
        """The events up to the stream's end, or up to the first of the type `until`."""
        seen = []
        with self.watching(debate_id, token, **query) as events:
            for event in events:
                seen.append(event)
                if event["type"] == until:
                    break
        return seen


class InThread(Served):
    """Also gives `app`, `host`, `uvicorn`, and `call`, which runs a coroutine in the server's loop."""

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE)

    def start(self, port, host_options):
        listener, ready = listen("127.0.0.1", port), Future()
        self.url = url_of(listener)

        async def announce():
            admin = TokenRequest(client_name="admin", permissions=["admin"])
            ready.set_result((await self.host.tokens.create(admin)).raw_token)

        async def run():
            try:
                self._loop, self.host = asyncio.get_running_loop(), Host(**host_options)
                self.app = build_app(self.host)
                self.uvicorn = Server(self.app)
                await self.uvicorn.run_on(listener, announce)
            except BaseException as error:
                if ready.done():
                    raise
                ready.set_exception(error)

        self._thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        self._thread.start()
        self.admin = ready.result(PATIENCE)

    def stop(self):
        self.uvicorn.should_exit = True
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive(), "the server did not stop"


@contextmanager
def serving(port=0, **host_options):
    """The application under uvicorn, in a thread. `host_options` go to Host, as in scripted=[...]."""
    served = InThread()
    with served.http:
        served.start(port, host_options)
        try:
            yield served
        finally:
            served.stop()


class Child(Served):
    """`hemicycle serve`. After `kill` or `terminate`, `start` takes the same port. `output` is all that it printed."""

    def __init__(self, bootstrap_key, environment):
        super().__init__()
        self.admin, self.port, self.output, self.process = bootstrap_key, 0, "", None
        self._environment = {"HEMICYCLE_BOOTSTRAP_KEY": bootstrap_key or "", **environment}

    def start(self):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "hemicycle", "serve", "--port", str(self.port)],
            env=os.environ | self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        found = queue.Queue()
        self._reader = threading.Thread(target=self._read, args=(self.process.stdout, found), daemon=True)
        self._reader.start()
        self.url = found.get(timeout=PATIENCE)
        assert self.url, self.output
        self.port = int(self.url.rpartition(":")[2])
        self.admin = self.admin or re.search(r"hmc_\S+", self.output)[0]

    def kill(self):
        self.process.kill()
        return self._ended()

    def terminate(self):
        """Send SIGTERM, and give the exit status."""
        self.process.terminate()
        return self._ended()

    def restart(self):
        self.kill()
        self.start()

    def _ended(self):
        status = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return status

    def _read(self, lines, found):
        with lines:
            for line in lines:
                self.output += line
                if address := re.search(r"listening on (http://\S+)", line):
                    found.put(address[1])
        found.put(None)


@contextmanager
def serving_in_child(bootstrap_key=BOOTSTRAP_KEY, **environment):
    """With no `bootstrap_key`, `admin` is the token that the first start prints."""
    child = Child(bootstrap_key, environment)
    with child.http:
        try:
            child.start()
            yield child
        finally:
            if child.process:
                child.kill()


def until(condition, patience=PATIENCE):
    began = time.monotonic()
    while not condition():
        waited = time.monotonic() - began
        assert waited < patience, "it never came true"
        time.sleep(min(0.01 + waited / 20, 0.25))


def expire(bench, raw_token):
    change = "UPDATE tokens SET body = json_set(body, '$.expires_at', '2001-01-01T00:00:00Z') WHERE hash = ?"
    bench.sql(change, digest(raw_token))


def refused(reply, status, code, *words):
    body = reply.json()
    assert (reply.status_code, body["status"], body["code"]) == (status, "error", code), body
    assert all(word in body["message"] for word in words), body
    return True
