"""All that a protocol may do. Whatever goes through here is journalled, budgeted and checked for privacy."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypeVar

from hemicycle.core.data import Data, now
from hemicycle.core.errors import DebateFailedError
from hemicycle.core.events import DebatePaused, StoredEvent, TurnEnd, TurnStart, UserQuestion, WarningRaised
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan, RunLimits, UserReply, reply_key
from hemicycle.floor.caller import Caller, worst_case
from hemicycle.floor.entries import Outcome, Retry, lost_calls, retries
from hemicycle.floor.form import D, Speech, Spoken
from hemicycle.floor.journal import Journal
from hemicycle.floor.speaking import Speaking
from hemicycle.models.gateway import Gateway

T = TypeVar("T")
Limit = Literal["budget", "deadline"]


class Paused(Exception):
    """Ends a run that waits for the user. The answer starts a new one."""


class _Admission(Data):
    stopped_by: Limit | None


class Floor:
    def __init__(self, plan: Plan, limits: RunLimits, journal: Journal, gateway: Gateway) -> None:
        self.plan = plan
        self.limits = limits
        self._journal = journal
        self._caller = Caller(plan, limits, journal, gateway)

    async def emit(self, place: str, event: StoredEvent) -> None:
        """Add an event, once however often the protocol is replayed."""
        await self._journal.commit(events={place: event})

    async def warn(self, code: str, about: str = "", /, *, participant_id: str | None = None, **values: object) -> None:
        """Add the warning with this code, in the debate's language, once for each `about`."""
        message = say(code, self.plan.language, **values)
        await self.emit(
            f"warning/{code}/{about}", WarningRaised(code=code, message=message, participant_id=participant_id)
        )

    async def speak(self, speech: Speech[D], describe: Callable[[Spoken[D]], TurnEnd] | None = None) -> Spoken[D]:
        """Have a model speak. With `describe`, the speech is a turn of the transcript."""
        generation = retries(self._journal, speech.place)
        root = f"{speech.place}/retry/{generation}" if generation else speech.place
        if stored := self._journal.get(f"{root}/outcome", Outcome):
            return _spoken(speech, stored)
        if describe:
            await self.emit(f"{root}/start", TurnStart(participant=speech.seat.speaker, round=speech.round))
        outcome = await Speaking(self._caller, speech, root, self.warn).run()
        spoken = _spoken(speech, outcome)
        await self._journal.commit({f"{root}/outcome": outcome}, {f"{root}/end": describe(spoken)} if describe else {})
        return spoken

    async def at_once(self, steps: Iterable[Awaitable[T]]) -> list[T]:
        """Run steps together. If one raises, the others are stopped before the error goes on."""
        tasks = [asyncio.ensure_future(step) for step in steps]
        try:
            return await asyncio.gather(*tasks)
        except BaseException:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            raise

    async def once(self, place: str, kind: type[D], work: Callable[[], Awaitable[D]]) -> D:
        """Do something whose result depends on the moment, such as a decision or a tool's call, and journal it."""
        result = self._journal.get(place, kind)
        if result is None:
            result = await work()
            await self._journal.commit({place: result})
        return result

    def keep_back(self, verdict_share: float) -> None:
        self._caller.ledger.kept_back = verdict_share

    async def limit_reached(self, place: str, speeches: Sequence[Speech[Any]], seconds: float) -> Limit | None:
        """The limit that leaves no room for these speeches, expected to take `seconds`; None if they may go ahead."""

        async def decide() -> _Admission:
            left = self._caller.seconds_left(closing=False)
            if left is not None and left < seconds:
                return _Admission(stopped_by="deadline")
            short = self.limits.budget is not None and reservation(speeches) > max(
                0, self._caller.ledger.left(closing=False)
            )
            return _Admission(stopped_by="budget" if short else None)

        return (await self.once(place, _Admission, decide)).stopped_by

    async def ask_user(self, round_number: int, questions: Mapping[str, str]) -> str | None:
        """Put each participant's question to the user. Returns their answer, or None if they gave none."""
        place = reply_key(round_number)
        if reply := self._journal.get(place, UserReply):
            return reply.answer
        events: dict[str, StoredEvent] = {
            f"{place}/{self._journal.epoch.run}/{number}": UserQuestion(
                participant_id=asker, question=question, round=round_number
            )
            for number, (asker, question) in enumerate(questions.items())
        }
        expires_at = now() + timedelta(seconds=self.plan.tuning.question_timeout)
        events[f"{place}/{self._journal.epoch.run}/paused"] = DebatePaused(round=round_number, expires_at=expires_at)
        await self._journal.commit(events=events)
        raise Paused

    async def failure(self, failed: Iterable[Spoken[Any]], message: str) -> DebateFailedError:
        """The error that fails the debate. `resume` makes these speeches again, and no others."""
        places = [spoken.speech.place for spoken in failed]
        await self._journal.commit({f"{place}/retry/{retries(self._journal, place) + 1}": Retry() for place in places})
        return DebateFailedError(message, self._journal.debate_id)

    async def warn_of_lost_calls(self) -> None:
        for run, count in lost_calls(self._journal).items():
            await self.warn("lost_calls", run, count=count)


def reservation(speeches: Iterable[Speech[Any]]) -> float:
    """What must be reserved to begin all these speeches at once."""
    return sum(
        worst_case(call, speech.seat.model) for speech in speeches if (call := next(speech.fitting_calls(), None))
    )


def _spoken(speech: Speech[D], outcome: Outcome) -> Spoken[D]:
    value = None if outcome.value is None else speech.form.kind.model_validate(outcome.value)
    return Spoken(speech, value, outcome.incomplete, outcome.failure, outcome.tokens, outcome.duration_ms)
