"""What each owner has spent in each month. It outlives their debates, so deleting one frees no money."""

import sqlalchemy as sa

from hemicycle.core.access import Token
from hemicycle.core.data import now
from hemicycle.core.errors import LimitError
from hemicycle.rules.money import dollars
from hemicycle.store.records import Allowance, Spend
from hemicycle.store.tables import spending, tokens


def this_month() -> str:
    """In UTC."""
    return f"{now():%Y-%m}"


def allowance(connection: sa.Connection, owner: str, month: str) -> Allowance:
    """The lowest budget among the owner's live tokens; with none left, among all, for debates that still run."""
    bodies = connection.scalars(sa.select(tokens.c.body).where(tokens.c.owner == owner))
    held = [Token.model_validate_json(body) for body in bodies]
    live = [token for token in held if not (token.revoked or token.expired)] or held
    cap = min((token.monthly_budget_usd for token in live if token.monthly_budget_usd is not None), default=None)
    spent = connection.scalar(sa.select(spending.c.usd).where(spending.c.owner == owner, spending.c.month == month))
    return Allowance(cap, max(0.0, spent or 0.0))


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
            "reserved. Wait for next month, or ask an admin for a larger one."
        )


def record(connection: sa.Connection, owner: str, spend: Spend) -> None:
    """In the transaction that journals a call, so that no two debates or processes can reserve the same dollar."""
    if spend.reserving:
        check(allowance(connection, owner, spend.month), spend.usd)
    if spend.usd:
        row = (spending.c.owner == owner, spending.c.month == spend.month)
        if not connection.execute(sa.update(spending).where(*row).values(usd=spending.c.usd + spend.usd)).rowcount:
            connection.execute(sa.insert(spending), {"owner": owner, "month": spend.month, "usd": spend.usd})
