"""Room to think, what it does to a budget, and time-outs on silence."""

import json
import time
from dataclasses import replace

import pytest

from hemicycle import Chamber, InputError
from hemicycle.models.home import open_home
from tests.loopback.exchange import Act, card, error
from tests.models.line import OPENING, answer
from tests.workbench import QUESTION, codes


@pytest.mark.parametrize(
    ("model", "room", "small"),
    [
        *[
            (name, 25_000, False)
            for name in ("claude-opus-55", "gpt-61-terra", "gemini-4-argon", "or-claude-sonnet-55")
        ],
        *[(name, 25_000, False) for name in ("deepseek-flash", "grok-47", "gpt-oss-120b", "ollama:qwen3:30b-a3b")],
        *[(name, 4000, False) for name in ("claude-opus-46", "gpt-54", "openai:gpt-4o", "openrouter:x/qwen2.5-7b-1m")],
        *[(name, 0, True) for name in ("ollama:llama3.2:3b", "groq:x/SmolLM2-360M", "mistral:ministral-3b-latest")],
        ("ollama:mixtral:8x7b", 0, False),
    ],
)
def test_a_models_name_tells_whether_it_thinks_and_whether_it_is_small(model, room, small):
    spec = open_home().catalogue.spec(model)
    assert (spec.reasoning_tokens, spec.small) == (room, small)


async def test_the_flag_outranks_a_models_setting_which_outranks_the_default(bench, server):
    settings = '[defaults]\nmodels = ["a", "b", "c"]\njudge = "j"\neffort = "low"'
    bench.configure(settings, a={"effort": "max"}, c={"name": "llama-3.3-70b"})

    def sent():
        found = [server.to(name)[-1] for name in ("a", "b", "llama-3.3-70b")]
        return [(asked.body.get("reasoning_effort"), asked.max_tokens) for asked in found]

    await bench.debate()
    assert sent() == [("xhigh", 65_500), ("low", 26_500), (None, 2500)]
    await bench.debate(effort="none")
    assert sent() == [("none", 2500), ("none", 2500), (None, 2500)]
    with pytest.raises(InputError, match="effort"):
        await bench.debate(effort="hard")


async def test_the_effort_holds_after_a_resume(bench, server):
    server.script("a", error(401, "No"), Act())
    resumed = await bench.resume(await bench.debate(effort="high"))
    assert (resumed.status, {asked.body["reasoning_effort"] for asked in server.requests}) == ("completed", {"high"})


async def test_a_model_that_refuses_an_effort_goes_without(bench, server):
    server.script(
        "a", lambda asked: error(400, "a does not support thinking") if asked.body.get("reasoning_effort") else Act()
    )
    debate = await bench.debate(effort="high")
    assert (debate.stats.errors_count, codes(debate).count("request_adjusted")) == (0, 1)


async def test_an_older_claude_is_never_given_more_to_think_than_its_output_limit(line, server):
    line.open(Act(), wire="anthropic", name="claude-haiku-4-5", effort="high")
    await line.send(replace(OPENING, max_output=5500))
    assert server.requests[0].body["thinking"]["budget_tokens"] == 2048


async def test_a_model_that_turns_out_to_think_keeps_its_raised_room_even_after_a_resume(bench, server):
    server.script("a", lambda asked: card("Lyon") if asked.max_tokens > 20_000 else Act(text="", finish="length"))
    server.by_round("b", Act(), error(401, "No"))
    server.script("j", error(401, "No"))
    stopped = await bench.debate(rounds=2)
    assert [asked.max_tokens for asked in server.to("a")][:3] == [2500, 26_500, 26_500]
    server.script("b", Act())
    await bench.resume(stopped)
    assert min(asked.max_tokens for asked in server.to("a")[1:]) > 25_000


