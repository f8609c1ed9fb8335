"""Words a call the way that its model accepts it, in pydantic-ai's terms."""

from dataclasses import dataclass, replace
from typing import Any

import httpx2
from pydantic_ai import messages as m
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from hemicycle.core.call import Call
from hemicycle.core.model_spec import Effort, ModelSpec, Output
from hemicycle.core.shape import json_schema
from hemicycle.models import conversations
from hemicycle.models.bounds import LONGEST_CALL
from hemicycle.models.grammar import bounded_schema, grammar
from hemicycle.models.history import history
from hemicycle.models.providers import providers
from hemicycle.models.refusals import LEAST_OUTPUT
from hemicycle.models.replies import REPLY_TOOL
from hemicycle.models.route import Route
from hemicycle.models.tool_schemas import portable
from hemicycle.rules.money import input_tokens

_CONNECT_SECONDS = 10
_VISIBLE_TOKENS = 1000
_NEAREST_USUAL: dict[Effort, Effort] = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
_BODY_SETTINGS = {"bedrock": "bedrock_additional_model_requests_fields", "gemini": "google_extra_body"}


@dataclass(frozen=True)
class Request:
    call: Call
    """As it is really sent."""
    messages: list[m.ModelMessage]
    settings: dict[str, Any]
    parameters: ModelRequestParameters
    streamed: bool
    features: frozenset[str]
    """What it has that a provider may refuse, by the names in refusals.toml."""


