"""The outward shape of a debate: what every interface shows and what an export holds."""

from datetime import datetime
from importlib import import_module
from typing import Any, Literal

from pydantic import Field

from hemicycle.core.call import ToolCall, ToolResult
from hemicycle.core.data import Data
from hemicycle.core.details import Details
from hemicycle.core.models import Residency
from hemicycle.core.request import Mode, ProtocolName, Request
from hemicycle.core.source import Evidence, Source
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Verdict

FORMAT_VERSION = 1
IMPORTED = "imported"
"""The key in the metadata of a debate that was held elsewhere."""
REPORT_ONLY = "report_only"
"""The key in the metadata of an export that leaves the transcript out."""

Status = Literal["created", "running", "paused", "completed", "error", "cancelled", "interrupted"]
Phase = Literal[
    "opening",
    "debate",
    "verdict",
    "completed",
    "error",
    "reading",
    "routing",
    "dossier",
    "opinions",
    "rewriting",
    "review",
    "focused_debate",
    "editing",
    "planning",
    "research",
    "fact_check",
    "analysis",
    "critique",
    "mapping",
    "repair",
]
StopReason = Literal[
    "unanimous",
    "stable",
    "max_rounds",
    "budget",
    "deadline",
    "approved",
    "max_passes",
    "min_probability",
    "safe_lead",
    "all_asked",
]


class Participant(Data):
    id: str
    model_id: str
    provider: str
    display_name: str
    persona_id: str = ""
    persona_name: str = ""
    persona_description: str = ""
    persona_icon: str = ""
    active: bool = True
    maker: str = ""
    label: str = ""
    """The letter under which the other models know this seat."""
    role: str = "seat"


class Position(Data):
    answer: str
    thesis: str = ""
    confidence: int = 50
    arguments: list[str] = []
    challenged: str | None = None
    """The id of the participant that is challenged."""
    challenge_target: str | None = None
    """The point that is challenged."""
    challenge_reason: str | None = None
    evidence: list[Evidence] = []


class Turn(Data):
    participant_id: str
    round_number: int
    phase: Phase
    model_id: str = ""
    """Its participant's model, unless another stood in."""
    content: str = ""
    position: Position | None = None
    tool_calls: list[ToolCall] = []
    tool_results: list[ToolResult] = []
    user_question: str | None = None
    flags: list[str] = []
    tokens_used: int = 0
    duration_ms: int = 0
    timestamp: datetime
    error: str | None = None
    temperature: float | None = None
    """The one that was really sent."""
    data: dict[str, Any] | None = None
    """The typed reply of a turn that is no card."""


class Round(Data):
    number: int
    turns: list[Turn] = []
    stability_score: float | None = None
    timestamp: datetime


class PendingQuestion(Data):
    question: str
    asked_by: str
    round_number: int
    expires_at: datetime | None = None


class UserAnswer(Data):
    question: str
    answer: str
    asked_by: str
    round_number: int
    timestamp: datetime


class Exchange(Data):
    """An earlier question, and its verdict in short."""

    question: str
    answer: str | None = None
    summary: str = ""
    dissent: str = ""


class Notice(Data):
    """A warning that a reader of the verdict should see. `code` is for programs."""

    code: str
    message: str


class Remedy(Data):
    """What would help a debate that failed, for each interface to word."""

    option: str | None = None
    """A limit to raise on resuming, or the option that a new debate needs."""
    resumable: bool = True


