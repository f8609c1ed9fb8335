"""A program's own functions as tools, and its own pydantic-ai models as seats."""

import json
from datetime import date

import pytest
from pydantic_ai import ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import hemicycle
from hemicycle import Chamber, Client, CustomModel, DebateFailedError, InputError, StateError
from tests.loopback.exchange import Act, card, error
from tests.workbench import KEY, QUESTION, codes


@pytest.fixture
def stock():
    def stock_of(item: str, day: date | None = None) -> dict:
        """How many we hold.

        Args:
            item: Its catalogue name.
        """
        stock_of.calls.append((item, day))
        if item == "secret":
            raise RuntimeError("password=hunter2")
        if item == "vague":
            raise ModelRetry("Say which size.")
        return {"item": item, "left": 7}

    stock_of.calls = []
    return stock_of


def test_a_function_is_described_called_and_quotable(bench, server, stock):
    quoting = card("7", evidence=[{"source": "S1", "quote": '{"item": "bolts", "left": 7}'}])
    server.script("a", Act(calls=[("stock_of", {"item": "bolts", "day": "2026-05-01"})]), quoting)
    debate = hemicycle.ask("How many\nbolts?", tools=[stock])
    offered = next(
        tool["function"] for tool in server.to("a")[0].body["tools"] if tool["function"]["name"] == "stock_of"
    )
    assert (offered["description"], offered["parameters"]["properties"]["item"]["description"]) == (
        "How many we hold.",
        "Its catalogue name.",
    )
    assert (stock.calls, debate.opening_turns[0].position.evidence[0].verified) == ([("bolts", date(2026, 5, 1))], True)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [({}, "`item` is missing"), ({"item": "vague"}, "Say which size."), ({"item": "secret"}, "RuntimeError")],
)
def test_a_function_that_fails_costs_the_debate_nothing_else(bench, server, stock, arguments, told):
    server.script("a", Act(calls=[("stock_of", arguments)]), Act())
    debate = hemicycle.ask(QUESTION, tools=[stock])
    assert (told in server.to("a")[1].tool_results[0], "hunter2" in debate.model_dump_json()) == (True, False)


async def test_a_resume_runs_no_function_twice_and_needs_it_at_hand(bench, server, stock):
    server.script("a", Act(calls=[("stock_of", {"item": "bolts"})]), Act())
    server.script("b", error(401, "Wrong key"), Act())
    failed = await bench.debate(tools=[stock])
    with pytest.raises(StateError, match=r"Chamber\(tools=\[stock_of\]\)"):
        await bench.resume(failed)
    async with Chamber() as chamber:
        await chamber.estimate(QUESTION, tools=[stock])
        with pytest.raises(StateError):
            await chamber.resume(failed.id)
    async with Chamber(tools=[stock]) as chamber:
        await chamber.resume(failed.id)
        assert ((await chamber.wait(failed.id)).status, len(stock.calls)) == ("completed", 1)


async def test_two_debates_keep_their_own_functions_of_one_name(bench, server):
    def telling(word):
        async def tell() -> str:
            return word

        return tell

    server.script(
        "a",
        lambda asked: card(asked.tool_results[0].split("\n")[-2]) if asked.tool_results else Act(calls=[("tell", {})]),
    )
    async with Chamber() as chamber:
        begun = [await chamber.create(QUESTION, tools=[telling(word)], rounds=1) for word in ("one", "two")]
        assert [(await chamber.wait(one.id)).opening_turns[0].position.answer for one in begun] == ["one", "two"]


async def test_functions_that_could_not_be_used_are_refused(bench, server, stock):
    def calculator():
        return 0

    for options, cause in [
        ({"tools": [lambda: 0]}, "no plain name"),
        ({"tools": [calculator]}, "name of a built-in"),
        ({"tools": stock}, "takes a list"),
        ({"tools": [stock], "protocol": "poll"}, "for a debate or a fusion"),
        ({"tools": [stock], "no_tools": True}, "for a debate or a fusion"),
    ]:
        with pytest.raises(InputError, match=cause):
            await bench.debate(**options)
    async with Client(server.url, "made-up") as client:
        with pytest.raises(InputError, match="a server cannot call them"):
            await client.create(QUESTION, tools=[stock])
    assert server.requests == []


