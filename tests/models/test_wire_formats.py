"""Each format over real HTTP, streamed and not."""

import json

import pytest

from tests.loopback.exchange import Act, card, error
from tests.workbench import KEY, codes, warning

pytestmark = [
    pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini"]),
    pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"]),
]


@pytest.fixture(autouse=True)
def seat_a_speaks_the_format(bench, wire):
    bench.configure(a={"wire": wire})


def opening_of_a(debate):
    return debate.opening_turns[0]


@pytest.mark.parametrize("output", ["native", "tool", "prompted"])
async def test_a_debate_runs_and_costs_what_the_provider_billed(bench, server, wire, streamed, output):
    bench.configure(**{model: {"wire": wire, "output": output} for model in "abj"})
    debate = await bench.debate(streamed=streamed)

    assert (debate.status, debate.verdict.answer, debate.usage.calls) == ("completed", "Paris", 5)
    assert {(asked.format, asked.streamed) for asked in server.requests} == {(wire, streamed)}
    read, written = (sum(counts) for counts in zip(*(asked.billed for asked in server.requests), strict=True))
    assert (debate.usage.input_tokens, debate.usage.output_tokens) == (read, written)
    assert debate.usage.cost_usd == pytest.approx((read + 4 * written) / 1e6)
    assert not debate.usage.approximate
    first = server.to("a")[0]
    assert KEY in " ".join(first.headers.values())
    assert bool(first.tool) == (output == "tool")
    assert ('"confidence": {' in json.dumps(first.body)) == (output != "prompted")


async def test_cached_tokens_are_charged_at_their_own_price(bench, server, wire, streamed):
    price = {"input": 10.0, "output": 20.0, "cached_input": 1.0}
    bench.configure(**{model: {"wire": wire, "price": price} for model in "abj"})
    server.usually = lambda asked: Act(tokens=(1000, 100), cached=800)
    debate = await bench.debate(streamed=streamed)

    assert (debate.usage.input_tokens, debate.usage.cached_tokens) == (5000, 4000)
    assert debate.usage.cost_usd == pytest.approx(5 * (200 * 10 + 800 * 1 + 100 * 20) / 1e6)
    assert ("cache_control" in json.dumps(server.to("a")[1].body)) == (wire == "anthropic")


@pytest.mark.parametrize(
    "act",
    [
        Act({"answer": "Lyon"}, wrap='<think>SECRET {"answer": "Nice"}</think>\n{}', chunk=3),
        Act({"answer": "Lyon"}, wrap='SECRET {"answer": "Nice"}</think>{}', chunk=3),
        Act({"answer": "Lyon"}, reasoning='SECRET {"answer": "Nice"}'),
    ],
    ids=["tags", "closing tag only", "own field"],
)
async def test_reasoning_reaches_no_peer_and_no_viewer(bench, server, streamed, act):
    server.script("a", act)
    debate = await bench.debate(streamed=streamed, length="long", rounds=1)

    assert opening_of_a(debate).position.answer == "Lyon"
    assert debate.usage.calls == 5
    assert not any("SECRET" in asked.text for asked in server.requests)
    assert "SECRET" not in debate.model_dump_json()
    if streamed:
        chunks = [e.content for e in bench.seen if e.type == "chunk" and (e.participant_id, e.round) == ("a", 0)]
        assert "".join(chunks) == opening_of_a(debate).content


async def test_a_card_may_quote_a_think_tag(bench, server, streamed):
    analysis = "Strip <think> and </think> from replies."
    server.script("a", card("Paris", analysis=analysis))
    assert opening_of_a(await bench.debate(streamed=streamed)).content == analysis


async def test_an_empty_reply_is_asked_again_with_more_room_and_both_are_paid(bench, server, streamed):
    server.script("a", Act(text="", finish="length", tokens=(500, 2500)), Act())
    debate = await bench.debate(streamed=streamed)

    first, second, _ = server.to("a")
    assert second.max_tokens > 2 * first.max_tokens
    assert opening_of_a(debate).position.answer == "Paris"
    assert debate.usage.calls == 6
    assert debate.usage.output_tokens == sum(asked.billed[1] for asked in server.requests)


@pytest.mark.parametrize("cut", ["half", "whole", "dropped"])
async def test_a_reply_that_breaks_off_is_a_failed_call_and_is_made_again(bench, server, streamed, cut):
    server.script("a", Act({"answer": "Half"}, cut=cut), Act())
    debate = await bench.debate(streamed=streamed)

    assert opening_of_a(debate).position.answer == "Paris"
    assert debate.usage.calls == 6
    assert debate.usage.approximate
    assert "cut off before its end" in next(
        e["error"] for e in bench.events(debate.id) if e["type"] == "call" and e["error"]
    )


async def test_a_refused_temperature_is_left_out_from_then_on_and_recorded(bench, server, wire, streamed):
    def strict(asked):
        refused = '"temperature"' in json.dumps(asked.body)
        return error(400, "`temperature` is not supported with this model.") if refused else Act()

    server.script("a", strict)
    debate = await bench.debate(streamed=streamed)

    assert debate.stats.errors_count == 0
    never_sent = wire == "anthropic"
    assert len(server.to("a")) == (2 if never_sent else 3)
    assert never_sent or "sent again without a temperature" in warning(debate, "request_adjusted")


async def test_an_output_limit_that_is_too_high_is_lowered(bench, server, streamed):
    def strict(asked):
        message = f"max_tokens: {asked.max_tokens} > 2048, which is the maximum allowed for model-20250514"
        return error(400, message) if asked.max_tokens > 2048 else Act()

    server.script("a", strict)
    debate = await bench.debate(streamed=streamed)

    assert [asked.max_tokens for asked in server.to("a")][1:] == [2048, 2048]
    assert "request_adjusted" in codes(debate)


async def test_a_server_error_is_tried_three_times_by_one_layer(bench, server, streamed):
    server.by_round("a", error(503, "Overloaded"), Act())
    debate = await bench.debate(streamed=streamed, models="a,b,c")

    assert [asked.round for asked in server.to("a")][:4] == [0, 0, 0, 1]
    assert "Overloaded" in opening_of_a(debate).error
    assert debate.status == "completed"


@pytest.mark.parametrize("raw", ["<html><body>Please sign in</body></html>", "{}", '{"choices": []}', ""])
async def test_nonsense_with_status_200_costs_a_turn_and_not_the_debate(bench, server, streamed, raw):
    server.script("a", Act(raw=raw))
    debate = await bench.debate(streamed=streamed, models="a,b,c")

    assert debate.status == "completed"
    assert opening_of_a(debate).error.startswith("a: ")
    assert debate.verdict.tally.final == {"Paris": 2}


async def test_a_filtered_reply_is_no_card_and_is_not_retried(bench, server, streamed):
    server.by_round("a", Act(finish="content_filter"), Act())
    debate = await bench.debate(streamed=streamed, models="a,b,c")

    assert "blocked the reply" in opening_of_a(debate).error
    assert [asked.round for asked in server.to("a")] == [0, 1]


async def test_half_a_surrogate_pair_in_the_reasoning_loses_no_reply(bench, server, streamed):
    server.script("a", Act(reasoning="Broken \ud83d emoji"))
    debate = await bench.debate(streamed=streamed)
    assert (debate.status, debate.usage.calls) == ("completed", 5)
