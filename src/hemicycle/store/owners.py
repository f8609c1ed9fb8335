"""Owners: their monthly budgets, and what each has spent of them, which outlives their debates."""

from collections import Counter

import sqlalchemy as sa

from hemicycle.core.access import Owner, Token
from hemicycle.core.data import did_you_mean
from hemicycle.core.errors import LimitError, NotFoundError
from hemicycle.core.text import dollars, one_line
from hemicycle.store.records import Allowance, NotYetError, Spend
from hemicycle.store.tables import debates, owners, spending, take_turn, tokens

_OWNER, _MONTH = sa.bindparam("whose", type_=sa.String), sa.bindparam("when", type_=sa.String)
_ROW = (spending.c.owner == _OWNER, spending.c.month == _MONTH)
_CAP = sa.select(owners.c.monthly_budget).where(owners.c.name == _OWNER)
_SPENT = sa.select(spending.c.usd).where(*_ROW)
_ADD = sa.update(spending).where(*_ROW).values(usd=spending.c.usd + sa.bindparam("more"))


def cap_of(connection: sa.Connection, owner: str) -> float | None:
    cap: float | None = connection.scalar(_CAP, {"whose": owner})
    return cap


def _spent(connection: sa.Connection, owner: str, month: str) -> float:
    return max(0.0, connection.scalar(_SPENT, {"whose": owner, "when": month}) or 0.0)


def settled(connection: sa.Connection, owner: str, month: str) -> Allowance:
    """Without the reservations of calls in flight, in any process."""
    cap, spent = cap_of(connection, owner), _spent(connection, owner, month)
    running = (debates.c.owner == owner, debates.c.status.in_(("created", "running")))
    reserved = connection.scalar(sa.select(sa.func.sum(debates.c.reserved)).where(*running)) or 0.0
    return Allowance(cap, max(0.0, spent - reserved))


def in_all(connection: sa.Connection, owner: str) -> float:
    return max(0.0, connection.scalar(sa.select(sa.func.sum(spending.c.usd)).where(spending.c.owner == owner)) or 0.0)


def check(allowed: Allowance, needed: float | None) -> None:
    """Raise unless `needed` dollars are left. None is an unknown price."""
    if allowed.cap is None or needed == 0:
        return
    if needed is None:
        raise LimitError("A model of unknown price cannot be used under a monthly budget. Choose another model.")
    if allowed.spent + needed > allowed.cap:
        left = max(0.0, allowed.cap - allowed.spent)
        raise LimitError(
            f"The monthly budget of ${dollars(allowed.cap)} has ${dollars(left)} left, and ${dollars(needed)} must be "
            "reserved. Wait for next month, or ask an admin to raise it."
        )


def check_reservation(connection: sa.Connection, owner: str, cap: float, spend: Spend) -> None:
    """In the transaction that journals a call, so that no two debates or processes can reserve the same dollar."""
    if spend.usd:
        take_owners_turn(connection, owner)
    allowed = Allowance(cap, _spent(connection, owner, spend.month))
    needed = spend.usd and spend.usd + spend.kept_back
    try:
        check(allowed, needed)
    except LimitError as error:
        at_best = settled(connection, owner, spend.month)
        check(at_best, needed)
        raise NotYetError(str(error), allowed.spent - at_best.spent) from None


def add(connection: sa.Connection, owner: str, month: str, usd: float) -> None:
    take_owners_turn(connection, owner)
    if not connection.execute(_ADD, {"whose": owner, "when": month, "more": usd}).rowcount:
        connection.execute(sa.insert(spending), {"owner": owner, "month": month, "usd": usd})
        enrol(connection, owner)


def take_owners_turn(connection: sa.Connection, owner: str) -> None:
    take_turn(connection, f"spending/{owner}")


def enrol(connection: sa.Connection, owner: str) -> None:
    """Make their record, unless they have one."""
    take_owners_turn(connection, owner)
    if not connection.execute(_CAP, {"whose": owner}).first():
        connection.execute(sa.insert(owners), {"name": owner})


def set_cap(connection: sa.Connection, owner: str, cap: float | None) -> None:
    take_owners_turn(connection, owner)
    if not connection.execute(sa.update(owners).where(owners.c.name == owner).values(monthly_budget=cap)).rowcount:
        hint = did_you_mean(owner, list(connection.scalars(sa.select(owners.c.name))))
        raise NotFoundError(f"No owner is named {one_line(owner, 80)!r}.{hint} To add one, create a token for them.")


def listed(connection: sa.Connection, month: str) -> list[Owner]:
    held = map(Token.model_validate_json, connection.scalars(sa.select(tokens.c.body)).all())
    working = Counter(token.client_name for token in held if token.works)
    return [
        Owner(
            name=name,
            monthly_budget_usd=(allowed := settled(connection, name, month)).cap,
            spent_this_month_usd=round(allowed.spent, 8),
            tokens=working[name],
        )
        for name in sorted(connection.scalars(sa.select(owners.c.name)), key=str.casefold)
    ]
