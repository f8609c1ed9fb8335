"""Consoles that can print any text to any stream."""

import sys
import unicodedata
from typing import IO, TextIO, cast

from rich.cells import cell_len
from rich.console import Console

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
        trimmed = "\n".join([*(line.rstrip(" ") for line in lines), rest])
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
