"""What Hemicycle knows about a model, and what the settings may say of one. Neither holds a key."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from hemicycle.core.data import Address, Amount, Count, Data, Name, Rate, SettingsSection, Variable

Output = Literal["native", "tool", "prompted"]
Tier = Literal["fast", "standard", "strong"]
Residency = Literal["local", "secnumcloud", "cloud"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
RESIDENCIES: tuple[Residency, ...] = ("local", "secnumcloud", "cloud")
ROOM_TO_THINK = 25_000
"""What OpenAI advises for a model that reasons."""
_LEAST_ROOM = 4000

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


class Rates(Data):
    """US dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None


class Price(Rates):
    approximate: bool = False
    long_prompts: dict[int, Rates] = {}
    """The rates for a call with more input tokens than the key."""


class Served(Data):
    """What the user's own server says of a model."""

    parameters: int | None = None
    context_window: int | None = None
    thinks: bool | None = None
    takes_tools: bool = True
    takes_grammar: bool = False
    takes_images: bool | None = None


class ModelSpec(Data):
    id: str
    provider: str
    name: str
    display_name: str
    maker: str
    family: str | None = None
    """The maker that its name shows, whatever the settings say."""
    base_url: str | None = None
    own_address: bool = False
    """`base_url` comes from the model's own entry, not from its provider."""
    api_key_env: str | None = None
    output: Output = "native"
    tier: Tier = "standard"
    residency: Residency = "cloud"
    context_window: int = 128_000
    price: Price | None = None
    max_concurrency: int = 16
    reasoning_tokens: int = 0
    """Room added to each call's output limit, since hidden reasoning counts against it."""
    thinks: bool = False
    """Whether it is known to reason before it replies, at this `effort`."""
    effort: Effort | None = None
    timeout: float = 300.0
    """Seconds of silence."""
    served: Served = Served()
    takes_images: bool = False
    small: bool = False
    """Gets short prompts with an example, and a grammar where the server takes one."""
    only_english: bool = False
    withdrawn: str | None = None
    """Why a model of a stored debate may no longer be called."""

    @property
    def least_reasoning_tokens(self) -> int:
        """The room that a call keeps however short the money or the window."""
        return min(self.reasoning_tokens, _LEAST_ROOM)

    @property
    def takes_grammar(self) -> bool:
        return self.small and not self.thinks and (self.provider == "local" or self.served.takes_grammar)

    @property
    def caches_its_schema(self) -> bool:
        """A hosted service puts the reply's schema before the prompt. One's own server only decodes by it."""
        own = self.provider in ("openai-compatible", "ollama", "scripted")
        return not own or self.family in ("anthropic", "openai", "google")

    @property
    def in_process(self) -> bool:
        """Whether it is an object of the program that started the debate."""
        return self.provider in ("scripted", "python")

    @property
    def is_hosted(self) -> bool:
        """Whether several processes may call it, each unaware of the others. Ollama swaps its models in memory."""
        return bool(self.base_url) and self.provider != "ollama"

    @property
    def confidential(self) -> bool:
        return self.residency != "cloud"


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise ValueError("should have names such as X-Team, and values of plain ASCII on one line")
    return {name: value.strip() for name, value in headers.items()}


def _body(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if name := next((name for name in _LIMITS if name in body), None):
        raise ValueError(
            f"should leave out `{name}`, which Hemicycle sets to keep within the budget (set `reasoning_tokens` "
            "instead)"
        )
    if name := next((name for name in _OURS if name in body), None):
        raise ValueError(f"should leave out `{name}`, which Hemicycle sets itself")
    return body


Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.:_-]*$")]


class PriceEntry(SettingsSection):
    input: Rate
    output: Rate
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    currency: Literal["USD", "EUR"] = "USD"


class Routing(SettingsSection):
    """Which of OpenRouter's hosts may serve a call. The names are OpenRouter's."""

    only: list[Name] | None = None
    ignore: list[Name] | None = None
    order: list[Name] | None = None
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    data_collection: Literal["allow", "deny"] | None = None
    zdr: bool | None = None
    sort: Literal["price", "throughput", "latency"] | None = None


class ModelEntry(SettingsSection):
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
