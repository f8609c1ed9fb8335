"""Builds pydantic-ai's model for each wire format, and signs in to the clouds. Each SDK takes seconds to import."""

import importlib
import logging
import os
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from hemicycle.core.models import ModelSpec
from hemicycle.core.settings import loopback_only, on_this_machine
from hemicycle.models.keys import project_of
from hemicycle.models.providers import api_version, providers, region
from hemicycle.models.route import Endpoint

_CONNECT_SECONDS = 10
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"

_MODULES = {
    "openai": ("openai.resources.chat", "hemicycle.models.chat_completions", "pydantic_ai.providers.openai_compatible"),
    "anthropic": ("pydantic_ai.models.anthropic", "pydantic_ai.providers.anthropic"),
    "gemini": ("hemicycle.models.gemini", "pydantic_ai.providers.google"),
    "bedrock": ("pydantic_ai.models.bedrock", "pydantic_ai.providers.bedrock"),
}
# Reasoning tags are removed when the reply is read, and only at its start. pydantic-ai would also cut one that a card
# merely quotes, and misses one that is split across chunks.
_NO_TAGS = {"thinking_tags": ("\x00<", "\x00>")}


class NoCredentialsError(Exception):
    pass


def _bedrock_provider(route: Endpoint) -> Any:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from pydantic_ai.providers.bedrock import BedrockProvider

    keys = {name.lower(): route.keys.key(name) for name in _AWS_KEYS}
    profile = route.keys.address("AWS_PROFILE")
    if not (route.key or keys["aws_access_key_id"]):
        _may_search()
    config = Config(
        # The Floor journals and counts each try.
        retries={"total_max_attempts": 1},
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=route.spec.timeout,
        max_pool_connections=route.spec.max_concurrency,
        proxies={} if on_this_machine(route.url) else None,
        signature_version=UNSIGNED if route.key else "v4",
    )
    session = boto3.Session(**keys, profile_name=profile, region_name=region("bedrock", route.entry, route.keys))
    authority = os.environ.get("AWS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
    client = session.client("bedrock-runtime", endpoint_url=route.url, config=config, verify=authority or None)
    if route.key:

        def sign(request: Any, **_: object) -> None:
            request.headers["Authorization"] = f"Bearer {route.key}"

        client.meta.events.register("request-created", sign)
    return BedrockProvider(bedrock_client=client)


def _vertex_provider(route: Endpoint, http: httpx2.AsyncClient) -> Any:
    import google.auth
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    if route.key:
        # A project or a location would make the SDK discard the key.
        return GoogleCloudProvider(api_key=route.key, base_url=route.url, http_client=http)
    load: Any = google.auth.load_credentials_from_file
    if file := route.keys.address("GOOGLE_APPLICATION_CREDENTIALS"):
        credentials, _ = load(os.path.expanduser(file), scopes=[_GOOGLE_SCOPE])
    else:
        _may_search()
        credentials, _ = google.auth.default(scopes=[_GOOGLE_SCOPE])
    return GoogleCloudProvider(
        credentials=credentials,
        project=project_of(route.entry, route.keys),
        location=region("vertex", route.entry, route.keys),
        base_url=route.url,
        http_client=http,
    )


def _may_search() -> None:
    """The search ends at the machine's metadata service."""
    if loopback_only():
        raise NoCredentialsError("none is set, and HEMICYCLE_LOOPBACK_ONLY forbids a search for them")


def load(wire_format: str) -> None:
    for module in _MODULES[wire_format]:
        importlib.import_module(module)


def build(route: Endpoint, http: httpx2.AsyncClient) -> Model:
    # With no key at all, an SDK would fall back to its maker's variable and send that key to this address.
    spec, key = route.spec, route.key or "none"
    match providers()[spec.provider].format:
        case "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            anthropic = AnthropicProvider(api_key=key, base_url=route.url, http_client=http)
            _tame(anthropic.client, spec)
            return AnthropicModel(spec.name, provider=anthropic, profile=_profile(anthropic, route))
        case "gemini":
            from pydantic_ai.providers.google import GoogleProvider

            from hemicycle.models.gemini import GeminiModel

            # It logs a warning, which reaches the terminal, whenever a reply holds a tool call.
            logging.getLogger("google_genai.types").setLevel(logging.ERROR)
            google = (
                _vertex_provider(route, http)
                if spec.provider == "vertex"
                else GoogleProvider(api_key=key, base_url=route.url, http_client=http)
            )
            return GeminiModel(spec.name, provider=google, profile=_profile(google, route))
        case "bedrock":
            from pydantic_ai.models.bedrock import BedrockConverseModel

            bedrock = _bedrock_provider(route)
            return BedrockConverseModel(spec.name, provider=bedrock, profile=_profile(bedrock, route))
    return _openai_model(route, key, http)


def _profile(provider: Any, route: Endpoint, **more: object) -> ModelProfile:
    """What is added to pydantic-ai's knowledge of the model."""
    hidden = provider.model_profile(route.entry.base_model) if route.entry.base_model else None
    # Elsewhere a schema is tried, and dropped if it is refused. On Bedrock few models take one.
    schema = {} if route.spec.provider == "bedrock" else {"supports_json_schema_output": True}
    return cast(ModelProfile, {**(hidden or {}), **_NO_TAGS, **schema, **more})


def _openai_model(route: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel

    from hemicycle.models.chat_completions import ChatModel

    spec, quirks, provider = route.spec, route.quirks, _openai_provider(route, key, http)
    _tame(provider.client, spec)
    # pydantic-ai silently drops the effort of a model whose name it does not know.
    more: dict[str, object] = {"supports_thinking": True} if spec.effort else {}
    if quirks.through_responses:
        # It asks for the encrypted reasoning, too, only of models that it knows.
        profile = _profile(provider, route, **more, openai_supports_encrypted_reasoning_content=True)
        return OpenAIResponsesModel(spec.name, provider=provider, profile=profile)
    newer_name = providers()[spec.provider].limit_name == "max_completion_tokens"
    profile = _profile(
        provider,
        route,
        **more,
        # Otherwise a stream that is cut reads as one that finished.
        openai_chat_streaming_requires_finish_reason=True,
        # A server that counts in every chunk gives the total so far.
        openai_chat_streaming_repeats_usage_totals=True,
        openai_chat_supports_max_completion_tokens=newer_name != quirks.other_limit_name,
    )
    model = ChatModel(spec.name, provider=provider, profile=profile)
    model.reasoning_back = quirks.reasoning_back
    return model


def _openai_provider(route: Endpoint, key: str, http: httpx2.AsyncClient) -> Any:
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.deepseek import DeepSeekProvider
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    name, url = route.spec.provider, route.url
    if name == "azure":
        version = None if url.endswith("/v1") else api_version(route.entry, route.keys)
        return AzureProvider(azure_endpoint=url, api_version=version, api_key=key, http_client=http)
    own: dict[str, Any] = {"openai": OpenAIProvider, "deepseek": DeepSeekProvider, "ollama": OllamaProvider}
    if "/" in route.spec.name:
        own["openrouter"] = OpenRouterProvider
    if name in own:
        return own[name](base_url=url, api_key=key, http_client=http)
    return OpenAICompatibleProvider(name, base_url=url, api_key=key, http_client=http)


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
