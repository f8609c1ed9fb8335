"""What is changed for a model that refuses tools, or refuses them beside something else."""

import json
from dataclasses import replace

import pytest

from hemicycle.core.call import Quirks, Reply, ToolCall
from tests.loopback.exchange import Act, error
from tests.models.line import OPENING, SUM, answer, answered, both_ways, every_output
from tests.workbench import KEY


@every_output
@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "registry.ollama.ai/library/gemma3:4b does not support tools"),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        error(404, "No endpoints found that support tool use. Try disabling calculator."),
        error(500, "tools param requires --jinja flag"),
        error(400, "Function calling is not enabled for models/gemma-3-27b-it"),
        error(400, "Unrecognized request argument supplied: tools"),
        error(400, "Function call is missing a thought_signature in functionCall parts."),
        error(422, "body.tools: Extra inputs are not permitted"),
        error(400, "Invalid schema for function 'calculator': None is not of type 'object'."),
    ],
    ids=lambda act: act.message[:24],
)
async def test_a_model_that_takes_no_tools_is_told_the_results_as_text(line, server, refusal, output):
    line.open(lambda asked: refusal if asked.offered else Act(), output=output)
    earlier = Reply(text="", tool_calls=[ToolCall(id="call_1", name=SUM[0], arguments=SUM[1])])
    call = answered(OPENING, earlier, tools_closed=True)

    assert (await line.send(call)).quirks == Quirks(no_tools=True)
    assert answer(await line.send(call)) == "Paris"
    asked = server.requests[-1]
    assert [role for role, _ in asked.messages] == ["system", "user"]
    assert asked.last.endswith('seven?\n\nThe tool calculator was called with {"expression": "6*7"}, and gave:\n42')
    assert ("tool_choice" in asked.body, "response_format" in asked.body) == (False, output == "native")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("native", "`response_format` json_object cannot be combined with tool/function calling"),
        ("native", "json mode cannot be combined with tool/function calling"),
        ("native", "Function calling with a response mime type: 'application/json' is unsupported"),
        ("native", '"tools" is incompatible with "response_format"'),
        ("tool", "Thinking mode does not support this tool_choice"),
    ],
)
async def test_a_model_that_takes_tools_or_a_schema_keeps_its_tools(line, server, output, message):
    line.open(error(400, message), Act(calls=[SUM]), output=output)
    assert (await line.send()).quirks == Quirks(no_schema=output == "tool", no_schema_with_tools=output == "native")
    assert (await line.send()).tool_calls
    assert (server.requests[-1].offered, "response_format" in server.requests[-1].body) == (["calculator"], False)


@both_ways
async def test_gemma_loses_its_schema_before_anything_is_sent(line, server, streamed):
    line.open(Act(calls=[SUM]), wire="gemini", name="gemma-4-31b-it", streamed=streamed)
    failure = await line.send()
    assert (failure.quirks, failure.tokens.input, server.requests) == (Quirks(no_schema_with_tools=True), 0, [])
    assert (await line.send()).tool_calls


async def test_a_refusal_of_tools_that_were_not_sent_changes_nothing(line):
    line.open(error(400, "This model does not support tools"))
    failure = await line.send(replace(OPENING, tools=()))
    assert (failure.cause, failure.quirks) == ("rejected", None)


@both_ways
@pytest.mark.parametrize("name", ["gpt-6.1-terra", "gpt-not-released"], ids=["foreseen", "refused"])
async def test_openai_reasons_with_tools_through_the_responses_api(line, server, streamed, name):
    def openai(asked):
        if asked.format == "openai":
            where = f"for {name} in /v1/chat/completions. Please use /v1/responses instead."
            return error(400, f"Function tools with reasoning_effort are not supported {where}")
        return Act() if asked.tool_results else Act(calls=[SUM], reasoning="Hm.")

    line.open(openai, provider="openai", name=name, streamed=streamed)
    if name == "gpt-not-released":
        failure = await line.send()
        assert (failure.quirks, failure.tokens.input) == (Quirks(responses_api=True), 0)
    assert answer(await line.send(answered(OPENING, await line.send()))) == "Paris"
    asked = server.requests[-1]
    assert (asked.path, asked.body["store"], asked.body["text"]["format"]["strict"]) == ("/v1/responses", False, True)
    assert asked.headers["authorization"] == f"Bearer {KEY}"


async def test_a_gateway_without_the_responses_api_costs_the_tools_and_not_the_seat(line, server):
    line.open(lambda asked: error(404, "Not Found") if asked.format == "responses" else Act(), wire="responses")
    assert (await line.send()).quirks == Quirks(no_tools=True)
    assert answer(await line.send()) == "Paris"


async def test_reasoning_from_chat_completions_is_left_behind_on_the_way_to_responses(line, server):
    line.open(Act(calls=[(*SUM, "call_1")], reasoning="SECRET"), Act())
    call = answered(OPENING, await line.send())
    line.gateway.learn(line.spec, Quirks(responses_api=True))
    assert answer(await line.send(call)) == "Paris"
    assert "SECRET" not in json.dumps(server.requests[-1].body)
