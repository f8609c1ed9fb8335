"""Runs the lab's debates: many jobs under one hard cap, with progress, and nothing done twice."""

import asyncio
import copy
import itertools
import json
import math
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from hemicycle.core.access import HOME_USER
from hemicycle.core.call import Call, Failure, Reply
from hemicycle.core.concurrency import at_once
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, Usage
from hemicycle.core.errors import DebateFailedError, HemicycleError, InputError, NotFoundError, StateError
from hemicycle.core.events import CallMade
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import NewLimits
from hemicycle.core.text import dollars
from hemicycle.engine.options import Options
from hemicycle.engine.panel import check_allowed
from hemicycle.engine.resources import Resources
from hemicycle.engine.service import Service
from hemicycle.floor.caller import Ledger, worst_case
from hemicycle.floor.journal import last_failures
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import BeforeSending, Gateway, OnText
from hemicycle.models.home import Home, require_downloads
from hemicycle.protocols.registry import protocol_of_plan
from hemicycle.protocols.shared.estimate import Estimator
from hemicycle.rules.library import Library
from hemicycle.rules.money import usage_of
from hemicycle.store import owners

_IDS = uuid.UUID("b1a6f0c2-3d57-4e0b-8a34-6f2c9d1e7b55")
_BESIDE_THE_POINT = {
    **dict.fromkeys(("seats", "judges", "reviewers", "pool", "sources", "budget", "owner", "calls", "warnings"), True),
    "asked": True,
    "request": {"models", "panel", "judge", "file", "budget", "seed"},
    "calibration": {"created_at", "figures"},
}
_TUNED = ("council", "hypothesis", "research", "poll")

Step = Callable[[], Awaitable[object]]

_USUAL_CONCURRENCY = 4
_FAILURES_IN_A_ROW = 5
_CAUSES_NAMED = 3
_THEIR_OWN = {"unreadable", "filtered", "too_long", "deadline"}


class SharedBudget(Gateway):
    """A call that cannot be afforded waits for ever, and is not refused.

    A debate that was refused a call would hurry to a verdict, and the measurement would be of the budget. This way it
    is interrupted whole, and goes on under a larger one.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue)
        self.ledger = Ledger(None, 0.0)
        self.calls = 0
        self.unpriced = False
        self.needed = 0.0
        """What the first call that could not be afforded had to reserve."""
        self.exhausted = asyncio.Event()
        """Set once a call could not be afforded and every other has come back."""
        self._in_flight = 0

    async def send(
        self, spec: ModelSpec, call: Call, before_sending: BeforeSending, on_text: OnText = None
    ) -> Reply | Failure:
        while call.spare and worst_case(call, spec) > self.ledger.left(closing=True):
            call = call.with_spare(call.spare // 2)
        amount = charge = worst_case(call, spec)
        reserved = False

        async def admit() -> None:
            nonlocal reserved
            await self._reserve(amount)
            reserved = True
            await before_sending()
            self.calls += 1
            self.unpriced |= spec.price is None

        try:
            result = await super().send(spec, call, admit, on_text)
            if not result.tokens.estimated:
                charge = usage_of(result.tokens, spec.price).cost_usd or 0.0
            return result
        finally:
            if reserved:
                self._in_flight -= 1
                self.ledger.settle(amount, charge)
                self._tell_if_exhausted()

    async def _reserve(self, amount: float) -> None:
        if await self.ledger.reserve(amount, closing=True):
            if not self.needed:
                self._in_flight += 1
                return
            self.ledger.settle(amount, 0.0)
        self.needed = self.needed or amount
        self._tell_if_exhausted()
        await asyncio.Event().wait()

    def _tell_if_exhausted(self) -> None:
        if self.needed and not self._in_flight:
            self.exhausted.set()


@dataclass(frozen=True)
class Job:
    estimator: Estimator
    scope: str = ""
    """Keeps apart work that is alike but must be done afresh, such as two labs' judgments of one transcript."""

    @property
    def plan(self) -> Plan:
        return self.estimator.plan

    @property
    def id(self) -> str:
        """A corrected price, address or key leaves it as it is. Another model behind an id does not."""
        plan = self.plan
        left_out = _BESIDE_THE_POINT | {name: True for name in _TUNED if plan.errand or name != plan.request.protocol}
        if plan.errand and plan.seats and plan.request.protocol == "hypothesis":
            del left_out["hypothesis"]
        # Without defaults, so that a field added in a later release changes no id.
        terms = plan.model_dump(mode="json", exclude=left_out, exclude_defaults=True)  # type: ignore[arg-type]
        seats = [
            (seat.role, seat.model.id, seat.model.provider, seat.model.name, seat.persona.description)
            for seat in (*plan.seats, *plan.judges, *plan.reviewers)
        ]
        return id_of([self.scope, terms, seats, [source.sha256 for source in plan.sources]])

    def changed(self, **changes: object) -> "Job":
        return job_of(self.plan.model_copy(update=changes), self.scope, self.estimator)


