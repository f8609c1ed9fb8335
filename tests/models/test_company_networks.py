"""Gateways' headers and fields, the clouds' ways of signing in, proxies and private certificate authorities."""

import asyncio
import json
import os
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest

from hemicycle import InputError
from hemicycle.core.errors import SettingsError
from hemicycle.models.home import open_home
from tests.deploy.programs import program
from tests.loopback.exchange import Act, error
from tests.loopback.outside import Page
from tests.loopback.server import Loopback
from tests.models.line import answer, both_ways
from tests.workbench import KEY

PASS = "made-up-gateway-pass"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "bedrock"])
async def test_extra_headers_and_fields_go_to_their_model_alone_and_are_never_stored(bench, server, monkeypatch, wire):
    monkeypatch.setenv("GATE", PASS)
    extras = {
        "extra_headers": {"X-Team": "legal", "X-Pass": "${GATE}", "X-Old": "Key ab12cd34"},
        "extra_body": {"labels": {"centre": "cc-4711"}},
    }
    bench.configure(a={"wire": wire, **extras})
    server.script("a", Act(), error(400, f"{PASS} has expired, as has ab12cd34"))
    debate = await bench.debate()

    first = server.to("a")[0]
    assert (first.headers["x-team"], first.headers["x-pass"], "cc-4711" in json.dumps(first.body)) == (
        "legal",
        PASS,
        True,
    )
    assert not any("x-pass" in asked.headers or "labels" in asked.body for asked in server.to("b"))
    assert "has expired" in debate.rounds[0].turns[0].error
    stored = b"".join(path.read_bytes() for path in bench.home.glob("hemicycle.db*"))
    assert (PASS.encode() in stored, b"cc-4711" in stored, b"ab12cd34" in stored) == (False,) * 3


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"extra_headers": {"X-Pass": "${GATE}"}}, "needs GATE"),
        ({"extra_headers": {"X-Team": "a\r\nHost: b"}}, "on one line"),
        ({"extra_body": {"max_tokens": 9}}, "to keep within the budget"),
        ({"routing": {"zdr": True}}, "only with the provider openrouter"),
        ({"provider": "bedrock", "base_url": None}, "AWS_REGION"),
        ({"provider": "azure", "base_url": None}, "AZURE_OPENAI_ENDPOINT"),
        ({"provider": "vertex", "api_key_env": None}, "GOOGLE_CLOUD_PROJECT"),
    ],
)
async def test_a_wrong_entry_is_refused_before_any_call(bench, server, entry, words):
    bench.configure(a=entry)
    with pytest.raises(InputError, match=words):
        await bench.debate()
    assert server.requests == []


@both_ways
async def test_openrouter_gets_its_routing_and_says_what_it_charged(bench, server, streamed):
    router = {"provider": "openrouter", "price": None}
    bench.configure(
        '[openrouter]\ndata_collection = "deny"\nzdr = true', a=router | {"routing": {"only": ["acme"]}}, b=router
    )
    server.usually = lambda asked: Act(usage={"prompt_tokens": 900, "completion_tokens": 90, "cost": 0.0125})
    debate = await bench.debate(protocol="poll", streamed=streamed)

    policy = {"data_collection": "deny", "zdr": True}
    assert [server.to(name)[0].body["provider"] for name in "ab"] == [policy | {"only": ["acme"]}, policy]
    assert debate.usage.cost_usd == 0.025


@pytest.mark.parametrize(
    ("endpoint", "version", "path"),
    [
        ("/", None, "/openai/v1/chat/completions"),
        ("/openai/v1/", "2025-04-01", "/openai/v1/chat/completions"),
        ("", "2025-04-01", "/openai/deployments/prod/chat/completions?api-version=2025-04-01"),
        (
            "/openai/deployments/x/chat/completions?api-version=1",
            None,
            "/openai/deployments/prod/chat/completions?api-version=1",
        ),
    ],
)
async def test_azure_takes_any_address_that_its_portal_shows(line, server, monkeypatch, endpoint, version, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url + endpoint)
    monkeypatch.setenv("OPENAI_API_VERSION", version or "")
    unknown = dict.fromkeys(("base_url", "price", "maker", "context_window"))
    line.open(Act(), provider="azure", name="prod", base_model="gpt-5.4", **unknown)
    assert answer(await line.send()) == "Paris"
    assert server.requests[0].path + server.requests[0].query == path
    assert (line.spec.maker, line.spec.price.input) == ("openai", 2.5)


def test_the_region_makes_the_address(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-3")
    spec = open_home().catalogue.spec
    assert spec("bedrock:eu.anthropic.claude-sonnet-5-5").base_url == "https://bedrock-runtime.eu-west-3.amazonaws.com"
    assert spec("vertex:gemini-4-argon").base_url == "https://aiplatform.googleapis.com"
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "europe-west9")
    assert spec("vertex:gemini-4-argon").base_url == "https://europe-west9-aiplatform.googleapis.com"
    monkeypatch.setenv("AWS_REGION", "elsewhere.example/")
    with pytest.raises(SettingsError, match="region"):
        spec("bedrock:x")


