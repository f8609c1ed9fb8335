"""A Chamber for long runs: many jobs under one budget, with progress, and nothing done twice."""

import asyncio
import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from hemicycle.chamber import Chamber
from hemicycle.core.call import Failure
from hemicycle.core.debate import Debate, Usage
from hemicycle.core.errors import DebateFailedError, HemicycleError, InputError, NotFoundError, StateError
from hemicycle.core.events import CallMade
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.request import NewLimits
from hemicycle.engine import Engine
from hemicycle.floor.entries import last_failures
from hemicycle.floor.together import at_once
from hemicycle.lab.jobs import Job, id_of
from hemicycle.lab.purse import Purse
from hemicycle.models import downloads
from hemicycle.models.home import Home
from hemicycle.planning.choosing import check_allowed
from hemicycle.planning.options import Options
from hemicycle.rules.money import dollars
from hemicycle.store import spending

Step = Callable[[], Awaitable[object]]

_USUAL_CONCURRENCY = 4
_FAILURES_IN_A_ROW = 5
_CAUSES_NAMED = 3
_THEIR_OWN = {"unreadable", "filtered", "too_long", "deadline"}


class StoppedError(HemicycleError):
    """A run ended before its work was done. The same command goes on with it."""


@dataclass(frozen=True)
class Progress:
    title: str
    done: int
    total: int
    spent: float | None
    """By all the runs of this work. None when a price is unknown."""


class Workshop(Chamber):
    """Its debates are kept in `lab` in the home folder, apart from the user's own and out of a server's sight."""

    def __init__(
        self,
        home: Home,
        *,
        budget: float | None = None,
        concurrency: int | None = None,
        show: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.spending_limit = home.catalogue.settings.defaults.spending_limit
        home = _without_limits(home)
        self.home = home
        self.catalogue = home.catalogue
        self.purse = Purse(home.catalogue)
        self.failures: list[str] = []
        self.show = show
        self._engine = Engine(home, folder=home.folder / "lab", gateway=self.purse)
        self._budget = NewLimits.checked(budget, None).budget
        self._concurrency = concurrency
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._release: Callable[[], None] = lambda: None
        self._spent_before = 0.0

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            self._release()

    async def job(self, question: str, options: Options, scope: str = "") -> Job:
        return Job(await self._plan(question, options), scope)

    async def claim(self, work: str, account: str = "") -> None:
        """Keep other processes off this work. The budget covers all that was ever spent on its `account`."""
        try:
            self._release = (await self._engine.locks.take(id_of(work))).release
        except StateError:
            raise StateError("Another process is already at this work. Wait for it, or stop it.") from None
        self._owner = owner = account or work
        self._spent_before = await self._engine.store.database.read(lambda link: spending.in_all(link, owner))
        self.purse.ledger.spent = self._spent_before
        self.purse.ledger.cap = self._budget or self._spent_before + self.spending_limit

    def allow(self, amount: float) -> None:
        """Raise the spending limit of a run that has no budget."""
        self.spending_limit = amount
        self.purse.ledger.cap = self._spent_before + amount

    def admit(self, models: Iterable[ModelSpec], *, private: bool = False) -> None:
        """Refuse, before the first call, models that could not all be called."""
        models = list(models)
        check_allowed(models, private=private, budgeted=self._budget is not None)
        for model in models:
            if lack := self.catalogue.lacks(model):
                raise InputError(lack.message)
        downloads.require(models)
        if self._concurrency is None and all(model.provider == "local" for model in models):
            # With one slot, a second debate would only evict the first's prompt. With more, waiting calls fill them.
            slots = max(model.max_concurrency for model in models)
            self._concurrency = 1 if slots == 1 else 2 * slots

    @property
    def usage(self) -> Usage:
        """The calls and the cost of this run alone."""
        cost = round(self.purse.ledger.spent - self._spent_before, 10)
        return Usage(calls=self.purse.calls, cost_usd=None if self.purse.unpriced else cost)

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
                raise StateError("Another process is at one of these same debates. Wait for it, or stop it.") from None
            debate = await self.wait(debate_id)
        if debate.status != "completed":
            raise DebateFailedError(debate.error or f"A debate was {debate.status}.", debate_id)
        return debate

    async def _begin_or_resume(self, job: Job, debate_id: str) -> None:
        try:
            standing = await self._engine.store.standing(debate_id)
        except NotFoundError:
            await self._start(job.forecast, debate_id, {})
        else:
            if standing.summary.status != "completed":
                await self._resume(standing)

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
        return last_failures(await self._engine.store.entries(debate.id, ""))

    async def calls_of(self, debate: Debate) -> list[CallMade]:
        return [event for event in await self._engine.store.events(debate.id) if isinstance(event, CallMade)]

    async def work(self, title: str, steps: Sequence[Step]) -> None:
        """Take the steps in order, a few at once. Those that fail are noted in `failures`, and the rest go on."""
        if not steps:
            return
        shift = _Shift(self, title, len(steps), iter(steps))
        shift.tell()
        workers = (shift.work() for _ in range(self._concurrency or _USUAL_CONCURRENCY))
        tasks: list[asyncio.Task[object]] = [
            asyncio.create_task(at_once(workers)),
            asyncio.create_task(self.purse.exhausted.wait()),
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
                f"${dollars(self.purse.ledger.spent)} is spent, and the next call must reserve "
                f"${dollars(self.purse.needed)}. Run the same command with a larger --budget; "
                "nothing is paid for twice."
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
    workshop: Workshop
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
                self.workshop.failures.append(str(error))
                self.in_a_row += 1
                self.given_up |= self.in_a_row >= _FAILURES_IN_A_ROW
            self.done += 1
            self.tell()

    def tell(self) -> None:
        purse = self.workshop.purse
        self.workshop.show(Progress(self.title, self.done, self.total, None if purse.unpriced else purse.ledger.spent))
