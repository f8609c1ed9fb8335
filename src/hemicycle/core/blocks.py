"""A report as typed blocks, and the names under which a reader meets its participants.

All text is inert, in the reader's language, and plain unless it is said to be Markdown.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import ConfigDict

from hemicycle.core.debate import Debate, Participant
from hemicycle.core.findings import Severity, Standing
from hemicycle.core.locale import Locale
from hemicycle.core.source import Evidence, Fact
from hemicycle.core.text import inert, inert_line

_PRESIDING = ("chair", "writer")


def short_id(debate_id: str) -> str:
    return inert_line(debate_id)[:8]


class Roster:
    """A debate's seat goes by its model's name. In the other protocols a participant goes by its role."""

    def __init__(self, participants: Iterable[Participant]) -> None:
        self._by_id = {member.id: member for member in participants}
        self._by_model = {member.model_id: member for member in self._by_id.values()}
        self.seats = [member for member in self._by_id.values() if member.role == "seat" or member.label]
        self.seated = all(member.role == "seat" for member in self._by_id.values())
        """Whether each model has one seat and they speak in rounds, where other protocols share roles."""
        self.presiding = next((member.id for member in self._by_id.values() if member.role in _PRESIDING), None)

    def name(self, participant_id: str) -> str:
        """The name with its letter, since the models call each other by letter."""
        letter, title = self.letter(participant_id), self.title(participant_id)
        return f"{title} ({letter})" if letter else title

    def names(self, participant_ids: Iterable[str]) -> str:
        return ", ".join(map(self.name, participant_ids))

    def has_role(self, participant_id: str) -> bool:
        member = self._by_id.get(participant_id)
        return member is not None and member.role not in ("seat", "judge")

    def title(self, participant_id: str) -> str:
        if self.has_role(participant_id):
            return self.persona(participant_id) or inert_line(participant_id)
        return self.model(participant_id)

    def model(self, name: str) -> str:
        """A model's name for readers, from its id or from its participant's."""
        member = self._by_id.get(name) or self._by_model.get(name)
        return inert_line((member.display_name or member.model_id) if member else name)

    def letter(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line(member.label) if member else ""

    def persona(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line(member.persona_name) if member else ""

    def unsigned(self, participant_id: str, message: str, model_id: str = "") -> str:
        """An error without the model's name in front, for a line that already gives it."""
        member = self._by_id.get(participant_id)
        names = [
            participant_id,
            model_id or participant_id,
            *([member.model_id, member.display_name] if member else []),
        ]
        return next((message.removeprefix(f"{name}: ") for name in names if message.startswith(f"{name}: ")), message)

    def place(self, participant_id: str) -> int:
        """A seat's rank from 0, which gives it the same colour everywhere. Other roles share the next one."""
        return next((rank for rank, seat in enumerate(self.seats) if seat.id == participant_id), len(self.seats))


class _Served:
    # Every field is always sent, and types generated from the OpenAPI file should say so.
    __pydantic_config__ = ConfigDict(json_schema_serialization_defaults_required=True)


@dataclass(frozen=True)
class Quote(_Served):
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
    key: str = field(default="", compare=False)
    """Its words as the Debate has them, by which its passage is found."""

    @property
    def in_sentence(self) -> bool:
        return bool(self.before or self.after)

    @property
    def shown(self) -> str:
        return "" if self.echo and not self.in_sentence else self.words


@dataclass(frozen=True)
class Finding(_Served):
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


@dataclass(frozen=True)
class VoteRow(_Served):
    answer: str
    """With its number in front, when other lines call it by number."""
    opening: int
    final: int
    holders: str
    holder_ids: list[str]


@dataclass(frozen=True)
class ToolUse(_Served):
    line: str
    failed: bool


@dataclass(frozen=True)
class ShownTurn(_Served):
    """One turn. A failed one has an `error` and no `answer`; one that is no card has neither."""

    seat: str
    persona: str
    """What is said beside the name: a seat's persona, or the model that holds a role."""
    place: int
    error: str = ""
    answer: str = ""
    stated: int | None = None
    confidence: str = ""
    """`stated`, in words."""
    switch: str = ""
    thesis: str = ""
    analysis: str = ""
    """Markdown to be read through `prose`, as are the thesis and the arguments."""
    arguments: list[str] = field(default_factory=list)
    challenge: str = ""
    notes: list[str] = field(default_factory=list)
    """Flags, a question to the user, and the quotes of a debate that has no source."""
    quotes: list[Quote] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    anchor: str = ""
    """By which other blocks lead to it."""
    alerts: list[str] = field(default_factory=list)
    """They come before its text, which states a claim that was refuted."""
    type: Literal["turn"] = "turn"

    @property
    def stance(self) -> str:
        return ", ".join(filter(None, [self.error or self.answer, self.confidence, self.switch]))


@dataclass(frozen=True)
class Reference(_Served):
    id: str
    attachment: bool
    title: str
    address: str
    """Nothing if it only repeats the title."""
    link: str
    """The address, encoded, if it is on the web."""
    about: str
    """Its kind, its length in pages and its date."""
    sha256: str
    read: str
    gaps: list[str]
    """What was not read, and the caveats."""
    notes: list[Finding]


