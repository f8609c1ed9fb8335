"""When two answers are the same position. Only spelling is forgiven; meaning is for the judge to group."""

import re
from collections.abc import Iterable
from functools import lru_cache

from hemicycle.core.text import normalised

_SAME_CHARACTERS = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "−": "-", "–": "-", "‐": "-", "‑": "-", "\u200b": "", "\ufeff": ""}
    | {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
)
_WRAPPERS = (("**", "**"), ("*", "*"), ("`", "`"), ('"', '"'), ("'", "'"), ("«", "»"), ("「", "」"))
# Matched on the reversed text, so that it is tried in one place only. "5!" is a factorial, and "cd .." a path.
_CLOSING_MARKS = re.compile(r"\A(?>[\s,;:。…]|\.{3,}+|\.(?!\.?[ /])|!(?!\d))++")
_PIECE = re.compile(r"[^\s\[{]*+(?:\[[^\[\]]{2,200}\]|\{[^{}]{1,200}\})|(?<!\S)'[^']{1,200}'(?!\w)|\S+")
# An option, a path, a variable, a format, a literal, a call, an assignment or an identifier.
_CODE = re.compile(r"^[`(]?(?:--?[A-Za-z]|[~.]*/\w|[$%][A-Za-z]|'.+'$|[a-z]{2,}[A-Z][a-z])|[\[\]{}=\\|]|\w\(\S|\w_\w")
# A lone letter after "a" is an option, as in "A and B": the article goes only before a word that is no conjunction.
_ARTICLE = re.compile(r"^(?:(?:the|an?|le|la|les|une?) (?!(?:and|or|et|ou|is|est|then|puis)\b)|l')(?=[^\W\d_]{2})")
_DECIMAL_COMMA_LANGUAGES = re.compile(r"(fr|de|es|it|pt|nl|ru|pl|tr|sv|da|fi|cs|ro|uk|el|hu|no|nb|id|vi)\b")
_NUMBER = re.compile(r"(?<![\w.,])(?:\d{1,3}(?: \d{3})+(?!\d)|\d+)(?:[.,]\d+)*")
# Units that differ from another only by case: Mb and MB, mW and MW.
_CASED_UNIT = re.compile(r"(?<=\d)\s?(?:[KMGT]i?b|m(?:[WVAJ]|Wh|Hz|Pa)|M)\b")


@lru_cache(maxsize=1024)
def position(answer: str, language: str | None = None) -> str:
    """The form under which an answer is compared and counted."""
    # NFKC would also turn 10² into 102.
    text = re.sub("‘([^‘’]*)’", r'"\1"', normalised("NFC", answer)).translate(_SAME_CHARACTERS)
    text = " ".join(text.split())
    bare = _unwrapped(text)
    if f"'{bare}'" not in text:
        bare = _PIECE.sub(lambda piece: _folded(piece[0]), _CASED_UNIT.sub(r"\g<0>_", bare))
    bare = _ARTICLE.sub("", bare)
    decimal_comma = has_decimal_comma(language)
    bare = _NUMBER.sub(lambda number: _plain_number(number[0], decimal_comma), bare)
    return re.sub(r"(?<=\d) (?=[%€$°])", "", bare) or text


def has_decimal_comma(language: str | None) -> bool:
    return bool(_DECIMAL_COMMA_LANGUAGES.match(language or ""))


def code_in(text: str) -> set[str]:
    """The pieces in which a capital or a dot changes the meaning."""
    pieces = (piece.strip("`,;") for piece in _PIECE.findall(text))
    return {piece for piece in pieces if _CODE.search(piece) or piece in (".", "..")}


def _folded(piece: str) -> str:
    return piece if _CODE.search(piece) else piece.casefold()


@lru_cache(maxsize=1024)
def _unwrapped(text: str) -> str:
    before = None
    while text != before:
        before = text
        text = _CLOSING_MARKS.sub("", text[::-1])[::-1].strip()
        for left, right in _WRAPPERS:
            inner = text[len(left) : -len(right)]
            if text.startswith(left) and text.endswith(right) and inner and right not in inner:
                text = inner.strip()
    return text


def _plain_number(text: str, decimal_comma: bool) -> str:
    text = text.replace(" ", "")
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+,\d+", text):
        text = text.replace(".", "").replace(",", ".")
    elif re.fullmatch(r"\d+,\d+", text) and decimal_comma:
        # "1,000" is more often a thousand written the English way than 1 with three zero decimals.
        text = text.replace(",", "" if re.fullmatch(r"[1-9]\d{0,2},000", text) else ".")
    elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    # Only an all-zero fraction goes: 3.10 and 3.1 are different versions.
    return re.sub(r"^(\d+)\.0{1,2}$", r"\1", text)


def find(answer: str, among: Iterable[str], language: str | None = None) -> str | None:
    """The wording in `among` that is the same position as `answer`."""
    wanted = position(answer, language)
    return next((known for known in among if position(known, language) == wanted), None)


def on_the_table(answers: Iterable[str], language: str | None = None) -> list[str]:
    """One wording for each position, in an order that says nothing about who holds it, or how many."""
    return [wording for _, wording in sorted(wordings(answers, language).items())]


def wordings(answers: Iterable[str], language: str | None = None) -> dict[str, str]:
    """For each position, the tidiest way in which it was written."""
    found: dict[str, str] = {}
    for answer in sorted(
        answers, key=lambda answer: (answer != _unwrapped(answer), answer[:1].islower(), answer.isupper())
    ):
        found.setdefault(position(answer, language), answer)
    return found
