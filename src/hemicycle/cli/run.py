"""Sees a debate through in the terminal: shows it live, puts its questions to the user, and prints how it ended."""

import asyncio
import os
import signal
import sys
import textwrap
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from shutil import get_terminal_size

from hemicycle.cli import streams
from hemicycle.cli.opening import AnyChamber, is_remote, progress_notes, with_chamber
from hemicycle.cli.streams import interactive, message_of, note, print_document, print_json, printing, without_commands
from hemicycle.core.blocks import Roster, short_id
from hemicycle.core.data import now
from hemicycle.core.debate import Debate
from hemicycle.core.details import ReviewDetails
from hemicycle.core.errors import InputError, MissingModelsError, NotFoundError, StateError, StorageError
from hemicycle.core.events import DebatePaused
from hemicycle.core.findings import Severity
from hemicycle.core.locale import Locale, say
from hemicycle.core.text import inert, inert_line, one_line
from hemicycle.reports.saving import check_folder, write_file

_LIMITS = {"budget": " --budget USD", "deadline": " --deadline SECONDS"}

Begin = Callable[[AnyChamber], Awaitable[Debate]]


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
            note(message_of(error))
            continue
        except StateError:
            # It may have been answered or cancelled from another terminal in the meantime.
            if (await chamber.get(debate.id)).status == "paused":
                raise
        return True


class _CtrlC(Exception):
    """A KeyboardInterrupt raised inside a task would stop the event loop before the Chamber is closed."""


async def _read(prompt: str) -> str:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.input.typeahead import get_typeahead
    from prompt_toolkit.output import create_output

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


def exit_status(debate: Debate, *, gate: bool = False, fail_on: Severity | None = None) -> int:
    if (gate or fail_on) and debate.status == "completed":
        # What was not graded, or is no review, opens no gate.
        action = debate.verdict.ruling.action if debate.verdict and debate.verdict.ruling and gate else "blocked"
        if fail_on and debate.verdict and isinstance(debate.details, ReviewDetails):
            from hemicycle.protocols.review import count

            action = count.gate(debate.verdict.findings, debate.details, fail_on)
        return {"candidate": streams.DONE, "needs_approval": streams.NEEDS_APPROVAL}.get(action, streams.BLOCKED)
    return {"completed": streams.DONE, "paused": streams.WAITING}.get(debate.status, streams.FAILED)


def next_step(debate: Debate) -> str | None:
    name = short_id(debate.id)
    if debate.imported:
        return None
    if debate.status == "paused":
        return f'Answer with: hemicycle debate answer {name} "..." (or --skip)'
    if not debate.resumable:
        return None
    if any(warning.code == "scripted" for warning in debate.warnings):
        return f'Its models are scripted. In a Chamber(scripted=[...]), await resume("{name}") and then wait("{name}").'
    raised = _LIMITS.get(debate.remedy.option or "", "") if debate.remedy else ""
    return f"Go on with: hemicycle debate resume {name}{raised}"


def note_that_it_goes_on(debate_id: str | None, opening: str = "") -> None:
    """Unlike a local one, a server's debate outlives the command."""
    if debate_id is None:
        note(f"{opening}If the server had the request, the debate goes on and may cost money: hemicycle debate list")
        return
    note(f"{opening}The debate goes on at the server, and may cost money.")
    note(f"Watch it with: hemicycle debate watch {short_id(debate_id)}")
    note(f"Stop it with:  hemicycle debate cancel {short_id(debate_id)}")


