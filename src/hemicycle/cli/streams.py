"""What a command gives back: results on standard output or in files, all else on standard error, and its status."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from hemicycle.core import limits
from hemicycle.core.errors import Action, HemicycleError, InputError, Option, StorageError, worded
from hemicycle.core.text import decode, decoded, inert_line

if TYPE_CHECKING:
    from pydantic import BaseModel

    from hemicycle.core.source import Attachment

DONE = 0
FAILED = 1
BAD_INPUT = 2
WAITING = 3
NEEDS_APPROVAL = 10
BLOCKED = 11
INTERRUPTED = 130
BROKEN_PIPE = 141

_SHORT_FLAGS = {"file": "-f", "models": "-m", "protocol": "-p"}
_COMMAND = re.compile(r"^[^\S\n]*::(?=[^\n]*::)|##\[", re.MULTILINE)
PIPED_NAME = "piped input"
_NOTHING_PIPED = 'Standard input is empty. Check the command that feeds it, or leave out the final "-".'


def without_commands(text: str) -> str:
    """GitHub Actions obeys a line of its log that starts with ::name, or that holds ##[name]."""
    return _COMMAND.sub(lambda found: f"{found[0][:-1]} {found[0][-1]}", text)


def note(line: str) -> None:
    """One line on standard error, never wrapped, so that a command in it can be copied."""
    with suppress(OSError):
        print(without_commands(inert_line(line)), file=sys.stderr, flush=True)


def print_json(data: "BaseModel | dict[str, object]", *, indent: int | None = 2) -> None:
    from hemicycle.reports.saving import to_json

    # Escaped JSON reads the same in every code page.
    print_document(to_json(data, indent=indent, ascii_only=codecs.lookup(sys.stdout.encoding).name != "utf-8"))


def print_document(text: str | bytes) -> None:
    """UTF-8 whatever the console's code page, since this output is mostly redirected to a file."""
    with printing():
        sys.stdout.flush()
        sys.stdout.buffer.write(text if isinstance(text, bytes) else text.encode(errors="replace"))


@contextmanager
def printing() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write the output ({error.strerror}). Free some space, or send it elsewhere."
        ) from None


def text_from(words: tuple[str, ...], what: str, limit: int) -> str:
    """A command's words as one text. A "-" at their end stands for standard input."""
    if words[-1:] == ("-",):
        piped = _piped_text(what, limit)
        if words[:-1] and not piped.strip():
            raise InputError(_NOTHING_PIPED)
        return "\n\n".join(filter(None, [" ".join(words[:-1]), piped]))
    # Reading it unasked would swallow the rest of the list in `while read q; do hemicycle ask "$q"; done`.
    if words and text_is_piped():
        note('Standard input is ignored. To use it, end the command with "-".')
    return " ".join(words)


def text_is_piped() -> bool:
    if sys.platform == "win32" or not sys.stdin or sys.stdin.isatty():
        return False
    import fcntl
    import termios

    try:
        return any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    except (OSError, ValueError):
        return False


def piped_attachment() -> "Attachment":
    """Standard input as an attachment. UTF-8 text is taken as it is, and anything else is read as a file would be."""
    from hemicycle.core.source import Attachment

    raw = sys.stdin.buffer.read(limits.ATTACHMENT_BYTES + 1) if sys.stdin else b""
    text = _as_text(raw) if len(raw) <= limits.ATTACHMENT_BYTES else None
    if text is not None and not text.strip():
        raise InputError(_NOTHING_PIPED)
    as_a_file = (
        text is None or text.startswith("{\\rtf") or not (raw.isascii() or decoded(raw)[1].lower().startswith("utf"))
    )
    return Attachment(PIPED_NAME, raw if as_a_file or text is None else text)


def _piped_text(what: str, limit: int) -> str:
    """Stops reading as soon as it is past the limit."""
    most = 4 * limit + 4
    raw = sys.stdin.buffer.read(most + 1) if sys.stdin else b""
    if len(raw) > most:
        raise InputError(f"{what} is over {most:,} bytes long and the limit is {limit:,} characters. Shorten it.")
    if (text := _as_text(raw)) is None:
        raise InputError(
            f"{what} on standard input is not text. Attach a file with -f, or save it as plain text in UTF-8."
        )
    return text


def _as_text(raw: bytes) -> str | None:
    text = decode(raw)
    if "\x00" in text or text.startswith("%PDF-"):
        return None
    # Colours, as from `git diff --color`, are no part of the text.
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", text)


def interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def confirm(question: str) -> None:
    if not click.confirm(question, default=False, err=True):
        raise InputError("Nothing was sent.")


def confirm_spending(expected: float, budget: float) -> None:
    note(f"This is expected to cost about ${expected:,.2f}, which is over your spending limit.")
    confirm(f"Go ahead, and stop at ${budget:,.2f}?")


def on_the_command_line(term: Option | Action) -> str:
    if isinstance(term, Action):
        words = "models" if term.name == "models" else f"debate {term.name} {term.debate_id[:8]}".strip()
        return f"`hemicycle {words}`"
    name = term.name.replace("_", "-")
    flag = _SHORT_FLAGS.get(term.name, f"--no-{name}" if term.value is False else f"--{name}")
    if term.value is None or isinstance(term.value, bool):
        return flag
    return f"{flag} {term.value:g}" if isinstance(term.value, float) else f"{flag} {term.value}"


def message_of(error: HemicycleError) -> str:
    return worded(error, on_the_command_line)