async def test_bedrock_signs_with_a_token_or_with_keys_and_never_retries_by_itself(line, server, monkeypatch):
    line.open(error(503, "Busy"), Act(), wire="bedrock")
    assert (await line.send()).cause == "unavailable"
    await line.gateway.close()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUPID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    line.open(Act(), wire="bedrock", api_key_env=None)
    assert answer(await line.send()) == "Paris"
    bearer, signed = (asked.headers["authorization"] for asked in server.requests)
    assert (bearer, "Credential=MADEUPID/" in signed, "/eu-west-3/bedrock/" in signed) == (f"Bearer {KEY}", True, True)


@pytest.mark.parametrize(
    ("entry", "remedy"),
    [({"wire": "bedrock"}, "AWS_PROFILE"), ({"wire": "gemini", "provider": "vertex", "project": "p"}, "gcloud")],
)
async def test_under_test_no_sdk_searches_for_credentials(line, monkeypatch, entry, remedy):
    searches = []
    for search in ("boto3.Session", "google.auth.default"):
        monkeypatch.setattr(search, lambda **given: searches.append(given))
    line.open(Act(), api_key_env=None, **entry)
    failure = await line.send()
    assert (failure.cause, remedy in failure.message, searches) == ("bad_key", True, [])


def openssl(folder, words):
    subprocess.run([program("openssl"), *words.split()], cwd=folder, check=True, capture_output=True)


async def test_vertex_signs_in_with_a_service_account(line, server, outside, tmp_path, monkeypatch):
    openssl(tmp_path, "genpkey -algorithm RSA -out key.pem")
    account = {"type": "service_account", "client_email": "x@p.example", "token_uri": f"{outside.url}/token"}
    (tmp_path / "account.json").write_text(json.dumps(account | {"private_key": (tmp_path / "key.pem").read_text()}))
    outside.pages["/token"] = Page('{"access_token": "made-up-token", "expires_in": 3600}', "application/json")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    monkeypatch.setenv("GOOGLE_API_KEY", "made-up-key-of-another-service")
    line.open(Act(), wire="gemini", provider="vertex", api_key_env=None, project="p", region="europe-west9")

    assert answer(await line.send()) == "Paris"
    (asked,) = server.requests
    assert (asked.headers["authorization"], "x-goog-api-key" in asked.headers) == ("Bearer made-up-token", False)
    assert "/projects/p/locations/europe-west9/" in asked.path


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "bedrock"])
async def test_a_private_authority_is_trusted_once_it_is_named(line, tmp_path, monkeypatch, wire):
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    openssl(tmp_path, f"{making} -addext subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    results = []
    with Loopback(tls) as secure:
        for authority in ("", tmp_path / "missing.pem", tmp_path / "cert.pem"):
            monkeypatch.setenv("SSL_CERT_FILE", str(authority))
            line.open(Act(), wire=wire, base_url=secure.url + "/v1" * (wire == "openai"))
            results.append(await line.send())
            await line.gateway.close()
    assert [("SSL_CERT_FILE" in failure.message, failure.passing) for failure in results[:2]] == [(True, False)] * 2
    assert answer(results[2]) == "Paris"


@asynccontextmanager
async def proxy(server, scheme, seen):
    """It passes everything to the loopback provider, whatever host is asked for."""

    async def copy(source, target):
        with suppress(OSError):
            while chunk := await source.read(65536):
                target.write(chunk)
        target.close()

    async def serve(reader, writer):
        if scheme == "socks5":
            for reply in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):
                seen.append(await reader.read(512))
                writer.write(reply)
        seen.append(await reader.read(512))
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server.port)
        to_server.write(seen[-1])
        await asyncio.gather(copy(reader, to_server), copy(from_server, writer))

    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    yield f"{scheme}://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    listener.close()


@pytest.mark.parametrize(("scheme", "remote"), [("http", True), ("socks5", True), ("http", False)])
async def test_a_proxy_carries_only_the_calls_that_leave_this_machine(line, server, monkeypatch, scheme, remote):
    seen = []
    monkeypatch.setattr("hemicycle.models.connections.on_this_machine", lambda url: not remote)
    async with proxy(server, scheme, seen) as url:
        monkeypatch.setenv("ALL_PROXY", url)
        line.open(Act())
        assert answer(await line.send()) == "Paris"
        await line.gateway.close()
    assert bool(seen) == remote


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(line, monkeypatch):
    monkeypatch.setattr("hemicycle.models.connections.on_this_machine", lambda url: False)
    monkeypatch.setenv("ALL_PROXY", f"socks://me:{PASS}@127.0.0.1:9")
    line.open(Act())
    message = (await line.send()).message
    assert ("socks5://" in message, PASS in message) == (True, False)
