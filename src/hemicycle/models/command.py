"""A model that is a local program: it reads the prompt on standard input, and prints its reply."""

import asyncio
import json
import os
import re
import signal
import tempfile
from contextlib import suppress
from typing import Any

import psutil

from hemicycle.core.call import Call, Cause, Conversation, Failure, Reply, Tokens
from hemicycle.core.processes import kept
from hemicycle.core.text import one_line, storable
from hemicycle.models.keys import program_of
from hemicycle.models.request import without_tools
from hemicycle.models.route import MOST_BYTES, Endpoint, ReplyTooLargeError, Silence, unless_silent
from hemicycle.rules.money import prompt_tokens, tokens_in, usual_tokens

_NO_TOOL = ("agent_message", "reasoning", "todo_list", "error")
_SHOWN_CHARACTERS = 300

# No key is among them. With ANTHROPIC_API_KEY, for one, Claude Code would bill the API in place of the user's plan.
_INHERITED = re.compile(
    r"PATH|PATHEXT|HOME|USER|USERNAME|USERPROFILE|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|TEMP|TMP|XDG_\w+|DBUS_SESSION_BUS_ADDRESS"
    r"|APPDATA|LOCALAPPDATA|SYSTEMROOT|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|HEMICYCLE_LOOPBACK_ONLY",
    re.IGNORECASE,
)
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TAGS = {"system": "system_instructions", "user": "user_message", "assistant": "your_earlier_reply"}
_KEPT_OF_ERRORS = 4000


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


async def send(route: Endpoint, call: Call) -> Reply | Failure:
    messages, silence = without_tools(call.messages), None

    def failure(cause: Cause, what: str, remedy: str, tokens: Tokens | None = None) -> Failure:
        message = f"{route.spec.id}: its command {one_line(route.hide(what), 400).rstrip('.')}. {remedy}"
        return Failure(cause=cause, message=message, tokens=tokens or Tokens())

    try:
        with tempfile.TemporaryDirectory(prefix="hemicycle-", ignore_cleanup_errors=True) as folder:
            async with unless_silent(route.spec.timeout) as silence:
                status, printed, errors = await _run(route, folder, _as_one_text(messages), silence)
        text, tokens = read_output(route.entry.prints or "text", printed, status, route.hide(errors))
    except TimeoutError:
        return failure("timeout", f"timed out ({silence})", "Raise its `timeout` in the settings.", usual_tokens(call))
    except ReplyTooLargeError as error:
        return failure("unreadable", f"printed too much ({error})", "Check what it prints.", usual_tokens(call))
    except (CommandError, OSError) as error:
        return failure("rejected", f"failed: {error}", "Try it in a terminal, with a prompt on its standard input.")
    guess = Tokens(input=prompt_tokens(messages), output=tokens_in(text), estimated=True)
    return Reply(text=storable(text), tokens=tokens or guess)


def _as_one_text(messages: Conversation) -> str:
    """The last message stands bare, as the one to answer."""
    *earlier, last = messages
    told = (f"<{_TAGS[message.role]}>\n{message.text}\n</{_TAGS[message.role]}>" for message in earlier)
    return "\n\n".join([*told, last.text])


async def _run(route: Endpoint, folder: str, prompt: str, silence: Silence) -> tuple[int, str, str]:
    entry, pipe = route.entry, asyncio.subprocess.PIPE
    env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    env |= {"NO_COLOR": "1", "PYTHONUTF8": "1", **entry.env}
    env |= {name: route.keys.key(name) or "" for name in entry.pass_env}
    line = kept([program_of(entry, route.keys) or entry.command_line[0], *entry.command_line[1:]])
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(
            *line, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
        )
    )
    try:
        # Cancelled here, asyncio would kill the keeper alone, and leave the program running.
        process = await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError):
            await _end(await starting)
        raise
    assert process.stdin and process.stdout and process.stderr  # noqa: PT018
    errors = asyncio.create_task(_tail(process.stderr))
    try:
        # Nothing waits for the write, since a program may print before it has read everything, or never read.
        process.stdin.write(prompt.encode(errors="replace"))
        process.stdin.close()
        printed = bytearray()
        while chunk := await process.stdout.read(65536):
            silence.broken()
            printed += chunk
            if len(printed) > MOST_BYTES:
                raise ReplyTooLargeError(MOST_BYTES)
        return await process.wait(), _text(printed), _text(await errors)
    finally:
        errors.cancel()
        await _end(process)


async def _end(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None and process.stdout:
        _kill(process.pid)
        # Its pipes close only once they have been read to their end.
        with suppress(TimeoutError, RuntimeError):
            await asyncio.wait_for(asyncio.gather(_tail(process.stdout), process.wait()), 2)


async def _tail(stream: asyncio.StreamReader) -> bytes:
    """A spinner writes here for ever, so it does not break the silence."""
    tail = b""
    while chunk := await stream.read(65536):
        tail = (tail + chunk)[-_KEPT_OF_ERRORS:]
    return tail


def _text(printed: bytes | bytearray) -> str:
    return _TERMINAL_CODES.sub("", printed.decode(errors="replace"))


def _kill(pid: int) -> None:
    """Its whole group, and the children that have left it."""
    family = []
    with suppress(psutil.Error):
        family = [leader := psutil.Process(pid), *leader.children(recursive=True)]
    if os.name == "posix":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for member in family[os.name == "posix" :]:
        with suppress(psutil.Error):
            member.kill()
