"""A debate's numbered sources, in memory: their passages, and the check of a quote."""

import logging
import re
from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hemicycle.core.debate import Debate
from hemicycle.core.details import Dossier, ResearchDetails
from hemicycle.core.marks import StandingText, may_be_marked
from hemicycle.core.source import Document, Evidence, Passage
from hemicycle.core.text import normalised, one_line
from hemicycle.rules.citations import fenced
from hemicycle.rules.money import clipped, tokens_in
from hemicycle.rules.quotes import Quotable, around, fitted, gist, without_margins

_BREAKS = ("\n\n", ".\n", "\n", ". ", "。", "; ", " ")
_STEM_LETTERS = 6
_SENTENCE_CHARACTERS = 360
_UNSPACED = "\u2e80-\u9fff"

PASSAGE_TOKENS = 250
_QUOTE_CHARACTERS = 2000
_HEAD_CHARACTERS = 600
_TABLE = re.compile(r"(?>^(?=[^\n]* \| )[^\n]*+\n?)++", re.M)

_AROUND = 160
EMPTY_WORDS = frozenset(
    """
    a an and are as at be but by can could do does for from has have how if in instead into is it its may not of on or
    our should than that the this to was we what when which who why will with would
    au aux avec ce ces cette d dans de des du elle en est et il l la le les ne ou par pas peut pour qu que qui s se
    si son sont sur un une à être
    """.split()  # noqa: SIM905
)


class Span(NamedTuple):
    source: str
    start: int
    end: int


def cut(source: str, document: Document, tokens: int, within: Span | None = None) -> list[Span]:
    """Spans of `tokens` at most. None crosses a page, so each has one page to cite."""
    _, first, last = within or (source, 0, len(document.text))
    pages = document.page_starts
    bounds = sorted({first, *pages[bisect_right(pages, first) : bisect_right(pages, last)], last})
    return [
        Span(source, start, end)
        for low, high in pairwise(bounds)
        for start, end in _pieces(document.text, low, high, tokens)
        if document.text[start:end].strip()
    ]


def _pieces(text: str, start: int, end: int, tokens: int) -> Iterator[tuple[int, int]]:
    while start < end:
        stop = start + max(1, len(clipped(text[start : min(end, start + 3 * tokens)], tokens)))
        if stop < end:
            breaks = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, (start + stop) // 2, stop)) >= 0)
            stop = next(breaks, stop)
        yield start, stop
        start = stop


