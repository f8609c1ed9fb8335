"""Refusals are tested on functions that never connect, with a resolver that looks nothing up."""

import pytest

from hemicycle.core.settings import Pages
from hemicycle.tools.pages import Fetcher, is_public, parse, shown
from hemicycle.tools.specs import ToolError

PUBLIC, PUBLIC_6 = "93.184.216.34", "2606:2800:220:1::1"
NOT_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192 198.18.0.1
    168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254 ff0e::1
    ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::
    2001:0:4136:e378::1 2001:db8::1 2606:2800::5efe:10.0.0.1 nonsense
"""


@pytest.fixture
def routes(monkeypatch):
    monkeypatch.delenv("HEMICYCLE_LOOPBACK_ONLY")
    return lambda url, found, **settings: Fetcher(Pages(**settings), lambda host: found).routes(parse(url))


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_leads_inside_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", [PUBLIC, PUBLIC_6, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_a_public_address_is_public_in_any_form(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        *((url, "only http and https") for url in ("file:///notes.txt", "ftp://a.test/", "data:,x", "a.test")),
        *((url, "password") for url in ("http://me:word@a.test/", "http://a.test\\@b.test/", "http://@a.test")),
        *((f"http://{host}/", "not a valid") for host in ("2130706433", "0x7f.1", "0177.0.0.1", "127.1", "①②⑦.0.0.1")),
        *((f"http://{host}/", "not a valid") for host in ("", "a.test:0", "a.test:99999", "[::1", "[fe80::1%25a]")),
        *((f"http://{host}/", "not a valid") for host in ("a b.test", "%6cocalhost", "a..test", "a.test/\r\nX: y")),
    ],
)
def test_an_odd_url_is_refused(url, cause):
    with pytest.raises(ToolError, match=cause):
        parse(url)


def test_a_url_is_rebuilt_from_its_parts():
    assert parse("HTTPS://Straße.Test.:443?q=1#top").url == "https://xn--strae-oqa.test/?q=1"
    assert parse("https://a.test/b").url_at(PUBLIC_6) == f"https://[{PUBLIC_6}]:443/b"


@pytest.mark.parametrize("url", ["https://me:word@a.test/b", "https://me:w#rd@a.test/b", "https://a.test/b?token=word"])
def test_a_message_holds_no_secret_of_the_url(url):
    assert shown(url) == "https://a.test/b"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "a.localhost", "wiki", "a.internal", "[::ffff:10.0.0.1]"])
async def test_a_local_name_is_refused_whatever_it_resolves_to(routes, host):
    with pytest.raises(ToolError, match="not a public address"):
        await routes(f"http://{host}/", [PUBLIC])


async def test_every_address_of_a_name_must_be_public(routes):
    assert await routes("https://a.test/", [PUBLIC_6, PUBLIC]) == [PUBLIC, PUBLIC_6]
    with pytest.raises(ToolError, match=r"not a public address.*allow_hosts"):
        await routes("https://a.test/", [PUBLIC] * 9 + ["10.0.0.1"])


async def test_the_settings_admit_a_host_by_its_exact_name_and_port(routes):
    hosts = ["Wiki.test", "docs.test:8080"]
    for url in ("http://wiki.test:81/", "http://docs.test:8080/"):
        assert await routes(url, ["10.0.0.1"], allow_hosts=hosts) == ["10.0.0.1"]
    for url in ("http://docs.test/", "http://a.wiki.test/", "http://wiki.test.b.test/", "http://10.0.0.1/"):
        with pytest.raises(ToolError, match="not a public address"):
            await routes(url, ["10.0.0.1"], allow_hosts=hosts)


async def test_a_proxy_is_used_only_when_the_settings_say_so(routes, outside, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", outside.url)
    monkeypatch.setenv("NO_PROXY", "direct.test")
    assert await routes("https://a.test/", [PUBLIC]) == [PUBLIC]
    assert await routes("https://a.test/", [], use_proxy=True) == [None]
    assert await routes("https://direct.test/", [PUBLIC], use_proxy=True) == [PUBLIC]
    with pytest.raises(ToolError, match="not a public address"):
        await routes("https://a.test/", ["10.0.0.1"], use_proxy=True)
    with pytest.raises(ToolError, match=r"was not found.*use_proxy"):
        await routes("https://a.test/", [])
