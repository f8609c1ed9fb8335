"""The providers of `providers.toml`: where each is reached, and what its models cost."""

import re
import tomllib
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qs, urlsplit

from hemicycle.core.call import Quirks
from hemicycle.core.data import Data, now, web_address
from hemicycle.core.errors import SettingsError
from hemicycle.core.models import ModelEntry, Output, Price, PriceEntry, Rates, Residency
from hemicycle.core.settings import Currency

if TYPE_CHECKING:
    from hemicycle.models.keys import Keys

_ENDPOINT = re.compile(r"/(chat/completions|completions|responses|messages)$")

_FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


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


def address_of(provider_name: str, entry: ModelEntry, keys: "Keys") -> str | None:
    provider = providers()[provider_name]
    url = entry.base_url or _from_variable(provider_name, keys) or provider.base_url
    if url and "{region}" in url:
        where = region(provider_name, entry, keys)
        url = where and url.replace("{region}", where).replace("//global-", "//")
    if url is None:
        return None
    url = _ENDPOINT.sub("", url)
    if provider_name == "azure":
        resource = re.sub(r"(/openai(/.*)?|/models|/v1)$", "", url)
        return resource if api_version(entry, keys) and not url.endswith("/v1") else f"{resource}/openai/v1"
    # The other SDKs add the version themselves.
    if provider.format != "openai":
        return re.sub(r"/v1(beta1?)?$", "", url)
    return url if url.endswith("/v1") else url + provider.url_suffix


def region(provider_name: str, entry: ModelEntry, keys: "Keys") -> str | None:
    provider = providers()[provider_name]
    found = entry.region or next(filter(None, map(keys.address, provider.region_variables)), provider.region)
    if found and not re.fullmatch(r"[A-Za-z0-9-]+", found):
        raise SettingsError(f"The region of {provider.title} should be a name such as eu-west-3. Correct it.")
    return found and found.lower()


def api_version(entry: ModelEntry, keys: "Keys") -> str | None:
    """Azure's. Its portal shows an address that ends with it."""
    query = "" if entry.base_url else (keys.address("AZURE_OPENAI_ENDPOINT") or "").partition("?")[2]
    return entry.api_version or keys.address("OPENAI_API_VERSION") or parse_qs(query).get("api-version", [None])[0]


def lacks_version(url: str) -> bool:
    return not re.search(r"/v\d", urlsplit(url).path)


def _from_variable(provider_name: str, keys: "Keys") -> str | None:
    variable = providers()[provider_name].url_variable
    url = keys.address(variable) if variable else None
    if url is None:
        return None
    try:
        if provider_name == "azure":
            url = url.partition("?")[0]
        return web_address(_ollama_url(url) if provider_name == "ollama" else url)
    except ValueError as error:
        raise SettingsError(f"The variable {variable} {error}. Correct it or unset it.") from None


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is often a bare host, a bare port, or the address that the server listens on."""
    if "://" not in host:
        host = f"http://127.0.0.1{host}" if host.startswith(":") else f"http://{host}"
        host = host if urlsplit(host).port else f"{host.rstrip('/')}:11434"
    return host.replace("//0.0.0.0", "//127.0.0.1")


@dataclass(frozen=True)
class Listing:
    price: Price | None = None
    context_window: int | None = None


def in_dollars(entry: PriceEntry, currency: Currency) -> Price:
    rate = currency.usd_per_eur if entry.currency == "EUR" else 1.0
    rates = {
        name: round(value * rate, 6)
        for name, value in entry.model_dump(exclude={"currency"}, exclude_none=True).items()
    }
    return Price(**rates, approximate=entry.currency != "USD")


@cache
def look_up(price_list: str, name: str) -> Listing:
    # Its data takes most of a second to load, which models with their own price are spared.
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(name, None, price_list, None)
    except LookupError:
        return Listing()
    # Some prices change with the hour. The day's highest keeps a budget safe.
    start = now()
    today = [price for hour in range(24) if (price := _price(model.get_prices(start + timedelta(hours=hour))))]
    if not today:
        return Listing(None, model.context_window)
    highest = max(today, key=lambda price: price.input + price.output)
    varies = any(price != highest for price in today)
    return Listing(highest.model_copy(update={"approximate": varies}), model.context_window)


def _price(listed: Any) -> Price | None:
    values = {ours: value for ours, theirs in _FIELDS.items() if (value := getattr(listed, theirs, None)) is not None}
    if "input" not in values or "output" not in values:
        return None
    starts = sorted({tier.start for value in values.values() for tier in getattr(value, "tiers", ())})
    long_prompts = {start: Rates(**{name: _rate(value, start) for name, value in values.items()}) for start in starts}
    base: dict[str, Any] = {name: _rate(value, -1) for name, value in values.items()}
    return Price(**base, long_prompts=long_prompts)


def _rate(value: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(value, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(value, "base", value))
