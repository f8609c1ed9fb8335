"""`eval -p fuse`: questions with weighted rubrics, and how each member, the fusion and a self-fusion score on them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import cast

from pydantic import FiniteFloat, ValidationError

from hemicycle.core.blocks import Block, Table
from hemicycle.core.data import Data, first_problem
from hemicycle.core.debate import Debate, Usage
from hemicycle.core.errors import InputError, Option
from hemicycle.core.locale import Locale
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Met, Scoring, Seat
from hemicycle.core.request import Request
from hemicycle.engine.options import Options
from hemicycle.lab.columns import bad_row, read_table
from hemicycle.lab.job_runner import Job, JobRunner, JobsEstimate, estimate_jobs, job_of
from hemicycle.protocols.fuse import MOST_SAMPLES
from hemicycle.protocols.shared.casting import by_strength

FUSION, SELF_FUSION = "fusion", "self-fusion"
_COLUMNS = {
    "question": ["question", "prompt", "problem"],
    "rubric": ["rubric", "criteria", "criterion", "requirement", "barème", "critères", "critère"],
    "weight": ["weight", "poids", "points"],
    "id": ["id", "identifiant"],
}
_USUAL_ANSWER = "word " * 2500


class Criterion(Data):
    requirement: str
    weight: FiniteFloat = 1
    """Below 0 for an error."""


class RubricTask(Data):
    id: str
    question: str
    criteria: list[Criterion]


class Arm(Data):
    arm: str
    score: float
    """The mean, from 0 to 1."""
    cost_usd: float | None
    scores: dict[str, float]
    """By question."""


class FusionResult(Data):
    grader: str
    members: list[Arm]
    fusion: Arm
    self_fusion: Arm
    best_member: str
    samples: int
    """The best member's drafts in the self-fusion: as many as the panel's drafts would pay for."""
    gain: float
    """Of the fusion over the self-fusion."""
    standard_error: float | None


def read_tasks(path: Path) -> list[RubricTask]:
    """Rows that give the same question are one task."""
    tasks: dict[str, RubricTask] = {}
    places: dict[str, str] = {}
    for row in read_table(path, _COLUMNS, ("question", "rubric")):
        question = str(row.cells["question"])
        task = RubricTask(id=str(row.cells.get("id") or len(tasks) + 1), question=question, criteria=[])
        places.setdefault(question, row.place)
        try:
            tasks.setdefault(question, task).criteria.extend(_criteria(row.cells["rubric"], row.cells.get("weight", 1)))
        except ValidationError as error:
            raise bad_row(path, row.place, f"has a criterion whose {first_problem(error)}", "Correct it") from None
    for question, task in tasks.items():
        if not any(criterion.weight > 0 for criterion in task.criteria):
            raise bad_row(path, places[question], "has no criterion with a weight above 0", "Add one")
        if sum(other.id == task.id for other in tasks.values()) > 1:
            raise bad_row(path, places[question], "shares its id with another question", "Give each its own")
    return list(tasks.values())


def _criteria(given: object, weight: object) -> Iterator[Criterion]:
    """A text with one on each line, a list, or sections that hold lists."""
    if isinstance(given, dict) and (inner := given.get("sections") or given.get("criteria")):
        given = inner
    if isinstance(given, list):
        yield from (criterion for item in given for criterion in _criteria(item, weight))
    elif isinstance(given, dict):
        text = given.get("requirement") or given.get("criterion") or given.get("text")
        yield Criterion.model_validate(
            {"requirement": text, "weight": given.get("weight", given.get("points", weight))}
        )
    elif given is not None:
        number = re.sub(r"(?<=\d),(?=\d)", ".", str(weight))
        yield from (
            Criterion.model_validate({"requirement": line, "weight": number})
            for line in str(given).splitlines()
            if line.strip()
        )


def score_of(criteria: Sequence[Criterion], met: Sequence[bool]) -> float:
    earned = sum(criterion.weight for criterion, is_met in zip(criteria, met, strict=True) if is_met)
    return max(0.0, earned / sum(criterion.weight for criterion in criteria if criterion.weight > 0))


@dataclass
class FusionEval:
    runner: JobRunner
    tasks: Sequence[RubricTask]
    options: Options
    jobs: list[Job] = field(default_factory=list)
    _scores: dict[str, dict[str, float]] = field(default_factory=dict)
    _costs: dict[str, Usage] = field(default_factory=dict)

    async def prepare(self, grader: str | None) -> JobsEstimate:
        """The estimate takes the self-fusion to cost what the fusion does."""
        self.options = cast(Options, {**self.options, "seed": self.options.get("seed") or 0})
        if not (self.options.get("web") or self.options.get("allow")):
            self.options["no_tools"] = True
        self.jobs = [await self.runner.job(task.question, self.options) for task in self.tasks]
        self._grader = self._grader_among(grader)
        left = [
            (task, job) for task, job in zip(self.tasks, self.jobs, strict=True) if not await self.runner.finished(job)
        ]
        gradings = [self._grading(task, _USUAL_ANSWER) for task, job in left for _ in range(len(job.plan.seats) + 2)]
        return estimate_jobs([*(job for _, job in left * 2), *gradings])

    async def run(self) -> FusionResult:
        runner, plan = self.runner, self.jobs[0].plan
        runner.admit([*plan.models, self._grader], private=plan.private)
        await runner.claim(f"fusions/{self.jobs[0].id}")
        await runner.work("Fusions", [partial(self._panel, *pair) for pair in zip(self.tasks, self.jobs, strict=True)])
        runner.stop_if_failed()
        members = [self._arm(seat.id) for seat in plan.seats]
        best = max(members, key=lambda arm: arm.score)
        spent = sum(arm.cost_usd or 0 for arm in members)
        drafts = len(members) * getattr(plan.request, "samples", 1)
        samples = min(
            MOST_SAMPLES, max(2, round(spent / best.cost_usd * drafts / len(members)) if best.cost_usd else drafts)
        )
        alone = cast(Options, {**self.options, "models": [best.arm], "judge": [plan.judges[0].id], "samples": samples})
        await runner.work("Self-fusions", [partial(self._alone, task, alone) for task in self.tasks])
        runner.stop_if_failed()
        fusion, baseline = self._arm(FUSION), self._arm(SELF_FUSION)
        gains = [fusion.scores[task.id] - baseline.scores[task.id] for task in self.tasks]
        return FusionResult(
            grader=self._grader.id,
            members=members,
            fusion=fusion,
            self_fusion=baseline,
            best_member=best.arm,
            samples=samples,
            gain=fmean(gains),
            standard_error=stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else None,
        )

    def _grader_among(self, name: str | None) -> ModelSpec:
        plan, catalogue = self.jobs[0].plan, self.runner.catalogue
        took_part = {(seat.model.provider, seat.model.name) for seat in (*plan.seats, plan.judges[0])}
        # By default, the answers go to no service that the panel does not already use.
        services = {(model.provider, model.base_url) for model in plan.models}
        usable = [
            one for one in catalogue.usable_by_default() if (one.provider, one.base_url) in services and not one.small
        ]
        for model in [catalogue.spec(name)] if name else by_strength(usable):
            if (model.provider, model.name) not in took_part:
                return model
        raise InputError(
            "The grader must be a model that has no seat and is not the writer. Name one with ", Option("grader"), "."
        )

    async def _panel(self, task: RubricTask, job: Job) -> None:
        debate = await self.runner.measure(job)
        drafted = max((turn.timestamp for turn in debate.opening_turns), default=debate.created_at)
        calls = [call for call in await self.runner.calls_of(debate) if call.timestamp <= drafted]
        for seat in job.plan.seats:
            draft = next((turn.content for turn in debate.opening_turns if turn.participant_id == seat.id), "")
            own = (call.usage for call in calls if call.participant_id == seat.id)
            await self._grade(seat.id, task, draft, sum(own, Usage()))
        await self._grade_report(FUSION, task, debate)

    async def _alone(self, task: RubricTask, options: Options) -> None:
        await self._grade_report(
            SELF_FUSION, task, await self.runner.measure(await self.runner.job(task.question, options))
        )

    async def _grade_report(self, arm: str, task: RubricTask, debate: Debate) -> None:
        await self._grade(arm, task, debate.verdict.report if debate.verdict else "", debate.usage)

    async def _grade(self, arm: str, task: RubricTask, answer: str, usage: Usage) -> None:
        score = 0.0
        if answer:
            graded = await self.runner.hold(self._grading(task, answer))
            score = score_of(task.criteria, Met.model_validate(graded.turns[-1].data).met)
        self._scores.setdefault(arm, {})[task.id] = score
        self._costs[arm] = self._costs.get(arm, Usage()) + usage

    def _grading(self, task: RubricTask, answer: str) -> Job:
        changes = {
            "request": Request(question=task.question),
            "seats": [],
            "sources": [],
            "warnings": [],
            "judges": [Seat(model=self._grader, role="judge")],
            "errand": Scoring(answer=answer, criteria=[criterion.requirement for criterion in task.criteria]),
        }
        return job_of(self.jobs[0].plan.model_copy(update=changes), "")

    def _arm(self, name: str) -> Arm:
        scores = {task.id: self._scores[name][task.id] for task in self.tasks}
        return Arm(arm=name, score=fmean(scores.values()), cost_usd=self._costs[name].cost_usd, scores=scores)


def fusion_report(result: FusionResult) -> list[Block | str]:
    names = {SELF_FUSION: f"{result.best_member}, fused with itself {result.samples} times"}
    arms = (*result.members, result.fusion, result.self_fusion)
    rows = [[names.get(arm.arm, arm.arm), f"{100 * arm.score:.1f}", Locale("en").money(arm.cost_usd)] for arm in arms]
    error = "" if result.standard_error is None else f", with a standard error of {100 * result.standard_error:.1f}"
    return [
        f"Questions: {len(result.fusion.scores)}. Graded by {result.grader}, whose cost is not counted.",
        Table(["", "Score", "Cost"], rows),
        f"Gain of the fusion over the best model fused with itself: {100 * result.gain:+.1f} points{error}. A gap "
        "under two standard errors may be chance.",
    ]
