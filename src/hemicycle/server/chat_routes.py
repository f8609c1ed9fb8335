"""The routes for OpenAI's clients, their errors and their retries. A debate goes on whatever becomes of the request."""

import asyncio
import hashlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hemicycle.core.access import Caller
from hemicycle.core.concurrency import first_of
from hemicycle.core.data import now
from hemicycle.core.debate import Debate, DebateSummary, Usage
from hemicycle.core.errors import DebateFailedError, HemicycleError, NotFoundError, ServerError
from hemicycle.core.text import inert_line
from hemicycle.core.wire import ErrorReply
from hemicycle.engine.service import KeyedLocks, Service
from hemicycle.protocols.registry import checked_request, protocol_named
from hemicycle.reports.markdown import to_chat_message
from hemicycle.reports.saving import to_json
from hemicycle.server import chat as shapes
from hemicycle.server.chat import Chat, chore_reply, offered, protocol_of, read_chat
from hemicycle.server.chat_stream import ReportStream
from hemicycle.server.guard import bearer
from hemicycle.server.limits import COUNTED_AS_STREAM
from hemicycle.server.requests import AWriter, TheHost, TheService, refusal
from hemicycle.store.debates import Selection

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}

# The official client waits ten minutes, three times. An older debate was started by some other request.
_RETRIED_WITHIN = timedelta(hours=2)
# A failure is told at once to the attempt that waits on it, and the client pauses for a minute at most.
_FAILED_WITHIN = timedelta(minutes=2)
_MOST_COMPARED = 200

_turns = KeyedLocks()

KEEP_ALIVE_SECONDS = 10.0
_RESTART_SECONDS = 5
_CHUNK = {"object": "chat.completion.chunk"}

router = APIRouter(prefix="/v1", tags=["openai"])


def in_both_shapes(ours: dict[str, Any], status: int) -> dict[str, Any]:
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return ours | {"error": {"message": ours["message"], "type": kind, "param": None, "code": ours.get("code")}}


