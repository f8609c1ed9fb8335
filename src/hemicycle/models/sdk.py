"""Builds pydantic-ai's model for each wire format. Each SDK takes seconds to import, so only those in use are."""

import importlib
import logging
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from hemicycle.core.call import Quirks
from hemicycle.core.model_spec import ModelSpec
from hemicycle.models.providers import providers

_MODULES = {
    "openai": ("openai.resources.chat", "hemicycle.models.chat_completions", "pydantic_ai.providers.openai_compatible"),
    "anthropic": ("pydantic_ai.models.anthropic", "pydantic_ai.providers.anthropic"),
    "gemini": ("pydantic_ai.models.google", "pydantic_ai.providers.google"),
}
# Reasoning tags are removed when the reply is read, and only at its start. pydantic-ai would also cut one that a card
# merely quotes, and misses one that is split across chunks.
_SHARED = {"thinking_tags": ("\x00<", "\x00>"), "supports_json_schema_output": True}


def load(wire_format: str) -> None:
    for module in _MODULES[wire_format]:
        importlib.import_module(module)


def build(spec: ModelSpec, base_url: str, key: str | None, quirks: Quirks, http: httpx2.AsyncClient) -> Model:
    # With no key at all, an SDK would fall back to its maker's variable and send that key to this address.
    key = key or "none"
    match providers()[spec.provider].format:
        case "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            anthropic = AnthropicProvider(api_key=key, base_url=base_url, http_client=http)
            _tame(anthropic.client, spec)
            return AnthropicModel(spec.name, provider=anthropic, profile=cast(ModelProfile, _SHARED))
        case "gemini":
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            # It logs a warning, which reaches the terminal, whenever a reply holds a tool call.
            logging.getLogger("google_genai.types").setLevel(logging.ERROR)
            google = GoogleProvider(api_key=key, base_url=base_url, http_client=http)
            return GoogleModel(spec.name, provider=google, profile=cast(ModelProfile, _SHARED))
    return _openai_model(spec, base_url, key, quirks, http)


def _openai_model(spec: ModelSpec, base_url: str, key: str, quirks: Quirks, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.deepseek import DeepSeekProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from hemicycle.models.chat_completions import ChatModel

    provider: Any
    if spec.provider == "openai":
        provider = OpenAIProvider(base_url=base_url, api_key=key, http_client=http)
    elif spec.provider == "deepseek":
        provider = DeepSeekProvider(base_url=base_url, api_key=key, http_client=http)
    else:
        provider = OpenAICompatibleProvider(spec.provider, base_url=base_url, api_key=key, http_client=http)
    _tame(provider.client, spec)
    if quirks.through_responses:
        # pydantic-ai asks for the encrypted reasoning only of models whose names it knows.
        encrypting = _SHARED | {"openai_supports_encrypted_reasoning_content": True}
        return OpenAIResponsesModel(spec.name, provider=provider, profile=cast(ModelProfile, encrypting))
    newer_name = providers()[spec.provider].limit_name == "max_completion_tokens"
    profile = _SHARED | {
        # Otherwise a stream that is cut reads as one that finished.
        "openai_chat_streaming_requires_finish_reason": True,
        "openai_chat_supports_max_completion_tokens": newer_name != quirks.other_limit_name,
    }
    return ChatModel(spec.name, provider=provider, profile=cast(ModelProfile, profile))


def _tame(client: Any, spec: ModelSpec) -> None:
    """Turn off the SDK's retries, since the Floor journals and counts each try; and keep its headers at home.

    The SDKs read an organisation and extra headers, which may hold secrets, from their maker's variables. Those are
    meant for that maker, and for no other server of the same format.
    """
    # Not pydantic-ai's `max_retries` setting, which copies the client and so reads the variables again.
    client.max_retries = 0
    if spec.provider not in ("openai", "anthropic") or spec.own_address:
        client._custom_headers = {}
        client.organization = client.project = None
