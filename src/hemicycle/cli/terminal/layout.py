"""The pieces that the terminal's displays are built from."""

import re
import sys
import threading
import unicodedata
from collections.abc import Iterable
from typing import IO, TextIO, cast

from rich import _wrap
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from hemicycle.cli.streams import without_commands
from hemicycle.core.blocks import ShownTurn
from hemicycle.reports import prose

_LOOKALIKES = {
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”«»", '"'),
    **dict.fromkeys("‐‑–—−─━•·", "-"),
    **dict.fromkeys("│┃▌", "|"),
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    "→": "->",
    "…": "...",
    "≈": "~",
    "×": "x",
    "œ": "oe",
    "Œ": "OE",
    "€": "EUR",
}

_SEAT_COLOURS = ("cyan", "magenta", "green", "blue", "yellow")
LONGEST_LINE = 100
_LABEL_WIDTH = 11

# Rich breaks lines at no-break spaces, which strands French punctuation, and has no setting for what a word is.
_wrap.re_word = re.compile(r"\s*(?:« | »|[\S\u00a0\u202f])+\s*")

_SECONDS_BETWEEN_FRAMES = 1 / 6


def out() -> Console:
    return _console(sys.stdout, stderr=False)


def err() -> Console:
    return _console(sys.stderr, stderr=True)


def _console(stream: TextIO, stderr: bool) -> Console:
    return Console(
        file=cast(IO[str], _Stream(stream)),
        stderr=stderr,
        # Left to itself, Rich writes escape codes into a pipe when FORCE_COLOR is set.
        force_terminal=stream.isatty(),
        markup=False,
        emoji=False,
        highlight=False,
    )


class _Stream:
    """Drops the padding that Rich leaves at the end of lines, and replaces what the encoding lacks."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.encoding = getattr(stream, "encoding", None) or "utf-8"
        self.flush, self.isatty, self.fileno = stream.flush, stream.isatty, stream.fileno
        self._terminal = stream.isatty()

    def write(self, text: str) -> int:
        *lines, rest = text.split("\n")
        trimmed = without_commands("\n".join([*(line.rstrip(" ") for line in lines), rest]))
        self._stream.write(trimmed if self._encodable(trimmed) else "".join(map(self._stand_in, trimmed)))
        return len(text)

    def _encodable(self, text: str) -> bool:
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return True

    def _stand_in(self, character: str) -> str:
        if self._encodable(character):
            return character
        width = cell_len(character)
        # Only letters lose their marks: "≠" would become "=".
        bare = unicodedata.normalize("NFD", character)[0] if character.isalpha() else character
        text = _LOOKALIKES.get(character) or (bare if self._encodable(bare) else "?" * width)
        if not self._terminal or len(text) == width:
            return text
        # A line that grew after its layout would wrap, and a live region would no longer erase itself.
        return {"→": ">", "…": "."}.get(character, "?" * width)


def seat_colour(place: int) -> str:
    return _SEAT_COLOURS[place % len(_SEAT_COLOURS)]


def print_blocks(console: Console, blocks: Iterable[RenderableType]) -> None:
    """Print with a blank line between blocks, at a width that is easy to read."""
    for rank, block in enumerate(blocks):
        if rank:
            console.line()
        console.print(block, width=min(console.width, LONGEST_LINE))


def labelled(rows: Iterable[tuple[RenderableType, RenderableType]], width: int | None = None, gap: int = 2) -> Table:
    """Labels on the left, and text that wraps under itself on the right."""
    grid = Table.grid(Column(overflow="fold"), Column(overflow="fold", ratio=1), padding=(0, gap, 0, 0), expand=True)
    grid.columns[0].width = width
    for row in rows:
        grid.add_row(*row)
    return grid


def bullets(lines: Iterable[str], style: str = "", markdown: bool = False) -> Table:
    return labelled(((Text("-", style), TerminalMarkdown(line) if markdown else Text(line)) for line in lines), gap=1)


def indented(block: RenderableType, depth: int = 2) -> Padding:
    return Padding(block, (0, 0, 0, depth))


def fact(title: str, body: RenderableType, colour: str = "") -> Table:
    """A row of the verdict. All have labels of one width, so that they line up."""
    return labelled([(Text(title, f"bold {colour}"), body)], _LABEL_WIDTH)


def stance(speech: ShownTurn, with_model: bool = False) -> Text:
    """A turn in one line: who, what answer, how sure, and whether it changed."""
    line = Text.assemble((speech.seat, seat_colour(speech.place)), (f", {speech.persona}" * with_model, "dim"), "  ")
    line.append(speech.error or speech.answer, "red" if speech.error else "bold")
    if speech.confidence:
        line.append(f", {speech.confidence}", "dim")
    if speech.switch:
        line.append(f", {speech.switch}", "yellow")
    return line


class _Heading(Heading):
    LEVEL_ALIGN = {}


class _Code(CodeBlock):
    """Rich's own paints a dark background, whatever the terminal's colours."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield indented(Syntax(code, self.lexer_name, theme="ansi_dark", word_wrap=True), 4)


class _Table(TableElement):
    """Rich's own cuts a cell that is too long."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class TerminalMarkdown(Markdown):
    """A model's Markdown, with every link written out."""

    elements = {
        **Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, text: str, style: str = "none") -> None:
        super().__init__("", style=style, hyperlinks=False)
        self.parsed = prose.read(text, top_heading=3, links=False)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = iter(super().__rich_console__(console, options))
        if self.parsed and self.parsed[0].type.endswith(("list_open", "table_open", "blockquote_open")):
            # Rich puts a blank line before these, even at the very top.
            next(parts, None)
        yield from parts


class Region:
    """Hold `lock` to change the content or to print above it.

    Rich's own refresh thread takes no such lock, and a print that crosses a frame leaves stray lines.
    """

    def __init__(self, console: Console, content: RenderableType) -> None:
        self.lock = threading.RLock()
        self._console = console
        self._content = content
        self._running: tuple[Live, threading.Event] | None = None

    def start(self) -> None:
        with self.lock:
            if self._running:
                return
            live = Live(
                self._content,
                console=self._console,
                auto_refresh=False,
                transient=True,
                # Standard output may be a file while this region is on standard error.
                redirect_stdout=False,
                redirect_stderr=self._console.stderr,
            )
            self._running = live, threading.Event()
            live.start(refresh=True)
            threading.Thread(target=self._redraw, args=self._running, daemon=True).start()

    def stop(self) -> None:
        with self.lock:
            if self._running:
                (live, stopped), self._running = self._running, None
                stopped.set()
                live.stop()

    def _redraw(self, live: Live, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_BETWEEN_FRAMES):
            with self.lock:
                if not stopped.is_set():
                    live.refresh()
