from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2
import openai
import pytest

from hemicycle.core.data import now
from tests.loopback.exchange import error
from tests.server.chat.chats import ask, assistant, debates, text_of, user
from tests.server.harness import serving
from tests.workbench import QUESTION

RETRY = {"x-stainless-retry-count": "1"}


def test_a_client_that_times_out_joins_its_debate(served, gate):
    class Impatient(httpx2.HTTPTransport):
        """Gives up on the first attempt, as soon as its debate has started."""

        def handle_request(self, request):
            if request.headers["x-stainless-retry-count"] != "0":
                gate.set()
                return super().handle_request(request)
            request.extensions["timeout"]["read"] = 0.2
            return super().handle_request(request)

    http = httpx2.Client(transport=Impatient())
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key=served.admin, http_client=http) as client:
        reply = client.chat.completions.with_raw_response.create(model="hemicycle/debate", messages=[user(QUESTION)])
    assert (reply.retries_taken, [debate["id"] for debate in debates(served)]) == (1, [reply.headers["x-debate-id"]])


def test_only_a_retry_of_the_same_callers_same_chat_joins(client, served, connect):
    first, second = ask(client).id, ask(client).id
    assert first != second == ask(client, extra_headers=RETRY).id
    ask(client, user("Hello"), assistant("Hello"), user(QUESTION), extra_headers=RETRY)
    ask(connect(served, served.token("bob")), extra_headers=RETRY)
    assert len(debates(served)) == 4


def test_an_idempotency_key_starts_one_debate(client, served):
    with ThreadPoolExecutor(3) as pool:
        ids = set(pool.map(lambda _: ask(client, extra_headers={"Idempotency-Key": "k"}).id, range(3)))
    assert len(ids) == len(debates(served)) == 1


def test_a_failed_debate_is_not_sent_again(client, served, server):
    server.usually = lambda asked: error(401, "No such key")
    with pytest.raises(openai.InternalServerError, match="without a verdict") as failed:
        ask(client)
    assert failed.value.request.headers["x-stainless-retry-count"] == "0"
    with pytest.raises(openai.APIError, match="without a verdict"):
        list(ask(client, stream=True))
    assert len(debates(served)) == 2


def test_a_client_that_hangs_up_keeps_its_debate(client, served, gate):
    with ask(client, stream=True) as stream:
        debate_id = next(stream).id.removeprefix("chatcmpl-")
    gate.set()
    assert served.events(debate_id)[-1]["status"] == "completed"


def test_a_revoked_token_is_not_given_the_verdict(served, connect, gate):
    made = served.post("/admin/api/tokens", {"client_name": "ada"}).json()
    with ask(connect(served, made["raw_token"]), stream=True) as stream:
        served.request("DELETE", f"/admin/api/tokens/{made['hash']}")
        with pytest.raises(openai.APIError, match="revoked"):
            list(stream)


def test_a_retry_finds_its_debate_after_a_restart(bench, connect, gate):
    with ThreadPoolExecutor(1) as pool, serving() as served:
        waiting = pool.submit(ask, connect(served, max_retries=0))
        bench.server.wait_for(1)
    stopped = waiting.exception().response
    assert (stopped.status_code, stopped.headers["x-should-retry"]) == (503, "true")
    gate.set()
    with serving() as served:
        assert stopped.headers["x-debate-id"] in text_of(ask(connect(served), extra_headers=RETRY))
        assert len(debates(served)) == 1


def test_a_retry_joins_a_failure_only_while_it_is_fresh(client, served, server, monkeypatch):
    usually, server.usually = server.usually, lambda asked: error(401, "No such key")
    for headers in ({}, RETRY):
        with pytest.raises(openai.InternalServerError):
            ask(client, extra_headers=headers)
    assert [bool(debate["completed_at"]) for debate in debates(served)] == [True]
    server.usually = usually
    monkeypatch.setattr("hemicycle.server.chat_routes.now", lambda: now() + timedelta(minutes=3))
    assert ask(client, extra_headers=RETRY).id == ask(client, extra_headers=RETRY).id
    assert len(debates(served)) == 2
