"""Brings a model into the cache as one GGUF file: the maker's own if there is one, else converted from safetensors."""

import errno
import json
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded.convert import UnconvertibleError, check_convertible, convert, converted_size
from hemicycle.models.embedded.header import read_header
from hemicycle.models.embedded.hub import Hub, RefusedError, RemoteFile
from hemicycle.models.embedded.machine import measure_memory
from hemicycle.models.embedded.memory import least_footprint
from hemicycle.models.embedded.weights import HubSource, gguf_path, in_words, locate, on_hub

_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEMPLATE = "chat_template.jinja"
_SHARD_INDEX = "model.safetensors.index.json"
# Fastest on a CPU first.
_READY_ENDINGS = ("q4_0.gguf", "q4_k_m.gguf", "q8_0.gguf")
_SPARE_DISK = 100_000_000
_SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(frozen=True)
class Progress:
    """`done` and `total` count bytes while downloading, and weights while converting."""

    source: str
    step: Literal["download", "convert"]
    done: int
    total: int


def pull(source: str, on_progress: Callable[[Progress], None] | None = None) -> Path:
    """Return the source's GGUF file, fetching it first if need be. Blocks, and prints nothing.

    `on_progress` runs in the calling thread. An exception from it stops the pull, as Ctrl-C does, and the next pull
    goes on from there.
    """
    address, target = on_hub(source), gguf_path(source)
    if locate(source):
        read_header(target, source)
        return target
    if address is None:
        raise LocalModelError(
            f"There is no model file at {source}. Give the path of a GGUF file, owner/repository or "
            "owner/repository:file.gguf."
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            # Another process may have finished while this one waited for the lock.
            if not target.exists():
                with closing(Hub()) as hub:
                    _Pull(source, hub, target.with_suffix(".partial"), on_progress).into(target, address)
    except OSError as error:
        cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or error
        raise LocalModelError(
            f"Could not write {source} to {target.parent}: {cause}. "
            "Free space or set HEMICYCLE_CACHE to another folder."
        ) from error
    return target


@dataclass
class _Pull:
    source: str
    hub: Hub
    folder: Path
    on_progress: Callable[[Progress], None] | None
    _reported: Progress | None = None
    _reported_at: float = 0.0

    def into(self, target: Path, address: HubSource) -> None:
        self.folder.mkdir(exist_ok=True)
        try:
            if address.file:
                made = self._download_gguf(address.repository, address.file)
            else:
                made = self._makers_gguf(address.repository) or self._converted(address.repository)
            made.replace(target)
        except UnconvertibleError:
            # Another try would fail the same way, so the shards would only take up gigabytes.
            shutil.rmtree(self.folder, ignore_errors=True)
            raise
        except BaseException:
            with suppress(OSError):
                self.folder.rmdir()  # Succeeds only if there is nothing to go on from.
            raise
        shutil.rmtree(self.folder, ignore_errors=True)

    def _makers_gguf(self, repository: str) -> Path | None:
        ready = f"{repository}-GGUF"
        with suppress(RefusedError):
            if name := _best_gguf(self.hub.list_files(ready)):
                return self._download_gguf(ready, name)
        return None

    def _download_gguf(self, repository: str, name: str) -> Path:
        if not name.lower().endswith(".gguf"):
            raise LocalModelError(f"{self.source} is not a GGUF file. Name a file that ends in .gguf.")
        file = self.hub.describe(repository, name)
        self._check_room(model_size=file.size, to_write=file.size - file.bytes_in(self.folder))
        (path,) = self._download([file])
        try:
            read_header(path, self.source)
        except LocalModelError as error:
            path.unlink()
            raise LocalModelError(f"{repository}:{name} is not a GGUF file. Choose another file.") from error
        return path

    def _converted(self, repository: str) -> Path:
        names = self.hub.list_files(repository)
        shard_names = self._shard_names(repository, names)
        for name in (*_SMALL_FILES, _TEMPLATE):
            if name in names:
                (self.folder / name).write_bytes(self.hub.read(repository, name))
        check_convertible(self.source, self.folder)
        made = self.folder / "converted"
        made.unlink(missing_ok=True)
        shards = [self.hub.describe(repository, name) for name in shard_names]
        size = converted_size(sum(shard.size for shard in shards))
        self._check_room(size, to_write=size + sum(shard.size - shard.bytes_in(self.folder) for shard in shards))
        paths = self._download(shards)
        try:
            convert(self.source, self.folder, paths, made, lambda done, total: self._report("convert", done, total))
        except BaseException:
            made.unlink(missing_ok=True)
            raise
        return made

    def _shard_names(self, repository: str, names: list[str]) -> list[str]:
        if example := _best_gguf(names):
            remedy = f"Name one of its GGUF files, such as {repository}:{example}."
        else:
            remedy = "Name a GGUF build of it instead, as repository:file.gguf."
        weights = _SHARD_INDEX if _SHARD_INDEX in names else "model.safetensors"
        if missing := [name for name in (weights, *_SMALL_FILES) if name not in names]:
            raise LocalModelError(f"Cannot convert {repository}: it has no {missing[0]}. {remedy}")
        if weights != _SHARD_INDEX:
            return [weights]
        try:
            return sorted(set(json.loads(self.hub.read(repository, _SHARD_INDEX))["weight_map"].values()))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise LocalModelError(f"Cannot convert {repository}: its {_SHARD_INDEX} is malformed. {remedy}") from error

    def _check_room(self, model_size: int, to_write: int) -> None:
        # Total memory, not free memory: what is busy now may be free when the model runs.
        needed, memory = least_footprint(model_size), measure_memory().total
        if needed > memory:
            raise LocalModelError(
                f"{self.source} needs at least {in_words(needed)} of memory and this machine has {in_words(memory)}. "
                "Choose a smaller model."
            )
        needed, free = to_write + _SPARE_DISK, shutil.disk_usage(self.folder).free
        if needed > free:
            raise LocalModelError(
                f"{self.source} needs {in_words(needed)} of disk in {self.folder.parent}, which has {in_words(free)} "
                "free. Free space or set HEMICYCLE_CACHE to another folder."
            )

    def _download(self, files: Sequence[RemoteFile]) -> list[Path]:
        total = sum(file.size for file in files)
        paths: list[Path] = []

        def report(held: int) -> None:
            self._report("download", sum(file.size for file in files[: len(paths)]) + held, total)

        for file in files:
            paths.append(self.hub.fetch(file, self.folder, report))
        return paths

    def _report(self, step: Literal["download", "convert"], done: int, total: int) -> None:
        progress, now = Progress(self.source, step, done, total), time.monotonic()
        starts_or_ends = done in (0, total) and progress != self._reported
        if self.on_progress and (starts_or_ends or now - self._reported_at >= _SECONDS_BETWEEN_REPORTS):
            self._reported, self._reported_at = progress, now
            self.on_progress(progress)


def _best_gguf(names: Sequence[str]) -> str | None:
    # An mmproj file is a vision adapter, not a model.
    models = [name for name in names if "mmproj" not in name.lower()]
    return next((name for ending in _READY_ENDINGS for name in models if name.lower().endswith(ending)), None)
