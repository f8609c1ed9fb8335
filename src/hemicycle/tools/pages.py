"""The `fetch_page` tool and the attachments that are URLs: a download from a public address, as a Document."""

import asyncio
import hashlib
import re
import socket
import ssl
from collections.abc import Callable, Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from hemicycle.core import limits
from hemicycle.core.concurrency import in_background, preload
from hemicycle.core.errors import InputError
from hemicycle.core.marks import StandingText
from hemicycle.core.settings import Pages, on_this_machine
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, storable
from hemicycle.documents.content import Content, UnreadableError
from hemicycle.documents.isolation import in_a_child
from hemicycle.documents.looks import STRUCK_CAVEAT
from hemicycle.documents.reading import read_bytes
from hemicycle.tools import web
from hemicycle.tools.specs import ToolError

URL_CHARACTERS = 4000
_PORTS = {"http": 80, "https": 443}
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` admits, in some or all versions of Python, although it leads to no public site.
_NOT_PUBLIC = [
    ip_network("192.0.0.0/24"),  # Protocol assignments, with Oracle Cloud's metadata service
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("168.63.129.16/32"),  # Azure's service for its own machines
    ip_network("2001::/23"),  # Teredo, which wraps any IPv4 address
    ip_network("2002::/16"),  # 6to4, the same
    ip_network("3fff::/20"),  # Documentation
]
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".home.arpa")

MAX_REDIRECTS = 5
_MAX_ADDRESSES = 4
_WIKIMEDIA = re.compile(r"(^|\.)(wik(i(pedia|media|data|source|books|quote|news|voyage|versity)|tionary))\.org$")
_ACCEPT = "text/html, application/xhtml+xml, application/pdf;q=0.9, */*;q=0.8"

MAIN_TEXT_ONLY = "Only the page's main text was read, without its menus, side panels, comments or images."

PAGE_CHARACTERS = 500_000
_READING_SECONDS = 120


@dataclass(frozen=True)
class Target:
    """A URL in parts. Every request is rebuilt from them, so that no other parser can find another host in it."""

    scheme: str
    host: str
    port: int
    path: str
    """With the query."""

    @property
    def authority(self) -> str:
        return _bracketed(self.host) + ("" if self.port == _PORTS[self.scheme] else f":{self.port}")

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path}"

    @property
    def is_numeric(self) -> bool:
        return _numeric(self.host) is not None

    def url_at(self, address: str) -> str:
        return f"{self.scheme}://{_bracketed(address)}:{self.port}{self.path}"

    def is_among(self, hosts: Collection[str]) -> bool:
        return _bracketed(self.host) in hosts or f"{_bracketed(self.host)}:{self.port}" in hosts


def parse(url: str) -> Target:
    malformed = ToolError("it is not a valid web address. Give one such as https://example.org/page.")
    if len(url) > URL_CHARACTERS:
        raise ToolError(f"its address has {len(url):,} characters, and the limit is {URL_CHARACTERS:,}.")
    try:
        parts = urlsplit(url)
        port, host = parts.port, _ascii((parts.hostname or "").removesuffix("."))
    except ValueError:
        raise malformed from None
    if parts.scheme not in _PORTS:
        raise ToolError("only http and https addresses are fetched. Give one such as https://example.org/page.")
    if "@" in parts.netloc:
        raise ToolError("its address holds a user name or a password, which are never sent. Remove them.")
    if port == 0 or not url.isprintable() or not _is_plain_host(host):
        raise malformed
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Target(parts.scheme, host, port or _PORTS[parts.scheme], path)


def is_public(address: str) -> bool:
    ip = _numeric(address)
    if isinstance(ip, IPv6Address):
        # On a network with IPv6 alone, every IPv4 site resolves to a NAT64 address.
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(IPv4Address(ip.packed[12:])))
        if ip not in _GLOBAL_UNICAST or ip.packed[8:12] in _ISATAP_MARKS:
            return False
    return ip is not None and ip.is_global and not ip.is_multicast and not any(ip in net for net in _NOT_PUBLIC)


def may_be_public(target: Target) -> bool:
    """What can be told before a name is looked up."""
    if target.is_numeric:
        return is_public(target.host)
    return "." in target.host and not target.host.endswith(_LOCAL_ENDINGS)


def shown(url: str) -> str:
    """A URL for a message, without the parts that can hold a secret."""
    return re.sub(r"^([a-zA-Z]+:/+)?[^/]*@", r"\1", re.split(r"[?#](?![^/=]*@)", url)[0])[:200]


def _ascii(host: str) -> str:
    if host.isascii():
        return host
    # The standard library's codec follows older rules, under which straße.de is another site.
    try:
        return httpx2.URL(scheme="http", host=host).raw_host.decode()
    except httpx2.InvalidURL:
        return ""


def _is_plain_host(host: str) -> bool:
    if _numeric(host):
        return True
    labels = host.split(".")
    # Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and not all in the same way.
    disguised = re.fullmatch(r"[0-9]+|0x[0-9a-f]*", labels[-1])
    return not disguised and all(re.fullmatch(r"[a-z0-9_-]{1,63}", label) for label in labels)


def _numeric(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return None if "%" in host else ip_address(host)
    except ValueError:
        return None


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@dataclass(frozen=True)
class FetchedPage:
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

    async def download(self, url: str, limit: int) -> FetchedPage:
        for redirects in range(MAX_REDIRECTS + 1):
            try:
                outcome = await self._visit(parse(url), limit)
            except ToolError as error:
                raise ToolError(f"after a redirect, {error}" if redirects else str(error)) from None
            if isinstance(outcome, FetchedPage):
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

    async def _visit(self, target: Target, limit: int) -> FetchedPage | str:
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


async def _get(target: Target, address: str | None, limit: int, contact: str | None) -> FetchedPage | str:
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
        return FetchedPage(target.url, await web.read(response, limit), media_type or None, response.charset_encoding)


def _has_proxy(target: Target) -> bool:
    named = {target.scheme, "all"} & getproxies().keys()
    return bool(named) and not on_this_machine(target.url) and not proxy_bypass(target.authority)


def _not_public(target: Target) -> ToolError:
    return ToolError(
        f"{target.host} is not a public address. The user can admit an intranet host with `allow_hosts` under [pages]."
    )


def read_page(download: FetchedPage) -> Document:
    """Raises InputError for a file that cannot be read."""
    parts = urlsplit(download.url)
    name = one_line(unquote(parts.path).rstrip("/").rpartition("/")[2] or parts.netloc, 200)
    if _is_html(download) and (document := _main_text(download, name)):
        return document
    document = read_bytes(name, download.raw, media_type=download.media_type, charset=download.charset)
    return document.model_copy(update={"kind": "page", "address": download.url})


def _is_html(download: FetchedPage) -> bool:
    start = download.raw[:1000].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if download.media_type in ("text/html", "application/xhtml+xml"):
        return not start.startswith((b"%pdf-", b"pk\x03\x04", b"\x1f\x8b"))
    return download.media_type is None and start.startswith((b"<!doctype html", b"<html"))


def _main_text(download: FetchedPage, name: str) -> Document | None:
    try:
        content = Content(**in_a_child(name, download.raw, want="main_text", charset=download.charset))
    except UnreadableError as error:
        raise error.about(name) from None
    if not content.text.strip():
        return None
    return Document(
        kind="page",
        title=content.title or name,
        address=download.url,
        text=storable(content.text),
        sha256=hashlib.sha256(download.raw).hexdigest(),
        caveats=[
            MAIN_TEXT_ONLY,
            *[STRUCK_CAVEAT] * bool(StandingText(content.text).marks),
            *map(storable, content.caveats),
        ],
    )


async def fetch_page(url: str, settings: Pages) -> Document:
    url = url.strip("<>\"' ")
    if re.match(r"[\w-]+(\.[\w-]+)+(:[0-9]+)?([/?]|$)", url):
        url = f"https://{url}"
    return _shortened(await fetch(url, settings, limits.PAGE_BYTES))


async def fetch(url: str, settings: Pages, limit: int) -> Document:
    await preload("hemicycle.tools.pages")

    late = f"it did not arrive within {settings.timeout:g} seconds. Try again, or raise `timeout` under [pages]."
    try:
        async with asyncio.timeout(settings.timeout):
            download = await Fetcher(settings).download(url, limit)
        await preload("hemicycle.tools.pages")

        late = f"its text was not read within {_READING_SECONDS} seconds. Use a smaller page."
        async with asyncio.timeout(_READING_SECONDS):
            return await in_background(lambda: read_page(download))
    except TimeoutError:
        raise ToolError(f"Could not fetch {shown(url)}: {late}") from None
    except (ToolError, InputError) as error:
        raise ToolError(f"Could not fetch {shown(url)}: {error}") from None


def _shortened(page: Document) -> Document:
    if len(page.text) <= PAGE_CHARACTERS:
        return page
    starts = [start for start in page.page_starts if start < PAGE_CHARACTERS]
    caveat = f"Only the first {PAGE_CHARACTERS:,} of its {len(page.text):,} characters were kept."
    return page.model_copy(
        update={
            "text": page.text[:PAGE_CHARACTERS],
            "page_starts": starts,
            "pages_without_text": [number for number in page.pages_without_text if number <= len(starts)],
            "caveats": [*page.caveats, caveat],
        }
    )