@dataclass(frozen=True)
class Bibliography(_Served):
    main: list[Reference]
    """Those that are cited, every attachment with a gap, and the others short of a whole folder."""
    rest: list[Reference]
    rest_count: str
    """What `rest` holds, in words."""
    type: Literal["sources"] = "sources"


@dataclass(frozen=True)
class Heading(_Served):
    text: str
    type: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Lines(_Served):
    """Each is a short paragraph."""

    lines: list[str]
    type: Literal["lines"] = "lines"


@dataclass(frozen=True)
class Backed(_Served):
    """A paragraph, in Markdown."""

    text: str
    depth: int
    """For a heading, how many levels it is under the highest."""
    drafts: dict[str, str]
    """Those that stand behind it: each one's name, and its model's."""


@dataclass(frozen=True)
class Markdown(_Served):
    """A model's prose, which is read through `reports.prose`."""

    text: str
    parts: list[Backed] = field(default_factory=list)
    """The same text, for a display that can show who stands behind each paragraph."""
    type: Literal["markdown"] = "markdown"


@dataclass(frozen=True)
class Items(_Served):
    """A list. One item alone is shown as a paragraph."""

    lines: list[str]
    markdown: bool = False
    folded: str = ""
    """If it is folded away, what stands in its place."""
    type: Literal["items"] = "items"


@dataclass(frozen=True)
class Table(_Served):
    head: list[str]
    rows: list[list[str]]
    type: Literal["table"] = "table"


@dataclass(frozen=True)
class Count(_Served):
    """The vote. `head` names the answer, the opening votes, the final ones and their holders."""

    head: list[str]
    rows: list[VoteRow]
    type: Literal["count"] = "count"


@dataclass(frozen=True)
class Findings(_Served):
    findings: list[Finding]
    type: Literal["findings"] = "findings"


@dataclass(frozen=True)
class Quotes(_Served):
    quotes: list[Quote]
    more: str = ""
    """What was left out, in words."""
    type: Literal["quotes"] = "quotes"


@dataclass(frozen=True)
class ShownLine(_Served):
    number: int
    sign: str
    text: str
    quoted: bool


@dataclass(frozen=True)
class ShownFinding(_Served):
    """A finding of a review."""

    id: str
    severity: Severity
    status: Standing
    labels: list[str]
    """Its severity and its status in words; then, in a second review, whether it is new."""
    title: str
    place: str
    code: list[ShownLine]
    passage: list[str]
    """In place of code: the words before the quote, the quote, and those after it."""
    detail: str
    fix: str
    """In Markdown, as is the detail."""
    notes: list[str]
    """Who raised it, and what the others said of it."""
    other_words: list[str]
    """Those of its other authors."""


@dataclass(frozen=True)
class ShownFindings(_Served):
    findings: list[ShownFinding]
    folded: str = ""
    """If they are folded away, what stands in their place."""
    type: Literal["review"] = "review"


Block = (
    Heading | Lines | Markdown | Items | Table | Count | Findings | Quotes | Bibliography | ShownTurn | ShownFindings
)


@dataclass(frozen=True)
class Section(_Served):
    key: str
    """For programs and style sheets, such as `dissent`."""
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Report(_Served):
    """Its fields are in the order in which they are read. What has nothing to say is left out."""

    title: str
    question: str
    """Only if the title could not hold it."""
    caveat: str
    label: str
    headline: str
    """The answer, or the status of a debate that has no verdict."""
    standing: str
    summary: str
    """In Markdown."""
    facts: list[Section]
    """What must be known with the answer: the dissent, the warnings, the advice, the vote, the cost and the trust."""
    body: list[Section]
    """The judge's report, then its lists of points."""
    details: list[Section]
    """The protocol's own."""
    evidence: list[Section]
    legend: str
    """What the marks on quotes and citations mean."""
    transcript: list[Section]
    about: list[Section]


def listed(locale: Locale, *, markdown: bool = False, **lines: list[str]) -> list[Section]:
    """A section for each phrase's key that has any line."""
    sections = []
    for key, said in lines.items():
        if kept := [line for line in said if line]:
            sections.append(Section(key, locale.say(key), [Items(kept, markdown)]))
    return sections


def as_block(block: Block | str) -> Block:
    return Lines([block]) if isinstance(block, str) else block


def lines_of(section: Section) -> list[str]:
    return [line for block in section.blocks if isinstance(block, Items | Lines) for line in block.lines]


def grouped(groups: Mapping[str, list[Finding]]) -> list[Block]:
    """Findings under their headings, of which one may be empty."""
    blocks: list[Block] = []
    for heading, findings in groups.items():
        if findings:
            blocks += [Heading(heading), Findings(findings)] if heading else [Findings(findings)]
    return blocks


class Quoter:
    def __init__(self, locale: Locale, source_ids: Iterable[str]) -> None:
        self._locale = locale
        self.source_ids = frozenset(source_ids)

    @classmethod
    def of(cls, debate: Debate, locale: Locale) -> "Quoter":
        return cls(locale, (source.id for source in debate.sources))

    def quote(self, cited: Evidence, remark: str = "") -> Quote:
        say, known = self._locale.say, cited.source in self.source_ids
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
        source = inert_line(cited.source) if known else ""
        quote = Quote(mark, f"[{place}]", words, remark, cited.verified, source, key=cited.quote)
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
