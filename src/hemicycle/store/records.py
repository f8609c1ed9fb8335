"""The values that pass in and out of the store."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from hemicycle.core.data import Data, now
from hemicycle.core.debate import DebateSummary
from hemicycle.core.errors import LimitError, StateError
from hemicycle.core.events import StoredEvent


class Epoch(NamedTuple):
    """The right to write to a debate. Each resume is a new run; a runner that retries a run raises the attempt."""

    run: int
    attempt: int = 0
    born: datetime | None = None
    """When the debate was created. A deleted one's id can come back, and its runs are then numbered afresh."""

    def follows(self, other: "Epoch") -> bool:
        return self[:2] > other[:2]

    def holds(self, stored: "Epoch") -> bool:
        return self[:2] == stored[:2] and self.born in (None, stored.born)


class FencedError(StateError):
    """The debate was cancelled, deleted or taken over, so this run may write nothing more."""


class Spend(NamedTuple):
    """A change to what the debate's owner has spent: a call's reservation, or its correction once the cost is known."""

    month: str
    usd: float | None
    """None when the price is unknown."""
    reserving: bool
    kept_back: float = 0.0
    """What a reservation must leave for the verdict."""
    settling: float = 0.0
    """The reservation that a correction closes."""

    @property
    def opened(self) -> float:
        return (self.usd or 0.0) if self.reserving else -self.settling


class Allowance(NamedTuple):
    cap: float | None
    spent: float


@dataclass(frozen=True)
class Batch:
    """Journal entries and events, by key, that are committed together. A key that is already stored is skipped."""

    entries: Mapping[str, Data] = field(default_factory=dict)
    events: Mapping[str, StoredEvent] = field(default_factory=dict)
    spend: Spend | None = None


@dataclass(frozen=True)
class StoredState:
    """A debate's row."""

    summary: DebateSummary
    epoch: Epoch
    last_seq: int
    running_seconds: float
    reserved: float = 0.0


@dataclass(frozen=True)
class Replay:
    """All that a run needs in order to pick a debate up."""

    entries: dict[str, str]
    event_keys: set[str]
    running_seconds: float


class NotYetError(LimitError):
    """It would fit but for the reservations in flight, which will soon be settled, mostly for far less."""

    def __init__(self, message: str, reserved: float) -> None:
        super().__init__(message)
        self.reserved = reserved


def this_month() -> str:
    """In UTC."""
    return f"{now():%Y-%m}"