@pytest.mark.parametrize(
    "seats", ["claude-sonnet-55,gpt-61-terra,gemini-4-hydrogen", "claude-opus-55,gpt-62-sol,gemini-4-argon"]
)
@pytest.mark.parametrize("thought", [2000, 10**6], ids=["ordinary", "endless"])
async def test_a_dollar_fifty_buys_a_debate_on_large_models_and_is_never_passed(bench, server, seats, thought):
    """At their listed prices. They disagree to the end, and each reply is 600 tokens after its reasoning."""
    catalogue, names = open_home().catalogue, [*seats.split(","), "claude-opus-55"]
    prices = [
        catalogue.spec(name).price.model_dump(include={"input", "output", "cache_write"}, exclude_none=True)
        for name in names
    ]
    bench.configure(
        **{model: {"price": price, "effort": "medium"} for model, price in zip("abcj", prices, strict=True)}
    )

    def act(asked):
        tokens = (len(asked.text) // 4, min(asked.max_tokens, 600 + thought))
        said = {"answer": f"{asked.model} {asked.round}", "confidence": 20 + 25 * (asked.round or 0)}
        return Act({} if asked.judging else said, tokens=tokens)

    server.usually = act
    debate = await bench.debate(models="a,b,c", budget=1.5)
    assert (debate.status, debate.verdict.synthesizer_model, debate.stats.errors_count) == ("completed", "j", 0)
    assert debate.usage.cost_usd <= 1.5
    if thought == 2000:
        assert (len(debate.rounds), [code for code in codes(debate) if "budget" in code]) == (3, [])
        assert min(asked.max_tokens for asked in server.requests if asked.round in (0, None)) > 12_000


async def test_the_estimate_grows_with_the_effort(bench):
    async with Chamber() as chamber:
        costs = [(await chamber.estimate(QUESTION, effort=one)).expected.cost_usd for one in ("none", "low", "high")]
    assert costs[0] < costs[1] < costs[2]


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini", "bedrock"])
async def test_only_silence_times_out(line, server, wire):
    slow = Act(chunk=10, chunk_delay=0.12)
    line.open(slow, replace(slow, chunk_delay=30), wire=wire, timeout=2)
    assert answer(await line.send(replace(OPENING, streamed=True))) == "Paris"
    assert time.monotonic() - server.requests[0].at > 2
    assert (await line.send(replace(OPENING, streamed=True))).cause == "timeout"


async def test_a_reply_that_never_ends_is_given_up(line):
    line.open(Act(text="x" * 9000, chunk=1, chunk_delay=0.01), timeout=0.25, streamed=True)
    assert (await line.send()).cause == "timeout"


async def test_a_thinking_model_is_streamed_unwatched_and_so_is_one_that_timed_out(bench, server):
    bench.configure(a={"effort": "low"}, b={"timeout": 1})
    server.script("b", lambda asked: Act(delay=0 if asked.streamed else 30))
    assert (await bench.debate(protocol="poll")).status == "completed"
    assert [[asked.streamed for asked in server.to(name)] for name in "ab"] == [[True], [False, True]]


@pytest.mark.parametrize(
    "entry", [{"provider": "deepseek", "name": "deepseek-flash"}, {"name": "anthropic/claude-sonnet-5.5"}]
)
async def test_a_temperature_that_would_be_ignored_is_neither_sent_nor_recorded(line, server, entry):
    line.open(Act(), **entry)
    reply = await line.send(replace(OPENING, temperature=0.7))
    assert (reply.temperature, "temperature" in server.requests[0].body) == (None, False)


async def test_ollama_says_how_large_a_model_is_and_what_it_can_do(bench, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    facts = {"x.context_length": 131072, "general.parameter_count": 8e9}
    server.served = {
        "big": {"model_info": facts, "capabilities": ["tools", "thinking"], "window": 32768},
        "plain": {"model_info": facts, "capabilities": ["completion"], "window": 4096},
        "tiny": {"model_info": facts | {"general.parameter_count": 6e8}, "capabilities": ["thinking"], "window": 4096},
    }
    await bench.debate(models="ollama:big,ollama:plain,ollama:tiny", rounds=1)
    big, plain, tiny = (server.to(name)[0] for name in server.served)

    assert (big.max_tokens, bool(big.tools), "response_format" in big.body) == (26_500, True, False)
    assert (plain.max_tokens, plain.tools, "response_format" in plain.body) == (1365, [], True)
    assert (tiny.max_tokens, tiny.body["reasoning_effort"]) == (500, "none")
    assert (len(tiny.text) < len(big.text), "pattern" in json.dumps(tiny.body["response_format"])) == (True, True)


async def test_vllm_says_its_window(bench, server):
    bench.configure(a={"context_window": None, "effort": "low"})
    server.listed = [{"id": "a", "max_model_len": 8192}]
    await bench.debate()
    assert all(4000 < asked.max_tokens < 8192 - len(asked.text) // 4 for asked in server.to("a"))


@pytest.mark.parametrize(("needs", "status"), [(7000, "completed"), (12_000, "completed"), (30_000, "error")])
async def test_under_a_budget_no_call_is_paid_for_with_less_room_than_its_model_has_needed(
    bench, server, needs, status
):
    bench.configure(**{model: {"price": {"input": 5, "output": 25}} for model in "abcj"})

    def act(asked):
        thought = needs if not asked.judging else 1000
        tokens = (len(asked.text) // 4, min(asked.max_tokens, thought))
        return Act(tokens=tokens) if asked.max_tokens > thought else Act(text="", finish="length", tokens=tokens)

    server.usually = act
    debate = await bench.debate(models="a,b,c", effort="high", budget=1.5)
    assert (debate.status, debate.usage.cost_usd <= 1.5) == (status, True)
    for seat in "abc":
        limits = [asked.max_tokens for asked in server.to(seat)]
        assert all(limit > needs for limit in limits[1:]), limits
    assert status == "completed" or "Lower the effort" in debate.error


async def test_a_provider_that_gives_no_counts_still_gets_its_rounds_under_a_budget(bench, server):
    bench.configure(**{model: {"price": {"input": 2, "output": 9}} for model in "abcj"})
    server.usually = lambda asked: Act({} if asked.judging else {"answer": f"{asked.model} {asked.round}"}, usage=False)
    assert len((await bench.debate(models="a,b,c", effort="medium", budget=1.5)).rounds) >= 2


async def test_a_server_that_knows_three_efforts_gets_the_nearest(bench, server):
    refusal = error(400, "reasoning_effort must be one of low, medium, high")
    server.usually = lambda asked: refusal if asked.body["reasoning_effort"] != "low" else Act()
    assert (await bench.debate(effort="minimal")).status == "completed"


async def test_a_temperature_among_the_extra_fields_is_the_one_recorded(line, server):
    line.open(Act(), extra_body={"temperature": 0.1})
    assert (
        (await line.send(replace(OPENING, temperature=0.7))).temperature
        == server.requests[0].body["temperature"]
        == 0.1
    )
