"""What a model is shown of the sources, within the room that its window leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hemicycle.core.details import Claim
from hemicycle.core.marks import StandingText
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.source import Evidence, Fact
from hemicycle.core.text import one_line
from hemicycle.rules.citations import fenced
from hemicycle.rules.library import Library, Span, sentences, source_id
from hemicycle.rules.money import tokens_in

PASSAGES_TOKENS = 6000
"""The most that chosen passages take, however large the window."""
_NOTES_SHARE = 0.6
_SHORT_SHARE = 0.2
_TITLES = 10
_REPLY_TOKENS = 3000
_OTHER_PROMPT_TOKENS = 1300


def room_of(plan: Plan, model: ModelSpec) -> int:
    """Half the window at most, so that the debate itself has room to grow."""
    window = model.context_window
    reply = min(window // 3, _REPLY_TOKENS + model.least_reasoning_tokens)
    asked = tokens_in(plan.request.question + (plan.request.instructions or ""))
    return max(0, min(window // 2, window - reply - _OTHER_PROMPT_TOKENS) - asked)


@dataclass(frozen=True)
class Shown:
    library: Library
    spans: Sequence[Span] = ()
    facts: Sequence[Fact] = ()
    gaps: Sequence[str] = ()
    in_part: str = ""
    """The titles of the attachments, if they did not fit and are shown through notes and passages."""

    @property
    def text(self) -> str:
        lines = [*map(_line, self.facts), *(f"- Not established: {one_line(gap)}" for gap in self.gaps)]
        listed = "<cited_facts>\n{}\n</cited_facts>".format(fenced("\n".join(lines))) if lines else ""
        return "\n".join(filter(None, [listed, self.library.show(self.spans)]))

    @property
    def quotable(self) -> tuple[str, ...]:
        quotes = [fact.evidence.quote for fact in self.facts if fact.evidence and fact.checked]
        return tuple(
            dict.fromkeys(
                quotes + [one for span in self.spans for one in sentences(StandingText(self.library.text(span)).text)]
            )
        )

    def check(self, quote: Evidence) -> Evidence:
        for known in (fact.evidence for fact in self.facts if fact.checked):
            if known and known.quote == quote.quote and source_id(quote.source) in ("", known.source):
                return known
        return self.library.check(quote, self.spans)


@dataclass(frozen=True)
class Briefing:
    library: Library = field(default_factory=Library)
    query: str = ""
    attached: Sequence[str] = ()
    """Shown whole if they fit; else through `notes`, and the passages that match `query`."""
    notes: Sequence[Fact] = ()
    """The most important first."""
    others: Sequence[str] = ()
    """Shown only through passages."""
    facts: Sequence[Fact] = ()
    gaps: Sequence[str] = ()
    passages_only: bool = False
    """For a narrow query, on which the rest of an attachment would be wasted."""
    unread: bool = False
    """Some section of the attachments could not be read."""
    _by_room: dict[int, Shown] = field(default_factory=dict, init=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.attached or self.others or self.facts)

    def within(self, room: int) -> Shown:
        if room not in self._by_room:
            self._by_room[room] = self._choose(room)
        return self._by_room[room]

    def fits(self, room: int) -> bool:
        if sum(len(self.library.documents[name].text) for name in self.attached) > 3 * room:
            return False
        return self.library.tokens(self._whole) <= room

    def notes_within(self, room: int) -> list[Fact]:
        return _first(self.notes, int(room * _NOTES_SHARE))

    @property
    def _whole(self) -> list[Span]:
        return [span for name in self.attached for span in self.library.whole(name)]

    def _short_ones(self, room: int) -> list[Span]:
        """An amendment beside a long contract is shown whole, whatever the notes made of it."""
        spans: list[Span] = []
        for name in sorted(self.attached, key=lambda name: len(self.library.documents[name].text)):
            if len(self.library.documents[name].text) > 3 * room:
                break
            if (room := room - self.library.tokens(self.library.whole(name))) >= 0:
                spans += self.library.whole(name)
        return spans

    def _choose(self, room: int) -> Shown:
        facts = _first(self.facts, room)
        room -= sum(tokens_in(_line(fact)) for fact in facts)
        whole = not self.passages_only and self.fits(room)
        spans = self._whole if whole else self._short_ones(int(room * _SHORT_SHARE))
        notes = [] if whole or self.passages_only else sorted(self.notes_within(room), key=_place)
        room = min(room - self.library.tokens(spans) - sum(tokens_in(_line(note)) for note in notes), PASSAGES_TOKENS)
        # Searched apart, so that a long attachment cannot crowd out what a search has just brought.
        groups = [names for names in (self.others, () if whole else self.attached) if names]
        for rank, names in enumerate(groups):
            known = {span.source for span in spans}
            found = self.library.search(self.query, names, room // (len(groups) - rank), leaving_out=known)
            spans, room = spans + found, room - self.library.tokens(found)
        partial = [] if whole else self.attached[:_TITLES]
        titles = ", ".join(f"{name} {one_line(self.library.documents[name].title, 40)}" for name in partial)
        return Shown(self.library, spans, [*facts, *notes], self.gaps, in_part=titles)


def citation(evidence: Evidence) -> str:
    return (
        f"[{evidence.source} {'slide' if evidence.slide else 'p.'} {evidence.page}]"
        if evidence.page
        else f"[{evidence.source}]"
    )


def _line(fact: Fact) -> str:
    name = f"{fact.id} ({_standing(fact)}): " if isinstance(fact, Claim) else ""
    statement = one_line(fact.statement, 1000)
    if not (fact.evidence and fact.checked):
        return f"- {name}{statement} (no checked quote)"
    quote = f'"{one_line(fact.evidence.quote, 1000)}" {citation(fact.evidence)}'
    if fact.evidence.before or fact.evidence.after:
        quote += f' Its sentence in the source: "{one_line(fact.evidence.sentence, 2400)}"'
    return f"- {name}{quote}" if fact.statement == fact.evidence.quote else f"- {name}{statement} Quote: {quote}"


def _standing(claim: Claim) -> str:
    if claim.label == "STATED":
        return "STATED: its source says so, and no independent source confirms it"
    if claim.label == "CONFIRMED" and claim.check:
        return f"CONFIRMED by {claim.check.source}"
    return claim.label or "not fact-checked"


def _first(facts: Sequence[Fact], room: int) -> list[Fact]:
    kept = []
    for fact in facts:
        if (room := room - tokens_in(_line(fact))) < 0:
            break
        kept.append(fact)
    return kept


def _place(fact: Fact) -> tuple[int, str, int]:
    quote = fact.evidence
    return (len(quote.source), quote.source, quote.page or quote.line or 0) if quote else (0, "", 0)
