"""What models conclude: a seat's card, a judge's opinion, a hypothesis's grade, and the verdict."""

from typing import Any, Literal

from hemicycle.core.data import Data
from hemicycle.core.findings import ReviewFinding
from hemicycle.core.source import Evidence

Grade = Literal["CONFIRMED", "NUANCED", "REJECTED", "PENDING"]
Action = Literal["candidate", "needs_approval", "blocked"]
Flaw = Literal["unread", "no_round", "seats_against", "confidence", "invented_quotes"]

SIDE_OF: dict[Grade, str] = {"CONFIRMED": "true", "REJECTED": "false", "NUANCED": "it depends", "PENDING": "unknown"}
STANCES = tuple(SIDE_OF.values())
"""A seat's answers, in any language."""

VerdictType = Literal["consensus", "consensus_partiel", "dissensus", "unopposed"]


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


class Switch(Data):
    """A seat that changed its answer in a round."""

    participant_id: str
    round: int
    from_answer: str
    to_answer: str


class Tally(Data):
    """The counted part of a verdict. Answers that mean the same are counted together, under one wording."""

    opening: dict[str, int] = {}
    final: dict[str, int] = {}
    scores: dict[str, float] = {}
    switches: list[Switch] = []
    camps: dict[str, list[str]] = {}
    """The participants that hold each answer at the end."""
    leaders: list[str] = []
    """The best-scoring answers still held at the end: the trajectory winner, or several in a tie."""


class Trust(Data):
    """How far the answer can be trusted. Without a calibration there is no probability."""

    calibrated: bool = False
    probability: float | None = None
    calibration: str | None = None
    dataset: str | None = None
    sample_size: int | None = None
    effective_voters: float | None = None


class Point(Data):
    """A sentence of a draft, or an argument of a card, with those who made it."""

    text: str
    participant_ids: list[str]


class FieldCount(Data):
    """How the seats stand on one field of a typed answer."""

    value: Any = None
    agreement: float
    """The share of the seats that answered whose value agrees with this one. For a list, on its most disputed item."""
    votes: dict[str, Any]
    """Each seat's own value."""
    range: tuple[float, float] | None = None
    """The least and the most, where numbers differ."""
    tied: bool = False
    """The count did not decide. What half of the seats found is kept, or else the surest seat's value."""


class Verdict(Data):
    type: VerdictType
    answer: str | None = None
    """None when the judge found none of the answers good enough, or nobody could break a tie."""
    value: Any = None
    """With a schema, the panel's value, which fits it. `answer` is then that value as text."""
    fields: dict[str, FieldCount] = {}
    """With a schema, the count for each path. A value that is no object has the one path `answer`."""
    confidence: int = 0
    """0 to 100, as stated by a model. It is not a probability."""
    summary: str = ""
    recommendation: str = ""
    report: str = ""
    dissent: str = ""
    """The strongest objection to the answer."""
    would_change_if: str = ""
    agreement_points: list[str] = []
    divergence_points: list[str] = []
    unresolved_questions: list[str] = []
    key_insights: list[str] = []
    evidence: list[Evidence] = []
    """The quotes on which the report rests."""
    caveat: str = ""
    """A warning that comes before the answer: sources were needed and none was had, or the critic never approved."""
    overruled_vote: bool = False
    tally: Tally = Tally()
    trust: Trust = Trust()
    ruling: Ruling | None = None
    """For a hypothesis, whose `answer` is the grade."""
    findings: list[ReviewFinding] = []
    """For a review, the most important first."""
    left_out: list[Point] = []
    """The seats' points whose words the report lacks."""
    synthesizer_model: str | None = None
    """The judge; None when a deadline left only the count."""
    tokens_used: int = 0
    duration_ms: int = 0
