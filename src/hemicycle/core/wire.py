"""What a server and its Client send each other, errors included."""

import base64
import json
import re
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, Self, cast, get_args, get_type_hints

from pydantic import ConfigDict, Field

from hemicycle.core import errors, limits
from hemicycle.core.access import Caller, Link, NewToken, Owner, Token
from hemicycle.core.data import Amount, Data
from hemicycle.core.debate import Debate, DebateSummary, Notice, PendingQuestion, Phase, Status, Usage, VerdictSummary
from hemicycle.core.errors import Action, HemicycleError, InputError, Option, Part, worded
from hemicycle.core.models import Price, Residency, Tier
from hemicycle.core.oversight import CostLine
from hemicycle.core.request import ProtocolName
from hemicycle.core.settings import NamedPanel
from hemicycle.core.source import AlreadyRead, Attachment, Document, Folder, Held, Image
from hemicycle.core.text import one_line, storable

_MOST_NAMES = 1000
"""Only keeps absurd lists from being read. The real limits have messages of their own."""
_NAME_CHARACTERS = 8192
_REMARK_CHARACTERS = 10_000

PING_SECONDS = 15.0
"""A stream is never silent for longer."""


_STATUSES: dict[type[HemicycleError], int] = {
    errors.NotFoundError: 404,
    errors.TooLargeError: 413,
    errors.TooSlowError: 408,
    errors.SearchClosedError: 400,
    errors.OverLimitError: 400,
    errors.InputError: 400,
    errors.StateError: 409,
    errors.AuthenticationError: 401,
    errors.ForbiddenError: 403,
    errors.LimitError: 429,
    errors.LocalModelError: 409,
    errors.StorageError: 503,
    errors.ServerError: 500,
}
ERRORS = {kind.code: (kind, status) for kind, status in _STATUSES.items()}
_FIELDS = {"file": "attachments"}
_ROUTES = {
    "list": "GET /api/v1/debates",
    "models": "GET /api/v1/providers",
    "show": "GET /api/v1/debates/{}",
    "watch": "GET /api/v1/debates/{}/stream",
}


class Body(Data):
    # A misspelt `budget` that was ignored would cost money. FastAPI's first use of a deferred body warns.
    model_config = ConfigDict(extra="forbid", defer_build=False)


_Name = Annotated[str, Field(min_length=1, max_length=_NAME_CHARACTERS)]
_Remark = Annotated[str, Field(max_length=_REMARK_CHARACTERS)]


