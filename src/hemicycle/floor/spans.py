"""OpenTelemetry spans, by the GenAI conventions. They go nowhere unless the program has set up an SDK.

No text of a user's or a model's is recorded unless that is asked for. So an error is known only by its kind.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hemicycle import __version__
from hemicycle.core.call import Call, Failure, Message, ToolCall, ToolOutput
from hemicycle.core.data import Data
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.floor.journal import Attempt, Journal
from hemicycle.floor.speech import Speech

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_TRACE_KEY = "trace"
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


class _Trace(Data):
    """Journalled, so that a worker, and a resume, go on in the same trace."""

    traceparent: str


def are_collected() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def callers_trace() -> dict[str, Data]:
    """The journal's entry for the current span, if there is one."""
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return {_TRACE_KEY: _Trace.model_validate(carrier)} if carrier else {}


@contextmanager
def _span(
    operation: str,
    subject: str,
    attributes: Mapping[str, Any],
    *,
    kind: SpanKind = SpanKind.INTERNAL,
    parent: Context | None = None,
    unremarkable: tuple[type[Exception], ...] = (),
) -> Iterator[Span]:
    with trace.get_tracer("hemicycle", __version__).start_as_current_span(
        f"{operation} {subject}",
        parent,
        kind,
        _given({"gen_ai.operation.name": operation, **attributes}),
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except Exception as error:
            note_failure(span, None if isinstance(error, unremarkable) else type(error).__name__)
            raise


def _given(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def note_failure(span: Span, kind: str | None) -> None:
    if kind:
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR)


@contextmanager
def workflow(plan: Plan, journal: Journal, *, unremarkable: tuple[type[Exception], ...]) -> Iterator[dict[str, Data]]:
    """One run of a debate. It gives what to journal, which is nothing if the debate already has a trace."""
    stored = journal.get(_TRACE_KEY, _Trace)
    attributes = {
        "gen_ai.workflow.name": plan.request.protocol,
        "gen_ai.conversation.id": journal.debate_id,
        "hemicycle.run": journal.epoch.run,
        "hemicycle.batch": plan.batch,
    }
    parent = TraceContextTextMapPropagator().extract(stored.model_dump() if stored else {}, Context())
    with _span("invoke_workflow", plan.request.protocol, attributes, parent=parent, unremarkable=unremarkable):
        yield {} if stored else callers_trace()


def turn(speech: Speech[Any], debate_id: str) -> AbstractContextManager[Span]:
    attributes = {
        "gen_ai.agent.name": speech.seat.id,
        "gen_ai.conversation.id": debate_id,
        **_about(speech.seat.model),
        "hemicycle.phase": speech.phase,
        "hemicycle.round": speech.round,
    }
    return _span("invoke_agent", speech.seat.id, attributes)


def chat(model: ModelSpec, call: Call, debate_id: str) -> AbstractContextManager[Span]:
    address = urlsplit(model.base_url or "")
    attributes = {
        **_about(model),
        "gen_ai.conversation.id": debate_id,
        "gen_ai.request.max_tokens": call.max_output,
        "gen_ai.output.type": "json" if call.shape else "text",
        "server.address": address.hostname,
        "server.port": address.port or {"http": 80, "https": 443}.get(address.scheme),
    }
    return _span("chat", attributes["gen_ai.request.model"], attributes, kind=SpanKind.CLIENT)


def _about(model: ModelSpec) -> dict[str, Any]:
    name = model.id if model.in_process else model.name
    return {"gen_ai.provider.name": _PROVIDERS.get(model.provider, model.provider), "gen_ai.request.model": name}


def note_attempt(span: Span, call: Call, attempt: Attempt | Failure, plan: Plan) -> None:
    if not span.is_recording():
        return
    reply = attempt.result if isinstance(attempt, Attempt) else attempt
    used = {
        "gen_ai.usage.input_tokens": reply.tokens.input,
        "gen_ai.usage.output_tokens": reply.tokens.output,
        "gen_ai.usage.cache_read.input_tokens": reply.tokens.cached,
        "hemicycle.cost_usd": attempt.usage.cost_usd if isinstance(attempt, Attempt) else None,
    }
    span.set_attributes(_given(used))
    if _records_content(plan):
        span.set_attribute("gen_ai.input.messages", _json(list(map(_message, call.messages))))
    if isinstance(reply, Failure):
        note_failure(span, reply.cause)
        return
    reason = "length" if reply.cut else "tool_call" if reply.tool_calls else "stop"
    span.set_attributes(
        _given({"gen_ai.response.finish_reasons": [reason], "gen_ai.request.temperature": reply.temperature})
    )
    if _records_content(plan):
        said = _message(Message("assistant", reply.text, tuple(reply.tool_calls)))
        span.set_attribute("gen_ai.output.messages", _json([said | {"finish_reason": reason}]))


@contextmanager
def tool(call: ToolCall, plan: Plan, *, known: bool) -> Iterator[Span]:
    """A name that no tool has is a model's own text."""
    name = call.name if known else "unknown"
    with _span("execute_tool", name, {"gen_ai.tool.name": name, "gen_ai.tool.type": "function"}) as span:
        if span.is_recording() and _records_content(plan):
            span.set_attribute("gen_ai.tool.call.arguments", _json(call.arguments))
        yield span


def note_output(span: Span, output: ToolOutput, plan: Plan) -> None:
    note_failure(span, output.error and "tool_error")
    if span.is_recording() and _records_content(plan):
        texts = (output.error, output.text, *(document.text for document in output.documents))
        span.set_attribute("gen_ai.tool.call.result", "\n".join(filter(None, texts)))


def _records_content(plan: Plan) -> bool:
    return not plan.private and os.environ.get(CONTENT_VARIABLE, "").lower() in ("true", "span_only", "span_and_event")


def _message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        response = {"type": "tool_call_response", "id": message.tool_calls[0].id, "response": message.text}
        return {"role": "tool", "parts": [response]}
    calls = [
        {"type": "tool_call", **call.model_dump(include={"id", "name", "arguments"})} for call in message.tool_calls
    ]
    return {"role": message.role, "parts": [*[{"type": "text", "content": message.text}] * bool(message.text), *calls]}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
