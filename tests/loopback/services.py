"""The strict mode of the loopback provider: for each service, what its documentation says that it refuses.

A rule gives the refusal's words, or None. Some cover what a service silently ignores, which would be worse.
"""

import json
import re
from dataclasses import dataclass
from itertools import pairwise

from tests.loopback.exchange import error

_CHAT = "model messages stream stream_options temperature tools tool_choice response_format"


def _schemas(value):
    """Every object schema in a request."""
    if isinstance(value, dict) and "properties" in value:
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _schemas(inner)


def _reply_format(asked):
    body = asked.body
    places = (
        body.get("response_format"),
        body.get("text", {}).get("format"),
        body.get("output_config", {}).get("format"),
    )
    return next(filter(None, places), None)


def only(*fields):
    known = set(" ".join(fields).split())

    def rule(asked):
        return next(
            (f"Unrecognized request argument supplied: {name}" for name in asked.body if name not in known), None
        )

    return rule


def at(path):
    return lambda asked: None if re.fullmatch(path, asked.path + asked.query) else "Resource not found"


def signed_in(*headers):
    return lambda asked: None if any(asked.headers.get(name) for name in headers) else "No credentials were sent"


def output_up_to(most):
    return lambda asked: f"max_tokens must be at most {most}" if asked.max_tokens > most else None


def strict_schema(asked):
    for schema in _schemas(_reply_format(asked)):
        if schema.get("additionalProperties") is not False or set(schema["required"]) != set(schema["properties"]):
            return "Invalid schema for response_format: every field must be required, and no other allowed"
    return None


def no_schema_beside_tools(asked):
    return "json mode cannot be combined with tool/function calling" if asked.tools and _reply_format(asked) else None


def openai_reasoning(asked):
    if "temperature" in asked.body:
        return "Unsupported value: 'temperature' does not support 0.7 with this model"
    if asked.format == "openai" and asked.offered and asked.body.get("reasoning_effort") != "none":
        return "Function tools with reasoning are not supported in /v1/chat/completions. Use /v1/responses"
    return None


def no_reasoning_extraction(asked):
    found = re.search(r'(?i)"reasoning"\s*:|your reasoning|step by step|chain of thought', asked.text)
    named = any("reasoning" in schema["properties"] for schema in _schemas(asked.body))
    return "reasoning_extraction" if found or named else None


def roles_alternate(asked):
    roles = [turn["role"] for turn in asked.body.get("messages") or asked.body["contents"]]
    wrong = (roles[0], roles[-1]) != ("user", "user") or any(one == other for one, other in pairwise(roles))
    return "The conversation must begin and end with the user, and roles must alternate" if wrong else None


def no_blank_text(asked):
    return "text content blocks must be non-empty" if re.search(r'"text": "\s*"', json.dumps(asked.body)) else None


def few_cache_points(asked):
    many = len(re.findall('"cache_control"|"cachePoint"', json.dumps(asked.body))) > 4
    return "A maximum of 4 blocks with cache_control may be provided" if many else None


def tools_defined_for_their_results(asked):
    used = any(kind == "call" for kind, _, _ in asked.steps)
    return "The toolConfig field must be defined when using toolUse blocks" if used and not asked.offered else None


def no_sampling_on_bedrock(asked):
    return "`temperature` is deprecated for this model" if "temperature" in asked.body["inferenceConfig"] else None


def deepseek_history(asked):
    bare = [one for one in asked.body["messages"] if one["role"] == "assistant" and "reasoning_content" not in one]
    return "The `reasoning_content` in the thinking mode must be passed back" if bare and asked.offered else None


def no_temperature_while_thinking(asked):
    thinks = asked.body.get("reasoning_effort") != "none" and asked.body.get("thinking") != {"type": "disabled"}
    return "The temperature would be ignored" if thinks and "temperature" in asked.body else None


def no_forced_tool(asked):
    forced = asked.body.get("tool_choice") not in (None, "auto", "none")
    return "Thinking mode does not support this tool_choice" if forced else None


def mistral_history(asked):
    if any(kind == "call" and not re.fullmatch("[A-Za-z0-9]{9}", call_id) for kind, call_id, _ in asked.steps):
        return "Tool call id must be a-z, A-Z, 0-9, with a length of 9"
    roles = [role for role, _ in asked.messages]
    return "Unexpected role 'user' after role 'tool'" if ("tool", "user") in pairwise(roles) else None


def mistral_json_with_tools(asked):
    return "Cannot use json response type with tools" if asked.tools and _reply_format(asked) else None


def no_reasoning_sent_back(asked):
    found = any("reasoning_content" in one or "reasoning_details" in one for one in asked.body["messages"])
    return "property 'reasoning_content' is unsupported" if found else None


def within_ollamas_window(asked):
    return "Ollama would cut this prompt" if len(asked.text) // 4 + asked.max_tokens > 32768 else None


@dataclass(frozen=True)
class Service:
    models: tuple
    """Real names, so that what Hemicycle and pydantic-ai know of them takes effect."""
    path: str
    """What the address ends with."""
    rules: tuple
    signs: bool = False
    """Whether its models send reasoning that must come back with their tool calls."""
    adjustments: int = 0
    """The most refusals that Hemicycle cannot foresee, for each model that is offered tools."""

    def refusal(self, asked):
        return next((error(400, words) for rule in self.rules if (words := rule(asked))), None)


