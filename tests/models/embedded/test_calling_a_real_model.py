import json
import re

import pytest

from hemicycle.models.embedded.download import pull
from tests.models.embedded.calls import chat, content, post

pytestmark = pytest.mark.embedded

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def source():
    pull(SOURCE)
    return SOURCE


@pytest.fixture
async def endpoint(runtime, source):
    async with runtime.serve(source, 1024) as endpoint:
        yield endpoint


async def test_it_answers_and_ends_its_turn(endpoint):
    response = await chat(endpoint, "What is the capital of France?", temperature=0, max_tokens=100)
    assert "Paris" in content(response)
    assert response.json()["choices"][0]["finish_reason"] == "stop"


async def test_french_gets_the_tokens_of_the_makers_tokenizer(endpoint):
    text = "L'été, où ça ? « Œuvre » d’André : 12,5 €"
    # From the tokenizers library, on the repository's tokenizer.json.
    expected = [
        60, 23, 19380, 2756, 28, 263, 45586, 5549, 117, 81, 9148, 23708,
        18811, 236, 36874, 17228, 287, 417, 3528, 27968, 1577, 216, 33, 34, 28, 37, 24927,
    ]  # fmt: skip
    assert (await post(endpoint, "/tokenize", content=text)).json()["tokens"] == expected


async def test_a_grammar_shapes_the_answer(endpoint):
    response = await chat(endpoint, "Write a poem.", grammar='root ::= "Décidé : " ("oui" | "non") " " [0-9]{2}')
    assert re.fullmatch(r"Décidé : (oui|non) \d\d", content(response))


async def test_a_seed_repeats_the_answer(endpoint):
    first, again, other = [
        content(await chat(endpoint, "Invent a story.", seed=seed, temperature=1.5, cache_prompt=False))
        for seed in (1, 1, 2)
    ]
    assert first == again != other


async def test_a_stream_ends_with_its_usage(endpoint):
    response = await chat(endpoint, "Invent a story.", stream=True, stream_options={"include_usage": True}, seed=1)
    *events, last = [line.removeprefix("data: ") for line in response.text.splitlines() if line.startswith("data: ")]
    *pieces, totals = map(json.loads, events)
    assert last == "[DONE]"
    assert 1 < sum(bool(piece["choices"][0]["delta"].get("content")) for piece in pieces) <= 16
    assert totals["usage"]["completion_tokens"] == 16
    assert totals["usage"]["prompt_tokens"] > 0


async def test_the_start_shared_with_the_last_call_is_not_read_again(runtime, source):
    cached = []
    for question in ("Who spoke?", "Who voted?"):
        async with runtime.serve(source, 1024) as endpoint:
            response = await chat(endpoint, "The house sat. " * 30 + question, max_tokens=1)
        cached.append(response.json()["usage"]["prompt_tokens_details"]["cached_tokens"])
    assert cached[0] == 0
    assert cached[1] > 120


async def test_a_prompt_beyond_the_context_is_refused_not_cut(endpoint):
    response = await chat(endpoint, "order " * 2000)
    assert response.status_code == 400
    assert response.json()["error"]["type"] == "exceed_context_size_error"
