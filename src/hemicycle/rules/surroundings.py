"""The words that a quote must be read with: the rest of its sentence, its list's lead-in, and its exception."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from hemicycle.core.source import Document
from hemicycle.rules.fidelity import NEGATION

LONGEST = 600
"""Characters on each side of a quote."""
GAP = " […] "

_WINDOW = 8000
_DEEPEST_INDENT = 8
"""More than this is what is left of a page's header."""
_PROSE_FILES = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".adoc", ".org", ".tex")
_DIFF = re.compile(r"^@@ -\d+(?:,\d+)? \+\d", re.M)
_ROW = re.compile(r" \| |^\|")
_ITEM = re.compile(
    r"(?P<indent>[ \t]*)(?:(?P<bullet>[-–—*+•◦▪‣·●○■\uf0b7])|\(?(?P<letter>[a-zA-Z]|[ivx]{2,5})\)"
    r"|(?P<dotted>[a-z]|[ivx]{2,5})\.|\(?(?P<number>\d{1,3}(?:\.\d{1,3})*[.)°]|\d{1,3}(?:\.\d{1,3})+(?=\s+[A-ZÀ-Ý])))\s"
)
_ANNOUNCES = re.compile(r"[:：—][*_]*\Z|\b(?:follow(?:s|ing)|below|suivante?s?|ci-après|ci-dessous)\b", re.I)
_EXCEPTION = re.compile(
    r"\s*(?:unless|except|provided|save|subject to|however|but|only|(?:this|that|these)(?: \w+)? (?:does|do|shall) not"
    r"|sauf|hormis|à moins|à condition|sous réserve|toutefois|cependant|néanmoins|mais|(?:ceci|cela|cette \w+) n[e'’])"
    r"(?:\b|(?<=['’]))",
    re.I,
)
_ABBREVIATIONS = (
    "al|alin|apr|approx|apt|art|arts|av|ave|bd|cass|cf|ch|chap|civ|cl|co|com|corp|crim|dept|dr|env|eq|excl|fig|inc|incl"
    "|jr|ltd|max|messrs|min|mlle|mme|mr|mrs|ms|para|pp|pr|prof|rd|ref|réf|resp|sch|sec|sect|soc|sr|st|ste|viz|vol|vs"
    "|jan|janv|feb|févr|avr|juil|aug|sep|sept|oct|nov|dec|déc"
)
_STOP = re.compile(r"[.!?][\"'”’)\]*_]{0,3}(?:\s?»)?(?=\s++[^a-zà-ÿ,;:]|\s*+\Z)|[。！？]")
_NO_END = re.compile(
    rf"(?:(?<!\w)(?:{_ABBREVIATIONS})|(?<![\w'’])[^\W\d]|(?:\A|\n)[ \t]*(?:[\d.]{{1,12}}|[ivx]{{1,5}}))\Z", re.I
)
_NUMBERED = re.compile(r"\bnos?\Z", re.I)


class _Block(NamedTuple):
    """A paragraph, a heading, a row or a list's item."""

    start: int
    end: int
    text: str

    @property
    def item(self) -> re.Match[str] | None:
        return _ITEM.match(self.text)

    @property
    def opens_a_list(self) -> bool:
        return self.text.rstrip("*_ \r\n").endswith((":", "："))


def around(document: Document, text: str, start: int, end: int) -> tuple[str, str]:
    """What comes before and after these offsets, each on one line. `text` is the document's, margins blanked or not."""
    low = max(0, start - _WINDOW)
    fenced = text.count("```", 0, start) % 2
    text, start, end = text[low : end + _WINDOW], start - low, end - low
    first, last = text.rfind("\n", 0, start) + 1, end + len(text[end:].partition("\n")[0])
    if fenced or _is_code(document) or _ROW.search(text[first:last]):
        before, after = text[first:start], text[end:last]
    else:
        blocks = _blocks(text)
        before, after = _before(text, blocks, start), _after(text, blocks, end)
    return _bounded(re.sub(r"\s+", " ", before).lstrip()), _bounded(re.sub(r"\s+", " ", after).rstrip())


def stops(text: str) -> Iterator[int]:
    """The offset after each sentence's closing mark. In doubt there is none, so that no sentence is cut short."""
    for stop in _STOP.finditer(text):
        before, after = text[max(0, stop.start() - 24) : stop.start()], text[stop.end() : stop.end() + 4]
        numbered = _NUMBERED.search(before) and after.lstrip()[:1].isdigit()
        if not (stop[0][0] == "." and (numbered or _NO_END.search(before))):
            yield stop.end()


def _is_code(document: Document) -> bool:
    suffix = PurePosixPath(document.address).suffix.lower()
    return document.has_lines and (suffix not in _PROSE_FILES or bool(_DIFF.search(document.text, 0, _WINDOW)))


