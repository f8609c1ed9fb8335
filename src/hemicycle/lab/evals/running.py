"""An eval: every question planned before the first call, then every arm's answers to each."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import mode
from typing import cast

from hemicycle.core import limits
from hemicycle.core.calibration import Scope
from hemicycle.core.data import did_you_mean
from hemicycle.core.debate import Debate, Position, Usage
from hemicycle.core.errors import DebateFailedError, InputError
from hemicycle.core.events import CallMade
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Comparing, Persona, Plan, Sampling, Seat
from hemicycle.core.request import Request
from hemicycle.core.source import AlreadyRead, Attachment
from hemicycle.core.text import one_line
from hemicycle.core.verdict import SIDE_OF
from hemicycle.engine.options import File, Options
from hemicycle.lab.evals.result import KINDS, PROTOCOL, SELF_CONSISTENCY
from hemicycle.lab.job_runner import Job, JobRunner, JobsEstimate, StoppedError, estimate_jobs, id_of, job_of
from hemicycle.lab.labelled import Item
from hemicycle.protocols.registry import protocol_named
from hemicycle.protocols.shared.calibration import identity_of, scope_of
from hemicycle.protocols.shared.casting import by_strength
from hemicycle.rules import matching
from hemicycle.rules.calibration import Labelled
from hemicycle.rules.matching import Match
from hemicycle.rules.tally import draw

EXAMPLE = Path(__file__).with_name("example.csv")
MOST_SAMPLES = 40
_ALONE: dict[str, object] = {
    "reviewers": [],
    "calibration": None,
    "rounds": 1,
    "decide": "vote",
    "budget": None,
    "deadline": None,
}
_KEPT_IN_A_SAMPLE = {"question", "choices", "instructions", "no_tools", "web", "allow"}

_STANCES = {grade.casefold(): side for grade, side in SIDE_OF.items()}
_WEAKENED = {
    *("seat_failed", "seat_dropped", "fallback_judge", "no_judge", "judgment_missing", "stand_in", "step_skipped"),
    *("deadline", "deadline_steps"),
}


@dataclass(frozen=True)
class EvalTask:
    """One question. Nothing in `job` comes from its right answer."""

    item: Item
    choices: Sequence[str]
    job: Job

    def sample(self, model: ModelSpec, number: int = 0) -> Job:
        """That model's blind card. It is the same job whichever protocol is being measured."""
        plan = self.job.plan
        seated = plan.seats if protocol_named(plan.request.protocol).seated else []
        seat = next((seat for seat in seated if seat.id == model.id), Seat(model=model))
        request = plan.request
        if request.protocol != "hypothesis":
            request = Request.model_validate(request.model_dump(include=_KEPT_IN_A_SAMPLE))
        seats = [seat.model_copy(update={"label": "A"})]
        return self.job.changed(**_ALONE, request=request, seats=seats, judges=seats, errand=Sampling(draw=number))

    def comparison(self, grader: ModelSpec, answer: str) -> Job:
        changes = {
            **_ALONE,
            "request": Request(question=self.item.question),
            "seats": [],
            "sources": [],
            "judges": [Seat(model=grader, role="judge")],
            "errand": Comparing(answers=sorted([answer, self.item.gold])),
        }
        return job_of(self.job.plan.model_copy(update=changes), "")


@dataclass(frozen=True)
class Design:
    dataset: str
    tasks: Sequence[EvalTask]
    arms: Sequence[str]
    members: Sequence[ModelSpec]
    match: Match
    grader: ModelSpec | None

    @property
    def plan(self) -> Plan:
        return self.tasks[0].job.plan

    @property
    def id(self) -> str:
        tasks = [(task.item.id, task.item.gold, task.job.id) for task in self.tasks]
        return id_of([tasks, self.arms, self.match, self.grader and self.grader.id])

    @property
    def language(self) -> str | None:
        """That of most questions, which is the report's."""
        return mode(task.job.plan.language for task in self.tasks)

    @property
    def hears_members(self) -> bool:
        return list(self.arms) != [PROTOCOL]


