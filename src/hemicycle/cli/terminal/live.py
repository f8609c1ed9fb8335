"""A running debate on a terminal: a board for those who write, and above it what has been said."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from hemicycle.cli.terminal.layout import Region, indented, seat_colour, stance
from hemicycle.cli.terminal.log import Log
from hemicycle.core import events as e
from hemicycle.core.blocks import ShownTurn
from hemicycle.core.data import now
from hemicycle.core.events import Chunk
from hemicycle.core.fold import SEAT_DROPPED
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert, inert_line, one_line

_NARROWEST_COLUMN = 22
_GAP = 3
_MOST_LINES = 14
_HEAD_LINES = 2
_CUT_STEP = 500
_BAR_WIDTH = 24

_LONGEST_CHALLENGE = 220


@dataclass
class Desk:
    """One speaker in the current round."""

    name: str
    letter: str = ""
    place: int | None = None
    since: datetime | None = None
    """None until the turn starts."""
    text: str = ""
    text_offset: int = 0
    note: str = ""
    speech: ShownTurn | None = None
    played_by: str = ""
    """The model, when the desk bears the name of a role."""

    def write(self, chunk: Chunk) -> None:
        kept = chunk.offset - self.text_offset
        if not 0 <= kept <= len(self.text):
            # A late viewer never saw what came before.
            self.text_offset, kept = chunk.offset, 0
        self.text = self.text[:kept] + chunk.content
        self.since = self.since or now()
        self.note = ""


@dataclass
class Board:
    """Desks side by side, or stacked when the screen is narrow. Never taller than the screen."""

    locale: Locale = field(default_factory=Locale)
    title: str = ""
    printed_title: str = ""
    """The last title in the scrollback, which the board need not repeat."""
    desks: dict[tuple[str, str], Desk] = field(default_factory=dict)
    """By participant and turn."""
    progress: tuple[int, int] | None = None
    """While attachments are read: the sections done, and their number once it is known."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        room = max(1, console.height - 2)
        if not self.desks and self.progress is None:
            return
        lines = [Text()] if self.title == self.printed_title else [Text(), Text(self.title, "bold")]
        if self.progress is not None:
            lines.append(self._bar(console, *self.progress))
        if self.desks:
            lines += self._desks(console, options.max_width, room - len(lines))
        for line in lines[-room:]:
            line.truncate(options.max_width, overflow="ellipsis")
            yield line

    def _bar(self, console: Console, done: int, total: int) -> Text:
        line = Text(_spinner(console, now().timestamp()), "dim")
        if not total:
            return line
        filled = _BAR_WIDTH * min(done, total) // total
        count = self.locale.say("sections_read", done=self.locale.number(done), total=self.locale.number(total))
        return Text.assemble(line, " ", count, "  ", ("━" * filled, "cyan"), ("·" * (_BAR_WIDTH - filled), "dim"))

    def _desks(self, console: Console, width: int, room: int) -> list[Text]:
        desks = list(self.desks.values())
        column = (width - _GAP * (len(desks) - 1)) // len(desks)
        if column < _NARROWEST_COLUMN:
            height = min(room, 2 * _MOST_LINES) // len(desks) - 1
            return [line for desk in desks for line in self._stacked(console, desk, width, height)]
        height = min(room - _HEAD_LINES, _MOST_LINES)
        columns = [
            [_name(desk, column), self._state(console, desk), *_tail(console, desk, column, height)] for desk in desks
        ]
        return [
            Text(" " * _GAP).join(_cell(lines, row, column) for lines in columns)
            for row in range(max(map(len, columns)))
        ]

    def _stacked(self, console: Console, desk: Desk, width: int, height: int) -> list[Text]:
        head = Text.assemble(_name(desk, width // 2), "  ", self._state(console, desk))
        return [head, *(Text.assemble("  ", line) for line in _tail(console, desk, width - 2, height))]

    def _state(self, console: Console, desk: Desk) -> Text:
        if desk.speech:
            return Text(desk.speech.answer, "bold") if desk.speech.answer else Text(self.locale.say("no_turn"), "red")
        if desk.since is None:
            return Text(self.locale.say("waiting"), "dim")
        seconds = max(0.0, (now() - desk.since).total_seconds())
        doing = self.locale.say("writing" if desk.text else "thinking")
        model = f", {desk.played_by}" if desk.played_by else ""
        return Text(f"{_spinner(console, seconds)} {doing}, {int(seconds)} s{model}", "dim")


def _spinner(console: Console, seconds: float) -> str:
    frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if console.encoding.startswith("utf") else "-\\|/"
    return frames[int(seconds * 6) % len(frames)]


def _name(desk: Desk, width: int) -> Text:
    """A long name is cut, its letter never."""
    letter = f" ({desk.letter})" if desk.letter else ""
    name = Text(desk.name, "bold" if desk.place is None else seat_colour(desk.place))
    name.truncate(max(1, width - len(letter)), overflow="ellipsis")
    return name.append(letter)


def _tail(console: Console, desk: Desk, width: int, height: int) -> list[Text]:
    if height < 1 or width < 1:
        return []
    text = desk.note or desk.text
    if desk.speech:
        text = desk.speech.error or desk.speech.analysis or desk.speech.thesis
    # Only the end is wrapped, to spare the processor. The cut moves by steps so that lines do not shift at each frame.
    cut = max(0, len(text) - width * height) // _CUT_STEP * _CUT_STEP
    paragraphs = [line for line in inert(text[cut:]).expandtabs(2).split("\n") if line.strip()]
    shown = Text("\n".join(paragraphs[-height:]), "dim" if desk.speech or desk.note else "")
    return list(shown.wrap(console, width, overflow="fold"))[-height:] if paragraphs else []


def _cell(lines: list[Text], row: int, width: int) -> Text:
    cell = lines[row] if row < len(lines) else Text()
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell


class Screen(Log):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.board = Board()
        self.region = Region(console, self.board)
        self.dropped: set[str | None] = set()
        self.unprinted: list[ShownTurn] = []
        self.gap_due = False

    def close(self) -> None:
        with self.region.lock:
            self.region.stop()
            self._print_turns()
            self._print_progress()
            if self.gap_due and not self.muted:
                self.gap_due = False
                self.console.line()

    def unmute(self) -> None:
        with self.region.lock:
            self._print_turns()
            self.board.printed_title = ""
            super().unmute()

    def resume(self, event: e.DebateResumed) -> None:
        super().resume(event)
        for desk in self.board.desks.values():
            # Its call is made afresh, and no new start of turn says so.
            desk.since, desk.text, desk.text_offset, desk.note = desk.since and event.timestamp, "", 0, ""
        if self.board.desks or self.board.progress:
            self._draw()

    def show(self, event: e.Event) -> None:
        with self.region.lock:
            super().show(event)
            match event:
                case e.TurnStart():
                    self._seat(event)
                case e.Chunk():
                    self._write(event)
                case e.CallMade() if event.error:
                    self._note_failure(event)
                case e.WarningRaised() if event.code == SEAT_DROPPED:
                    self.dropped.add(event.participant_id)
                case e.DebatePaused() | e.DebateEnd():
                    self.close()

    def phase(self, event: e.PhaseStart) -> None:
        self._print_turns()
        self._print_progress()
        super().phase(event)
        self.board.locale, self.board.title, self.board.desks = self.locale, self.title, {}
        if self.judging:
            self.board.desks = {self._key(self.judge): Desk(self._judges_name(self.judge), since=event.timestamp)}
        elif event.phase == "reading":
            self.board.progress = (0, 0)
        elif self.roster.seated and event.phase != "verdict":
            seats = [seat.id for seat in self.roster.seats if seat.id not in self.dropped]
            self.board.desks = {self._key(seat): self._new_desk(seat) for seat in seats}
        if self.judging and self.roster.presiding and self.judge:
            self.step(self.locale.say("judging", judge=self.roster.name(self.judge)))
        self._draw()

    def announce(self) -> None:
        """The board's title does that."""

    def progress(self, done: int, total: int) -> None:
        self.board.progress = (done, total)
        self._draw()

    def turn(self, event: e.TurnEnd, speech: ShownTurn) -> None:
        key = self._key(event.participant_id, event.turn)
        if not speech.stance:
            self.board.desks.pop(key, None)
            return
        self.board.desks.setdefault(key, self._new_desk(event.participant_id)).speech = speech
        self.unprinted.append(speech)
        if speech.error and self.roster.has_role(event.participant_id):
            # A stand-in may follow, and needs the desk.
            self._print_turns()

    def step(self, line: str, who: str = "", alarming: bool = False) -> None:
        text = self.locale.say("pair", name=who, value=line) if who else line
        self._print(Group(*self._heading(), indented(Text(text, "red" if alarming else "dim"))))

    def remark(self, line: str) -> None:
        self._print_turns()
        self._print(indented(Text(line, "dim"), 2 if self.board.printed_title else 0))

    def _key(self, participant_id: str, turn: str = "") -> tuple[str, str]:
        """A seat has one desk, which waits for its turn. A role has one for each turn."""
        return participant_id, turn if self.roster.has_role(participant_id) else ""

    def _new_desk(self, seat: str) -> Desk:
        return Desk(self.roster.title(seat), self.roster.letter(seat), self.roster.place(seat))

    def _judges_name(self, model: str) -> str:
        role = self.roster.presiding
        return f"{self.roster.name(role)}, {self.roster.model(model)}" if role else self.roster.name(model)

    def _seat(self, start: e.TurnStart) -> None:
        who = start.participant
        self.board.desks[self._key(who.id, start.turn)] = desk = self._new_desk(who.id)
        desk.since = start.timestamp
        desk.played_by = inert_line(who.display_name) if self.roster.has_role(who.id) else ""
        self._draw()

    def _note_failure(self, call: e.CallMade) -> None:
        if self.judging and self.roster.presiding:
            # Its chunks name only the role, so there is no telling yet which model writes next.
            desk = Desk(self.roster.name(self.roster.presiding), since=call.timestamp)
            self.board.desks = {self._key(self.judge): desk}
        own = [desk for (who, _), desk in self.board.desks.items() if who == call.participant_id]
        # A call does not name its turn, so of a role's several desks none can be blamed.
        if len(own) == 1:
            own[0].note = self.locale.say("call_failed", cause=call.error)

    def _write(self, chunk: e.Chunk) -> None:
        key = self._key(chunk.participant_id, chunk.turn)
        if self.judging and self.roster.presiding:
            key = self._key(self.judge)
        elif chunk.role == "judge" and key not in self.board.desks:
            # Another model has taken over from a judge that failed.
            self.board.desks = {key: Desk(self.roster.name(chunk.participant_id))}
        desk = self.board.desks.get(key)
        if desk and not desk.speech:
            desk.write(chunk)
            self._draw()

    def _heading(self) -> list[RenderableType]:
        """The phase's title, if the scrollback does not have it yet."""
        if self.board.title == self.board.printed_title:
            return []
        self.board.printed_title = self.board.title
        return [Text(), Text(self.board.title, "bold")]

    def _print_progress(self) -> None:
        progress, self.board.progress = self.board.progress, None
        if progress and progress[0]:
            self.step(self.sections(*progress))

    def _print_turns(self) -> None:
        """Move finished turns from the board to the scrollback."""
        if not self.unprinted:
            return
        lines = self._heading()
        for speech in sorted(self.unprinted, key=lambda speech: speech.place):
            lines.append(indented(stance(speech, with_model=not self.roster.seated)))
            if speech.challenge:
                lines.append(indented(Text(one_line(speech.challenge, _LONGEST_CHALLENGE), "dim"), 4))
        self.unprinted = []
        self.board.desks = {key: desk for key, desk in self.board.desks.items() if not desk.speech}
        self._print(Group(*lines))

    def _print(self, block: RenderableType) -> None:
        if not self.muted:
            self.gap_due = True
            self.console.print(block)

    def _draw(self) -> None:
        if not self.muted:
            self.region.start()


class LiveView:
    """Streams the seats side by side on a terminal; elsewhere, prints a line for each notable event.

    The verdict, the warnings, pending questions and the final error are left to the caller.
    What happened before `since` is not shown again: the line that tells of the resume counts it.
    """

    def __init__(self, console: Console, since: datetime | None = None) -> None:
        self.wants_tokens = console.is_terminal and not console.is_dumb_terminal
        self._display = Screen(console) if self.wants_tokens else Log(console)
        self._console = console
        self._last_seq = 0
        self._since = since

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._display.close()

    def remark(self, line: str) -> None:
        """A line that is no event. It is printed through the console, so that the live region makes room for it."""
        with self._display.region.lock if isinstance(self._display, Screen) else nullcontext():
            self._console.print(Text(inert_line(line), "yellow"), soft_wrap=True)

    def show(self, event: e.Event) -> None:
        if not isinstance(event, e.Chunk) and event.seq:
            # After a resume, the stream starts again from the first event.
            if event.seq <= self._last_seq:
                return
            self._last_seq = event.seq
        if self._since and not isinstance(event, e.DebateStart):
            if isinstance(event, e.Chunk) or event.timestamp >= self._since:
                self._since = None
                self._display.unmute()
            else:
                self._display.mute()
        self._display.show(event)
