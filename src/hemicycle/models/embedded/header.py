"""Reads a model's dimensions from the start of its GGUF file.

The gguf package's reader imports NumPy and takes seconds over the vocabulary, too slow for every load.
"""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hemicycle.core.errors import LocalModelError

_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LONGEST_KEY = 65_535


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
