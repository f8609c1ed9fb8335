"""Reads safetensors files a few rows at a time, so that converting a model never holds it in memory."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# NumPy has no bfloat16, so those values are read as integers and widened by hand.
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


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
