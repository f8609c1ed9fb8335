"""What an eval found. Users keep these files and calibrate from them, so a new field needs a default."""

from datetime import datetime

from hemicycle.core.calibration import Scope
from hemicycle.core.data import Data
from hemicycle.core.debate import Notice, Usage
from hemicycle.core.request import ProtocolName
from hemicycle.rules.matching import Match

MEMBER = "member:"
VOTE = "vote"
SELF_CONSISTENCY = "self-consistency"
PROTOCOL = "protocol"
KINDS = ("member", VOTE, SELF_CONSISTENCY, PROTOCOL)


class Answer(Data):
    answer: str | None
    correct: bool | float
    """A fraction for a tied vote: the chance that a draw among the tied answers is right."""
    probability: float | None = None
    """From a calibration, and never from a model."""
    confidence: int | None = None
    """0 to 100, as a model stated it."""
    camp: str | None = None
    """Answers to one question that share it count as one."""


class Question(Data):
    id: str
    question: str
    gold: str
    choices: list[str] = []
    arms: dict[str, Answer]
    debate_id: str | None = None


class Arm(Data):
    """Its calls, tokens and cost are what it would take alone, over all the questions."""

    accuracy: float
    low: float
    high: float
    """With `low`, a 95% interval."""
    calls: int
    tokens: int
    cost_usd: float | None
    unanswered: int
    model: str | None = None
    """For a member, and for self-consistency."""
    calibration_error: float | None = None


class Comparison(Data):
    arm: str
    against: str
    difference: float
    low: float
    high: float
    measurable: bool
    repaired: int
    broken: int
    ties_won: int
    ties_lost: int
    """With `ties_won`: questions on which one side had only a tie, and `arm` did better or worse."""


class FailedAnswer(Data):
    id: str
    place: str
    error: str


class Result(Data):
    format_version: int = 1
    id: str
    created_at: datetime
    dataset: str
    protocol: ProtocolName
    models: list[str]
    match: Match
    calibration: str | None = None
    scope: Scope | None = None
    """What a calibration that is fitted on it holds for."""
    language: str | None = None
    questions: int
    """Those that every arm answered, on which all the figures rest."""
    asked: int
    conclusion: str = ""
    arms: dict[str, Arm]
    comparisons: list[Comparison]
    """The first is the one that `conclusion` gives."""
    usage: Usage
    """Of all the arms and the grader together. A call that several arms share counts once."""
    warnings: list[Notice] = []
    failed: list[FailedAnswer] = []
    items: list[Question]
