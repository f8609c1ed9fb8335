"""What a server replies, and how an error travels to its Client. The requests are defined in `bodies`."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict

from hemicycle.core import errors
from hemicycle.core.access import Caller, NewToken, Token
from hemicycle.core.bodies import AnswerBody as AnswerBody
from hemicycle.core.bodies import Body as Body
from hemicycle.core.bodies import NewDebate as NewDebate
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, DebateSummary, Notice, PendingQuestion, Phase, Status, Usage, VerdictSummary
from hemicycle.core.errors import HemicycleError, InputError
from hemicycle.core.model_spec import Price, Residency, Tier
from hemicycle.core.request import Protocol
from hemicycle.core.text import storable

PING_SECONDS = 15.0
"""A stream is never silent for longer."""


class TooLargeError(InputError):
    """The request's body is over the server's limit."""


class TooSlowError(InputError):
    """The request's body did not arrive in time."""


# A subclass comes before its base.
ERRORS: dict[str, tuple[type[HemicycleError], int]] = {
    "not_found": (errors.NotFoundError, 404),
    "too_large": (TooLargeError, 413),
    "too_slow": (TooSlowError, 408),
    "search_closed": (errors.SearchClosedError, 400),
    "over_limit": (errors.OverLimitError, 400),
    "input": (InputError, 400),
    "state": (errors.StateError, 409),
    "unauthorized": (errors.AuthenticationError, 401),
    "forbidden": (errors.ForbiddenError, 403),
    "limit": (errors.LimitError, 429),
    "local_model": (errors.LocalModelError, 409),
    "storage": (errors.StorageError, 503),
    "internal": (errors.ServerError, 500),
}


class Reply(Data):
    # Every field is always sent, and types generated from the OpenAPI file should say so.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Ok(Reply):
    status: Literal["ok"] = "ok"


class ErrorReply(Reply):
    status: Literal["error"] = "error"
    message: str
    code: str = "internal"

    @classmethod
    def of(cls, error: HemicycleError) -> Self:
        code = next((code for code, (kind, _) in ERRORS.items() if isinstance(error, kind)), "internal")
        return cls(message=storable(str(error)), code=code)

    @property
    def http_status(self) -> int:
        return ERRORS.get(self.code, ERRORS["internal"])[1]


class Created(Ok):
    debate_id: str
    question: str
    participants: int
    stream_url: str
    expected: Usage | None = None
    warnings: list[Notice] = []


class Found(Ok):
    source: str = "store"
    debate: Debate


class Changed(Ok):
    """After a cancel, an answer or a resume."""

    debate_id: str
    debate: Debate


class Deleted(Ok):
    debate_id: str
    deleted_from: list[str] = ["store"]


class Listed(DebateSummary, Reply):
    source: str = "store"


class Counted(Listed):
    participants: int  # type: ignore[assignment]
    rounds: int


class Page(Ok):
    total: int
    debates: list[Listed]
    next_cursor: str | None = None


class CountedPage(Ok):
    total: int
    debates: list[Counted]
    next_cursor: str | None = None


class SeatProgress(Reply):
    id: str
    display_name: str
    provider: str
    persona: str
    icon: str
    active: bool
    turns_ok: int
    turns_error: int
    last_confidence: int | None
    last_thesis: str | None


class VerdictBrief(VerdictSummary, Reply):
    synthesizer_model: str | None = None


class Progress(Reply):
    id: str
    question: str
    protocol: Protocol
    status: Status
    phase: Phase
    current_round: int
    max_rounds: int
    total_tokens: int
    participants: list[SeatProgress]
    last_stability: float | None
    verdict: VerdictBrief | None
    pending_questions: list[PendingQuestion]
    created_at: datetime
    completed_at: datetime | None
    error: str | None


class ProgressReply(Ok):
    debate: Progress


class Active(Ok):
    active_debates: list[Progress]
    total: int


class Ping(Reply):
    type: Literal["ping"] = "ping"


class Alive(Ok):
    version: str
    service: str = "hemicycle"


class Health(Ok):
    service_name: str = "Hemicycle"
    version: str
    python_version: str
    tools_count: int
    tools: list[str]
    s3_status: str = "not_configured"
    services: dict[str, str] = {}
    """`ok` or `error`, for each of `temporal`, `redis` and `s3` that is set."""
    llm_status: str
    llm_models_count: int
    """Those that are ready to be called."""


class Identity(Ok, Caller):
    monthly_budget_usd: float | None = None
    spent_this_month_usd: float = 0.0


class ModelRow(Reply):
    id: str
    display_name: str
    provider: str
    category: str
    active: bool
    name: str
    maker: str
    tier: Tier
    residency: Residency
    context_window: int
    price: Price | None
    ready: bool
    needs: str | None


class Models(Ok):
    total: int
    models: list[ModelRow]


class TokenCreated(NewToken, Reply):
    status: Literal["created"] = "created"


class TokenList(Ok):
    tokens: list[Token]


class TokenRevoked(Ok):
    message: str
    token: Token
