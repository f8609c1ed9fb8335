"""What models say: a seat's card and a judge's ruling."""

from hemicycle.core.data import Data
from hemicycle.core.source import Evidence


class Challenge(Data):
    """An objection to one point of the seat whose letter is `target`."""

    target: str
    point: str
    reason: str


class Card(Data):
    """One turn of one seat."""

    analysis: str = ""
    answer: str
    thesis: str = ""
    confidence: int = 50
    arguments: list[str] = []
    evidence: list[Evidence] = []
    flags: list[str] = []
    challenge: Challenge | None = None
    question_for_user: str | None = None


class Opinion(Data):
    """The judge's part of a verdict."""

    same_answers: list[list[str]] = []
    answer: str | None = None
    confidence: int = 50
    summary: str
    recommendation: str = ""
    agreement_points: list[str] = []
    divergence_points: list[str] = []
    unresolved_questions: list[str] = []
    key_insights: list[str] = []
    dissent: str = ""
    would_change_if: str = ""
    report: str = ""
    evidence: list[Evidence] = []
