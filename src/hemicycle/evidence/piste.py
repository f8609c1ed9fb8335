"""Requests to the Légifrance API, through the French state's PISTE gateway."""

import asyncio
import time
from typing import Any

from hemicycle.core.tool_settings import Legifrance
from hemicycle.evidence import web
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.credentials import Credentials
from hemicycle.evidence.loose_json import string
from hemicycle.evidence.specs import PISTE_KEYS

_TOKEN_SECONDS = 3600
_RENEW_EARLY_SECONDS = 60
_LONGEST_WAIT_SECONDS = 5
_OVER_QUOTA = "PISTE's quota is used up (429). Try later."


class Piste:
    def __init__(self, settings: Legifrance, credentials: Credentials) -> None:
        prefix = "sandbox-" if settings.sandbox else ""
        self.url = settings.url or f"https://{prefix}api.piste.gouv.fr/dila/legifrance/lf-engine-app"
        self.token_url = settings.token_url or f"https://{prefix}oauth.piste.gouv.fr/api/oauth/token"
        self._credentials = credentials
        self._token = ""
        self._expiry = 0.0
        self._renewing = asyncio.Lock()

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        reply = await self._authorised(path, body)
        if reply.status == 429:
            wait = reply.headers.get("retry-after", "1")
            if wait.isdecimal() and int(wait) <= _LONGEST_WAIT_SECONDS:
                await asyncio.sleep(int(wait))
                reply = await self._authorised(path, body)
        if reply.status == 429:
            raise ToolError(_OVER_QUOTA)
        if reply.status in (401, 403):
            raise ToolError(
                f"PISTE refused access ({reply.status}). On piste.gouv.fr, accept the terms of the Légifrance API "
                "and add it to your application."
            )
        if reply.status != 200 or not isinstance(reply.data, dict):
            raise ToolError(f"Légifrance answered {reply.status}, with nothing usable. Try other words, or later.")
        return reply.data

    async def _authorised(self, path: str, body: dict[str, Any]) -> web.Reply:
        web.require_allowed(self.url)
        token = await self._valid_token()
        reply = await self._send(path, body, token)
        if reply.status == 401:
            reply = await self._send(path, body, await self._valid_token(refused=token))
        return reply

    async def _send(self, path: str, body: dict[str, Any], token: str) -> web.Reply:
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        return await web.ask("Légifrance", "POST", self.url + path, json=body, headers=headers)

    async def _valid_token(self, refused: str = "") -> str:
        async with self._renewing:
            # The wall clock goes on while a laptop sleeps, as the token's age does.
            if self._token in ("", refused) or time.time() >= self._expiry:
                await self._renew()
            return self._token

    async def _renew(self) -> None:
        client_id, secret = map(self._credentials.require, PISTE_KEYS)
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret, "scope": "openid"}
        reply = await web.ask("PISTE", "POST", self.token_url, data=form)
        token, seconds = string(reply.data, "access_token"), string(reply.data, "expires_in")
        if reply.status == 429:
            raise ToolError(_OVER_QUOTA)
        if reply.status in (400, 401, 403):
            raise ToolError(
                f"PISTE refused the keys ({reply.status}). Check {' and '.join(PISTE_KEYS)}; "
                "a sandbox application's keys need `sandbox = true` under [legifrance]."
            )
        if reply.status != 200 or not (token and token.isascii() and token.isprintable()):
            raise ToolError(f"PISTE answered {reply.status}, with no token. Try later.")
        self._token = self._credentials.remember(token)
        self._expiry = time.time() + (int(seconds) if seconds.isdecimal() else _TOKEN_SECONDS) - _RENEW_EARLY_SECONDS
