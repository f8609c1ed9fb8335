"""All that a protocol may do. Whatever goes through here is journalled, budgeted and checked for privacy."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypeVar

from hemicycle.core.data import Data, now
from hemicycle.core.errors import DebateFailedError
from hemicycle.core.events import DebatePaused, StoredEvent, TurnEnd, TurnStart, UserQuestion, WarningRaised
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan, RunLimits, Seat, UserReply, reply_key
from hemicycle.core.source import Document, source_key
from hemicycle.core.tools import WEB_SEARCH, ToolCall, ToolResult
from hemicycle.evidence.background import in_background
from hemicycle.evidence.toolbox import Toolbox
from hemicycle.floor.caller import Caller, worst_case
from hemicycle.floor.entries import Outcome, Retry, lost_calls, retries
from hemicycle.floor.form import D, Speech, Spoken
from hemicycle.floor.journal import Journal
from hemicycle.floor.speaking import Speaking
from hemicycle.floor.together import at_once
from hemicycle.floor.tools import Tools
from hemicycle.models.gateway import Gateway
from hemicycle.rules.library import Library
from hemicycle.rules.privacy import closed_by_material, may_be_pasted

T = TypeVar("T")
Limit = Literal["budget", "deadline"]
_QUICK_CHARACTERS = 50_000


class Paused(Exception):
    """Ends a run that waits for the user. The answer starts a new one."""


class _Admission(Data):
    stopped_by: Limit | None


class Floor:
    def __init__(self, plan: Plan, limits: RunLimits, journal: Journal, gateway: Gateway, toolbox: Toolbox) -> None:
        self.plan = plan
        self.limits = limits
        self.monthly_cap: float | None = None
        self._journal = journal
        self._caller = Caller(plan, limits, journal, gateway)
        stored = {key: journal.get(key, Document) for key in journal if key.startswith(source_key(""))}
        self.library = Library({key.removeprefix(source_key("")): text for key, text in stored.items() if text})
        self._done_without: list[tuple[list[Spoken[Any]], Callable[[], Awaitable[None]]]] = []
        self._tools = Tools(self._caller, toolbox, self.library, self.warn)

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
        root = self._root(speech.place)
        if stored := self._journal.get(f"{root}/outcome", Outcome):
            return _spoken(speech, stored)
        if describe:
            start = TurnStart(
                participant=speech.seat.speaker, round=speech.round, turn=speech.place, phase=speech.phase
            )
            await self.emit(f"{root}/start", start)
        outcome = await Speaking(self._caller, self._tools, speech, root, self.warn).run()
        spoken = _spoken(speech, outcome)
        if spoken.from_cache:
            await self.warn("cached_reply", speech.seat.model.id, model=speech.seat.model.id)
        await self._journal.commit({f"{root}/outcome": outcome}, {f"{root}/end": describe(spoken)} if describe else {})
        return spoken

    async def use(self, place: str, call: ToolCall, seat: Seat, round_number: int) -> ToolResult:
        """Run a tool for a role. One that the debate does not admit gives an error, and sends nothing."""
        key = f"{self._root(place)}/result"
        return (await self._tools.use(key, call, seat.id, round_number, by_code=True)).result

    def tool_names(self) -> list[str]:
        """Those that are set up now and admitted. It can differ after a resume, so journal what depends on it."""
        return self._tools.names()

    async def at_once(self, steps: Iterable[Awaitable[T]]) -> list[T]:
        return await at_once(steps)

    async def once(self, place: str, kind: type[D], work: Callable[[], D]) -> D:
        """Make a decision that depends on the moment or on the settings, and journal it."""
        key = f"{self._root(place)}/decision"
        result = self._journal.get(key, kind)
        if result is None:
            result = work()
            await self._journal.commit({key: result})
        return result

    def keep_back(self, dollars: float, *, time_share: float = 1.0) -> None:
        """Keep money for the steps to come, and let the next ones use only a share of the seats' time."""
        self._caller.ledger.kept_back = dollars
        self._caller.time_share = time_share

    async def limit_reached(self, place: str, speeches: Sequence[Speech[Any]], seconds: float) -> Limit | None:
        """The limit that leaves no room for these speeches, expected to take `seconds`; None if they may go ahead."""

        def decide() -> _Admission:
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
            if may_be_pasted(reply.answer or "") and closed_by_material(self.plan, WEB_SEARCH):
                await self.warn("outside_closed")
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

    async def failure(self, failed: Iterable[Spoken[Any] | str], message: str) -> DebateFailedError:
        """The error that fails the debate. `resume` makes these speeches or places again, and no others."""
        failed = [*failed, *(spoken for some, _ in self._done_without for spoken in some)]
        places = [step if isinstance(step, str) else step.speech.place for step in failed]
        await self._journal.commit({f"{place}/retry/{retries(self._journal, place) + 1}": Retry() for place in places})
        if self.limits.budget is None:
            # Only the owner's monthly budget can have been in the way, and its own message gives the remedy.
            message = message.replace(" Resume with a larger --budget.", "")
        return DebateFailedError(message, self._journal.debate_id)

    def do_without(self, failed: list[Spoken[Any]], code: str, /, **values: object) -> None:
        """Go on without these speeches. If the debate fails before `settle`, a resume makes them again after all."""
        self._done_without.append((failed, lambda: self.warn(code, participant_id=None, **values)))

    async def settle(self) -> None:
        """Something that was paid for now rests on what was done without, so it is warned of and not tried again."""
        while self._done_without:
            await self._done_without.pop()[1]()

    async def index(self, names: Sequence[str]) -> None:
        """Long sources take seconds to make searchable, which would hold up other debates and Ctrl-C."""
        if sum(len(self.library.documents[name].text) for name in names) > _QUICK_CHARACTERS:
            await in_background(lambda: self.library.prepare(names))

    async def warn_of_lost_calls(self) -> None:
        for run, count in lost_calls(self._journal).items():
            await self.warn("lost_calls", run, count=count)

    def _root(self, place: str) -> str:
        generation = retries(self._journal, place)
        return f"{place}/retry/{generation}" if generation else place


def turn_end(spoken: Spoken[Any], **said: Any) -> TurnEnd:
    """The event that ends a turn. `said` gives the fields that show what was said."""
    speech = spoken.speech
    return TurnEnd(
        participant_id=speech.seat.id,
        participant=speech.seat.speaker,
        round=speech.round,
        turn=speech.place,
        phase=speech.phase,
        tokens_used=spoken.tokens,
        duration_ms=spoken.duration_ms,
        tool_calls=spoken.tool_calls,
        temperature=spoken.temperature,
        tool_results=spoken.tool_results,
        error=spoken.failure.message if spoken.failure else None,
        **said,
    )


def reservation(speeches: Iterable[Speech[Any]]) -> float:
    """What must be reserved to begin all these speeches at once."""
    return sum(
        worst_case(call, speech.seat.model) for speech in speeches if (call := next(speech.fitting_calls(), None))
    )


def _spoken(speech: Speech[D], outcome: Outcome) -> Spoken[D]:
    value = None if outcome.value is None else speech.form.kind.model_validate(outcome.value)
    return Spoken(
        speech,
        value,
        outcome.incomplete,
        outcome.failure,
        outcome.tokens,
        outcome.duration_ms,
        outcome.tool_calls,
        outcome.tool_results,
        outcome.temperature,
        outcome.from_cache,
    )
