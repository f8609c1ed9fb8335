"""The debate routes and their body. `router` is served under both prefixes; two others hold the shapes that differ."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field, FiniteFloat, create_model, model_validator
from starlette.types import Receive, Scope, Send

from hemicycle.archives import importer
from hemicycle.archives.json_files import only_debate
from hemicycle.core import limits, wire
from hemicycle.core.access import Caller
from hemicycle.core.concurrency import first_of, heavy_work
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, DebateList, Estimate, Participant, Status, Turn
from hemicycle.core.errors import HemicycleError, InputError, NotFoundError
from hemicycle.core.events import DebateStart, Event
from hemicycle.core.request import Mode, NewLimits, ProtocolName, Rounds
from hemicycle.core.wire import AttachmentBody, Body, Progress, SeatProgress, VerdictBrief
from hemicycle.engine.options import Options
from hemicycle.engine.service import Service
from hemicycle.protocols.registry import DeclaredOption, declared_options, with_implied_question
from hemicycle.reports.exports import EXPORTS
from hemicycle.reports.preview import check_displayable
from hemicycle.reports.saving import to_json
from hemicycle.server.guard import bearer
from hemicycle.server.limits import COUNTED_AS_STREAM
from hemicycle.server.requests import AWriter, TheCaller, TheHost, TheService

_MOST_NAMES = 1000
"""Only keeps absurd lists from being read. The real limits have messages of their own."""

STALLED_SECONDS = 60.0

# The body is read by hand, since AdviceRoom's shape and a newer format_version would fail the Debate's own schema.
_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Debate"}}}}

router = APIRouter(prefix="/debates", tags=["debates"])

_DOCUMENTS = ("markdown", "html", "docx")
_LARGEST_SEQ = 2**31 - 1
# Should a browser show it all the same, the page runs nothing, loads nothing and has no share in this origin.
_EXPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"

admin_shapes = APIRouter(prefix="/debates", tags=["debates"])
v1_shapes = APIRouter(prefix="/debates", tags=["debates"])


class SeatBody(Data):
    provider: str | None = None
    """Not used: the model's id says which it is."""
    model: str


class ConfigBody(Data):
    """AdviceRoom's spelling of some options. Other keys are ignored, unless they name a top-level option."""

    max_rounds: Rounds | None = None
    tools_enabled: bool | None = None
    synthesizer_model: str | None = None
    mode: Mode | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced(cls, given: Any) -> Any:
        """A `budget` or a `private` that was ignored here would cost money or a secret."""
        options = {*NewDebate.model_fields, "file", "no_questions"} - {*cls.model_fields}
        if isinstance(given, dict) and (misplaced := sorted(options & given.keys())):
            names = ", ".join(f"`{name}`" for name in misplaced)
            raise ValueError(f"should not hold {names}: such options go at the top level of the body")
        return given


_Personas = Annotated[dict[str, str], Field(max_length=_MOST_NAMES)]


class _NewDebate(Body):
    """A question and its options, named as in Python. Null leaves the choice to the server's settings."""

    question: str
    attachments: Annotated[list[AttachmentBody], Field(max_length=limits.MAX_ATTACHMENTS)] | None = None
    ask_user: bool = False
    participants: Annotated[list[SeatBody], Field(max_length=_MOST_NAMES)] | None = None
    persona_overrides: _Personas | None = None
    config: ConfigBody | None = None

    _question = model_validator(mode="before")(with_implied_question)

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


def field_of(option: DeclaredOption) -> tuple[Any, Any]:
    """Only its type is checked here. Its limits are the request's, in the same words on every interface."""
    plain = {
        "boolean": bool,
        "integer": int,
        "number": FiniteFloat,
        "string": str,
        "object": _Personas,
        "schema": dict[str, Any] | str,
        "array": Annotated[list[str], Field(max_length=_MOST_NAMES)],
    }
    kind: Any = cast(Any, Literal)[tuple(option.choices)] if option.choices else plain[option.type]
    if option.name == "judge":
        kind |= str
    return kind | None, Field(None, description=option.help)


