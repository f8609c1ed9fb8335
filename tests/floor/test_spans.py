"""The spans, as the OpenTelemetry SDK receives them."""

import subprocess
import sys
from collections import Counter

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from hemicycle import Attachment
from hemicycle.floor.spans import CONTENT_VARIABLE
from tests.loopback.exchange import Act, card, error

SECRET = "zanzibar"
OPTIONS = {"file": Attachment(f"{SECRET}.txt", SECRET), "instructions": SECRET, "persona": {"a": f"From {SECRET}"}}


@pytest.fixture
def exporter(monkeypatch):
    """A process can set its provider only once, and the other tests should have none."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter


@pytest.fixture
def talkative(server):
    calls = [("calculator", {"expression": SECRET}), (SECRET, {})]
    server.script("a", Act(calls=calls), card(SECRET))
    server.script("b", error(500, SECRET), card(SECRET))


def written(exporter):
    return "".join(span.to_json() for span in exporter.get_finished_spans())


async def test_a_debate_is_one_trace_with_no_text_in_it(bench, exporter, talkative):
    debate = await bench.debate(f"Where is {SECRET}?", **OPTIONS)
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}

    def operation(span):
        return span and span.attributes["gen_ai.operation.name"]

    assert Counter(
        (operation(span.parent and spans[span.parent.span_id]), operation(span)) for span in spans.values()
    ) == {
        (None, "invoke_workflow"): 1,
        ("invoke_workflow", "invoke_agent"): 5,
        ("invoke_agent", "chat"): debate.usage.calls,
        ("invoke_agent", "execute_tool"): 2,
    }
    assert (len({span.context.trace_id for span in spans.values()}), SECRET in written(exporter)) == (1, False)
    chats = [span.attributes for span in spans.values() if operation(span) == "chat"]
    assert sum(chat["gen_ai.usage.input_tokens"] for chat in chats) == debate.usage.input_tokens
    assert [(chat["gen_ai.request.model"], chat["error.type"]) for chat in chats if "error.type" in chat] == [
        ("b", "unavailable")
    ]
    assert {"chat j", "execute_tool calculator", "invoke_workflow debate"} <= {span.name for span in spans.values()}


async def test_a_resume_goes_on_in_the_callers_trace_and_a_failure_tells_only_its_kind(bench, server, exporter):
    server.script("b", error(401, SECRET), Act())
    with trace.get_tracer("program").start_as_current_span("request") as outer:
        failed = await bench.debate()
    await bench.resume(failed)
    spans = exporter.get_finished_spans()
    assert ({span.context.trace_id for span in spans}, SECRET in written(exporter)) == ({outer.context.trace_id}, False)
    assert [span.status.is_ok for span in spans if span.name == "invoke_workflow debate"] == [False, True]
    assert sum(span.name == "chat a" for span in spans) == len(server.to("a"))


@pytest.mark.parametrize("private", [False, True])
async def test_content_is_recorded_when_asked_for_but_never_a_private_debates(
    bench, exporter, talkative, monkeypatch, private
):
    monkeypatch.setenv(CONTENT_VARIABLE, "true")
    bench.configure(**{model: {"residency": "local"} for model in "abj"})
    await bench.debate(f"Where is {SECRET}?", private=private)
    assert (SECRET in written(exporter), "gen_ai.output.messages" in written(exporter)) == (not private, not private)


def test_the_engine_needs_only_the_api(bench):
    program = "import sys; sys.modules['opentelemetry.sdk'] = None; import hemicycle; hemicycle.ask('Why?')"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