_BEARER = signed_in("authorization")
_OPENAI = (
    only(
        _CHAT,
        "max_completion_tokens reasoning_effort store",
        "input instructions max_output_tokens text include reasoning",
    ),
    openai_reasoning,
    strict_schema,
    output_up_to(128_000),
)
_GEMINI = (only("contents systemInstruction generationConfig tools toolConfig"), roles_alternate, output_up_to(65_536))
_CLAUDE = (no_reasoning_extraction, roles_alternate, no_blank_text, few_cache_points, tools_defined_for_their_results)
_GENERATE = r"[^/]+:(generateContent|streamGenerateContent\?alt=sse)"
_COMPLETIONS = at("/v1/chat/completions")

SERVICES = {
    "openai": Service(
        ("gpt-6.1-terra", "gpt-6-luna", "gpt-6.2-sol"),
        "/v1",
        (at("/v1/(chat/completions|responses)"), _BEARER, *_OPENAI),
        signs=True,
    ),
    "azure": Service(
        ("gpt-6.1-terra", "gpt-6-luna", "gpt-6.2-sol"),
        "",
        (
            at(
                r"/openai/(v1/(chat/completions|responses)|(deployments/[^/]+/chat/completions|responses)\?api-version=.+)"
            ),
            signed_in("authorization", "api-key"),
            *_OPENAI,
        ),
        signs=True,
        adjustments=1,
    ),
    "anthropic": Service(
        ("claude-sonnet-5-5", "claude-haiku-5-5", "claude-opus-5-5"),
        "",
        (
            at(r"/v1/messages(\?beta=true)?"),
            signed_in("x-api-key", "authorization"),
            only("model messages system max_tokens stream tools tool_choice output_config thinking cache_control"),
            strict_schema,
            output_up_to(128_000),
            *_CLAUDE,
        ),
        signs=True,
    ),
    "bedrock": Service(
        ("us.anthropic.claude-sonnet-5-5", "us.anthropic.claude-haiku-5-5", "us.anthropic.claude-opus-5-5"),
        "",
        (
            at("/model/[^/]+/converse(-stream)?"),
            _BEARER,
            only("messages system inferenceConfig toolConfig outputConfig additionalModelRequestFields"),
            no_sampling_on_bedrock,
            *_CLAUDE,
        ),
        signs=True,
    ),
    "google": Service(
        ("gemini-4-hydrogen", "gemini-3.8-flash", "gemini-4-argon"),
        "",
        (at(f"/v1beta/models/{_GENERATE}"), signed_in("x-goog-api-key"), *_GEMINI),
    ),
    "vertex": Service(
        ("gemini-4-hydrogen", "gemini-3.8-flash", "gemini-4-argon"),
        "",
        (
            at(f"/v1(beta1)?/(projects/[^/]+/locations/[^/]+/)?publishers/google/models/{_GENERATE}"),
            signed_in("x-goog-api-key", "authorization"),
            *_GEMINI,
        ),
    ),
    "deepseek": Service(
        ("deepseek-flash", "deepseek-v4-flash", "deepseek-v4-pro"),
        "",
        (
            at("/chat/completions"),
            _BEARER,
            # It refuses a JSON Schema, and ignores max_completion_tokens.
            only(
                "model messages stream stream_options tools tool_choice max_tokens temperature",
                "reasoning_effort thinking",
            ),
            no_temperature_while_thinking,
            deepseek_history,
            no_forced_tool,
        ),
        signs=True,
    ),
    "mistral": Service(
        ("mistral-medium-latest", "mistral-small-latest", "mistral-large-4"),
        "/v1",
        (_COMPLETIONS, _BEARER, only(_CHAT, "max_tokens reasoning_effort"), mistral_history, mistral_json_with_tools),
        adjustments=1,
    ),
    "groq": Service(
        ("openai/gpt-oss-120b", "openai/gpt-oss-20b", "qwen/qwen3.8-27b"),
        "",
        (
            at("/openai/v1/chat/completions"),
            _BEARER,
            only(_CHAT, "max_completion_tokens reasoning_effort"),
            no_schema_beside_tools,
            no_reasoning_sent_back,
            strict_schema,
            output_up_to(65_536),
        ),
    ),
    "xai": Service(
        ("grok-4.3", "grok-4.6", "grok-4.7"), "/v1", (_COMPLETIONS, _BEARER, only(_CHAT, "max_tokens reasoning_effort"))
    ),
    "openrouter": Service(
        ("anthropic/claude-sonnet-5.5", "openai/gpt-6.1-sol", "google/gemini-3.8-flash"),
        "/api/v1",
        (
            at("/api/v1/chat/completions"),
            _BEARER,
            only(_CHAT, "max_tokens reasoning provider cache_control"),
            no_reasoning_extraction,
        ),
    ),
    # It documents no response_format, and stops at 1,024 tokens unless max_tokens is sent.
    "llmaas": Service(
        ("gpt-oss:120b", "qwen3.6:27b", "gemma4:31b"),
        "",
        (_COMPLETIONS, _BEARER, only(_CHAT.removesuffix("response_format"), "max_tokens reasoning_effort")),
    ),
    "omniroute": Service(
        ("anthropic/claude-sonnet-5.5", "openai/gpt-6.1-sol", "google/gemini-3.8-flash"),
        "",
        (_COMPLETIONS, signed_in("x-omniroute-no-cache"), only(_CHAT, "max_tokens reasoning_effort")),
    ),
    "ollama": Service(
        ("qwen3:8b", "llama3.1:8b", "gpt-oss:20b"),
        "",
        (_COMPLETIONS, only(_CHAT, "max_tokens seed reasoning_effort"), no_schema_beside_tools, within_ollamas_window),
    ),
    "openai-compatible": Service(
        ("house-a", "house-b", "house-c"), "/v1", (_COMPLETIONS, only(_CHAT, "max_tokens reasoning_effort"))
    ),
}
