"""The HTTP requests of the tools, and the loose JSON that they bring back."""

import json
import re
import ssl
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache
from html import unescape
from typing import Any

import httpx2

from hemicycle import __version__
from hemicycle.core import limits
from hemicycle.core.concurrency import in_background
from hemicycle.core.settings import allowed, on_this_machine
from hemicycle.core.text import storable
from hemicycle.tools.specs import ToolError

_HEADERS = {"Accept-Encoding": "gzip, deflate"}
_CONNECT_SECONDS = 8


def table(value: object, name: str) -> dict[str, Any]:
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def tables(value: object, name: str) -> list[dict[str, Any]]:
    found = value.get(name) if isinstance(value, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def string(value: object, name: str) -> str:
    found = value.get(name) if isinstance(value, dict) else None
    return storable(str(found)).strip() if isinstance(found, str | int | float) else ""


def without_markup(html: str) -> str:
    text = re.sub(r"(?i)<(br|/p|/div|/tr|/li)\b[^<>]*>", "\n", html)
    text = re.sub(r"(?i)</t[dh]>", " | ", text)
    return storable(unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", text))).strip()


@dataclass(frozen=True)
class WebReply:
    status: int
    headers: httpx2.Headers
    data: Any
    """The body's JSON, or None if it is something else."""


def user_agent(contact: str | None) -> str:
    """Wikimedia asks for a name, a version and a way to reach whoever runs it, and for no browser's name."""
    return f"Hemicycle/{__version__} ({contact})" if contact else f"Mozilla/5.0 (compatible; Hemicycle/{__version__})"


def require_allowed(url: str) -> None:
    if not allowed(url):
        raise ToolError("HEMICYCLE_LOOPBACK_ONLY is set, so nothing is sent outside this machine. Unset it to go on.")


async def client_for(url: str, *, proxies: bool = True) -> httpx2.AsyncClient:
    """A client of its own for each use, so that no cookie and no connection passes from one to the next."""
    require_allowed(url)

    def build() -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=_HEADERS | {"User-Agent": user_agent(None)},
            verify=tls_context(),
            trust_env=proxies and not on_this_machine(url),
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    try:
        return await in_background(build)
    except (ValueError, ImportError, OSError, httpx2.InvalidURL):
        # The error would quote the proxy's address, and its password with it.
        raise ToolError("the proxy or the certificates cannot be used. Check HTTPS_PROXY and SSL_CERT_FILE.") from None


@cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def ask(service: str, method: str, url: str, **content: Any) -> WebReply:
    """One request to a service that the settings name. Redirects are not followed: a key would go with them."""
    try:
        async with await client_for(url) as client, client.stream(method, url, **content) as response:
            body = await read(response, limits.PAGE_BYTES)
    except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError) as error:
        raise ToolError(f"{service} {failure(error)}. Check the network and its address.") from None
    try:
        return WebReply(response.status_code, response.headers, json.loads(body))
    except (ValueError, RecursionError):
        return WebReply(response.status_code, response.headers, None)


async def read(response: httpx2.Response, limit: int) -> bytes:
    """The decoded body. httpx2 unpacks a megabyte at a time, so a compression bomb is stopped at the limit."""
    over = f"the limit of {limit / 2**20:g} MB"
    declared = response.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise ToolError(f"the reply is {int(declared) / 2**20:,.1f} MB, over {over}. Use a smaller one.")
    # Nested layers can unpack gigabytes of padding without yielding a byte to count.
    encoding = response.headers.get("content-encoding", "").lower()
    if "," in encoding or encoding in ("br", "zstd"):
        raise ToolError("the reply is compressed in a way that was not asked for. Use another source.")
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > limit:
                raise ToolError(f"the reply is over {over}. Use a smaller one.")
    return bytes(body)


def failure(error: BaseException) -> str:
    """What a server did wrong, in our words: the library's own can quote a header."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error) or isinstance(error.__context__, ssl.SSLCertVerificationError):
        return "has a TLS certificate that cannot be verified"
    if isinstance(error, httpx2.ProxyError):
        return "was refused by the proxy"
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return "could not be reached"
    return "sent a broken or incomplete reply"
