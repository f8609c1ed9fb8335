"""How text looks to a person in any format: raised, numbered, or not seen at all."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hemicycle.core.text import one_line
from hemicycle.documents.content import counted, listed

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")),
    *((10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_SUPERSCRIPTS = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINAL = re.compile(r"(?i)(st|nd|rd|th|ers?|res?|ère|[eè]mes?|es?|nde?|o)\b")
STYLES = {"decimal", "decimalZero", "lowerLetter", "upperLetter", "lowerRoman", "upperRoman", "none"}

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


def numeral(number: int, style: str) -> str:
    """Any other style is written in digits."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if style not in STYLES or style == "decimal" or not 0 < number < 4000:
        return str(number)
    text = _roman(number) if style.endswith("Roman") else chr(97 + (number - 1) % 26) * ((number + 25) // 26)
    return text.upper() if style.startswith("upper") else text


def raised(before: str, text: str) -> str:
    """An exponent or a note's mark stays raised, or it would join the number or the word before it."""
    its_sign = text in ("-", "−", "+") and before[-1:].isdigit()
    if its_sign or re.fullmatch(r"[-−+\d,() ]*\d[-−+\d,() ]*", text, re.ASCII):
        return text.translate(_SUPERSCRIPTS)
    after_a_number = before[-1:].isdigit() and text[:1].isalnum()
    return f"^({text.rstrip()}){text[len(text.rstrip()) :]}" if after_a_number and not _ORDINAL.match(text) else text


def lowered(before: str, text: str) -> str:
    return text.translate(_SUBSCRIPTS) if before[-1:].isdigit() else text


def _roman(number: int) -> str:
    text = ""
    for value, letters in _ROMAN:
        times, number = divmod(number, value)
        text += letters * times
    return text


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
