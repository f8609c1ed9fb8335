"""Tool calls on the wire, at the Gateway, with every Reply passed through JSON as the journal does."""

import json
from dataclasses import replace

import pytest

from hemicycle.core.call import Call, Message, Quirks, Reply
from hemicycle.core.shape import Group, Words
from hemicycle.core.tools import ToolCall, ToolSpec
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import open_home
from tests.loopback.exchange import Act, error
from tests.workbench import KEY

CALCULATOR = ToolSpec(
    name="calculator",
    description="Work out a sum.",
    parameters={"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]},
)
OPENING = Call(
    (Message("system", "Be exact."), Message("user", "This is round 2. What is six times seven?")),
    Group({"answer": Words()}),
    500,
    tools=(CALCULATOR,),
)
SUM = ("calculator", {"expression": "6*7"})

every_format = pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
every_output = pytest.mark.parametrize("output", ["native", "tool", "prompted"])


class Line:
    """One model, reached through a Gateway."""

    def __init__(self, bench):
        self._bench = bench
        self.gateway = None
        self.shown = []

    def open(self, *acts, wire="openai", streamed=False, **entry):
        entry = {"wire": "openai" if wire == "responses" else wire, "name": "a"} | entry
        self._bench.configure(a=entry)
        self._bench.server.script(entry["name"], *acts)
        catalogue = open_home().catalogue
        self.spec, self.gateway = catalogue.spec("a"), Gateway(catalogue)
        self._on_text = self.shown.append if streamed else None
        self.gateway.learn(self.spec, Quirks(responses_api=wire == "responses"))

    async def send(self, call=OPENING):
        async def go_ahead():
            return None

        result = await self.gateway.send(self.spec, call, go_ahead, self._on_text)
        if result.kind == "failure" and result.quirks:
            self.gateway.learn(self.spec, result.quirks)
        return type(result).model_validate_json(result.model_dump_json())


@pytest.fixture
async def line(bench):
    line = Line(bench)
    yield line
    await line.gateway.close()


def answered(call, reply, result="42", **changes):
    assert isinstance(reply, Reply), reply.message
    made = Message("assistant", reply.text, tuple(reply.tool_calls), reply.whole)
    results = [Message("tool", result, (one,)) for one in reply.tool_calls]
    return replace(call, messages=(*call.messages, made, *results), **changes)


def answer(reply):
    assert isinstance(reply, Reply), reply.message
    assert reply.tool_calls == []
    return json.loads(reply.text)["answer"]


@every_format
@both_ways
@every_output
async def test_two_rounds_of_calls_then_the_reply(line, server, wire, streamed, output):
    line.open(
        Act(calls=[SUM, ("calculator", {"expression": "7*6"})], reasoning="SECRET", text="Let me see.", chunk=5),
        Act(calls=[SUM], reasoning="SECRET again"),
        Act({"answer": "42"}),
        wire=wire,
        streamed=streamed,
        output=output,
    )
    first = await line.send()
    call = answered(OPENING, first)
    second = await line.send(call)
    last = await line.send(answered(call, second, "still 42", tools_closed=True))

    assert answer(last) == "42"
    assert [(one.name, one.arguments) for one in first.tool_calls] == [SUM, ("calculator", {"expression": "7*6"})]
    assert (first.text, first.tokens.output) == ("Let me see.", server.requests[0].billed[1])
    assert [(asked.format, asked.tools, asked.tools_closed, asked.round) for asked in server.requests] == [
        (wire, ["calculator"], closed, 2) for closed in (False, False, True)
    ]
    assert server.requests[-1].tool_results == ["42", "42", "still 42"]
    assert bool(server.requests[-1].tool) == (output == "tool")
    assert "SECRET" not in server.requests[-1].text
    # Gemini sends a call's arguments in one piece, as an object.
    reply_shown = "" if (wire, output) == ("gemini", "tool") else last.text
    assert "".join(line.shown) == ("Let me see." + reply_shown if streamed else "")


@every_format
async def test_the_server_refuses_calls_that_come_back_without_their_reasoning(line, wire):
    line.open(Act(calls=[SUM], reasoning="Hm."), Act(), wire=wire)
    stripped = (await line.send()).model_copy(update={"whole": None})
    failure = await line.send(answered(OPENING, stripped))
    assert (failure.cause, "must be passed back" in failure.message) == ("rejected", True)


@every_format
@pytest.mark.parametrize(("kept", "said"), [("tool", "answers no preceding call"), ("assistant", "No result follows")])
async def test_the_server_refuses_a_call_or_a_result_alone(line, wire, kept, said):
    line.open(Act(), wire=wire)
    half = Message(kept, "42", (ToolCall(id="call_1", name="calculator"),))
    assert said in (await line.send(replace(OPENING, messages=(*OPENING.messages, half)))).message


@every_format
@both_ways
@pytest.mark.parametrize("given", ["", "call_0"], ids=["no id", "one id for all"])
async def test_every_call_gets_an_id_of_its_own(line, server, wire, streamed, given):
    line.open(Act(calls=[(*SUM, given)] * 2, reasoning="Hm."), wire=wire, streamed=streamed)
    call = answered(OPENING, await line.send())
    call = answered(call, await line.send(call))
    await line.send(call)

    sent_back = [(call_id, signed) for kind, call_id, signed in server.requests[-1].steps if kind == "call"]
    assert len({call_id for call_id, _ in sent_back if call_id}) == 4
    assert sent_back[0][1]
    assert sent_back[2][1]


@pytest.mark.parametrize("wire", ["openai", "responses"])
@both_ways
@pytest.mark.parametrize("raw", ['{"expression": "6*', "[6, 7]", '{"x": NaN}', '{"x": 1e999}', "[" * 2000])
async def test_arguments_that_are_no_object_are_kept_as_written_and_can_be_answered(line, wire, streamed, raw):
    line.open(Act(calls=[("calculator", raw)], chunk=500), Act(), wire=wire, streamed=streamed)
    reply = await line.send()
    assert [(one.arguments, one.malformed) for one in reply.tool_calls] == [({}, raw)]
    assert answer(await line.send(answered(OPENING, reply, "Those were no JSON object."))) == "Paris"


@every_format
@both_ways
async def test_a_call_without_arguments_is_well_formed(line, wire, streamed):
    line.open(Act(calls=[("calculator", "")]), Act(), wire=wire, streamed=streamed)
    reply = await line.send()
    assert [(one.arguments, one.malformed) for one in reply.tool_calls] == [({}, None)]
    assert answer(await line.send(answered(OPENING, reply, ""))) == "Paris"


@every_format
@both_ways
async def test_broken_characters_in_calls_and_reasoning_are_stored_and_sent_back(line, wire, streamed):
    act = Act(calls=[("calculator", {"a\x00": ["\ud83d"]})], reasoning="Broken \ud83d \x00")
    line.open(act, Act(), wire=wire, streamed=streamed)
    reply = await line.send()
    assert reply.tool_calls[0].arguments == {"a\ufffd": ["\ufffd"]}
    assert "\\u0000" not in reply.model_dump_json()
    assert answer(await line.send(answered(OPENING, reply))) == "Paris"


@every_format
async def test_a_reply_beside_other_calls_stands_only_once_tools_are_closed(line, wire):
    line.open(Act(calls=[SUM, ("reply", {"answer": "early"})], reasoning="Hm."), wire=wire, output="tool")
    reply = await line.send()
    assert [one.name for one in reply.tool_calls] == ["calculator"]
    assert answer(await line.send(answered(OPENING, reply, tools_closed=True))) == "early"


@every_format
async def test_a_user_may_speak_after_the_results(line, server, wire):
    line.open(Act(calls=[SUM]), Act(), wire=wire)
    call = answered(OPENING, await line.send())
    await line.send(replace(call, messages=(*call.messages, Message("user", "Now reply."))))
    assert server.requests[-1].messages[-2:] == [("tool", "42"), ("user", "Now reply.")]


async def test_mistral_gets_no_user_message_straight_after_a_result(line, server):
    line.open(Act(calls=[SUM]), Act(), maker="mistral")
    call = answered(OPENING, await line.send())
    await line.send(replace(call, messages=(*call.messages, Message("user", "Now reply."))))
    assert [role for role, _ in server.requests[-1].messages[-3:]] == ["tool", "assistant", "user"]


async def test_ollama_has_its_tools_closed_by_taking_them_away(line, server):
    line.open(Act(calls=[SUM]), Act(), provider="ollama")
    await line.send(answered(OPENING, await line.send(), tools_closed=True))
    assert [asked.tools for asked in server.requests] == [["calculator"], []]
    assert server.requests[-1].last.endswith("gave:\n42")


@both_ways
async def test_deepseek_gets_its_reasoning_back(line, server, streamed):
    act = Act(calls=[SUM], reasoning="Six sevens.")
    line.open(act, Act(), streamed=streamed, provider="deepseek", name="deepseek-flash", output="prompted")
    assert answer(await line.send(answered(OPENING, await line.send()))) == "Paris"
    assert server.requests[-1].body["messages"][2]["reasoning_content"] == "Six sevens."


async def test_a_whole_that_can_no_longer_be_read_leaves_the_calls(line):
    line.open(Act(calls=[SUM]), Act())
    reply = (await line.send()).model_copy(update={"whole": [{"part_kind": "from a later release"}]})
    assert answer(await line.send(answered(OPENING, reply))) == "Paris"


async def test_calls_count_in_an_estimate_of_the_tokens(line):
    line.open(Act(calls=[("calculator", {"expression": "1+" * 150})], usage=False))
    tokens = (await line.send()).tokens
    assert tokens.estimated
    assert tokens.output > 100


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
    assert (await line.send()).quirks == Quirks(no_schema=True)
    assert (await line.send()).tool_calls
    assert (server.requests[-1].offered, "response_format" in server.requests[-1].body) == (["calculator"], False)


@both_ways
async def test_gemma_loses_its_schema_before_anything_is_sent(line, server, streamed):
    line.open(Act(calls=[SUM]), wire="gemini", name="gemma-4-31b-it", streamed=streamed)
    failure = await line.send()
    assert (failure.quirks, failure.tokens.input, server.requests) == (Quirks(no_schema=True), 0, [])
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
    failure = await line.send()
    assert (failure.quirks, failure.tokens.input) == (Quirks(responses_api=True), 0)
    assert answer(await line.send(answered(OPENING, await line.send()))) == "Paris"
    asked = server.requests[-1]
    assert (asked.path, asked.body["store"], asked.body["text"]["format"]["strict"]) == ("/v1/responses", False, True)
    assert asked.headers["authorization"] == f"Bearer {KEY}"


async def test_reasoning_from_chat_completions_is_left_behind_on_the_way_to_responses(line, server):
    line.open(Act(calls=[(*SUM, "call_1")], reasoning="SECRET"), Act())
    call = answered(OPENING, await line.send())
    line.gateway.learn(line.spec, Quirks(responses_api=True))
    assert answer(await line.send(call)) == "Paris"
    assert "SECRET" not in json.dumps(server.requests[-1].body)


@every_format
@pytest.mark.parametrize("cut", ["half", "whole", "dropped"])
async def test_calls_in_a_stream_that_broke_off_are_not_made(line, wire, cut):
    line.open(Act(calls=[SUM, SUM], cut=cut, chunk=4), wire=wire, streamed=True)
    assert (await line.send()).cause == "cut_stream"


@both_ways
async def test_the_responses_api_reports_limits_filters_and_cached_tokens(line, streamed):
    acts = Act(finish="length", tokens=(1000, 500), cached=800), Act(finish="content_filter")
    line.open(*acts, wire="responses", streamed=streamed)
    reply = await line.send()
    assert (reply.cut, reply.tokens.input, reply.tokens.cached, reply.tokens.output) == (True, 1000, 800, 500)
    assert (await line.send()).cause == "filtered"
