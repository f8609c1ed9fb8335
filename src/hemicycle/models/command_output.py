"""Reads what a command printed: its reply as it is, or inside the JSON of Claude Code or Codex."""

import json
from contextlib import suppress
from typing import Any

from hemicycle.core.call import Tokens

_NO_TOOL = ("agent_message", "reasoning", "todo_list", "error")
_SHOWN_CHARACTERS = 300


class CommandError(Exception):
    """The program says that it failed, or did what a seat must not."""


def read_output(prints: str, printed: str, status: int, errors: str) -> tuple[str, Tokens | None]:
    """The reply, and what it used if the program says."""
    reader = {"claude-json": _claude, "codex-json": _codex}.get(prints)
    found: tuple[str, Tokens | None] | None = None if reader else (printed, None)
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        found = reader(printed) if reader else found
    last_words = (errors.strip() or printed.strip())[-_SHOWN_CHARACTERS:] or "it printed nothing"
    if status or not printed.strip():
        raise CommandError(f"exit status {status} ({last_words})")
    if found is None:
        raise CommandError(f'its output is not what `prints = "{prints}"` expects ({last_words})')
    return found


def _claude(printed: str) -> tuple[str, Tokens | None]:
    whole = json.loads(printed)
    # With --verbose it prints every message, and the result last.
    result = whole[-1] if isinstance(whole, list) else whole
    if result.get("is_error") or result.get("subtype", "success") != "success":
        raise CommandError(result.get("result") or "; ".join(map(str, result.get("errors") or [result.get("subtype")])))
    text = json.dumps(result["structured_output"]) if result.get("structured_output") else str(result["result"])
    usage = result.get("usage") or {}
    cached, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    return text, _tokens(usage, uncounted=cached + written, cached=cached, cache_written=written)


def _codex(printed: str) -> tuple[str, Tokens | None]:
    events = [json.loads(line) for line in printed.split("\n") if line.startswith("{")]
    items = [event["item"] for event in events if "item" in event]
    if tool := next((item["type"] for item in items if item["type"] not in _NO_TOOL), None):
        raise CommandError(f"it used a tool ({tool}), so its reply is dropped. Turn its tools off")
    # It also reports errors that it gets over, such as a lost connection.
    ends = [event for event in events if event["type"] in ("turn.completed", "turn.failed", "error")]
    if ends[-1]["type"] != "turn.completed":
        raise CommandError(ends[-1].get("error", ends[-1])["message"])
    usage = ends[-1].get("usage") or {}
    said = [item["text"] for item in items if item["type"] == "agent_message"]
    return str(said[-1]), _tokens(usage, uncounted=0, cached=usage.get("cached_input_tokens") or 0)


def _tokens(usage: dict[str, Any], *, uncounted: int, **more: Any) -> Tokens | None:
    read, written = usage.get("input_tokens"), usage.get("output_tokens")
    known = isinstance(read, int) and isinstance(written, int) and min(read, written, *more.values()) >= 0
    return Tokens(input=(read or 0) + uncounted, output=written or 0, **more) if known else None