if TYPE_CHECKING:
    NewDebate = _NewDebate
else:
    _fields = {
        name: field_of(one) for name, one in declared_options().items() if not one.local and name != "no_questions"
    }
    NewDebate = create_model("NewDebate", __base__=_NewDebate, __doc__=_NewDebate.__doc__, **_fields)


async def progress_of(service: Service, caller: Caller, debate_id: str) -> Progress:
    debate = await service.get(caller, debate_id)
    turns = debate.turns
    scores = [held.stability_score for held in debate.rounds if held.stability_score is not None]
    return Progress(
        **{name: value for name, value in debate if name in Progress.model_fields.keys() - {"participants", "verdict"}},
        current_round=len(debate.rounds),
        max_rounds=await _max_rounds(service, caller, debate),
        participants=[_seat(participant, turns) for participant in debate.participants],
        last_stability=scores[-1] if scores else None,
        verdict=VerdictBrief.model_validate(debate.verdict, from_attributes=True) if debate.verdict else None,
    )


async def _max_rounds(service: Service, caller: Caller, debate: Debate) -> int:
    if isinstance(stated := getattr(debate.details, "max_rounds", None), int):
        return stated
    async with aclosing(service.watch(caller, debate.id)) as events:
        start = await anext(events)
    return start.max_rounds if isinstance(start, DebateStart) else len(debate.rounds)


def _seat(participant: Participant, turns: list[Turn]) -> SeatProgress:
    own = [turn for turn in turns if turn.participant_id == participant.id]
    last = next((turn.position for turn in reversed(own) if turn.position), None)
    return SeatProgress(
        id=participant.id,
        display_name=participant.display_name,
        provider=participant.provider,
        persona=participant.persona_name,
        icon=participant.persona_icon,
        active=participant.active,
        turns_ok=sum(not turn.error for turn in own),
        turns_error=sum(bool(turn.error) for turn in own),
        last_confidence=last.confidence if last else None,
        last_thesis=last.thesis if last else None,
    )


class EventStream(StreamingResponse):
    """An event is taken only once the one before is written, so a viewer that reads nothing holds up only itself.

    A stream that ends early gives no reason: the viewer comes back with `after`, and that request is refused or served.
    """

    media_type = "application/x-ndjson"

    def __init__(self, events: AsyncGenerator[Event, None], status_code: int = 200) -> None:
        # The header keeps nginx from holding lines back.
        super().__init__((), status_code, {"X-Accel-Buffering": "no"})
        self._events = events
        self._written_at = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope["app"].state
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        jobs = (
            self._relay(send),
            self._ping(send),
            self.listen_for_disconnect(receive),
            state.host.token_watch.until_refused(bearer(scope)),
            state.closing.wait(),
        )
        with suppress(HemicycleError, TimeoutError):
            await first_of(*jobs)
        with suppress(TimeoutError):
            await _write(send, b"", more=False)

    async def _relay(self, send: Send) -> None:
        async with aclosing(self._events) as events:
            async for event in events:
                await self._line(send, event)
                # A write that fits the socket's buffer does not yield, and a long replay would hold up the debates.
                await asyncio.sleep(0)

    async def _ping(self, send: Send) -> None:
        while True:
            await asyncio.sleep(self._written_at + wire.PING_SECONDS - time.monotonic())
            if time.monotonic() >= self._written_at + wire.PING_SECONDS:
                await self._line(send, wire.Ping())

    async def _line(self, send: Send, data: Data) -> None:
        await _write(send, to_json(data, indent=None).encode(errors="replace"), more=True)
        self._written_at = time.monotonic()


async def _write(send: Send, body: bytes, *, more: bool) -> None:
    async with asyncio.timeout(STALLED_SECONDS):
        await send({"type": "http.response.body", "body": body, "more_body": more})


