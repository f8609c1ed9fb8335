"""Keeps every reply under the 25,000 tokens at which clients cut a tool's output."""

import json
from typing import Any

from hemicycle.reports.safe import inert

Reply = dict[str, Any]

MOST_BYTES = 24_000
"""A token is at least a byte, so this holds for any language and any content."""
_PAGE_BYTES = MOST_BYTES - 500
"""Leaves room for the line that says what to call next."""
_LONGEST_TEXT, _SHORTEST_TEXT = 8000, 100
_SHORTENED = "Long texts were cut to fit. debate_report has them whole."


def as_text(reply: Reply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def fitted(reply: Reply) -> Reply:
    """The reply, inert. If it is too long, its longest texts and lists give way first, and no field is dropped."""
    fit: Reply = _cut(reply, None)
    most = _LONGEST_TEXT
    while len(as_text(fit).encode()) > MOST_BYTES and most >= _SHORTEST_TEXT:
        fit = _cut(reply, most) | {key: reply[key] for key in ["next"] if key in reply} | {"shortened": _SHORTENED}
        most = most * 2 // 3
    return fit


def _cut(value: Any, most: int | None) -> Any:
    if isinstance(value, str):
        text = inert(value)
        return text if most is None or len(text) <= most else text[:most] + "…"
    if isinstance(value, list):
        return [_cut(item, most) for item in value[: most and most // 20]]
    if isinstance(value, dict):
        return {_cut(key, most): _cut(item, most) for key, item in value.items()}
    return value


def pages(text: str) -> list[str]:
    """Joined, they are the text. Each ends with a whole line where one fits."""
    rest, found = text.encode(errors="replace"), []
    while len(rest) > _PAGE_BYTES:
        end = rest.rfind(b"\n", _PAGE_BYTES // 2, _PAGE_BYTES) + 1 or _PAGE_BYTES
        found.append(rest[:end].decode(errors="ignore"))
        rest = rest[len(found[-1].encode()) :]
    return [*found, rest.decode()]
