"""What whoever runs Hemicycle for others looks at: a month's spending, the count of debates, and failures."""

import re
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict

from hemicycle.core.data import Data, now
from hemicycle.core.errors import InputError
from hemicycle.core.text import one_line


class _Shown(Data):
    # Every field is always sent, and types generated from the OpenAPI file should say so.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Cost(_Shown):
    """Of some calls to models."""

    cost_usd: float = 0.0
    calls: int = 0
    failed_calls: int = 0
    unpriced_calls: int = 0
    """Their price is unknown, so `cost_usd` leaves them out."""
    input_tokens: int = 0
    output_tokens: int = 0


class NamedCost(Cost):
    name: str


class CostLine(Cost):
    day: str
    owner: str
    model: str


class Spending(_Shown):
    """One month's, in UTC. Deleting a debate changes none of it."""

    month: str
    total: Cost
    by_owner: list[NamedCost]
    """Dearest first. Debates that were asked with no server have the empty name."""
    by_model: list[NamedCost]
    """Dearest first. The empty name is what an earlier release charged without noting the model."""
    by_day: list[NamedCost]
    """Only the days that had calls, oldest first."""


class Counts(_Shown):
    """Of all the debates that are stored."""

    debates: int
    under_way: int
    """Queued, running or paused."""
    voted: int
    """Those on which several seats voted."""
    split: int
    """Of those, the ones with no consensus of all."""


class Fault(_Shown):
    """A failed call, a turn that a seat missed, or what stopped a debate."""

    id: int
    at: datetime
    kind: Literal["call", "turn", "debate"]
    debate_id: str
    owner: str
    model: str
    message: str


class Faults(_Shown):
    failures: list[Fault]
    """Newest first."""
    next_cursor: int | None


def month_named(given: str | None) -> str:
    """By default, this one."""
    if not given:
        return f"{now():%Y-%m}"
    if not (found := re.fullmatch(r"([0-9]{4})[-/](0?[1-9]|1[0-2])", given.strip())):
        raise InputError(f"{one_line(given, 40)!r} is not a month. Give the year and the month, as in {now():%Y-%m}.")
    return f"{found[1]}-{found[2]:0>2}"
