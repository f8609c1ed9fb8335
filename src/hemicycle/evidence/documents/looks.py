"""How a piece of text looks to a person, in any format, and what is told of the text that they would not see."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hemicycle.core.text import one_line
from hemicycle.evidence.documents.content import counted, listed

Colour = tuple[float, float, float]
"""Red, green and blue, from 0 to 255."""

WHITE: Colour = (255, 255, 255)
SMALLEST_POINTS = 1.1
_LEAST_DIFFERENCE = 12
_WORDS_BEFORE = 5
SYMBOLS = {
    "Symbol": {
        0xA3: "≤",
        0xB3: "≥",
        0xB1: "±",
        0xB4: "×",
        0xB9: "≠",
        0xB0: "°",
        0x6D: "µ",
        0x2D: "−",
        0xAE: "→",
        0xB7: "•",
    },
    "Wingdings": {0xFE: "☒", 0xFD: "☒", 0x78: "☒", 0xA8: "☐", 0x6F: "☐", 0xFC: "✓", 0xFB: "✗", 0xE0: "→"},
}
"""The codes of these two fonts that change the sense of a text."""
_PRIVATE_SYMBOLS = {0xF000 + code: sign for font in SYMBOLS.values() for code, sign in font.items()}
STRUCK_CAVEAT = "Text between ~~ and ~~ is struck out, and does not stand."
TRACKED_CAVEAT = "It has tracked changes, read as if accepted: insertions are in, and deletions are out."


def with_symbols(text: str) -> str:
    """Office saves the signs of those fonts at private codes."""
    return text.translate(_PRIVATE_SYMBOLS) if re.search("[\uf000-\uf0ff]", text) else text


def from_hex(code: str | None) -> Colour | None:
    try:
        red, green, blue = bytes.fromhex((code or "").lstrip("#")[-6:])
    except ValueError:
        return None
    return red, green, blue


def blends(ink: Colour | None, ground: Colour | None) -> bool:
    """Whether text cannot be told from what is behind it. A colour that is not known is taken to show."""
    return bool(ink and ground and max(abs(a - b) for a, b in zip(ink, ground, strict=True)) <= _LEAST_DIFFERENCE)


def is_dark(colour: Colour | None) -> bool:
    return colour is not None and max(colour) < 80


@dataclass
class Unseen:
    """The text that was left out, by where it was."""

    places: list[str] = field(default_factory=list)
    characters: int = 0

    def add(self, text: str, place: str) -> None:
        if words := text.strip():
            self.characters += len(words)
            self.places.append(place)

    def add_after(self, text: str, before: str) -> None:
        """In a format with no pages, the words before it say where it is."""
        words = one_line(" ".join(before[-200:].split()[-_WORDS_BEFORE:]), 50)
        self.add(text, f"after “{words}”" if words else "at the start")

    def caveats(self) -> list[str]:
        if not self.places:
            return []
        amount = counted(self.characters, "character")
        return [f"Text that a reader does not see was left out ({amount}), {listed(self.places, 5)}."]


def on_pages(numbers: Iterable[int], unit: str = "page") -> str:
    names = list(map(str, dict.fromkeys(numbers)))
    return f"{unit}{'s' if names[1:] else ''} {listed(names, 20)}"