@router.post("/import", openapi_extra={"requestBody": _BODY})
async def import_debate(request: Request, service: TheService, caller: AWriter) -> wire.Changed:
    """Store an exported debate, or one that AdviceRoom saved, as the caller's own. Its id may change."""
    body = await request.body()
    async with heavy_work():
        debate = await importer.import_debate(service, caller, await asyncio.to_thread(_checked, body))
    return wire.Changed(debate_id=debate.id, debate=debate)


def _checked(body: bytes) -> Debate:
    debate = only_debate(body)
    check_displayable(debate)
    return debate


@router.post("")
async def create(
    request: Request,
    body: NewDebate,
    service: TheService,
    caller: AWriter,
    host: TheHost,
    idempotency_key: Annotated[str | None, Header()] = None,
    tokens: bool = False,
) -> wire.Created:
    """Start a debate, and reply at once. The same request with the same Idempotency-Key gives the same debate.

    `tokens` says that a stream with tokens is about to be opened, so that the opening has them too.
    """
    debate = await service.create(caller, body.question, await options_in(body), key=idempotency_key)
    if tokens:
        host.resources.store.live.expect_viewer(debate.id)
    return wire.Created(
        debate_id=debate.id,
        question=debate.question,
        participants=len(debate.participants),
        stream_url=f"{request.scope['path']}/{debate.id}/stream",
        expected=debate.expected,
        warnings=debate.warnings,
    )


@router.post("/estimate")
async def estimate(body: NewDebate, service: TheService, caller: AWriter) -> Estimate:
    """The calls, tokens and price that the debate would take. No model is called."""
    return await service.estimate(caller, body.question, await options_in(body))


async def options_in(body: NewDebate) -> Options:
    return cast(Options, await asyncio.to_thread(body.options) if body.attachments else body.options())


@router.get("/active")
async def active(
    service: TheService, caller: TheCaller, limit: Annotated[int, Query(ge=1, le=1000)] = 200
) -> wire.Active:
    """The debates that are waiting their turn, running or paused, newest first."""
    found, shown = await service.active(caller), []
    for summary in found.debates[:limit]:
        # It may have been deleted since the list was read.
        with suppress(NotFoundError):
            shown.append(await progress_of(service, caller, summary.id))
    return wire.Active(active_debates=shown, total=found.total)


@router.get("/{debate_id}/status")
async def status(debate_id: str, service: TheService, caller: TheCaller) -> wire.ProgressReply:
    """How far the debate has come, without its transcript."""
    return wire.ProgressReply(debate=await progress_of(service, caller, debate_id))


@router.get("/{debate_id}/stream", response_class=EventStream, dependencies=[COUNTED_AS_STREAM])
async def stream(
    debate_id: str,
    service: TheService,
    caller: TheCaller,
    after: Annotated[int, Query(ge=0, le=_LARGEST_SEQ)] = 0,
    tokens: bool = False,
) -> EventStream:
    """One event a line, from the one after `after` up to `debate_end`. `tokens` adds text as it is written."""
    debate = await service.get(caller, debate_id)
    return EventStream(service.watch(caller, debate.id, after=after, tokens=tokens))


@router.get(
    "/{debate_id}/export",
    response_model=Debate,
    responses={200: {"content": {EXPORTS[name].media_type: {"schema": {"type": "string"}} for name in _DOCUMENTS}}},
)
async def export(
    debate_id: str,
    service: TheService,
    caller: TheCaller,
    format: Literal["markdown", "html", "docx", "json", "sarif", "github"] = "markdown",
    report_only: bool = False,
    language: Literal["en", "fr"] | None = None,
) -> Response:
    """The debate as a file to save, whole or `report_only`; or a review's findings, as `sarif` or `github`.

    `language` is for the fixed text.
    """
    async with heavy_work():
        return await as_a_file(await service.get(caller, debate_id), format, report_only, language)


