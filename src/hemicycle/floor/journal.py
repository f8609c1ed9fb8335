"""One run's view of its debate's journal, and what it holds under which keys. A key alone decides what is replayed.

{place}/request/{n}/sent/{run}.{attempt}   Sent: written before the request leaves
{place}/request/{n}                        Attempt: written before the result is used
{place}/request/{n}/tool/{i}               Used: the result of a tool that this reply called
{place}/outcome                            Outcome
{place}/retry/{g}                          Retry: the speech stopped the debate, and starts again under this key
owed/{run}                                 Owed: written with the verdict
reopened/{run}                             Owed: what a resume of the completed debate set out to make good
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field

from hemicycle.core.call import Cut, Failure, Reply, Tokens, ToolCall, ToolResult
from hemicycle.core.data import Data
from hemicycle.core.debate import Usage
from hemicycle.core.errors import LimitError
from hemicycle.core.events import CallMade, Chunk, StoredEvent, WarningRaised
from hemicycle.core.locale import say
from hemicycle.core.models import Price
from hemicycle.core.plan import Plan
from hemicycle.rules import money
from hemicycle.store.records import Batch, Epoch, NotYetError, Replay, Spend

if TYPE_CHECKING:
    from hemicycle.store.debates import Store

D = TypeVar("D", bound=Data)

_AGAIN_SECONDS = 0.25
_SETTLING_SECONDS = 600
"""Reservations of which none is settled in this time have lost their process."""

REOPENED = "reopened/"


class Journal:
    def __init__(
        self, store: "Store", debate_id: str, epoch: Epoch, replay: Replay, *, unwatched: bool = False
    ) -> None:
        """Nobody watches a row of a batch, so it makes a third of the writes."""
        self.debate_id = debate_id
        self.epoch = epoch
        self._store = store
        self._entries = replay.entries
        self._event_keys = replay.event_keys
        self._origin = time.monotonic() - replay.running_seconds
        self._unwatched = unwatched
        self._noted = Batch()

    @property
    def running_seconds(self) -> float:
        """Time spent running, over all runs."""
        return time.monotonic() - self._origin

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def get(self, key: str, kind: type[D]) -> D | None:
        """What an earlier run, or the Chamber, stored under this key."""
        body = self._entries.get(key)
        return None if body is None else kind.model_validate_json(body)

    def untold(self, events: Mapping[str, StoredEvent]) -> dict[str, StoredEvent]:
        return {key: event for key, event in events.items() if key not in self._event_keys}

    async def commit(
        self,
        entries: Mapping[str, Data] | None = None,
        events: Mapping[str, StoredEvent] | None = None,
        spend: Spend | None = None,
    ) -> None:
        """Store these together. Raises FencedError if this run no longer holds the debate."""
        noted, self._noted = self._noted, Batch()
        fresh, entries = {**noted.events, **self.untold(events or {})}, {**noted.entries, **(entries or {})}
        if not (entries or fresh):
            return
        self._event_keys.update(fresh)
        try:
            await self._store.write(self.debate_id, self.epoch, Batch(entries, fresh, spend), self.running_seconds)
        except LimitError:
            # A refusal for want of money leaves nothing of the write.
            self._noted = _joined(noted, self._noted)
            raise

    async def note(
        self, entries: Mapping[str, Data] | None = None, events: Mapping[str, StoredEvent] | None = None
    ) -> None:
        """Commit what a replay could work out again. If nobody watches, it goes with the next commit."""
        if not self._unwatched:
            await self.commit(entries, events)
            return
        fresh = self.untold(events or {})
        self._event_keys.update(fresh)
        self._noted = _joined(self._noted, Batch(entries or {}, fresh))

    async def reserve(self, entries: Mapping[str, Data], spend: Spend) -> None:
        """Commit, if the owner's monthly budget allows it, now or once calls in flight are settled."""
        reserved, since = None, time.monotonic()
        while True:
            try:
                return await self.commit(entries, spend=spend)
            except NotYetError as error:
                if error.reserved != reserved:
                    reserved, since = error.reserved, time.monotonic()
                elif time.monotonic() - since > _SETTLING_SECONDS:
                    raise
            await asyncio.sleep(_AGAIN_SECONDS)

    async def check(self) -> None:
        """Raise FencedError if this run no longer holds the debate."""
        await self._store.check(self.debate_id, self.epoch)

    @property
    def watched(self) -> bool:
        """Whether any viewer wants text as it is written."""
        return self._store.live.wants_tokens(self.debate_id)

    @property
    def audience(self) -> frozenset[object]:
        return self._store.live.audience(self.debate_id)

    def show(self, chunk: Chunk) -> None:
        self._store.live.publish(self.debate_id, [chunk])


def _joined(first: Batch, second: Batch) -> Batch:
    return Batch({**first.entries, **second.entries}, {**first.events, **second.events})


