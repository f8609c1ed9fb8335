"""What Hemicycle knows about a model. It holds the name of a key's variable, never the key."""

from typing import Literal

from hemicycle.core.data import Data

Output = Literal["native", "tool", "prompted"]
Tier = Literal["fast", "standard", "strong"]
Residency = Literal["local", "secnumcloud", "cloud"]
RESIDENCIES: tuple[Residency, ...] = ("local", "secnumcloud", "cloud")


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
    timeout: float = 300.0
    small: bool = False
    """Gets short prompts with an example, and a grammar where the server takes one."""
    withdrawn: str | None = None
    """Why a model of a stored debate may no longer be called."""

    @property
    def confidential(self) -> bool:
        return self.residency != "cloud"
