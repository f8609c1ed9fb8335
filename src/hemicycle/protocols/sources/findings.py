"""The reply of every role that reads sources: statements, each with its quote."""

from pydantic import field_validator

from hemicycle.core.data import Data
from hemicycle.core.shape import Excerpt, Group, Items, Maybe, Prose, Score, Shape, Words
from hemicycle.core.source import Fact
from hemicycle.protocols.task import Variant

TOKENS_A_FACT = 170


class Finding(Fact):
    importance: float | None = None

    @property
    def fact(self) -> Fact:
        return Fact(statement=self.statement, evidence=self.evidence)


class Findings(Data):
    facts: list[Finding] = []
    gaps: list[str] = []

    @field_validator("facts")
    @classmethod
    def _without_blanks(cls, facts: list[Finding]) -> list[Finding]:
        return [fact for fact in facts if fact.statement]


def findings_shape(most: int) -> Group:
    fact: dict[str, Shape] = {"statement": Prose(), "source": Words(), "quote": Prose()}
    return Group({"facts": Items(Group(fact), most), "gaps": Items(Prose())})


def notes_shape(most: int) -> Group:
    note: dict[str, Shape] = {"statement": Prose(), "source": Words(), "quote": Prose(), "importance": Maybe(Score())}
    return Group({"facts": Items(Group(note), most)})


def picking(most: int, least: int = 0) -> Variant:
    """A small model only picks sentences. What it writes about them is too often not what they say."""
    return Variant("sources/prompts/small_pick", Group({"quotes": Items(Excerpt(), most, least)}))
