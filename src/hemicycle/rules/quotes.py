"""Finds a quote in its source, forgiving only white space, case, quotation marks, ligatures and hyphenation.

Both texts are squashed to the characters that must match, and each place where they do is then looked at closely: the
squashed "notable" is also "not able", and "5 days" is the end of "15 days".
"""

import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate

_QUOTE_MARKS = "\"'`´‘’‚‛“”„‟«»‹›ʼ「」『』"
_HYPHENS = "-‐‑‒–—―−\u00ad"
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff"
_SPELLED_OUT = {"œ": "oe", "æ": "ae", "ĳ": "ij", "…": "..."}
_BLOCK = 2000
_MAX_PLACES = 200
_CONTEXT = 40
_NUMBER = re.compile(r"(?:(?<![\w)%])[-−])?(?:\d{1,3}(?:[ \u00a0\u202f\u2009]\d{3})+(?!\d)|\d+)(?:[.,]\d+)*")
_NEGATION = r"not|no|never|cannot|nor|neither|without|non|pas|jamais|aucune?|nul(?:le)?|sans|ni|ne"
_NEGATION_BEFORE = re.compile(rf"(?:(?:\b(?:{_NEGATION})|n['’]t)\s+(?:\w+ +)?|\bn['’]|\bnon-|[不没未非])\Z", re.I)
_NEGATION_AFTER = re.compile(r"['’]t\b|\s+(?:not|never|pas|jamais)\b", re.I)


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
        self._text = text
        blocks = [text[at : at + _BLOCK].translate(_SQUASH) for at in range(0, len(text), _BLOCK)]
        self._squashed = "".join(blocks)
        self._block_starts = [0, *accumulate(map(len, blocks))]

    def find(self, quote: str, near: int = 0) -> int | None:
        """Where the quote begins: its first place from the offset `near`, or else before it."""
        # Whoever quotes part of a sentence closes it with their own punctuation.
        quote = re.sub(r"^(?:\.\.\.|…)", "", quote.strip().strip(_QUOTE_MARKS).strip()).rstrip(" .,;:…。")
        wanted = quote.translate(_SQUASH)
        if not any(character.isalnum() for character in wanted):
            return None
        for origin in dict.fromkeys((self._block_starts[near // _BLOCK], 0)):
            at = origin - 1
            for _ in range(_MAX_PLACES):
                if (at := self._squashed.find(wanted, at + 1)) < 0:
                    break
                start, end = self._offset(at), self._offset(at + len(wanted) - 1) + 1
                if (start >= near or not origin) and _faithful(quote, self._text, start, end):
                    return start
        return None

    def _offset(self, squashed_at: int) -> int:
        block = bisect_right(self._block_starts, squashed_at) - 1
        at, seen = block * _BLOCK, self._block_starts[block]
        while (seen := seen + len(_SQUASH[ord(self._text[at])])) <= squashed_at:
            at += 1
        return at


def _faithful(quote: str, text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    passage = text[start:end]
    if _inside_a_word(before[-1:], passage[0]) or _inside_a_word(passage[-1], after[:1]):
        return False
    if _NEGATION_BEFORE.search(before) or _NEGATION_AFTER.match(after):
        return False
    touched = [
        number[0]
        for number in _NUMBER.finditer(before + passage + after)
        if number.end() > len(before) and number.start() < len(before) + len(passage)
    ]
    if list(map(_plain, touched)) != list(map(_plain, _NUMBER.findall(quote))):
        return False
    ours, theirs = _gaps(quote), _gaps(passage)
    return all(ours.get(at) == "-" or theirs.get(at) == "-" for at in ours.keys() ^ theirs.keys())


def _plain(number: str) -> str:
    return re.sub(r"\s", "", number).replace("−", "-")


def _spaced_letter(character: str) -> bool:
    """A letter of a script that puts spaces between words."""
    return character.isalpha() and not ("\u0e00" <= character <= "\u0eff" or "\u2e80" <= character <= "\u9fff")


def _inside_a_word(left: str, right: str) -> bool:
    return bool(left and right) and all(_spaced_letter(side) or unicodedata.combining(side) for side in (left, right))


def _gaps(text: str) -> dict[int, str]:
    """Where letters are parted, by place in the squashed text: by a space, or by a hyphen or mark that may go."""
    gaps, at, last, gap = {}, 0, "", ""
    for character in text:
        if squashed := _SQUASH[ord(character)]:
            if gap and _spaced_letter(last) and _spaced_letter(character):
                gaps[at] = gap
            at, gap = at + len(squashed), ""
            last = last if unicodedata.combining(character) else character
        elif gap != "-":
            gap = " " if character.isspace() else "-"
    return gaps
