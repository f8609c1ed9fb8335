"""Which addresses the page fetcher may reach. Nothing here does any I/O."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from hemicycle.evidence.arguments import ToolError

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
    import httpx2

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
