import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.loopback.exchange import Act, error
from tests.server.harness import PATIENCE, serving


class Scrape:
    def __init__(self, served):
        self.text = served.get("/metrics").raise_for_status().text
        self.samples = [sample for family in text_string_to_metric_families(self.text) for sample in family.samples]

    def sum(self, name, **labels):
        named = (sample for sample in self.samples if sample.name == f"hemicycle_{name}")
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())


def test_only_an_admin_reads_them(served):
    statuses = [served.get("/metrics", token).status_code for token in ("", served.token("ada"), None)]
    assert statuses == [401, 403, 200]


def test_requests_are_counted_by_template_and_hold_nothing_that_a_caller_wrote(served):
    for prefix in ("/api/v1", "/admin/api", "/admin/api"):
        served.get(f"{prefix}/debates/secret/status?q=secret")
    served.get("/secret")
    served.get("/api/v1/debates", "secret")
    served.request("PROPFIND", "/health")
    scrape = Scrape(served)
    route = {"route": "/admin/api/debates/{debate_id}/status", "method": "GET"}
    assert scrape.sum("http_requests_total", **route, status="404") == 2
    assert scrape.sum("http_request_duration_seconds_count", **route) == 2
    assert scrape.sum("http_requests_total", route="other") == 2
    assert scrape.sum("http_requests_total", method="other") == 1
    assert "secret" not in scrape.text


def test_calls_add_up_to_the_debates_usage(served, server):
    server.script("a", error(500, "Try again"), Act(cached=100))
    debate_id = served.create()
    served.events(debate_id)
    usage, scrape = served.get(f"/api/v1/debates/{debate_id}").json()["usage"], Scrape(served)
    assert scrape.sum("model_calls_total") == scrape.sum("model_call_duration_seconds_count") == usage["calls"]
    assert scrape.sum("model_tokens_total") == usage["input_tokens"] + usage["output_tokens"]
    assert scrape.sum("model_tokens_total", model="a", kind="cached") == usage["cached_tokens"] > 0
    assert scrape.sum("model_cost_usd_total") == pytest.approx(usage["cost_usd"])
    assert (scrape.sum("model_errors_total", model="a"), scrape.sum("model_errors_total", model="b")) == (1, 0)
    assert scrape.sum("debates_ended_total", protocol="debate", status="completed") == 1


def test_debates_and_viewers_are_counted_as_they_stand(bench, server):
    bench.configure("[server]\ncapacity = 1")
    gate = threading.Event()
    server.usually = lambda asked: gate.wait(PATIENCE) and Act()
    with serving() as served:
        running, queued = served.create(), served.create(protocol="council")
        with served.watching(running) as events:
            next(events)
            during = Scrape(served)
        served.post(f"/api/v1/debates/{queued}/cancel")
        gate.set()
        assert [during.sum(name) for name in ("debates_running", "debates_queued", "viewers")] == [1, 1, 1]
        assert Scrape(served).sum("debates_ended_total", protocol="council", status="cancelled") == 1
    with serving() as another:
        assert Scrape(another).sum("debates_ended_total", status="cancelled") == 0
