"""Finds a quote in its source, forgiving only its form, and the words that it must be read with.

Both texts are squashed to the characters that must match, and each place where they do is then looked at closely: the
squashed "notable" is also "not able", and "5 days" is the end of "15 days".
"""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from hemicycle.core.source import Document

_QUOTE_MARKS = "\"'`´‘’‚‛“”„‟«»‹›ʼ「」『』"
_HYPHENS = "-‐‑‒–—―−\u00ad"
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff"
_SPELLED_OUT = {"œ": "oe", "æ": "ae", "ĳ": "ij", "…": "..."}
_BLOCK = 2000
_MAX_PLACES = 200
_CONTEXT = 40
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*\n]{1,500})\*\*(?![\w*])")
_DASH = f"[{_HYPHENS[:-1]}]"
_SPACE = "[ \u00a0\u202f\u2009]"
_GAP = re.compile(rf"[{_HYPHENS}\s{_QUOTE_MARKS}{_INVISIBLE}]+")
_THOUSANDS = re.compile(r"(?<!\d)\d{1,3}\0\d{3}(?!\d)")
_SIGN_BEFORE = re.compile(rf"(?<![\w)%-]){_DASH}(?=[$€£]?\Z)")
# A line may break inside a sentence. But "no" before a break is as often a cell or a form's answer.
_NEGATION_BEFORE = re.compile(
    r"(?:(?<![^\W_])(?:not|never|cannot|nor|neither|without|pas|jamais|sans|ni|ne)"
    r"|n['’]t|(?<=\w )(?:no|aucune?))[*_]*+[ ]*+\n?"
    r"[ *_]*+(?:\w+ +)?\Z|\b(?:no|non|aucune?|nul(?:le)?)[*_]*+ ++(?:\w+ +)?\Z|(?:\bn['’]|\b(?:non|un)-|[不没未非])\Z",
    re.I,
)
_NEGATION_AFTER = re.compile(
    r"['’]t\b|(?: *\n?[ *_]*(?:not|never|pas|jamais)| +[*_]*(?:NOT|NEVER|PAS|JAMAIS))(?![^\W_])"
)
# What a quote's first or last character would be in the middle of: a word broken over two lines, or a number.
_CUT_AT_START = re.compile(
    rf"[^\W\d]{_DASH}\n\s*\0[^\W\d]|(?:\d|\d,|(?<![^\W\d])\.)\0\d|(?<![\d.,])\d{{1,3}}{_SPACE}\0\d{{3}}(?!\d)"
)
_CUT_AT_END = re.compile(
    rf"[^\W\d]\0{_DASH}\n\s*[^\W\d]|\d\0[.,]?\d|(?<!\d)\d{{1,3}}\0(?:{_SPACE}\d{{3}}|\n0\d\d)(?!\d)"
)

_LINES = 3
_LONGEST_LINE = 200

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
NEGATION = re.compile(
    r"\b(?:not|no|never|none|nobody|nothing|cannot|without|pas|non|jamais|aucune?|rien|sans)\b|n['’]t\b|[不没未]", re.I
)


