"""A long prompt is written to Anthropic's cache once, and only if it will be read again."""

import json
from pathlib import Path

import pytest

from tests.loopback.exchange import Act
from tests.loopback.prompt_cache import bill

CONTRACT = "\n".join(
    f"Clause {number}. The supplier delivers lot {number} within {number % 40} days." for number in range(1450)
)


@pytest.mark.parametrize("options", [{}, {"mode": "standard"}, {"no_questions": False}, {"protocol": "hypothesis"}])
async def test_each_seat_writes_a_long_attachment_to_the_cache_once(bench, server, cast, options):
    bench.configure(**{model: {"wire": "anthropic"} for model in "abj"})
    Path("contract.txt").write_text(CONTRACT)
    answers = {"a": "true", "b": "false"}
    cast.on("seat", lambda asked: {"answer": answers[asked.model], "confidence": 10 + 28 * asked.round})
    # A reply that must be asked for again, and a tool call, each make one more request.
    server.script("a", Act(text="Hm."), cast.act)
    server.script("b", *[Act(calls=[("calculator", {"expression": "6*7"})])] * ("protocol" not in options), cast.act)
    debate = await bench.debate("Is it fair?", file="contract.txt", rounds=3, **options)

    assert len(debate.rounds) == 3
    for seat in "ab":
        (_, first), *later = bill(server.to(seat))
        assert first > 20_000
        assert all(read >= first and written < 1000 for read, written in later), later
        assert later[-1][1] == 0
        assert len({json.dumps(asked.body["output_config"]) for asked in server.to(seat)}) == 1
    assert bill(server.to("j")) == [(0, 0)]


async def test_a_prompt_that_is_sent_once_is_not_written(bench, server):
    bench.configure(**{model: {"wire": "anthropic"} for model in "ab"})
    await bench.debate(protocol="poll")
    assert bill(server.requests) == [(0, 0)] * 2


async def test_a_server_that_only_decodes_by_the_schema_is_made_to_challenge(bench, server):
    bench.configure(b={"name": "claude-behind-a-gateway"})
    await bench.debate(rounds=1)

    def challenges(model):
        schemas = (asked.body["response_format"]["json_schema"]["schema"] for asked in server.to(model))
        return [
            schema["properties"].get("challenge", {}).get("type", "optional")
            for schema in schemas
            if "challenge" in schema["properties"]
        ]

    assert (challenges("a"), challenges("claude-behind-a-gateway")) == (["object"], ["optional"] * 2)
