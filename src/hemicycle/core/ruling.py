"""How a hypothesis is graded."""

from typing import Literal

from hemicycle.core.data import Data

Grade = Literal["CONFIRMED", "NUANCED", "REJECTED", "PENDING"]
Action = Literal["candidate", "needs_approval", "blocked"]
Flaw = Literal["unread", "no_round", "seats_against", "confidence", "invented_quotes"]

SIDE_OF: dict[Grade, str] = {"CONFIRMED": "true", "REJECTED": "false", "NUANCED": "it depends", "PENDING": "unknown"}
STANCES = tuple(SIDE_OF.values())
"""A seat's answers, in any language."""


class Judgment(Data):
    """One judge's reply, once."""

    grade: Grade
    confidence: float = 0.5
    out_of_range: bool = False
    """It stated no confidence from 50 to 100."""
    reasoning: str = ""
    agreement: list[str] = []
    disagreement: list[str] = []


class JudgeVote(Data):
    judge: str
    grade: Grade | None
    """Its most frequent grade; None if one of its judgments is missing."""
    grades: list[Grade | None]
    """One for each repeat."""
    temperature: float | None = None
    """The one that was really sent; None if the model takes none."""


class Ruling(Data):
    grade: Grade
    confidence: float
    """0.5 to 1, as stated by the judges who gave this grade. It is not a probability."""
    agreement: list[str] = []
    disagreement: list[str] = []
    reasoning: str = ""
    votes: list[JudgeVote] = []
    action: Action
    """Advice only: Hemicycle never acts. It is `candidate` only after a whole trial."""
    flaws: list[Flaw] = []
    """Why a CONFIRMED claim needs approval all the same."""
