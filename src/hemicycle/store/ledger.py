"""What calls cost and how they ended, by day, owner and model; and each failure. Both are written with their events.

The sums outlive their debates, and hold no text of theirs. A failure's message may, so it goes with its debate.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from hemicycle.core.data import now
from hemicycle.core.events import CallMade, ErrorRaised, StoredEvent, TurnEnd, VerdictReached
from hemicycle.core.oversight import Cost, CostLine, Counts, Fault, Faults, NamedCost, Spending
from hemicycle.core.text import one_line, storable
from hemicycle.store.owners import take_owners_turn
from hemicycle.store.tables import costs, debates, failures

HEALTH_DAYS = 30
_PROVIDERS_FAULTS = frozenset(
    {"bad_key", "no_credit", "unknown_model", "not_allowed", "rejected"}
    | {"rate_limit", "unavailable", "timeout", "cut_stream", "deadline"}
)
"""Other causes lie in one request or one reply, and say nothing of the next."""
_MENDED_AT_ONCE = "quirk"
_MESSAGE_CHARACTERS = 1000

_KEY = ("day", "owner", "model")
_SUMS = tuple(Cost.model_fields)


def _latest(column: str, value: str) -> sa.ColumnElement[Any]:
    return sa.case(
        (costs.c[column] < sa.bindparam(f"new_{column}"), sa.bindparam(f"new_{value}")), else_=costs.c[value]
    )


_ADD = (
    sa.update(costs)
    .where(*(costs.c[name] == sa.bindparam(f"new_{name}") for name in _KEY))
    .values(
        **{name: costs.c[name] + sa.bindparam(f"new_{name}") for name in _SUMS},
        last_reply=_latest("last_reply", "last_reply"),
        last_fault=_latest("last_fault", "last_fault"),
        last_cause=_latest("last_fault", "last_cause"),
    )
)


class Ledger:
    """Holds what some events add, until `flush`."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, ...], dict[str, Any]] = {}
        self._failures: list[dict[str, object]] = []

    def note(self, debate_id: str, owner: str | None, events: Iterable[StoredEvent]) -> None:
        for event in events:
            if isinstance(event, CallMade):
                self._add(owner or "", event)
            if failure := _failure_in(event):
                kind, model, message = failure
                place = {"debate_id": debate_id, "at": event.timestamp.timestamp(), "owner": owner or ""}
                said = {"kind": kind, "model": model[:300], "message": one_line(message, _MESSAGE_CHARACTERS)}
                self._failures.append(place | said)

    def flush(self, connection: sa.Connection) -> None:
        for line in self._lines.values():
            take_owners_turn(connection, line["owner"])
            if not connection.execute(_ADD, {f"new_{name}": value for name, value in line.items()}).rowcount:
                connection.execute(sa.insert(costs), line)
        if self._failures:
            connection.execute(sa.insert(failures), self._failures)
        self._lines, self._failures = {}, []

    def _add(self, owner: str, call: CallMade) -> None:
        key = f"{call.timestamp.astimezone(UTC):%Y-%m-%d}", owner, call.model[:300]
        line, usage = self._lines.setdefault(key, blank_line(*key)), call.usage
        line["cost_usd"] += usage.cost_usd or 0.0
        line["calls"] += usage.calls
        line["failed_calls"] += bool(usage.calls and _failure_in(call))
        line["unpriced_calls"] += usage.calls * (usage.cost_usd is None)
        line["input_tokens"] += usage.input_tokens
        line["output_tokens"] += usage.output_tokens
        if call.error is None:
            line["last_reply"] = max(line["last_reply"], call.timestamp.timestamp())
        elif call.cause in _PROVIDERS_FAULTS:
            line["last_fault"], line["last_cause"] = call.timestamp.timestamp(), call.cause


def blank_line(day: str, owner: str, model: str) -> dict[str, Any]:
    never = {"last_reply": 0.0, "last_fault": 0.0, "last_cause": ""}
    return {"day": day, "owner": owner, "model": model, **Cost().model_dump(), **never}


def _failure_in(event: StoredEvent) -> tuple[str, str, str] | None:
    match event:
        case CallMade(error=str(message)) if event.usage.calls and event.cause != _MENDED_AT_ONCE:
            return "call", event.model, message
        case TurnEnd(error=str(message)):
            return "turn", event.participant.model, message
        case ErrorRaised():
            return "debate", "", event.error
    return None