class Usage(Data):
    calls: int = 0
    input_tokens: int = 0
    """Cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when some model's price is unknown."""
    approximate: bool = False
    """A price was converted from another currency, or a provider did not report its token counts."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=(
                None if self.cost_usd is None or other.cost_usd is None else round(self.cost_usd + other.cost_usd, 10)
            ),
            approximate=self.approximate or other.approximate,
        )


class ParticipantStats(Data):
    tokens: int = 0
    turns: int = 0
    duration_ms: int = 0


class PositionPoint(Data):
    round: int
    thesis: str
    confidence: int
    answer: str = ""


class StabilityPoint(Data):
    round: int
    score: float


class Stats(Data):
    total_turns: int = 0
    total_tokens: int = 0
    total_duration_ms: int = 0
    """Running time: pauses and the time between a stop and its resume are left out."""
    total_rounds: int = 0
    tool_calls_count: int = 0
    errors_count: int = 0
    tokens_by_participant: dict[str, ParticipantStats] = {}
    position_evolution: dict[str, list[PositionPoint]] = {}
    stability_history: list[StabilityPoint] = []


class Debate(Data):
    """A debate as it stands. The opening is round 0, and is not among `rounds`."""

    format_version: int = FORMAT_VERSION
    id: str
    question: str
    protocol: ProtocolName = "debate"
    mode: Mode
    status: Status
    phase: Phase
    created_at: datetime
    completed_at: datetime | None = None
    verdict: Verdict | None = None
    error: str | None = None
    remedy: Remedy | None = Field(default=None, exclude_if=lambda remedy: remedy is None)
    """Absent where a plain resume is all that is known to help."""
    warnings: list[Notice] = []
    stop_reason: StopReason | None = None
    expected: Usage | None = None
    """What it was expected to take, before it started."""
    usage: Usage = Usage()
    total_tokens: int = 0
    participants: list[Participant] = []
    opening_turns: list[Turn] = []
    rounds: list[Round] = []
    pending_questions: list[PendingQuestion] = []
    user_answers: list[UserAnswer] = []
    sources: list[Source] = []
    request: Request
    parent_id: str | None = None
    earlier: list[Exchange] = []
    """What a follow-up follows, oldest first. It is a copy, so it outlives those debates."""
    batch: str | None = None
    """The id of the batch of which it is a row."""
    seed: int = 0
    owner: str | None = None
    language: str | None = None
    """None when none was given and the question's own could not be told."""
    private: bool = False
    details: Details
    metadata: dict[str, Any] = {}
    stats: Stats = Stats()

    def __repr_args__(self) -> list[tuple[str, object]]:
        """A whole transcript would fill the screen of a notebook or a debugger."""
        answer = self.verdict.answer if self.verdict else None
        return [("id", self.id), ("status", self.status), ("question", one_line(self.question, 80)), ("answer", answer)]

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        # Reports are built on this module, and nothing else here needs them.
        return str(import_module("hemicycle.reports.html").for_a_notebook(self))

    @property
    def turns(self) -> list[Turn]:
        return [*self.opening_turns, *(turn for held in self.rounds for turn in held.turns)]

    @property
    def imported(self) -> bool:
        return IMPORTED in self.metadata

    @property
    def resumable(self) -> bool:
        """Whether it has stopped short, and `resume` could take it further."""
        stopped = self.status in ("error", "cancelled", "interrupted")
        return stopped and not self.imported and (self.remedy is None or self.remedy.resumable)

    @property
    def can_be_made_good(self) -> bool:
        """Whether `resume` would make steps that this completed debate did without."""
        return not self.imported and any(notice.code == "steps_owed" for notice in self.warnings)


class VerdictSummary(Data):
    type: str
    answer: str | None = None
    confidence: int = 0
    summary: str = ""
    caveat: str = ""
    overruled_vote: bool = False


class DebateSummary(Data):
    """One line of a list of debates."""

    id: str
    question: str
    protocol: ProtocolName = "debate"
    mode: Mode
    status: Status = "created"
    phase: Phase = "opening"
    created_at: datetime
    completed_at: datetime | None = None
    total_tokens: int = 0
    cost_usd: float | None = 0.0
    participants: list[Participant] = []
    num_participants: int = 0
    num_rounds: int = 0
    verdict: VerdictSummary | None = None
    parent_id: str | None = None
    owner: str | None = None


class DebateList(Data):
    """Debates, newest first. `total` counts all that match, whatever the limit."""

    debates: list[DebateSummary]
    total: int
    next_cursor: str | None = None
    """Gives the next page, if there is one."""


class Download(Data):
    """An embedded model that is not on this machine yet."""

    model: str
    size: int | None = None
    """Bytes to download at worst, if known."""
    disk_size: int | None = None
    """Bytes that stay on disk, if known."""


class Recipient(Data):
    """A model that may be sent the question and the attachments."""

    id: str
    display_name: str
    provider: str
    residency: Residency


class Estimate(Data):
    protocol: ProtocolName = "debate"
    mode: Mode
    max_rounds: int
    participants: list[Participant]
    judge: str
    """The model that writes the verdict: the judge, the chair or the writer. Empty for a poll that has none."""
    recipients: list[Recipient] = []
    """Every model that may be called: the seats or roles, the judges, the reviewers and all their stand-ins."""
    parent_id: str | None = None
    """The debate that it follows."""
    sources: list[Source] = []
    tools: list[str] = []
    """The tools that may be used. An MCP server goes by its own name."""
    expected: Usage
    """Replies of usual length, two rounds at most, and no retry."""
    worst: Usage
    """Every round, every reply at its limit, and every reply asked for twice. A budget lowers its cost."""
    minimum_budget_usd: float | None = None
    """The smallest budget that is accepted; None when a price is unknown."""
    suggested_budget_usd: float | None = None
    """A budget under which a usual debate runs its course; None when a price is unknown."""
    spending_limit_usd: float | None = None
    """Where spending stops for want of a budget; None when there is a budget."""
    over_limit: bool = False
    """The expected cost is over that limit, so the debate is refused unless it is given a budget."""
    downloads: list[Download] = []
    warnings: list[Notice] = []
