import json

import gguf
import numpy as np
import pytest

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded import convert
from hemicycle.models.embedded.download import pull
from tests.models.embedded.calls import post
from tests.models.embedded.tiny_model import GRANITE, TinyModel


@pytest.mark.parametrize(
    "model",
    [
        TinyModel(),
        TinyModel(GRANITE),
        TinyModel({"model_type": "smollm3"}),
        TinyModel(dtype="F16"),
        TinyModel(dtype="F32"),
    ],
    ids=["llama", "granite", "smollm3", "float16", "float32"],
)
async def test_a_converted_model_predicts_what_the_original_does(hub, runtime, model):
    hub.repositories["acme/tiny"] = model.files()
    pull("acme/tiny")
    tokens = list(b"The house will now divide")
    async with runtime.serve("acme/tiny", 256) as endpoint:
        response = await post(endpoint, "/completion", prompt=tokens, n_predict=1, n_probs=40, grammar='root ::= "a"')
    likeliest = response.json()["completion_probabilities"][0]["top_logprobs"]
    expected = model.next_token_log_probabilities(tokens)[[token["id"] for token in likeliest]]
    assert len(likeliest) == 40
    np.testing.assert_allclose([token["logprob"] for token in likeliest], expected, atol=0.15)


async def test_merges_and_special_tokens_are_carried_over(runtime, tiny_gguf):
    async with runtime.serve(str(tiny_gguf), 256) as endpoint:
        response = await post(endpoint, "/tokenize", content="été à<|end|>")
    assert response.json()["tokens"] == [256, ord("t"), 256, *" à".encode(), 257]


@pytest.mark.parametrize(
    ("own_file", "prompt"),
    [
        ({}, "[user]Oui<|end|>[assistant]"),
        ({"chat_template.jinja": b"Q: {{ messages[-1].content }}"}, "Q: Oui"),
        (
            {"chat_template.jinja": b"{{ messages[-1].content }} {{ '/think' if enable_thinking else '/no_think' }}"},
            "Oui /no_think",
        ),
    ],
)
async def test_the_chat_template_is_carried_over(hub, runtime, own_file, prompt):
    hub.repositories["acme/tiny"] |= own_file
    pull("acme/tiny")
    async with runtime.serve("acme/tiny", 256) as endpoint:
        response = await post(endpoint, "/apply-template", messages=[{"role": "user", "content": "Oui"}])
    assert response.json()["prompt"] == prompt


def test_a_tokenizer_that_splits_by_a_pattern_is_known_by_that_pattern(hub):
    def split_by(pattern):
        split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        steps = {"type": "Sequence", "pretokenizers": [split, {"type": "ByteLevel", "use_regex": False}]}
        files = hub.repositories["acme/tiny"]
        files["tokenizer.json"] = json.dumps(json.loads(files["tokenizer.json"]) | {"pre_tokenizer": steps}).encode()

    split_by(convert._WORDS.replace("{1,3}", ""))
    with pytest.raises(LocalModelError, match="not a byte-level BPE"):
        pull("acme/tiny")
    split_by(convert._WORDS)
    assert gguf.GGUFReader(pull("acme/tiny")).fields["tokenizer.ggml.pre"].contents() == "smaug-bpe"


def test_a_large_model_gets_four_bits_except_for_embeddings_and_norms(hub, monkeypatch):
    monkeypatch.setattr(convert, "_FOUR_BITS_FROM", 1000)
    kinds = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(pull("acme/tiny")).tensors}
    assert kinds["blk.0.attn_q.weight"] == kinds["blk.1.ffn_down.weight"] == "Q4_0"
    assert kinds["token_embd.weight"] == kinds["output.weight"] == "Q8_0"
    assert kinds["output_norm.weight"] == "F32"


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", {"model_type": "mamba"}, "architecture is 'mamba'"),
        ("config.json", {"rope_scaling": {"rope_type": "llama3"}}, "RoPE scaling"),
        ("config.json", {"quantization_config": {"bits": 4}}, "already quantised"),
        ("config.json", {"hidden_size": 0}, "no valid hidden_size"),
        ("config.json", {"vocab_size": 10}, "malformed"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "not a byte-level BPE"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "not a byte-level BPE"),
        ("tokenizer_config.json", {"chat_template": None}, "no chat template"),
        ("tokenizer_config.json", {"eos_token": None}, "no end-of-text token"),
        ("model.safetensors.index.json", {"weight_map": 3}, "malformed"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, cache, file, change, cause):
    files = hub.repositories["acme/tiny"]
    files[file] = json.dumps(json.loads(files[file]) | change).encode()
    with pytest.raises(LocalModelError, match=f"^Cannot convert acme/tiny: .*{cause}.*repository:file.gguf.$"):
        pull("acme/tiny")
    assert hub.downloads == []
    assert not list(cache.glob("*.partial"))


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (b"these are not weights", "not in the safetensors format"),
        (TinyModel().files()["model.safetensors"][:-10], "cut short"),
        (TinyModel(weights={"vision.weight": np.ones(4, np.float32)}).files()["model.safetensors"], "has no place"),
    ],
    ids=["text", "truncated", "foreign tensor"],
)
def test_weights_that_cannot_be_converted_are_not_kept(hub, cache, weights, cause):
    hub.repositories["acme/tiny"] = TinyModel().files() | {"model.safetensors": weights}
    with pytest.raises(LocalModelError, match=cause):
        pull("acme/tiny")
    assert [path.suffix for path in cache.iterdir() if path.suffix != ".lock"] == []
