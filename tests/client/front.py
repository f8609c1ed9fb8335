"""A loopback proxy in front of a server, which breaks connections and answers in its place."""

import json
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


def reply(status, body="", kind="application/json", **headers):
    raw = (body if isinstance(body, str) else json.dumps(body)).encode()
    more = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {len(raw)}\r\nConnection: close\r\n{more}"
    return head.encode() + b"\r\n" + raw


class Front:
    """`faults` has one item for each connection to come: a whole reply, or a function that is given the server's reply
    so far and returns "cut" or "mute" once the connection should break or fall silent. `usual` follows them.
    """

    def __init__(self, target):
        self.faults, self.usual, self.requests = [], None, []
        self._target = ("127.0.0.1", urlsplit(target).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _drop(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                fault = self.faults.pop(0) if self.faults else self.usual
                threading.Thread(target=self._serve, args=(near, fault), daemon=True).start()

    def _serve(self, near, fault):
        with suppress(OSError), near:
            if isinstance(fault, bytes):
                self.requests.append(near.recv(1 << 16))
                near.sendall(fault)
                while near.recv(1 << 16):
                    continue
                return
            with socket.create_connection(self._target) as far:
                threading.Thread(target=self._upward, args=(near, far), daemon=True).start()
                self._downward(near, far, fault or (lambda seen: None))
                _drop(near)

    def _upward(self, near, far):
        with suppress(OSError):
            while block := near.recv(1 << 16):
                self.requests.append(block)
                far.sendall(block)
        _drop(far)

    def _downward(self, near, far, fault):
        seen = b""
        while block := far.recv(200):
            seen += block
            if (verdict := fault(seen)) == "cut":
                return
            if verdict != "mute":
                near.sendall(block)


def _drop(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
