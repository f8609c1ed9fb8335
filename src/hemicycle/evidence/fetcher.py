"""Downloads a page that a model or a user named, and so one that may be aimed at the user's own network."""

import re
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urljoin
from urllib.request import getproxies, proxy_bypass

import httpx2

from hemicycle.core.network import on_this_machine
from hemicycle.core.tool_settings import Pages
from hemicycle.evidence import web
from hemicycle.evidence.addresses import Target, is_public, may_be_public, parse
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.background import in_background

MAX_REDIRECTS = 5
_MAX_ADDRESSES = 4
_WIKIMEDIA = re.compile(r"(^|\.)(wik(i(pedia|media|data|source|books|quote|news|voyage|versity)|tionary))\.org$")
_ACCEPT = "text/html, application/xhtml+xml, application/pdf;q=0.9, */*;q=0.8"


@dataclass(frozen=True)
class Download:
    url: str
    raw: bytes
    media_type: str | None
    charset: str | None


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class Fetcher:
    def __init__(self, settings: Pages, resolver: Callable[[str], list[str]] = resolve) -> None:
        self._settings = settings
        self._resolver = resolver

    async def download(self, url: str, limit: int) -> Download:
        for redirects in range(MAX_REDIRECTS + 1):
            try:
                outcome = await self._visit(parse(url), limit)
            except ToolError as error:
                raise ToolError(f"after a redirect, {error}" if redirects else str(error)) from None
            if isinstance(outcome, Download):
                return outcome
            url = outcome
        raise ToolError(f"it redirects more than {MAX_REDIRECTS} times. Use another source.")

    async def routes(self, target: Target) -> list[str | None]:
        """The checked addresses to connect to, or None alone for the proxy. It connects to nothing."""
        web.require_allowed(target.url)
        admitted = target.is_among(self._settings.allow_hosts)
        if not admitted and not may_be_public(target):
            raise _not_public(target)
        try:
            addresses = [target.host] if target.is_numeric else await in_background(lambda: self._resolver(target.host))
        except (OSError, UnicodeError):
            addresses = []
        if not admitted and not all(map(is_public, addresses)):
            raise _not_public(target)
        if self._settings.use_proxy and await in_background(lambda: _has_proxy(target)):
            return [None]
        if not addresses:
            raise ToolError(f"the name {target.host} was not found. Check the address.{self._proxy_hint(target)}")
        # IPv4 goes first because a broken IPv6 route hangs, where a missing IPv4 one fails at once.
        ordered = sorted(addresses, key=lambda address: ":" in address)
        return [*dict.fromkeys([*ordered[: _MAX_ADDRESSES - 1], ordered[-1]])]

    async def _visit(self, target: Target, limit: int) -> Download | str:
        """The page, or the address that it redirects to."""
        fault = ""
        for address in await self.routes(target):
            try:
                return await _get(target, address, limit, self._settings.contact)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                fault = web.failure(error)
            except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError, ValueError) as error:
                raise ToolError(f"{target.host} {web.failure(error)}. Use another source.") from None
        raise ToolError(f"{target.host} {fault}. Check the address, or use another source.{self._proxy_hint(target)}")

    def _proxy_hint(self, target: Target) -> str:
        unused = not self._settings.use_proxy and not on_this_machine(target.url) and target.scheme in getproxies()
        return " To go through your proxy, set `use_proxy` under [pages]." if unused else ""


async def _get(target: Target, address: str | None, limit: int, contact: str | None) -> Download | str:
    # Given the name, the client would look it up again and could get another answer. TLS still verifies the name.
    url = target.url_at(address) if address else target.url
    headers = {"Host": target.authority, "Accept": _ACCEPT, "User-Agent": web.user_agent(contact)}
    extensions = {"sni_hostname": target.host} if address else {}
    async with (
        await web.client_for(url, proxies=address is None) as client,
        client.stream("GET", url, headers=headers, extensions=extensions) as response,
    ):
        if response.has_redirect_location:
            return urljoin(target.url, response.headers["location"])
        if not response.is_success:
            status = f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()
            if response.status_code in (403, 429) and not contact and _WIKIMEDIA.search(target.host):
                raise ToolError(
                    f"the server answered {status}. It wants to know who asks: set `contact` under [pages]."
                )
            raise ToolError(f"the server answered {status}. Check the address, or use another source.")
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        return Download(target.url, await web.read(response, limit), media_type or None, response.charset_encoding)


def _has_proxy(target: Target) -> bool:
    named = {target.scheme, "all"} & getproxies().keys()
    return bool(named) and not on_this_machine(target.url) and not proxy_bypass(target.authority)


def _not_public(target: Target) -> ToolError:
    return ToolError(
        f"{target.host} is not a public address. The user can admit an intranet host with `allow_hosts` under [pages]."
    )
