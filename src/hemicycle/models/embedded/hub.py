"""Lists and fetches files on the Hugging Face hub.

huggingface_hub supplies the address and the token. The transfer is ours, because its downloader prints, retries for
minutes and reports progress only to a tqdm bar.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx2
from huggingface_hub import constants, get_token

from hemicycle.core.errors import LocalModelError

_ATTEMPTS = 3
_SHA256 = re.compile(r"[0-9a-f]{64}")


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
                raise LocalModelError("The Hugging Face token has a character that no token has. Set HF_TOKEN again.")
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