def sentences(text: str) -> list[str]:
    """What a small model may quote. A line break ends one only in a list, a table or before a capital."""
    parts = re.split(
        r"(?<=[^\d\s][.!?])\s+(?=[^a-zà-ÿ])|(?<=\d{2}\.)\s+(?=[A-ZÀ-Ý])|(?<=。)|\n(?=\s*\n|[-*#]|.* \| )", text
    )
    lines = [" ".join(part.split()) for part in parts]
    pieces = [line[a:b].strip() for line in lines for a, b in _pieces(line, 0, len(line), _SENTENCE_CHARACTERS // 3)]
    return list(dict.fromkeys(piece for piece in pieces if len(piece) >= 12 and not piece.startswith("#")))


def terms(text: str) -> list[str]:
    """Words without accents, cut to a stem that serves English and French alike; Chinese and Japanese by pairs."""
    plain = re.sub("[\u0300-\u036f]", "", normalised("NFKD", text.casefold()))
    words = re.findall(rf"[^\W_{_UNSPACED}]+", plain)
    pairs = re.findall(rf"(?=([{_UNSPACED}]{{2}}))", plain)
    return [word if word.isdigit() else word.removesuffix("s")[:_STEM_LETTERS] or word for word in words] + pairs


class Index:
    """BM25 over a list of texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        corpus = [terms(text) or [""] for text in texts]
        if corpus:
            # It brings NumPy, which a question without sources should not wait for.
            import bm25s  # type: ignore[import-untyped]

            # It turns its own debug lines on, which would show in any program that configures logging.
            logging.getLogger("bm25s").setLevel(logging.WARNING)
            self._engine = bm25s.BM25()
            self._engine.index(corpus, show_progress=False)

    def scores(self, query: str) -> list[float]:
        wanted = sorted(set(terms(query)))
        if not (wanted and self._count):
            return [0.0] * self._count
        return [float(score) for score in self._engine.get_scores(wanted)]


class Library:
    def __init__(self, documents: Mapping[str, Document] | None = None) -> None:
        self.documents = dict(sorted((documents or {}).items(), key=lambda item: int(item[0][1:])))
        self._ids = {(document.address, document.digest): name for name, document in self.documents.items()}
        self._quotable: dict[str, Quotable] = {}
        self._standings: dict[str, StandingText] = {}
        self._bodies: dict[str, str] = {}
        self._quotable_bodies: dict[str, Quotable] = {}
        self._tables: dict[str, list[int]] = {}
        self._indexes: dict[tuple[str, ...], tuple[list[Span], Index]] = {}

    def add(self, document: Document) -> str:
        """Its id. The same text from the same address keeps the one that it has."""
        identity = document.address, document.digest
        if identity not in self._ids:
            last = next(reversed(self.documents), "S0")
            self._ids[identity] = f"S{int(last[1:]) + 1}"
            self.documents[self._ids[identity]] = document
        elif document.kind == "attachment" and self.documents[self._ids[identity]].kind != "attachment":
            self.documents[self._ids[identity]] = document
        return self._ids[identity]

    def check(self, quote: Evidence, shown: Sequence[Span] = (), *, denied: bool = False) -> Evidence:
        """Look a quote up in the source that it names; or, if it names none, in those that its author was `shown`."""
        named = source_id(quote.source)
        candidates = [named] if quote.source else list(dict.fromkeys(span.source for span in shown))
        for name in candidates:
            if name in self.documents and len(quote.quote) <= _QUOTE_CHARACTERS:
                read = [span for span in shown if span.source == name]
                if place := self._place(name, quote.quote, read, denied):
                    return self.cite(quote.quote, place)
        return Evidence(source=named, quote=quote.quote[:_QUOTE_CHARACTERS])

    def locate(self, name: str, quote: str, near: int = 0, *, denied: bool = False) -> Span | None:
        """In the text that stands; or else in that text without the headers and footers of its pages."""
        standing, quoted = self._standing(name), StandingText(quote, marked=bool(self._standing(name).marks))
        near = standing.from_the_original(near)
        found = self._quotable_text(name).locate(quoted.text, near, denied=denied)
        if not found and len(self.documents[name].page_starts) > 1:
            if name not in self._quotable_bodies:
                self._quotable_bodies[name] = Quotable(standing.same_parts_of(self._body(name)))
            found = self._quotable_bodies[name].locate(quoted.text, near, denied=denied)
        if not found:
            return None
        place = Span(name, standing.in_the_original(found[0]), standing.in_the_original(found[1] - 1) + 1)
        # A quote may copy what is struck along with its marks, if it copies them truly.
        near_by = self.documents[name].text[max(0, place.start - len(quote)) : place.end + len(quote)]
        return place if all(gist(quote[start:end]) in gist(near_by) for start, end in quoted.marks) else None

    def _standing(self, name: str) -> StandingText:
        if name not in self._standings:
            document = self.documents[name]
            self._standings[name] = StandingText(
                document.text, marked=may_be_marked(document.address, document.has_lines)
            )
        return self._standings[name]

    def _place(self, name: str, quote: str, shown: Sequence[Span], denied: bool) -> Span | None:
        """Words that a document repeats are cited where they were read."""
        first = place = self.locate(name, quote, denied=denied)
        for span in sorted(shown):
            if place and place.start < span.start:
                place = self.locate(name, quote, span.start, denied=denied)
            if place and span.start <= place.start < span.end:
                return place
        return first

    def cite(self, quote: str, place: Span) -> Evidence:
        name, start, end = place
        document, body = self.documents[name], self._body(name)
        in_a_margin = body[start].isspace() or body[end - 1].isspace()
        before, after = around(document, document.text if in_a_margin else body, start, end)
        before, quote, after = fitted(before, StandingText(quote, marked=bool(self._standing(name).marks)).text, after)
        page, line = document.page_at(start), document.line_at(start)
        return Evidence(
            source=name,
            quote=quote,
            verified=True,
            page=page,
            line=line,
            slide=document.slides,
            ocr=document.is_ocr_at(start),
            before=before,
            after=after,
        )

    def whole(self, name: str) -> list[Span]:
        document = self.documents[name]
        return cut(name, document, 4 * len(document.text))

    def text(self, span: Span) -> str:
        """A mark that the span cuts is opened or closed again."""
        text, standing = self.documents[span.source].text, self._standing(span.source)
        first, last = standing.around(span.start), standing.around(span.end)
        opening = "" if not first else "~~" if text[first[0]] == "~" else "⟦hidden: "
        closing = "" if not last else "~~" if text[last[0]] == "~" else "⟧"
        return opening + text[span.start : span.end] + closing

    def tokens(self, spans: Sequence[Span]) -> int:
        return tokens_in(self.show(spans))

    def search(self, query: str, names: Sequence[str], room: int, leaving_out: Container[str] = ()) -> list[Span]:
        """The passages that best match the query and fit in `room` tokens, in the order of their sources."""
        spans, index = self._index(tuple(names))
        scores, chosen = index.scores(query), []
        for rank in sorted(range(len(spans)), key=lambda rank: -scores[rank]):
            if spans[rank].source in leaving_out:
                continue
            room -= self.tokens([spans[rank]])
            if room < 0:
                break
            chosen.append(rank)
        return [spans[rank] for rank in sorted(chosen)]

    def prepare(self, names: Sequence[str]) -> None:
        """Do now the slow work that the first search and the first check would."""
        self._index(tuple(names))
        for name in names:
            self._quotable_text(name)
            self._body(name)

    def _index(self, names: tuple[str, ...]) -> tuple[list[Span], Index]:
        if names not in self._indexes:
            spans = [span for name in names for span in cut(name, self.documents[name], PASSAGE_TOKENS)]
            self._indexes[names] = spans, Index([self.text(span) for span in spans])
        return self._indexes[names]

    def _quotable_text(self, name: str) -> Quotable:
        if name not in self._quotable:
            self._quotable[name] = Quotable(self._standing(name).text)
        return self._quotable[name]

    def _body(self, name: str) -> str:
        if name not in self._bodies:
            self._bodies[name] = without_margins(self.documents[name])
        return self._bodies[name]

    def show(self, spans: Sequence[Span]) -> str:
        """Passages as a prompt holds them, fenced as material."""
        by_source: dict[str, list[Span]] = {}
        for span in spans:
            by_source.setdefault(span.source, []).append(span)
        return "\n".join(self._show(name, own) for name, own in by_source.items())

    def _table_head(self, span: Span, shown_until: int) -> str:
        """Rows mean nothing without the first row of their table."""
        text = self.documents[span.source].text
        if " | " not in text[span.start : span.start + _HEAD_CHARACTERS].partition("\n")[0]:
            return ""
        if span.source not in self._tables:
            self._tables[span.source] = [found.start() for found in _TABLE.finditer(text)]
        starts = self._tables[span.source]
        start = starts[max(0, bisect_right(starts, span.start) - 1)]
        head = text[start : start + _HEAD_CHARACTERS].partition("\n")[0]
        return f"\n{head}" if shown_until <= start < span.start else ""

    def _show(self, name: str, spans: list[Span]) -> str:
        document = self.documents[name]
        where = f" ({document.address[:200]})" if document.kind != "attachment" else ""
        caveats = f" [{' '.join(document.caveats)}]" if document.caveats else ""
        body = one_line(f"Title: {document.title[:200]}{where}{caveats}", 1000) + "\n"
        at, page = 0, None
        for span in spans:
            if document.text[at : min(span.start, at + 100)].strip():
                body += f"{self._table_head(span, at)}\n[…]\n"
            if (now_on := document.page_at(span.start)) != page:
                body += f"\n[{'slide' if document.slides else 'page'} {now_on}]\n"
            body += self.text(span)
            at, page = span.end, now_on
        more = "\n[…]" if document.text[at : at + 100].strip() else ""
        return f'<cited_source id="{name}">\n{fenced(body.rstrip())}{more}\n</cited_source>'


def source_id(written: str) -> str:
    """`[s1]`, `S1, p. 4` and `1` are all S1. Anything else is left as it is, and names no source."""
    found = re.fullmatch(r"\W*(?:source\W*)?S?(\d{1,6})\b.*", written, re.I | re.S)
    return f"S{int(found[1])}" if found else written[:200]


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
    for turn in debate.turns:
        yield from turn.position.evidence if turn.position else ()
    if dossier := getattr(debate.details, "dossier", None):
        yield from (fact.evidence for fact in dossier.facts if fact.evidence) if isinstance(dossier, Dossier) else ()
    if isinstance(debate.details, ResearchDetails):
        yield from filter(None, (quote for claim in debate.details.claims for quote in (claim.evidence, claim.check)))
    yield from (note.evidence for source in debate.sources for note in source.notes if note.evidence)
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