class OpenAIErrors:
    """It goes outside the guard, whose refusals never reach a route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: Message | None = None

        async def reshape(message: Message) -> None:
            nonlocal held
            if message["type"] == "http.response.start" and message["status"] >= 400:
                held = message
            elif held is None:
                await send(message)
            else:
                body = json.dumps(in_both_shapes(json.loads(message["body"]), held["status"])).encode()
                headers = MutableHeaders(scope=held)
                headers["Content-Length"] = str(len(body))
                # Retry-After marks the refusals that pass of themselves.
                headers["X-Should-Retry"] = "true" if "Retry-After" in headers else "false"
                await send(held)
                await send({**message, "body": body})

        ours = scope["type"] == "http" and scope["path"].startswith("/v1/")
        await self._app(scope, receive, reshape if ours else send)


async def start_or_join(service: Service, caller: Caller, chat: Chat, headers: Mapping[str, str]) -> Debate:
    if key := headers.get("idempotency-key"):
        return await service.create(caller, chat.question, chat.options, key=_digest(chat, key), past=chat.past)
    # A retry may come while the first attempt's debate is still being planned.
    async with _turns.of(_digest(chat, caller.client_name)):
        retried = headers.get("x-stainless-retry-count", "0") not in ("", "0")
        if debate_id := await _begun(service, caller, chat, retried=retried):
            return await service.get(caller, debate_id)
        return await service.create(caller, chat.question, chat.options, past=chat.past)


def _digest(chat: Chat, salt: str) -> str:
    history = [past.model_dump() for past in chat.past.earlier]
    return hashlib.sha256(json.dumps([salt, chat.question, chat.options, history]).encode()).hexdigest()


async def _begun(service: Service, caller: Caller, chat: Chat, *, retried: bool) -> str | None:
    """The stored plans are the only record, so that a retry also finds its debate after the server has restarted."""
    recent = await service.resources.store.page(
        Selection(caller.client_name, () if retried else ("created", "running")), _MOST_COMPARED
    )
    if not recent.debates:
        return None
    masking = service.masking()
    request = masking.request(checked_request(chat.question, chat.options))
    earlier = [masking.earlier(past) for past in chat.past.earlier]
    for summary in recent.debates:
        is_alike = summary.question == request.question or not protocol_named(request.protocol).needs_question
        if is_alike and summary.created_at > now() - _RETRIED_WITHIN:
            # An imported debate has no plan.
            with suppress(NotFoundError):
                plan = await service.stored_plan(summary.id)
                if (plan.asked or plan.request) == request and plan.earlier == earlier:
                    return None if _failed_long_ago(summary) else summary.id
    return None


def _failed_long_ago(summary: DebateSummary) -> bool:
    stopped = summary.status in ("error", "cancelled", "interrupted")
    return stopped and (summary.completed_at or summary.created_at) < now() - _FAILED_WITHIN


@router.get("/models")
async def list_protocols(host: TheHost) -> shapes.OfferedModels:
    """One model for each protocol, and one more for each named panel."""
    return shapes.OfferedModels(data=[shapes.OfferedModel(id=name) for name in offered(host.settings.panels)])


@router.get("/models/{model:path}")
async def get_protocol(model: str, host: TheHost) -> shapes.OfferedModel:
    protocol_of(model)
    if model not in offered(host.settings.panels):
        raise NotFoundError("The server's settings name no such panel. /v1/models lists the models.")
    return shapes.OfferedModel(id=model)


@router.post(
    "/chat/completions",
    dependencies=[COUNTED_AS_STREAM],
    response_model=shapes.ChatCompletion,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
async def complete(
    request: Request, body: shapes.ChatRequest, service: TheService, caller: AWriter, host: TheHost
) -> Response:
    """Hold a debate on the last user message, and reply with its verdict in Markdown, or its value in JSON."""
    protocol_of(body.model)
    if body.answer_schema is None and (chore := await asyncio.to_thread(chore_reply, body)):
        return _without_a_debate(body, chore)
    chat = await asyncio.to_thread(read_chat, body, host.settings.defaults.language)
    debate = await start_or_join(service, caller, chat, request.headers)
    headers = {"X-Debate-Id": debate.id}
    if debate.expected and debate.expected.cost_usd is not None:
        headers["X-Expected-Cost-Usd"] = f"{debate.expected.cost_usd:.6f}"
    if body.stream:
        events = _events(request, body, service, caller, debate)
        return StreamingResponse(events, headers=headers | {"X-Accel-Buffering": "no"}, media_type="text/event-stream")
    try:
        debate = await _decided(request, service, caller, debate.id, _hung_up(request))
    except DebateFailedError as error:
        return refusal(error, 502, headers)
    except ServerError as error:
        return refusal(error, 503, headers | {"Retry-After": str(_RESTART_SECONDS)})
    headers |= _agreement(debate)
    content = _value(debate) or await asyncio.to_thread(to_chat_message, debate)
    choice = shapes.ChatChoice(message=shapes.ChatReply(content=content))
    completion = shapes.ChatCompletion(**_head(body, debate), choices=[choice], usage=shapes.ChatUsage.of(debate.usage))
    return Response(to_json(completion, indent=None), headers=headers, media_type="application/json")


def _value(debate: Debate) -> str:
    return json.dumps(debate.verdict.value, ensure_ascii=False) if debate.verdict and debate.verdict.fields else ""


def _agreement(debate: Debate) -> dict[str, str]:
    """JSON has no room for the dissent, so a header gives the agreement on the most disputed field."""
    shares = [field.agreement for field in debate.verdict.fields.values()] if debate.verdict else []
    return {"X-Agreement": f"{min(shares):.3g}"} if shares else {}


def _without_a_debate(body: shapes.ChatRequest, text: str) -> Response:
    head: dict[str, Any] = {"id": f"chatcmpl-{uuid.uuid4()}", "created": int(time.time()), "model": body.model}
    if body.stream:
        events = _chunk(head, {"role": "assistant", "content": text}) + _end(head, body, Usage())
        return Response(events, media_type="text/event-stream")
    choice = shapes.ChatChoice(message=shapes.ChatReply(content=text))
    completion = shapes.ChatCompletion(**head, choices=[choice], usage=shapes.ChatUsage.of(Usage()))
    return Response(to_json(completion, indent=None), media_type="application/json")


def _head(body: shapes.ChatRequest, debate: Debate) -> dict[str, Any]:
    return {"id": f"chatcmpl-{debate.id}", "created": int(debate.created_at.timestamp()), "model": body.model}


async def _events(
    request: Request, body: shapes.ChatRequest, service: Service, caller: Caller, begun: Debate
) -> AsyncIterator[str]:
    head = _head(body, begun)
    yield _chunk(head, {"role": "assistant", "content": ""})
    stream = ReportStream(begun)
    deciding = asyncio.create_task(_decided(request, service, caller, begun.id))
    tasks: list[asyncio.Task[Any]] = [deciding]
    if stream.is_live:
        tasks.append(asyncio.create_task(stream.follow(service.watch(caller, begun.id, tokens=True))))
    written = asyncio.create_task(stream.texts.get())
    try:
        while not deciding.done() or written.done():
            await asyncio.wait([deciding, written], timeout=KEEP_ALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if written.done():
                yield _lines(head, written.result())
                written = asyncio.create_task(stream.texts.get())
            elif not deciding.done():
                yield ": keep-alive\n\n"
        debate = deciding.result()
    except HemicycleError as error:
        reply = ErrorReply.of(error)
        yield _event(in_both_shapes(reply.model_dump(), reply.http_status))
        return
    finally:
        for task in (*tasks, written):
            task.cancel()
    unsent = "".join(stream.texts.get_nowait() for _ in range(stream.texts.qsize()))
    yield _lines(head, _value(debate) or unsent + await asyncio.to_thread(stream.rest, debate))
    yield _end(head, body, debate.usage)


def _lines(head: dict[str, Any], text: str) -> str:
    """An event for each, since some chat programs refuse a very long one."""
    return "".join(_chunk(head, {"content": line}) for line in text.splitlines(keepends=True))


def _chunk(head: dict[str, Any], delta: dict[str, str], finish_reason: str | None = None) -> str:
    return _event(head | _CHUNK | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _end(head: dict[str, Any], body: shapes.ChatRequest, usage: Usage) -> str:
    counts = _event(head | _CHUNK | {"choices": [], "usage": shapes.ChatUsage.of(usage).model_dump()})
    wanted = body.stream_options and body.stream_options.include_usage
    return _chunk(head, {}, "stop") + (counts if wanted else "") + "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {to_json(data, indent=None)}\n"


async def _decided(
    request: Request, service: Service, caller: Caller, debate_id: str, *stoppers: Coroutine[Any, Any, Debate]
) -> Debate:
    """The debate with its verdict. Each of the other jobs can only raise."""
    debate = await first_of(service.wait(caller, debate_id), _shut_out(request, debate_id), *stoppers)
    if debate.verdict is None:
        cause = inert_line(debate.error or f"It was {debate.status}.")
        raise DebateFailedError(
            f"Debate {debate.id} ended without a verdict. {cause}", debate.id, resumable=debate.resumable
        )
    return debate


async def _shut_out(request: Request, debate_id: str) -> Debate:
    state = request.app.state
    await first_of(state.closing.wait(), state.host.token_watch.until_refused(bearer(request.scope)))
    raise ServerError(f"The server is stopping. Debate {debate_id} goes on when it is back.")


async def _hung_up(request: Request) -> Debate:
    while (await request.receive())["type"] != "http.disconnect":
        continue
    raise ClientDisconnect
