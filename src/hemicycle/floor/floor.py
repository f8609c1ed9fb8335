"""All that a protocol may do. Whatever goes through here is journalled, budgeted and checked for privacy."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from hemicycle.core.call import WEB_SEARCH, Call, Failure, ToolCall, ToolResult
from hemicycle.core.concurrency import at_once, in_background
from hemicycle.core.data import Data, now
from hemicycle.core.debate import Remedy
from hemicycle.core.events import (
    DebatePaused,
    DetailsChanged,
    StoredEvent,
    TurnEnd,
    TurnStart,
    UserQuestion,
    VerdictReached,
    WarningRaised,
)
from hemicycle.core.fold import OF_THE_VERDICT
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, RunLimits, Seat, UserReply, reply_key
from hemicycle.core.source import Document, source_key
from hemicycle.core.text import dollars
from hemicycle.floor import spans
from hemicycle.floor.caller import ModelCaller, worst_case
from hemicycle.floor.journal import REOPENED, Journal, Outcome, Owed, Retry, owed_key, retries, retry_key
from hemicycle.floor.speaking import Speaking, digest_of
from hemicycle.floor.speech import D, Speech, Spoken, illustrated
from hemicycle.floor.tools import Tools
from hemicycle.rules.library import Library
from hemicycle.rules.money import counted_price
from hemicycle.rules.privacy import closed_by_material, may_be_pasted

if TYPE_CHECKING:
    from hemicycle.models.gateway import Gateway
    from hemicycle.tools.toolbox import Toolbox

T = TypeVar("T")
Limit = Literal["budget", "deadline"]
_QUICK_CHARACTERS = 50_000


class OwedSteps:
    def __init__(self, journal: Journal) -> None:
        reopenings = [owed for key in journal if key.startswith(REOPENED) and (owed := journal.get(key, Owed))]
        self._take = len(reopenings)
        self._making_good = {place for owed in reopenings for place in owed.places}
        self._reached = False
        self.owed: list[str] = []
        """The places that this run's verdict does without."""

    def note(self, spoken: Spoken[Any]) -> None:
        """It is owed if its provider was away. What was owed stays so if a limit kept it from being made good."""
        failure, place = spoken.failure, spoken.speech.place
        if failure is None:
            return
        cut = failure.cause in ("budget", "deadline")
        if failure.passing or failure.lasting or (cut and place in self._making_good):
            self.owed.append(place)

    def reach(self, speech: Speech[Any]) -> None:
        self._reached |= speech.place in self._making_good

    def outdates(self, stored: Outcome, speech: Speech[Any]) -> bool:
        """Whether a step that was made good has changed what this speech is asked."""
        return self._reached and stored.prompt not in ("", digest_of(next(speech.prompts())))

    def key_of(self, place: str, event: StoredEvent) -> str:
        """A verdict, and what goes with it, is told anew each time that the debate is reopened."""
        anew = isinstance(event, VerdictReached | DetailsChanged) or (
            isinstance(event, WarningRaised) and event.code in OF_THE_VERDICT
        )
        return f"{place}/take/{self._take}" if anew and self._take else place


class Paused(Exception):
    """Ends a run that waits for the user. The answer starts a new one."""


class Failed(Exception):
    """Ends a run with no verdict. Its message is stored, so it names no flag or command."""

    def __init__(self, message: str, remedy: Remedy | None) -> None:
        super().__init__(message)
        self.remedy = remedy


class _Admission(Data):
    stopped_by: Limit | None


