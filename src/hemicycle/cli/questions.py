"""Puts a paused debate's questions to the user at the terminal."""

import asyncio
import sys
import threading
from concurrent.futures import Future

from hemicycle.chamber import Chamber
from hemicycle.cli.streams import interactive, note
from hemicycle.core.data import now
from hemicycle.core.errors import HemicycleError, InputError
from hemicycle.core.events import DebatePaused
from hemicycle.core.phrases import say
from hemicycle.reports.roster import Roster


async def get_past(chamber: Chamber, debate_id: str, pause: DebatePaused) -> bool:
    """Have the user end a pause. False if there is nobody to ask."""
    debate = await chamber.get(debate_id)
    if not any(asked.expires_at == pause.expires_at for asked in debate.pending_questions):
        return True
    if not interactive():
        return False
    roster = Roster(debate.participants)
    for asked in debate.pending_questions:
        note(say("asks_you", debate.language, seat=roster.name(asked.asked_by), question=asked.question))
    while True:
        print(say("your_answer", debate.language), end=" ", file=sys.stderr, flush=True)
        try:
            line = await asyncio.wait_for(
                asyncio.wrap_future(_next_line()), (pause.expires_at - now()).total_seconds() + 0.1
            )
        except TimeoutError:
            note("")
            return (await chamber.resume(debate_id)).status != "paused"
        if not line:
            note("")
            return False
        try:
            await chamber.answer(debate_id, line.strip() or None)
            return True
        except InputError as error:
            note(str(error))
        except HemicycleError:
            # Answered or cancelled from another terminal in the meantime.
            if (await chamber.get(debate_id)).status == "paused":
                raise
            return True


_reading: Future[str] | None = None


def _next_line() -> Future[str]:
    """A read cannot be cancelled, so it runs on a daemon thread, and one left over by a time-out is used again."""
    global _reading
    if _reading is None or _reading.done():
        line: Future[str] = Future()
        _reading = line
        line.set_running_or_notify_cancel()
        threading.Thread(target=lambda: line.set_result(_read_line()), daemon=True).start()
    return _reading


def _read_line() -> str:
    # Unbuffered: a daemon thread that holds the lock of sys.stdin aborts the interpreter at exit.
    try:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
            return terminal.readline().decode(sys.stdin.encoding, errors="replace")
    except OSError:
        return ""