class ImageBody(Body):
    """A PNG or a JPEG."""

    page: Annotated[int, Field(ge=1)] = 1
    data: Annotated[str, Field(max_length=limits.IMAGE_BYTES * 4 // 3 + 4)]
    """In base64."""

    def as_image(self, name: str) -> Image:
        kind = {"iVBO": "png", "/9j/": "jpeg"}.get(self.data[:4])
        if not kind or len(self.data) % 4 or not re.fullmatch(r"[A-Za-z0-9+/]*={0,2}", self.data):
            raise InputError(
                f"An image of {one_line(name, 80)} is not a PNG or JPEG in base64. Send the file as `data`."
            )
        return Image(page=self.page, media_type=f"image/{kind}", data=self.data)


class DocumentBody(Body):
    """What the caller has already read: either its `text`, or the text of each of its `pages`."""

    title: _Name | None = None
    text: str | None = None
    pages: Annotated[list[str], Field(max_length=limits.MAX_PAGES)] | None = None
    caveats: Annotated[list[_Remark], Field(max_length=_MOST_NAMES)] = []
    has_lines: bool = False
    repository: bool = False
    """It is the copy that goes with a diff. Each of its `pages` is a path, a line feed, and that file."""
    slides: bool = False
    ocr_pages: Annotated[list[int], Field(max_length=limits.MAX_PAGES)] = []
    images: Annotated[list[ImageBody], Field(max_length=limits.MAX_IMAGES)] = []
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None

    @classmethod
    def of(cls, document: Document) -> "DocumentBody":
        pages = [document.text[start:end] for start, end in pairwise([*document.page_starts, len(document.text)])]
        # Unchecked, so that what is past a limit is refused by the server, in words.
        return cls.model_construct(
            title=document.title or None,
            text=None if pages else document.text,
            pages=pages or None,
            caveats=document.caveats,
            has_lines=document.has_lines,
            repository=document.kind == "repository",
            slides=document.slides,
            ocr_pages=document.ocr_pages,
            images=[ImageBody.model_construct(page=image.page, data=image.data) for image in document.images],
            sha256=document.sha256 or None,
        )

    def already_read(self, name: str) -> AlreadyRead:
        if (self.text is None) == (self.pages is None):
            raise InputError(f"The `document` of {one_line(name, 80)} needs either `text` or `pages`. Give only one.")
        # The last word of a page must not run into the first of the next.
        pages = [f"{page}\n\n" if page and not page.endswith("\n") else page for page in self.pages or ()]
        document = Document(
            kind="repository" if self.repository else "attachment",
            title=storable(self.title or name),
            address=storable(name),
            text=storable(self.text or "".join(pages)),
            sha256=self.sha256 or "",
            page_starts=list(accumulate(map(len, pages), initial=0))[:-1],
            pages_without_text=[number for number, page in enumerate(pages, 1) if not page],
            has_lines=self.has_lines,
            slides=self.slides,
            ocr_pages=self.ocr_pages,
            images=[image.as_image(name) for image in self.images],
            caveats=[storable(caveat) for caveat in self.caveats],
        )
        return AlreadyRead(name, document)


class FileBody(Body):
    """One of `text`; `data` in base64, which is read as the extension of `name` says; and `document`."""

    name: _Name
    text: str | None = None
    data: str | None = None
    document: DocumentBody | None = None

    def file(self) -> Attachment | AlreadyRead:
        name = one_line(self.name, 80)
        if [self.text, self.data, self.document].count(None) != 2:
            raise InputError(f"The attachment {name} needs either `text` or `data`, or a `document`. Give one of them.")
        if self.document is not None:
            return self.document.already_read(self.name)
        if self.data is None:
            return Attachment(self.name, storable(self.text or ""))
        try:
            # The `base64` command wraps its lines.
            return Attachment(self.name, base64.b64decode(self.data.replace("\n", "").replace("\r", ""), validate=True))
        except ValueError:
            raise InputError(f"The `data` of {name} is not base64. Encode it, or send `text`.") from None


class AttachmentBody(FileBody):
    """A file, as `text`, `data` in base64 or `document`; or a folder, as its `files` and what was `skipped`."""

    files: Annotated[list[FileBody], Field(max_length=limits.FOLDER_FILES)] | None = None
    skipped: Annotated[list[_Remark], Field(max_length=limits.FOLDER_ENTRIES)] = []

    def attachment(self) -> Held:
        name = one_line(self.name, 80)
        if self.files is None:
            if self.skipped:
                raise InputError(f"The attachment {name} has `skipped`, which is for a folder. Give its `files` too.")
            return self.file()
        if (self.text, self.data, self.document) != (None, None, None):
            raise InputError(
                f"The folder {name} has both `files` and content of its own. Move that content into `files`."
            )
        return Folder(self.name, [body.file() for body in self.files], self.skipped)


class RejudgeBody(Body):
    judge: Annotated[list[_Name], Field(max_length=100)] | _Name
    """The new judge, then its stand-ins."""
    budget: Amount | None = None


class AnswerBody(Body):
    answer: str | None
    """Null lets the debate go on without one."""


def over_http(term: Option | Action) -> str:
    if isinstance(term, Action):
        route = _ROUTES.get(term.name, f"POST /api/v1/debates/{{}}/{term.name}")
        return f"`{route.format(term.debate_id[:8])}`"
    name = _FIELDS.get(term.name, term.name)
    return f"`{name}`" if term.value is None else f"`{name}: {json.dumps(term.value, ensure_ascii=False)}`"


class ErrorPart(Data):
    """Some words, an option with any value, or an action on any debate."""

    text: str | None = None
    option: str | None = None
    value: str | bool | float | None = None
    action: str | None = None
    debate_id: str | None = None


class Reply(Data):
    # Every field is always sent, and types generated from the OpenAPI file should say so.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Ok(Reply):
    status: Literal["ok"] = "ok"


class ErrorReply(Reply):
    status: Literal["error"] = "error"
    message: str
    code: str = "internal"

    option: str | None = None
    """The option at fault, or the one that would help."""
    resumable: bool = False
    parts: list[ErrorPart] = []
    """The message in pieces, if it names an option or an action, for a client that spells those in its own terms."""

    @classmethod
    def of(cls, error: HemicycleError) -> Self:
        has_terms = any(isinstance(part, Option | Action) for part in error.args)
        return cls(
            message=storable(worded(error, over_http)),
            code=error.code,
            option=error.option and _FIELDS.get(error.option, error.option),
            resumable=error.resumable,
            parts=[_sent(part) for part in error.args] if has_terms else [],
        )

    def message_parts(self) -> list[Part]:
        parts: list[Part] = []
        for part in self.parts:
            if part.option:
                parts.append(Option(part.option, part.value))
            elif part.action in get_args(get_type_hints(Action)["name"]):
                parts.append(Action(cast(Any, part.action), part.debate_id or ""))
            elif part.text is None:
                # A later release knows more actions.
                return [self.message]
            else:
                parts.append(part.text)
        return parts or [self.message]

    @property
    def http_status(self) -> int:
        return ERRORS.get(self.code, ERRORS["internal"])[1]


def _sent(part: Part) -> ErrorPart:
    if isinstance(part, Option):
        return ErrorPart(option=part.name, value=part.value)
    if isinstance(part, Action):
        return ErrorPart(action=part.name, debate_id=part.debate_id)
    return ErrorPart(text=storable(str(part)))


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
    protocol: ProtocolName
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
    failing_models: dict[str, str] = {}
    """Those whose latest call failed, each with the cause."""


class Identity(Ok, Caller):
    links: bool = False
    """Whether this server makes read-only links."""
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
    panels: dict[str, NamedPanel] = {}
    total: int
    models: list[ModelRow]


class TokenCreated(NewToken, Reply):
    status: Literal["created"] = "created"


class TokenList(Ok):
    tokens: list[Token]


class OwnerList(Ok):
    owners: list[Owner]


class LinkList(Ok):
    links: list[Link]


class CostLines(Ok):
    lines: list[CostLine]


class TokenRevoked(Ok):
    message: str
    token: Token
