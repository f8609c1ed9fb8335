import asyncio
import socket

import pytest

from hemicycle import Chamber
from tests.loopback.exchange import Act, card, error
from tests.workbench import KEY, QUESTION, codes, warning

FINAL_ERRORS = {
    "openai": [
        error(401, f"Incorrect API key provided: {KEY}", "invalid_api_key"),
        error(
            429, "You exceeded your current quota, please check your plan and billing details.", "insufficient_quota"
        ),
        error(404, "The model `c` does not exist or you do not have access to it.", "model_not_found"),
    ],
    "anthropic": [
        error(401, "invalid x-api-key"),
        error(400, "Your credit balance is too low to access the Anthropic API."),
        error(404, "model: c"),
    ],
    "gemini": [
        error(400, "API key not valid. Please pass a valid API key."),
        error(402, "Your prepayment credits are depleted."),
        error(404, "models/c is not found for API version v1beta, or is not supported for generateContent."),
    ],
}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("wire", FINAL_ERRORS)
async def test_a_bad_key_no_credit_and_a_retired_model_each_get_their_own_message(bench, server, wire, streamed):
    bench.configure(**{model: {"wire": wire} for model in "abc"})
    for model, act in zip("abc", FINAL_ERRORS[wire], strict=True):
        server.script(model, act)
    debate = await bench.debate(models="a,b,c,d,e", streamed=streamed)

    messages = [turn.error for turn in debate.opening_turns[:3]]
    remedies = ["Check the key in LOOPBACK_KEY", "Add credit", "may be retired"]
    for model, message, act, remedy in zip("abc", messages, FINAL_ERRORS[wire], remedies, strict=True):
        assert message.startswith(f"{model}: ")
        assert act.message.replace(KEY, "[key]").rstrip(".") in message
        assert remedy in message
        assert len(server.to(model)) == 1
    assert [seat.active for seat in debate.participants] == [False, False, False, True, True]
    assert debate.status == "completed"
    assert not any(KEY.encode() in path.read_bytes() for path in bench.home.glob("hemicycle.db*"))


@pytest.mark.parametrize("wire", FINAL_ERRORS)
async def test_retry_after_is_obeyed_while_other_seats_go_on(bench, server, wire):
    bench.configure(a={"wire": wire})
    server.script("a", error(429, "Slow down", Retry_After="0.6"), Act())
    debate = await bench.debate()

    refused, again, _ = server.to("a")
    assert again.at - refused.at >= 0.6
    assert server.to("b")[0].answered_at < again.at
    assert debate.stats.errors_count == 0


async def test_a_retry_after_of_hours_fails_the_turn_at_once(bench, server):
    server.by_round("a", error(429, "Slow down", Retry_After="7200"), Act())
    debate = await bench.debate(models="a,b,c")
    assert "limiting requests" in warning(debate, "seat_failed")
    assert [asked.round for asked in server.to("a")] == [0, 1]


@pytest.mark.parametrize(
    ("field", "message", "sent_instead"),
    [
        (
            "max_tokens",
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "max_completion_tokens",
        ),
        ("response_format", "This response_format type is unavailable now", "messages"),
        ("stream_options", "Extra inputs are not permitted: body.stream_options", "stream"),
        ("stream", "Your organization must be verified to stream this model.", "messages"),
    ],
)
async def test_a_refused_parameter_is_sent_the_way_the_model_accepts(bench, server, field, message, sent_instead):
    server.script("a", lambda asked: error(400, message) if asked.body.get(field) else Act())
    debate = await bench.debate(streamed=True)

    assert debate.stats.errors_count == 0
    assert len(server.to("a")) == 3
    assert server.to("a")[-1].body[sent_instead]
    assert codes(debate).count("request_adjusted") == 1


async def test_a_refusal_that_no_change_mends_is_given_up(bench, server):
    server.script("a", error(400, "temperature, max_tokens, response_format and stream are all wrong"))
    debate = await bench.debate()
    assert debate.status == "error"
    assert len(server.to("a")) <= 7


@pytest.mark.parametrize(
    "act",
    [
        Act({"confidence": "85"}, wrap="```json\n{}\n```"),
        Act({"confidence": "85%"}, wrap="Here is my card: {} I hope that helps."),
        Act({"confidence": 0.85}),
    ],
)
async def test_a_loosely_written_card_is_read_without_another_call(bench, server, act):
    server.script("a", act)
    debate = await bench.debate()
    assert debate.opening_turns[0].position.confidence == 85
    assert debate.usage.calls == 5


async def test_a_reply_that_is_no_card_gets_one_second_chance(bench, server):
    server.script("a", Act(text="Paris, of course."))
    debate = await bench.debate()

    assert "could not be accepted" in server.to("a")[1].last
    assert len(server.to("a")) == 2
    assert (debate.status, debate.verdict) == ("error", None)


async def test_missing_usage_is_estimated_and_says_so(bench, server):
    server.usually = lambda asked: Act(usage=False)
    usage = (await bench.debate()).usage
    assert usage.approximate
    assert usage.output_tokens > 0
    assert usage.cost_usd > 0


async def test_an_unknown_price_is_never_zero(bench):
    bench.configure(a={"price": None})
    assert (await bench.debate()).usage.cost_usd is None


async def test_a_server_that_is_down_is_named_with_its_address(bench):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        bench.configure(a={"base_url": url})
        debate = await bench.debate()
    assert f"the server at {url} is not answering" in debate.error
    assert not debate.usage.approximate


async def test_a_prompt_that_the_provider_finds_too_long_is_folded(bench, server):
    server.usually = lambda asked: card("Paris", analysis="word " * 2000)
    too_long = error(400, "This model's maximum context length is 8192 tokens.", "context_length_exceeded")
    server.script("j", lambda asked: too_long if len(asked.text) > 30_000 else Act())
    debate = await bench.debate()
    assert debate.verdict.synthesizer_model == "j"
    assert "context_folded" in codes(debate)


async def test_max_concurrency_holds_across_debates(bench, server):
    bench.configure(a={"max_concurrency": 2})
    crowd = server.crowd(a=2, b=5)
    server.usually = lambda asked: Act(delay=0.3 if asked.round == 0 else 0, held_until=crowd)
    async with Chamber() as chamber:
        started = await asyncio.gather(*(chamber.create(QUESTION) for _ in range(5)))
        ended = [await chamber.wait(debate.id) for debate in started]
    assert {debate.status for debate in ended} == {"completed"}
    assert server.most_at_once["a"] == 2 < server.most_at_once["b"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("usage", [{"total_tokens": 100}, {"prompt_tokens": None, "completion_tokens": None}])
async def test_partial_usage_wastes_no_reply(bench, server, usage, streamed):
    server.usually = lambda asked: Act(usage=usage)
    debate = await bench.debate(streamed=streamed)
    assert (debate.status, debate.usage.calls, debate.usage.approximate) == ("completed", 5, True)


@pytest.mark.parametrize("streamed", [False, True])
async def test_reasoning_that_shows_only_in_the_total_is_counted(bench, server, streamed):
    counts = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 1150}
    server.usually = lambda asked: Act(usage=counts | {"completion_tokens_details": {"reasoning_tokens": 1000}})
    assert (await bench.debate(streamed=streamed)).usage.output_tokens == 5 * 1050
