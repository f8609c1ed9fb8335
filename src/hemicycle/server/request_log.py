"""The latest requests, in memory. It holds no query string, header or body."""

import re
from collections import deque

from hemicycle.core.access import Caller
from hemicycle.core.text import one_line
from hemicycle.core.wire import Reply

KEPT = 5000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_WORD = 15


class LoggedRequest(Reply):
    method: str
    path: str
    status: int
    duration_ms: float
    timestamp: float
    client_name: str | None
    """Null when no valid token came with it."""


class RequestLog:
    def __init__(self) -> None:
        self._requests: deque[LoggedRequest] = deque(maxlen=KEPT)

    def add(self, request: LoggedRequest) -> None:
        self._requests.append(request)

    def seen_by(self, caller: Caller, limit: int) -> list[LoggedRequest]:
        """The latest, oldest first."""
        everything = caller.may("admin")
        return [entry for entry in self._requests if everything or entry.client_name == caller.client_name][-limit:]


def without_secrets(path: str, credential: str | None) -> str:
    """Any long part but a debate's id is left out, since it may be a token pasted in the wrong place."""
    parts = (
        "…" if part == credential or (len(part) > _LONGEST_WORD and not _UUID.fullmatch(part)) else part
        for part in path.split("/")
    )
    return one_line("".join(filter(str.isprintable, "/".join(parts))), 200)
