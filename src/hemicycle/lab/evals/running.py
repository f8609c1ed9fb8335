"""The paid part of an eval: every arm's answers to every question."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from hemicycle.core.calibration import Scope
from hemicycle.core.debate import Debate, Position, Usage
from hemicycle.core.errors import DebateFailedError
from hemicycle.core.events import CallMade
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.request import SEATED
from hemicycle.core.ruling import SIDE_OF
from hemicycle.lab.evals.design import MOST_SAMPLES, Design, Task
from hemicycle.lab.evals.result import PROTOCOL, SELF_CONSISTENCY
from hemicycle.lab.workshop import StoppedError, Workshop
from hemicycle.rules import matching
from hemicycle.rules.answer_kinds import Labelled
from hemicycle.rules.calibration_scope import identity_of, scope_of

_STANCES = {grade.casefold(): side for grade, side in SIDE_OF.items()}
_WEAKENED = {
    *("seat_failed", "seat_dropped", "fallback_judge", "no_judge", "judgment_missing", "stand_in", "step_skipped"),
    *("deadline", "deadline_steps"),
}


@dataclass(frozen=True)
class Said:
    answer: str | None
    usage: Usage
    confidence: int | None = None
    probability: float | None = None


@dataclass
class Sheet:
    task: Task
    members: dict[str, Said] = field(default_factory=dict)
    protocol: Said | None = None
    samples: list[Said] = field(default_factory=list)
    right: dict[str | None, bool] = field(default_factory=lambda: {None: False})
    paid: dict[str, Usage] = field(default_factory=dict)
    """By job."""
    debate_id: str | None = None
    weakened: bool = False
    answered: bool = False
    error: str | None = None


@dataclass
class Run:
    workshop: Workshop
    design: Design
    sheets: list[Sheet] = field(init=False)
    sampled: ModelSpec | None = None
    """The best member, once self-consistency has been through every question."""
    stopped: StoppedError | None = None

    async def go(self) -> None:
        design, workshop = self.design, self.workshop
        self.sheets = [Sheet(task) for task in design.tasks]
        models = design.plan.models if PROTOCOL in design.arms else design.members
        workshop.admit([*models, *filter(None, [design.grader])], private=design.plan.private)
        # Neither --limit, nor the arms, nor a corrected label changes the first job, so none of them renews the budget.
        await workshop.claim(design.tasks[0].job.id)
        try:
            await self._each("Questions", self.sheets, self._answer)
            if SELF_CONSISTENCY in design.arms and (done := self.done):
                best = max(design.members, key=lambda m: sum(one.right[one.members[m.id].answer] for one in done))
                await self._each("Self-consistency", done, partial(self._resample, best))
                self.sampled = best
        except StoppedError as error:
            self.stopped = error

    @property
    def done(self) -> list[Sheet]:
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

    async def _each(self, title: str, sheets: Sequence[Sheet], fill: Callable[[Sheet], Awaitable[None]]) -> None:
        async def step(sheet: Sheet) -> None:
            try:
                await fill(sheet)
            except DebateFailedError as error:
                sheet.error = str(error)
                raise

        await self.workshop.work(title, [partial(step, sheet) for sheet in sheets])

    async def _answer(self, sheet: Sheet) -> None:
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

    async def _hear_protocol(self, sheet: Sheet) -> None:
        debate = await self.workshop.measure(sheet.task.job)
        verdict, calls = debate.verdict, await self.workshop.calls_of(debate)
        sheet.protocol = Said(None, _answered(calls))
        if verdict:
            answer = SIDE_OF[verdict.ruling.grade] if verdict.ruling else verdict.answer
            sheet.protocol = Said(answer, _answered(calls), verdict.confidence, verdict.trust.probability)
        sheet.paid[debate.id], sheet.debate_id = debate.usage, debate.id
        sheet.weakened = any(warning.code in _WEAKENED for warning in debate.warnings)
        if debate.protocol in SEATED and self.design.hears_members:
            sheet.members = _openings(debate, calls)

    async def _sample(self, sheet: Sheet, model: ModelSpec, number: int) -> Said:
        held = await self.workshop.hold(sheet.task.sample(model, number))
        sheet.paid[held.id] = held.usage
        return _said(held.opening_turns[-1].position, _answered(await self.workshop.calls_of(held)))

    async def _resample(self, model: ModelSpec, sheet: Sheet) -> None:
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

    async def _grade(self, sheet: Sheet, given: Sequence[Said]) -> None:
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
                held = await self.workshop.hold(task.comparison(grader, answer))
                sheet.paid[held.id] = held.usage
                right = bool((held.opening_turns[-1].data or {}).get("same"))
            sheet.right[answer] = right


def _openings(debate: Debate, calls: Sequence[CallMade]) -> dict[str, Said]:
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


def _said(held: Position | None, usage: Usage) -> Said:
    return Said(held.answer, usage, held.confidence) if held else Said(None, usage)
