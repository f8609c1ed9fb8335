"""The providers, read from `providers.toml`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from hemicycle.core.call import Quirks
from hemicycle.core.data import Data
from hemicycle.core.model_settings import PriceEntry
from hemicycle.core.model_spec import Output, Residency


class Provider(Data):
    title: str
    format: Literal["openai", "anthropic", "gemini", "bedrock", "command"] = "openai"
    maker: str | None = None
    base_url: str | None = None
    url_variable: str | None = None
    url_suffix: str = ""
    """Added to a base URL that lacks it."""
    key_variables: list[str] = []
    needs_key: bool = True
    price_list: str | None = None
    """The provider's id in genai-prices."""
    price: PriceEntry | None = None
    output: Output = "native"
    limit_name: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    takes_seed: bool = False
    headers: dict[str, str] = {}
    residency: Residency = "cloud"
    context_window: int = 128_000
    max_concurrency: int = 16
    reasoning_tokens: int = 4000
    timeout: float = 300
    small: bool = False
    quirks: Quirks = Quirks()
    """What it is known to refuse, so that no request is spent finding out."""
    region_variables: list[str] = []
    """The region takes the place of `{region}` in `base_url`."""
    region: str | None = None


@cache
def providers() -> dict[str, Provider]:
    table = tomllib.loads((Path(__file__).parent / "providers.toml").read_text(encoding="utf-8"))
    return {name: Provider.model_validate(entry) for name, entry in table.items()}