@pytest.fixture
def own(bench, server):
    return [
        OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key=KEY)),
        AnthropicModel("claude-sonnet-5-5", provider=AnthropicProvider(base_url=server.url, api_key=KEY)),
    ]


def test_pydantic_ai_models_sit_with_their_makers_and_prices_as_often_as_they_are_asked(server, own, stock):
    server.script("gpt-4o", Act(calls=[("stock_of", {"item": "bolts"})]), Act())
    for _ in range(3):
        debate = hemicycle.ask(QUESTION, models=[*own, "a"], judge=own[1], tools=[stock], budget=5)
        assert [seat.maker for seat in debate.participants] == ["openai", "anthropic", "maker-of-a"]
        assert (debate.verdict.answer, [turn.error for turn in debate.turns if turn.error]) == ("Paris", [])
    assert (debate.usage.cost_usd > 0, len(stock.calls), len(server.requests)) == (True, 1, 3 * 7 + 1)
    assert KEY not in debate.model_dump_json()


def test_a_model_is_in_the_cloud_and_unpriced_unless_it_is_said_otherwise(bench):
    def answering(name):
        return FunctionModel(lambda *_: ModelResponse([TextPart(json.dumps({"answer": 4}))]), model_name=name)

    for more, cause in (({"private": True}, "cannot join a private debate"), ({"budget": 1}, "no known price")):
        with pytest.raises(InputError, match=cause):
            hemicycle.ask("2 + 2?", protocol="poll", models=[answering("x"), answering("y")], **more)
    models = [CustomModel(answering(name), price=(1, 2), residency="local") for name in "xy"]
    debate = hemicycle.ask("2 + 2?", protocol="poll", models=models, output_type=int, private=True, budget=1)
    assert (debate.verdict.value, debate.usage.cost_usd > 0, codes(debate)) == (4, True, ["no_sources"])
    first, again = (hemicycle.batch([{"n": 2}], "{n} + 2?", models=[answering("x"), answering("y")]) for _ in range(2))
    assert first[0]["debate_id"] == again[0]["debate_id"] != ""


async def test_a_model_that_failed_is_resumed_where_it_is_given_again(bench, server, own):
    server.script("gpt-4o", error(401, "Wrong key"), Act())
    with pytest.raises(DebateFailedError, match=r"gpt-4o failed: Wrong key.*Chamber\(models=") as failed:
        hemicycle.ask(QUESTION, protocol="poll", models=[own[0], "a"])
    again = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key=KEY))
    async with Chamber(models=[again]) as chamber:
        await chamber.resume(failed.value.debate_id)
        assert ((await chamber.wait(failed.value.debate_id)).status, len(server.to("a"))) == ("completed", 1)


def test_a_debate_shows_itself_in_a_notebook_with_nothing_active_and_has_a_short_repr(bench, server):
    hostile = '<script>alert(1)</script> ![x](http://127.0.0.1:9/x.png) <img src=x onerror="y">'
    server.script("j", Act({"report": hostile, "dissent": "It may be Lyon."}))
    debate = hemicycle.ask(f"{QUESTION} {hostile}")
    page = debate._repr_html_()
    assert all(part in page for part in ("Paris", "It may be Lyon.", "<details>", "&lt;script&gt;"))
    assert ("<script" in page, "<img" in page, len(repr(debate)) < 250) == (False, False, True)


async def test_a_private_debate_is_not_resumed_on_a_cloud_model_of_the_same_name(bench, server, own):
    bench.configure(a={"residency": "local"})
    server.script("gpt-4o", error(401, "Wrong key"), Act())
    with pytest.raises(DebateFailedError) as failed:
        hemicycle.ask(QUESTION, protocol="poll", models=[CustomModel(own[0], residency="local"), "a"], private=True)
    async with Chamber(models=[own[0]]) as chamber:
        await chamber.resume(failed.value.debate_id)
        assert "this debate is private" in (await chamber.wait(failed.value.debate_id)).error
    assert len(server.to("gpt-4o")) == 1
