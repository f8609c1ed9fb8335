"""What each protocol adds to a Debate, tagged by its name. They are a stored format, so they open without it."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Discriminator, Field, Tag

from hemicycle.core.data import Data
from hemicycle.core.findings import LeftOut, ReviewFinding
from hemicycle.core.request import BUILT_IN_PROTOCOLS, Critic, Level
from hemicycle.core.source import Evidence, Fact
from hemicycle.core.verdict import Point

Label = Literal["CONFIRMED", "STATED", "UNCERTAIN", "REFUTED"]
"""A claim is STATED when its own source says so and no other bears it out."""
PollEnd = Literal["min_probability", "safe_lead", "unanimous", "all_asked"]


class DebateDetails(Data):
    """The `debate` protocol's settings, as resolved for this debate."""

    protocol: Literal["debate"] = "debate"
    max_rounds: int
    decide: str = "judge"
    judge: str = ""
    stability_threshold: float = 0.75


class HypothesisDetails(Data):
    protocol: Literal["hypothesis"] = "hypothesis"
    max_rounds: int
    judge: str = ""
    """The first of `judges`."""
    judges: list[str] = []
    repeats: int = 1


class PollDetails(Data):
    protocol: Literal["poll"] = "poll"
    calibration: str | None = None
    min_probability: float | None = None
    """None without a calibration."""
    asked: list[str] = []
    """The seats that the poll asked, in order."""
    answer: str | None = None
    probability: float | None = None
    """Of the poll's own `answer`. It says nothing of a debate that followed."""
    escalate: bool = False
    escalated: bool = False
    """The poll fell short and a debate followed, under the settings below."""
    max_rounds: int = 0
    decide: str = "vote"
    judge: str = ""
    stability_threshold: float = 0.75


class Route(Data):
    level: Level
    sources_needed: bool = False
    legal: bool = False
    sensitive: bool = False
    reason: str = ""
    decided_by: Literal["router", "user", "default"] = "router"
    """`default` when no router could be heard."""


class Dossier(Data):
    facts: list[Fact] = []
    """Each with a checked quote."""
    rejected: list[Fact] = []
    """Those whose quote was not found. The council is not shown them."""
    gaps: list[str] = []
    """What the empiricist could not establish."""


class NeutralCard(Data):
    """An opinion as the clerk rewrote it. Its answer, confidence and evidence are the author's own."""

    label: str
    participant_id: str
    answer: str
    thesis: str = ""
    confidence: int = 50
    arguments: list[str] = []
    evidence: list[Evidence] = []


class Rank(Data):
    label: str
    participant_id: str
    mean_rank: float
    """1 is best."""
    reviews: int


class CouncilDetails(Data):
    protocol: Literal["council"] = "council"
    decide: str = "judge"
    judge: str = ""
    """The chair's model."""
    route: Route | None = None
    dossier: Dossier | None = None
    cards: list[NeutralCard] = []
    ranks: list[Rank] = []
    diverging: list[str] = []
    """The letters of the two cards whose authors held the focused debate."""
    short_version: str = ""
    """Markdown: the answer first, a few short lines, the objection, and one next step."""
    short_version_by: Literal["editor", "template"] | None = None


class Claim(Fact):
    """A finding of the researcher."""

    id: str
    found_in_pass: int = 1
    label: Label | None = None
    """None if the fact-checker did not take it up."""
    reason: str = ""
    check: Evidence | None = None
    """The fact-checker's own quote."""


class Pass(Data):
    number: int
    approved: bool
    score: float | None = None
    """0 to 10; None with the binary critic, or if no critic could be heard."""
    critique: str = ""
    instructions: list[str] = []


class ResearchDetails(Data):
    protocol: Literal["research"] = "research"
    judge: str = ""
    """The writer's model."""
    critic: Critic = "score"
    pass_score: float = 7
    max_passes: int = 2
    fact_check: bool = True
    tasks: list[str] = []
    claims: list[Claim] = []
    passes: list[Pass] = []
    approved: bool = False


class ReviewDetails(Data):
    protocol: Literal["review"] = "review"
    judge: str = ""
    cross_check: bool = True
    files: list[str] = []
    """The paths under review."""
    parts: int = 0
    """The calls that it takes for every seat to read all the material."""
    parts_read: int = 0
    merged_by: str | None = None
    """The model whose groups were taken. None if code's stood."""
    left_out: list[LeftOut] = []
    unread: list[str] = []
    """What fewer than two seats read, whole or in part."""
    fixed: list[ReviewFinding] = []
    unseen: list[ReviewFinding] = []
    """The earlier review's findings on files that are not in this material."""


class Unsupported(Data):
    """A figure or an address of the report that is in no draft and no source."""

    text: str
    sentence: str


class Audit(Data):
    """It compares words. It cannot tell a claim from its denial, and is no measure of truth."""

    kept: float
    """The share of the drafts' points that the report carries, from 0 to 1."""
    seats: dict[str, float]
    """The same, for each seat's."""
    points: int
    unsupported: list[Unsupported] = []


class Paragraph(Data):
    """By its offsets in the report, with the drafts whose points it carries."""

    start: int
    end: int
    drafts: list[str]


class Contradiction(Data):
    about: str
    sides: list[list[Point]]


class FuseDetails(Data):
    protocol: Literal["fuse"] = "fuse"
    judge: str = ""
    """The writer's model."""
    samples: int = 1
    drafts: dict[str, str] = {}
    """The seat of each, by its name."""
    mapped: bool = False
    contradictions: list[Contradiction] = []
    stages: int = 0
    """The partial fusions that were needed, if the drafts overflowed the writer's window."""
    repaired: bool = False
    audit: Audit | None = None
    paragraphs: list[Paragraph] = []


class CustomDetails(Data):
    """Those of a protocol that a package adds. It may hold any other field that JSON can."""

    model_config = ConfigDict(extra="allow")

    protocol: str = Field(json_schema_extra={"not": {"enum": list(BUILT_IN_PROTOCOLS)}})
    judge: str = ""


def _tag_of(details: Any) -> str:
    name = details.get("protocol") if isinstance(details, dict) else getattr(details, "protocol", None)
    return str(name) if name in BUILT_IN_PROTOCOLS else "custom"


Details = Annotated[
    Annotated[DebateDetails, Tag("debate")]
    | Annotated[CouncilDetails, Tag("council")]
    | Annotated[HypothesisDetails, Tag("hypothesis")]
    | Annotated[ResearchDetails, Tag("research")]
    | Annotated[PollDetails, Tag("poll")]
    | Annotated[ReviewDetails, Tag("review")]
    | Annotated[FuseDetails, Tag("fuse")]
    | Annotated[CustomDetails, Tag("custom")],
    Discriminator(_tag_of),
]
