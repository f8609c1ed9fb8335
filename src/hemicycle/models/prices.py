"""Prices and context windows from the genai-prices package, which ships them as data."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from hemicycle.core.data import now
from hemicycle.core.model_settings import PriceEntry
from hemicycle.core.model_spec import Price, Rates
from hemicycle.core.settings import Currency

_FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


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