def _blocks(text: str) -> list[_Block]:
    starts, previous, blank = [0], "", False
    for found in re.finditer(r"[^\n]*\n|[^\n]+", text):
        line = found[0]
        if not line.strip():
            blank = True
            continue
        # Double spacing, or a page's end, leaves a blank line in the middle of a sentence.
        runs_on = (line.lstrip()[0].islower() or NEGATION.search(previous[-30:])) and previous[-1:] not in ".!?"
        closes_a_list = _EXCEPTION.match(line) and _ITEM.match(previous) and (blank or previous[-1] in ",;")
        apart = any(one.startswith("#") or _ROW.search(one) for one in (previous, line))
        opens_another = _ITEM.match(previous) and previous[-1] in ".;" and line[0].isupper()
        if previous and (apart or _ITEM.match(line) or closes_a_list or opens_another or (blank and not runs_on)):
            starts.append(found.start())
        previous, blank = line.rstrip(), False
    return [_Block(start, end, text[start:end]) for start, end in pairwise([*starts, len(text)])]


def _rank(blocks: list[_Block], at: int) -> int:
    return next(rank for rank, block in enumerate(blocks) if at < block.end)


def _before(text: str, blocks: list[_Block], start: int) -> str:
    rank = _rank(blocks, start)
    block = blocks[rank]
    begins = block.start + max((at for at in stops(block.text) if block.start + at <= start), default=0)
    words = text[begins:start]
    if not block.item and (announced := _announcement(text, block, begins, blocks[rank - 1] if rank else None)):
        return announced + words
    while (lead := _lead_in(blocks, rank)) is not None:
        adjacent = not text[blocks[lead].end : begins].strip()
        sentence = _last_sentence(blocks[lead].text)
        words = sentence + (" " if adjacent else GAP) + words
        rank, begins = lead, blocks[lead].end - len(sentence)
    return words


def _announcement(text: str, block: _Block, begins: int, previous: _Block | None) -> str:
    """The lead-in of a list that has lost its marks, as one does whose items are bare lines or paragraphs."""
    above = text[block.start : begins]
    if found := re.search(r":[ \t\r]*\n(?>[^\n]*[.;][ \t\r]*(?:\n|\Z))++\Z", above):
        return _last_sentence(above[: found.start() + 1]) + GAP if text[begins] in "\r\n" else ""
    return _last_sentence(previous.text) if previous and previous.opens_a_list and not above.strip() else ""


def _last_sentence(text: str) -> str:
    return text[max((at for at in stops(text) if text[at:].strip()), default=0) :]


def _kind(item: re.Match[str], roman: tuple[str, ...]) -> tuple[str, int]:
    """What the items of one list share. A lone letter may also be a Roman numeral."""
    if letter := item["letter"] or item["dotted"]:
        return "roman" if len(letter) > 1 or letter in roman else "letter", 0
    if item["number"]:
        return "number", len(re.findall(r"\d+", item["number"]))
    return item["bullet"], len(item["indent"]) if len(item["indent"]) <= _DEEPEST_INDENT else 0


def _lead_in(blocks: list[_Block], rank: int) -> int | None:
    if not (item := blocks[rank].item):
        return None
    ours = {_kind(item, ()), _kind(item, ("i", "v", "x"))}
    for above in reversed(range(rank)):
        block, first = blocks[above], blocks[above + 1].item
        heads_ours = first is not None and _kind(first, ("i",)) in ours
        if block.item:
            a_parent = _kind(block.item, ()) not in ours and NEGATION.search(block.text) and not any(stops(block.text))
            if heads_ours and (block.opens_a_list or a_parent):
                return above
        elif heads_ours or first is None:
            # The numbered clauses of a contract are no list, unless something announces them.
            sentence = _last_sentence(block.text).strip()
            clause = item["number"] and not blocks[rank].text[item.end() :].lstrip()[:1].islower()
            telling = _ANNOUNCES.search(sentence) or NEGATION.search(sentence) or not clause
            return above if heads_ours and telling else None
    return None


def _after(text: str, blocks: list[_Block], end: int) -> str:
    rank = _rank(blocks, end - 1)
    block = blocks[rank]
    ends = [block.start + at for at in stops(block.text) if block.start + at >= end] + [block.end]
    if len(ends) > 1 and text[ends[0] : block.end].strip():
        return text[end : ends[1] if _EXCEPTION.match(text, ends[0]) else ends[0]]
    words, rest = text[end : block.end], blocks[rank + 1 :]
    items = next((count for count, one in enumerate(rest) if not one.item), len(rest))
    if block.opens_a_list:
        return words + "".join(one.text for one in rest[: max(1, items)])
    skipped = items if block.item else 0
    if skipped < len(rest) and _EXCEPTION.match(exception := rest[skipped].text):
        return words + (GAP if skipped else " ") + exception[: next(stops(exception), None)]
    return words


def _bounded(words: str) -> str:
    """A very long sentence keeps both its ends, and the last negation between them."""
    if len(words) <= LONGEST:
        return words
    third = LONGEST // 3
    head, middle, tail = words[:third], words[third:-third], words[-third:]
    kept = [middle[max(0, found.start() - 70) : found.end() + 70] for found in NEGATION.finditer(middle)][-1:]
    inner = [re.sub(r"^\S{0,20} | \S{0,20}$", "", part) for part in kept]
    return GAP.join([re.sub(r" \S{0,20}$", "", head), *inner, re.sub(r"^\S{0,20} ", "", tail)])
