import base64
import http.client
import json
from contextlib import closing

import pytest

from hemicycle.core import limits
from hemicycle.server.guard import Rate
from tests.loopback.exchange import Act
from tests.server.harness import BOOTSTRAP_KEY, refused, serving
from tests.workbench import QUESTION

MEGABYTE = 1024 * 1024
JSON = {"Content-Type": "application/json"}


def text(characters, name="a.txt"):
    return {"name": name, "text": "word " * (characters // 5)}


def test_each_limit_is_refused_with_the_limit_and_the_value(served, server, bench):
    too_big = base64.b64encode(b"x" * (limits.ATTACHMENT_BYTES + MEGABYTE)).decode()
    for options, words in [
        ({"question": "x" * 50_001}, ["50,001", "50,000"]),
        ({"question": " "}, ["empty"]),
        ({"instructions": "x" * 10_001}, ["10,001", "10,000"]),
        ({"models": ["a"]}, ["2 to 5", "got 1"]),
        ({"participants": [{"model": model} for model in "abcdej"]}, ["2 to 5", "got 6"]),
        ({"models": ["a"] * 5000}, ["1000", "5000"]),
        ({"rounds": 21}, ["20", "21"]),
        ({"config": {"max_rounds": 0}}, ["`config.max_rounds`", "1, not 0"]),
        ({"attachments": [text(5)] * 21}, ["20", "21"]),
        ({"attachments": [{"name": "a.txt", "data": too_big}]}, ["25 MB", "26"]),
        ({"attachments": [text(3_000_000), text(2_500_000, "b.txt")]}, ["5,000,000"]),
        ({"attachments": [{"name": "a.txt", "data": "é!"}]}, ["base64"]),
        ({"attachments": [{"name": "a.txt"}]}, ["`text` or `data`"]),
        ({"models": ["a", "openai:any"]}, ["no model"]),
        ({"file": ["notes.txt"]}, ["`attachments`"]),
        ({"budgt": 1}, ["`budgt` is not known"]),
        ({"rounds": 2, "config": {"max_rounds": 3}}, ["differ"]),
    ]:
        assert refused(served.post("/api/v1/debates", {"question": QUESTION} | options), 400, "input", *words)
    assert refused(served.post("/api/v1/debates/0/answer", {"answer": "x" * 10_001}), 400, "input", "10,001", "10,000")
    assert (server.requests, bench.sql("SELECT id FROM debates")) == ([], [])


def unfinished_post(served, path, headers, sent=b""):
    """The reply to a request whose body is never completed, which proves that the server did not wait for it."""
    with closing(http.client.HTTPConnection(served.url.removeprefix("http://"), timeout=60)) as connection:
        connection.putrequest("POST", path)
        for name, value in (served.headers() | JSON | headers).items():
            connection.putheader(name, value)
        connection.endheaders(sent)
        reply = connection.getresponse()
        return reply.status, json.load(reply)


@pytest.mark.parametrize("path", ["/api/v1/debates", "/mcp"])
def test_an_oversized_body_is_refused_before_it_is_read(served, path):
    status, body = unfinished_post(served, path, {"Content-Length": str(40 * MEGABYTE + 1)})
    assert (status, body["code"]) == (413, "too_large")
    assert "41,943,041 bytes and the limit is 41,943,040" in body["message"]


def test_a_chunked_body_is_taken_up_to_the_limit(bench):
    bench.configure("[server]\nbody_megabytes = 1")
    with serving() as served:
        chunk = b"%x\r\n%s\r\n" % (MEGABYTE + 1, b" " * (MEGABYTE + 1))
        status, body = unfinished_post(served, "/api/v1/debates", {"Transfer-Encoding": "chunked"}, chunk)
        assert (status, body["code"]) == (413, "too_large")
        parts = iter([b'{"question": ', b" " * (MEGABYTE // 2), b'"Why?"}'])
        assert served.request("POST", "/api/v1/debates/estimate", headers=JSON, content=parts).status_code == 200


def test_malformed_json_is_bad_input(served):
    for content in [
        b"",
        b"[]",
        b"{",
        b'{"question": "\xff"}',
        b"[" * 100_000,
        b'{"question": ' + b"[" * 900 + b"]" * 900 + b"}",
        b'{"question": "Why?", "budget": NaN}',
        b'{"question": "Why?", "deadline": 1e999}',
        b'{"question": "Why?", "rounds": -Infinity}',
        b'{"question": "Why?", "seed": ' + b"9" * 10_000 + b"}",
        b'{"question": "Why?", "\\ud800": 1}',
        b'{"question": "Why?", "mode": "\\ud800"}',
        b'{"question": "Why?", "models": ["a", "\\ud800"]}',
        b'{"question": "Why?", "persona": {"\\ud800": "x"}}',
    ]:
        assert refused(served.request("POST", "/api/v1/debates", headers=JSON, content=content), 400, "input")
    name = b'{"client_name": "\\ud800"}'
    assert refused(served.request("POST", "/admin/api/tokens", headers=JSON, content=name), 400, "input")
    assert refused(served.request("POST", "/api/v1/debates", data={"question": "Why?"}), 400, "input", "Content-Type")


def test_lone_surrogates_and_nul_are_replaced(served):
    odd = "Why \ud800 and \x00?"
    body = {"question": odd, "instructions": odd, "persona": {"a": odd}, "attachments": [{"name": "a", "text": odd}]}
    headers = JSON | {"Idempotency-Key": "odd"}
    created = served.request("POST", "/api/v1/debates", headers=headers, content=json.dumps(body)).json()
    assert created["question"] == "Why \ufffd and \ufffd?"
    assert served.events(created["debate_id"])[-1]["status"] == "completed"


def test_a_wrong_method_and_a_fault_have_the_same_shape(served, monkeypatch, caplog):
    reply = served.request("PUT", "/admin/api/whoami")
    assert refused(reply, 405, "input", "PUT")
    assert reply.headers["allow"] == "GET"
    monkeypatch.setattr(served.host.tokens, "list", lambda: 1 / 0)
    assert refused(served.get("/admin/api/tokens"), 500, "internal", "Its log has the cause")
    assert "ZeroDivisionError" in caplog.text


def test_each_token_has_its_own_rate_and_an_admin_none(bench):
    bench.configure("[server]\nrequests_per_minute = 3")
    with serving() as served:
        first, second = served.token("ada"), served.token("ada")
        replies = [served.get("/admin/api/whoami", first) for _ in range(4)]
        assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
        assert refused(replies[-1], 429, "limit", "the limit is 3")
        assert 1 <= int(replies[-1].headers["retry-after"]) <= 60
        assert {served.get("/admin/api/whoami", token).status_code for token in [second, *[None] * 5]} == {200}


def test_a_rate_frees_up_as_the_minute_passes():
    moment = 0
    rate = Rate(2, lambda: moment)
    rate.count("a")
    moment = 20
    rate.count("a")
    assert (rate.wait("a"), rate.wait("b")) == (40, 0)
    moment = 60
    assert rate.wait("a") == 0
    rate.count("a")
    assert rate.wait("a") == 20


def test_guessing_is_slowed_without_locking_tokens_out(bench, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_BOOTSTRAP_KEY", BOOTSTRAP_KEY)
    bench.configure("[server]\nfailed_logins_per_minute = 2")
    with serving() as served:
        tried = [BOOTSTRAP_KEY, "wrong", "", "wrong", BOOTSTRAP_KEY, served.admin]
        replies = [served.get("/admin/api/whoami", token) for token in tried]
    assert [reply.status_code for reply in replies] == [200, 401, 401, 429, 429, 200]
    assert (replies[1].headers["www-authenticate"], "retry-after" in replies[3].headers) == ("Bearer", True)


def test_running_debates_and_a_months_spending_are_capped(bench, server):
    bench.configure("[server]\nrunning_per_owner = 1")
    server.usually = lambda asked: Act(delay=600)
    with serving() as served:
        ada, poor = served.token("ada"), served.token("bob", monthly_budget_usd=0.0001)
        served.create(token=ada)
        assert refused(served.post("/api/v1/debates", {"question": QUESTION}, ada), 429, "limit", "the limit is 1")
        assert refused(served.post("/api/v1/debates", {"question": QUESTION}, poor), 429, "limit", "monthly budget")


def test_a_model_is_never_downloaded(served):
    reply = served.post("/api/v1/debates", {"question": QUESTION, "models": ["smollm2-135m", "smollm2-360m"]})
    assert refused(reply, 409, "local_model", "models pull")