class Floor:
    def __init__(
        self,
        plan: Plan,
        limits: RunLimits,
        journal: Journal,
        gateway: "Gateway",
        toolbox: "Toolbox",
        spending_limit: float,
    ) -> None:
        self.plan = plan
        self.limits = limits
        self.monthly_cap: float | None = None
        self._journal = journal
        self._caller = ModelCaller(plan, limits, journal, gateway, spending_limit)
        stored = {key: journal.get(key, Document) for key in journal if key.startswith(source_key(""))}
        self.library = Library({key.removeprefix(source_key("")): text for key, text in stored.items() if text})
        self._done_without: list[tuple[list[Spoken[Any]], Callable[[], Awaitable[None]]]] = []
        self._tools = Tools(self._caller, toolbox, self.library, self.warn)
        self._owed = OwedSteps(journal)
        self._called_tools = False
        self._places: set[str] = set()

    async def emit(self, place: str, event: StoredEvent) -> None:
        """Add an event, once however often the protocol is replayed."""
        await self._journal.note(events={self._owed.key_of(place, event): event})

    async def warn(self, code: str, about: str = "", /, *, participant_id: str | None = None, **values: object) -> None:
        """Add the warning with this code, in the debate's language, once for each `about`."""
        message = say(code, self.plan.language, **values)
        await self.emit(
            f"warning/{code}/{about}", WarningRaised(code=code, message=message, participant_id=participant_id)
        )

    async def speak(self, speech: Speech[D], describe: Callable[[Spoken[D]], TurnEnd] | None = None) -> Spoken[D]:
        """Have a model speak. With `describe`, the speech is a turn of the transcript."""
        if speech.place in self._places:
            raise ValueError(f"two speeches have the place {speech.place}, so one would get the other's reply")
        self._places.add(speech.place)
        spoken = await self._speak(illustrated(speech, self.library), describe)
        self._called_tools |= bool(spoken.tool_calls)
        return spoken

    @property
    def used_tools(self) -> bool:
        return self._called_tools or any(source.kind != "attachment" for source in self.library.documents.values())

    async def _speak(self, speech: Speech[D], describe: Callable[[Spoken[D]], TurnEnd] | None) -> Spoken[D]:
        root = self._root(speech.place)
        self._owed.reach(speech)
        if stored := self._journal.get(f"{root}/outcome", Outcome):
            if not self._owed.outdates(stored, speech):
                self._caller.room.note_cut(speech.seat.model, stored.cut)
                return _spoken(speech, stored)
            root = retry_key(self._journal, speech.place)
            await self._journal.commit({root: Retry()})
        if self.plan.only_replays(speech.phase):
            unheard = f"{speech.seat.model.id} did not speak here in the first debate."
            return _spoken(speech, Outcome(failure=Failure(cause="rejected", message=unheard)))
        if describe:
            start = TurnStart(
                participant=speech.seat.speaker, round=speech.round, turn=speech.place, phase=speech.phase
            )
            await self.emit(f"{root}/start", start)
        with spans.turn(speech, self._journal.debate_id) as span:
            outcome = await Speaking(self._caller, self._tools, speech, root, self.warn).run()
            spans.note_failure(span, outcome.failure.cause if outcome.failure else None)
        spoken = _spoken(speech, outcome)
        self._caller.room.note_cut(speech.seat.model, outcome.cut)
        if spoken.from_cache:
            await self.warn("cached_reply", speech.seat.model.id, model=speech.seat.model.id)
        await self._journal.note({f"{root}/outcome": outcome}, {f"{root}/end": describe(spoken)} if describe else {})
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
            await self._journal.note({key: result})
        return result

    @property
    def capped(self) -> bool:
        """Whether money can run out."""
        prices = map(counted_price, self.plan.models)
        return any(price.input or price.output for price in prices)

    def reservation(self, speeches: Iterable[Speech[Any]]) -> float:
        """What the budget, or else the spending limit, must hold to begin all these speeches at once."""
        caller = self._caller
        speeches = (illustrated(speech, self.library) for speech in speeches)
        return reservation(speeches, lambda call, model: caller.reservation(caller.room.needed(call, model), model))

    async def warn_of_money(self, code: str, **values: object) -> None:
        """Say what money ran out. `code` is the warning for the debate's own budget."""
        if self.limits.budget is not None:
            await self.warn(code, participant_id=None, budget=dollars(self.limits.budget), **values)
        elif self._held_by_the_month:
            await self.warn("monthly_budget")
        else:
            await self.warn("spending_limit", limit=dollars(self._caller.ledger.cap or 0))

    @property
    def at_spending_limit(self) -> bool:
        """Nobody chose that limit for this run, so it ends with what verdict there is, as at a deadline."""
        return self.limits.budget is None and self._caller.ran_short

    @property
    def _held_by_the_month(self) -> bool:
        return self.limits.budget is None and self.monthly_cap is not None and not self._caller.ran_short

    def keep_back(self, amount: float, *, time_share: float = 1.0) -> None:
        """Keep money for the steps to come, and let the next ones use only a share of the seats' time."""
        self._caller.ledger.kept_back = amount
        self._caller.time_share = time_share

    async def limit_reached(self, place: str, speeches: Sequence[Speech[Any]], seconds: float) -> Limit | None:
        """The limit that leaves no room for these speeches, expected to take `seconds`; None if they may go ahead."""

        def decide() -> _Admission:
            left = self._caller.seconds_left(closing=False)
            if left is not None and left < seconds:
                return _Admission(stopped_by="deadline")
            short = self.capped and self.reservation(speeches) > max(0, self._caller.ledger.left(closing=False))
            self._caller.ran_short |= short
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

    async def failure(
        self,
        failed: Iterable[Spoken[Any] | str],
        message: str,
        limit: Limit | None = None,
        remedy: Remedy | None = None,
    ) -> Failed:
        """The exception that fails the debate. `resume` makes these speeches or places again, and no others.

        `limit` is the one that was the cause, if any was.
        """
        failed = [*failed, *(spoken for some, _ in self._done_without for spoken in some)]
        places = [step if isinstance(step, str) else step.speech.place for step in failed]
        await self._journal.commit({retry_key(self._journal, place): Retry() for place in places})
        # The message of a monthly cap gives its own remedy.
        if limit and not (limit == "budget" and self._held_by_the_month):
            return Failed(f"{message} Resume with a larger {limit}.", Remedy(option=limit))
        return Failed(message, remedy)

    def do_without(self, failed: list[Spoken[Any]], code: str, /, **values: object) -> None:
        """Go on without these speeches. If the debate fails before `settle`, a resume makes them again after all."""
        self._done_without.append((failed, lambda: self.warn(code, participant_id=None, **values)))

    def owe(self, failed: Iterable[Spoken[Any]]) -> None:
        """The verdict does without these speeches. A resume makes good those that failed because of a provider."""
        for spoken in failed:
            if not self.plan.only_replays(spoken.speech.phase):
                self._owed.note(spoken)

    async def conclude(self, verdict: VerdictReached | None, end: Mapping[str, StoredEvent]) -> None:
        owed = {}
        if places := self._owed.owed:
            await self.warn("steps_owed")
            owed = {owed_key(self._journal.epoch.run): Owed(places=places)}
        reached = {self._owed.key_of("verdict", verdict): verdict} if verdict else {}
        await self._journal.commit(owed, {**reached, **end})

    async def settle(self) -> None:
        """Make earlier skips final, and warn of them. Later calls depend on them, so a resume must not retry them."""
        while self._done_without:
            await self._done_without.pop()[1]()

    async def index(self, names: Sequence[str]) -> None:
        """Long sources take seconds to make searchable, which would hold up other debates and Ctrl-C."""
        if sum(len(self.library.documents[name].text) for name in names) > _QUICK_CHARACTERS:
            await in_background(lambda: self.library.prepare(names))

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


def reservation(speeches: Iterable[Speech[Any]], cost: Callable[[Call, ModelSpec], float] = worst_case) -> float:
    """What must be reserved to begin all these speeches at once."""
    return sum(cost(call, speech.seat.model) for speech in speeches if (call := next(speech.fitting_calls(), None)))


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
