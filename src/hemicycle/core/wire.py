"""The bodies that a server and its Client exchange, and how an error travels between them."""

import base64
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from hemicycle.core import errors, limits
from hemicycle.core.access import Caller, NewToken, Token
from hemicycle.core.attachment import Attachment
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, DebateSummary, PendingQuestion, Phase, Status, VerdictSummary
from hemicycle.core.errors import HemicycleError, InputError
from hemicycle.core.model_spec import Price, Residency, Tier
from hemicycle.core.request import Amount, Critic, Decide, Length, Level, Mode, Passes, Protocol, Rounds
from hemicycle.core.text import one_line, storable

PING_SECONDS = 15.0
"""A stream is never silent for longer."""
_MOST_NAMES = 1000
"""Only keeps absurd lists from being read. The real limits have messages of their own."""


class TooLargeError(InputError):
    """The request's body is over the server's limit."""


# A subclass comes before its base.
ERRORS: dict[str, tuple[type[HemicycleError], int]] = {
    "not_found": (errors.NotFoundError, 404),
    "too_large": (TooLargeError, 413),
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

    def as_error(self) -> HemicycleError:
        return ERRORS.get(self.code, ERRORS["internal"])[0](self.message)


class Body(Data):
    # A misspelt `budget` that was ignored would cost money. FastAPI's first use of a deferred body warns.
    model_config = ConfigDict(extra="forbid", defer_build=False)


class AttachmentBody(Body):
    """Either `text`, or `data` in base64, which is read as the extension of `name` says."""

    name: Annotated[str, Field(min_length=1, max_length=1000)]
    text: str | None = None
    data: str | None = None

    @classmethod
    def of(cls, attachment: Attachment) -> Self:
        if isinstance(attachment.content, str):
            return cls(name=storable(attachment.name), text=storable(attachment.content))
        return cls(name=storable(attachment.name), data=base64.b64encode(attachment.content).decode())

    def attachment(self) -> Attachment:
        name = one_line(self.name, 80)
        if self.text is not None and self.data is None:
            return Attachment(self.name, storable(self.text))
        if self.data is None or self.text is not None:
            raise InputError(f"The attachment {name} needs either `text` or `data`. Give one of them.")
        try:
            # The `base64` command wraps its lines.
            return Attachment(self.name, base64.b64decode(self.data.replace("\n", "").replace("\r", ""), validate=True))
        except ValueError:
            raise InputError(f"The `data` of {name} is not base64. Encode it, or send `text`.") from None


class SeatBody(Data):
    provider: str | None = None
    """Not used: the model's id says which it is."""
    model: str


class ConfigBody(Data):
    """AdviceRoom's spelling of some options. Like AdviceRoom, it ignores other keys."""

    max_rounds: Rounds | None = None
    tools_enabled: bool | None = None
    synthesizer_model: str | None = None
    mode: Mode | None = None


_Names = Annotated[list[str], Field(max_length=_MOST_NAMES)]
_Personas = Annotated[dict[str, str], Field(max_length=_MOST_NAMES)]


class NewDebate(Body):
    """A question and its options, named as in Python. Null leaves the choice to the server's settings."""

    question: str
    protocol: Protocol = "debate"
    models: _Names | None = None
    judge: _Names | str | None = None
    persona: _Personas | None = None
    mode: Mode | None = None
    rounds: Rounds | None = None
    choices: _Names | None = None
    decide: Decide | None = None
    attachments: Annotated[list[AttachmentBody], Field(max_length=limits.MAX_ATTACHMENTS)] | None = None
    follow_up: str | None = None
    language: str | None = None
    length: Length | None = None
    instructions: str | None = None
    no_tools: bool = False
    ask_user: bool = False
    web: bool = False
    private: bool = False
    allow: _Names | None = None
    budget: Amount | None = None
    deadline: Amount | None = None
    seed: Annotated[int, Field(ge=0, le=limits.MAX_SEED)] | None = None
    level: Level | None = None
    require_sources: bool | None = None
    critic: Critic | None = None
    passes: Passes | None = None
    no_fact_check: bool = False
    participants: Annotated[list[SeatBody], Field(max_length=_MOST_NAMES)] | None = None
    persona_overrides: _Personas | None = None
    config: ConfigBody | None = None

    def options(self) -> dict[str, Any]:
        """As `Chamber.create` takes them."""
        translated = {"question", "attachments", "ask_user", "participants", "persona_overrides", "config"}
        options = {name: value for name, value in self if name not in translated and value is not None}
        for name, (spelling, value) in self._other_spellings().items():
            if value and options.get(name) and options[name] != value:
                raise InputError(f"`{name}` and `{spelling}` set the same thing, and differ. Give only one of them.")
            if value:
                options[name] = value
        files = [body.attachment() for body in self.attachments or ()]
        return options | {"no_questions": not self.ask_user, "file": files}

    def _other_spellings(self) -> dict[str, tuple[str, object]]:
        config = self.config or ConfigBody()
        return {
            "models": ("participants", [seat.model for seat in self.participants or ()]),
            "persona": ("persona_overrides", self.persona_overrides),
            "rounds": ("config.max_rounds", config.max_rounds),
            "judge": ("config.synthesizer_model", config.synthesizer_model),
            "mode": ("config.mode", config.mode),
            "no_tools": ("config.tools_enabled", config.tools_enabled is False),
        }


class AnswerBody(Body):
    answer: str | None
    """Null lets the debate go on without one."""


class Created(Ok):
    debate_id: str
    question: str
    participants: int
    stream_url: str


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
