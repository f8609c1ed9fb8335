"""Turns a Llama, Granite or SmolLM3 model in safetensors, with its tokenizer, into one quantised GGUF file."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from gguf import GGUFWriter, TokenType
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt, ValidationError

from hemicycle.core.errors import LocalModelError

# NumPy has no bfloat16, so those values are read as integers and widened by hand.
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}

# llama.cpp knows each way of splitting text by the name of a model that uses it.
# Its splitters take no options, so a tokenizer with other values would load and then split text wrongly.
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS: dict[str, list[dict[str, Any]]] = {
    "gpt-2": [_BYTES],
    "smollm": [{"type": "Digits", "individual_digits": True}, _BYTES],
    "smaug-bpe": [
        {"type": "Split", "pattern": {"Regex": _WORDS}, "behavior": "Isolated", "invert": False},
        _BYTES | {"use_regex": False},
    ],
}

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
}
# Smaller models lose too much at four bits, and are fast enough at eight.
_FOUR_BITS_FROM = 1_000_000_000
_BLOCK = 32
# Slices this small stay in the processor's cache through NumPy's many passes.
_SLICE_VALUES = 2**18


@dataclass(frozen=True)
class Tensor:
    """The place of one tensor in a safetensors file."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    path: Path
    offset: int

    @property
    def height(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def width(self) -> int:
        return self.shape[-1]

    def rows(self, start: int, count: int) -> NDArray[np.float32]:
        """Up to `count` rows from row `start`. A vector is one row."""
        stored = np.dtype(_STORED_AS[self.dtype])
        count = min(count, self.height - start)
        row_size = self.width * stored.itemsize
        with self.path.open("rb") as file:
            file.seek(self.offset + start * row_size)
            values = np.frombuffer(file.read(count * row_size), stored).reshape(count, self.width)
        if self.dtype == "BF16":
            widened: NDArray[np.uint32] = np.left_shift(values, 16, dtype=np.uint32)
            return widened.view(np.float32)
        return values.astype(np.float32)


def list_tensors(path: Path) -> list[Tensor]:
    """The tensors of one file. Raises ValueError if it is not a whole safetensors file of floats."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        data_start = 8 + int.from_bytes(file.read(8), "little")
        if data_start > file_size:
            raise ValueError("its weights are not in the safetensors format")
        entries = json.loads(file.read(data_start - 8))
    entries.pop("__metadata__", None)
    tensors = []
    for name, entry in entries.items():
        begin, end = entry["data_offsets"]
        if entry["dtype"] not in _STORED_AS:
            raise ValueError(f"the tensor {name} has the unsupported type {entry['dtype']}")
        if data_start + end > file_size:
            raise ValueError(f"the tensor {name} is cut short")
        tensors.append(Tensor(name, entry["dtype"], tuple(entry["shape"]), path, data_start + begin))
    return tensors


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    kinds: list[TokenType]
    merges: list[str]
    splitter: str
    bos: int | None
    eos: int
    adds_bos: bool
    chat_template: str

    @classmethod
    def read(cls, folder: Path, size: int) -> Self:
        """Read the tokenizer files of a model whose embeddings have `size` rows. Raises ValueError if unsupported."""
        tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        splitter = _splitter(tokenizer)
        tokens, kinds = _tokens(tokenizer, size)
        eos = _token_id(settings.get("eos_token"), tokens)
        if eos is None:
            raise ValueError("its tokenizer has no end-of-text token")
        return cls(
            tokens=tokens,
            kinds=kinds,
            merges=[pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]],
            splitter=splitter,
            bos=_token_id(settings.get("bos_token"), tokens),
            eos=eos,
            adds_bos=bool(settings.get("add_bos_token")),
            chat_template=_chat_template(folder, settings),
        )

    def write(self, writer: GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.kinds)
        writer.add_token_merges(self.merges)
        writer.add_bos_token_id(self.eos if self.bos is None else self.bos)
        writer.add_eos_token_id(self.eos)
        writer.add_add_bos_token(self.adds_bos)
        writer.add_chat_template(self.chat_template)


def _splitter(tokenizer: dict[str, Any]) -> str:
    splitting = tokenizer.get("pre_tokenizer") or {}
    steps = splitting.get("pretokenizers", [splitting])
    if tokenizer["model"].get("type") == "BPE" and not tokenizer.get("normalizer"):
        for name, known in _SPLITTERS.items():
            if len(steps) == len(known) and all(map(_same_step, steps, known)):
                return name
    raise ValueError("its tokenizer is not a byte-level BPE like those of SmolLM and Granite 3")


def _same_step(step: dict[str, Any], known: dict[str, Any]) -> bool:
    """Older files leave out an option that has its usual value."""
    usual = _BYTES if step.get("type") == "ByteLevel" else {}
    return all((usual | step).get(option) == value for option, value in known.items())


def _tokens(tokenizer: dict[str, Any], size: int) -> tuple[list[str], list[TokenType]]:
    # Embeddings are often padded beyond the vocabulary, and llama.cpp wants a token for each row.
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    return tokens, kinds


def _token_id(token: str | dict[str, Any] | None, tokens: list[str]) -> int | None:
    text = token["content"] if isinstance(token, dict) else token
    return tokens.index(text) if text is not None and text in tokens else None


def _chat_template(folder: Path, settings: dict[str, Any]) -> str:
    separate = folder / "chat_template.jinja"
    template = separate.read_text(encoding="utf-8") if separate.exists() else settings.get("chat_template")
    if isinstance(template, list):
        template = next((entry["template"] for entry in template if entry["name"] == "default"), None)
    if not template:
        raise ValueError("it has no chat template, so it is probably not an instruction-tuned model")
    return str(template)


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
        raise ValueError(
            f"its architecture is {fields.get('model_type')!r}, and only llama, granite and smollm3 are supported"
        )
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
