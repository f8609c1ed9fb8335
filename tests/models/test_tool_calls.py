"""Tool calls on the wire, in each format."""

import json
from dataclasses import replace

import pytest

from hemicycle.core.call import Excerpt, Flag, Group, Message, Score, ToolCall
from tests.loopback.exchange import Act
from tests.models.line import OPENING, SUM, answer, answered, both_ways, every_format, every_output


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
    assert (failure.status, "must be passed back" in failure.message) == (400, True)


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


@both_ways
async def test_openrouter_gets_its_reasoning_details_back_in_one_piece(line, server, streamed):
    thought = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "id": "call_1", "data": "c2VhbGVk"}
    whole = [thought | {"text": "Six sevens.", "signature": "c2ln"}, sealed]
    pieces = [thought | {"text": "Six "}, thought | {"text": "sevens."}, thought | {"signature": "c2ln"}, sealed]
    act = Act(calls=[SUM], reasoning_details=pieces if streamed else whole)
    line.open(act, Act(), streamed=streamed, provider="openrouter")
    assert answer(await line.send(answered(OPENING, await line.send()))) == "Paris"
    sent_back = server.requests[-1].body["messages"][2]
    assert (sent_back["reasoning_details"], sent_back["content"]) == (whole, None)


async def test_a_whole_that_can_no_longer_be_read_leaves_the_calls(line):
    line.open(Act(calls=[SUM]), Act())
    reply = (await line.send()).model_copy(update={"whole": [{"part_kind": "from a later release"}]})
    assert answer(await line.send(answered(OPENING, reply))) == "Paris"


async def test_calls_count_in_an_estimate_of_the_tokens(line):
    line.open(Act(calls=[("calculator", {"expression": "1+" * 150})], usage=False))
    tokens = (await line.send()).tokens
    assert tokens.estimated
    assert tokens.output > 100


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


async def test_a_scripted_model_calls_tools_and_reads_their_results(line):
    calling = {"tool_calls": [{"name": SUM[0], "arguments": SUM[1]}]}
    model = line.script(calling, calling, {"answer": "42"})
    first = await line.send()
    call = answered(OPENING, first)
    second = await line.send(call)

    assert answer(await line.send(answered(call, second, "forty-two"))) == "42"
    assert [(one.name, one.arguments) for one in first.tool_calls] == [SUM]
    assert "" != first.tool_calls[0].id != second.tool_calls[0].id
    assert model.prompts[-1].endswith("forty-two")


@pytest.mark.parametrize("calls", ["calculator", [{"arguments": {}}], 7, [{"name": {1}}]])
async def test_scripted_calls_of_the_wrong_form_are_answered_with_an_example(line, calls):
    line.script({"tool_calls": calls})
    assert "must be a list such as" in (await line.send()).message


async def test_a_scripted_model_fills_in_flags_scores_and_excerpts(line):
    line.script({})
    shape = Group({"flag": Flag(), "score": Score(), "quote": Excerpt(("One.", "Two.")), "free": Excerpt(())})
    reply = await line.send(replace(OPENING, shape=shape))
    assert json.loads(reply.text) == {"flag": False, "score": 8, "quote": "One.", "free": ""}
