"""Shows a debate while it runs."""

from typing import Self

from rich.console import Console, Group, RenderableType
from rich.text import Text

from hemicycle.cli.terminal.board import Board, Desk
from hemicycle.cli.terminal.layout import indented, stance
from hemicycle.cli.terminal.region import Region
from hemicycle.core import events as e
from hemicycle.core.fold import SEAT_DROPPED, participant
from hemicycle.core.text import one_line
from hemicycle.reports.roster import Roster, short_id
from hemicycle.reports.transcript import Speech, Stenographer
from hemicycle.reports.voice import Voice

_LONGEST_CHALLENGE = 220


class LiveView:
    """Streams the seats side by side on a terminal; elsewhere, prints a line for each notable event.

    The verdict, the warnings, pending questions and the final error are left to the caller.
    """

    def __init__(self, console: Console) -> None:
        self.wants_tokens = console.is_terminal and not console.is_dumb_terminal
        self._display = _Screen(console) if self.wants_tokens else _Log(console)
        self._last_seq = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._display.close()

    def show(self, event: e.Event) -> None:
        if not isinstance(event, e.Chunk) and event.seq:
            # After a resume, the stream starts again from the first event.
            if event.seq <= self._last_seq:
                return
            self._last_seq = event.seq
        self._display.show(event)


class _Log:
    def __init__(self, console: Console) -> None:
        self.console = console
        self.voice = Voice()
        self.roster = Roster([])
        self.stenographer = Stenographer(self.roster, self.voice)
        self.judge = ""
        self.judging = False
        self.stand_ins: set[str] = set()

    def close(self) -> None:
        """A log holds nothing back."""

    def show(self, event: e.Event) -> None:
        say = self.voice.say
        match event:
            case e.DebateStart():
                self._begin(event)
            case e.PhaseStart():
                self.judging = event.phase == "verdict"
                self.phase(event)
            case e.TurnEnd():
                self.turn(event, self.stenographer.speech(event))
            case e.StabilityMeasured():
                self.remark(self.voice.stability(event.score, event.threshold))
            case e.Chunk(role="judge"):
                self._hear(event.participant_id)
            case e.CallMade() if self.judging:
                self._hear(event.participant_id)
                if event.error:
                    self.remark(say("call_failed", cause=self.stenographer.cause(event.participant_id, event.error)))
            case e.DebateResumed():
                self.stand_ins.clear()
                self.remark(say("resumed"))

    def _begin(self, start: e.DebateStart) -> None:
        self.voice = Voice(start.language)
        self.roster = Roster(map(participant, start.participants))
        self.stenographer = Stenographer(self.roster, self.voice)
        self.judge = start.details.judge
        name = f"{self.voice.say('debate')} {short_id(start.debate_id)}"
        self.remark(self.voice.say("pair", name=name, value=self.roster.names(seat.id for seat in self.roster.seats)))

    def _hear(self, judge: str) -> None:
        """No event announces a stand-in: it is known by its first words, or by its first call."""
        if self.judge and judge != self.judge and judge not in self.stand_ins:
            self.stand_ins.add(judge)
            self.remark(self.voice.say("standing_in", judge=self.roster.name(judge)))

    def phase(self, event: e.PhaseStart) -> None:
        if self.judging and self.judge:
            self.remark(self.voice.say("judging", judge=self.roster.name(self.judge)))

    def turn(self, event: e.TurnEnd, speech: Speech) -> None:
        who = f"{self.voice.round_title(event.round)}, {speech.seat}"
        self.remark(self.voice.say("pair", name=who, value=speech.stance))

    def remark(self, line: str) -> None:
        self.console.print(Text(line), soft_wrap=True)


class _Screen(_Log):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.board = Board()
        self.region = Region(console, self.board)
        self.dropped: set[str | None] = set()
        self.unprinted: list[Speech] = []
        self.printed_title = ""
        self.gap_due = False

    def close(self) -> None:
        with self.region.lock:
            self.region.stop()
            self._print_turns()
            if self.gap_due:
                self.gap_due = False
                self.console.line()

    def show(self, event: e.Event) -> None:
        with self.region.lock:
            super().show(event)
            match event:
                case e.TurnStart():
                    self.board.desks[event.participant.id] = desk = self._new_desk(event.participant.id)
                    desk.since = event.timestamp
                    self.region.start()
                case e.Chunk():
                    self._write(event)
                case e.CallMade() if event.error and event.participant_id in self.board.desks:
                    self.board.desks[event.participant_id].note = self.voice.say("call_failed", cause=event.error)
                case e.WarningRaised() if event.code == SEAT_DROPPED:
                    self.dropped.add(event.participant_id)
                case e.DebatePaused() | e.DebateEnd():
                    self.close()

    def phase(self, event: e.PhaseStart) -> None:
        self._print_turns()
        self.board.voice = self.voice
        if self.judging:
            self.board.title = self.voice.say("verdict")
            self.board.desks = {self.judge: Desk(self.roster.name(self.judge), since=event.timestamp)}
        else:
            self.board.title = self.voice.round_title(event.round)
            seats = [seat.id for seat in self.roster.seats if seat.id not in self.dropped]
            self.board.desks = {seat: self._new_desk(seat) for seat in seats}
        self.region.start()

    def turn(self, event: e.TurnEnd, speech: Speech) -> None:
        self.board.desks.setdefault(event.participant_id, self._new_desk(event.participant_id)).speech = speech
        self.unprinted.append(speech)

    def remark(self, line: str) -> None:
        self._print_turns()
        self._print(indented(Text(line, "dim"), 2 if self.printed_title else 0))

    def _new_desk(self, seat: str) -> Desk:
        return Desk(self.roster.model(seat), self.roster.letter(seat), self.roster.place(seat))

    def _write(self, chunk: e.Chunk) -> None:
        if chunk.role == "judge" and chunk.participant_id not in self.board.desks:
            # Another model has taken over from a judge that failed.
            self.board.desks = {chunk.participant_id: Desk(self.roster.name(chunk.participant_id))}
        desk = self.board.desks.get(chunk.participant_id)
        if desk and not desk.speech:
            desk.write(chunk)
            self.region.start()

    def _print_turns(self) -> None:
        """Move finished turns from the board to the scrollback."""
        if not self.unprinted:
            return
        lines: list[RenderableType] = []
        if self.board.title != self.printed_title:
            self.printed_title = self.board.title
            lines += [Text(), Text(self.board.title, "bold")]
        for speech in sorted(self.unprinted, key=lambda speech: speech.place):
            lines.append(indented(stance(speech)))
            if speech.challenge:
                lines.append(indented(Text(one_line(speech.challenge, _LONGEST_CHALLENGE), "dim"), 4))
        self.unprinted = []
        self.board.desks = {seat: desk for seat, desk in self.board.desks.items() if not desk.speech}
        self._print(Group(*lines))

    def _print(self, block: RenderableType) -> None:
        self.gap_due = True
        self.console.print(block)
