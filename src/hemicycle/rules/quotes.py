"""Finds a quote in its source, forgiving only white space, case, quotation marks, ligatures and hyphenation.

Both texts are squashed to the characters that must match, and each place where they do is then looked at closely: the
squashed "notable" is also "not able", and "5 days" is the end of "15 days".
"""

import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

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
