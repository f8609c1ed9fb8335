"""What each owner has spent in each month. It outlives their debates, so deleting one frees no money."""

import sqlalchemy as sa

from hemicycle.core.access import Token
from hemicycle.core.data import now
from hemicycle.core.errors import LimitError
from hemicycle.rules.money import dollars
from hemicycle.store.backend import take_turn
from hemicycle.store.records import Allowance, Spend
from hemicycle.store.tables import debates, spending, tokens

_OWNER, _MONTH = sa.bindparam("whose", type_=sa.String), sa.bindparam("when", type_=sa.String)
_ROW = (spending.c.owner == _OWNER, spending.c.month == _MONTH)
_TOKENS = sa.select(tokens.c.body).where(tokens.c.owner == _OWNER)
_SPENT = sa.select(spending.c.usd).where(*_ROW)
_ADD = sa.update(spending).where(*_ROW).values(usd=spending.c.usd + sa.bindparam("more"))


class NotYetError(LimitError):
    """It would fit but for the reservations in flight, which will soon be settled, mostly for far less."""

    def __init__(self, message: str, reserved: float) -> None:
        super().__init__(message)
        self.reserved = reserved


def this_month() -> str:
    """In UTC."""
    return f"{now():%Y-%m}"


def cap_of(connection: sa.Connection, owner: str) -> float | None:
    """That of the owner's newest token that states one. A revoked one falls back on the one before, if that is lower.

    So no revocation, and no expiry, can raise it.
    """
    bodies = connection.scalars(_TOKENS, {"whose": owner})
    caps = []
    for token in sorted(map(Token.model_validate_json, bodies), key=lambda token: token.created_at, reverse=True):
        if token.monthly_budget_usd is not None:
            caps.append(token.monthly_budget_usd)
        if (token.monthly_budget_usd is not None or token.unlimited) and not token.revoked:
            break
    return min(caps, default=None)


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
            "reserved. Wait for next month, or ask an admin for a token with a larger one."
        )


def check_reservation(connection: sa.Connection, owner: str, cap: float, spend: Spend) -> None:
    """In the transaction that journals a call, so that no two debates or processes can reserve the same dollar."""
    if spend.usd:
        _take_turn(connection, owner)
    allowed = Allowance(cap, _spent(connection, owner, spend.month))
    needed = spend.usd and spend.usd + spend.kept_back
    try:
        check(allowed, needed)
    except LimitError as error:
        at_best = settled(connection, owner, spend.month)
        check(at_best, needed)
        raise NotYetError(str(error), allowed.spent - at_best.spent) from None


def add(connection: sa.Connection, owner: str, month: str, usd: float) -> None:
    _take_turn(connection, owner)
    if not connection.execute(_ADD, {"whose": owner, "when": month, "more": usd}).rowcount:
        connection.execute(sa.insert(spending), {"owner": owner, "month": month, "usd": usd})


def _take_turn(connection: sa.Connection, owner: str) -> None:
    take_turn(connection, f"spending/{owner}")
