"""Owners: their tokens, kept as hashes, and what each has spent in each month, which outlives their debates."""

import hashlib
import re
import secrets
from datetime import timedelta

import sqlalchemy as sa

from hemicycle.core.access import ADMIN_NAME, HASH_PREFIX_CHARACTERS, LOCAL_CALLER, NewToken, Token, TokenRequest
from hemicycle.core.data import now
from hemicycle.core.errors import InputError, LimitError, NotFoundError
from hemicycle.core.text import dollars
from hemicycle.store.database import Database
from hemicycle.store.records import Allowance, NotYetError, Spend
from hemicycle.store.tables import debates, spending, take_turn, tokens

_OWNER, _MONTH = sa.bindparam("whose", type_=sa.String), sa.bindparam("when", type_=sa.String)
_ROW = (spending.c.owner == _OWNER, spending.c.month == _MONTH)
_TOKENS = sa.select(tokens.c.body).where(tokens.c.owner == _OWNER)
_SPENT = sa.select(spending.c.usd).where(*_ROW)
_ADD = sa.update(spending).where(*_ROW).values(usd=spending.c.usd + sa.bindparam("more"))

_BY_HASH = sa.select(tokens.c.body).where(tokens.c.hash == sa.bindparam("hash"))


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


def digest(raw_token: str) -> str:
    """A token is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(raw_token.encode(errors="replace")).hexdigest()


class TokenStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, request: TokenRequest) -> NewToken:
        if request.client_name in (ADMIN_NAME, LOCAL_CALLER.client_name) and "admin" not in request.permissions:
            raise InputError(f"The name {request.client_name} owns the admin's own debates. Choose another name.")
        raw = f"hmc_{secrets.token_urlsafe(32)}"
        budget = request.monthly_budget_usd
        token = Token(
            **request.model_dump(include={"client_name", "email"}),
            monthly_budget_usd=None if isinstance(budget, str) else budget,
            unlimited=budget == "unlimited",
            permissions=list(dict.fromkeys(request.permissions)),
            hash_prefix=digest(raw)[:HASH_PREFIX_CHARACTERS],
            created_at=now(),
            expires_at=now() + timedelta(days=request.expires_in_days) if request.expires_in_days else None,
        )
        row = {"hash": digest(raw), "owner": token.client_name, "body": token.model_dump_json()}

        def change(connection: sa.Connection) -> None:
            if not connection.scalar(_BY_HASH, {"hash": row["hash"]}):
                connection.execute(sa.insert(tokens), row)

        await self._database.write(change)
        return NewToken(**token.model_dump(), raw_token=raw, hash=digest(raw))

    async def find(self, raw_token: str) -> Token | None:
        """Read afresh each time, so that a revocation by any process takes effect at once."""
        body = await self._database.read(lambda connection: connection.scalar(_BY_HASH, {"hash": digest(raw_token)}))
        return Token.model_validate_json(body) if body else None

    async def revoke(self, prefix: str) -> Token:
        wanted = prefix.strip().lower()
        # The value stays out of the message, since it may be the token itself.
        if not re.fullmatch(r"[0-9a-f]{8,64}", wanted):
            raise InputError("Give 8 characters or more of the token's hash, which `hemicycle token list` shows.")

        def change(connection: sa.Connection) -> Token:
            rows = connection.execute(sa.select(tokens).where(tokens.c.hash.startswith(wanted)).limit(2)).all()
            if not rows:
                raise NotFoundError(f"No token's hash starts with {wanted}. `hemicycle token list` shows them all.")
            if len(rows) > 1:
                raise InputError(f"Several tokens' hashes start with {wanted}. Give more of it.")
            token = Token.model_validate_json(rows[0].body).model_copy(update={"revoked": True})
            connection.execute(
                sa.update(tokens).where(tokens.c.hash == rows[0].hash), {"body": token.model_dump_json()}
            )
            return token

        return await self._database.write(change)

    async def list(self) -> list[Token]:
        bodies = await self._database.read(lambda connection: connection.scalars(sa.select(tokens.c.body)).all())
        return sorted(map(Token.model_validate_json, bodies), key=lambda token: token.created_at)
