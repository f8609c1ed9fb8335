"""Everything that can happen in a debate, as one closed union. Stored events and streamed events are the same."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from hemicycle.core.call import ToolCall, ToolResult
from hemicycle.core.data import Data, now
from hemicycle.core.debate import Exchange, Phase, Position, Remedy, Status, StopReason, Usage
from hemicycle.core.details import Details
from hemicycle.core.findings import ReviewFinding
from hemicycle.core.request import Mode, ProtocolName, Request
from hemicycle.core.source import Coverage, Evidence, Fact, Source
from hemicycle.core.verdict import FieldCount, Point, Ruling, Tally, Trust, VerdictType


class Speaker(Data):
    """A participant, as events name it."""

    id: str
    model: str
    provider: str
    display_name: str
    persona: str = ""
    icon: str = ""
    maker: str = ""
    label: str = ""
    role: str = "seat"
    persona_id: str = ""
    persona_description: str = ""


class _Stored(Data):
    seq: int = 0
    """The event's rank in its debate, from 1. The store gives it."""
    timestamp: datetime = Field(default_factory=now)


class Imported(Data):
    """What an archive states of a debate, and its rebuilt events cannot add up to."""

    metadata: dict[str, Any] = {}
    usage: Usage = Usage()
    rounds: int = 0
    duration_ms: int = 0
    tool_calls: int = 0
    dropped: list[str] = []


class DebateStart(_Stored):
    type: Literal["debate_start"] = "debate_start"
    debate_id: str
    question: str
    mode: Mode
    max_rounds: int
    participants: list[Speaker]
    protocol: ProtocolName = "debate"
    request: Request
    details: Details
    parent_id: str | None = None
    earlier: list[Exchange] = []
    batch: str | None = None
    seed: int = 0
    owner: str | None = None
    language: str | None = None
    private: bool = False
    expected: Usage | None = None
    imported: Imported | None = None


class PhaseStart(_Stored):
    type: Literal["phase"] = "phase"
    phase: Phase
    round: int = 0
    stop_reason: StopReason | None = None
    """Why the rounds ended; set when the phase is `verdict`."""


class TurnStart(_Stored):
    type: Literal["turn_start"] = "turn_start"
    participant: Speaker
    round: int
    turn: str = ""
    """Names the turn, here and in its chunks and its end. A role can have several in one round, even at once."""
    phase: Phase = "opening"


class CallMade(_Stored):
    """One request to a model, whether it succeeded or not."""

    type: Literal["call"] = "call"
    participant_id: str
    model: str
    round: int
    usage: Usage
    duration_ms: int = 0
    error: str | None = None
    cause: str | None = Field(default=None, exclude_if=lambda cause: cause is None)
    """The kind of error, such as `rate_limit`. A call that was lost when its debate stopped has none."""


class TurnEnd(_Stored):
    type: Literal["turn_end"] = "turn_end"
    participant_id: str
    participant: Speaker
    round: int
    turn: str = ""
    phase: Phase = "opening"
    content: str = ""
    data: dict[str, Any] | None = None
    has_position: bool = False
    position: Position | None = None
    tokens_used: int = 0
    duration_ms: int = 0
    tool_calls: list[ToolCall] = []
    tool_results: list[ToolResult] = []
    error: str | None = None
    flags: list[str] = []
    user_question: str | None = None
    temperature: float | None = None


class SourceAdded(_Stored):
    type: Literal["source"] = "source"
    source: Source


class SourceRead(_Stored):
    """More of an attachment has been read: all of it, or one section."""

    type: Literal["source_read"] = "source_read"
    source_id: str
    coverage: Coverage
    pages: list[int] = []
    characters: int = 0
    notes: list[Fact] = []
    sections: int = 0
    """How many sections all the attachments have, when this is one of them."""


