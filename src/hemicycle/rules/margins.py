"""The headers and footers of a document's pages, which fall in the middle of any sentence that runs on."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile

from hemicycle.core.source import Document

_LINES = 3
_LONGEST_LINE = 200


def without_margins(document: Document) -> str:
    """Its text, with every offset kept, and with spaces where its running lines were.

    A running line stands at the same edge of a third of the pages, and of two at least. Only a number that goes up with
    the page may differ, so the rows of a table are never taken for one.
    """
    if len(document.page_starts) < 2:
        return document.text
    pages = [document.text[start:end] for start, end in pairwise([0, *document.page_starts[1:], len(document.text)])]
    lines = [list(re.finditer(r"[^\n]*\S", page)) for page in pages]
    heads = _running([own[:_LINES] for own in lines])
    feet = _running([own[::-1][:_LINES] for own in lines])
    return "".join(map(_body, pages, lines, heads, feet))


def _running(edges: list[list[re.Match[str]]]) -> list[int]:
    """For each page, how many lines from its edge are running ones."""
    forms = [[set(_forms(line[0], number)) for line in edge] for number, edge in enumerate(edges)]
    seen = Counter(form for page in forms for form in set().union(*page))
    running = {form for form, pages in seen.items() if pages >= max(2, len(edges) / 3)}
    return [len(list(takewhile(running.intersection, page))) for page in forms]


def _forms(line: str, page: int) -> Iterator[str]:
    line = " ".join(line.split())
    if len(line) <= _LONGEST_LINE and not line.endswith(":") and " | " not in line.lower().replace(" | page", ""):
        yield line
        for number in re.finditer(r"(?<![\d.,])\d{1,4}(?![\d.,])", line):
            yield f"{line[: number.start()]}\0{int(number[0]) - page}\0{line[number.end() :]}"


def _body(page: str, lines: list[re.Match[str]], head: int, foot: int) -> str:
    """One line break is left after it, as between any two lines of a paragraph."""
    kept = lines[head : len(lines) - foot]
    if not kept:
        return page
    start, end = kept[0].start(), kept[-1].end()
    return " " * start + page[start:end] + "\n"[: len(page) - end] + " " * (len(page) - end - 1)
