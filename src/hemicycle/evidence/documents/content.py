"""What the reader of each format gives back, and how it refuses."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TypedDict

from hemicycle.core.errors import InputError
from hemicycle.core.limits import ATTACHED_CHARACTERS
from hemicycle.core.text import normalised, one_line, storable

_STACKED_FIGURES = re.compile(r"(?<=\d) ?\n\s*+(?=\d)")
"""On one line, 2 above 150 would read as 2 150."""
_MEGABYTE = 1024 * 1024


class Picture(TypedDict):
    page: int
    media_type: str
    data: str
    """In base64."""


@dataclass(frozen=True)
class Content:
    text: str
    caveats: list[str] = field(default_factory=list)
    has_lines: bool = False
    page_starts: list[int] = field(default_factory=list)
    pages_without_text: list[int] = field(default_factory=list)
    slides: bool = False
    ocr_pages: list[int] = field(default_factory=list)
    images: list[Picture] = field(default_factory=list)
    needs_ocr: bool = False
    """Some of it went unread because OCR is not installed."""
    title: str = ""


class UnreadableError(Exception):
    """A file cannot be read. The cause stands apart, since it is all that a folder reports of a file it leaves out."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def about(self, name: str) -> InputError:
        return InputError(f"Cannot read {one_line(name, 500)}: {self.cause}. {self.remedy}.")


class OcrMissingError(UnreadableError):
    pass


class Lines:
    """Text that is refused as soon as it passes the limit, so that a small file cannot grow to fill the memory."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._characters = 0

    def add(self, line: str) -> None:
        self._characters += len(line) + bool(self._lines)
        check_length(self._characters)
        self._lines.append(line)

    def extend(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.add(line)

    def gap(self) -> None:
        """One blank line, however many are asked for."""
        if self._lines and self._lines[-1]:
            self.add("")

    def __str__(self) -> str:
        return "\n".join(self._lines).strip("\n")


def check_length(characters: int) -> None:
    if characters > ATTACHED_CHARACTERS:
        raise UnreadableError(
            f"it holds at least {characters:,} characters of text, and the limit is {ATTACHED_CHARACTERS:,}",
            "Attach only the part that matters",
        )


def clean(text: str) -> str:
    return normalised("NFC", storable(text))


def paged(pages: Sequence[str], caveats: list[str]) -> Content:
    """Pages are cleaned one by one, before their starts are counted."""
    texts = [f"{clean(page)}\n\n" if page else "" for page in pages]
    return Content(
        "".join(texts),
        caveats,
        page_starts=list(accumulate(map(len, texts[:-1]), initial=0)),
        pages_without_text=[number for number, page in enumerate(pages, 1) if not page],
    )


def table_row(cells: Sequence[str]) -> str:
    """A row on one line, which is empty if every cell is. A bar in a cell is escaped, or it would shift the columns."""
    check_length(sum(map(len, cells)))
    shown = [" ".join(_STACKED_FIGURES.sub("; ", cell).split()).replace("|", "\\|") for cell in cells]
    while shown and not shown[-1]:
        shown.pop()
    return " | ".join(shown)


def inner_table(text: str) -> str:
    """A cell that holds a table, whose rows would otherwise run together on the line of the outer row."""
    return "; ".join(line.replace(" | ", ", ") for line in text.split("\n") if line)


def megabytes(size: int) -> str:
    """Rounded up, so that a size just over a limit does not read as equal to it."""
    return f"{-(-size * 10 // _MEGABYTE) / 10:,.1f}".removesuffix(".0") + " MB"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int) -> str:
    every = list(dict.fromkeys(names))
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def not_read(number: int, noun: str) -> list[str]:
    """The caveat for things that were left out, if there were any."""
    return [f"{counted(number, noun)} {'was' if number == 1 else 'were'} not read."] if number else []


def column_spans(edges: Sequence[int], fullest: Sequence[int]) -> list[int]:
    """Where a merged cell is only a wider one: how many columns of the table's fullest row each cell covers."""
    middles = [(left + right) / 2 for left, right in pairwise(fullest)] if len(edges) < len(fullest) else []
    return [max(1, sum(left <= middle < right for middle in middles)) for left, right in pairwise(edges)]
