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
    r"|(?<![\w'‘’])['‘](?P<single>(?>[^'‘’\n]|(?<=\w)['’](?=\w))++)['’](?!\w)"
    r"|(?m:^> ?(?P<block>[^\n\[\"“«]++)(?<!see )(?<!voir ))"
)
_SENTENCE_END = re.compile(r"(?<!\bp)(?<!\bpp)[.!?](?=\s+[^\s\[])|\n")
_ATTRIBUTED = re.compile(
    r"\b(?:says?|said|states?|reads?|provides?|stipulates?|specifies|according to|dit|indique|stipule|prévoit"
    r"|précise|dispose|selon|d.après|aux termes|(?:under|per) (?:the|clause|section|article))\b",
    re.IGNORECASE,
)
_PROPOSED = re.compile(
    r"\b(?:(?:should|could|would|must|to) (?:say|read|state)|replace|rewrite|reword|add|insert"
    r"|devrait|remplace[rz]|ajoute[rz]|reformule[rz])\b[^\"“«]*$",
    re.IGNORECASE,
)
_NOT_THE_SOURCES = re.compile(
    r"\b(?:(?:not|never|nowhere|n.t) (?:\w+ )?(?:say|state|mention|contain|include|define|use)s?(?: \w+){0,3}"
    r"|no(?: \w+){0,2}|lacks|omits|without|an?|une?|aucune?|sans|(?:dit|mentionne|contient) pas(?: \w+){0,2}) $",
    re.IGNORECASE,
)
"""What a source is said to lack, and a phrase that only names something."""
_GAP = re.compile(r" ?(?:\[?(?:…|\.\.\.)\]?|\[[^\]]{2,60}\]) ?")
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
        pieces = [piece.strip(".,;: ") for piece in _GAP.split(re.sub(r"\[(\w)\]", r"\1", wanted))]
        looked_up = [_look_up(piece, cited, library) for piece in pieces if piece]
        if all(looked_up):
            quotes += filter(None, looked_up)
            continue
        # A citation right after it says whose words they are, whatever came before.
        signed = bool(CITATION.match(text[found.end() : found.end() + _REACH].lstrip(" ,.")))
        proposed = _PROPOSED.search(before) and not (signed and before.rstrip().endswith(":"))
        attributed = cited or (library.documents and _ATTRIBUTED.search(before) and not _among(wanted, spoken))
        if attributed and not proposed and not _NOT_THE_SOURCES.search(before):
            quotes.append(Evidence(source=cited[0] if cited else "", quote=wanted))
            marked, at = f"{marked}{text[at : found.end()]} {mark}", found.end()
    return marked + text[at:], quotes


def _quotations(text: str) -> Iterator[tuple[re.Match[str], str]]:
    for found in _QUOTATION.finditer(text):
        if found.lastgroup and len((words := found[found.lastgroup].strip()).split()) >= _LEAST_WORDS:
            yield found, words


def _cited(text: str) -> list[str]:
    return [name for citation in CITATION.finditer(text) for name in re.findall(r"S\d+", citation[0])]


def _look_up(words: str, cited: Sequence[str], library: Library) -> Evidence | None:
    tries = (library.check(Evidence(source=name, quote=words), denied=True) for name in cited or library.documents)
    return next((quote for quote in tries if quote.verified), None)


def _among(words: str, texts: Sequence[str]) -> bool:
    return any(Quotable(text).locate(words, denied=True) for text in texts)