async def design_of(
    runner: JobRunner,
    path: Path,
    items: Sequence[Item],
    options: Options,
    *,
    arms: Sequence[str],
    match: Match | None,
    grader: str | None,
) -> Design:
    arms = _checked_arms(arms)
    _check_sources(path, items, options)
    options = {**options, "no_questions": True}
    options["no_tools"] = not (options.get("web") or options.get("allow")) or options.get("no_tools", False)
    if (
        "require_sources" in protocol_named(options.get("protocol", "debate")).takes
        and options.get("require_sources") is None
    ):
        options["require_sources"] = False
    # The flags are tried alone first, so that a slip in them is not blamed on a row.
    probe = await runner.job("?", {**options, "require_sources": options.get("require_sources") and None})
    members = [runner.catalogue.spec(name) for name in probe.plan.pool]
    options["models"] = [model.id for model in members]
    shared = [AlreadyRead(document.title, document) for document in probe.estimator.library.documents.values()]
    given = probe.plan.request.choices if options.get("choices") else []
    match = match or matching.default_match([item.gold for item in items], all(item.choices or given for item in items))
    tasks = []
    for item in items:
        try:
            tasks.append(await _task(runner, item, item.choices or given, match, options, shared))
        except InputError as error:
            raise InputError(f"{path}, {item.place}: ", *error.args) from None
    if grader and match != "judge":
        raise InputError("--grader is for --match judge. Add that, or leave it out.")
    usual = probe.plan.judges[0].model if probe.plan.judges else by_strength(members)[0]
    grading = None if match != "judge" else runner.catalogue.spec(grader) if grader else usual
    return Design(path.name, tasks, arms, members, match, grading)


def _check_sources(path: Path, items: Sequence[Item], options: Options) -> None:
    files = cast(Sequence[str], options.get("file") or ())
    if any(path.resolve().is_relative_to(Path(file).expanduser().resolve()) for file in files):
        raise InputError(f"-f would attach {path}, and show the models the right answers. Attach other files only.")
    searches = options.get("web") or options.get("allow")
    if options.get("require_sources") and not (files or searches or all(item.context for item in items)):
        raise InputError(
            "--require-sources was given, and an eval searches nothing. Add --web, -f or a column of context."
        )


def _checked_arms(arms: Sequence[str]) -> list[str]:
    named = [{"members": "member"}.get(arm, arm) for arm in arms] or list(KINDS)
    for arm in named:
        if arm not in KINDS:
            raise InputError(
                f"There is no arm {one_line(arm, 40)!r}.{did_you_mean(arm, KINDS)} They are: {', '.join(KINDS)}."
            )
    if SELF_CONSISTENCY in named and PROTOCOL not in named:
        raise InputError(
            "The arm self-consistency needs the arm protocol, to know how many tokens to spend. Add protocol to --arms."
        )
    return [kind for kind in KINDS if kind in named]


async def _task(
    runner: JobRunner, item: Item, choices: Sequence[str], match: Match, options: Options, shared: Sequence[File]
) -> EvalTask:
    if problem := matching.unfit(item.gold, match):
        raise InputError(f"--match {match} cannot grade it: {problem}. Correct it, or choose another --match.")
    if choices and matching.chosen(item.gold, choices) is None:
        raise InputError(
            f"Its answer, {one_line(item.gold, 60)!r}, is not one of the --choices. Correct one or the other."
        )
    hypothesis = options.get("protocol") == "hypothesis"
    own = {
        "choices": [] if hypothesis else list(choices),
        "file": [*shared, *([Attachment("context.txt", item.context)] if item.context else [])],
        "seed": draw(options.get("seed") or 0, item.question),
    }
    job = await runner.job(item.question, cast(Options, {**options, **own}))
    if job.plan.request.protocol == "debate" and not options.get("persona"):
        job = job.changed(seats=[seat.model_copy(update={"persona": Persona()}) for seat in job.plan.seats])
    return EvalTask(item, choices, job)


