"""The settings of a model."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from hemicycle.core.model_spec import Effort, Output, Residency, Tier
from hemicycle.core.request import Amount
from hemicycle.core.sections import Address, Count, Name, Rate, Section, Variable

ProviderName = Literal[
    "openai-compatible",
    "openai",
    "anthropic",
    "google",
    "azure",
    "bedrock",
    "vertex",
    "groq",
    "xai",
    "llmaas",
    "deepseek",
    "mistral",
    "openrouter",
    "omniroute",
    "ollama",
    "local",
    "command",
]
VARIABLE_IN_A_HEADER = re.compile(r"\$\{(\w+)\}")

_ONLY_FOR = {
    **dict.fromkeys(("command", "args", "prints", "env", "pass_env"), ("command",)),
    "api_version": ("azure",),
    "region": ("bedrock", "vertex"),
    "project": ("vertex",),
}
_OURS = ("model", "messages", "contents", "input", "stream", "tools", "n")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise ValueError("should have names such as X-Team, and values of plain ASCII on one line")
    return {name: value.strip() for name, value in headers.items()}


def _body(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if name := next((name for name in _LIMITS if name in body), None):
        raise ValueError(f"should leave out `{name}`, on which the budget rests (set `reasoning_tokens` instead)")
    if name := next((name for name in _OURS if name in body), None):
        raise ValueError(f"should leave out `{name}`, which Hemicycle sets itself")
    return body


Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.:_-]*$")]


class PriceEntry(Section):
    input: Rate
    output: Rate
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    currency: Literal["USD", "EUR"] = "USD"


class Routing(Section):
    """Which of OpenRouter's hosts may serve a call. The names are OpenRouter's."""

    only: list[Name] | None = None
    ignore: list[Name] | None = None
    order: list[Name] | None = None
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    data_collection: Literal["allow", "deny"] | None = None
    zdr: bool | None = None
    sort: Literal["price", "throughput", "latency"] | None = None


class ModelEntry(Section):
    """A model of the catalogue or of the settings. What is left out comes from its provider, or is inferred."""

    provider: ProviderName | None = None
    name: Name | None = None
    base_model: Name | None = None
    """The model behind a `name` that hides it, such as an Azure deployment's."""
    display_name: Name | None = None
    maker: Name | None = None
    base_url: Address | None = None
    api_key_env: Variable | None = None
    output: Output | None = None
    tier: Tier | None = None
    residency: Residency | None = None
    context_window: Annotated[int, Field(ge=1024)] | None = None
    price: PriceEntry | None = None
    max_concurrency: Count | None = None
    effort: Effort | None = None
    reasoning_tokens: Annotated[int, Field(ge=0)] | None = None
    timeout: Amount | None = None
    small: bool | None = None
    images: bool | None = None
    """Whether it is sent images."""
    extra_headers: Annotated[dict[str, str], AfterValidator(_headers)] = {}
    extra_body: Annotated[dict[str, JsonValue], AfterValidator(_body)] = {}
    routing: Routing | None = None
    api_version: Word | None = None
    region: Word | None = None
    project: Word | None = None
    command: Name | Annotated[list[str], Field(min_length=1)] | None = None
    args: list[str] = []
    prints: Literal["text", "claude-json", "codex-json"] | None = None
    env: dict[str, str] = {}
    pass_env: list[Variable] = []

    @model_validator(mode="after")
    def _suits_its_provider(self) -> Self:
        for name, providers in _ONLY_FOR.items():
            if getattr(self, name) and self.provider not in providers:
                raise ValueError(f"should have `{name}` only with the provider {' or '.join(providers)}")
        if self.routing and self.provider not in (None, "openrouter"):
            raise ValueError("should have `routing` only with the provider openrouter")
        if self.provider == "command" and not self.command:
            raise ValueError('should have a `command`, such as ["llm", "-m", "my-model"]')
        if self.provider == "command" and (self.base_url or self.api_key_env or self.extra_headers or self.extra_body):
            raise ValueError("should have no address, key, header or body, since it is a command (see `pass_env`)")
        return self

    @property
    def command_line(self) -> list[str]:
        return [*([self.command] if isinstance(self.command, str) else self.command or []), *self.args]

    @property
    def variables(self) -> list[str]:
        """Those whose values it sends, and which must therefore be set."""
        in_headers = VARIABLE_IN_A_HEADER.findall(" ".join(self.extra_headers.values()))
        return [*filter(None, [self.api_key_env]), *in_headers, *self.pass_env]