class _Squash(dict[int, str]):
    """A table for `str.translate`, filled as characters are met. Case folding also spells out ﬁ and its like."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        forgiven = character.isspace() or character in _QUOTE_MARKS + _HYPHENS + _INVISIBLE
        folded = character.casefold()
        self[code] = "" if forgiven else unicodedata.normalize("NFD", _SPELLED_OUT.get(folded, folded))
        return self[code]


_SQUASH = _Squash()


class Quotable:
    """A text that is ready to have quotes looked up in it."""

    def __init__(self, text: str) -> None:
        self._text = text = _without_bold(text)
        blocks = [text[at : at + _BLOCK].translate(_SQUASH) for at in range(0, len(text), _BLOCK)]
        self._squashed = "".join(blocks)
        self._block_starts = [0, *accumulate(map(len, blocks))]

    def locate(self, quote: str, near: int = 0, *, denied: bool = False) -> tuple[int, int] | None:
        """Where the quote begins and ends: its first place from the offset `near`, or else before it.

        A quote that its author has `denied`, as in: he may not "sublet the flat", may follow a negation.
        """
        # Whoever quotes part of a sentence closes it with their own punctuation.
        quote = re.sub(r"^(?:\.\.\.|…)", "", _without_bold(quote).strip().strip(_QUOTE_MARKS).strip())
        quote = quote.rstrip(f" .,;:…。{_HYPHENS}")
        wanted = quote.translate(_SQUASH)
        if not any(character.isalnum() for character in wanted):
            return None
        for origin in dict.fromkeys((self._block_starts[near // _BLOCK], 0)):
            at = origin - 1
            for _ in range(_MAX_PLACES):
                if (at := self._squashed.find(wanted, at + 1)) < 0:
                    break
                start, end = self._offset(at), self._offset(at + len(wanted) - 1) + 1
                if (start >= near or not origin) and _faithful(quote, self._text, start, end, denied):
                    return start, end
        return None

    def _offset(self, squashed_at: int) -> int:
        block = bisect_right(self._block_starts, squashed_at) - 1
        at, seen = block * _BLOCK, self._block_starts[block]
        while (seen := seen + len(_SQUASH[ord(self._text[at])])) <= squashed_at:
            at += 1
        return at


def gist(text: str) -> str:
    """What two copies of the same words have in common, however they are typeset and closed."""
    return text.translate(_SQUASH).strip(".,;:!?。")


def fitted(before: str, quote: str, after: str) -> tuple[str, str, str]:
    """Three parts that read on as the source does: no mark is there twice, and none is the quoter's own."""
    if not any(character.isalnum() for character in before + after):
        return "", quote, ""
    words = quote.strip().strip(_QUOTE_MARKS).strip().removeprefix("...").removeprefix("…").lstrip()
    bare = words.rstrip(f" .,;:…。{_HYPHENS}{_QUOTE_MARKS}")
    if after.startswith(closing := words[len(bare) :]):
        bare, after = words, after.removeprefix(closing)
    if bare[0] in _HYPHENS:
        before = re.sub(rf"{_DASH} ?\Z", "", before)
    return before, bare, after


def _without_bold(text: str) -> str:
    """Markdown's stars become spaces, which keeps every offset."""
    return _BOLD.sub(r"  \1  ", text)


def _faithful(quote: str, text: str, start: int, end: int, denied: bool) -> bool:
    before, passage, after = text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT]
    if _inside_a_word(before[-1:], passage[0]) or _inside_a_word(passage[-1], after[:1]):
        return False
    if _CUT_AT_START.search(f"{before}\0{passage[:4]}") or _CUT_AT_END.search(f"{passage[-4:]}\0{after}"):
        return False
    if (_NEGATION_BEFORE.search(before) and not denied) or _NEGATION_AFTER.match(after):
        return False
    if sign := _SIGN_BEFORE.search(before):
        if sign.end() < len(before):
            # The quote begins after the currency of a negative amount.
            return False
        passage = sign[0] + passage
    ours, theirs = _gaps(quote), _gaps(passage)
    return all(_alike(ours.get(at), theirs.get(at)) for at in ours.keys() | theirs.keys())


def _spaced_letter(character: str) -> bool:
    """A letter of a script that puts spaces between words."""
    return character.isalpha() and not ("\u0e00" <= character <= "\u0eff" or "\u2e80" <= character <= "\u9fff")


def _inside_a_word(left: str, right: str) -> bool:
    return bool(left and right) and all(_spaced_letter(side) or unicodedata.combining(side) for side in (left, right))


class _Gap(NamedTuple):
    """What squashing took out at one place."""

    dash: bool
    optional_dash: bool
    """It breaks a word or begins a list item. Any other is a sign or an operator."""
    parts: bool
    """Its white space alone keeps two words or two numbers apart."""


def _gaps(text: str) -> dict[int, _Gap]:
    """By place in the squashed text."""
    gaps, at, done = {}, 0, 0
    for found in _GAP.finditer(text):
        at, done, gap = at + len(text[done : found.start()].translate(_SQUASH)), found.end(), found[0]
        left, right = (
            unicodedata.normalize("NFC", text[max(0, found.start() - 4) : found.start()]),
            text[done : done + 4],
        )
        letters = bool(left and right) and _spaced_letter(left[-1]) and _spaced_letter(right[0])
        figures = re.search(r"\d[.,]?\0\d", f"{left}\0{right}") and not _THOUSANDS.search(f"{left}\0{right}")
        item = re.search(rf"\n[^\S\n]*{_DASH}\s", gap if left else f"\n{gap}")
        gaps[at] = _Gap(
            dash=bool(re.search(_DASH, gap)),
            optional_dash=bool(item) or (letters and gap[0] in _HYPHENS),
            parts=gap.isspace() and (letters or bool(figures)),
        )
    return gaps


def _alike(one: _Gap | None, other: _Gap | None) -> bool:
    return not any(
        gap and ((gap.dash and not gap.optional_dash and not (facing and facing.dash)) or (gap.parts and not facing))
        for gap, facing in ((one, other), (other, one))
    )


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