def outcome_of(verdict: VerdictReached) -> str:
    """Its type, if several seats voted."""
    return verdict.verdict_type if sum(verdict.tally.final.values()) > 1 else ""


def _of(month: str, owner: str | None) -> list[sa.ColumnElement[bool]]:
    return [costs.c.day.between(f"{month}-01", f"{month}-31"), *([] if owner is None else [costs.c.owner == owner])]


def cost_lines(connection: sa.Connection, month: str, owner: str | None) -> list[CostLine]:
    """With no `owner`, here and below, those of all."""
    query = sa.select(costs).where(*_of(month, owner)).order_by(*costs.primary_key)
    return [CostLine(**_rounded(row)) for row in connection.execute(query).mappings()]


def spending(connection: sa.Connection, month: str, owner: str | None) -> Spending:
    """In one statement, so that the three lists agree while calls are being made."""
    sums = [sa.func.sum(costs.c[name]).label(name) for name in _SUMS]
    groups = (
        sa.select(sa.literal(by).label("by"), costs.c[by].label("name"), *sums)
        .where(*_of(month, owner))
        .group_by(costs.c[by])
        for by in _KEY
    )
    rows = connection.execute(sa.union_all(*groups)).mappings().all()
    days, owners, models = ([NamedCost(**_rounded(row)) for row in rows if row["by"] == by] for by in _KEY)

    def dearest_first(some: list[NamedCost]) -> list[NamedCost]:
        return sorted(some, key=lambda one: (-one.cost_usd, -one.calls, one.name))

    return Spending(
        month=month,
        total=Cost(**_rounded({name: sum(getattr(day, name) for day in days) for name in _SUMS})),
        by_owner=dearest_first(owners),
        by_model=dearest_first(models),
        by_day=sorted(days, key=lambda day: day.name),
    )


def _rounded(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {**row, "cost_usd": round(row["cost_usd"], 8)}


def counts(connection: sa.Connection, owner: str | None) -> Counts:
    """Rows of batches are left out."""
    seen = [debates.c.batch == "", *([] if owner is None else [debates.c.owner == owner])]
    outcomes = sa.select(debates.c.outcome, sa.func.count()).where(*seen).group_by(debates.c.outcome)
    found: dict[str, int] = {outcome: count for outcome, count in connection.execute(outcomes)}  # noqa: C416
    under_way = sa.select(sa.func.count()).where(*seen, debates.c.status.in_(("created", "running", "paused")))
    voted = sum(found.values()) - found.get("", 0)
    return Counts(
        debates=sum(found.values()),
        under_way=connection.scalar(under_way) or 0,
        voted=voted,
        split=voted - found.get("consensus", 0),
    )


def faults(connection: sa.Connection, owner: str | None, words: str, before: int | None, limit: int) -> Faults:
    """Each of the `words` must be in a failure's model, owner or message."""
    text = failures.c.model + " " + failures.c.owner + " " + failures.c.message
    query = sa.select(failures).where(
        *([] if owner is None else [failures.c.owner == owner]),
        *([] if before is None else [failures.c.id < before]),
        *(text.icontains(word, autoescape=True) for word in storable(words).split()[:20]),
    )
    rows = connection.execute(query.order_by(failures.c.id.desc()).limit(limit + 1)).mappings().all()
    found = [Fault.model_validate({**row, "at": datetime.fromtimestamp(row["at"], UTC)}) for row in rows[:limit]]
    return Faults(failures=found, next_cursor=found[-1].id if rows[limit:] else None)


class LastCalls(NamedTuple):
    """Of one model. A time is 0 if there was none."""

    reply: float
    fault: float
    cause: str


def last_calls(connection: sa.Connection) -> dict[str, LastCalls]:
    recent = costs.c.day >= f"{now() - timedelta(days=HEALTH_DAYS):%Y-%m-%d}"
    query = sa.select(costs.c.model, costs.c.last_cause, *map(sa.func.max, (costs.c.last_reply, costs.c.last_fault)))
    found: dict[str, LastCalls] = {}
    for model, cause, reply, fault in connection.execute(query.where(recent).group_by("model", "last_cause")):
        known = found.get(model, LastCalls(0.0, 0.0, ""))
        found[model] = LastCalls(max(reply, known.reply), *max((fault, cause), (known.fault, known.cause)))
    return found
