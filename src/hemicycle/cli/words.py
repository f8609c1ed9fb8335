"""Splits a line of the shell into words. It is made for prose, where most apostrophes are no quotes."""

import os
import re

_WORD = re.compile(
    r"""
    (?P<head>[^\s"'=]*=)?
    (?: "(?P<double>(?:\\.|[^"\\])*)"(?P<tail>[^ \t]*)
      | '(?P<single>.*?)'(?=[ \t]|$) )
    | (?P<bare>(?:\\[ ]|[^ \t\r\n])+)
    """,
    re.VERBOSE | re.DOTALL,
)


def split(line: str) -> list[str]:
    """A quote counts only at the start of a word or after `=`, and only if it is closed.

    A backslash keeps a space, or a double quote between double quotes. Elsewhere it is itself, as in a Windows path.
    """
    return [_text(word) for word in _WORD.finditer(line.strip())]


def last_word(line: str) -> str:
    """The word that ends where the line does, as it was typed."""
    words = list(_WORD.finditer(line))
    return words[-1][0] if words and words[-1].end() == len(line) else ""


def _text(word: re.Match[str]) -> str:
    if (bare := word["bare"]) is not None:
        return (os.path.expanduser(bare) if bare.startswith("~/") else bare).replace("\\ ", " ")
    quoted = word["single"] if word["double"] is None else word["double"].replace('\\"', '"') + word["tail"]
    return (word["head"] or "") + quoted
