"""Joining the events of a stream changes how many there are, and nothing that they say."""

import asyncio
import json
from itertools import groupby, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.models.streams import Gathered, joined
from tests.loopback.exchange import Act
from tests.loopback.formats import sent_event


def chat(delta, finish=None, **more):
    return sent_event({"id": "1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more})


def claude(text, index=0):
    data = {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}
    return sent_event(data, "content_block_delta")


def responses(text, number):
    data = {"type": "response.output_text.delta", "item_id": "1", "delta": text, "sequence_number": number}
    return sent_event(data, "response.output_text.delta")


@pytest.mark.parametrize(
    "event",
    [
        lambda text, number: chat({"content": text}, created=number, obfuscation="x" * number),
        lambda text, number: chat({"role": "assistant", "content": "", "reasoning": text}),
        lambda text, number: claude(text),
        responses,
    ],
)
def test_pieces_that_wait_together_become_one(event):
    pieces = ["Il ", 'dit "', "é\n\n", "\ud83d", "\ude00"]
    block = ": first\n\n" + "".join(event(text, number) for number, text in enumerate(pieces))
    assert joined(block.encode()).decode() == ": first\n\n" + event('Il dit "é\n\n😀', 0)


@pytest.mark.parametrize(
    "event",
    [
        chat({"content": "a"}, "stop"),
        chat({"content": "a"}, usage={"completion_tokens": 1}),
        chat({"content": "a"}, error={"message": "No"}),
        chat({"reasoning": "a", "reasoning_details": [{"text": "a"}]}),
        chat({"tool_calls": [{"index": 0, "function": {"arguments": "1"}}]}),
        chat({"content": [{"type": "text", "text": "a"}]}),
        chat({"content": "a"}).replace("\n", "\r\n"),
        "id: 1\n" + chat({"content": "a"}),
        "data: [1]\n\n",
        "data: {broken\n\n",
        "data: [DONE]\n\n",
    ],
)
def test_any_other_event_is_left_as_it_is(event):
    assert joined(event.encode() * 5) == event.encode() * 5


def said(stream):
    """The text of each run of events that go to one place."""
    found = []
    for event in stream.decode().split("\n\n")[:-1]:
        data = json.loads(event.partition("data: ")[2])
        delta = data["choices"][0]["delta"] if "choices" in data else data["delta"]
        field = next(name for name in delta if name != "type")
        found.append(((field, data.get("index")), delta[field]))
    return [(place, "".join(text for _, text in run)) for place, run in groupby(found, lambda one: one[0])]


_TEXTS = st.text(max_size=5) | st.sampled_from(["data: ", "\n\n"])
_EVENTS = st.one_of(
    st.builds(lambda field, text: chat({field: text}), st.sampled_from(["content", "reasoning"]), _TEXTS),
    st.builds(claude, _TEXTS, st.integers(0, 1)),
)


@given(st.lists(_EVENTS, max_size=30), st.lists(st.integers(0, 3000), max_size=4))
def test_the_text_is_the_same_wherever_the_network_cuts_the_stream(events, cuts):
    stream = "".join(events).encode()
    blocks = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert said(b"".join(map(joined, blocks))) == said(stream)


async def test_what_waits_comes_at_once_and_an_error_comes_after_it():
    async def chunks():
        yield b"a"
        yield b"b"
        await asyncio.sleep(0.01)
        yield b"c"
        raise OSError("cut")

    blocks = aiter(Gathered(chunks()))
    assert [await anext(blocks), await anext(blocks)] == [b"ab", b"c"]
    with pytest.raises(OSError, match="cut"):
        await anext(blocks)


async def test_it_reads_only_so_far_ahead_and_stops_when_it_is_closed():
    read = []

    async def endless():
        while True:
            read.append(1000)
            yield b"x" * 1000

    body = endless()
    stream = Gathered(body)
    await anext(aiter(stream))
    await asyncio.sleep(0.01)
    await stream.aclose()
    assert (sum(read) < 600_000, body.ag_frame) == (True, None)


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini"])
async def test_a_stream_whose_last_bytes_come_after_its_last_event_is_whole(bench, server, wire):
    bench.configure(a={"wire": wire})
    server.usually = lambda asked: Act(chunk=200, chunk_delay=0.02)
    debate = await bench.debate(streamed=True, protocol="poll")
    assert (debate.verdict.answer, len(server.to("a"))) == ("Paris", 1)
