"""Brings a model from the Hugging Face hub into the cache, as one GGUF file.

huggingface_hub supplies the address and the token. The transfer is ours, because its downloader prints, retries for
minutes and reports progress only to a tqdm bar.
"""

import errno
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import httpx2
from filelock import FileLock
from huggingface_hub import constants, get_token

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded.convert import UnconvertibleError, check_convertible, convert, converted_size
from hemicycle.models.embedded.runtime import least_footprint, measure_memory
from hemicycle.models.embedded.weights import HubSource, gguf_path, in_words, locate, on_hub, read_header

_ATTEMPTS = 3
_SHA256 = re.compile(r"[0-9a-f]{64}")

_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEMPLATE = "chat_template.jinja"
_SHARD_INDEX = "model.safetensors.index.json"
# Fastest on a CPU first.
_READY_ENDINGS = ("q4_0.gguf", "q4_k_m.gguf", "q8_0.gguf")
_SPARE_DISK = 100_000_000
_SECONDS_BETWEEN_REPORTS = 0.1


class RefusedError(LocalModelError):
    """The hub answered, with an error status."""


@dataclass(frozen=True)
class RemoteFile:
    repository: str
    name: str
    size: int
    etag: str

    def place_in(self, folder: Path) -> Path:
        """Named after the content, so that no download continues another version, and no name escapes the folder."""
        return folder / hashlib.sha256(f"{self.repository}:{self.name}:{self.size}:{self.etag}".encode()).hexdigest()

    def bytes_in(self, folder: Path) -> int:
        """How much of this file earlier downloads left in the folder."""
        path = self.place_in(folder)
        return next((file.stat().st_size for file in (path, path.with_suffix(".part")) if file.exists()), 0)


