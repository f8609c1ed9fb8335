"""A model hub on loopback that can refuse, cut, stall and damage downloads."""

import hashlib
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass(frozen=True)
class Download:
    name: str
    start: int
    authorization: str | None


class FakeHub(ThreadingHTTPServer):
    """Like the real hub, it redirects weights to storage. Faults are set by repository or file name."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.storage_url = f"http://127.0.0.1:{self.server_port}"
        self.repositories: dict[str, dict[str, bytes]] = {}
        self.statuses: dict[str, int] = {}
        self.cut_after: dict[str, int] = {}
        self.damaged: set[str] = set()
        self.stalled: set[str] = set()
        self.honours_ranges = True
        self.captive_portal = False
        self.stalling = threading.Event()
        self.released = threading.Event()
        self.downloads: list[Download] = []
        self.authorizations: list[str | None] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: FakeHub

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        hub, path = self.server, unquote(self.path)
        address = path.removeprefix("/api/models").removeprefix("/storage").removeprefix("/")
        repository, _, name = address.partition("/resolve/main/")
        files = hub.repositories.get(repository)
        hub.authorizations.append(self.headers["Authorization"])
        if hub.captive_portal:
            self._reply(200, b"<html>Sign in to the Wi-Fi</html>")
        elif status := hub.statuses.get(name) or hub.statuses.get(repository):
            self._reply(status)
        elif files is None or (name and name not in files):
            self._reply(404)
        elif not name:
            self._reply(200, json.dumps({"siblings": [{"rfilename": file} for file in files]}).encode())
        elif path.startswith("/storage/"):
            self._send_weights(name, files[name])
        elif name.endswith((".safetensors", ".gguf")):
            linked = {"X-Linked-Size": len(files[name]), "X-Linked-ETag": hashlib.sha256(files[name]).hexdigest()}
            self._reply(302, headers={"Location": f"{hub.storage_url}/storage{self.path}", **linked})
        else:
            self._reply(200, files[name])

    do_HEAD = do_GET

    def _send_weights(self, name: str, content: bytes) -> None:
        hub = self.server
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-")) if hub.honours_ranges else 0
        hub.downloads.append(Download(name, start, self.headers["Authorization"]))
        body = (content[:-1] + bytes([content[-1] ^ 1]) if name in hub.damaged else content)[start:]
        self._reply(206 if start else 200, headers={"Content-Length": len(body)})
        with suppress(ConnectionError):
            if name in hub.stalled:
                self.wfile.write(body[:1000])
                body = body[1000:]
                hub.stalling.set()
                hub.released.wait(60)
            self.wfile.write(body[: hub.cut_after.get(name)])

    def _reply(self, status: int, body: bytes = b"", headers: dict[str, object] | None = None) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
