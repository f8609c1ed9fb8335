"""Sends one request through pydantic-ai, once, and finds what the provider really said if it fails."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as m
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from hemicycle.core.call import Call, Failure, Reply
from hemicycle.models import replies
from hemicycle.models.connections import Watch
from hemicycle.models.refusals import Refusal, explain
from hemicycle.models.request import WireRequest, request_for
from hemicycle.models.route import Endpoint, ReplyTooLargeError

_PROBLEMS = (
    (errors.ModelQuotaExceededError, "no_credit"),
    (errors.ModelContextWindowExceededError, "too_long"),
    (errors.ContentFilterError, "filtered"),
)
_WHY_IT_STOPPED = ("refusal_category", "refusal", "block_reason", "finish_reason", "finish_message")
_DEEPEST = 6

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


def of_exception(error: Exception, watch: Watch, *, streamed: bool) -> Refusal:
    chain = list(_chain(error))
    if too_large := next((one for one in chain if isinstance(one, ReplyTooLargeError)), None):
        return Refusal(str(too_large), problem="too_large", billed=True)
    if inside := _inside_a_success(watch, streamed=streamed):
        return inside
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    refusal = Refusal(
        said=_words(getattr(error, "body", None)) or ("no reason was given" if status else _innermost(chain)),
        status=status,
        code=" ".join(str(getattr(error, name, None) or "") for name in ("provider_error_code", "provider_error_type")),
        problem=next((problem for kind, problem in _PROBLEMS if isinstance(error, kind)), None),
        retry_after=getattr(error, "retry_after", None) or _fractional_wait(error),
        billed=bool(getattr(error, "in_stream", False)),
    )
    if status:
        return refusal
    if problem := _on_the_way(chain):
        return replace(refusal, problem=problem)
    if getattr(error, "phase", None) in ("pool", "connect"):
        return replace(refusal, problem="unavailable")
    if isinstance(error, TimeoutError | errors.ModelTimeoutError):
        return replace(refusal, said=str(watch.silence), problem="timeout", billed=True)
    # pydantic-ai raises these before sending, for a request that it knows the provider would refuse.
    if isinstance(error, errors.UserError | errors.ModelRequestRejectedError | errors.ModelFeatureUnsupportedError):
        return replace(refusal, problem=refusal.problem or "rejected")
    broke_off = isinstance(error, errors.ModelConnectionError)
    return replace(refusal, problem=refusal.problem or ("cut_stream" if broke_off else None), billed=True)


def of_response(response: ModelResponse, watch: Watch, *, streamed: bool) -> Refusal | None:
    """None if the model finished, or ran into the output limit."""
    details = response.provider_details or {}
    why = ", ".join(str(details[name]) for name in _WHY_IT_STOPPED if details.get(name))
    if response.finish_reason == "content_filter":
        return Refusal(why or "no reason was given", problem="filtered", billed=True)
    if response.finish_reason == "error" or re.search("(?i)malformed|error|insufficient|abort", why):
        ended = Refusal(f"the model stopped with: {why or 'error'}", billed=True)
        return _inside_a_success(watch, streamed=False) or ended
    if streamed and not (response.finish_reason or why):
        ended = Refusal("the stream ended with no finish reason", problem="cut_stream", billed=True)
        return _inside_a_success(watch, streamed=True) or ended
    return None if response.parts else _inside_a_success(watch, streamed=False)


def _inside_a_success(watch: Watch, *, streamed: bool) -> Refusal | None:
    """What came with HTTP 200 and could not be read as a reply."""
    if watch.status != 200:
        return None
    text = watch.body.decode(errors="replace").strip()
    if text.startswith("<"):
        return Refusal(_words(text), problem="web_page")
    body = _json(text)
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    holder = choices[0] if choices and isinstance(choices, list) and isinstance(choices[0], dict) else {}
    if error := body.get("error") or holder.get("error") or (body if body.get("object") == "error" else None):
        fields = error if isinstance(error, dict) else {}
        codes = [str(fields.get(name) or "") for name in ("code", "status", "type")]
        status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), None)
        return Refusal(_words(error), status, " ".join(codes), billed=bool(holder))
    if streamed and {"choices", "content", "candidates"} & set(body):
        return Refusal("it sent a whole reply in place of a stream", problem="rejected", billed=True)
    return None


def _on_the_way(chain: list[BaseException]) -> str | None:
    """A problem that kept the request from reaching the provider."""
    names = " ".join(type(one).__name__ for one in chain)
    if "SSLCertVerificationError" in names or any("CERTIFICATE_VERIFY_FAILED" in str(one) for one in chain):
        return "certificate"
    if "Proxy" in names:
        return "proxy"
    return "no_credentials" if re.search("Credential|RefreshError|TokenRetrieval|SSOToken", names) else None


def _fractional_wait(error: Exception) -> float | None:
    """pydantic-ai reads only the whole seconds and the dates that HTTP allows, but gateways also send 0.5."""
    header = (getattr(error, "headers", None) or {}).get("retry-after", "")
    return float(header) if re.fullmatch(r"\d*\.\d+", header) else None


def _words(body: object, depth: int = 0) -> str:
    """The message inside an error's body, in any of the shapes that providers and proxies give it."""
    body = _json(body) or body if isinstance(body, str) else body
    if isinstance(body, list) and depth < _DEEPEST:
        return "; ".join(_words(one, depth + 1) for one in body[:3])
    if isinstance(body, dict) and depth < _DEEPEST:
        parts = [body[name] for name in ("error", "Error", "message", "Message", "detail") if body.get(name)]
        # OpenRouter's own message says only that its host failed.
        more = body.get("metadata")
        parts += [more.get(name) for name in ("provider_name", "raw", "reasons")] if isinstance(more, dict) else []
        return ": ".join(dict.fromkeys(_words(part, depth + 1) for part in parts if part)) or str(body)
    text = str(body or "")[:5000]
    return re.sub(r"(?s)<(script|style)\b.*?(</\1>|\Z)|<[^<>]*>", " ", text) if text.lstrip().startswith("<") else text


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(2 * _DEEPEST):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _innermost(chain: list[BaseException]) -> str:
    """An SDK says "Connection error."; the error beneath it says which."""
    said = ""
    for error in chain:
        said = str(error) or said or type(error).__name__
        wraps = isinstance(error, errors.ModelConnectionError | OSError | httpx2.HTTPError)
        if not (wraps or "Connection" in type(error).__name__):
            break
    return said


async def send(model: Model, route: Endpoint, call: Call, on_text: Callable[[str], None] | None) -> Reply | Failure:
    request, watch = request_for(model, route, call, watched=on_text is not None), Watch()
    refusal: Refusal | None
    try:
        async with watch.during(route.spec.timeout):
            response = await _response(model, request, watch, watch.counting(on_text))
    except Exception as error:
        # A broken server can make an SDK raise nearly anything, and that must cost one turn, not the debate.
        refusal = of_exception(error, watch, streamed=request.streamed)
        return explain(refusal, route, request.call, request.features)
    charged = (response.provider_details or {}).get("cost") if route.spec.provider == "openrouter" else watch.cost
    reply = replies.read(response, request.call, request.settings.get("temperature"), charged)
    if refusal := of_response(response, watch, streamed=request.streamed):
        counted = None if reply.tokens.estimated or refusal.problem == "cut_stream" else reply.tokens
        return explain(replace(refusal, tokens=counted), route, request.call, request.features)
    return reply.model_copy(update={"from_cache": True}) if watch.from_cache else reply


async def _response(
    model: Model, request: WireRequest, watch: Watch, on_text: Callable[[str], None]
) -> m.ModelResponse:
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