class Hub:
    def __init__(self) -> None:
        # huggingface_hub reads these variables once, at import, which may come before a .env file is loaded.
        self._endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")
        if os.environ.get("HF_HUB_OFFLINE", "").upper() in constants.ENV_VARS_TRUE_VALUES:
            raise LocalModelError("A model has to be downloaded, but HF_HUB_OFFLINE is set. Unset it and try again.")
        # Sizes and ranges must count the bytes of the file, not of a compressed copy.
        headers = {"Accept-Encoding": "identity"}
        if token := get_token():
            if not (token.isascii() and token.isprintable()):
                raise LocalModelError("The Hugging Face token contains an invalid character. Set HF_TOKEN again.")
            headers["Authorization"] = f"Bearer {token}"
        timeout = httpx2.Timeout(max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT), connect=10)
        try:
            self._client = httpx2.Client(headers=headers, timeout=timeout, follow_redirects=True)
        except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
            # The error's text is left out because a proxy's address may hold a password.
            raise LocalModelError(
                f"The proxy or certificate settings cannot be used ({type(error).__name__}). "
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from error

    def close(self) -> None:
        self._client.close()

    def list_files(self, repository: str) -> list[str]:
        with self._explained(repository):
            response = self._client.get(f"{self._endpoint}/api/models/{repository}").raise_for_status()
        try:
            return [str(entry["rfilename"]) for entry in response.json()["siblings"]]
        except (ValueError, LookupError, TypeError) as error:
            raise self._not_a_hub() from error

    def read(self, repository: str, name: str) -> bytes:
        """The whole of a small file."""
        with self._explained(f"{repository}:{name}"):
            return self._client.get(self._url(repository, name)).raise_for_status().content

    def describe(self, repository: str, name: str) -> RemoteFile:
        with self._explained(f"{repository}:{name}"):
            response = self._client.head(self._url(repository, name), follow_redirects=False)
            # The hub's redirect for a large file carries its size and SHA-256; the storage behind has other tags.
            if "x-linked-size" not in response.headers:
                if response.is_redirect:
                    response = self._client.head(self._url(repository, name))
                response.raise_for_status()
        headers = next((hop for hop in response.history if "x-linked-size" in hop.headers), response).headers
        size = headers.get("x-linked-size") or headers.get("content-length", "")
        if not size.isdigit():
            raise self._not_a_hub()
        etag = headers.get("x-linked-etag") or headers.get("etag", "")
        return RemoteFile(repository, name, int(size), etag.removeprefix("W/").strip('"'))

    def fetch(self, file: RemoteFile, folder: Path, report: Callable[[int], None]) -> Path:
        """Download into the folder, going on from whatever is there. Reports the bytes held so far."""
        path = file.place_in(folder)
        if not path.exists():
            part = path.with_suffix(".part")
            part.touch()
            with self._explained(f"{file.repository}:{file.name}"):
                self._complete(file, part, report)
            _verify(file, part, report)
            part.replace(path)
        report(file.size)
        return path

    def _complete(self, file: RemoteFile, part: Path, report: Callable[[int], None]) -> None:
        failures = 0
        while (held := part.stat().st_size) < file.size:
            try:
                self._append(file, part, report)
            except httpx2.TransportError:
                # A poor line may drop many times over gigabytes: only attempts that bring nothing count.
                failures = 0 if part.stat().st_size > held else failures + 1
                if failures == _ATTEMPTS:
                    raise
            else:
                return

    def _append(self, file: RemoteFile, part: Path, report: Callable[[int], None]) -> None:
        held = part.stat().st_size
        headers = {"Range": f"bytes={held}-"} if held else {}
        with self._client.stream("GET", self._url(file.repository, file.name), headers=headers) as response:
            response.raise_for_status()
            # A mirror may ignore the range and send everything.
            with part.open("ab" if response.status_code == httpx2.codes.PARTIAL_CONTENT else "wb") as output:
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    if output.tell() > file.size:
                        return
                    report(output.tell())

    def _url(self, repository: str, name: str) -> str:
        return f"{self._endpoint}/{repository}/resolve/main/{quote(name)}"

    def _not_a_hub(self) -> LocalModelError:
        return LocalModelError(f"{self._endpoint} does not answer like a model hub. Check HF_ENDPOINT and your proxy.")

    @contextmanager
    def _explained(self, subject: str) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPStatusError as error:
            raise RefusedError(_refusal(subject, error.response.status_code)) from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise LocalModelError(
                f"Could not download {subject} from {self._endpoint}: {cause}. "
                "Check the network and try again; what has arrived is kept."
            ) from error


def _verify(file: RemoteFile, part: Path, report: Callable[[int], None]) -> None:
    intact = part.stat().st_size == file.size
    if intact and _SHA256.fullmatch(file.etag):
        digest = hashlib.sha256()
        with part.open("rb") as content:
            while chunk := content.read(2**20):
                digest.update(chunk)
                # Gigabytes take seconds to check, and a report is the caller's only chance to stop from a thread.
                report(file.size)
        intact = digest.hexdigest() == file.etag
    if not intact:
        part.unlink()
        raise LocalModelError(f"{file.repository}:{file.name} arrived damaged and was discarded. Try again.")


def _refusal(subject: str, status: int) -> str:
    if status in (401, 403):
        return (
            f"The hub refused access to {subject} (HTTP {status}). "
            "Check the name; for a gated or private model, accept its licence and set HF_TOKEN."
        )
    if status == 404:
        return f"The hub has no {subject} (HTTP 404). Check the name."
    return f"The hub could not serve {subject} (HTTP {status}). Try again later."


@dataclass(frozen=True)
class DownloadProgress:
    """`done` and `total` count bytes while downloading, and weights while converting."""

    source: str
    step: Literal["download", "convert"]
    done: int
    total: int


def pull(source: str, on_progress: Callable[[DownloadProgress], None] | None = None) -> Path:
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
    on_progress: Callable[[DownloadProgress], None] | None
    _reported: DownloadProgress | None = None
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
        progress, now = DownloadProgress(self.source, step, done, total), time.monotonic()
        starts_or_ends = done in (0, total) and progress != self._reported
        if self.on_progress and (starts_or_ends or now - self._reported_at >= _SECONDS_BETWEEN_REPORTS):
            self._reported, self._reported_at = progress, now
            self.on_progress(progress)


def _best_gguf(names: Sequence[str]) -> str | None:
    # An mmproj file is a vision adapter, not a model.
    models = [name for name in names if "mmproj" not in name.lower()]
    return next((name for ending in _READY_ENDINGS for name in models if name.lower().endswith(ending)), None)
