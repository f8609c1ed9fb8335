"""A made-up two-layer model with random weights: the files of its repository, and what it should predict."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

WIDTH, HEADS, KEY_HEADS, HEAD, INNER, LAYERS, VOCABULARY = 64, 4, 2, 16, 96, 2, 288
END = "<|end|>"
TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}<|end|>{% endfor %}[assistant]"
GRANITE = {
    "model_type": "granite",
    "attention_multiplier": 0.4,
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.6,
    "logits_scaling": 2.0,
}


def _weights() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    shapes = {"model.embed_tokens": (VOCABULARY, WIDTH), "lm_head": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)}
    for layer in range(LAYERS):
        for name, shape in {
            "input_layernorm": (WIDTH,),
            "post_attention_layernorm": (WIDTH,),
            "self_attn.q_proj": (HEADS * HEAD, WIDTH),
            "self_attn.k_proj": (KEY_HEADS * HEAD, WIDTH),
            "self_attn.v_proj": (KEY_HEADS * HEAD, WIDTH),
            "self_attn.o_proj": (WIDTH, WIDTH),
            "mlp.gate_proj": (INNER, WIDTH),
            "mlp.up_proj": (INNER, WIDTH),
            "mlp.down_proj": (WIDTH, INNER),
        }.items():
            shapes[f"model.layers.{layer}.{name}"] = shape
    return {
        f"{name}.weight": random.normal(1 if len(shape) == 1 else 0, 0.15, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def _safetensors(weights: dict[str, np.ndarray], dtype: str) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, values in weights.items():
        if dtype == "BF16":
            raw = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        else:
            raw = values.astype("<f2" if dtype == "F16" else "<f4").tobytes()
        entries[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + data


def _tokenizer() -> dict[str, Any]:
    """Token n is byte n, then one merge for "é", then the end of a turn."""
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    stand_ins = iter(range(256, 512))
    vocabulary = {chr(byte if byte in visible else next(stand_ins)): byte for byte in range(256)}
    return {
        "model": {"type": "BPE", "vocab": vocabulary | {"Ã©": 256}, "merges": [["Ã", "©"]]},
        "pre_tokenizer": {"type": "ByteLevel"},
        "added_tokens": [{"id": 257, "content": END, "special": True}],
    }


@dataclass
class TinyModel:
    settings: dict[str, Any] = field(default_factory=dict)
    dtype: str = "BF16"
    weights: dict[str, np.ndarray] = field(default_factory=_weights)

    def files(self, *, sharded: bool = False) -> dict[str, bytes]:
        config = {
            "model_type": "llama",
            "vocab_size": VOCABULARY,
            "hidden_size": WIDTH,
            "intermediate_size": INNER,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KEY_HEADS,
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500.0,
        }
        files = {
            "config.json": json.dumps(config | self.settings).encode(),
            "tokenizer.json": json.dumps(_tokenizer()).encode(),
            "tokenizer_config.json": json.dumps({"eos_token": END, "chat_template": TEMPLATE}).encode(),
        }
        if not sharded:
            return files | {"model.safetensors": _safetensors(self.weights, self.dtype)}
        places = {name: f"shard-{1 + index % 2}.safetensors" for index, name in enumerate(self.weights)}
        for shard in set(places.values()):
            files[shard] = _safetensors({n: w for n, w in self.weights.items() if places[n] == shard}, self.dtype)
        return files | {"model.safetensors.index.json": json.dumps({"weight_map": places}).encode()}

    def next_token_log_probabilities(self, tokens: list[int]) -> np.ndarray:
        """The forward pass in Transformers' layout, which shares nothing with the converter."""
        state = self.weights["model.embed_tokens.weight"][tokens] * self.settings.get("embedding_multiplier", 1)
        residual = self.settings.get("residual_multiplier", 1)
        for layer in (f"model.layers.{index}" for index in range(LAYERS)):
            state = state + residual * self._attend(layer, self._norm(f"{layer}.input_layernorm", state))
            normed = self._norm(f"{layer}.post_attention_layernorm", state)
            gate, up = (self._project(f"{layer}.mlp.{name}_proj", normed) for name in ("gate", "up"))
            state = state + residual * self._project(f"{layer}.mlp.down_proj", up * gate / (1 + np.exp(-gate)))
        logits = self._project("lm_head", self._norm("model.norm", state))[-1] / self.settings.get("logits_scaling", 1)
        return logits - np.log(np.exp(logits).sum())

    def _attend(self, layer: str, state: np.ndarray) -> np.ndarray:
        count = len(state)
        query, key, value = (
            self._project(f"{layer}.self_attn.{name}_proj", state).reshape(count, -1, HEAD).swapaxes(0, 1)
            for name in "qkv"
        )
        key, value = (np.repeat(heads, HEADS // KEY_HEADS, axis=0) for heads in (key, value))
        scores = _rotate(query) @ _rotate(key).swapaxes(1, 2) * self.settings.get("attention_multiplier", HEAD**-0.5)
        shares = np.tril(np.exp(scores))
        mixed = shares / shares.sum(-1, keepdims=True) @ value
        return self._project(f"{layer}.self_attn.o_proj", mixed.swapaxes(0, 1).reshape(count, WIDTH))

    def _project(self, name: str, state: np.ndarray) -> np.ndarray:
        return state @ self.weights[f"{name}.weight"].T

    def _norm(self, name: str, state: np.ndarray) -> np.ndarray:
        return state / np.sqrt((state**2).mean(-1, keepdims=True) + 1e-5) * self.weights[f"{name}.weight"]


def _rotate(heads: np.ndarray) -> np.ndarray:
    angles = np.outer(np.arange(heads.shape[1]), 500.0 ** (-np.arange(0, HEAD, 2) / HEAD))
    first, second = np.split(heads, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