async def foresee(runner: JobRunner, design: Design) -> JobsEstimate:
    """A grader is priced as if it had to check every answer."""
    jobs: list[Job] = []
    expected = worst = Usage()
    protocol, seats = design.plan.request.protocol, [seat.id for seat in design.plan.seats]
    opens = [] if PROTOCOL not in design.arms else seats[: limits.MIN_SEATS] if protocol == "poll" else seats
    for task in design.tasks:
        due = [task.job] * (PROTOCOL in design.arms)
        if design.hears_members:
            due += [task.sample(model) for model in design.members if model.id not in opens]
        if design.grader:
            due += [task.comparison(design.grader, f"answer {n}") for n in range(len(design.members) + 1)]
        jobs += [job for job in due if not await runner.finished(job)]
        samples = [task.sample(model, 1) for model in design.members if SELF_CONSISTENCY in design.arms]
        if samples and not any([await runner.finished(sample) for sample in samples]):
            expected += _resampled(task.job.estimator.expected(), [job.estimator.expected() for job in samples])
            worst += _resampled(task.job.estimator.worst(), [job.estimator.worst() for job in samples])
    rest = estimate_jobs(jobs)
    return JobsEstimate(expected=rest.expected + expected, worst=rest.worst + worst, models=rest.models)


def _resampled(protocol: Usage, members: Sequence[Usage]) -> Usage:
    """Nobody knows yet which member is best, so it is taken to be the dearest."""
    each = max(members, key=lambda usage: math.inf if usage.cost_usd is None else usage.cost_usd)
    return sum([each] * (min(MOST_SAMPLES, protocol.total_tokens // each.total_tokens) - 1), Usage())


@dataclass(frozen=True)
class MemberAnswer:
    answer: str | None
    usage: Usage
    confidence: int | None = None
    probability: float | None = None


@dataclass
class AnswerSheet:
    task: EvalTask
    members: dict[str, MemberAnswer] = field(default_factory=dict)
    protocol: MemberAnswer | None = None
    samples: list[MemberAnswer] = field(default_factory=list)
    right: dict[str | None, bool] = field(default_factory=lambda: {None: False})
    paid: dict[str, Usage] = field(default_factory=dict)
    """By job."""
    debate_id: str | None = None
    weakened: bool = False
    answered: bool = False
    error: str | None = None


@dataclass
class EvalRun:
    runner: JobRunner
    design: Design
    sheets: list[AnswerSheet] = field(init=False)
    sampled: ModelSpec | None = None
    """The best member, once self-consistency has been through every question."""
    stopped: StoppedError | None = None

    async def go(self) -> None:
        design, runner = self.design, self.runner
        self.sheets = [AnswerSheet(task) for task in design.tasks]
        models = design.plan.models if PROTOCOL in design.arms else design.members
        runner.admit([*models, *filter(None, [design.grader])], private=design.plan.private)
        # Neither --limit, nor the arms, nor a corrected label changes the first job, so none of them renews the budget.
        await runner.claim(design.tasks[0].job.id)
        try:
            await self._each("Questions", self.sheets, self._answer)
            if SELF_CONSISTENCY in design.arms and (done := self.done):
                best = max(design.members, key=lambda m: sum(one.right[one.members[m.id].answer] for one in done))
                await self._each("Self-consistency", done, partial(self._resample, best))
                self.sampled = best
        except StoppedError as error:
            self.stopped = error

    @property
    def done(self) -> list[AnswerSheet]:
        """A question that failed in self-consistency still counts if that arm was never finished."""
        return [sheet for sheet in self.sheets if sheet.answered and not (sheet.error and self.sampled)]

    @property
    def scope(self) -> Scope:
        tasks, request = [sheet.task for sheet in self.done], self.design.plan.request
        return scope_of(
            [Labelled(task.item.gold, task.item.question, task.job.plan.request.choices) for task in tasks],
            {model.id: identity_of(model) for model in self.design.members},
            [task.job.plan for task in tasks],
            tools=not request.no_tools,
        )

    async def _each(
        self, title: str, sheets: Sequence[AnswerSheet], fill: Callable[[AnswerSheet], Awaitable[None]]
    ) -> None:
        async def step(sheet: AnswerSheet) -> None:
            try:
                await fill(sheet)
            except DebateFailedError as error:
                sheet.error = str(error)
                raise

        await self.runner.work(title, [partial(step, sheet) for sheet in sheets])

    async def _answer(self, sheet: AnswerSheet) -> None:
        design = self.design
        if PROTOCOL in design.arms:
            await self._hear_protocol(sheet)
        if design.hears_members:
            absent = [model for model in design.members if model.id not in sheet.members]
            # One that fails must not cut off the calls of the others.
            cards = await asyncio.gather(*(self._sample(sheet, model, 0) for model in absent), return_exceptions=True)
            for model, said in zip(absent, cards, strict=True):
                if isinstance(said, BaseException):
                    raise said
                sheet.members[model.id] = said
        await self._grade(sheet, [*sheet.members.values(), *filter(None, [sheet.protocol])])
        sheet.answered = True

    async def _hear_protocol(self, sheet: AnswerSheet) -> None:
        debate = await self.runner.measure(sheet.task.job)
        verdict, calls = debate.verdict, await self.runner.calls_of(debate)
        sheet.protocol = MemberAnswer(None, _answered(calls))
        if verdict:
            answer = SIDE_OF[verdict.ruling.grade] if verdict.ruling else verdict.answer
            sheet.protocol = MemberAnswer(answer, _answered(calls), verdict.confidence, verdict.trust.probability)
        sheet.paid[debate.id], sheet.debate_id = debate.usage, debate.id
        sheet.weakened = any(warning.code in _WEAKENED for warning in debate.warnings)
        if protocol_named(debate.protocol).seated and self.design.hears_members:
            sheet.members = _openings(debate, calls)

    async def _sample(self, sheet: AnswerSheet, model: ModelSpec, number: int) -> MemberAnswer:
        held = await self.runner.hold(sheet.task.sample(model, number))
        sheet.paid[held.id] = held.usage
        return _said(held.opening_turns[-1].position, _answered(await self.runner.calls_of(held)))

    async def _resample(self, model: ModelSpec, sheet: AnswerSheet) -> None:
        """Its opening card is the first sample. More are drawn while one more fits in the protocol's tokens."""
        assert sheet.protocol is not None
        samples = [sheet.members[model.id]]
        while len(samples) < MOST_SAMPLES:
            used = sum(said.usage.total_tokens for said in samples)
            if used + used / len(samples) > sheet.protocol.usage.total_tokens:
                break
            samples.append(await self._sample(sheet, model, len(samples)))
        await self._grade(sheet, samples)
        sheet.samples = samples

    async def _grade(self, sheet: AnswerSheet, given: Sequence[MemberAnswer]) -> None:
        task, grader = sheet.task, self.design.grader
        plan, gold = task.job.plan, task.item.gold
        if plan.request.protocol == "hypothesis":
            gold = _STANCES.get(gold.casefold(), gold)
        for answer in (said.answer for said in given):
            if answer is None or answer in sheet.right:
                continue
            right = matching.is_right(
                answer,
                gold,
                "exact" if grader else self.design.match,
                task.choices,
                plan.language,
                plan.request.question,
            )
            if grader and not right and matching.chosen(answer, task.choices) is None:
                held = await self.runner.hold(task.comparison(grader, answer))
                sheet.paid[held.id] = held.usage
                right = bool((held.opening_turns[-1].data or {}).get("same"))
            sheet.right[answer] = right


def _openings(debate: Debate, calls: Sequence[CallMade]) -> dict[str, MemberAnswer]:
    """A seat whose call was cut off is left out, to be asked alone: only the protocol had a deadline."""
    found = {}
    for turn in (turn for turn in debate.opening_turns if turn.phase == "opening"):
        own = [call for call in calls if (call.participant_id, call.round) == (turn.participant_id, 0)]
        if turn.position or (own and own[-1].error is None):
            found[turn.participant_id] = _said(turn.position, _answered(own))
    return found


def _answered(calls: Sequence[CallMade]) -> Usage:
    """Tries that met an outage are no part of what an arm takes."""
    return sum((call.usage for call in calls if call.error is None), Usage())


def _said(held: Position | None, usage: Usage) -> MemberAnswer:
    return MemberAnswer(held.answer, usage, held.confidence) if held else MemberAnswer(None, usage)
