"""Requests to one server and streams from it: what is tried again, for how long, and what each failure means."""

import asyncio
import json
import logging
import re
import ssl
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any

import httpx2
from pydantic import ValidationError

from hemicycle import __version__
from hemicycle.core.errors import Action, HemicycleError, Part, ServerError, SettingsError
from hemicycle.core.settings import on_this_machine
from hemicycle.core.text import inert
from hemicycle.core.wire import ERRORS, ErrorReply

RECONNECT_SECONDS = 120.0
SILENCE_SECONDS = 45.0
"""Three of a stream's pings."""
_REPLY_SECONDS = 180.0
"""A server reads the attachments before it answers a create."""
_THROTTLED_SECONDS = 65.0
"""A little over the minute in which a server counts requests."""
_MOST_PARTS = 20
_QUICK_RETRIES = 2
_MESSAGE_CHARACTERS = 2000
_GATEWAY_STATUSES = (502, 503, 504)

log = logging.getLogger("hemicycle.client")

_ENDED = ("completed", "error", "cancelled", "interrupted")


class LostError(ServerError):
    """No answer came from the server itself, so the same request may succeed later."""

    def __init__(self, message: str, *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class Outage:
    """Paces the attempts to get a server back."""

    def __init__(self, url: str, advice: Sequence[Part]) -> None:
        self._url, self._advice = url, advice
        self._since: float | None = None
        self._pause = 0.0

    async def sit_out(self) -> None:
        if self._since is None:
            self._since, self._pause = time.monotonic(), 0.1
            log.info("The connection to %s is lost. Trying again for %g seconds.", self._url, RECONNECT_SECONDS)
        elif time.monotonic() - self._since >= RECONNECT_SECONDS:
            raise ServerError(
                f"The server at {self._url} did not come back within {RECONNECT_SECONDS:g} seconds. ", *self._advice
            ) from None
        await asyncio.sleep(self._pause)
        self._pause = min(2 * self._pause, 2.0)

    def end(self) -> None:
        if self._since is not None:
            self._since = None
            log.info("Connected again.")


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url
        self.has_token = bool(token)
        self.reached = False
        """Until the server has answered once, silence more likely means a wrong address than a restart."""
        self._token = token
        self._http: httpx2.AsyncClient | None = None

    async def close(self) -> None:
        http, self._http = self._http, None
        if http:
            await http.aclose()

    async def get(self, path: str, **query: object) -> dict[str, Any]:
        return await self._repeated("GET", path, query=query)

    async def consult(self, path: str, body: object) -> dict[str, Any]:
        """A POST that changes nothing."""
        return await self._repeated("POST", path, body=body)

    async def change(self, method: str, path: str, body: object = None, **query: object) -> dict[str, Any]:
        """Sent once, since a second one could act on what the first had brought about."""
        try:
            return await self._exchange(method, path, body=body, query=query)
        except LostError as error:
            doubt = " The request may have been carried out: check before you repeat it." if error.sent else ""
            raise ServerError(f"{error}{doubt}") from None

    async def insist(self, method: str, path: str, advice: Sequence[Part], **parts: Any) -> dict[str, Any]:
        """Repeat a request that is safe to repeat, through a restart of the server."""
        outage, known = Outage(self.url, advice), self.reached
        while True:
            try:
                reply = await self._exchange(method, path, **parts)
            except LostError as error:
                # A create that left may be running, and only its key can find out.
                known = known or (error.sent and method == "POST" and not isinstance(error, _GatewayError))
                if not known:
                    return await self._last_tries(error, method, path, advice, parts)
                await outage.sit_out()
            else:
                outage.end()
                return reply

    async def open_stream(self, path: str, **query: object) -> httpx2.Response:
        """The caller closes it."""
        response = await self._send("GET", path, query=query, stream=True)
        if "json" not in response.headers.get("content-type", ""):
            await response.aclose()
            raise self._stranger()
        self.reached = True
        return response

    async def _last_tries(
        self, first: LostError, method: str, path: str, advice: Sequence[Part], parts: Mapping[str, Any]
    ) -> dict[str, Any]:
        if not first.sent:
            raise first
        try:
            return await self._repeated(method, path, **parts)
        except LostError as error:
            raise ServerError(*error.args, " ", *advice) from None

    async def _repeated(self, method: str, path: str, **parts: Any) -> dict[str, Any]:
        for attempt in range(_QUICK_RETRIES):
            try:
                return await self._exchange(method, path, **parts)
            except LostError as error:
                if not error.sent:
                    raise
            await asyncio.sleep(0.2 * attempt)
        return await self._exchange(method, path, **parts)

    async def _exchange(self, method: str, path: str, **parts: Any) -> dict[str, Any]:
        reply = json_object((await self._send(method, path, **parts)).content)
        if reply is None:
            raise self._stranger()
        self.reached = True
        return reply

    async def _send(self, method: str, path: str, *, stream: bool = False, **parts: Any) -> httpx2.Response:
        """A successful response. A server that asks for a short wait gets it."""
        waited = 0.0
        while True:
            try:
                response = await self._client().send(self._request(method, path, stream, **parts), stream=stream)
                if response.is_success:
                    return response
                await response.aread()
            except (httpx2.HTTPError, ssl.SSLError) as error:
                raise self._failure(error) from None
            pause = _retry_after(response)
            if pause is None or (waited := waited + pause) > _THROTTLED_SECONDS:
                raise self._refused(response)
            log.info("The server asks for a pause of %g seconds.", pause)
            await asyncio.sleep(pause)

    def _request(
        self,
        method: str,
        path: str,
        stream: bool,
        *,
        query: Mapping[str, object] | None = None,
        body: object = None,
        key: str | None = None,
    ) -> httpx2.Request:
        headers = {"Idempotency-Key": key} if key else {}
        if body is not None:
            headers["Content-Type"] = "application/json"
        return self._client().build_request(
            method,
            self.url + path,
            params={name: str(value) for name, value in (query or {}).items() if value is not None},
            content=None if body is None else encoded(body),
            headers=headers,
            timeout=httpx2.Timeout(SILENCE_SECONDS if stream or method == "GET" else _REPLY_SECONDS, connect=10),
        )

    def _client(self) -> httpx2.AsyncClient:
        if self._http is None:
            headers = {"User-Agent": f"hemicycle/{__version__}"}
            if self._token:
                headers["Authorization"] = f"Bearer {self._token}"
            try:
                self._http = httpx2.AsyncClient(
                    headers=headers,
                    trust_env=not on_this_machine(self.url),
                    # Each viewer holds a connection. Idle ones go before the server drops them, at 5 seconds.
                    limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
                )
            except (ValueError, ImportError, OSError, httpx2.InvalidURL):
                # The error would quote the proxy's address, and its password with it.
                raise SettingsError(
                    "The proxy or the certificates cannot be used. Check HTTPS_PROXY and SSL_CERT_FILE."
                ) from None
        return self._http

    def _failure(self, error: Exception) -> ServerError:
        """In our own words, since the library's can quote a header."""
        server, check = f"The server at {self.url}", "Check HEMICYCLE_URL, and that `hemicycle serve` is running."
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ServerError(f"{server} has a TLS certificate that cannot be verified. Set SSL_CERT_FILE to its CA.")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return LostError(f"{server} cannot be reached. {check}", sent=False)
        fault = "did not answer in time" if isinstance(error, httpx2.TimeoutException) else "broke the connection"
        return LostError(f"{server} {fault}. {check}")

    def _parts_of(self, body: dict[str, Any]) -> list[Part]:
        """A server's words are made inert, and never show the token."""

        def shown(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: shown(inner) for name, inner in value.items()}
            if not isinstance(value, str):
                return value
            text = value.replace(self._token, "[token]") if self._token else value
            return re.sub(r"[\t\n]+", " ", inert(text[:_MESSAGE_CHARACTERS]))

        try:
            parts = [shown(part) for part in body.get("parts") or []][:_MOST_PARTS]
            return ErrorReply(message=shown(body["message"]), parts=parts).message_parts()
        except (ValidationError, TypeError):
            return [shown(body["message"])]

    def _refused(self, response: httpx2.Response) -> HemicycleError:
        body = json_object(response.content) or {}
        status = f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()
        if body.get("status") == "error" and isinstance(body.get("message"), str):
            self.reached = True
            error = _error_kind(str(body.get("code")), response.status_code)(*self._parts_of(body))
            error.resumable = body.get("resumable") is True
            return error
        if response.is_redirect:
            return ServerError(
                f"{self.url} answered with a redirect ({status}), which is not followed with a token. "
                "Set HEMICYCLE_URL to the server's final address, often the one with https."
            )
        if response.status_code in (404, 405, 501):
            return self._stranger()
        kind = _GatewayError if response.status_code in _GATEWAY_STATUSES else ServerError
        return kind(
            f"{self.url} answered {status}, and the reply is not from Hemicycle. Check the server, and any proxy in "
            "front of it."
        )

    def _stranger(self) -> ServerError:
        return ServerError(f"The service at {self.url} is not a Hemicycle server. Check HEMICYCLE_URL.")


class _GatewayError(LostError):
    """A proxy answered in the server's place."""


def encoded(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def json_object(raw: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _error_kind(code: str, status: int) -> type[HemicycleError]:
    """A code from a later release is known by its HTTP status."""
    if code in ERRORS:
        return ERRORS[code][0]
    kinds = [kind for kind, usual in ERRORS.values() if usual == status]
    broadest = (kind for kind in kinds if not any(other in kind.__mro__[1:] for other in kinds))
    return next(broadest, ServerError)


def _retry_after(response: httpx2.Response) -> float | None:
    seconds = response.headers.get("retry-after", "")
    if response.status_code != 429 or not (seconds.isascii() and seconds.isdigit()):
        return None
    return max(float(seconds), 0.5)


def watching_advice(debate_id: str) -> tuple[Part, ...]:
    return "The debate is kept on the server. Follow it again with ", Action("watch", debate_id), "."


async def follow(
    connection: Connection, debate_id: str, *, after: int, tokens: bool
) -> AsyncGenerator[dict[str, Any], None]:
    """Each line after `after` once and in order, up to the debate's end."""
    outage, ended = Outage(connection.url, watching_advice(debate_id)), False
    while True:
        try:
            async with aclosing(_lines(connection, debate_id, after, tokens)) as lines:
                async for line in lines:
                    outage.end()
                    if isinstance(seq := line.get("seq"), int) and seq:
                        if seq <= after:
                            continue
                        after = seq
                    yield line
                    if line.get("type") == "debate_end":
                        return
            if ended:
                return
            # Either `after` is past the end, or the server is shutting down. If the debate has ended, one more
            # stream gives whatever it wrote in between.
            standing = (await connection.get(f"/api/v1/debates/{debate_id}/status")).get("debate")
            if ended := isinstance(standing, dict) and standing.get("status") in _ENDED:
                continue
        except LostError:
            if not connection.reached:
                raise
        await outage.sit_out()


async def _lines(
    connection: Connection, debate_id: str, after: int, tokens: bool
) -> AsyncGenerator[dict[str, Any], None]:
    path = f"/api/v1/debates/{debate_id}/stream"
    response = await connection.open_stream(path, after=max(after, 0), tokens=1 if tokens else None)
    rest = b""
    try:
        # Not `aiter_lines`, which also splits at U+2028, and would give a line that the break had cut short.
        async with aclosing(response.aiter_bytes()) as blocks:
            async for block in blocks:
                *whole, rest = (rest + block).split(b"\n")
                for line in filter(None, map(json_object, whole)):
                    yield line
    except httpx2.HTTPError:
        raise LostError(f"The stream from {connection.url} broke.") from None
    finally:
        await response.aclose()