def request_for(model: Model, route: Route, call: Call, *, watched: bool) -> Request:
    spec, quirks = route.spec, route.quirks
    call = _as_accepted(call, route)
    streamed = (watched or call.streamed) and not quirks.no_stream
    output = _output(model, route, call)
    cache = call.cache if _marks_its_cache(model, spec) and not quirks.no_cache else "no"
    # OpenRouter is told by a field of the request, and then reads and writes alike.
    by_blocks = cache != "no" and spec.provider != "openrouter"
    messages = history(
        call.messages,
        model.system,
        responses_api=quirks.through_responses,
        by_blocks=by_blocks,
        cache_earlier=by_blocks and cache == "read",
    )
    settings, body = _settings(model, route, call), dict[str, Any]()
    if by_blocks and cache == "write":
        settings["cache"] = True
    elif cache != "no" and not by_blocks:
        body["cache_control"] = {"type": "ephemeral"}
    if effort := _effort(model, route, call):
        if spec.provider == "openrouter":
            body["reasoning"] = {"effort": "xhigh" if effort == "max" else effort}
        else:
            settings["thinking"] = effort != "none" and effort
    if spec.takes_grammar and not quirks.no_schema:
        body["grammar"] = grammar(call.shape)
    elif spec.small and spec.provider == "ollama" and output == "native":
        # pydantic-ai would take the bounds out, as OpenAI needs.
        schema = {"name": "reply", "schema": bounded_schema(call.shape)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if streamed and quirks.no_stream_options:
        from openai import omit

        body["stream_options"] = omit
    if body := body | route.body:
        settings[_BODY_SETTINGS.get(providers()[spec.provider].format, "extra_body")] = body
    features = {
        providers()[spec.provider].format: True,
        "tools": call.tools or output == "tool",
        "own_tools": call.tools,
        "reply_tool": output == "tool",
        "schema": output != "prompted" or "grammar" in body,
        "system": call.messages[0].role == "system",
        "stream": streamed,
        "images": any(message.images for message in call.messages),
        "effort": effort,
        "rare_effort": effort in _NEAREST_USUAL,
        "cache": cache != "no",
        **{name: name in settings for name in ("temperature", "seed")},
    }
    sent = frozenset(name for name, present in features.items() if present)
    return Request(call, messages, settings, _parameters(call, output), streamed, sent)


def takes_tools_elsewhere(model: Model, spec: ModelSpec) -> bool:
    """Whether it is known to refuse tools over Chat Completions, so that no request need be spent finding out."""
    profile = model.profile
    reasons = spec.effort != "none" if spec.effort else profile.get("thinking_enabled_by_default")
    return bool(reasons and profile.get("openai_chat_function_tools_require_reasoning_off"))


def _as_accepted(call: Call, route: Route) -> Call:
    spec, quirks = route.spec, route.quirks
    # llama.cpp refuses tools beside a grammar. Ollama and Bedrock can close tools only by their absence.
    withheld = quirks.no_tools or spec.takes_grammar or (call.tools_closed and spec.provider in ("ollama", "bedrock"))
    if withheld or not call.tools:
        call = replace(call, messages=conversations.without_tools(call.messages), tools=(), tools_closed=False)
    elif "mistral" in (spec.provider, spec.maker):
        call = replace(call, messages=conversations.with_results_acknowledged(call.messages))
    if quirks.no_images:
        call = replace(call, messages=tuple(replace(message, images=()) for message in call.messages))
    if quirks.no_system:
        call = replace(call, messages=conversations.without_system(call.messages))
    room = quirks.total_cap and max(LEAST_OUTPUT, quirks.total_cap - input_tokens(call))
    output = min(filter(None, (call.max_output, quirks.output_cap, room)))
    return replace(call, max_output=output, spare=max(0, call.spare - (call.max_output - output)))


def _output(model: Model, route: Route, call: Call) -> Output:
    """Every prompt describes its reply's fields, so prompted output needs nothing more."""
    spec, quirks = route.spec, route.quirks
    if quirks.no_schema or spec.takes_grammar:
        return "prompted"
    if spec.output == "tool":
        return "prompted" if quirks.no_tools else "tool"
    unable = (call.tools and quirks.no_schema_with_tools) or not model.profile.get("supports_json_schema_output")
    return "prompted" if unable else spec.output


def _settings(model: Model, route: Route, call: Call) -> dict[str, Any]:
    spec, quirks, provider = route.spec, route.quirks, providers()[route.spec.provider]
    # Silence is timed elsewhere. Gemini's SDK hands its time-out to the server, as a limit on the whole call.
    longest = spec.timeout * LONGEST_CALL
    settings: dict[str, Any] = {
        "max_tokens": call.max_output,
        "framing_announcement": "never",
        "extra_headers": provider.headers | route.headers,
    }
    if provider.format == "gemini":
        settings |= {"timeout": longest, "max_retries": 0}
    elif provider.format != "bedrock":
        settings["timeout"] = httpx2.Timeout(longest, connect=_CONNECT_SECONDS)
    nested = route.body.get("generationConfig")
    if isinstance(own := (nested if isinstance(nested, dict) else route.body).get("temperature"), int | float):
        settings["temperature"] = own
    elif call.temperature is not None and not quirks.no_temperature and _heeds_temperature(model, spec):
        settings["temperature"] = call.temperature
    if call.seed is not None and provider.takes_seed and not quirks.no_seed:
        settings["seed"] = call.seed
    if call.tools_closed:
        settings["tool_choice"] = "none"
    if quirks.through_responses:
        # Otherwise OpenAI keeps the debate. The reasoning then comes back encrypted, and travels in `whole`.
        settings["openai_store"] = False
    return settings


def _heeds_temperature(model: Model, spec: ModelSpec) -> bool:
    """One that would be ignored is not sent, so that the record does not claim it."""
    if "anthropic" in (model.system, spec.family) or model.profile.get("openai_supports_reasoning"):
        return False
    return not (spec.thinks and spec.family == "deepseek" and spec.provider in ("deepseek", "openrouter", "omniroute"))


def _marks_its_cache(model: Model, spec: ModelSpec) -> bool:
    """Other providers cache by themselves."""
    if spec.provider == "bedrock":
        return bool(model.profile.get("supports_cache"))
    return spec.provider == "anthropic" or (spec.provider, spec.maker) == ("openrouter", "anthropic")


def _effort(model: Model, route: Route, call: Call) -> Effort | None:
    effort = None if route.quirks.no_effort else route.spec.effort
    if effort and route.quirks.usual_effort:
        effort = _NEAREST_USUAL.get(effort, effort)
    if not effort or effort == "none" or route.spec.family != "anthropic":
        return effort
    if model.profile.get("anthropic_supports_adaptive_thinking"):
        return effort
    # An older Claude is given a number of tokens for each effort, and refuses one that passes the output limit.
    from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP

    tokens: dict[Any, int] = ANTHROPIC_THINKING_BUDGET_MAP
    lower: tuple[Effort, ...] = (effort, "high", "medium", "low", "minimal")
    return next((one for one in lower if tokens[one] <= min(tokens[effort], call.max_output - _VISIBLE_TOKENS)), None)


def _parameters(call: Call, output: Output) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=portable(tool.parameters), strict=False
        )
        for tool in call.tools
    ]
    parameters, schema = ModelRequestParameters(function_tools=tools), json_schema(call.shape)
    if output == "native":
        shape = OutputObjectDefinition(schema, name="reply", strict=True)
        return replace(parameters, output_mode="native", output_object=shape)
    if output == "tool":
        reply = ToolDefinition(
            name=REPLY_TOOL, description="Give your reply.", parameters_json_schema=schema, kind="output"
        )
        return replace(parameters, output_mode="tool", output_tools=[reply], allow_text_output=False)
    return parameters
