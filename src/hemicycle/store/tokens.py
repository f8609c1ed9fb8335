"""Tokens, of which only the hashes are kept."""

import hashlib
import secrets
from datetime import timedelta

import sqlalchemy as sa

from hemicycle.core.access import (
    ADMIN_NAME,
    HASH_PREFIX_CHARACTERS,
    LOCAL_CALLER,
    NewToken,
    Token,
    TokenRequest,
    hash_prefix_of,
)
from hemicycle.core.data import now
from hemicycle.core.errors import InputError, NotFoundError, Option, StateError
from hemicycle.core.text import searchable
from hemicycle.store.database import Database
from hemicycle.store.owners import cap_of, enrol, set_cap
from hemicycle.store.tables import owners, take_turn, tokens

_ALL = sa.select(tokens.c.hash, tokens.c.body, owners.c.monthly_budget).outerjoin(
    owners, owners.c.name == tokens.c.owner
)
_BY_HASH = _ALL.where(tokens.c.hash == sa.bindparam("hash"))


def digest(secret: str) -> str:
    """A token or a link is too many random bits to guess, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class TokenStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, request: TokenRequest) -> NewToken:
        if request.client_name in (ADMIN_NAME, LOCAL_CALLER.client_name) and "admin" not in request.permissions:
            raise InputError(f"The name {request.client_name} owns the admin's own debates. Choose another name.")
        raw, owner, budget = f"hmc_{secrets.token_urlsafe(32)}", request.client_name, request.monthly_budget_usd
        token = Token(
            **request.model_dump(include={"client_name", "email"}),
            permissions=list(dict.fromkeys(request.permissions)),
            hash_prefix=digest(raw)[:HASH_PREFIX_CHARACTERS],
            created_at=now(),
            expires_at=now() + timedelta(days=request.expires_in_days) if request.expires_in_days else None,
        )

        def change(connection: sa.Connection) -> float | None:
            if not connection.execute(_BY_HASH, {"hash": digest(raw)}).first():
                _check_spelling(connection, owner)
                enrol(connection, owner)
                connection.execute(sa.insert(tokens), {"hash": digest(raw), "owner": owner, "body": _body(token)})
                if budget is not None:
                    set_cap(connection, owner, None if isinstance(budget, str) else budget)
            return cap_of(connection, owner)

        cap = await self._database.write(change)
        return NewToken(**token.model_dump() | {"monthly_budget_usd": cap}, raw_token=raw, hash=digest(raw))

    async def find(self, raw_token: str) -> Token | None:
        """Read afresh each time, so that a revocation by any process takes effect at once."""
        wanted = {"hash": digest(raw_token)}
        row = await self._database.read(lambda connection: connection.execute(_BY_HASH, wanted).first())
        return _token(row) if row else None

    async def revoke(self, prefix: str, *, keep_an_admin: bool = False) -> Token:
        wanted = hash_prefix_of(prefix, "token")

        def change(connection: sa.Connection) -> Token:
            # Two admins may be revoking each other.
            take_turn(connection, "tokens")
            every = {row.hash: _token(row) for row in connection.execute(_ALL)}
            found = [name for name in every if name.startswith(wanted)]
            if not found:
                raise NotFoundError(f"No token's hash starts with {wanted}. `hemicycle token list` shows them all.")
            if len(found) > 1:
                raise InputError(f"Several tokens' hashes start with {wanted}. Give more of it.")
            if keep_an_admin and found == [
                name for name, one in every.items() if one.works and "admin" in one.permissions
            ]:
                raise StateError(
                    "This is the last admin token that works, so nobody could manage the server after it. ",
                    *("Create another first, or give ", Option("force", True), "."),
                )
            token = every[found[0]].model_copy(update={"revoked": True})
            connection.execute(sa.update(tokens).where(tokens.c.hash == found[0]), {"body": _body(token)})
            return token

        return await self._database.write(change)

    async def list(self) -> list[Token]:
        rows = await self._database.read(lambda connection: connection.execute(_ALL).all())
        return sorted(map(_token, rows), key=lambda token: token.created_at)


def _check_spelling(connection: sa.Connection, owner: str) -> None:
    """A slip would make a second owner, free of the first one's budget."""
    alike = [name for name in connection.scalars(sa.select(owners.c.name)) if searchable(name) == searchable(owner)]
    if alike and owner not in alike:
        raise InputError(f"There is already an owner named {alike[0]}. Use that spelling, or choose another name.")


def _body(token: Token) -> str:
    return token.model_dump_json(exclude={"monthly_budget_usd"})


def _token(row: sa.Row[*tuple[object, ...]]) -> Token:
    return Token.model_validate_json(row.body).model_copy(update={"monthly_budget_usd": row.monthly_budget})