async def as_a_file(debate: Debate, form: str, report_only: bool, language: str | None) -> Response:
    export = EXPORTS[form]
    written = await asyncio.to_thread(export.write, debate, report_only=report_only, language=language)
    headers = {
        "Content-Disposition": f'attachment; filename="debate-{debate.id[:8]}.{export.extension}"',
        "Content-Security-Policy": _EXPORT_POLICY,
    }
    return Response(written, media_type=export.media_type, headers=headers)


@router.post("/{debate_id}/cancel")
async def cancel(debate_id: str, service: TheService, caller: AWriter) -> wire.Changed:
    """Stop a running or paused debate. It can be resumed."""
    return _changed(await service.cancel(caller, debate_id))


@router.post("/{debate_id}/answer")
async def answer(debate_id: str, body: wire.AnswerBody, service: TheService, caller: AWriter) -> wire.Changed:
    """Answer a paused debate's questions, or skip them with null."""
    return _changed(await service.answer(caller, debate_id, body.answer))


@router.post("/{debate_id}/resume")
async def resume(debate_id: str, service: TheService, caller: AWriter, body: NewLimits | None = None) -> wire.Changed:
    """Go on with a debate that failed or was stopped. No stored reply is paid for again."""
    new = body or NewLimits()
    return _changed(await service.resume(caller, debate_id, new.budget, new.deadline))


@router.post("/{debate_id}/rejudge")
async def rejudge(debate_id: str, body: wire.RejudgeBody, service: TheService, caller: AWriter) -> wire.Changed:
    """Start a new debate in which another judge reads this one's transcript. Only that judge is paid."""
    return _changed(await service.rejudge(caller, debate_id, body.judge, body.budget))


def _changed(debate: Debate) -> wire.Changed:
    return wire.Changed(debate_id=debate.id, debate=debate)


@router.delete("/{debate_id}")
async def delete(debate_id: str, service: TheService, caller: AWriter) -> wire.Deleted:
    """Stop a debate, and remove all that is stored of it."""
    debate = await service.get(caller, debate_id)
    return wire.Deleted(debate_id=debate.id, deleted_from=await service.delete(caller, debate.id))


async def _page(
    service: TheService,
    caller: TheCaller,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
    cursor: str | None = None,
    status: Status | None = None,
    protocol: ProtocolName | None = None,
    q: str | None = None,
    batch: str | None = None,
    parent: str | None = None,
    owner: str | None = None,
) -> DebateList:
    return await service.page(
        caller,
        limit=limit,
        cursor=cursor,
        status=status,
        protocol=protocol,
        q=q,
        batch=batch,
        parent=parent,
        owner=owner,
    )


@admin_shapes.get("")
async def list_debates(page: Annotated[DebateList, Depends(_page)]) -> wire.Page:
    """Newest first. `q` is words of the question or the verdict; `cursor` is the page before's `next_cursor`.

    Rows of batches are left out, unless `batch` is a batch's id or `all`. `parent` gives a debate's follow-ups.
    """
    debates = [wire.Listed(**dict(summary)) for summary in page.debates]
    return wire.Page(total=page.total, debates=debates, next_cursor=page.next_cursor)


@v1_shapes.get("")
async def list_with_counts(page: Annotated[DebateList, Depends(_page)]) -> wire.CountedPage:
    """As under /admin/api, but `participants` and `rounds` are counts."""
    debates = [
        wire.Counted(**dict(summary) | {"participants": summary.num_participants, "rounds": summary.num_rounds})
        for summary in page.debates
    ]
    return wire.CountedPage(total=page.total, debates=debates, next_cursor=page.next_cursor)


@admin_shapes.get("/{debate_id}")
async def get_wrapped(debate_id: str, service: TheService, caller: TheCaller) -> wire.Found:
    """The whole debate as it stands, under `debate`."""
    return wire.Found(debate=await service.get(caller, debate_id))


@v1_shapes.get("/{debate_id}")
async def get(debate_id: str, service: TheService, caller: TheCaller) -> Debate:
    """The whole debate as it stands."""
    return await service.get(caller, debate_id)
