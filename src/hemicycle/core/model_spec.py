"""What Hemicycle knows about a model. It holds the name of a key's variable, never the key."""

from typing import Literal

from hemicycle.core.data import Data

Output = Literal["native", "tool", "prompted"]
Tier = Literal["fast", "standard", "strong"]
Residency = Literal["local", "secnumcloud", "cloud"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
RESIDENCIES: tuple[Residency, ...] = ("local", "secnumcloud", "cloud")
ROOM_TO_THINK = 25_000
"""What OpenAI advises for a model that reasons."""
_LEAST_ROOM = 4000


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
    def confidential(self) -> bool:
        return self.residency != "cloud"
