"""The marks that a source's text carries for what does not stand: struck text, hidden text, and our own remarks.

A mark never crosses a line. It is part of the text, so that it goes wherever the text goes.
"""

import re
from bisect import bisect_right
from itertools import accumulate

REDACTED = "[redacted]"
READ_BY_OCR = " (read by OCR)"
"""Ends the heading of an e-mail's attachment."""
_MARK = re.compile(r"~~(?=[^~\s])[^\n]{1,5000}?~~|⟦(?:hidden|image): [^⟦⟧\n]*+⟧")
_LINE = re.compile(r"\S(?:[^\n]{0,4000}\S)?")
_MAY_BE_MARKED = re.compile(r"\.(md|markdown)$", re.IGNORECASE)


def unmarked(text: str) -> str:
    """A document's own two tildes are parted by a character that has no width, so that they open no mark."""
    return re.sub("~(?=~)", "~\u2060", text) if "~~" in text else text


def struck(text: str) -> str:
    return _LINE.sub(lambda line: f"~~{line[0].replace('~', '∼')}~~", text)


def hidden(text: str) -> str:
    return _LINE.sub(lambda line: f"⟦hidden: {line[0].replace('⟦', '[').replace('⟧', ']')}⟧", text)


def remark_on_an_image(text: str) -> str:
    return f"⟦image: {text}⟧"


def joined(text: str) -> str:
    """Neighbouring pieces that were struck one by one become one."""
    return re.sub(r"(?<=[^~\s])~~( ?)~~(?=[^~\s])", r"\1", text) if "~~" in text else text


def may_be_marked(address: str, has_lines: bool) -> bool:
    """In code, two tildes are an operator."""
    return not has_lines or bool(_MAY_BE_MARKED.search(address))


class StandingText:
    """A text without its marks and what they enclose, and the way between its offsets and the original's."""

    def __init__(self, text: str, *, marked: bool = True) -> None:
        self.marks = [found.span() for found in _MARK.finditer(text)] if marked else []
        ends = [0, *(end for _, end in self.marks)]
        pieces = [text[end:start] for end, (start, _) in zip(ends, [*self.marks, (len(text), 0)], strict=True)]
        self.text = "".join(pieces)
        self._theirs, self._ours = ends, [0, *accumulate(map(len, pieces))]

    def same_parts_of(self, other: str) -> str:
        """`other` has the original's length, with some of it blanked."""
        return "".join(
            other[start : start + end - ours]
            for start, ours, end in zip(self._theirs, self._ours, self._ours[1:], strict=False)
        )

    def in_the_original(self, offset: int) -> int:
        piece = min(bisect_right(self._ours, offset), len(self._theirs)) - 1
        return self._theirs[piece] + offset - self._ours[piece]

    def from_the_original(self, offset: int) -> int:
        piece = bisect_right(self._theirs, offset) - 1
        return min(self._ours[piece] + offset - self._theirs[piece], self._ours[piece + 1])

    def around(self, offset: int) -> tuple[int, int] | None:
        """The mark that a cut at this offset of the original would split."""
        piece = bisect_right(self._theirs, offset) - 1
        return self.marks[piece] if piece < len(self.marks) and self.marks[piece][0] < offset else None
