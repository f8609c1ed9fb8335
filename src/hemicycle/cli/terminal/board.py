"""The part of the screen where models are seen writing."""

from dataclasses import dataclass, field
from datetime import datetime

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from hemicycle.cli.terminal.layout import seat_colour
from hemicycle.core.data import now
from hemicycle.core.events import Chunk
from hemicycle.reports.safe import inert
from hemicycle.reports.transcript import Speech
from hemicycle.reports.voice import Voice

_NARROWEST_COLUMN = 22
_GAP = 3
_MOST_LINES = 14
_HEAD_LINES = 2
_CUT_STEP = 500
_BAR_WIDTH = 24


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
    speech: Speech | None = None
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

    voice: Voice = field(default_factory=Voice)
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
        count = self.voice.say("sections_read", done=self.voice.number(done), total=self.voice.number(total))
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
            return Text(desk.speech.answer, "bold") if desk.speech.answer else Text(self.voice.say("no_turn"), "red")
        if desk.since is None:
            return Text(self.voice.say("waiting"), "dim")
        seconds = max(0.0, (now() - desk.since).total_seconds())
        doing = self.voice.say("writing" if desk.text else "thinking")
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
