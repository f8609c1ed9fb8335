"""Words a call the way that its model accepts it, in pydantic-ai's terms."""

import base64
import json
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import httpx2
from pydantic import TypeAdapter, ValidationError
from pydantic_ai import messages as m
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from hemicycle.core.call import Call, Conversation, Message, ToolCall, json_schema
from hemicycle.core.models import Effort, ModelSpec, Output
from hemicycle.models.providers import providers
from hemicycle.models.refusals import LEAST_OUTPUT
from hemicycle.models.replies import REPLY_TOOL
from hemicycle.models.route import LONGEST_CALL, Endpoint
from hemicycle.models.schemas import bounded_schema, grammar, portable
from hemicycle.rules.money import input_tokens

_REASONING_FIELDS = ("reasoning", "reasoning_content")

_CONNECT_SECONDS = 10
_VISIBLE_TOKENS = 1000
_NEAREST_USUAL: dict[Effort, Effort] = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
_BODY_SETTINGS = {"bedrock": "bedrock_additional_model_requests_fields", "gemini": "google_extra_body"}


def without_tools(conversation: Conversation) -> Conversation:
    """Tell each tool exchange inside the user's message before it.

    A model would imitate calls written out as its own words, and some chat templates want the roles to alternate.
    """
    told: list[Message] = []
    joining = False
    for message in conversation:
        if message.role == "assistant" and message.tool_calls:
            continue
        text = message.text
        if message.role == "tool":
            call = message.tool_calls[0]
            arguments = call.malformed or json.dumps(call.arguments, ensure_ascii=False)
            text = f"The tool {call.name} was called with {arguments}, and gave:\n{text}"
        joining = message.role == "tool" or (joining and message.role == "user")
        if joining and told and told[-1].role == "user":
            told[-1] = told[-1].followed_by(f"\n\n{text}")
        else:
            told.append(Message("user", text) if joining else message)
    return tuple(told)


def with_results_acknowledged(conversation: Conversation) -> Conversation:
    """Mistral answers "Unexpected role 'user' after role 'tool'" unless the assistant speaks in between."""
    spaced: list[Message] = []
    for message in conversation:
        if message.role == "user" and spaced and spaced[-1].role == "tool":
            spaced.append(Message("assistant", "I have read the results."))
        spaced.append(message)
    return tuple(spaced)


def without_system(conversation: Conversation) -> Conversation:
    """The instructions open the first message of the user's."""
    if conversation[0].role != "system":
        return conversation
    system, first, *rest = conversation
    return (replace(first, text=f"{system.text}\n\n{first.text}", added_at=None), *rest)


def history(
    conversation: Conversation, system: str, *, responses_api: bool, by_blocks: bool, cache_earlier: bool
) -> list[m.ModelMessage]:
    """`system` is pydantic-ai's name for the provider.

    `by_blocks` keeps added words in a block of their own. `cache_earlier` marks the end of the previous prompt.
    """
    messages: list[m.ModelMessage] = []
    asked = [at for at, message in enumerate(conversation) if message.role == "user"]
    for at, message in enumerate(conversation):
        part = _request_part(message)
        if (by_blocks or message.images) and message.role == "user":
            cut = message.added_at or len(message.text)
            images = [m.BinaryContent(base64.b64decode(one.data), media_type=one.media_type) for one in message.images]
            blocks: list[m.UserContent] = [*images, *filter(None, (message.text[:cut], message.text[cut:]))]
            part = m.UserPromptPart([*blocks, m.CachePoint()] if cache_earlier and [at] == asked[-2:-1] else blocks)
        if message.role == "assistant":
            parts = _parts(message, system, responses_api) if message.tool_calls else [m.TextPart(message.text)]
            messages.append(m.ModelResponse(parts, provider_name=system))
        elif messages and isinstance(last := messages[-1], m.ModelRequest):
            messages[-1] = m.ModelRequest([*last.parts, part])
        else:
            messages.append(m.ModelRequest([part]))
    return messages


def _request_part(message: Message) -> m.ModelRequestPart:
    if message.role == "tool":
        call = message.tool_calls[0]
        return m.ToolReturnPart(call.name, message.text or "(nothing)", call.id)
    return m.SystemPromptPart(message.text) if message.role == "system" else m.UserPromptPart(message.text)


def _parts(message: Message, system: str, responses_api: bool) -> list[m.ModelResponsePart]:
    """The message says which calls were made; `whole` adds their order and what the provider attached to them."""
    calls = {call.id: call for call in message.tool_calls}
    parts: list[m.ModelResponsePart] = []
    for part in _stored_parts(message.whole) or [m.TextPart(message.text)]:
        match part:
            case m.ToolCallPart() if part.tool_call_id in calls:
                part.args = _arguments(calls.pop(part.tool_call_id))
                parts.append(part)
            # Anthropic refuses a text block that is blank.
            case m.TextPart() if part.content.strip() or part.provider_details:
                parts.append(part)
            case m.ThinkingPart() if part.provider_name == system and _has_a_place(part, responses_api):
                parts.append(part)
    return parts + [m.ToolCallPart(call.name, _arguments(call), call.id) for call in calls.values()]


