"""Quotations in a verdict's prose, checked like the quotes of a card."""

import re
from collections.abc import Iterator, Sequence

from hemicycle.core.source import Evidence
from hemicycle.rules.citations import CITATION
from hemicycle.rules.library import Library
from hemicycle.rules.quotes import Quotable

_QUOTATION = re.compile(
    r"(?s:```.*?(?:```|\Z))|`[^`\n]++`"
    r'|(?<!\w)"(?P<plain>[^"\n]++)"|“(?P<curly>[^“”\n]++)”|«(?P<french>[^«»\n]++)»'
    r"|(?<![\w'‘’])['‘](?P<single>(?>[^'‘’\n]|(?<=\w)['’](?=\w))++)['’](?!\w)|(?m:^> ?(?P<block>[^\n\[\"“«]++))"
)
_SENTENCE_END = re.compile(r"(?<!\bp)(?<!\bpp)[.!?](?=\s+[^\s\[])|\n")
_ATTRIBUTED = re.compile(
    r"\b(?:says?|said|states?|reads?|provides?|stipulates?|specifies|according to|dit|indique|stipule|prévoit"
    r"|précise|dispose|selon)\b",
    re.IGNORECASE,
)
_PROPOSED = re.compile(
    r"\b(?:(?:should|could|would|must|to) (?:say|read|state)|replace|rewrite|reword|add|insert"
    r"|devrait|remplace[rz]|ajoute[rz]|reformule[rz])\b[^\"“«]*$",
    re.IGNORECASE,
)
_LEAST_WORDS = 3
_REACH = 300


def quotations_in(text: str) -> list[str]:
    return [words for _, words in _quotations(text)]


def checked(text: str, library: Library, spoken: Sequence[str], mark: str) -> tuple[str, list[Evidence]]:
    """The text with `mark` after each quotation that its source lacks, and all that it quotes from sources.

    Words that are put in no source's mouth are left alone: a proposed wording, or what was `spoken` in the debate.
    """
    quotes: list[Evidence] = []
    marked, at = "", 0
    for found, words in _quotations(text):
        before = _SENTENCE_END.split(text[max(0, found.start() - _REACH) : found.start()])[-1]
        after = _SENTENCE_END.split(
            text[found.end(found.lastgroup or 0) - 1] + text[found.end() : found.end() + _REACH]
        )[0]
        cited = _cited(after) or _cited(before)
        wanted = words.rstrip(".,;: ")
        tries = (library.check(Evidence(source=name, quote=wanted), denied=True) for name in cited or library.documents)
        if quote := next((one for one in tries if one.verified), None):
            quotes.append(quote)
        elif _is_attributed(before, cited, library) and (cited or not _among(wanted, spoken)):
            quotes.append(Evidence(source=cited[0] if cited else "", quote=wanted))
            marked, at = f"{marked}{text[at : found.end()]} {mark}", found.end()
    return marked + text[at:], quotes


def _quotations(text: str) -> Iterator[tuple[re.Match[str], str]]:
    for found in _QUOTATION.finditer(text):
        if found.lastgroup and len((words := found[found.lastgroup].strip()).split()) >= _LEAST_WORDS:
            yield found, words


def _cited(text: str) -> list[str]:
    return [name for citation in CITATION.finditer(text) for name in re.findall(r"S\d+", citation[0])]


def _is_attributed(before: str, cited: Sequence[str], library: Library) -> bool:
    return bool(cited or (library.documents and _ATTRIBUTED.search(before))) and not _PROPOSED.search(before)


def _among(words: str, texts: Sequence[str]) -> bool:
    return any(Quotable(text).locate(words, denied=True) for text in texts)
