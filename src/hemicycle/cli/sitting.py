"""Sees a debate through in the terminal: shows it live, puts its questions to the user, and prints how it ended."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from hemicycle.cli import status
from hemicycle.cli.opening import AnyChamber, connection_news, is_remote, with_chamber
from hemicycle.cli.streams import interactive, note, print_document, print_json, printing
from hemicycle.cli.terminal import consoles
from hemicycle.cli.terminal.live import LiveView
from hemicycle.cli.terminal.verdict import print_verdict
from hemicycle.core.data import now
from hemicycle.core.debate import Debate
from hemicycle.core.errors import NO_RESUME, MissingModelsError, NotFoundError, StateError, StorageError
from hemicycle.core.events import DebatePaused
from hemicycle.core.resuming import how_to_resume
from hemicycle.reports.roster import short_id
from hemicycle.reports.safe import inert_line
from hemicycle.reports.saving import check_folder, write_file
from hemicycle.reports.voice import Voice

Begin = Callable[[AnyChamber], Awaitable[Debate]]


def exit_status(debate: Debate, *, gate: bool = False) -> int:
    if gate and debate.status == "completed":
        # What was not graded opens no gate.
        action = debate.verdict.ruling.action if debate.verdict and debate.verdict.ruling else "blocked"
        return {"candidate": status.DONE, "needs_approval": status.NEEDS_APPROVAL}.get(action, status.BLOCKED)
    return {"completed": status.DONE, "paused": status.WAITING}.get(debate.status, status.FAILED)


def next_step(debate: Debate) -> str | None:
    name = short_id(debate.id)
    if "imported" in debate.metadata:
        return None
    if debate.status == "paused":
        return f'Answer with: hemicycle debate answer {name} "..." (or --skip)'
    if debate.status in ("error", "cancelled", "interrupted"):
        return how_to_resume(debate)
    return None


def note_that_it_goes_on(debate_id: str | None, opening: str = "") -> None:
    """Unlike a local one, a server's debate outlives the command."""
    if debate_id is None:
        note(f"{opening}If the server had the request, the debate goes on and may cost money: hemicycle debate list")
        return
    note(f"{opening}The debate goes on at the server, and may cost money.")
    note(f"Watch it with: hemicycle debate watch {short_id(debate_id)}")
    note(f"Stop it with:  hemicycle debate cancel {short_id(debate_id)}")


@dataclass
class Sitting:
    as_json: bool
    out: Path | None
    download_unasked: bool
    gate: bool = False
    debate_id: str | None = None
    waiting: Debate | None = None
    remote: bool = field(default_factory=is_remote)

    def hold(self, begin: Begin) -> int:
        """Run the debate that `begin` starts or restarts, and return the exit status."""
        if self.out:
            check_folder(self.out)
        try:
            try:
                debate = with_chamber(lambda chamber: self._attend(chamber, begin))
            except MissingModelsError as error:
                from hemicycle.cli.pulling import pull_models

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
        return exit_status(debate, gate=self.gate)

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
            note(Voice.of(debate).expected_cost(debate.expected))
        for warning in debate.warnings:
            note(f"Warning: {warning.message}")
        note_that_it_goes_on(debate.id)
        return status.DONE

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
        since = _after_last_turn(debate) if self.remote else began
        with LiveView(consoles.err(), since) as view, connection_news(view.remark):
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
        from hemicycle.cli.questions import put_to_user

        self.waiting = debate
        goes_on = await put_to_user(chamber, debate, pause)
        self.waiting = None
        return goes_on

    def _report(self, debate: Debate) -> None:
        if self.as_json:
            print_json(debate)
        elif debate.status in ("completed", "paused"):
            if sys.stdout.isatty():
                note("")
            with printing():
                print_verdict(consoles.out(), debate)
        if self.out:
            _write_reports(debate, self.out)
        if NO_RESUME in (debate.error or ""):
            note(f"Error: {debate.error}")
        elif step := next_step(debate):
            stopped = f"Error: {debate.error}" if debate.error else f"The debate is {debate.status}."
            note(step if debate.status == "paused" else f"{stopped} {step}")


def _after_last_turn(debate: Debate) -> datetime | None:
    """Where what is new begins, by the server's clock, which may not agree with ours."""
    turns = [*debate.opening_turns, *(turn for held in debate.rounds for turn in held.turns)]
    return max(turn.timestamp for turn in turns) + timedelta(microseconds=1) if turns else None


def _write_reports(debate: Debate, folder: Path) -> None:
    from hemicycle.reports.as_json import to_json
    from hemicycle.reports.markdown import to_markdown

    write_file(folder / f"{debate.id}.json", to_json(debate))
    write_file(folder / f"{debate.id}.md", to_markdown(debate))
    note(f"Wrote {folder / debate.id}.json and .md")
