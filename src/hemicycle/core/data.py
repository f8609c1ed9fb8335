"""The base of every stored or exchanged value."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict


class Data(BaseModel):
    """An immutable value. Unknown fields are ignored, so that data written by a later release still opens."""

    # Building validators on first use keeps them out of the start-up time of commands that never need them.
    model_config = ConfigDict(frozen=True, defer_build=True)


def now() -> datetime:
    return datetime.now(UTC)
