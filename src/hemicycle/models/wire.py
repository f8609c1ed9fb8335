"""Sends one request through pydantic-ai, once, and turns whatever happens into a Reply or a Failure."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from pydantic_ai import messages as m
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from hemicycle.core.call import Call, Failure, Reply
from hemicycle.models import replies, sdk_errors
from hemicycle.models.refusals import Refusal, explain
from hemicycle.models.request import Request, request_for
from hemicycle.models.route import Route
from hemicycle.models.watch import Watch

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


async def send(model: Model, route: Route, call: Call, on_text: Callable[[str], None] | None) -> Reply | Failure:
    request, watch = request_for(model, route, call, watched=on_text is not None), Watch()
    refusal: Refusal | None
    try:
        async with watch.during(route.spec.timeout):
            response = await _response(model, request, watch, watch.counting(on_text))
    except Exception as error:
        # A broken server can make an SDK raise nearly anything, and that must cost one turn, not the debate.
        refusal = sdk_errors.of_exception(error, watch, streamed=request.streamed)
        return explain(refusal, route, request.call, request.features)
    charged = (response.provider_details or {}).get("cost") if route.spec.provider == "openrouter" else watch.cost
    reply = replies.read(response, request.call, request.settings.get("temperature"), charged)
    if refusal := sdk_errors.of_response(response, watch, streamed=request.streamed):
        counted = None if reply.tokens.estimated or refusal.problem == "cut_stream" else reply.tokens
        return explain(replace(refusal, tokens=counted), route, request.call, request.features)
    return reply.model_copy(update={"from_cache": True}) if watch.from_cache else reply


async def _response(model: Model, request: Request, watch: Watch, on_text: Callable[[str], None]) -> m.ModelResponse:
    messages, settings, parameters = request.messages, cast(ModelSettings, request.settings), request.parameters
    if not request.streamed:
        return await model_request(model, messages, model_settings=settings, model_request_parameters=parameters)
    async with model_request_stream(
        model, messages, model_settings=settings, model_request_parameters=parameters
    ) as stream:
        reply_at = None
        async for event in stream:
            # Bedrock's SDK has an HTTP client of its own, whose bytes are not watched.
            watch.silence.broken()
            match event:
                case (
                    m.PartStartEvent(part=m.TextPart(content=text))
                    | m.PartDeltaEvent(delta=m.TextPartDelta(content_delta=text))
                ):
                    on_text(text)
                case m.PartStartEvent(part=m.ToolCallPart(tool_name=replies.REPLY_TOOL, args=arguments)):
                    reply_at = event.index
                    if isinstance(arguments, str):
                        on_text(arguments)
                case m.PartDeltaEvent(delta=m.ToolCallPartDelta(args_delta=str(text))) if event.index == reply_at:
                    on_text(text)
        return stream.get()