class ToolCalled(_Stored):
    """A call that a model made, or a query that code ran for it."""

    type: Literal["tool_call"] = "tool_call"
    participant_id: str
    round: int
    call: ToolCall
    result: ToolResult
    by_code: bool = False
    """No turn's end repeats it. A Debate gathers those of a role in a phase into one turn that has no text."""


class DetailsChanged(_Stored):
    """Replaces the debate's `details`."""

    type: Literal["details"] = "details"
    details: Details


class StabilityDetails(Data):
    """The three parts of the score. Each runs from 0 to 1, and 1 means that nothing moved."""

    position_delta: float
    confidence_delta: float
    argument_novelty: float


class StabilityMeasured(_Stored):
    type: Literal["stability"] = "stability"
    round: int
    score: float
    threshold: float
    is_stable: bool
    can_stop: bool
    details: StabilityDetails


class UserQuestion(_Stored):
    type: Literal["user_question"] = "user_question"
    participant_id: str
    question: str
    round: int


class DebatePaused(_Stored):
    type: Literal["debate_paused"] = "debate_paused"
    round: int
    expires_at: datetime


class UserAnswered(_Stored):
    type: Literal["user_answer"] = "user_answer"
    answer: str
    round: int


class DebateResumed(_Stored):
    """A new run began, after a pause, a failure, a cancellation or a crash."""

    type: Literal["debate_resumed"] = "debate_resumed"
    phase: Phase | None = None
    """The phase that goes on, if the debate had failed."""
    budget: float | None = None
    deadline: float | None = None
    reopened: bool = False
    """It was completed, and makes good the steps that a provider was away for. A new verdict follows."""


class WarningRaised(_Stored):
    type: Literal["warning"] = "warning"
    code: str
    message: str
    participant_id: str | None = None


class VerdictReached(_Stored):
    type: Literal["verdict"] = "verdict"
    verdict_type: VerdictType
    answer: str | None = None
    value: Any = None
    fields: dict[str, FieldCount] = {}
    confidence: int = 0
    summary: str = ""
    recommendation: str = ""
    report: str = ""
    dissent: str = ""
    would_change_if: str = ""
    agreement_points: list[str] = []
    divergence_points: list[str] = []
    unresolved_questions: list[str] = []
    key_insights: list[str] = []
    evidence: list[Evidence] = []
    caveat: str = ""
    overruled_vote: bool = False
    tally: Tally = Tally()
    trust: Trust = Trust()
    ruling: Ruling | None = None
    findings: list[ReviewFinding] = []
    left_out: list[Point] = []
    synthesizer_model: str | None = None
    tokens_used: int = 0
    duration_ms: int = 0


class ErrorRaised(_Stored):
    type: Literal["error"] = "error"
    error: str
    remedy: Remedy | None = Field(default=None, exclude_if=lambda remedy: remedy is None)


class DebateEnd(_Stored):
    type: Literal["debate_end"] = "debate_end"
    debate_id: str
    status: Status
    rounds: int = 0
    total_tokens: int = 0


class Chunk(Data):
    """More of the text that a model is writing. Never stored, so it has no `seq`."""

    type: Literal["chunk"] = "chunk"
    participant_id: str
    round: int
    turn: str = ""
    role: str = "seat"
    content: str
    offset: int = 0
    """Where `content` goes in the text so far. It returns to 0 when a call is made again."""


StoredEvent = (
    DebateStart
    | PhaseStart
    | TurnStart
    | CallMade
    | TurnEnd
    | SourceAdded
    | SourceRead
    | ToolCalled
    | DetailsChanged
    | StabilityMeasured
    | UserQuestion
    | DebatePaused
    | UserAnswered
    | DebateResumed
    | WarningRaised
    | VerdictReached
    | ErrorRaised
    | DebateEnd
)
Event = StoredEvent | Chunk


@cache
def _adapter() -> TypeAdapter[StoredEvent]:
    return TypeAdapter(Annotated[StoredEvent, Field(discriminator="type")])


def read_event(body: str) -> StoredEvent:
    return _adapter().validate_json(body)
