"""What passes between whoever runs a batch and the engine or the server that holds its rows' debates."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field

from hemicycle.core.data import Data
from hemicycle.core.debate import Notice
from hemicycle.core.errors import InputError, Option
from hemicycle.core.text import one_line

ALL_BATCHES = "all"
MOST_KEYS = 100
"""That one request may ask about."""
ID_CHARACTERS = 16
AMPLE_BUDGET = 1e9
"""Planning under it refuses a model with no price, and nothing else."""

RowKey = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
"""A digest of what the models are shown of a row."""
Doubt = Literal["seats_differ", "seat_failed", "low_probability", "not_all_read", "no_answer"]


def batch_named(given: str) -> str:
    if not re.fullmatch(rf"{ALL_BATCHES}|[0-9a-f]{{{ID_CHARACTERS}}}", name := given.strip().lower()):
        remedy = f"Give the whole id that the batch printed, or {ALL_BATCHES}."
        raise InputError(Option("batch"), f" names {one_line(given, 60)!r}, which is not the id of a batch. {remedy}")
    return name


class OpenedBatch(Data):
    id: str
    """The same for the same question, options and models."""
    models: list[str]
    language_given: bool = False
    """Whether an option or the settings fix the language of the answers."""
    calibrated: bool = False
    concurrency: int
    """How many rows its models take at once."""
    most_at_once: int | None = None
    """The most that this caller may have running."""
    spending_limit: float
    warnings: list[Notice] = []


class RowOrder(Data):
    """How a row is to be held."""

    template: str = ""
    room: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The most that it may still cost, in US dollars."""
    after_run: int = 0
    """The `run` that was last seen. Only that one is taken up if it has stopped, so a repeated request pays nothing."""


class RowAnswer(Data):
    status: Literal["answered", "failed", "stopped", "under_way", "no_room"]
    """With `no_room` nothing was started, since the row `needs` more."""
    debate_id: str | None = None
    run: int = 0
    needs: float = 0.0
    value: Any = None
    """With no schema, the verdict's `answer`."""
    votes: dict[str, dict[str, Any]] = {}
    """By path and by seat, what each said before it saw the others. With no schema, the path is `answer`."""
    agreement: float | None = None
    probability: float | None = None
    doubts: list[Doubt] = []
    cost_usd: float | None = 0.0
    counted_usd: float = 0.0
    """The cost as the spending limit counts it, with a usual price for a model that has none."""
    charged_usd: float = 0.0
    """The cost as a budget counts it, with the worst case for a call whose own is not known."""
    error: str = ""
    outage: str = ""
    """What a provider said, if a seat failed through no fault of the row's."""


class StoredRows(Data):
    rows: dict[str, RowAnswer]
    """By key. A row that was never started is left out."""


class DeletedRows(Data):
    deleted: int