class JobsEstimate(Data):
    """What is left to do, worked out with no call."""

    expected: Usage = Usage()
    worst: Usage = Usage()
    models: list[str] = []


def job_of(plan: Plan, scope: str, like: Estimator | None = None) -> Job:
    """`like` gives the attachments and the tools."""
    library, tools = (like.library, like.tools) if like else (Library(), ())
    return Job(Estimator(plan, library, protocol_of_plan(plan), tools), scope)


def id_of(content: object) -> str:
    return str(uuid.uuid5(_IDS, json.dumps(content, sort_keys=True)))


def estimate_jobs(jobs: Iterable[Job]) -> JobsEstimate:
    forecasts = [job.estimator for job in jobs]
    return JobsEstimate(
        expected=sum((estimator.expected() for estimator in forecasts), Usage()),
        worst=sum((estimator.worst() for estimator in forecasts), Usage()),
        models=list(dict.fromkeys(model.id for estimator in forecasts for model in estimator.plan.models)),
    )


class StoppedError(HemicycleError):
    """A run ended before its work was done. The same command goes on with it."""


@dataclass(frozen=True)
class JobProgress:
    title: str
    done: int
    total: int
    spent: float | None
    """By all the runs of this work. None when a price is unknown."""


class JobRunner:
    """Its debates are kept in `lab` in the home folder, apart from the user's own and out of a server's sight."""

    def __init__(
        self,
        home: Home,
        *,
        budget: float | None = None,
        concurrency: int | None = None,
        show: Callable[[JobProgress], None] = lambda progress: None,
    ) -> None:
        self.spending_limit = home.catalogue.settings.defaults.spending_limit
        home = _without_limits(home)
        self.home = home
        self.catalogue = home.catalogue
        self.budget = SharedBudget(home.catalogue)
        self.failures: list[str] = []
        self.show = show
        self._service = Service(Resources(home, folder=home.folder / "lab", gateway=self.budget))
        self._store, self._caller = self._service.resources.store, HOME_USER
        self._budget = NewLimits.checked(budget, None).budget
        self._concurrency = concurrency
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._release: Callable[[], None] = lambda: None
        self._spent_before = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        try:
            await self._service.resources.close()
        finally:
            self._release()

    async def get(self, debate_id: str) -> Debate:
        return await self._service.get(self._caller, debate_id)

    async def job(self, question: str, options: Options, scope: str = "") -> Job:
        return Job(await self._service.plan(self._caller, question, options), scope)

    async def claim(self, work: str, account: str = "") -> None:
        """Keep other processes off this work. The budget covers all that was ever spent on its `account`."""
        try:
            self._release = (await self._service.resources.locks.take(id_of(work))).release
        except StateError:
            raise StateError("Another process is already running this command. Wait for it, or stop it.") from None
        owner = account or work
        self._caller = HOME_USER.model_copy(update={"client_name": owner})
        self._spent_before = await self._store.database.read(lambda link: owners.in_all(link, owner))
        self.budget.ledger.spent = self._spent_before
        self.budget.ledger.cap = self._budget or self._spent_before + self.spending_limit

    def allow(self, amount: float) -> None:
        """Raise the spending limit of a run that has no budget."""
        self.spending_limit = amount
        self.budget.ledger.cap = self._spent_before + amount

    def admit(self, models: Iterable[ModelSpec], *, private: bool = False) -> None:
        """Refuse, before the first call, models that could not all be called."""
        models = list(models)
        check_allowed(models, private=private, budgeted=self._budget is not None)
        for model in models:
            if lack := self.catalogue.lacks(model):
                raise InputError(lack.message)
        require_downloads(models)
        if self._concurrency is None and all(model.provider == "local" for model in models):
            # With one slot, a second debate would only evict the first's prompt. With more, waiting calls fill them.
            slots = max(model.max_concurrency for model in models)
            self._concurrency = 1 if slots == 1 else 2 * slots

    @property
    def usage(self) -> Usage:
        """The calls and the cost of this run alone."""
        cost = round(self.budget.ledger.spent - self._spent_before, 10)
        return Usage(calls=self.budget.calls, cost_usd=None if self.budget.unpriced else cost)

    async def finished(self, job: Job) -> Debate | None:
        debate = await self._stored(job)
        return debate if debate and debate.status == "completed" else None

    async def _stored(self, job: Job) -> Debate | None:
        try:
            return await self.get(job.id)
        except NotFoundError:
            return None

    async def hold(self, job: Job) -> Debate:
        """Begin the job, go on with it, or give what it came to before. Raises DebateFailedError."""
        debate_id = job.id
        async with self._turns[debate_id]:
            try:
                await self._begin_or_resume(job, debate_id)
            except StateError:
                raise StateError(
                    "Another process is already running one of these debates. Wait for it, or stop it."
                ) from None
            debate = await self._service.wait(self._caller, debate_id)
        if debate.status != "completed":
            raise DebateFailedError(debate.error or f"A debate was {debate.status}.", debate_id)
        return debate

    async def _begin_or_resume(self, job: Job, debate_id: str) -> None:
        try:
            standing = await self._store.standing(debate_id)
        except NotFoundError:
            await self._service.start(self._caller, job.estimator, debate_id)
        else:
            if standing.summary.status != "completed":
                await self._service.take_up(self._caller, standing)

    async def measure(self, job: Job) -> Debate:
        """What a protocol came to, which is no verdict if the models' own replies or the deadline gave none.

        A debate that went on through an outage shows nothing about the panel. It fails, and is held afresh later.
        """
        for take in itertools.count():
            held = replace(job, scope=f"take {take}") if take else job
            before = await self._stored(held)
            if before and await self._stands(before):
                return before
            if not before or before.status != "completed":
                break
        with suppress(DebateFailedError):
            await self.hold(held)
        debate = await self.get(held.id)
        if await self._stands(debate):
            return debate
        outages = (one.message for one in await self._failures_in(debate) if one.cause not in _THEIR_OWN)
        raise DebateFailedError(debate.error or " ".join(dict.fromkeys(outages)), debate.id)

    async def _stands(self, debate: Debate) -> bool:
        causes = {failure.cause for failure in await self._failures_in(debate)}
        return causes <= _THEIR_OWN and (debate.status == "completed" or (debate.status == "error" and bool(causes)))

    async def _failures_in(self, debate: Debate) -> list[Failure]:
        return last_failures(await self._store.entries(debate.id, ""))

    async def calls_of(self, debate: Debate) -> list[CallMade]:
        return [event for event in await self._store.events(debate.id) if isinstance(event, CallMade)]

    async def work(self, title: str, steps: Sequence[Step]) -> None:
        """Take the steps in order, a few at once. Those that fail are noted in `failures`, and the rest go on."""
        if not steps:
            return
        shift = _Shift(self, title, len(steps), iter(steps))
        shift.tell()
        workers = (shift.work() for _ in range(self._concurrency or _USUAL_CONCURRENCY))
        tasks: list[asyncio.Task[object]] = [
            asyncio.create_task(at_once(workers)),
            asyncio.create_task(self.budget.exhausted.wait()),
        ]
        working = tasks[0]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if working.cancelled():
            cap = "budget" if self._budget else "spending limit"
            raise StoppedError(
                f"The {cap} of ${dollars(self._budget or self.spending_limit)} stopped the run: "
                f"${dollars(self.budget.ledger.spent)} is spent, and the next call may cost up to "
                f"${dollars(self.budget.needed)}. Run the same command with a larger --budget; nothing is paid for "
                "twice."
            )
        working.result()
        if shift.given_up:
            self.stop_if_failed()

    def stop_if_failed(self) -> None:
        if self.failures:
            raise self.failure()

    def failure(self) -> StoppedError:
        causes = " ".join(list(dict.fromkeys(self.failures))[:_CAUSES_NAMED])
        return StoppedError(f"Steps that failed: {len(self.failures)}. {causes} The same command tries them again.")


def _without_limits(home: Home) -> Home:
    """The settings' limits would cut some debates short and not others, and they would be kept so."""
    catalogue, settings = copy.copy(home.catalogue), home.catalogue.settings
    defaults = settings.defaults.model_copy(update={"budget": None, "deadline": None, "spending_limit": math.inf})
    catalogue.settings = settings.model_copy(update={"defaults": defaults})
    return replace(home, catalogue=catalogue)


@dataclass
class _Shift:
    runner: JobRunner
    title: str
    total: int
    steps: Iterator[Step]
    done: int = 0
    in_a_row: int = 0
    given_up: bool = False

    async def work(self) -> None:
        while not self.given_up and (step := next(self.steps, None)):
            try:
                await step()
                self.in_a_row = 0
            except DebateFailedError as error:
                self.runner.failures.append(str(error))
                self.in_a_row += 1
                self.given_up |= self.in_a_row >= _FAILURES_IN_A_ROW
            self.done += 1
            self.tell()

    def tell(self) -> None:
        budget = self.runner.budget
        self.runner.show(
            JobProgress(self.title, self.done, self.total, None if budget.unpriced else budget.ledger.spent)
        )
