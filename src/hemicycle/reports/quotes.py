"""Quotes, and the statements that rest on them, each marked as checked or not."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from hemicycle.core.debate import Debate, Turn
from hemicycle.core.source import Evidence, Fact
from hemicycle.reports.roster import Roster
from hemicycle.reports.safe import inert, inert_line
from hemicycle.reports.voice import Voice


@dataclass(frozen=True)
class Quote:
    """Shown in the order of its fields. The mark comes first, where no words of the quote can pose as one."""

    mark: str
    citation: str
    """As prose gives it: [S1 p. 12], or [S9?] for a source that does not exist."""
    words: str
    remark: str
    checked: bool
    source: str
    """The source's id, if it exists."""
    echo: bool = False
    """The statement above it is these very words, as a small model's are, so they are not shown twice."""
    before: str = ""
    after: str = ""
    """The rest of a checked quote's sentence, with its spaces. If there is any, the quotation marks go round it all."""

    @property
    def in_sentence(self) -> bool:
        return bool(self.before or self.after)

    @property
    def shown(self) -> str:
        return "" if self.echo and not self.in_sentence else self.words


@dataclass(frozen=True)
class Finding:
    """A statement in plain text, with what is offered for or against it."""

    statement: str
    quotes: list[Quote] = field(default_factory=list)
    label: str = ""
    tone: str = ""
    """`confirmed`, `uncertain`, `refuted`, or nothing."""
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """All that may hold a citation."""
        return " ".join([self.statement, *self.lines])


class Quoter:
    def __init__(self, voice: Voice, source_ids: Iterable[str]) -> None:
        self._voice = voice
        self.source_ids = frozenset(source_ids)

    @classmethod
    def of(cls, debate: Debate) -> "Quoter":
        return cls(Voice.of(debate), (source.id for source in debate.sources))

    def quote(self, cited: Evidence, remark: str = "") -> Quote:
        say, known = self._voice.say, cited.source in self.source_ids
        if not known:
            place = f"{inert_line(cited.source)}?"
        elif cited.page:
            place = say("at_slide" if cited.slide else "at_page", source=cited.source, page=cited.page)
        elif cited.line:
            place = say("at_line", source=cited.source, line=cited.line)
        else:
            place = inert_line(cited.source)
        mark, words = (
            say("checked_by_ocr" if cited.ocr else "checked" if cited.verified else "unverified"),
            say("quoted", answer=cited.quote),
        )
        quote = Quote(mark, f"[{place}]", words, remark, cited.verified, inert_line(cited.source) if known else "")
        if not (cited.verified and (cited.before or cited.after)):
            return quote
        opening, _, closing = say("quoted", answer="|").partition("|")
        before, after = (re.sub(r"[ \t\n]+", " ", inert(side)) for side in (cited.before, cited.after))
        return replace(quote, before=opening + before, words=inert_line(cited.quote), after=after + closing)

    def quotes(self, evidence: Iterable[Evidence | None], statement: str | None = None) -> list[Quote]:
        found = (replace(self.quote(cited), echo=cited.quote == statement) for cited in evidence if cited)
        return list(dict.fromkeys(found))

    def finding(self, fact: Fact) -> Finding:
        return Finding(inert_line(fact.statement), self.quotes([fact.evidence], fact.statement))


def turns_of(debate: Debate) -> list[Turn]:
    return [*debate.opening_turns, *(turn for held in debate.rounds for turn in held.turns)]


def verdict_quotes(debate: Debate) -> list[Quote]:
    """The verdict's quotes; and the seats' last ones, if it has none or if some quote failed its check."""
    if not debate.sources or debate.verdict is None:
        return []
    quoter, own, by_seats = Quoter.of(debate), debate.verdict.evidence, _final_quotes(debate)
    quotes = quoter.quotes(own)
    if own and all(cited.verified for cited in (*own, *(cited for cited, _ in by_seats))):
        return quotes
    holders: dict[Quote, list[str]] = {}
    for cited, seat in by_seats:
        holders.setdefault(quoter.quote(cited), []).append(seat)
    say, roster = Voice.of(debate).say, Roster(debate.participants)
    return quotes + [
        replace(quote, remark=say("cited_by", seats=roster.names(dict.fromkeys(seats))))
        for quote, seats in holders.items()
        if quote not in quotes
    ]


def _final_quotes(debate: Debate) -> list[tuple[Evidence, str]]:
    last: dict[str, list[Evidence]] = {}
    for turn in turns_of(debate):
        if turn.position:
            # A council's focused debate adds to an opinion, where a debate's round replaces it.
            kept = last.get(turn.participant_id, []) if turn.phase == "focused_debate" else []
            last[turn.participant_id] = [*kept, *turn.position.evidence]
    return [(cited, seat) for seat, evidence in last.items() for cited in evidence]
