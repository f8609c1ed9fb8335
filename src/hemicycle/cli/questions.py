"""Puts a paused debate's questions to the user at the terminal."""

import asyncio
import signal
import sys
import textwrap
from shutil import get_terminal_size

from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.output import create_output

from hemicycle.cli.opening import AnyChamber, is_remote
from hemicycle.cli.streams import note
from hemicycle.core.data import now
from hemicycle.core.debate import Debate
from hemicycle.core.errors import InputError, StateError
from hemicycle.core.events import DebatePaused
from hemicycle.core.phrases import say
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert, inert_line


async def put_to_user(chamber: AnyChamber, debate: Debate, pause: DebatePaused) -> bool:
    """Have the user end a pause. False if they leave it for later, with Ctrl-D."""
    roster = Roster(debate.participants)
    for asked in debate.pending_questions:
        text = say("asks_you", debate.language, seat=roster.name(asked.asked_by), question=asked.question)
        for line in textwrap.wrap(inert_line(text), get_terminal_size().columns):
            note(line)
    while True:
        try:
            async with asyncio.timeout((pause.expires_at - now()).total_seconds() + 0.1):
                answer = await _read(say("your_answer", debate.language) + " ")
        except TimeoutError:
            # A server ends an expired pause by itself.
            return is_remote() or (await chamber.resume(debate.id)).status != "paused"
        except EOFError:
            return False
        try:
            await chamber.answer(debate.id, answer or None)
        except InputError as error:
            note(str(error))
            continue
        except StateError:
            # It may have been answered or cancelled from another terminal in the meantime.
            if (await chamber.get(debate.id)).status == "paused":
                raise
        return True


class _CtrlC(Exception):
    """A KeyboardInterrupt raised inside a task would stop the event loop before the Chamber is closed."""


async def _read(prompt: str) -> str:
    if sys.platform != "win32":
        import termios

        # A key pressed while the seats were speaking is no answer to a question not yet seen.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    session: PromptSession[str] = PromptSession(output=create_output(sys.stderr), interrupt_exception=_CtrlC)
    try:
        line = await session.prompt_async(prompt, handle_sigint=False)
    except _CtrlC:
        # As the signal would, had the terminal not been in raw mode.
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()
    # Where the terminal does not mark a paste, its other lines arrive as keys after the first Enter.
    rest = "".join(key.data for key in get_typeahead(session.input))
    return inert(f"{line}\n{rest}".replace("\r", "\n")).strip()
