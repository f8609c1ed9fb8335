"""Turns a Llama or Granite model in safetensors into one quantised GGUF file."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt, ValidationError

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded.tensors import Tensor, list_tensors
from hemicycle.models.embedded.vocabulary import Vocabulary

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "granite": gguf.MODEL_ARCH.GRANITE}
# Smaller models lose too much at four bits, and are fast enough at eight.
_FOUR_BITS_FROM = 1_000_000_000
_BLOCK = 32
# Slices this small stay in the processor's cache through NumPy's many passes.
_SLICE_VALUES = 2**18


class UnconvertibleError(LocalModelError):
    """The model's own files are the obstacle, so trying again cannot help."""


class _Config(BaseModel):
    """What llama.cpp needs from config.json."""

    model_type: str
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt
    rms_norm_eps: float
    rope_theta: float = 10_000.0
    attention_multiplier: float = 1.0
    embedding_multiplier: float = 1.0
    residual_multiplier: float = 1.0
    logits_scaling: float = 1.0

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


def check_convertible(source: str, folder: Path) -> None:
    """Refuse a model from its small files alone, before gigabytes are downloaded."""
    with _explained(source):
        Vocabulary.read(folder, _read_config(folder).vocab_size)


def converted_size(safetensors_size: int) -> int:
    """A slight overestimate of the GGUF file made from this many bytes of 16-bit weights."""
    return int(safetensors_size * (0.33 if safetensors_size // 2 >= _FOUR_BITS_FROM else 0.55))


def convert(
    source: str, folder: Path, shards: Sequence[Path], target: Path, report: Callable[[int, int], None]
) -> None:
    """Write `target` from the shards and the small files in `folder`, reporting weights done and in all."""
    with _explained(source):
        config = _read_config(folder)
        tensors = _by_gguf_name(config, [tensor for shard in shards for tensor in list_tensors(shard)])
        with closing(gguf.GGUFWriter(target, config.model_type)) as writer:
            writer.add_name(source)
            _write_config(writer, config)
            Vocabulary.read(folder, config.vocab_size).write(writer)
            _write_tensors(writer, config, tensors, report)


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        if isinstance(error, ValidationError):
            cause = f"its config.json has no valid {error.errors()[0]['loc'][0]}"
        else:
            cause = str(error) if type(error) is ValueError else f"its files are malformed ({type(error).__name__})"
        raise UnconvertibleError(
            f"Cannot convert {source}: {cause}. Name a GGUF build of it instead, as repository:file.gguf."
        ) from error


def _read_config(folder: Path) -> _Config:
    fields = json.loads((folder / "config.json").read_bytes())
    if fields.get("model_type") not in _ARCHITECTURES:
        raise ValueError(f"its architecture is {fields.get('model_type')!r}, and only llama and granite are supported")
    # Transformers 5 moved both the scaling and rope_theta under rope_parameters.
    rope = fields.get("rope_parameters") or fields.get("rope_scaling") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        raise ValueError("it uses RoPE scaling, which is not supported")
    if fields.get("quantization_config"):
        raise ValueError("its weights are already quantised")
    return _Config.model_validate(fields | rope)


def _write_config(writer: gguf.GGUFWriter, config: _Config) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if config.model_type == "granite":
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)


def _by_gguf_name(config: _Config, tensors: list[Tensor]) -> dict[str, Tensor]:
    names = gguf.get_tensor_name_map(_ARCHITECTURES[config.model_type], config.num_hidden_layers)
    renamed = {}
    for tensor in tensors:
        if tensor.name.endswith("rotary_emb.inv_freq"):
            continue  # Older checkpoints store this table, which llama.cpp computes.
        name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"the tensor {tensor.name} has no place in a {config.model_type} model")
        renamed[name] = tensor
    return renamed


def _precision(name: str, tensor: Tensor, model_size: int) -> Precision:
    if len(tensor.shape) == 1:
        return Precision.F32
    if tensor.width % _BLOCK:
        return Precision.F16
    if model_size < _FOUR_BITS_FROM or name in ("token_embd.weight", "output.weight"):
        return Precision.Q8_0
    return Precision.Q4_0


def _write_tensors(
    writer: gguf.GGUFWriter, config: _Config, tensors: dict[str, Tensor], report: Callable[[int, int], None]
) -> None:
    total = sum(tensor.height * tensor.width for tensor in tensors.values())
    precisions = {name: _precision(name, tensor, total) for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        size = tensor.height * gguf.quant_shape_to_byte_shape(tensor.shape, precisions[name])[-1]
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, precisions[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done = 0
    report(done, total)
    # NumPy releases the GIL, so threads are enough to use every core.
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for name, tensor in tensors.items():
            data = _quantise(tensor, precisions[name], pool)
            if ".attn_q." in name or ".attn_k." in name:
                data = _interleave_halves(data.reshape(tensor.shape[0], -1), config.head_size)
            writer.write_tensor_data(data)
            done += tensor.height * tensor.width
            report(done, total)


def _quantise(tensor: Tensor, precision: Precision, pool: Executor) -> NDArray[Any]:
    step = max(1, _SLICE_VALUES // tensor.width)
    slices = pool.map(lambda start: gguf.quantize(tensor.rows(start, step), precision), range(0, tensor.height, step))
    return np.concatenate(list(slices))


def _interleave_halves(rows: NDArray[Any], head_size: int) -> NDArray[Any]:
    """Transformers rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)
