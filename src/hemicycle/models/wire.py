"""Sends one request through pydantic-ai, once, and turns whatever happens into a Reply or a Refusal."""

import asyncio
import os
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as m
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from hemicycle.core.call import Call, Cause, Quirks, Reply
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.shape import json_schema
from hemicycle.models import replies, reply_size
from hemicycle.models.grammar import grammar
from hemicycle.models.history import history, with_results_acknowledged, without_tools
from hemicycle.models.providers import providers
from hemicycle.models.refusals import Refusal
from hemicycle.models.tool_schemas import portable

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

_CONNECT_SECONDS = 10
_CAUSES: tuple[tuple[type[Exception], Cause], ...] = (
    (errors.ModelQuotaExceededError, "no_credit"),
    (errors.ModelContextWindowExceededError, "too_long"),
    (errors.ContentFilterError, "filtered"),
    (TimeoutError, "timeout"),
)
# pydantic-ai passes on no header of a good reply, so a hook of the HTTP client notes this for the task that is calling.
_cache_hits: ContextVar[list[str]] = ContextVar("cache_hits")


async def note_cache_hits(response: httpx2.Response) -> None:
    """OmniRoute says X-OmniRoute-Cache: HIT. Other gateways' headers differ only by name."""
    hits = [name for name, value in response.headers.items() if "cache" in name and value.upper().startswith("HIT")]
    _cache_hits.get([]).extend(hits)


async def send(
    model: Model, spec: ModelSpec, call: Call, quirks: Quirks, on_text: Callable[[str], None] | None
) -> Reply | Refusal:
    call = _as_accepted(call, spec, quirks)
    messages = history(call.messages, model.system, responses_api=quirks.through_responses)
    settings, parameters = _settings(model, spec, call, quirks), _parameters(spec, call, quirks)
    streamed = on_text is not None and not quirks.no_stream
    if streamed and quirks.no_stream_options:
        from openai import omit

        settings["extra_body"] = {**settings.get("extra_body", {}), "stream_options": omit}
    _cache_hits.set([])
    try:
        async with asyncio.timeout(spec.timeout):
            listener = reply_size.counting(on_text) if on_text and streamed else None
            response = await _request(model, messages, cast(ModelSettings, settings), parameters, listener)
    except Exception as error:
        # A broken server can make an SDK raise nearly anything, and that must cost one turn, not the debate.
        return _refusal(error, spec)
    if response.finish_reason == "content_filter":
        return Refusal("the provider stopped it", cause="filtered", billed=True)
    if response.finish_reason == "error" or (streamed and not _finished(response)):
        return Refusal("the stream ended with no finish reason", cause="cut_stream", billed=True)
    reply = replies.read(response, call, settings.get("temperature"))
    return reply.model_copy(update={"from_cache": True}) if _cache_hits.get() else reply


def _as_accepted(call: Call, spec: ModelSpec, quirks: Quirks) -> Call:
    # llama.cpp refuses tools beside a grammar. Ollama ignores `tool_choice`, so only their absence closes its tools.
    withheld = quirks.no_tools or _uses_grammar(spec) or (call.tools_closed and spec.provider == "ollama")
    if withheld or not call.tools:
        return replace(call, messages=without_tools(call.messages), tools=(), tools_closed=False)
    if "mistral" in (spec.provider, spec.maker):
        return replace(call, messages=with_results_acknowledged(call.messages))
    return call


async def _request(
    model: Model,
    messages: list[m.ModelMessage],
    settings: ModelSettings,
    parameters: ModelRequestParameters,
    on_text: Callable[[str], None] | None,
) -> m.ModelResponse:
    if on_text is None:
        return await model_request(model, messages, model_settings=settings, model_request_parameters=parameters)
    async with model_request_stream(
        model, messages, model_settings=settings, model_request_parameters=parameters
    ) as stream:
        reply_at = None
        async for event in stream:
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


def _settings(model: Model, spec: ModelSpec, call: Call, quirks: Quirks) -> dict[str, Any]:
    provider = providers()[spec.provider]
    settings: dict[str, Any] = {
        "max_tokens": min(call.max_output, quirks.output_cap or call.max_output),
        "timeout": spec.timeout
        if provider.format == "gemini"
        else httpx2.Timeout(spec.timeout, connect=_CONNECT_SECONDS),
        "framing_announcement": "never",
        "extra_headers": dict(provider.headers),
    }
    if call.temperature is not None and not quirks.no_temperature and not _refuses_temperature(model):
        settings["temperature"] = call.temperature
    if call.seed is not None and provider.takes_seed and not quirks.no_seed:
        settings["seed"] = call.seed
    if call.tools_closed:
        settings["tool_choice"] = "none"
    if quirks.through_responses:
        # Otherwise OpenAI keeps the debate. The reasoning then comes back encrypted, and travels in `whole`.
        settings["openai_store"] = False
    if provider.format == "gemini":
        settings["max_retries"] = 0
    elif provider.format == "anthropic":
        settings["cache"] = True
    elif spec.provider == "openrouter" and spec.maker == "anthropic":
        settings["extra_body"] = {"cache_control": {"type": "ephemeral"}}
    elif _uses_grammar(spec):
        settings["extra_body"] = {"grammar": grammar(call.shape)}
    return settings


