"""Where a local model's weights come from, where they are kept, and the dimensions that their file states.

The gguf package's reader imports NumPy and takes seconds over the vocabulary, too slow for every load.
"""

import hashlib
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import platformdirs

from hemicycle.core.errors import LocalModelError

_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LONGEST_KEY = 65_535

_HUB_SOURCE = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<file>\S.*))?", re.ASCII)


@dataclass(frozen=True)
class Header:
    file_size: int
    cached_values_per_token: int
    """Keys and values that attention keeps for each token of context, over all layers."""


def read_header(path: Path, source: str) -> Header:
    """Raises LocalModelError, naming the source, if the file is not GGUF."""
    try:
        with path.open("rb") as file:
            return Header(path.stat().st_size, _cached_values(_read_numbers(file)))
    except OSError as error:
        raise LocalModelError(f"Cannot read {path}: {error.strerror}. Check the file and its permissions.") from error
    except (ValueError, KeyError, OverflowError, RecursionError, struct.error) as error:
        raise LocalModelError(
            f"{source} is not a GGUF file, or is damaged. Name a GGUF model, or delete {path} and fetch it again."
        ) from error


def _cached_values(numbers: dict[str, int]) -> int:
    heads = numbers.get("attention.head_count") or 1
    usual_length = numbers.get("embedding_length", 0) // heads
    per_head = numbers.get("attention.key_length", usual_length) + numbers.get("attention.value_length", usual_length)
    return numbers.get("block_count", 0) * numbers.get("attention.head_count_kv", heads) * per_head


def _read_numbers(file: BinaryIO) -> dict[str, int]:
    """The integer settings, without the architecture's name that starts each key."""
    magic, _version, _tensors, settings = struct.unpack("<4sIQQ", file.read(24))
    if magic != b"GGUF":
        raise ValueError("wrong magic number")
    numbers = {}
    for _ in range(settings):
        (length,) = struct.unpack("<Q", file.read(8))
        if length > _LONGEST_KEY:
            raise ValueError("key too long")
        key = file.read(length).decode()
        value = _read_value(file, *struct.unpack("<I", file.read(4)))
        if isinstance(value, int):
            numbers[key.partition(".")[2]] = value
    return numbers


def _read_value(file: BinaryIO, kind: int) -> object:
    """Return a number; skip a string or an array."""
    if kind == _STRING:
        file.seek(struct.unpack("<Q", file.read(8))[0], os.SEEK_CUR)
        return None
    if kind == _ARRAY:
        item_kind, count = struct.unpack("<IQ", file.read(12))
        for _ in range(count):
            _read_value(file, item_kind)
        return None
    layout = "<" + _NUMBERS[kind]
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]


@dataclass(frozen=True)
class HubSource:
    """A repository on the hub, with the GGUF file to take from it if the source names one."""

    repository: str
    file: str | None = None


@dataclass(frozen=True)
class _Sizes:
    safetensors: int
    gguf: int


_KNOWN_SIZES = {
    "ibm-granite/granite-3.3-2b-instruct": _Sizes(5_067_121_552, 1_478_000_000),
    "HuggingFaceTB/SmolLM3-3B": _Sizes(6_150_235_008, 1_869_000_000),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": _Sizes(3_422_777_952, 1_015_000_000),
    "HuggingFaceTB/SmolLM2-360M-Instruct": _Sizes(723_674_912, 386_000_000),
    "HuggingFaceTB/SmolLM2-135M-Instruct": _Sizes(269_060_552, 145_000_000),
}


def cache_folder() -> Path:
    """The folder of downloaded models. It may not exist yet."""
    chosen = os.environ.get("HEMICYCLE_CACHE")
    root = Path(os.path.expanduser(chosen)) if chosen else platformdirs.user_cache_path("hemicycle")
    return root / "models"


def on_hub(source: str) -> HubSource | None:
    """Read a source as a hub address, or return None if it is a path.

    Spelling alone decides, so that a source means the same in every working folder.
    """
    match = _HUB_SOURCE.fullmatch(source)
    if match is None or match["repository"].lower().endswith(".gguf"):
        return None
    return HubSource(match["repository"], match["file"])


def gguf_path(source: str) -> Path:
    """Where this source's GGUF file is, or will be once pulled."""
    if on_hub(source) is None:
        return Path(os.path.expanduser(source))
    readable = re.sub(r"[^\w.-]+", "--", source.removesuffix(".gguf"), flags=re.ASCII)[:120]
    # Flattening can give two sources the same readable name.
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    return cache_folder() / f"{readable}-{digest}.gguf"


def locate(source: str) -> Path | None:
    """The source's GGUF file if it is ready to load."""
    path = gguf_path(source)
    # Unlike Path.is_file, this answers False for a folder that cannot be read.
    return path if os.path.isfile(path) else None


def download_size(source: str) -> int | None:
    """Bytes to download for a built-in model at worst, when it has to be converted from safetensors."""
    sizes = _KNOWN_SIZES.get(source)
    return sizes.safetensors if sizes else None


def disk_size(source: str) -> int | None:
    """About how many bytes a built-in model keeps on disk."""
    sizes = _KNOWN_SIZES.get(source)
    return sizes.gguf if sizes else None


def in_words(size: int) -> str:
    """A number of bytes as error messages give it."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