@dataclass
class TerminalRun:
    as_json: bool
    out: Path | None
    download_unasked: bool
    gate: bool = False
    fail_on: Severity | None = None
    form: str | None = None
    """The format of an export, which goes to `output`; or else takes the place of the verdict on standard output."""
    output: Path | None = None
    then: Callable[[Debate], None] | None = None
    """What else is done with a verdict."""
    report_only: bool = False
    debate_id: str | None = None
    waiting: Debate | None = None
    remote: bool = field(default_factory=is_remote)

    def hold(self, begin: Begin) -> int:
        """Run the debate that `begin` starts or restarts, and return the exit status."""
        if self.out:
            check_folder(self.out)
        if self._writes_a_file and self.output and not self.output.exists():
            check_folder(self.output.parent)
        try:
            try:
                debate = with_chamber(lambda chamber: self._attend(chamber, begin))
            except MissingModelsError as error:
                from hemicycle.cli.terminal.progress import pull_models

                pull_models(error.models, ask_first=not self.download_unasked)
                debate = with_chamber(lambda chamber: self._attend(chamber, begin))
            self._report(debate)
        except KeyboardInterrupt:
            self._note_interruption()
            raise
        except NotFoundError:
            if self.debate_id:
                raise StateError(f"Debate {short_id(self.debate_id)} was deleted while it ran.") from None
            raise
        except StorageError as error:
            if self.debate_id:
                error.add_note(f"The debate is kept: hemicycle debate resume {short_id(self.debate_id)}")
            raise
        return exit_status(debate, gate=self.gate, fail_on=self.fail_on)

    def detach(self, begin: Begin) -> int:
        """Start a debate on the server, and print its id."""
        try:
            debate = with_chamber(begin)
        except KeyboardInterrupt:
            self._note_interruption()
            raise
        if self.as_json:
            print_json(debate)
        else:
            print_document(f"{inert_line(debate.id)}\n")
        if debate.expected:
            note(Locale.of(debate).expected_cost(debate.expected))
        for warning in debate.warnings:
            note(f"Warning: {warning.message}")
        note_that_it_goes_on(debate.id)
        return streams.DONE

    @property
    def _writes_a_file(self) -> bool:
        return self.output is not None and str(self.output) != "-"

    def _note_interruption(self) -> None:
        if self.waiting:
            note(f"Interrupted. {next_step(self.waiting)}")
            if self.remote:
                note("Unanswered, it goes on at the server when the question expires, and may cost money.")
                note(f"Stop it with: hemicycle debate cancel {short_id(self.waiting.id)}")
        elif self.remote:
            note_that_it_goes_on(self.debate_id, "Interrupted. ")
        else:
            kept = f" Go on with: hemicycle debate resume {short_id(self.debate_id)}" if self.debate_id else ""
            note(f"Interrupted.{kept}")

    async def _attend(self, chamber: AnyChamber, begin: Begin) -> Debate:
        began = now()
        debate = await begin(chamber)
        self.debate_id = debate.id
        if debate.status == "completed":
            return debate
        # Only now, so that a server's models are at work while the display loads.
        from hemicycle.cli.terminal import layout
        from hemicycle.cli.terminal.live import LiveView

        if isinstance(debate.details, ReviewDetails):
            titles = [source.title for source in debate.sources if source.kind == "attachment"]
            note(Locale.of(debate).say("review_reviewing", names=one_line(", ".join(titles), 200)))
        since = _after_last_turn(debate) if self.remote else began
        with LiveView(layout.err(), since) as view, progress_notes(view.remark):
            async with aclosing(chamber.watch(debate.id, tokens=view.wants_tokens)) as events:
                async for event in events:
                    view.show(event)
                    if isinstance(event, DebatePaused) and not await self._get_past(chamber, debate.id, event):
                        break
        return await chamber.get(debate.id)

    async def _get_past(self, chamber: AnyChamber, debate_id: str, pause: DebatePaused) -> bool:
        """Whether the debate goes on after this pause, which may be one of long ago that is only being replayed."""
        debate = await chamber.get(debate_id)
        if not any(asked.expires_at == pause.expires_at for asked in debate.pending_questions):
            return True
        if not interactive():
            return False

        self.waiting = debate
        goes_on = await put_to_user(chamber, debate, pause)
        self.waiting = None
        return goes_on

    def _report(self, debate: Debate) -> None:
        if self.as_json:
            print_json(debate)
        elif debate.status in ("completed", "paused") and (self._writes_a_file or not self.form):
            from hemicycle.cli.terminal import layout
            from hemicycle.cli.terminal.verdict import print_verdict

            if sys.stdout.isatty():
                note("")
            with printing():
                print_verdict(layout.out(), debate)
        if self.out:
            _write_reports(debate, self.out)
        if self.form and debate.verdict:
            write_export(debate, self.form, self.output, report_only=self.report_only)
        if self.then and debate.verdict:
            self.then(debate)
        if debate.remedy and not debate.remedy.resumable:
            note(f"Error: {debate.error}")
        elif step := next_step(debate):
            stopped = f"Error: {debate.error}" if debate.error else f"The debate is {debate.status}."
            note(step if debate.status == "paused" else f"{stopped} {step}")


def _after_last_turn(debate: Debate) -> datetime | None:
    """Where what is new begins, by the server's clock, which may not agree with ours."""
    turns = debate.turns
    return max(turn.timestamp for turn in turns) + timedelta(microseconds=1) if turns else None


def write_export(debate: Debate, form: str, output: Path | None, *, report_only: bool) -> None:
    from hemicycle.reports.exports import EXPORTS

    text = EXPORTS[form].write(debate, report_only=report_only)
    if output is None or str(output) == "-":
        print_document(without_commands(text) if os.environ.get("GITHUB_ACTIONS") and isinstance(text, str) else text)
    else:
        write_file(output, text)
        note(f"Wrote {output}")


def _write_reports(debate: Debate, folder: Path) -> None:
    from hemicycle.reports.markdown import to_markdown
    from hemicycle.reports.saving import to_json

    write_file(folder / f"{debate.id}.json", to_json(debate))
    write_file(folder / f"{debate.id}.md", to_markdown(debate))
    note(f"Wrote {folder / debate.id}.json and .md")
