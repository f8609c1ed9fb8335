"""Where a local model's weights come from and where they are kept. Nothing here touches the network."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs

_HUB_SOURCE = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<file>\S.*))?", re.ASCII)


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
