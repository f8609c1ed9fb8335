"""What each role of `research` is asked."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from hemicycle.core.call import Excerpt, Flag, Group, ListOf, Maybe, OneOf, Percent, Prose, Score, Shape, Words
from hemicycle.core.data import Data
from hemicycle.core.debate import Phase
from hemicycle.core.details import Claim, Label
from hemicycle.core.plan import Plan
from hemicycle.core.request import Critic
from hemicycle.core.source import Evidence
from hemicycle.core.text import one_line
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.seats import report_size, turn_size
from hemicycle.protocols.shared.sources import Query, Reach, query_fields, query_shape
from hemicycle.protocols.shared.task import TOKENS_A_FACT, FoundFacts, Task, Variant, findings_shape, picking
from hemicycle.rules.fidelity import adds_words

CLAIMS_A_TASK = 6
_QUERIES_A_TASK = 2
_SMALL_TASKS = 2
_NEW_WORDS = 0.25

Written = Annotated[str, Field(min_length=1)]


def approves(decision: str | None, score: float | None, pass_score: float) -> bool:
    """Only the typed field counts, whatever the critic's prose says."""
    return decision == "APPROVED" if score is None else score >= pass_score


class Inquiry(Data):
    task: str
    queries: list[Query] = []


class Agenda(Data):
    tasks: list[Inquiry] = []
    legal: bool = False

    @property
    def content(self) -> str:
        return "\n".join(f"- {one_line(inquiry.task, 1000)}" for inquiry in self.tasks)


class Pick(Query):
    claim: str
    query: str = ""


class Picks(Data):
    claims: list[Pick] = []


class FactCheck(Data):
    label: Label
    reason: str = ""
    evidence: Evidence | None = None


class ClaimsAnalysis(Data):
    analysis: Written
    conclusion: str = ""


class Critique(Data):
    critique: str = ""
    score: float | None = None
    decision: str | None = None
    instructions: list[str] = []


class WriteUp(Data):
    report: Written
    claims_used: list[str] | None = None
    answer: str | None = None
    confidence: int = 50
    summary: str = ""
    recommendation: str = ""
    dissent: str = ""
    would_change_if: str = ""
    unresolved_questions: list[str] = []


def _variants(name: str, usual: dict[str, Shape], small: dict[str, Shape]) -> tuple[Variant, Variant]:
    return Variant(f"research/prompts/{name}", Group(usual)), Variant(f"research/prompts/small_{name}", Group(small))


def agenda(
    plan: Plan, reach: Reach, number: int, done: Sequence[str] = (), instructions: Sequence[str] = ()
) -> Task[Agenda]:
    """The planner's tasks; or, in a later pass, those that the researcher draws from the critic's instructions."""
    most = plan.research.tasks
    queries: dict[str, Shape] = {"queries": ListOf(query_shape(reach), _QUERIES_A_TASK)} if reach.searches else {}
    usual: dict[str, Shape] = {"tasks": ListOf(Group({"task": Prose(), **queries}), most), "legal": Flag()}
    variants = _variants("plan", usual, {"tasks": ListOf(Prose(), min(most, _SMALL_TASKS), 1)})

    def adapt(fields: dict[str, Any]) -> dict[str, Any]:
        # A small planner writes only its tasks, which serve as queries. It can bring in words from its example.
        asked = " ".join([plan.request.question, *instructions])
        plain = [task for task in fields["tasks"] if isinstance(task, str) and not adds_words(task, asked, _NEW_WORDS)]
        tasks = [{"task": task, "queries": [{"query": task}]} for task in plain]
        tasks += [task for task in fields["tasks"] if isinstance(task, dict)]
        return fields | {"tasks": list({task["task"]: task for task in tasks if task["task"]}.values())}

    titles = [source.title for source in plan.sources if source.id in plan.attachments][:20]
    values = {"reach": reach, "most": most, "titles": titles, "done": done, "instructions": instructions}
    phase: Phase = "research" if number else "planning"
    return Task(f"pass/{number}/agenda", phase, number, Agenda, *variants, 300 + 250 * most, values, adapt=adapt)


