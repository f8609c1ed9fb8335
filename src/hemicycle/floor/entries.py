"""What the journal holds about a speech, and under which keys.

{place}/request/{n}/sent/{run}.{attempt}   Sent: written before the request leaves
{place}/request/{n}                        Attempt: written before the result is used
{place}/request/{n}/tool/{i}               Used: the result of a tool that this reply called
{place}/outcome                            Outcome
{place}/retry/{g}                          Retry: the speech stopped the debate, and starts again under this key
owed/{run}                                 Owed: written with the verdict
reopened/{run}                             Owed: what a resume of the completed debate set out to make good
"""

import re
from collections import Counter
from collections.abc import Container, Mapping
from typing import Annotated, Any

from pydantic import Field

from hemicycle.core.call import Cut, Failure, Reply, Tokens
from hemicycle.core.data import Data
from hemicycle.core.debate import Usage
from hemicycle.core.events import CallMade, StoredEvent, WarningRaised
from hemicycle.core.model_spec import Price
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan
from hemicycle.core.tools import ToolCall, ToolResult
from hemicycle.floor.journal import Journal
from hemicycle.rules import money

REOPENED = "reopened/"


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
