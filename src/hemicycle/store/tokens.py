"""Tokens, kept as hashes."""

import hashlib
import re
import secrets
from datetime import timedelta

import sqlalchemy as sa

from hemicycle.core.access import ADMIN_NAME, HASH_PREFIX_CHARACTERS, LOCAL_CALLER, NewToken, Token, TokenRequest
from hemicycle.core.data import now
from hemicycle.core.errors import InputError, NotFoundError
from hemicycle.store.database import Database
from hemicycle.store.tables import tokens

_BY_HASH = sa.select(tokens.c.body).where(tokens.c.hash == sa.bindparam("hash"))


def digest(raw_token: str) -> str:
    """A token is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(raw_token.encode(errors="replace")).hexdigest()


class Tokens:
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
