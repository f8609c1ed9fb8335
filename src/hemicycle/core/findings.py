"""What a review finds: each finding with its place, its authors and the other seats' checks."""

from typing import Literal, get_args

from hemicycle.core.data import Data

Severity = Literal["critical", "high", "medium", "low"]
Standing = Literal["corroborated", "confirmed", "single", "disputed", "refuted"]
Stance = Literal["holds", "refuted", "unsure"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""From the gravest."""
BACKED: tuple[Standing, ...] = ("corroborated", "confirmed")


class Location(Data):
    """Only code sets it, from a quote. It has no line if the quote stands at several, or if there is no quote."""

    source: str
    path: str
    line: int | None = None
    end_line: int | None = None
    page: int | None = None
    side: Literal["new", "old"] | None = None
    """In a diff. The lines of the old side were removed."""
    in_diff: bool = False
    """Its lines are all in one hunk, where a pull request can take a comment."""
    in_doubt: bool = False
    """The quote stands at several lines or pages."""


class CodeLine(Data):
    number: int
    sign: str = ""
    """In a diff, + or - for a line that is added or removed."""
    text: str
    quoted: bool = False


class Author(Data):
    """A seat's own words."""

    participant_id: str
    maker: str
    title: str
    detail: str
    severity: Severity
    quote: str = ""
    fix: str = ""
    location: Location | None = None


class Check(Data):
    participant_id: str
    stance: Stance
    reason: str = ""
    source: str = ""
    quote: str = ""
    location: Location | None = None


class ReviewFinding(Data):
    id: str
    title: str
    detail: str = ""
    severity: Severity
    status: Standing
    location: Location | None = None
    quote: str = ""
    quote_found: bool | None = None
    """None without a quote."""
    fix: str = ""
    raised_by: list[Author] = []
    checks: list[Check] = []
    since: Literal["new", "open"] | None = None
    """In a second review, whether the first had it too."""
    code: list[CodeLine] = []
    """The quoted lines among their neighbours."""
    before: str = ""
    after: str = ""
    """In prose, the rest of the quote's sentence."""


class LeftOut(Data):
    path: str
    reason: Literal["binary", "generated", "lock_file", "secret"]
