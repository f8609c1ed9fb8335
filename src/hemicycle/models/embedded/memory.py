"""Decides which models may stay in memory together. Pure arithmetic."""

from collections.abc import Sequence

from hemicycle.models.embedded.header import Header

# The interpreter, the vocabulary and llama.cpp's work buffers.
_OVERHEAD = 300_000_000
# Left to the user's other programs before a second model is kept.
_HEADROOM = 1_000_000_000
_BYTES_PER_CACHED_VALUE = 2


def least_footprint(file_size: int) -> int:
    """Bytes that a model takes before any context, which is all that is known before it is downloaded."""
    return file_size + _OVERHEAD


def footprint(header: Header, context_window: int) -> int:
    """Bytes that a loaded model takes."""
    return least_footprint(header.file_size) + header.cached_values_per_token * context_window * _BYTES_PER_CACHED_VALUE


def how_many_to_unload(needed: int, loaded: Sequence[int], available: int) -> int:
    """How many of the `loaded` footprints, counted from the first, must go to make room for `needed` bytes."""
    for count, size in enumerate(loaded):
        if available >= needed + _HEADROOM:
            return count
        available += size
    return len(loaded)
