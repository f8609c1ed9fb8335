"""Every protocol against each service's strict mode, with real models' names."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import pytest

from hemicycle.models.providers import providers
from tests.loopback.exchange import Act
from tests.loopback.services import SERVICES
from tests.models.line import both_ways
from tests.protocols.cast import LEASE, step_of

every_service = pytest.mark.parametrize("name", SERVICES)
PROTOCOLS = {
    "debate": {"rounds": 2},
    "council": {"level": "complex"},
    # It needs two makers.
    "hypothesis": {"rounds": 1, "models": "a,c"},
    "research": {"passes": 1},
    "poll": {},
}


def seat(bench, cast, name, **more):
    """Seats a, b and j at this service. Every seat that may, first calls a tool."""
    service, server = SERVICES[name], bench.server
    server.strict = service
    entry = {"provider": name, "base_url": server.url + service.path, "context_window": None, **more}
    entry |= {"region": "eu-west-3"} if name == "bedrock" else {}
    server.served = {
        model: {"capabilities": ["tools", *["thinking"] * ("llama" not in model)], "window": 32768}
        for model in service.models
    }
    bench.configure(
        '[search]\nbackend = "none"',
        **{model: entry | {"name": real} for model, real in zip("abj", service.models, strict=True)},
    )

    def act(asked):
        if asked.tools and not asked.tool_results and not asked.tools_closed:
            call = ("calculator", {"expression": "6*7"}, *["aB3dE6gH9"] * (name == "mistral"))
            return Act(calls=[call], reasoning="Let me check." if service.signs else None)
        return cast.act(asked)

    server.usually = act
    return service


def test_every_provider_that_is_a_service_has_a_strict_mode():
    assert set(SERVICES) == set(providers()) - {"local", "command"}


@every_service
@both_ways
async def test_every_protocol_completes(bench, server, cast, name, streamed):
    # A model that is known to think is always streamed, unless it is told not to think.
    service = seat(bench, cast, name, effort="high" if streamed else "none")
    Path("lease.txt").write_text(LEASE)
    for protocol, options in PROTOCOLS.items():
        debate = await bench.debate("May I sublet?", protocol=protocol, file="lease.txt", streamed=streamed, **options)
        assert (protocol, debate.status, debate.error, debate.stats.errors_count) == (protocol, "completed", None, 0)
        assert debate.verdict.answer
        if protocol == "debate":
            assert [[result.error for result in turn.tool_results] for turn in debate.opening_turns] == [[None]] * 2
    assert len(server.refused) <= 2 * service.adjustments, server.refused
    assert streamed in {asked.streamed for asked in server.requests}
    assert streamed or not any(asked.streamed for asked in server.requests)
    assert {"seat", "judge", "grade", "chair", "write"} <= set(map(step_of, server.requests))


@every_service
def test_doctor_passes_with_nothing_but_the_defaults(bench, server, cast, name):
    service = seat(bench, cast, name)
    checks = bench.run("doctor", "--live", "-m", "a,b,j", "--json").json["checks"]
    assert [check["detail"] for check in checks if not check["ok"]] == []
    assert len(server.refused) <= 3 * service.adjustments, server.refused


@every_service
async def test_the_strict_mode_refuses_what_is_wrong(bench, server, cast, name):
    service = seat(bench, cast, name)
    await bench.debate(rounds=1)
    good = next(asked for asked in reversed(server.requests) if asked.tools and not service.refusal(asked))
    assert service.refusal(replace(good, path="/elsewhere"))
    assert service.refusal(replace(good, body=good.body | {"made_up": 1}))
    assert name in ("ollama", "openai-compatible") or service.refusal(replace(good, headers={}))
    body = copy.deepcopy(good.body)
    match name:
        case "openai" | "azure" | "deepseek":
            body["temperature"] = 0.7
        case "groq" | "ollama" | "mistral" | "llmaas":
            body["response_format"] = {"type": "json_schema"}
        case "anthropic" | "bedrock" | "openrouter":
            body["tools" if name != "bedrock" else "toolConfig"] = [{"properties": {"reasoning": {}}}]
        case "google" | "vertex":
            body["contents"].pop()
        case _:
            body["max_completion_tokens"] = body.pop("max_tokens")
    assert service.refusal(replace(good, body=body))


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("openai", '"effort": "low"'),
        ("azure", 'effort": "low"'),
        ("anthropic", '"effort": "low"'),
        ("bedrock", '"effort": "low"'),
        ("google", '"LOW"'),
        ("vertex", '"LOW"'),
        ("openrouter", '"reasoning": {"effort": "low"}'),
        *[(name, '"reasoning_effort": "low"') for name in ("deepseek", "groq", "xai", "llmaas", "ollama")],
        ("openai-compatible", '"reasoning_effort": "low"'),
    ],
)
async def test_the_effort_reaches_each_service_in_its_own_words(bench, server, cast, name, sent):
    service = seat(bench, cast, name, effort="high")
    assert (await bench.debate(effort="low", rounds=1)).status == "completed"
    assert all(sent in json.dumps(asked.body) for asked in server.to(service.models[0]))
    assert min(asked.max_tokens for asked in server.to(service.models[0])) > 25_000