def takes_tools_elsewhere(model: Model) -> bool:
    """Whether it is known to refuse tools over Chat Completions, so that no request need be spent finding out."""
    profile = model.profile
    return bool(
        profile.get("openai_chat_function_tools_require_reasoning_off") and profile.get("thinking_enabled_by_default")
    )


def _refuses_temperature(model: Model) -> bool:
    # The version of Anthropic's API that its SDK speaks takes no temperature, for any model.
    return model.system == "anthropic" or bool(model.profile.get("openai_supports_reasoning"))


def _uses_grammar(spec: ModelSpec) -> bool:
    return spec.provider == "local" and spec.small


def _parameters(spec: ModelSpec, call: Call, quirks: Quirks) -> ModelRequestParameters:
    """Every prompt describes its reply's fields, so prompted output needs nothing more."""
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=portable(tool.parameters), strict=False
        )
        for tool in call.tools
    ]
    parameters = ModelRequestParameters(function_tools=tools)
    output = "prompted" if quirks.no_schema or _uses_grammar(spec) else spec.output
    schema = json_schema(call.shape)
    if output == "native":
        shape = OutputObjectDefinition(schema, name="reply", strict=True)
        return replace(parameters, output_mode="native", output_object=shape)
    if output == "tool" and not quirks.no_tools:
        reply = ToolDefinition(
            name=replies.REPLY_TOOL, description="Give your reply.", parameters_json_schema=schema, kind="output"
        )
        return replace(parameters, output_mode="tool", output_tools=[reply], allow_text_output=False)
    return parameters


def _finished(response: m.ModelResponse) -> bool:
    return bool(response.finish_reason or (response.provider_details or {}).get("finish_reason"))


def _refusal(error: Exception, spec: ModelSpec) -> Refusal:
    if too_large := reply_size.too_large_in(error):
        return Refusal(str(too_large), cause="unreadable", billed=True)
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    refusal = Refusal(
        said=_words(getattr(error, "body", None)) or _innermost(error),
        status=status,
        code=" ".join(str(getattr(error, name, None) or "") for name in ("provider_error_code", "provider_error_type")),
        cause=next((cause for kind, cause in _CAUSES if isinstance(error, kind)), None),
        retry_after=getattr(error, "retry_after", None) or _fractional_wait(error),
        billed=bool(getattr(error, "in_stream", False)),
    )
    if status or getattr(error, "phase", None) in ("pool", "connect"):
        return refusal
    if isinstance(error, TimeoutError | errors.ModelTimeoutError):
        return replace(refusal, said=f"no reply in {spec.timeout:g} s", cause="timeout", billed=True)
    # pydantic-ai raises these before sending, for a request that it knows the provider would refuse.
    if isinstance(error, errors.UserError | errors.ModelRequestRejectedError | errors.ModelFeatureUnsupportedError):
        return replace(refusal, cause=refusal.cause or "rejected")
    broke_off = isinstance(error, errors.ModelConnectionError)
    return replace(refusal, cause=refusal.cause or ("cut_stream" if broke_off else None), billed=True)


def _fractional_wait(error: Exception) -> float | None:
    """pydantic-ai reads only the whole seconds and the dates that HTTP allows, but gateways also send 0.5."""
    header = (getattr(error, "headers", None) or {}).get("retry-after", "")
    return float(header) if re.fullmatch(r"\d*\.\d+", header) else None


def _words(body: object) -> str:
    """The message inside an error's body, in any of the shapes that providers and proxies give it."""
    if isinstance(body, dict):
        inner = next((body[name] for name in ("error", "message", "detail") if body.get(name)), None)
        return _words(inner) if inner else str(body)
    text = str(body or "")[:5000]
    return re.sub(r"<[^<>]*>", " ", text) if text.lstrip().startswith("<") else text


def _innermost(error: BaseException) -> str:
    """An SDK says "Connection error."; the error beneath it says which."""
    said = str(error) or type(error).__name__
    while (
        isinstance(error, errors.ModelConnectionError | OSError | httpx2.HTTPError)
        or "Connection" in type(error).__name__
    ):
        if error.__cause__ is None:
            break
        error = error.__cause__
        said = str(error) or said
    return said