def finding(place: str, number: int, task: str, briefing: Briefing, instructions: Sequence[str]) -> Task[FoundFacts]:
    usual = Variant("research/prompts/find", findings_shape(CLAIMS_A_TASK))
    values = {"task": task, "most": CLAIMS_A_TASK, "instructions": instructions}
    limit = 300 + CLAIMS_A_TASK * TOKENS_A_FACT
    return Task(place, "research", number, FoundFacts, usual, picking(3, least=3), limit, values, briefing)


def picks(plan: Plan, reach: Reach, number: int, claims: Sequence[Claim]) -> Task[Picks]:
    most, name = plan.research.checked_claims, OneOf(tuple(claim.id for claim in claims))
    one = Group({"claim": name, **(query_fields(reach) if reach.searches else {})})
    variant = Variant("research/prompts/pick", Group({"claims": ListOf(one, most)}))
    values = {"reach": reach, "most": most, "least": min(3, most, len(claims))}
    state = Briefing(facts=claims)
    return Task(f"pass/{number}/picks", "fact_check", number, Picks, variant, variant, 200 + 120 * most, values, state)


def check(number: int, claim: Claim, briefing: Briefing) -> Task[FactCheck]:
    label = OneOf(("CONFIRMED", "UNCERTAIN", "REFUTED"))
    usual: dict[str, Shape] = {"reason": Prose(), "source": Words(), "quote": Prose(), "label": label}
    variants = _variants("check", usual, {"quote": Excerpt(), "label": label})
    place, values = f"pass/{number}/check/{claim.id}", {"claim": claim}
    return Task(place, "fact_check", number, FactCheck, *variants, 600, values, briefing, streamed="reason")


def analysis(plan: Plan, number: int, state: Briefing) -> Task[ClaimsAnalysis]:
    size = turn_size(plan, number)
    small: dict[str, Shape] = {"analysis": Prose(1, size.sentences[1]), "conclusion": Prose()}
    variants = _variants("analyse", {"analysis": Prose(), "conclusion": Prose()}, small)
    limit, values = report_size(plan).max_tokens, {"words": report_size(plan).words}
    return Task(
        f"pass/{number}/analysis", "analysis", number, ClaimsAnalysis, *variants, limit, values, state, "analysis"
    )


def critique(number: int, critic: Critic, pass_score: float, state: Briefing, draft: ClaimsAnalysis) -> Task[Critique]:
    ruling: dict[str, Shape] = {"score": Score()} if critic == "score" else {"decision": OneOf(("APPROVED", "RETRY"))}
    fields: dict[str, Shape] = {"critique": Prose(), **ruling}
    variants = _variants(
        "criticise", fields | {"instructions": ListOf(Prose())}, fields | {"instructions": ListOf(Prose(), 1)}
    )
    values = {"draft": draft, "pass_score": pass_score}
    return Task(f"pass/{number}/critique", "critique", number, Critique, *variants, 900, values, state, "critique")


def write_up(plan: Plan, number: int, state: Briefing, draft: ClaimsAnalysis | None, doubts: str) -> Task[WriteUp]:
    size, choices = report_size(plan), tuple(plan.request.choices)
    answer: Shape = OneOf(choices) if choices else Words()
    usual: dict[str, Shape] = {"report": Prose(), "claims_used": ListOf(Words(), 12), "answer": Maybe(answer)}
    usual |= {"confidence": Percent(), "summary": Prose(), "recommendation": Prose(), "dissent": Prose()}
    usual |= {"would_change_if": Prose(), "unresolved_questions": ListOf(Prose())}
    small: dict[str, Shape] = {
        "report": Prose(1, size.sentences[1]),
        "answer": answer if choices else Prose(),
        "confidence": Percent(),
    }
    values = {"draft": draft, "doubts": doubts, "words": size.words}

    variants = _variants("write", usual, small)
    return Task("writer", "verdict", number, WriteUp, *variants, size.max_tokens, values, state, "report", True)
