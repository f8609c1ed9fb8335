"""Each checked quote of a debate, among the words around it in its source."""

import re
from collections.abc import Iterator, Mapping

from hemicycle.core.debate import Debate
from hemicycle.core.details import CouncilDetails
from hemicycle.core.source import Document, Evidence, Passage
from hemicycle.rules.library import Library
from hemicycle.rules.passages import Span

_AROUND = 160


def passages_of(debate: Debate, documents: Mapping[str, Document]) -> list[Passage]:
    """An imported debate has no documents, and so no passages."""
    quotes = {(quote.source, quote.quote): quote for quote in _quotes(debate) if quote.verified}
    library, passages = Library(documents), []
    for quote in quotes.values():
        document = documents.get(quote.source)
        if document and (found := _place(library, quote, _offset_of(quote, document))):
            passages.append(_passage(quote, document.text, found.start, found.end))
    return passages


def _place(library: Library, quote: Evidence, near: int) -> Span | None:
    name, words = quote.source, quote.quote
    return library.locate(name, words, near) or library.locate(name, words, near, denied=True)


def _quotes(debate: Debate) -> Iterator[Evidence]:
    for turn in (*debate.opening_turns, *(turn for held in debate.rounds for turn in held.turns)):
        yield from turn.position.evidence if turn.position else ()
    if isinstance(debate.details, CouncilDetails) and debate.details.dossier:
        yield from (fact.evidence for fact in debate.details.dossier.facts if fact.evidence)
    yield from debate.verdict.evidence if debate.verdict else ()


def _offset_of(quote: Evidence, document: Document) -> int:
    if quote.page and quote.page <= len(document.page_starts):
        return document.page_starts[quote.page - 1]
    return sum(len(line) + 1 for line in document.text.split("\n", quote.line - 1)[:-1]) if quote.line else 0


def _passage(quote: Evidence, text: str, start: int, end: int) -> Passage:
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    if start > _AROUND:
        before = "…" + re.sub(r"^\S{0,30}\s", "", before)
    if end + _AROUND < len(text):
        after = re.sub(r"\s\S{0,30}$", "", after) + "…"
    return Passage(source=quote.source, quote=quote.quote, before=before, text=text[start:end], after=after)
