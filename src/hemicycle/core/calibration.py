"""What was measured of a panel. Users keep these files, so a new field needs a default."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hemicycle.core import limits
from hemicycle.core.data import Data
from hemicycle.core.errors import InputError
from hemicycle.core.models import Effort
from hemicycle.core.request import ProtocolName
from hemicycle.core.text import one_line

FORMAT_VERSION = 1

_Score = Annotated[float, Field(ge=-1000, le=1000)]
_Share = Annotated[float, Field(ge=0, le=1)]

AnswerKind = Literal["number", "yes_no", "choice", "name", "phrase", "code", "open"]


class Identity(Data):
    """Which model stands behind an id."""

    provider: str
    name: str
    address: str = ""
    """A digest, since the file may be shared and the address private."""
    effort: Effort | None = None


class Scope(Data):
    """What was measured. A run outside it gets no probability."""

    models: dict[str, Identity]
    """By id, in the order in which they were seated."""
    judge: dict[str, Identity] = {}
    """The one that reached the verdicts, if any, by its id."""
    kinds: list[AnswerKind]
    advice: bool = False
    """Questions that ask what to do, or why, were measured."""
    attachments: list[bool] = [False]
    """Whether the questions had attachments. Both, if enough had and enough had not."""
    tools: bool = False
    options: dict[str, str] = {}
    """Those whose value is known."""


class Stage(Data):
    """A softmax over the answers of some voters, and "none of these"."""

    weights: list[_Score]
    """What each voter adds to the score of its answer."""
    none: _Score
    """The score of "none of these" when the voters agree."""
    split: _Score = 0.0
    """What each further answer adds to that score."""


class Figures(Data):
    """Measured on questions that were left out of the fit."""

    folds: int
    accuracy: _Share
    accuracy_low: _Share
    accuracy_high: _Share
    """With `accuracy_low`, a 95% interval."""
    calibration_error: _Share
    best_member: _Share | None = None
    majority: _Share | None = None
    effective_voters: float | None = None
    calls: Annotated[float, Field(ge=0, le=limits.MAX_SEATS)] | None = None
    """Of a poll that stops at `min_probability`."""
    min_probability: _Share | None = None


class Calibration(Data):
    format_version: int = FORMAT_VERSION
    name: str
    protocol: ProtocolName
    models: Annotated[list[str], Field(min_length=1)]
    """The most accurate first, which is the order in which a poll asks them."""
    dataset: str
    sample_size: Annotated[int, Field(ge=1)]
    created_at: datetime
    stages: list[Stage]
    """A poll has one for its first two seats, then one for each more. Other protocols have one in all."""
    figures: Figures
    scope: Scope | None = None
    """None in a file that does not record it."""

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if not self.stages or [len(stage.weights) for stage in self.stages] != voters(self.protocol, len(self.models)):
            raise ValueError("should have weights that match its models")
        return self

    @property
    def counts_the_verdict(self) -> bool:
        """Whether a judge's verdict is among its voters."""
        return self.protocol != "poll"


def voters(protocol: ProtocolName, models: int) -> list[int]:
    """How many voters each stage has. Outside a poll the verdict is the last, and only a debate has blind openings."""
    if protocol == "poll":
        return list(range(limits.MIN_SEATS, models + 1))
    return [models + 1 if protocol == "debate" else 1]


def check_name(name: str) -> None:
    """A name becomes a file's, and a server's callers choose it."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise InputError(
            f"{one_line(name, 80)!r} cannot name a calibration. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit."
        )
