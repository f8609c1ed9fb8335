"""The routes that manage tokens."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field

from hemicycle.core import wire
from hemicycle.core.access import TokenRequest
from hemicycle.server.callers import TheHost, only_admins

router = APIRouter(prefix="/admin/api/tokens", tags=["tokens"], dependencies=[Depends(only_admins)])


class TokenBody(TokenRequest, wire.Body):
    allowed_resources: Annotated[list[str], Field(max_length=0)] = []
    """AdviceRoom's clients may send it empty. A restriction that would not be enforced is refused."""


@router.post("", status_code=201)
async def create_token(body: TokenBody, host: TheHost) -> wire.TokenCreated:
    """The only reply that ever holds the token."""
    return wire.TokenCreated(**dict(await host.tokens.create(body)))


@router.get("")
async def list_tokens(host: TheHost) -> wire.TokenList:
    """Oldest first, revoked and expired ones included."""
    return wire.TokenList(tokens=await host.tokens.list())


@router.delete("/{hash}")
async def revoke_token(hash: str, host: TheHost) -> wire.TokenRevoked:
    """Revoke the token whose hash starts with these 8 characters or more. Its streams end; its debates go on."""
    token = await host.tokens.revoke(hash)
    return wire.TokenRevoked(message=f"The token {token.hash_prefix} is revoked.", token=token)