class Sent(Data):
    model: str
    most: Tokens
    """The most that the call can use."""
    reserved: float | None
    """None when the model's price was unknown."""
    participant_id: str = ""
    round: int = 0
    spare: int = 0
    """The part of the output limit that was extra room to think."""

    @property
    def likely(self) -> Tokens:
        """What it used, for all that is known, if it never came back."""
        written = int((self.most.output - self.spare) * money.USUAL_SHARE)
        return Tokens(input=self.most.input // 4, output=written, estimated=True)


class Attempt(Data):
    result: Annotated[Reply | Failure, Field(discriminator="kind")]
    usage: Usage
    charge: float
    """What the budget counts: the cost, or the whole reservation when the provider did not say what it used."""
    prompt_tokens: int
    duration_ms: int
    sent_key: str


class Outcome(Data):
    value: dict[str, Any] | None = None
    incomplete: bool = False
    failure: Failure | None = None
    tokens: int = 0
    duration_ms: int = 0
    temperature: float | None = None
    from_cache: bool = False
    cut: Cut | None = None
    """It succeeded with a higher output limit, with which the model's later speeches start."""
    tool_calls: list[ToolCall] = []
    tool_results: list[ToolResult] = []
    prompt: str = ""
    """A digest of what it was asked."""


class Retry(Data):
    pass


class Owed(Data):
    """The speeches that a completed debate did without because a provider was away."""

    places: list[str]


def attempts(journal: Journal) -> list[Attempt]:
    return [found for key in journal if re.search(r"/request/\d+$", key) and (found := journal.get(key, Attempt))]


def lost_calls(journal: Journal, plan: Plan) -> dict[str, StoredEvent]:
    """The events that account for paid requests which left, and whose result was never stored."""
    settled = {attempt.sent_key for attempt in attempts(journal)}
    prices = {model.id: model.price for model in plan.models}
    events: dict[str, StoredEvent] = {}
    by_run: Counter[str] = Counter()
    for key in journal:
        if "/sent/" in key and key not in settled and (sent := journal.get(key, Sent)) and sent.reserved != 0:
            by_run[key.rpartition("/")[2]] += 1
            events[f"{key}/lost"] = CallMade(
                participant_id=sent.participant_id or sent.model,
                model=sent.model,
                round=sent.round,
                usage=money.usage_of(sent.likely, prices.get(sent.model)).model_copy(update={"calls": 0}),
                duration_ms=0,
                error=f"{sent.model}: the debate was stopped before its reply came.",
            )
    for run, count in by_run.items():
        message = say("lost_calls", plan.language, count=count)
        events[f"warning/lost_calls/{run}"] = WarningRaised(code="lost_calls", message=message)
    return journal.untold(events)


def spent(journal: Journal, prices: Mapping[str, Price | None]) -> float:
    """What earlier runs count for. A call made at an unknown price is counted at the price known now."""
    settled = {attempt.sent_key: attempt for attempt in attempts(journal)}
    total = 0.0
    for key in journal:
        if "/sent/" in key and (sent := journal.get(key, Sent)):
            attempt, price = settled.get(key), prices.get(sent.model)
            if sent.reserved is not None:
                total += attempt.charge if attempt else sent.reserved
            elif price and attempt and not attempt.result.tokens.estimated:
                total += money.cost(attempt.result.tokens, price)
            elif price:
                total += money.most_cost(sent.most.input, sent.most.output, price)
    return total


def really_spent(journal: Journal, prices: Mapping[str, Price]) -> float:
    """As `spent`, with a likely cost in place of the worst case wherever the real one is unknown."""
    settled = {attempt.sent_key: attempt.result.tokens for attempt in attempts(journal)}
    sent = ((key, journal.get(key, Sent)) for key in journal if "/sent/" in key)
    return sum(
        money.cost(settled.get(key, one.likely), prices[one.model]) for key, one in sent if one and one.model in prices
    )


def owed_key(run: int) -> str:
    return f"owed/{run}"


def reopened_key(run: int) -> str:
    return f"{REOPENED}{run}"


def retry_key(journal: Container[str], place: str) -> str:
    return f"{place}/retry/{retries(journal, place) + 1}"


def retries(journal: Container[str], place: str) -> int:
    count = 0
    while f"{place}/retry/{count + 1}" in journal:
        count += 1
    return count


def last_failures(entries: Mapping[str, str]) -> list[Failure]:
    """Of the speeches whose latest try failed."""
    tries = sorted(
        (found[1], int(found[2] or 0), key)
        for key in entries
        if (found := re.fullmatch(r"(.*?)(?:/retry/(\d+))?/outcome", key))
    )
    latest = {place: Outcome.model_validate_json(entries[key]) for place, _, key in tries}
    return [outcome.failure for outcome in latest.values() if outcome.failure]
