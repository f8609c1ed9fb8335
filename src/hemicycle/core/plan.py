"""A request with every default resolved. It is journalled, so a debate resumes as it began."""

from typing import Annotated, Literal

from pydantic import Field

from hemicycle.core.calibration import Calibration
from hemicycle.core.call import ToolSpec
from hemicycle.core.data import Data
from hemicycle.core.debate import Notice, Phase
from hemicycle.core.events import Speaker
from hemicycle.core.findings import ReviewFinding
from hemicycle.core.models import ModelSpec
from hemicycle.core.request import Decide, Length, Mode, Request
from hemicycle.core.settings import (
    Calls,
    CouncilTuning,
    EvidenceTuning,
    HypothesisTuning,
    PollTuning,
    ResearchTuning,
    Tuning,
)
from hemicycle.core.source import Source
from hemicycle.core.verdict import Card

PLAN_KEY = "plan"
JUDGES_PHASES: tuple[Phase, ...] = ("mapping", "verdict", "repair")


class Statement(Data):
    """A turn of a frozen transcript, with nothing that names its model."""

    label: str
    round: int
    card: Card


class Arguing(Data):
    """The rounds of a hypothesis, with no judge."""

    kind: Literal["arguing"] = "arguing"


class Grading(Data):
    """One judge grades a transcript once."""

    kind: Literal["grading"] = "grading"
    said: list[Statement]
    occasion: str
    """Tells one repeat from another."""


class Marking(Data):
    """One judge scores both sides of a transcript."""

    kind: Literal["marking"] = "marking"
    said: list[Statement]
    makers: dict[str, str]
    """What the judge is told of each side, by letter; empty when they are masked."""


class Sampling(Data):
    """One seat's blind opening."""

    kind: Literal["sampling"] = "sampling"
    draw: int = 0
    """0 is the seat's usual opening. Others are sampled, even from a model that would run at temperature 0."""


class Comparing(Data):
    """A grader compares two answers to the question."""

    kind: Literal["comparing"] = "comparing"
    answers: list[str]


class Scoring(Data):
    """A grader says which criteria an answer meets."""

    kind: Literal["scoring"] = "scoring"
    answer: str
    criteria: list[str]


Errand = Annotated[Arguing | Grading | Marking | Sampling | Comparing | Scoring, Field(discriminator="kind")]


class Marks(Data):
    """Each side's score, from 0 to 100."""

    reasoning: str = ""
    score_a: int
    score_b: int


class Met(Data):
    met: list[bool]


class Likeness(Data):
    same: bool


class Persona(Data):
    id: str = ""
    name: str = ""
    icon: str = ""
    description: str = ""
    brief: str = ""
    """What a small model is told, if the description is too long for it."""


class Seat(Data):
    """A model in a role. Judges sit too, with no letter."""

    model: ModelSpec
    role: str = "seat"
    label: str = ""
    persona: Persona = Persona()

    @property
    def id(self) -> str:
        """In a debate a model sits once, and goes by its own id. Elsewhere it may hold several roles."""
        return self.model.id if self.role in ("seat", "judge") else self.role

    @property
    def speaker(self) -> Speaker:
        return Speaker(
            id=self.id,
            model=self.model.id,
            provider=self.model.provider,
            display_name=self.model.display_name,
            maker=self.model.maker,
            label=self.label,
            role=self.role,
            persona=self.persona.name,
            icon=self.persona.icon,
            persona_id=self.persona.id,
            persona_description=self.persona.description,
        )


class EarlierDebate(Data):
    """What a follow-up keeps of a debate before it. It is a copy, so deleting that debate changes nothing."""

    question: str
    answer: str | None
    summary: str
    report: str = ""
    dissent: str = ""
    clarifications: list[str] = []
    findings: list[ReviewFinding] | None = None
    """If it was a review."""
    files: list[str] = []
    """Those that it reviewed."""


class Rejudging(Data):
    """The debate starts with a copy of its parent's journal, short of the verdict, and replays it."""

    first_judges: list[Seat]
    """They may have read for the panel, or stood in for a role. None of them is called."""


class Plan(Data):
    request: Request
    asked: Request | None = None
    """The request as it came, if its protocol changed it."""
    seats: list[Seat]
    judges: list[Seat]
    """The judge, then its stand-ins, who stand in for any role too. A poll has none unless it may escalate."""
    reviewers: list[Seat] = []
    """The council's opinion roles, on the models that review for them."""
    pool: list[str] = []
    """The models among which roles were shared, which a follow-up inherits."""
    mode: Mode
    rounds: int
    decide: Decide
    length: Length
    language: str | None
    language_given: bool
    """False when the language was only guessed from the question."""
    seed: int
    private: bool
    web: bool = False
    allow: list[str] = []
    pasted: bool = False
    """What came before the question, or an answer of the user's since, may hold pasted material."""
    sources: list[Source] = []
    """Those that the debate starts with: an earlier debate's, then its own attachments."""
    budget: float | None
    deadline: float | None
    parent_id: str | None = None
    batch: str | None = None
    template: str = ""
    """For a row of a batch, the user's own words, into which its cells were put to make the question."""
    owner: str | None = None
    earlier: list[EarlierDebate] = []
    tuning: Tuning
    council: CouncilTuning = CouncilTuning()
    hypothesis: HypothesisTuning = HypothesisTuning()
    research: ResearchTuning = ResearchTuning()
    poll: PollTuning = PollTuning()
    calibration: Calibration | None = None
    """A copy, so that a resume needs no file."""
    evidence: EvidenceTuning = EvidenceTuning()
    calls: Calls
    warnings: list[Notice] = []
    errand: Errand | None = None
    """Run in place of the request's protocol."""
    rejudging: Rejudging | None = None
    functions: list[ToolSpec] = []
    """Tools that are functions of the program which started it."""
    functions_key: str = ""
    """Under which that program's toolbox keeps them."""

    @property
    def models(self) -> list[ModelSpec]:
        """Every model that may be called."""
        seats = self.judges if self.rejudging else (*self.seats, *self.judges, *self.reviewers)
        return list({seat.model.id: seat.model for seat in seats}.values())

    @property
    def stand_ins(self) -> list[Seat]:
        return self.rejudging.first_judges if self.rejudging else self.judges

    @property
    def speakers(self) -> list[ModelSpec]:
        """With those whose words are only replayed."""
        seats = (*self.seats, *self.stand_ins, *self.reviewers, *self.judges)
        return list({seat.model.id: seat.model for seat in seats}.values())

    def only_replays(self, phase: Phase) -> bool:
        return self.rejudging is not None and phase not in JUDGES_PHASES

    @property
    def attachments(self) -> list[str]:
        return [source.id for source in self.sources if source.kind == "attachment"]

    def seat(self, role: str) -> Seat:
        return next(seat for seat in self.seats if seat.role == role)


class RunLimits(Data):
    """The budget and deadline in force. `resume` can replace either."""

    budget: float | None = None
    deadline: float | None = None
    deadline_from: float = 0.0
    """The running time at which the deadline was set."""


class UserReply(Data):
    """How a pause ended. `answer` is None when the user skipped the question or let it expire."""

    answer: str | None


def reply_key(round_number: int) -> str:
    """Where the journal keeps the UserReply to the questions of a round."""
    return f"round/{round_number}/user"


def limits_key(run: int) -> str:
    """Where the journal keeps the RunLimits that a run set."""
    return f"limits/{run}"
