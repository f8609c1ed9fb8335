"""Sets of hypotheses, and what the files of a lab folder hold."""

import hashlib
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field

from hemicycle.core.data import Data
from hemicycle.core.debate import Usage
from hemicycle.core.errors import InputError
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Marks
from hemicycle.core.text import one_line, searchable
from hemicycle.core.verdict import Judgment
from hemicycle.lab.columns import Record, read_table
from hemicycle.lab.statistics import Kind
from hemicycle.protocols.registry import checked_request

SHIPPED = Path(__file__).with_name("hypotheses.json")
_MOST_CASES = 200
_COLUMNS = {
    "hypothesis": ("hypothesis", "hypothese", "claim", "affirmation", "statement", "question", "text"),
    "kind": ("kind", "type", "category", "categorie", "label"),
    "id": ("id", "name", "nom"),
    "language": ("language", "lang", "langue"),
}
_KINDS: dict[str, Kind] = {
    **{kind: kind for kind in get_args(Kind)},
    **dict.fromkeys(("solide", "true", "vrai", "vraie"), "solid"),
    **dict.fromkeys(("faux", "fausse"), "false"),
    **dict.fromkeys(("conteste", "contestee"), "contested"),
    **dict.fromkeys(("ouvert", "ouverte"), "open"),
}

FORMAT_VERSION = 1
Sitting = Literal["judgments", "later"]
Labels = Literal["true", "masked", "swapped"]
FileName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,79}$")]


class Pin(Data):
    """What stood behind a model's id."""

    id: str
    provider: str
    name: str
    maker: str

    @classmethod
    def of(cls, model: ModelSpec) -> "Pin":
        return cls(id=model.id, provider=model.provider, name=model.name, maker=model.maker)


class Case(Data):
    id: FileName
    hypothesis: str
    kind: Kind
    language: str | None = None


class Frozen(Data):
    name: FileName
    sha256: str
    hypothesis: str
    case: str | None = None
    """In a qualification."""
    usage_by_round: list[Usage] = []
    """From the opening; known only for debates that the lab held itself."""


class Terms(Data):
    """Fixed before the first judgment. Each judgment names their hash."""

    voting_rule: Literal["most-frequent-then-strict-majority"] = "most-frequent-then-strict-majority"
    least_agreement: Annotated[float, Field(gt=0, le=1)] = 0.8
    judges: list[Pin] = []
    repeats: Annotated[int, Field(ge=2, le=99)] | None = None


class Study(Data):
    """The configuration that a qualification is valid for, with the Terms."""

    cases: list[Case]
    labels: Literal["model-labelled", "user"]
    models: list[Pin]
    rounds: int
    runs: Annotated[int, Field(ge=1, le=99)]
    """Of each contested hypothesis. The others are debated once."""
    later_seconds: float
    seed: int
    private: bool = False
    hemicycle: str

    @property
    def names(self) -> dict[str, Case]:
        """Of its transcripts."""
        return {
            f"{case.id}-{run}": case
            for case in self.cases
            for run in range(1, 1 + (self.runs if case.kind == "contested" else 1))
        }


class Manifest(Data):
    format_version: int = FORMAT_VERSION
    id: str
    created_at: datetime
    terms: Terms = Terms()
    transcripts: list[Frozen] = []
    bias: list[FileName] = []
    """The transcripts under the bias test."""
    rounds: list[Frozen] = []
    """Debates that were held only to count their rounds."""
    study: Study | None = None


class StoredHearing(Data):
    transcript: str
    transcript_sha256: str
    terms_sha256: str
    judge: str
    made_at: datetime
    temperature: float | None
    """The one that was really sent."""
    usage: Usage


class Graded(StoredHearing):
    sitting: Sitting
    repeat: int
    judgment: Judgment


class Marked(StoredHearing):
    labels: Labels
    makers: dict[str, str]
    marks: Marks


class LoggedRun(Data):
    command: str
    started_at: datetime
    ended_at: datetime
    outcome: Literal["done", "stopped", "interrupted"]
    calls: int = 0
    cost_usd: float | None = 0.0


def read_cases(path: Path) -> list[Case]:
    rows = read_table(path, _COLUMNS, ("hypothesis", "kind"))
    if len(rows) > _MOST_CASES:
        raise InputError(f"{path} holds {len(rows):,} hypotheses and the limit is {_MOST_CASES}. Keep fewer.")
    cases: dict[str, Case] = {}
    for rank, row in enumerate(rows, 1):
        try:
            case = _case(row, rank)
            if cases.setdefault(case.id, case) is not case:
                raise InputError("Its id is already taken. Give each hypothesis its own.")
        except InputError as error:
            raise InputError(f"{path}, {row.place}: ", *error.args) from None
    return list(cases.values())


def check_kinds(cases: list[Case]) -> None:
    for kind in ("solid", "contested", "open"):
        if not any(case.kind == kind for case in cases):
            raise InputError(f"The set has no {kind} hypothesis, so one criterion could not be tested. Add one.")


def _case(row: Record, rank: int) -> Case:
    cells = {name: "" if row.cells.get(name) is None else str(row.cells[name]).strip() for name in _COLUMNS}
    if (kind := _KINDS.get(searchable(cells["kind"]))) is None:
        raise InputError(f"The kind is {one_line(cells['kind'], 40)!r}. Use one of: {', '.join(get_args(Kind))}.")
    if not cells["hypothesis"]:
        raise InputError("The hypothesis is empty. Write one, or remove the row.")
    request = checked_request(cells["hypothesis"], {"language": cells["language"] or None})
    return Case(id=slug(cells["id"] or f"h{rank}"), hypothesis=request.question, kind=kind, language=request.language)


def slug(text: str) -> str:
    """A name that every file system takes. Two texts never share one."""
    plain = re.sub(r"[^a-z0-9]+", "-", searchable(text))[:50].strip("-")
    return plain if plain == text else f"{plain}-{sha256_of(text)[:6]}".lstrip("-")


def sha256_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
