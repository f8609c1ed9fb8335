"""The routes for OpenAI's clients. A debate is the host's, so it goes on whatever becomes of the request."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from hemicycle.core.debate import Debate, Usage
from hemicycle.core.errors import DebateFailedError, HemicycleError, ServerError
from hemicycle.core.wire import ErrorReply
from hemicycle.floor.together import first_of
from hemicycle.hosting.callers_chamber import CallersChamber
from hemicycle.reports.as_json import to_json
from hemicycle.reports.safe import inert_line
from hemicycle.server.callers import TheHost, WritersChamber
from hemicycle.server.guard import bearer
from hemicycle.server.open_streams import COUNTED_AS_STREAM
from hemicycle.server.openai import shapes
from hemicycle.server.openai.chat import MODELS, protocol_of, read_chat
from hemicycle.server.openai.chores import chore_reply
from hemicycle.server.openai.errors import in_both_shapes
from hemicycle.server.openai.reply import reply_of
from hemicycle.server.openai.retries import start_or_join
from hemicycle.server.refusals import refusal

KEEP_ALIVE_SECONDS = 10.0
_RESTART_SECONDS = 5
_CHUNK = {"object": "chat.completion.chunk"}

router = APIRouter(prefix="/v1", tags=["openai"])


@router.get("/models")
async def list_protocols() -> shapes.ChatModels:
    """One model for each protocol."""
    return shapes.ChatModels(data=[shapes.ChatModel(id=name) for name in MODELS])


@router.get("/models/{model:path}")
async def get_protocol(model: str) -> shapes.ChatModel:
    protocol_of(model)
    return shapes.ChatModel(id=model)


@router.post(
    "/chat/completions",
    dependencies=[COUNTED_AS_STREAM],
    response_model=shapes.ChatCompletion,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
async def complete(request: Request, body: shapes.ChatRequest, chamber: WritersChamber, host: TheHost) -> Response:
    """Hold a debate on the last user message, and reply with its verdict in Markdown."""
    protocol_of(body.model)
    if chore := await asyncio.to_thread(chore_reply, body):
        return _without_a_debate(body, chore)
    chat = await asyncio.to_thread(read_chat, body, host.settings.defaults.language)
    debate = await start_or_join(chamber, host.engine.store, chat, request.headers)
    headers = {"X-Debate-Id": debate.id}
    if debate.expected and debate.expected.cost_usd is not None:
        headers["X-Expected-Cost-Usd"] = f"{debate.expected.cost_usd:.6f}"
    if body.stream:
        events = _events(request, body, chamber, debate)
        return StreamingResponse(events, headers=headers | {"X-Accel-Buffering": "no"}, media_type="text/event-stream")
    try:
        debate = await _decided(request, chamber, debate.id, _hung_up(request))
    except DebateFailedError as error:
        return refusal(error, 502, headers)
    except ServerError as error:
        return refusal(error, 503, headers | {"Retry-After": str(_RESTART_SECONDS)})
    choice = shapes.ChatChoice(message=shapes.ChatReply(content=await asyncio.to_thread(reply_of, debate)))
    completion = shapes.ChatCompletion(**_head(body, debate), choices=[choice], usage=shapes.ChatUsage.of(debate.usage))
    return Response(to_json(completion, indent=None), headers=headers, media_type="application/json")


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
    request: Request, body: shapes.ChatRequest, chamber: CallersChamber, begun: Debate
) -> AsyncIterator[str]:
    head = _head(body, begun)
    yield _chunk(head, {"role": "assistant", "content": ""})
    deciding = asyncio.create_task(_decided(request, chamber, begun.id))
    try:
        while not (await asyncio.wait([deciding], timeout=KEEP_ALIVE_SECONDS))[0]:
            yield ": keep-alive\n\n"
        debate = deciding.result()
    except HemicycleError as error:
        reply = ErrorReply.of(error)
        yield _event(in_both_shapes(reply.model_dump(), reply.http_status))
        return
    finally:
        deciding.cancel()
    # Line by line, since some chat programs refuse a very long event.
    for line in (await asyncio.to_thread(reply_of, debate)).splitlines(keepends=True):
        yield _chunk(head, {"content": line})
    yield _end(head, body, debate.usage)


def _chunk(head: dict[str, Any], delta: dict[str, str], finish_reason: str | None = None) -> str:
    return _event(head | _CHUNK | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _end(head: dict[str, Any], body: shapes.ChatRequest, usage: Usage) -> str:
    counts = _event(head | _CHUNK | {"choices": [], "usage": shapes.ChatUsage.of(usage).model_dump()})
    wanted = body.stream_options and body.stream_options.include_usage
    return _chunk(head, {}, "stop") + (counts if wanted else "") + "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {to_json(data, indent=None)}\n"


async def _decided(
    request: Request, chamber: CallersChamber, debate_id: str, *stoppers: Coroutine[Any, Any, Debate]
) -> Debate:
    """The debate with its verdict. Each of the other jobs can only raise."""
    debate = await first_of(chamber.wait(debate_id), _shut_out(request, debate_id), *stoppers)
    if debate.verdict is None:
        cause = inert_line(debate.error or f"It was {debate.status}.")
        raise DebateFailedError(f"Debate {debate.id} ended without a verdict. {cause}", debate.id)
    return debate


async def _shut_out(request: Request, debate_id: str) -> Debate:
    state = request.app.state
    await first_of(state.closing.wait(), state.host.sentry.until_refused(bearer(request.scope)))
    raise ServerError(f"The server is stopping. Debate {debate_id} goes on when it is back.")


async def _hung_up(request: Request) -> Debate:
    while (await request.receive())["type"] != "http.disconnect":
        continue
    raise ClientDisconnect
