"""Gives every refusal under /v1 OpenAI's shape as well, and tells its clients not to send the request again."""

import json
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def in_both_shapes(ours: dict[str, Any], status: int) -> dict[str, Any]:
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return ours | {"error": {"message": ours["message"], "type": kind, "param": None, "code": ours.get("code")}}


class OpenAIErrors:
    """It goes outside the guard, whose refusals never reach a route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: Message | None = None

        async def reshape(message: Message) -> None:
            nonlocal held
            if message["type"] == "http.response.start" and message["status"] >= 400:
                held = message
            elif held is None:
                await send(message)
            else:
                body = json.dumps(in_both_shapes(json.loads(message["body"]), held["status"])).encode()
                headers = MutableHeaders(scope=held)
                headers["Content-Length"] = str(len(body))
                # Retry-After marks the refusals that pass of themselves.
                headers["X-Should-Retry"] = "true" if "Retry-After" in headers else "false"
                await send(held)
                await send({**message, "body": body})

        ours = scope["type"] == "http" and scope["path"].startswith("/v1/")
        await self._app(scope, receive, reshape if ours else send)