def _has_a_place(thought: m.ThinkingPart, responses_api: bool) -> bool:
    """pydantic-ai would write any other reasoning into the message's text, between tags."""
    return not responses_api if thought.id in _REASONING_FIELDS else bool(thought.signature or thought.provider_details)


def _arguments(call: ToolCall) -> str | dict[str, Any]:
    # pydantic-ai wraps malformed arguments in an object, since servers refuse them in a history.
    return call.malformed or call.arguments


def _stored_parts(whole: Any) -> list[m.ModelResponsePart]:
    try:
        return _parts_reader().validate_python(whole) if whole else []
    except ValidationError:
        # Another release of pydantic-ai wrote it. Most providers accept the calls alone.
        return []


@cache
def _parts_reader() -> TypeAdapter[list[m.ModelResponsePart]]:
    return TypeAdapter(list[m.ModelResponsePart])


@dataclass(frozen=True)
class WireRequest:
    call: Call
    """As it is really sent."""
    messages: list[m.ModelMessage]
    settings: dict[str, Any]
    parameters: ModelRequestParameters
    streamed: bool
    features: frozenset[str]
    """What it has that a provider may refuse, by the names in refusals.toml."""


def request_for(model: Model, route: Endpoint, call: Call, *, watched: bool) -> WireRequest:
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
    if call.shape and spec.takes_grammar and not quirks.no_schema:
        body["grammar"] = grammar(call.shape)
    elif call.shape and spec.small and spec.provider == "ollama" and output == "native":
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
    return WireRequest(call, messages, settings, parameters_for(call, output), streamed, sent)


def takes_tools_elsewhere(model: Model, spec: ModelSpec) -> bool:
    """Whether it is known to refuse tools over Chat Completions, so that no request need be spent finding out."""
    profile = model.profile
    reasons = spec.effort != "none" if spec.effort else profile.get("thinking_enabled_by_default")
    return bool(reasons and profile.get("openai_chat_function_tools_require_reasoning_off"))


def _as_accepted(call: Call, route: Endpoint) -> Call:
    spec, quirks = route.spec, route.quirks
    # llama.cpp refuses tools beside a grammar. Ollama and Bedrock can close tools only by their absence.
    withheld = quirks.no_tools or spec.takes_grammar or (call.tools_closed and spec.provider in ("ollama", "bedrock"))
    if withheld or not call.tools:
        call = replace(call, messages=without_tools(call.messages), tools=(), tools_closed=False)
    elif "mistral" in (spec.provider, spec.maker):
        call = replace(call, messages=with_results_acknowledged(call.messages))
    if quirks.no_images:
        call = replace(call, messages=tuple(replace(message, images=()) for message in call.messages))
    if quirks.no_system:
        call = replace(call, messages=without_system(call.messages))
    room = quirks.total_cap and max(LEAST_OUTPUT, quirks.total_cap - input_tokens(call))
    output = min(filter(None, (call.max_output, quirks.output_cap, room)))
    return replace(call, max_output=output, spare=max(0, call.spare - (call.max_output - output)))


def _output(model: Model, route: Endpoint, call: Call) -> Output:
    """Every prompt describes its reply's fields, so prompted output needs nothing more."""
    spec, quirks = route.spec, route.quirks
    if quirks.no_schema or spec.takes_grammar or call.shape is None:
        return "prompted"
    if spec.output == "tool":
        return "prompted" if quirks.no_tools else "tool"
    unable = (call.tools and quirks.no_schema_with_tools) or not model.profile.get("supports_json_schema_output")
    return "prompted" if unable else spec.output


def _settings(model: Model, route: Endpoint, call: Call) -> dict[str, Any]:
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


def _effort(model: Model, route: Endpoint, call: Call) -> Effort | None:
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


def parameters_for(call: Call, output: Output) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=portable(tool.parameters), strict=False
        )
        for tool in call.tools
    ]
    parameters, schema = ModelRequestParameters(function_tools=tools), json_schema(call.shape) if call.shape else {}
    if output == "native":
        shape = OutputObjectDefinition(schema, name="reply", strict=True)
        return replace(parameters, output_mode="native", output_object=shape)
    if output == "tool":
        reply = ToolDefinition(
            name=REPLY_TOOL, description="Give your reply.", parameters_json_schema=schema, kind="output"
        )
        return replace(parameters, output_mode="tool", output_tools=[reply], allow_text_output=False)
    return parameters
